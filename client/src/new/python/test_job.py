import unittest

from mapper import map_lines
from reducer import reduce_lines


class JobTest(unittest.TestCase):
    def test_each_word_is_emitted(self):
        pairs = map_lines([b"to be\n", b"to\n"])
        self.assertEqual(list(pairs), [(b"to", 1), (b"be", 1), (b"to", 1)])

    def test_counts_are_added_up(self):
        totals = reduce_lines([b"be\t1\n", b"to\t2\n", b"to\t3\n"])
        self.assertEqual(list(totals), [(b"be", 1), (b"to", 5)])
