"""Geometry in, images out: readers, cameras, layouts and back ends."""
