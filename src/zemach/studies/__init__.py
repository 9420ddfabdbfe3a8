"""Work that repeats or combines fits: alternatives, toys, systematics and measurements."""
