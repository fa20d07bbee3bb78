"""Recipes, for use from Python."""

from fewview.config.loading import load_recipe
from fewview.config.recipe import Recipe

__all__ = ["Recipe", "load_recipe"]
