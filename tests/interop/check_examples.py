"""Check the tera jobs and pi against the released Hadoop's, and the Python example on its own."""

from __future__ import annotations

import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import provision

sys.path.append(str(provision.ROOT))
from bench import cluster

ROWS = "100003"
NODES = 400


def parts(folder: Path) -> bytes:
    return b"".join(part.read_bytes() for part in sorted(folder.glob("part-*")))


def run(work: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr[-3000:]}\n{command} failed")
    return done.stdout


def hadoop(work: Path, *args: str) -> str:
    folder = provision.TARGET / "hadoop/example-jars"
    jars = provision.jars_of(provision.HADOOP_POM.parent / "examples/pom.xml", folder)
    driver = "org.apache.hadoop.examples.ExampleDriver"
    return run(work, "java", f"-Dhadoop.tmp.dir={work}/tmp", "-cp", f"{jars}/*", driver, *args)


def against_hadoop(work: Path, example: Sequence[str], pi: float) -> Iterator[tuple[str, bool]]:
    """`work.parent` has what Hadoop wrote."""
    theirs = work.parent
    run(work, *example, "teragen", ROWS, "input")
    yield "teragen", parts(work / "input") == parts(theirs / "input")
    run(work, *example, "terasort", "--reduces", "3", theirs / "input", "sorted")
    yield "terasort", parts(work / "sorted") == parts(theirs / "sorted")
    run(work, *example, "teravalidate", theirs / "sorted", "report")
    yield "teravalidate", parts(work / "report") == parts(theirs / "report")
    hadoop(work, "teravalidate", "sorted", "their-report")
    yield "Hadoop's teravalidate", parts(work / "their-report") == parts(theirs / "report")
    run(work, *example, "pi", "--samples", "100000", "pi")
    yield "pi", float(parts(work / "pi")) == pi


def finds_components(work: Path, submit: Sequence[str]) -> bool:
    chance = random.Random(8)
    links = [(f"n{chance.randrange(NODES)}", f"n{chance.randrange(NODES)}") for _ in range(180)]
    (work / "links").write_text("# A graph\n" + "".join(f"{a} {b}\r\n" for a, b in links))
    components = {node: {node} for link in links for node in link}
    for a, b in links:
        merged = components[a] | components[b]
        components.update(dict.fromkeys(merged, merged))
    job = provision.ROOT / "examples/streaming/components"
    run(work, *submit, job, "--reduces", "2", "links", "labels")
    expected = [f"{node}\t{min(others)}" for node, others in components.items()]
    return sorted(parts(work / "labels").decode().splitlines()) == sorted(expected)


def main() -> int:
    millrun = provision.millrun()
    results = {}
    with tempfile.TemporaryDirectory() as temp:
        top = Path(temp)
        hadoop(top, "teragen", "-Dmapreduce.job.maps=3", ROWS, "input")
        hadoop(top, "terasort", "input", "sorted")
        hadoop(top, "teravalidate", "sorted", "report")
        pi = float(hadoop(top, "pi", "4", "25000").split()[-1])
        with cluster.started(millrun, top, ["ash", "birch"]) as running:
            for mode, environment in [("embedded", []), ("cluster", running.environment)]:
                work, command = top / mode, ["env", *environment, str(millrun)]
                work.mkdir()
                for name, is_same in against_hadoop(work, [*command, "example"], pi):
                    results[f"{name}, {mode}"] = is_same
                results[f"components, {mode}"] = finds_components(work, [*command, "submit"])

    failed = [name for name, is_same in results.items() if not is_same]
    for name in failed:
        print(f"FAIL {name}")
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
