"""What a density is integrated over: domains, and the phase spaces of decays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns, length
from zemach.core.table import Table
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.phasespace.breakpoints import Breakpoint, boundaries, crossings
from zemach.phasespace.quadrature import (
    ORDER,
    Probe,
    Rule,
)

#: For each observable, the stretch outside which a function is negligible.
Support: TypeAlias = Mapping[str, tuple[float, float]]


class Chart(NamedTuple):
    """Coordinates in which a domain is covered by a box of cells, for generating events."""

    edges: list[Array]
    to_columns: Callable[[list[Array]], dict[str, Array]]
    #: The coordinates, and the domain's measure for each unit of their volume.
    from_columns: Callable[[Columns], tuple[list[Array], Array | float]]
    #: Whether all of the box is known to lie in the domain.
    within: bool = False


def box_chart(edges: dict[str, Array]) -> Chart:
    return Chart(
        list(edges.values()),
        lambda coordinates: dict(zip(edges, coordinates, strict=True)),
        lambda columns: ([columns[name] for name in edges], 1.0),
    )


class Grid(ABC):
    """Panels that suit one integrand."""

    @abstractmethod
    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        """`more` adds edges, such as those of a histogram to be filled."""

    @abstractmethod
    def charts(self) -> list[Chart]: ...


def values_of(node: Node, columns: Columns) -> Array:
    if node.op == "name":
        return columns[str(node.leaf)]
    return np.broadcast_to(evaluate(node, columns.__getitem__), length(columns))


def satisfied(conditions: Sequence[Node], columns: Columns) -> Array:
    mask = np.ones(length(columns), dtype=bool)
    for condition in conditions:
        mask &= np.abs(values_of(condition, columns)) > 0
    return mask


@dataclass(frozen=True)
class Domain(ABC):
    names: tuple[str, ...]
    conditions: tuple[Node, ...]

    @property
    def phase_space(self) -> PhaseSpace | None:
        """The phase space that this domain is a part of. Ordinary observables have none."""
        return None

    def inside(self, columns: Columns) -> Array:
        return satisfied(self.conditions, columns)

    def measure(self) -> float:
        """Return its length, area or volume."""
        flat = self.grid([], lambda events: np.ones((1, length(events))), {})
        return float(flat.rule().weights.sum())

    def narrowed(self, conditions: Sequence[Node]) -> Self:
        """With those of the conditions that concern this domain alone."""
        own = [c for c in conditions if set(c.names) <= set(self.names)]
        return replace(self, conditions=(*self.conditions, *own))

    def around(self, names: set[str]) -> Domain:
        """The smallest domain that has these observables and stands on its own."""
        return self

    @property
    def boundaries(self) -> list[Breakpoint]:
        return [breakpoint for condition in self.conditions for breakpoint in boundaries(condition)]

    @property
    def renamings(self) -> list[dict[str, str]]:
        """The exchanges of observables under which the physics is the same."""
        space = self.phase_space
        return space.renamings if space else [{name: name for name in self.names}]

    @abstractmethod
    def grid(self, breakpoints: Sequence[Breakpoint], probe: Probe, support: Support) -> Grid: ...

    @abstractmethod
    def extent(self, node: Node) -> tuple[float, float]:
        """The least and greatest value of an expression of the observables; may be infinite."""


class PlotAxis(NamedTuple):
    """A variable that fits are projected on by default."""

    #: Its name in the report and in the names of the figures' files.
    key: str
    label: str
    #: Its expression in the columns of the phase space.
    node: Node
    span: tuple[float, float]


class Outside(NamedTuple):
    """What to tell the user about events that lie outside a phase space."""

    #: The unit of `PhaseSpace.overshoot`.
    unit: str = ""
    remedy: str = "Check the columns and their units."
    #: Whether all events are wrong, so that it would not help to leave these out.
    fatal: bool = False


class PhaseSpace(ABC):
    """The kinematically allowed values of a decay's observables, such as a Dalitz plot.

    A subclass is a frozen dataclass. Two models share a phase space if the `repr` of theirs is the
    same, so that text must hold the whole definition. Events are columns of shape (events,).
    """

    #: The names of its observables. Some may follow from the others.
    columns: ClassVar[tuple[str, ...]]
    #: Its name in the report, and what messages call it.
    key: ClassVar[str]
    title: ClassVar[str]

    @abstractmethod
    def domain(self) -> Domain:
        """Return all of it as a domain, which gives the integration rules and the generator."""

    @abstractmethod
    def overshoot(self, events: Columns) -> Array:
        """Return roughly how far each event lies outside. It is zero inside."""

    @property
    def rounding(self) -> float:
        """The largest `overshoot` that is put down to the rounding of stored numbers."""
        return 0.0

    @property
    def known(self) -> bool:
        """False while a number of its definition waits for the result of another step."""
        return True

    @property
    def renamings(self) -> list[dict[str, str]]:
        """What each exchange of identical particles does to the columns, the identity first."""
        return [{name: name for name in self.columns}]

    def sorted_columns(self, events: Columns) -> list[Array]:
        """Return its columns, with those that identical particles exchange sorted in each event."""
        orbits = dict.fromkeys(tuple(sorted({r[n] for r in self.renamings})) for n in self.columns)
        return [row for orbit in orbits for row in np.sort([events[n] for n in orbit], axis=0)]

    def suffice(self, present: Collection[str]) -> bool:
        """Tell whether all its columns follow from these."""
        return set(self.columns) <= set(present)

    def dependent(self, present: Collection[str]) -> list[str]:
        """Return the columns that `completed` works out when a sample has these."""
        return []

    def completed(self, events: Columns) -> dict[str, Array]:
        """Return all its columns, from some that suffice."""
        return {name: events[name] for name in self.columns}

    def check_sample(self, sample: str, table: Table, events: Columns) -> None:  # noqa: B027
        """Refuse a sample that is of another decay. `events` are a few of its rows."""

    def explain_outside(self, events: Columns) -> Outside:
        """Return the likely cause if some events are outside. These are a few of the sample."""
        return Outside()

    @property
    def particle_masses(self) -> tuple[float, ...]:
        """The masses in GeV that generated events are marked with, for `check_sample`."""
        return ()

    @property
    def momentum_columns(self) -> list[str]:
        """The names of the columns that `momenta` gives."""
        return []

    def momenta(self, events: Columns, rng: np.random.Generator) -> dict[str, Array]:
        """Return the components of four-momenta in GeV, with random orientations, for events."""
        return {}

    @property
    def variables(self) -> dict[str, Node]:
        """Functions of its columns that plots and tests can name without defining them."""
        return {}

    def label(self, variable: str) -> str:
        """Return the title of an axis that shows this column or variable."""
        return variable

    def axes(self, domain: Domain) -> tuple[list[PlotAxis], list[PlotAxis]]:
        """Return the default projections of a fit in this domain, and the two axes of its map."""
        nodes = {column: variable(column) for column in self.columns}
        axes = [PlotAxis(c, self.label(c), node, domain.extent(node)) for c, node in nodes.items()]
        return axes, axes[:2]

    def outline(self, points: int = 400) -> dict[str, Array]:
        """Return a closed curve along its edge, for maps. It is empty if there is none to draw."""
        return {}


def positions(breakpoints: Sequence[Breakpoint], name: str, scan: Array) -> Array:
    """Where the marks that depend on `name` alone lie along it."""
    found = [np.empty(0)]
    for breakpoint in breakpoints:
        if breakpoint.node.op == "name" and breakpoint.node.leaf == name:
            found.append(breakpoint.values)
        elif breakpoint.node.names == (name,):

            def function(_: Array, x: Array, node: Node = breakpoint.node) -> Array:
                return values_of(node, {name: x})

            found.append(crossings(function, scan[None], breakpoint.values)[1])
    return np.concatenate(found)
