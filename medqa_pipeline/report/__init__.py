"""The HTML report: one file that works offline, made from the published database alone."""

from medqa_pipeline.report.page import write_report

__all__ = ["write_report"]
