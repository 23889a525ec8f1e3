"""How each contestant runs each workload."""

from bench.contestants.base import CORES, Contestant
from bench.contestants.gnu_sort import GnuSort
from bench.contestants.hadoop import Hadoop
from bench.contestants.libraries import Library, Spark
from bench.contestants.millrun import Millrun

__all__ = ["CORES", "Contestant", "GnuSort", "Hadoop", "Library", "Millrun", "Spark"]
