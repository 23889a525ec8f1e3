"""Checks of Millrun against other people's software. `scripts/interop` runs them."""
