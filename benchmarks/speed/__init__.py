"""The cases of benchmarks/run.py, and what they share."""
