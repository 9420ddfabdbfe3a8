"""Events and squared masses that keep what several terms of an amplitude work out from them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from zemach.core.arrays import Array, Columns, Numeric
from zemach.physics.kinematics import Channel

T = TypeVar("T")


class _SharedWork:
    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return what `compute` gives. It is called once for each key, so never change it."""
        if (found := self._known.get(key)) is None:
            found = self._known[key] = compute()
        return found


class EventKinematics(_SharedWork):
    """Some events, with the kinematic quantities that several terms need of them."""

    def __init__(self, columns: Columns) -> None:
        super().__init__()
        self.columns = columns

    def masses(self, column: str) -> "SquaredMasses":
        """Return the squared masses in this column."""
        return self.shared(column, lambda: SquaredMasses(self.columns[column]))


class SquaredMasses(_SharedWork):
    """Values of a pair's squared mass s in GeV², with the functions of s that terms share."""

    def __init__(self, s: Array) -> None:
        super().__init__()
        self.s = s

    def q2(self, channel: Channel) -> Array:
        """Return the squared breakup momentum in GeV², which is zero below the threshold."""
        return self.shared(("q2", channel), lambda: np.maximum(channel.q2(self.s), 0))

    def pole_q2(self, usual: Numeric) -> Numeric:
        """Return the squared breakup momentum at the pole: `usual`, unless a daughter is broad."""
        return usual
