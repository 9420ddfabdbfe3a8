"""Densities that depend on columns which they are not normalised in."""
