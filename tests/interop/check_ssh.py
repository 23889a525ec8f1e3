"""Run `millrun cluster up` and `down` against OpenSSH's server on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import provision


def main() -> None:
    if os.geteuid() == 0:
        # Root's sshd needs it, and only its service makes it.
        Path("/run/sshd").mkdir(exist_ok=True)
    command = ["cargo", "test", "--locked", "--test", "e2e", "--", "--ignored", "operating::ssh::"]
    sys.exit(subprocess.call(command, cwd=provision.ROOT))


if __name__ == "__main__":
    main()
