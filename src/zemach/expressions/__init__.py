"""The formula language of the analysis file."""
