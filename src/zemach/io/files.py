"""Finding event files, and opening each in its format."""

import glob
from collections.abc import Sequence
from pathlib import Path

from zemach.core.errors import InputError, did_you_mean
from zemach.io import root
from zemach.io.arrays import GIVEN
from zemach.io.base import EventFile, readable
from zemach.io.locations import Address, Location, shown
from zemach.io.parquet import ParquetFile, partitions
from zemach.io.text import TextFile


def matching(pattern: str, folder: Path) -> Sequence[Location]:
    """Return what a name, a glob pattern or an address matches, starting from a folder.

    The paths are sorted, so that the order of events does not depend on the file system.
    """
    if "://" in pattern:
        with readable(Address(pattern)):
            return Address(pattern).matching()
    pattern = str(Path(pattern).expanduser()) if pattern.startswith("~") else pattern
    if (folder / pattern).exists():
        return [(folder / pattern).resolve()]
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted((folder / each).resolve() for each in found)


def find(patterns: Sequence[str], folders: Sequence[Path]) -> list[Location]:
    """Return the files that the patterns match. Each pattern must match in one of the folders.

    Refuse a repeated file, and a pattern that means different files in different folders.
    """
    paths: list[Location] = []
    for pattern in patterns:
        options = {tuple(found) for folder in folders if (found := matching(pattern, folder))}
        if not options:
            raise InputError(_missing(pattern, folders[0]))
        if len(options) > 1:
            raise InputError(
                f"'{pattern}' means different files from the analysis file's folder and from the "
                "working folder. Give the whole path."
            )
        paths += options.pop()
    seen = set[Location]()
    outer = {path for path in paths if _is_folder(path)}
    for path in paths:
        if path in seen or (outer and isinstance(path, Path) and outer & set(path.parents)):
            raise InputError(f"{shown(path)} is listed twice, which would double its events.")
        seen.add(path)
    return paths


def _is_folder(path: Location) -> bool:
    return isinstance(path, Path) and path.is_dir()


def _missing(pattern: str, folder: Path) -> str:
    path = folder / pattern
    if pattern == GIVEN:
        return "these events were given in Python. Pass them to zemach.Analysis, or name a file."
    if any(mark in pattern for mark in "*?["):
        return f"no file matches {shown(Address(pattern) if '://' in pattern else path)}."
    if ".root:" in pattern:
        return f"there is no file {shown(path)}. Give the tree's name under 'tree'."
    near = did_you_mean(
        path.name, (p.name for p in path.parent.glob("*") if p.suffix == path.suffix)
    )
    return f"there is no file {shown(path)}.{near}"


def _format(path: Location) -> str:
    if _is_folder(path):
        return "folder"
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"root" or path.suffix == ".root":
        return "root"
    if start == b"PAR1" or path.suffix in (".parquet", ".pq"):
        return "parquet"
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".dat", ".gz"):
        return "text"
    raise InputError(f"{shown(path)} is not a ROOT, Parquet or CSV file.")


def open_files(path: Location, tree: str | None = None) -> Sequence[EventFile]:
    """Open a ROOT, Parquet or text file, or each Parquet file in a folder.

    `tree` chooses a tree or a histogram in a ROOT file.
    """
    with readable(path):
        kind = _format(path)
        if kind == "folder":
            return partitions(Path(str(path)))
        if kind == "root":
            return [root.open_root(path, tree)]
        return [ParquetFile(path) if kind == "parquet" else TextFile(path)]


def trees_of(path: Location) -> Sequence[str | None]:
    """Return each `tree` with which a file can be opened. That is None for all but ROOT files."""
    with readable(path):
        return root.table_names(path) if _format(path) == "root" else [None]
