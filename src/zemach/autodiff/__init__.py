"""Exact first and second derivatives."""
