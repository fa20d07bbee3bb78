"""Sources, calibrated rigs, the store, and the Ray Data pipelines that fill it."""
