"""One self-contained page that shows a dataset."""

from .page import render_report

__all__ = ["render_report"]
