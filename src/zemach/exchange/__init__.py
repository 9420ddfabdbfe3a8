"""The amplitude-serialization format, in which other programs publish three-body models."""
