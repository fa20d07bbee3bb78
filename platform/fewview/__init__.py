"""Find the few camera views worth computing or sending."""
