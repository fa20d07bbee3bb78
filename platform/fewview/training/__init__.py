"""The training loop, its stages, and the Ray Train wrapper around them."""
