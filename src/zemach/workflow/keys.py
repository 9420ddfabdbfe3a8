"""The keys under which work is cached."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from zemach.core.version import __version__


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps([_code(), content]).encode()).hexdigest()[:24]


@cache
def _code() -> str:
    """The version, and the source too, which changes between versions in a checkout."""
    hasher = hashlib.sha256(__version__.encode())
    root = Path(__file__).parents[1]
    for path in sorted(p for suffix in ("py", "jinja") for p in root.rglob(f"*.{suffix}")):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()
