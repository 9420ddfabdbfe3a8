"""Amplitudes for a spinless particle that decays to three spinless ones."""
