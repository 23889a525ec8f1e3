"""Run each check on a new cluster, in a new browser profile."""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from interop.shims import TIMEOUT_SECONDS
from interop.ui import cluster, pages, ports, screenshots


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/interop ui", description=__doc__)
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="only take pictures")
    folder = parser.parse_args().screenshots
    chromium = shutil.which("chromium") or sys.exit("chromium is needed but is not on PATH")
    expect.set_options(timeout=TIMEOUT_SECONDS * 250)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        if folder:
            with cluster.prepared() as running:
                screenshots.take(running, browser, folder)
            return
        for check in [*pages.CHECKS, *ports.CHECKS]:
            profile = browser.new_context(ignore_https_errors=True)
            with cluster.prepared() as running, profile:
                check(running, profile.new_page())
            print("ok", check.__name__, flush=True)


if __name__ == "__main__":
    main()
