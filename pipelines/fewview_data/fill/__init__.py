"""Filling a store from a source, on Ray Data or on this machine's cores."""

from fewview_data.fill.job import Job, fill

__all__ = ["Job", "fill"]
