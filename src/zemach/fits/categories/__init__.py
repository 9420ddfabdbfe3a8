"""The categories of a simultaneous fit: how they are made, and the results of all together."""
