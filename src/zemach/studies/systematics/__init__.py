"""Sources of systematic uncertainty, and the budget that they add up to."""
