"""The keys under which work is cached."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from zemach.core.version import __version__

#: The libraries whose versions can change a number, by their random streams, tables or algorithms.
_LIBRARIES = (
    "numpy",
    "scipy",
    "particle",
    "iminuit",
    "xgboost",
    "xgboost-cpu",
    "pythia8mc",
    "llvmlite",
)


def digest(content: Any) -> str:
    """Return a cache key for JSON-like content. It also changes with the code and its libraries."""
    return hashlib.sha256(json.dumps([_code(), content]).encode()).hexdigest()[:24]


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of those installed libraries that can change a number."""
    found = {}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


@cache
def _code() -> str:
    """Return a hash of the package's version and source, and of its libraries' versions."""
    hasher = hashlib.sha256(__version__.encode())
    hasher.update(repr(library_versions()).encode())
    root = Path(__file__).parents[1]
    for path in sorted(p for suffix in ("py", "jinja") for p in root.rglob(f"*.{suffix}")):
        hasher.update(path.read_bytes())
    return hasher.hexdigest()
