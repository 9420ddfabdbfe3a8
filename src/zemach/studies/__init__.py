"""What the sections of an analysis file do: select, generate, fit, project."""
