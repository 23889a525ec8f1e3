"""Programs that run in the benchmark's virtual environment."""
