"""The package's version, and that of the files it reads and writes."""

__version__ = "0.1.0"

FORMAT = 1
