"""The HTML report, and its plots."""

from s2cfcm.report.writing import write_report

__all__ = ["write_report"]
