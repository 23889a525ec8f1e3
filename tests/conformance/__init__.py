"""Streaming jobs with the results that Apache Hadoop gives for them."""
