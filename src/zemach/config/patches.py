"""Changing an analysis by dotted paths: the one mechanism behind `--set` and every variation."""

import copy
from typing import Any

from zemach.core.errors import InputError, Place, dotted, suggestion


def patched(document: dict[str, Any], path: str, value: Any) -> tuple[dict[str, Any], Place]:
    """Return a copy of the document with `value` at the dotted `path`, and the place of that path.

    A value of None removes the entry. A mapping replaces the old one, and is never merged with it.
    """
    root = copy.deepcopy(document)
    parent: Any = root
    place: Place = ()
    parts = path.split(".")
    if not all(parts):
        raise InputError(f"'{path}' is not a dotted path, as 'models.amplitude.radius' is.")
    while True:
        key, parts = _step(parent, parts, place, must_exist=value is None)
        place = (*place, key + 1 if isinstance(key, int) else key)
        if not parts:
            break
        parent = parent[key]
    if value is None:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(value)
    return root, place


def value_at(document: dict[str, Any], path: str) -> Any:
    """Return the value at a dotted path of the document, or None if there is none."""
    here: Any = document
    parts = path.split(".")
    try:
        while parts:
            key, parts = _step(here, parts, (), must_exist=True)
            here = here[key]
    except InputError:
        return None
    return here


def _step(
    parent: Any, parts: list[str], place: Place, must_exist: bool
) -> tuple[str | int, list[str]]:
    """Return the key or list index that the path names in `parent`, and the rest of the path."""
    where = f"'{dotted(place)}'" if place else "the file"
    if isinstance(parent, list):
        if not parts[0].isdecimal() or not 1 <= int(parts[0]) <= len(parent):
            raise InputError(f"{where} is a list, with items 1 to {len(parent)}.")
        return int(parts[0]) - 1, parts[1:]
    if not isinstance(parent, dict):
        raise InputError(f"{where} is a single value, so it has no '{parts[0]}'. Replace it whole.")
    # A key may itself have dots: a cut's name, or a path inside a patch.
    for count in range(len(parts), 0, -1):
        if (key := ".".join(parts[:count])) in parent:
            return key, parts[count:]
    if len(parts) > 1 or must_exist:
        raise InputError(f"{where} has no '{parts[0]}'.{suggestion(parts[0], parent)}")
    return parts[0], []
