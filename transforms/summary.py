"""The public home of `Summary`."""

from ..engine.summary import Summary

__all__ = ["Summary"]
