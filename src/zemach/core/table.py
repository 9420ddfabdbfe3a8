"""The events of a sample, held in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, by_block, take


@dataclass(frozen=True)
class Table:
    """Columns are float64. A four-vector is a column of shape (4, events)."""

    events: int
    columns: Columns
    weights: Array | None = None
    #: The parent's and daughters' masses behind s12, s13 and s23, for each source that knows them.
    masses: tuple[tuple[float, ...], ...] = ()
    #: Tells it from every other table, in other processes too.
    identity: str = field(default_factory=lambda: uuid4().hex, init=False)

    def weights_or_ones(self) -> Array:
        if self.weights is not None:
            return self.weights
        return by_block(lambda block: np.ones(block.stop - block.start), self.events)

    def in_blocks(self) -> Iterator["Table"]:
        """At least one, even if it is empty."""
        for block in list(blocks(self.events)) or [slice(0, 0)]:
            weights = None if self.weights is None else self.weights[block]
            yield Table(block.stop - block.start, take(self.columns, block), weights, self.masses)


def is_vector(column: Array) -> bool:
    """Tell whether a column of a table holds four-vectors."""
    return column.ndim == 2
