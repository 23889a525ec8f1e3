"""The programs that the contestants and the output check run."""
