"""From whole events to flat tables of candidates."""
