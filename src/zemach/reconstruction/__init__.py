"""Tables of candidates, made from whole events."""
