"""Recipes: every key of every task, and the user's own code that keys can name."""
