"""TTrees, RNTuples and histograms in ROOT files."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, listed, suggestion
from zemach.io.base import ArrayFile, EventFile, shown


def _opened(path: Path) -> Any:
    import uproot

    # The path is in a mapping, so that a colon in it is not taken to start an object's name.
    return uproot.open({str(path): None}, handler=uproot.MemmapSource, array_cache=None)


def trees(path: Path) -> list[str]:
    """Return the names of a file's TTrees and RNTuples, each once however many cycles it has."""
    with _opened(path) as file:
        kinds = file.classnames(cycle=False)
    return [
        n for n, kind in kinds.items() if kind.startswith(("TTree", "TNtuple")) or "RNTuple" in kind
    ]


def histograms(path: Path) -> list[str]:
    """Return the names of a file's TH1 and TH2 histograms."""
    with _opened(path) as file:
        kinds = file.classnames(cycle=False)
    return [name for name, kind in kinds.items() if re.fullmatch("TH[12][CSILFD]", kind)]


class RootHistogram(ArrayFile):
    """A TH1 or a TH2 as a table, with a row for each bin."""

    def __init__(self, path: Path, name: str) -> None:
        with _opened(path) as file:
            histogram = file[name]
            edges = [axis.edges() for axis in histogram.axes]
            columns = {"content": histogram.values().ravel(), "error": histogram.errors().ravel()}
        for end, part in (("low", slice(-1)), ("high", slice(1, None))):
            grids = np.meshgrid(*(each[part] for each in edges), indexing="ij")
            columns |= {f"{axis}_{end}": g.ravel() for axis, g in zip("xy", grids, strict=False)}
        super().__init__(path, name, columns)


class RootFile(EventFile):
    """A table of events in a TTree or an RNTuple."""

    def __init__(self, path: Path, tree: str) -> None:
        self.path, self.tree = path, tree
        with _opened(path) as file:
            table = file[self.tree]
            self.events = int(table.num_entries)
            self._ntuple = "RNTuple" in type(table).__name__
            if self._ntuple:
                fields = dict(table.items(recursive=True))
                self.columns = {name: str(field.typename) for name, field in fields.items()}
                self._flat = {n for n, kind in self.columns.items() if kind in _NTUPLE_NUMBERS}
            else:
                branches = dict(table.items(full_paths=False))
                self.columns = {name: str(branch.typename) for name, branch in branches.items()}
                self._flat = {name for name, branch in branches.items() if _is_number(branch)}

    @staticmethod
    def chosen(path: Path, tree: str | None) -> str:
        """Return the name of the tree or histogram to read. Refuse one that the file lacks.

        If `tree` is None, the file must have just one tree, or no tree and just one histogram.
        """
        found = trees(path) or histograms(path)
        if not found:
            raise InputError(f"{shown(path)} has no TTree, RNTuple, TH1 or TH2.")
        if tree is None:
            if len(found) > 1:
                raise InputError(
                    f"{shown(path)} holds several tables. Set 'tree': {listed(found)}."
                )
            return found[0]
        if tree.partition(";")[0].strip("/") not in (found := [*trees(path), *histograms(path)]):
            inside = [name for name in found if name.endswith(f"/{tree}")]
            hint = f" Did you mean '{inside[0]}'?" if inside else suggestion(tree, found)
            raise InputError(f"no tree '{tree}' in {shown(path)}.{hint}")
        return tree

    def is_flat(self, column: str) -> bool:
        return column in self._flat

    def _read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Array]]]:
        with _opened(self.path) as file:
            table = file[self.tree]
            for start in range(0, self.events or 0, size):
                stop = min(start + size, self.events or 0)
                # Read column by column: uproot would evaluate a list of names as expressions.
                yield stop - start, {n: self._array(table[n], start, stop) for n in columns}

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        with _opened(self.path) as file:
            table = file[self.tree]
            return {n: table[n].array(entry_start=start, entry_stop=stop) for n in columns}

    def _array(self, column: Any, start: int, stop: int) -> Array:
        library = "ak" if self._ntuple else "np"
        values = np.asarray(column.array(entry_start=start, entry_stop=stop, library=library))
        if values.shape != (stop - start,):
            raise InputError(f"column '{column.name}' of {self.label} lacks some of the events.")
        return values


_NTUPLE_NUMBERS = {"bool", "float", "double"} | {
    f"std::{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def _is_number(branch: Any) -> bool:
    dtype = getattr(branch.interpretation, "to_dtype", None)
    return dtype is not None and dtype.kind in "biuf"


def encoded(columns: Columns) -> bytes:
    """Return the bytes of a ROOT file that holds these columns in one TTree, `events`."""
    import uproot

    with TemporaryDirectory() as folder:
        with uproot.recreate(path := Path(folder) / "events.root") as file:
            file.mktree("events", {name: each.dtype for name, each in columns.items()}).extend(
                columns
            )
        return path.read_bytes()
