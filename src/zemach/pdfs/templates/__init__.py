"""Shapes that are made from a sample or from a stored histogram."""
