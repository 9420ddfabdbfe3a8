"""Normalised densities, and their sums and products."""
