"""Training views, and the super-resolution stage."""
