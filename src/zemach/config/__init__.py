"""Reading, patching and validating analysis files."""
