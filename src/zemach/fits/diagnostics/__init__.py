"""Checks of a finished fit against its data and its simulation."""
