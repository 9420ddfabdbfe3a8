"""Unnormalised functions of the observables, of which densities are made."""
