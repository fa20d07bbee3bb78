"""Sweep files, the Ray Tune driver and result tables."""
