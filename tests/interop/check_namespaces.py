"""Run the end-to-end tests that need full disks, network partitions and hidden files.

They get user, mount and network namespaces of their own, so they need no privilege and touch
nothing outside. Arguments go to the test program.
"""

import os
import subprocess
import sys

import provision

TEST = ["cargo", "test", "--locked", "--test", "e2e"]
# `ip netns` keeps its names under /run.
PREPARE = 'mount -t tmpfs run /run && ip link set lo up && exec "$@"'


def run_isolated(command: list[str], **variables: str) -> int:
    isolated = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", PREPARE, "sh"]
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    environment = {**os.environ, **variables, "PATH": path}
    return subprocess.call([*isolated, *command], cwd=provision.ROOT, env=environment)


def main() -> None:
    # Built outside, where the registry can be reached.
    subprocess.run([*TEST, "--no-run"], cwd=provision.ROOT, check=True)
    chosen = sys.argv[1:] or ["faults::namespaces::", "stores::client_only::"]
    command = [*TEST, "--offline", "--", "--ignored", "--test-threads=1", *chosen]
    sys.exit(run_isolated(command, MILLRUN_TEST_IN_NAMESPACES="1"))


if __name__ == "__main__":
    main()
