"""Transmission's tables, sentences and figures."""
