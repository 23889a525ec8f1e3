"""Run the end-to-end tests that need a real HDFS. Arguments go to the test program."""

import subprocess
import sys

import provision

TEST = ["cargo", "test", "--locked", "--test", "e2e"]


def main() -> None:
    subprocess.run([*TEST, "--no-run"], cwd=provision.ROOT, check=True)
    chosen = sys.argv[1:] or ["stores::hdfs::"]
    command = ["scripts/with-hadoop", "--ha", *TEST, "--", "--ignored", "--test-threads=1", *chosen]
    sys.exit(subprocess.call(command, cwd=provision.ROOT))


if __name__ == "__main__":
    main()
