"""Drive the pages in headless Chromium, and try TLS and the metrics with other people's clients.

All of it runs in a network namespace of its own, so a page can load nothing from outside, and a
daemon can listen beyond loopback unseen. Arguments go to `ui/main.py`; try --help.
"""

import sys

import provision
from interop.check_namespaces import run_isolated

REQUIREMENTS = ["playwright==1.66.1", "prometheus-client==0.27.0"]


def main() -> None:
    python = provision.python_with("ui", *REQUIREMENTS)
    command = [str(python), "-m", "interop.ui.main", *sys.argv[1:]]
    sys.exit(run_isolated(command, MILLRUN=str(provision.millrun())))


if __name__ == "__main__":
    main()
