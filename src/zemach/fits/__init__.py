"""One entry of `fits`: its data, its likelihood, its results and its projections."""
