"""The checks that `check_ui.py` runs in an environment that has Playwright."""
