"""The likelihood, its minimiser and the errors. Nothing here knows any physics."""
