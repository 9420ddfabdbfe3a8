"""Prints the seconds in which the `zemach` on the path reads some columns of a text table."""

import sys
import time
from pathlib import Path

from zemach.io.text import TextFile

started = time.perf_counter()
events = sum(chunk.events for chunk in TextFile(Path(sys.argv[1])).chunks(sys.argv[2:]))
assert events == 1_000_000
print(time.perf_counter() - started)
