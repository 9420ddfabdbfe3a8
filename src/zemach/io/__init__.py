"""Event files in, and files out."""
