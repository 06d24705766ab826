"""Bundles: a study in one zip file, and merging such a file into a study.

Whatever the history holds is published, configured or not, and only what is configured is ever asked. So a merge adds
to the data folder and leaves the configuration alone: no later command loads or calls a model that came in a bundle.
"""
