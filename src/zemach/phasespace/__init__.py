"""The domains of densities, with their integration rules and their generators."""
