"""Tables of events: their columns, cuts and weights, and generated ones."""
