"""Recipes, for use from Python."""

from fewview.config.recipe import Recipe, load_recipe

__all__ = ["Recipe", "load_recipe"]
