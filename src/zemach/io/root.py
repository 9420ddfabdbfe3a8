"""TTrees, RNTuples and histograms in ROOT files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, listed, suggestion
from zemach.core.threads import in_threads
from zemach.io.arrays import ArrayFile, bins_of, empty_bins
from zemach.io.base import ColumnError, EventFile, reason_of
from zemach.io.columns import Column, columns_of_dtype, columns_of_type, with_members
from zemach.io.locations import Address, Location, shown

_TREE = "TTree.*|TNtuple.*|.*RNTuple"
#: The classes that are tables. Without a `tree`, the first kind that a file has is meant.
_CLASSES = (_TREE, "TH[12][CSILFD]", "TH3[CSILFD]|TProfile([23]D)?|TEfficiency")
_ONE_SIGMA = 0.682689492137


class SeveralTablesError(InputError):
    """A file has several tables, and none was chosen. The parts are for advice in other words."""

    fact = options = ""

    @classmethod
    def of(cls, path: Location, names: list[str]) -> "SeveralTablesError":
        """Return the refusal for a sample of an analysis file."""
        fact, options = f"{shown(path)} holds several tables.", listed(names)
        error = cls(f"{fact} Set 'tree': {options}.")
        error.fact, error.options = fact, options
        return error


def _opened(path: Location) -> Any:
    import uproot

    # The path is in a mapping, so that a colon in it is not taken to start an object's name.
    if isinstance(path, Address):
        return uproot.open({path.url: None}, array_cache=None)
    return uproot.open({str(path): None}, handler=uproot.MemmapSource, array_cache=None)


def _tables(file: Any, path: Location) -> list[list[str]]:
    """Return the names of a file's tables, for each of `_CLASSES`. Refuse a file with none."""
    classes = file.classnames(cycle=False)
    found = [[n for n, kind in classes.items() if re.fullmatch(c, kind)] for c in _CLASSES]
    if not any(found):
        only = f" It has only {listed(sorted(set(classes.values())))}." if classes else ""
        raise InputError(f"{shown(path)} has no TTree, RNTuple or histogram.{only}")
    return found


def table_names(path: Location) -> list[str]:
    """Return the names of a file's trees and histograms, each once however many cycles it has."""
    with _opened(path) as file:
        return [name for kind in _tables(file, path) for name in kind]


def open_root(path: Location, tree: str | None) -> EventFile:
    """Open a tree or a histogram. `tree` may be None if the file has only one to choose from."""
    with _opened(path) as file:
        kinds = _tables(file, path)
        if tree is None:
            tree, *others = next(filter(None, kinds))
            if others:
                raise SeveralTablesError.of(path, [tree, *others])
        names, bare = [name for kind in kinds for name in kind], tree.partition(";")[0].strip("/")
        if bare not in names:
            if kind := file.classnames(cycle=False).get(bare):
                raise InputError(
                    f"'{bare}' in {shown(path)} is a {kind}, and no tree or histogram."
                )
            inside = [name for name in names if name.endswith(f"/{tree}")]
            hint = f" Did you mean '{inside[0]}'?" if inside else suggestion(tree, names)
            raise InputError(f"no tree '{tree}' in {shown(path)}.{hint}")
        if bare in kinds[0]:
            return RootFile(path, tree, file[tree])
        histogram = ArrayFile(path, tree, columns := _bins(file[tree]))
    histogram.warnings = empty_bins(columns)
    return histogram


def _bins(histogram: Any) -> Columns:
    """Return a histogram, a profile or a TEfficiency as columns, with a row for each bin."""
    if histogram.classname == "TEfficiency":
        passed, total = (histogram.member(f"f{key}Histogram") for key in ("Passed", "Total"))
        content, error = _efficiency(passed, total)
        edges = [axis.edges() for axis in total.axes]
        return bins_of(edges, content=content, error=error, entries=total.values())
    more = {"entries": histogram.counts()} if histogram.kind == "MEAN" else {}
    edges = [axis.edges() for axis in histogram.axes]
    return bins_of(edges, content=histogram.values(), error=histogram.errors(), **more)


def _efficiency(passed: Any, total: Any) -> tuple[Array, Array]:
    """Return the share that passed in each bin, and its error. Both are 0 in an empty bin.

    The error is half of the Clopper–Pearson interval. With weights it is the Gaussian one.
    """
    from scipy.special import betaincinv

    k, n, tail = passed.values().astype(float), total.values().astype(float), (1 - _ONE_SIGMA) / 2
    with np.errstate(all="ignore"):
        share = k / n
        if np.allclose(total.variances(), n):
            low = np.where(k > 0, betaincinv(k, n - k + 1, tail), 0)
            error = (np.where(k < n, betaincinv(k + 1, n - k, 1 - tail), 1) - low) / 2
        else:
            variance = passed.variances() * (1 - 2 * share) + total.variances() * share**2
            error = np.sqrt(np.maximum(variance, 0)) / np.abs(n)
    return np.where(n != 0, share, 0), np.where(n != 0, error, 0)


