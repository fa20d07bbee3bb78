"""Calibrated camera rigs: reading them, projecting their ground, and scoring detections on it."""
