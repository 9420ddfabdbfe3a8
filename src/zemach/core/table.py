"""The events of a sample, held in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, by_block, take


@dataclass(frozen=True)
class Table:
    """The columns and weights of a set of events.

    Columns are float64, of shape (events,). A four-vector is a column of shape (4, events).
    """

    events: int
    columns: Columns
    weights: Array | None = None
    #: The parent's and daughters' masses behind s12, s13 and s23, for each source that knows them.
    masses: tuple[tuple[float, ...], ...] = ()
    #: A random key that tells this table from every other, in other processes too.
    identity: str = field(default_factory=lambda: uuid4().hex, init=False)

    def weights_or_ones(self) -> Array:
        """Return the weights, of shape (events,). They are 1 if the table is unweighted."""
        if self.weights is not None:
            return self.weights
        return by_block(lambda block: np.ones(block.stop - block.start), self.events)

    def in_blocks(self) -> Iterator["Table"]:
        """Yield the table in blocks of events. An empty table yields one empty block."""
        for block in list(blocks(self.events)) or [slice(0, 0)]:
            weights = None if self.weights is None else self.weights[block]
            yield Table(block.stop - block.start, take(self.columns, block), weights, self.masses)


def is_vector(column: Array) -> bool:
    """Tell whether a column of a table holds four-vectors."""
    return column.ndim == 2
