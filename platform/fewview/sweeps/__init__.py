"""Sweeps of recipes: reading and checking them, what a trial does, and the folder that they fill."""
