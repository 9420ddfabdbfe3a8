"""Densities over the columns of a sample: shapes, histograms, amplitudes, mixtures."""
