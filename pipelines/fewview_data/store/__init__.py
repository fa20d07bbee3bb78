"""The store: its manifest, shards, commit records and splits, and reading it."""

from fewview_data.store.reader import Store

__all__ = ["Store"]
