"""A map-only job whose tasks fetch their files with `hadoop fs`."""

from pathlib import Path

from mrjob.job import MRJob


class FileSizes(MRJob):
    def mapper_raw(self, path, uri):
        yield uri.rpartition("/")[2], Path(path).stat().st_size


if __name__ == "__main__":
    FileSizes.run()
