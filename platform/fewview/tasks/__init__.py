"""The recognition tasks. Nothing outside this package asks which one it has."""
