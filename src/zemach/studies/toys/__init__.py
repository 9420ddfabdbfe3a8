"""Pseudo-experiments, and the pulls and biases that they show."""
