"""Finding event files, and opening each in its format."""

import glob
from collections.abc import Sequence
from pathlib import Path

from zemach.core.errors import InputError, did_you_mean
from zemach.io.base import EventFile, readable, shown
from zemach.io.parquet import ParquetFile
from zemach.io.root import RootFile, RootHistogram, histograms, trees
from zemach.io.text import TextFile


def matching(pattern: str, folder: Path) -> list[Path]:
    """Return the paths that a name or a glob pattern matches, starting from a folder.

    They are sorted, so that the order of events does not depend on the file system.
    """
    if "://" in pattern:
        raise InputError(f"'{pattern}' is not a local path. Copy the file here first.")
    pattern = str(Path(pattern).expanduser()) if pattern.startswith("~") else pattern
    if (folder / pattern).exists():
        return [(folder / pattern).resolve()]
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted((folder / each).resolve() for each in found)


def find(patterns: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    """Return the files that the patterns match. Each pattern must match in one of the folders.

    Refuse a folder, a repeated file, and a pattern that means different files in different folders.
    """
    paths: list[Path] = []
    for pattern in patterns:
        options = {tuple(found) for folder in folders if (found := matching(pattern, folder))}
        if not options:
            raise InputError(_missing(pattern, folders[0]))
        if len(options) > 1:
            raise InputError(
                f"'{pattern}' means different files from the analysis file's folder and from the "
                "working folder. Give the whole path."
            )
        for path in options.pop():
            if path.is_dir():
                raise InputError(f"{shown(path)} is a folder. Name its files, as in 'data/*.root'.")
            if path in paths:
                raise InputError(f"{shown(path)} is listed twice, which would double its events.")
            paths.append(path)
    return paths


def _missing(pattern: str, folder: Path) -> str:
    path = folder / pattern
    if any(mark in pattern for mark in "*?["):
        return f"no file matches {shown(path)}."
    if ".root:" in pattern:
        return f"there is no file {shown(path)}. Give the tree's name under 'tree'."
    near = did_you_mean(
        path.name, (p.name for p in path.parent.glob("*") if p.suffix == path.suffix)
    )
    return f"there is no file {shown(path)}.{near}"


def _format(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"root" or path.suffix == ".root":
        return "root"
    if start == b"PAR1" or path.suffix in (".parquet", ".pq"):
        return "parquet"
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".dat", ".gz"):
        return "text"
    raise InputError(f"{shown(path)} is not a ROOT, Parquet or CSV file.")


def open_file(path: Path, tree: str | None = None) -> EventFile:
    """Open a ROOT, Parquet or text file. `tree` chooses a tree or a histogram in a ROOT file."""
    with readable(path):
        kind = _format(path)
        if kind == "root":
            name = RootFile.chosen(path, tree)
            binned = name.partition(";")[0].strip("/") in histograms(path)
            return RootHistogram(path, name) if binned else RootFile(path, name)
        return ParquetFile(path) if kind == "parquet" else TextFile(path)


def open_all(path: Path) -> list[EventFile]:
    """Open every table in a file. A ROOT file may have several trees and histograms."""
    with readable(path):
        names: Sequence[str | None] = (
            [*trees(path), *histograms(path)] if _format(path) == "root" else []
        )
    return [open_file(path, name) for name in names or [None]]


def fingerprint(path: Path) -> list[int]:
    """Return numbers that change whenever the file is written, even if its date is restored."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def identity_of(file: EventFile) -> list[object]:
    """Return what tells a table of events from all others. It stays when its folder is moved."""
    return [file.path.name, file.tree, fingerprint(file.path)]
