"""What a density is integrated over: domains, and the phase spaces of decays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, length
from zemach.core.table import Table
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.phasespace.breakpoints import Breakpoint, boundaries
from zemach.phasespace.quadrature import ORDER, Probe, Rule
from zemach.phasespace.roots import crossings

#: For each observable, the range outside which a function is negligible.
Support: TypeAlias = Mapping[str, tuple[float, float]]
#: Each comparison of order, and its opposite.
_ORDERINGS = {
    "<": (np.less, np.greater_equal),
    "<=": (np.less_equal, np.greater),
    ">": (np.greater, np.less_equal),
    ">=": (np.greater_equal, np.less),
}


class Chart(NamedTuple):
    """Coordinates in which a domain is covered by a box of cells, for generating events."""

    edges: list[Array]
    to_columns: Callable[[list[Array]], dict[str, Array]]
    #: Returns the coordinates of events, and the domain's measure per unit volume of coordinates.
    from_columns: Callable[[Columns], tuple[list[Array], Array | float]]
    #: Whether all of the box is known to lie in the domain.
    within: bool = False


def box_chart(edges: dict[str, Array]) -> Chart:
    """Return a chart whose coordinates are the observables themselves, with these cell edges."""
    return Chart(
        list(edges.values()),
        lambda coordinates: dict(zip(edges, coordinates, strict=True)),
        lambda columns: ([columns[name] for name in edges], 1.0),
    )


class EventSource(Protocol):
    """Something that generates events which follow one function."""

    def draw(
        self, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        """Generate `count` unweighted events, and tell `advance` the numbers that are done."""


class Grid(ABC):
    """A division of a domain into integration panels that are fine enough for one integrand."""

    @abstractmethod
    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        """Return the nodes and weights, with `order` nodes along each variable of a panel.

        `more` adds panel edges, such as those of a histogram to be filled.
        """

    @abstractmethod
    def charts(self) -> list[Chart]:
        """Return the coordinates and cells in which events are generated."""

    def generator(self, function: Callable[[Columns], Array]) -> EventSource | None:
        """Return its own generator for a function that is zero outside, if it has no charts."""
        return None


def values_of(node: Node, columns: Columns) -> Array:
    """Return the value of an expression for each event, as (events,), even if it is constant."""
    if node.op == "name":
        return columns[str(node.leaf)]
    return np.broadcast_to(evaluate(node, columns.__getitem__), length(columns))


def satisfied(conditions: Sequence[Node], columns: Columns) -> Array:
    """Return a mask of the events that meet all the conditions. A NaN does not meet one."""
    mask = np.ones(length(columns), dtype=bool)
    for condition in conditions:
        mask &= _is(True, condition, columns)
    return mask


def _is(truth: bool, condition: Node, columns: Columns) -> Array:
    """Return a mask of the events for which a condition is true, or false. A NaN is neither."""
    op, args, _ = condition
    if op == "not":
        return _is(not truth, args[0], columns)
    if op in ("and", "or"):
        first, second = (_is(truth, arg, columns) for arg in args)
        return first & second if (op == "and") == truth else first | second
    if op in _ORDERINGS:
        return _ORDERINGS[op][not truth](*(evaluate(arg, columns.__getitem__) for arg in args))
    value = evaluate(condition, columns.__getitem__)
    return np.abs(value) > 0 if truth else value == 0


@dataclass(frozen=True)
class Domain(ABC):
    """The set on which a density is normalised: some observables, and conditions on them."""

    names: tuple[str, ...]
    conditions: tuple[Node, ...]
    #: Whether its rules are samples, whose errors are found from their `parts`.
    sampled: ClassVar[bool] = False

    @property
    def phase_space(self) -> PhaseSpace | None:
        """The phase space that this domain is a part of. Ordinary observables have none."""
        return None

    def inside(self, columns: Columns) -> Array:
        """Return a mask of the events that meet all the domain's conditions."""
        return satisfied(self.conditions, columns)

    def kept(self, points: Rule) -> Rule:
        """Return the points that meet all the domain's conditions. There may be any number."""
        return points.where(points.each(lambda some: self.inside(some.columns)))

    def flat_grid(self, breakpoints: Sequence[Breakpoint] = ()) -> Grid:
        """Return the panels on which a constant is integrated, with edges at the breakpoints."""
        return self.grid(breakpoints, lambda events: np.ones((1, length(events))), {})

    def measure(self) -> float:
        """Return its length, area or volume."""
        return float(self.flat_grid().rule().weights.sum())

    @property
    def empty(self) -> bool:
        """Whether the conditions leave nothing of it."""
        return not self.measure()

    def narrowed(self, conditions: Sequence[Node]) -> Self:
        """Return this domain with those conditions added that use only its own observables."""
        own = [c for c in conditions if set(c.names) <= set(self.names)]
        return replace(self, conditions=(*self.conditions, *own))

    def around(self, names: set[str]) -> Domain:
        """Return the smallest domain that has these observables and does not depend on others."""
        return self

    @property
    def boundaries(self) -> list[Breakpoint]:
        """The breakpoints at which one of the conditions can turn from true to false."""
        return [breakpoint for condition in self.conditions for breakpoint in boundaries(condition)]

    @abstractmethod
    def grid(self, breakpoints: Sequence[Breakpoint], probe: Probe, support: Support) -> Grid:
        """Return panels that have edges at the breakpoints and are fine enough for `probe`.

        `support` gives finite limits to an observable that has none.
        """

    def histogram_rule(self, grid: Grid, edges: Sequence[Breakpoint], probe: Probe) -> Rule:
        """Return points that fill histograms with these edges, given a grid made for `probe`."""
        return grid.rule(4 if len(self.names) > 1 else 8, edges)

    def cached_grid(
        self,
        breakpoints: Sequence[Breakpoint],
        probe: Probe,
        support: Support,
        cache: ArrayCache,
        definition: Sequence[object],
    ) -> Grid:
        """Return the same as `grid`, and keep it in the cache if it is costly to lay out.

        `definition` holds all the ingredients of the probe.
        """
        return self.grid(breakpoints, probe, support)

    @abstractmethod
    def extent(self, node: Node) -> tuple[float, float]:
        """Return the least and the greatest value of an expression. They may be infinite."""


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
    #: What two models must agree on to share it, for a message.
    defined_by: ClassVar[str] = "masses or identical daughters"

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
        """Whether it is fully defined. It is not while one of its numbers is `Unknown`."""
        return True

    @property
    def renamings(self) -> list[dict[str, str]]:
        """What each exchange of identical particles does to the columns, the identity first."""
        return [{name: name for name in self.columns}]

    def sorted_columns(self, events: Columns) -> list[Array]:
        """Return coordinates that do not depend on the order of identical particles."""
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

    def defined(self, name: str) -> Node | None:
        """Return the function of its columns that a name means in models and ranges too, if any."""
        return None

    def mirrored(self, events: Columns) -> Columns | None:
        """Return the events after a reflection of space, or None if its columns do not change."""
        return None

    @property
    def features(self) -> dict[str, Node]:
        """The variables from which a map in many dimensions is learned, by their names."""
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
    """Return the values of `name` at which the breakpoints that depend on it alone lie.

    Those of an expression are searched for between the points of `scan`.
    """
    levels: dict[Node, list[Array]] = {}
    for breakpoint in breakpoints:
        levels.setdefault(breakpoint.node, []).append(breakpoint.values)
    found = [np.empty(0), *levels.pop(variable(name), [])]
    for node, values in levels.items():
        if node.names == (name,):

            def function(_: Array, x: Array, node: Node = node) -> Array:
                return values_of(node, {name: x})

            found.append(crossings(function, scan[None], np.concatenate(values))[1])
    return np.concatenate(found)
