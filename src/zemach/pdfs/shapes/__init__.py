"""Shapes that have a formula."""
