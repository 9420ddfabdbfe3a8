"""The functions of one mass that the terms of an amplitude are made of."""
