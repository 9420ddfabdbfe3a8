"""zemach."""
