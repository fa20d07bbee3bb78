"""Scoring each scheme."""
