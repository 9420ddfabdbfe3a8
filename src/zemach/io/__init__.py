"""Reading event files, and writing output files."""
