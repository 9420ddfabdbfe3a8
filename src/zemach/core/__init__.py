"""Errors, arrays, tables and seeds, which every other package uses."""
