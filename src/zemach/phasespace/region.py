"""The observables of a fit, and the part of their space that it covers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from zemach.expressions.parsing import Node
from zemach.physics.dalitz import INVARIANTS, DalitzKinematics


class FunctionOfColumns(Protocol):
    """A model, as far as a region needs to know it."""

    def arguments(self) -> list[Node]:
        """Return the expressions of columns that it is a function of."""


@dataclass(frozen=True)
class Region:
    """The observables of a fit, and the part of their space that it covers."""

    observables: tuple[str, ...]
    plot: DalitzKinematics | None = None
    #: Columns that the models use and that are functions of the plot's invariants.
    derived: Mapping[str, Node] = field(default_factory=dict)
    conditions: tuple[Node, ...] = ()

    @property
    def off_plot(self) -> list[str]:
        """The observables that are not part of a Dalitz plot."""
        return [name for name in self.observables if self.plot is None or name not in INVARIANTS]

    def reach(self, nodes: Sequence[Node]) -> set[str]:
        """The observables that these expressions tie together."""
        names = {name for node in nodes for name in node.substituted(dict(self.derived)).names}
        return names | set(INVARIANTS) if self.plot and names & set(INVARIANTS) else names

    def tied(self, names: set[str]) -> list[str]:
        """These observables, and any that a condition ties to them, in the region's order."""
        ties = [tie for c in self.conditions if (tie := self.reach([c])) & names]
        return [name for name in self.observables if name in names.union(*ties)]

    def covered(self, model: FunctionOfColumns) -> set[str]:
        return self.reach(model.arguments())
