"""Scoring every policy on a split."""
