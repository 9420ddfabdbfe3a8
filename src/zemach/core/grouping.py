"""Groups of rows: runs of indices, and the best row of each group."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from zemach.core.arrays import Array


def runs(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Return the indices of several runs, one run after another, and the run of each index.

    Run i has `counts[i]` consecutive indices, from `starts[i]` on.
    """
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners], owners


def scrambled(*keys: Array | int) -> Array:
    """Return random-looking 64-bit numbers that depend on nothing but the keys (SplitMix64)."""
    x = np.zeros(1, np.uint64)
    for key in map(np.atleast_1d, keys):
        bits = (key + 0.0).astype(float).view(np.uint64) if key.dtype.kind == "f" else key
        x = x + bits.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        x = x ^ (x >> np.uint64(31))
    return x


def firsts(groups: Sequence[Array], ranks: Sequence[Array]) -> Array:
    """Return the index of the row with the lowest rank in each group, in ascending order.

    Rows that agree in all arrays of `groups` form a group. The first array of `ranks` decides, and
    later ones break ties. NaN ranks last.
    """
    order = np.lexsort([*ranks[::-1], *groups[::-1]])
    new = np.zeros(len(order), dtype=bool)
    new[:1] = True
    for key in groups:
        new[1:] |= key[order][1:] != key[order][:-1]
    return np.sort(order[new])


def connected(links: Iterable[Collection[str]]) -> list[list[str]]:
    """Return the names in groups, such that no link has names from two groups."""
    groups: list[list[str]] = []
    for link in links:
        joined = [name for group in groups if set(link) & set(group) for name in group]
        groups = [group for group in groups if not set(link) & set(group)]
        groups.append(list(dict.fromkeys([*joined, *link])))
    return groups
