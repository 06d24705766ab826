"""The cases of perf/run.py, and what they share."""
