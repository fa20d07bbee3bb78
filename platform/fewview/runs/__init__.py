"""A run's folder, loading its models, whether a store fits it, and its cached features."""
