"""The decay of a spinless particle to three spinless ones."""
