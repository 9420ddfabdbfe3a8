"""Quantities that are computed from results and inputs, with their errors."""
