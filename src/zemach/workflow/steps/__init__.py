"""One class for each section of the analysis file whose entries are steps."""
