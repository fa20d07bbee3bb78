"""The networks of transmission."""
