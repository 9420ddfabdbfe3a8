"""Sums over events on a GPU. The chain rule, and all that is small, stays with numpy."""
