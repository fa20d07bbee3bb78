"""Find the few camera views worth computing or sending."""

__version__ = "0.1.0"
