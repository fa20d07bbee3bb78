"""Find the few camera views worth computing or sending."""

from fewview.config.version import __version__

__all__ = ["__version__"]
