"""Samples, which are tables of events: their columns, cuts and weights, and their generation."""
