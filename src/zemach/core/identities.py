"""The identities of rows, which tell whether two samples hold the same events.

An identity has 64 bits. The upper ones are the key of the event's dataset plus its number there,
and the lower ones tell apart the candidates of one event. A dataset is a table in a file, a
generated sample, or a set of whole events.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array

#: The column of a sample that holds the identities. No file has it: it is made as rows are read.
IDENTITY = "(identity)"
_CANDIDATE_BITS = np.uint64(16)


def _key(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big"))


def identities(dataset: str, events: Array) -> Array:
    """Return the identities of the events with these numbers in a dataset."""
    return (events.astype(np.uint64) + _key(dataset)) << _CANDIDATE_BITS


def rows_of(ids: Array, dataset: str) -> Array:
    """Return the numbers in their dataset of the events with these identities."""
    return events_of(ids - (np.array([_key(dataset)]) << _CANDIDATE_BITS)).astype(np.int64)


def candidate_identities(dataset: str, events: Array, list_name: str) -> Array:
    """Return the identities of a list's candidates, given the number of each one's event."""
    places = np.arange(len(events), dtype=np.uint64) + _key(list_name)
    return identities(dataset, events) | (places % (np.uint64(1) << _CANDIDATE_BITS))


def events_of(ids: Array) -> Array:
    """Return for each row a number that all candidates of its event have."""
    return ids.astype(np.uint64, copy=False) >> _CANDIDATE_BITS


def ascending(ids: Array) -> Array:
    """Return the identities in order. This sort is quick on the long runs that they have."""
    return np.sort(ids, kind="stable")


def occur_in(ids: Array, others: Array) -> Array:
    """Return for each identity whether it is among the others. It is far quicker than `isin`."""
    if not len(others):
        return np.zeros(len(ids), dtype=bool)
    others = ascending(others)
    return others[np.minimum(np.searchsorted(others, ids), len(others) - 1)] == ids


def count_repeated(groups: Sequence[Array]) -> int:
    """Return the number of rows that occur more than once in these arrays of identities."""
    ids = ascending(np.concatenate(groups))
    return len(np.unique(ids[1:][ids[1:] == ids[:-1]]))
