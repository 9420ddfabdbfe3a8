"""The `include` key, which adds other files' entries and the library's models to an analysis."""

from __future__ import annotations

import glob
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from zemach.config.document import Document
from zemach.core.errors import InputError, Place, at, dotted, suggestion
from zemach.core.version import FORMAT

LIBRARY = Path(__file__).parent / "library"
_DEEPEST, _MOST_FILES = 10, 100
#: The keys that describe a file as a whole, and so are not taken from an included file.
_OWN = ("zemach", "title", "notes", "seed")
_ENTRY = {"anyOf": [{"type": "string"}, {"type": "object", "required": ["file"]}]}
INCLUDE_SCHEMA = {"anyOf": [_ENTRY, {"type": "array", "items": _ENTRY}]}


def library() -> dict[str, Path]:
    """Return the file of each model in the library that comes with zemach, by its name."""
    return {path.stem: path for path in sorted(LIBRARY.glob("*.yaml"))}


def from_library(name: str) -> Path:
    """Return the file of the library's model of this name, or refuse the name."""
    if name not in library():
        raise InputError(f"the library has no '{name}'.{suggestion(name, library())}")
    return library()[name]


def with_includes(
    document: Document, chain: tuple[Path, ...], count: list[Path] | None = None
) -> Document:
    """Return the document with the entries of all files that it includes merged into it.

    `chain` lists the files from the analysis down to this one. `count` collects every included
    file.
    """
    if "include" not in document.data:
        return document
    given, count = document.data["include"], [] if count is None else count
    data = {key: value for key, value in document.data.items() if key != "include"}
    lines, sources = dict(document.lines), dict[Place, str]()
    for index, entry in enumerate(given if isinstance(given, list) else [given], 1):
        with document.located(), at("include", *[index] * isinstance(given, list)):
            other = _included(entry, document.folder, chain, count)
            for place, value in _entries(other):
                here = data
                for key in place[:-1]:
                    if not isinstance(here := here.setdefault(str(key), {}), dict):
                        raise InputError("expected a mapping of keys to values.", place[:1])
                if here.setdefault(str(place[-1]), value) != value:
                    raise InputError(
                        f"'{dotted(place)}' is in {other.source} too. Rename one, or change the "
                        "included one: {file: NAME, set: {PATH: VALUE}}."
                    )
                if place not in lines:
                    sources[place] = other.sources.get(place, other.source)
                    lines |= {
                        p: line for p, line in other.lines.items() if p[: len(place)] == place
                    }
    return replace(document, data=data, lines=lines, sources=sources)


def _included(entry: Any, folder: Path, chain: tuple[Path, ...], count: list[Path]) -> Document:
    name, patch = entry, {}
    if isinstance(entry, dict) and set(entry) <= {"file", "set"}:
        name, patch = entry.get("file"), entry.get("set", {})
    if not isinstance(name, str) or not isinstance(patch, dict):
        raise InputError(
            "write a path, a model of the library, or {file: NAME, set: {PATH: VALUE}}."
        )
    path = folder / Path(name).expanduser() if Path(name).suffix else from_library(name)
    if path.resolve() in chain:
        raise InputError(f"{name} includes itself.")
    count.append(path)
    if len(chain) > _DEEPEST or len(count) > _MOST_FILES:
        raise InputError(f"includes may go {_DEEPEST} deep, and read {_MOST_FILES} files in all.")
    other = Document.alone(path)
    if other.data.get("zemach") != FORMAT:
        raise InputError(f"{name} must start with 'zemach: {FORMAT}'.")
    other = with_includes(other, (*chain, path.resolve()), count)
    for key, value in patch.items():
        other = other.patched(key, value, "")
    return other


def _entries(document: Document) -> Iterator[tuple[Place, Any]]:
    for section, entries in document.data.items():
        if section in _OWN:
            continue
        if section == "particle_table":
            yield (section,), entries
            continue
        if not isinstance(entries, dict):
            raise InputError(
                "expected a mapping of keys to values.", (section,), document.origin((section,))
            )
        for name, entry in entries.items():
            if section == "report" and isinstance(entry, dict):
                yield from (((section, name, title), table) for title, table in entry.items())
            else:
                has_files = section in ("samples", "events") and isinstance(entry, dict)
                yield (
                    (section, name),
                    _with_absolute_paths(entry, document.folder) if has_files else entry,
                )


def _with_absolute_paths(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return an included entry with its relative paths joined to the folder of its own file."""

    def whole(path: Any) -> Any:
        if not isinstance(path, str) or path.startswith("~") or "://" in path:
            return path
        pattern = any(mark in path for mark in "*?[") and not (folder / path).exists()
        return str(Path(glob.escape(str(folder)) if pattern else folder) / path)

    if isinstance(friends := entry.get("friends"), dict):
        entry = entry | {
            "friends": {
                name: _with_absolute_paths(each, folder) if isinstance(each, dict) else each
                for name, each in friends.items()
            }
        }
    files = entry.get("file")
    own = [whole(each) for each in files] if isinstance(files, list) else whole(files)
    return entry | {"file": own} if "file" in entry else entry
