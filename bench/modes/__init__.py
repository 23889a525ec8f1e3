"""What `bench/run` can measure. `main.py` gives each its flag."""
