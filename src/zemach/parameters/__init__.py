"""Values as the analysis file writes them, their names, and the results made of them."""
