"""Normalised densities combined: products over different observables, and weighted sums."""
