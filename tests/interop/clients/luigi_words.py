"""Uploads the text files in the working directory, and counts their words."""

import signal
from pathlib import Path

import luigi
from luigi.contrib import hadoop, hdfs


class Upload(luigi.Task):
    name = luigi.Parameter()

    def output(self):
        return hdfs.HdfsTarget(f"books/{self.name}")

    def run(self):
        with self.output().open("w") as target:
            target.write(Path(self.name).read_text("utf-8"))


class Count(hadoop.JobTask):
    fault = luigi.ChoiceParameter(choices=["none", "fail", "hang"], default="none")

    def requires(self):
        return [Upload(path.name) for path in Path().glob("*.txt")]

    def output(self):
        return hdfs.HdfsTarget("/results/counts")

    def mapper(self, line):
        if self.fault == "fail":
            raise ValueError("told to fail")
        if self.fault == "hang":
            signal.pause()
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    reducer = combiner


@Count.event_handler(luigi.Event.FAILURE)
def keep_stderr(_task, error):
    # Luigi stops logging when the command exits, so only its exception has all that was printed.
    Path("failure").write_text(error.err)


class Report(luigi.Task):
    """Asks Luigi's HDFS client about the job's output."""

    def requires(self):
        return Count()

    def output(self):
        return luigi.LocalTarget("report")

    def run(self):
        client, counts = self.input().fs, self.input().path
        client.copy(counts, "/results/copy")
        client.chmod("/results/copy", "700", recursive=True)
        client.getmerge("/results/copy", "merged")
        client.remove("/results/copy")
        sizes = [size for _, size in client.listdir(counts, include_size=True)]
        with self.output().open("w") as report:
            print(len(sizes), sum(sizes), client.count(counts)["content_size"], file=report)
