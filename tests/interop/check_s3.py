"""Run the end-to-end tests that need an S3 server. Arguments go to the test program."""

import subprocess
import sys

import provision

TEST = ["cargo", "test", "--locked", "--test", "e2e"]


def main() -> None:
    subprocess.run([*TEST, "--no-run"], cwd=provision.ROOT, check=True)
    chosen = sys.argv[1:] or ["stores::s3::"]
    # They mostly wait.
    command = ["scripts/with-s3", *TEST, "--", "--ignored", "--test-threads=4", *chosen]
    sys.exit(subprocess.call(command, cwd=provision.ROOT))


if __name__ == "__main__":
    main()
