"""The pipeline as ordinary code: start at `study.py`, whose methods the assets call."""
