"""Amplitudes of trees of two-body decays, with any spins and three to five particles."""
