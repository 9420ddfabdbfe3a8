"""Accept–reject for events that each have a density of their own, given some of their columns."""

from collections.abc import Callable, Sequence

import numpy as np

from zemach.core.arrays import Array, Columns, length, take
from zemach.core.errors import InputError

#: The fewest and the most proposals that are made at once.
_FEWEST, _MOST = 2000, 200_000
#: Generation is refused if it has accepted less than this share of at least so many proposals.
_HOPELESS, _ENOUGH = 1e-4, 500_000


def until_accepted(
    propose: Callable[[Columns], tuple[dict[str, Array], Array]],
    events: Columns,
    names: Sequence[str],
) -> dict[str, Array]:
    """Return for each event these columns of its first proposal that is accepted.

    `propose` makes one proposal for each event that it gets, and returns a mask of the accepted.
    """
    waiting, found = np.arange(length(events)), {n: np.empty(length(events)) for n in names}
    tried = accepted = 0
    while len(waiting):
        rows = np.repeat(waiting[:_MOST], max(1, _FEWEST // len(waiting)))
        columns, kept = propose(take(events, rows))
        done, first = np.unique(rows[kept], return_index=True)
        for name, column in found.items():
            column[done] = columns[name][kept][first]
        waiting = np.setdiff1d(waiting, done, assume_unique=True)
        tried, accepted = tried + len(rows), accepted + int(kept.sum())
        if tried >= _ENOUGH:
            if accepted < _HOPELESS * tried:
                raise InputError(
                    "events cannot be generated, as next to none fall in the ranges. Check those, "
                    "and their units."
                )
            tried = accepted = 0
    return found
