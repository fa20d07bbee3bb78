"""Answers from only the views that are chosen. Nothing here but `distributed` imports Ray."""
