"""Coherent sums of terms, for any decay."""