class RootFile(EventFile):
    """A table of events in a TTree or an RNTuple."""

    def __init__(self, path: Location, tree: str, table: Any) -> None:
        self.path, self.tree, self.events, self.columns = path, tree, int(table.num_entries), {}
        #: For each column, the positions that lead from the tree down to its branch or field.
        self._places: dict[str, tuple[int, ...]] = {}
        self._ntuple, short = "RNTuple" in type(table).__name__, defaultdict(list)
        for place, name, branch in self._walk(table, (), ""):
            for own, column in _columns(name, branch, self._ntuple).items():
                self.columns.setdefault(own, column)
                self._places.setdefault(own, place)
            for own in dict.fromkeys([branch.name, _without_sizes(branch.name)]):
                short[own].append(name)
        # uproot reads an RNTuple's char without its sign, which would make a charge of −1 into 255.
        fields = table.items(recursive=True) if self._ntuple else ()
        self._chars = {n for n, field in fields if re.search(r"(^|<)char\b", field.typename)}
        self.short_names = {n: full for n, full in short.items() if n not in self.columns}

    def _below(self, parent: Any) -> list[Any]:
        return parent.fields if self._ntuple else parent.branches

    def _walk(
        self, parent: Any, place: tuple[int, ...], above: str
    ) -> Iterator[tuple[tuple[int, ...], str, Any]]:
        """Yield each branch with its place and its full name, the outer ones first.

        ROOT starts a member's name with some of the names above it, depending on how it was saved.
        """
        inner, repeated = [], f"{_without_sizes(parent.name)}." if above else ""
        for index, branch in enumerate(self._below(parent)):
            own = _without_sizes(branch.name) if above or branch.name[-1:] == "." else branch.name
            start = next((s for s in (f"{above}.", repeated) if own.startswith(s)), "")
            name = f"{above}.{own.removeprefix(start)}" if above else own
            inner.append(((*place, index), name, branch))
        yield from inner
        for own_place, name, branch in () if self._ntuple else inner:
            yield from self._walk(branch, own_place, name)

    def read(self, columns: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Any]]]:
        with _opened(self.path) as file:
            table = file[self.tree]
            for start in range(0, self.events or 0, size):
                stop = min(start + size, self.events or 0)
                arrays = in_threads(partial(self._array, table, start=start, stop=stop), columns)
                yield stop - start, dict(zip(columns, arrays, strict=True))

    def stretch(self, columns: Collection[str], start: int, stop: int) -> dict[str, Any]:
        with _opened(self.path) as file:
            return {n: self._array(file[self.tree], n, start, stop) for n in columns}

    def _array(self, branch: Any, name: str, start: int, stop: int) -> Any:
        """Read one column. uproot would evaluate a list of names as expressions."""
        for index in self._places[name]:
            branch = self._below(branch)[index]
        plain = not self._ntuple and _is_plain(branch)
        what = f"column '{name}' of {self.label}"
        try:
            values = branch.array(
                entry_start=start, entry_stop=stop, library="np" if plain else "ak"
            )
        except (OSError, MemoryError):
            raise
        except Exception as error:
            cause = f"cannot read {what}: {reason_of(error)}."
            raise ColumnError(f"{cause} Is the file complete?" if plain else cause).about(
                name
            ) from error
        if len(values) != stop - start:
            raise ColumnError(f"{what} lacks some of the events.").about(name)
        values = reduce(getitem, self.columns[name].fields, values)
        if name in self._chars:
            import awkward as ak

            return ak.values_astype(values, np.int8)
        return values


def _is_plain(branch: Any) -> bool:
    """Tell whether a branch holds numbers, arrays of a fixed size or a leaf list, and no object."""
    reading = branch.interpretation
    return hasattr(reading, "to_dtype") and not hasattr(reading, "model")


def _without_sizes(name: str) -> str:
    """Return a branch's name without the dot or the array's sizes that may end it."""
    return re.sub(r"(\[\w*\])+$|\.$", "", name)


def _columns(name: str, branch: Any, ntuple: bool) -> dict[str, Column]:
    """Return the column of a branch or a field, and those of its members that have no branch."""
    try:
        if ntuple:
            inside = columns_of_type(branch.to_akform()[0].type.contents[0])
        elif _is_plain(branch):
            inside = columns_of_dtype(branch.interpretation.to_dtype)
        elif branch.branches:
            inside = iter(())
        else:
            inside = columns_of_type(branch.interpretation.awkward_form(branch.file).type)
        return with_members(name, str(branch.typename) or "a collection", inside)
    except Exception:  # uproot fails in many ways on a class that it does not know.
        return {name: Column("a type that uproot cannot read", None)}


def encoded(columns: Columns) -> bytes:
    """Return the bytes of a ROOT file that holds these columns in one TTree, `events`."""
    import uproot

    with TemporaryDirectory() as folder:
        with uproot.recreate(path := Path(folder) / "events.root") as file:
            file.mktree("events", {name: each.dtype for name, each in columns.items()}).extend(
                columns
            )
        return path.read_bytes()
