"""How far each event moves some results, and the correlations that follow from that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array
from zemach.core.identities import ascending, occur_in

#: An eigenvalue below this share of the largest is rounding.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Influence:
    """The change of some quantities that each event causes, to first order.

    Events occur independently. So the covariance of two quantities is the sum, over the events
    that they share, of the products of their influences.
    """

    #: The events, as `events_of` numbers them: sorted, and each once.
    ids: Array
    #: The change of each quantity that each event causes, with the shape (events, quantities).
    moves: Array
    #: For an efficiency out of a given number of events: that number, and the influence that each
    #: of those has beside `moves`, whether or not it is among `ids`.
    generated: float = 0.0
    baseline: float = 0.0

    @classmethod
    def summed(cls, parts: Sequence[tuple[Array, Array]]) -> Influence:
        """Add up influences given as (events, moves). An event that occurs twice moves twice."""
        ids = ascending(np.concatenate([own for own, _ in parts]))
        ids = ids[np.append(True, ids[1:] != ids[:-1])[: len(ids)]]
        if len(parts) == 1 and np.array_equal(ids, parts[0][0]):
            return cls(*parts[0])
        total = np.zeros((len(ids), parts[0][1].shape[1]))
        for own, moves in parts:
            if np.array_equal(own, ids):
                total += moves
                continue
            rows = np.searchsorted(ids, own)
            for column, each in zip(total.T, moves.T, strict=True):
                column += np.bincount(rows, each, len(ids))
        return cls(ids, total)

    def covariance(self, other: Influence) -> Array:
        """Return the covariance of these quantities, as rows, with the other's, as columns."""
        ours, theirs = self.moves, other.moves
        if not np.array_equal(self.ids, other.ids):
            ours, theirs = (
                ours[occur_in(self.ids, other.ids)],
                theirs[occur_in(other.ids, self.ids)],
            )
        shared = ours.T @ theirs
        if not len(ours) or not (self.baseline or other.baseline):
            return shared
        # Samples that have events in common were selected from the same generated ones.
        return (
            shared
            + self.baseline * other.moves.sum(axis=0)
            + other.baseline * self.moves.sum(axis=0)[:, None]
            + self.baseline * other.baseline * min(self.generated, other.generated)
        )

    def correlation(self, other: Influence) -> Array:
        """Return the covariance once each side's quantities are made independent, with unit errors.

        A fit's errors come from its Hessian, and equal those from its events only on average.
        This step makes two equal fits fully correlated all the same.
        """
        ours, theirs = (symmetric_power(each.covariance(each), -0.5) for each in (self, other))
        return ours @ self.covariance(other) @ theirs


def symmetric_power(matrix: Array, exponent: float) -> Array:
    """Return a power of a covariance matrix. Directions without variance stay without."""
    variances, axes = np.linalg.eigh(matrix)
    kept = variances > _NEGLIGIBLE * variances.max(initial=0)
    return (axes[:, kept] * variances[kept] ** exponent) @ axes[:, kept].T
