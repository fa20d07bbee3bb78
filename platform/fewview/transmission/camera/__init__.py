"""What runs on a camera."""
