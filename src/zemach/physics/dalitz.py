"""The geometry of a Dalitz plot. Daughters are numbered 1, 2, 3."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.physics.kinematics import Channel, Pair

INVARIANTS = ("s12", "s13", "s23")
ORDERS = {"s12": (1, 2, 3), "s13": (1, 3, 2), "s23": (2, 3, 1)}


def invariant(a: int, b: int) -> str:
    """Return the name of the squared mass of daughters a and b, such as "s13"."""
    return f"s{min(a, b)}{max(a, b)}"


@dataclass(frozen=True)
class DalitzKinematics:
    """The masses of a three-body decay in GeV, and the Dalitz plot that they allow."""

    masses: tuple[float, ...]  # parent, 1, 2, 3
    #: Equal numbers mark identical daughters.
    kinds: tuple[int, ...] = (1, 2, 3)
    names: tuple[str, ...] = field(default=("1", "2", "3"), repr=False, compare=False)

    @property
    def total(self) -> float:
        """The sum s12 + s13 + s23 in GeV², which is the same for every event."""
        return sum(m * m for m in self.masses)

    @property
    def exchanges(self) -> list[tuple[int, ...]]:
        """The relabellings of the daughters that change nothing, the identity first."""
        return [
            order
            for order in permutations((1, 2, 3))
            if tuple(self.kinds[i - 1] for i in order) == self.kinds
        ]

    @property
    def renamings(self) -> list[dict[str, str]]:
        """For each exchange of identical daughters, the new name of each invariant."""
        return [
            {name: invariant(order[a - 1], order[b - 1]) for name, (a, b, _) in ORDERS.items()}
            for order in self.exchanges
        ]

    def assignments(self, a: int, b: int) -> list[tuple[int, int]]:
        """Return the distinct pairs that exchanging identical daughters makes of (a, b)."""
        distinct: dict[str, tuple[int, int]] = {}
        for order in self.exchanges:
            image = order[a - 1], order[b - 1]
            distinct.setdefault(invariant(*image), image)
        return list(distinct.values())

    def channel(self, a: int, b: int) -> Channel:
        """Return the decay with daughters a and b as the pair, and the third as the bachelor."""
        return Channel(self.masses[0], self.masses[a], self.masses[b], self.masses[6 - a - b])

    def limits(self, name: str) -> tuple[float, float]:
        """Return the least and the greatest value of this invariant, in GeV²."""
        return self.channel(*ORDERS[name][:2]).limits

    def pair(self, columns: Columns, a: int, b: int) -> Pair:
        """Return the events' invariants, arranged for a resonance in daughters a and b."""
        c = 6 - a - b
        s_ab, s_ac, s_bc = (columns[invariant(*ij)] for ij in ((a, b), (a, c), (b, c)))
        return Pair(self.channel(a, b), s_ab, s_ac, s_bc)

    @staticmethod
    def third(columns: Collection[str]) -> str:
        """Return the name of the invariant that `completed` works out, given these columns."""
        return next((name for name in INVARIANTS if name not in columns), INVARIANTS[2])

    def completed(self, events: Columns) -> dict[str, Array]:
        """Return all three invariants, from the first two that `events` has."""
        third = self.third(events)
        first, second = (name for name in INVARIANTS if name != third)
        known = {first: events[first], second: events[second]}
        known[third] = self.total - known[first] - known[second]
        return {name: known[name] for name in INVARIANTS}

    def chord(self, name: str, s: Array) -> tuple[str, Array, Array]:
        """Return the line across the plot at `name` = s: its variable, centre and half length."""
        a, b, c = ORDERS[name]
        return invariant(a, c), *self.channel(a, b).chord(s)

    def on_chord(self, name: str, s: Array, cos: Array) -> dict[str, Array]:
        """Return the three invariants at `name` = s, a share `cos` of the way to a chord's end."""
        other, centre, half = self.chord(name, s)
        return self.completed({name: s, other: centre + half * cos})

    def overshoot(self, events: Columns) -> Array:
        """Return roughly how far each point lies outside the plot, in GeV². It is zero inside."""
        distances: list[Array] = []
        for name in INVARIANTS:
            if distances and not distances[0].any():
                return distances[0]
            nearest = np.clip(events[name], *self.limits(name))
            other, centre, half = self.chord(name, nearest)
            across = np.maximum(np.abs(events[other] - centre) - half, 0)
            distances.append(across + np.abs(events[name] - nearest))
        return np.min(distances, axis=0)

    def outline(self, points: int = 400) -> dict[str, Array]:
        """Return the three invariants along a closed curve that follows the edge of the plot."""
        low, high = self.limits("s12")
        turn = np.linspace(0, 2 * np.pi, points + 1)
        s12 = low + (high - low) * np.sin(turn / 2) ** 2
        _, centre, half = self.chord("s12", s12)
        return self.completed({"s12": s12, "s13": centre + np.where(turn < np.pi, half, -half)})
