"""Whole events from files that have lists of particles, tracks or showers."""

from collections.abc import Collection, Sequence

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.integers import rounded
from zemach.io.base import EventFile, readable
from zemach.reconstruction.blocks import KINDS, SIZE, Block, Contents


def contents(files: Sequence[EventFile]) -> Contents:
    """Return the columns that all the files have, and refuse a file without whole events."""
    first = files[0]
    for file in files:
        if file.events is None:
            raise InputError(f"{file.label} is text, and whole events need ROOT or Parquet.")
        lists = [name for name in file.columns if not file.is_flat(name)]
        if not any(Contents.of(file.label, lists, ()).columns[kind] for kind in KINDS):
            raise InputError(
                f"{file.label} has no lists named particle_..., track_... or shower_.... A flat "
                "ntuple goes under a sample's 'file'."
            )
    common = [name for name in first.columns if all(name in file.columns for file in files)]
    flat = [name for name in common if first.is_flat(name)]
    label = first.label if len(files) == 1 else "one of the files"
    return Contents.of(label, [name for name in common if name not in flat], flat)


def read_block(files: Sequence[EventFile], index: int, wanted: dict[str, Collection[str]]) -> Block:
    """Read the block of events with this index, with the `wanted` columns of each kind.

    Blocks continue from one file to the next, so how the events are split into files changes
    nothing.
    """
    parts, offset = [], 0
    for file in files:
        size = file.events or 0
        start, stop = max(index * SIZE - offset, 0), min((index + 1) * SIZE - offset, size)
        offset += size
        if start < stop:
            with readable(file.path):
                columns = {k: _columns(file, k, names, start, stop) for k, names in wanted.items()}
            parts.append((stop - start, columns))
    return Block.read(index * SIZE, parts)


def _columns(
    file: EventFile, kind: str, names: Collection[str], start: int, stop: int
) -> dict[str, Array]:
    import awkward as ak

    if kind == "event":
        return {n: rounded(ak.to_numpy(a)) for n, a in file.stretch(names, start, stop).items()}
    found, sizes = {}, None
    for name, lists in file.stretch([f"{kind}_{name}" for name in names], start, stop).items():
        if lists.ndim != 2:
            raise InputError(f"column '{name}' of {file.label} must be a list of numbers.")
        own = np.asarray(ak.fill_none(ak.num(lists), 0))
        if (own != (sizes := own if sizes is None else sizes)).any():
            raise InputError(f"the lists of '{name}' in {file.label} differ in length from others.")
        values = ak.fill_none(ak.flatten(lists), np.nan)
        found[name.removeprefix(f"{kind}_")] = np.asarray(values, dtype=float)
    assert sizes is not None
    return found | {"event": np.repeat(np.arange(stop - start), sizes)}
