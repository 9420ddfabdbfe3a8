"""The graph of steps, its cache and the output folder."""
