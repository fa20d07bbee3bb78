"""What crosses the link, and what that costs."""
