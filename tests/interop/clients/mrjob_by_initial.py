"""Counts words, and then lists them by their first letter."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class ByInitial(MRJob):
    SORT_VALUES = True

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--forbid", help="fail on this word")

    def steps(self):
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.add),
            MRStep(mapper=self.by_initial, reducer=self.gather),
        ]

    def split(self, _, line):
        for word in line.split():
            if word == self.options.forbid:
                raise ValueError(f"found {word}")
            self.increment_counter("text", "words")
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def by_initial(self, word, count):
        yield word[0], (word, count)

    def gather(self, initial, pairs):
        yield initial, list(pairs)


if __name__ == "__main__":
    ByInitial.run()
