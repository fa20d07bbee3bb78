"""Find the few camera views worth computing or sending."""

__version__ = "0.2.0"
