"""The phase space of a decay into three to five particles, in their four-momenta."""
