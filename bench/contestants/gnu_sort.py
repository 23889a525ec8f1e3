"""GNU sort, alone or between a mapper and a reducer."""

from __future__ import annotations

from bench.contestants.base import CORES
from bench.process import Command, run_quietly
from bench.workloads import PYTHON_SCRIPT, PYTHON_WORDCOUNT, Job, parts

SORT = f'exec sort --parallel={CORES} --buffer-size=50% -o "$0/part-00000" "$@"'
# A mapper and a sort for each file, all at once. Then one reducer, as Millrun has by default.
PIPELINE = """
script=$1; shift
for file; do "$script" map < "$file" | sort --buffer-size=10% -o "$0/run-${file##*/}" & done
wait
sort --merge "$0"/run-* | "$script" reduce > "$0/part-00000" && rm "$0"/run-*
"""


class GnuSort:
    name = "GNU sort"
    runs_once = False

    def version(self) -> str:
        return run_quietly(["sort", "--version"]).stdout.partition("\n")[0]

    def command(self, job: Job) -> Command | None:
        start, files = 'export LC_ALL=C; mkdir "$0" || exit; ', parts(job.inputs[0])
        if job.workload.arguments == PYTHON_WORDCOUNT.arguments:
            return ["sh", "-c", start + PIPELINE, job.output, PYTHON_SCRIPT, *files]
        if job.workload.query in ("sort", "sort-lines"):
            return ["sh", "-c", start + SORT, job.output, *files]
        return None
