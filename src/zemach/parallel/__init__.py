"""Workers that run independent tasks, on this machine or on a cluster."""
