"""Refits with something changed, compared with the nominal fit."""
