"""Self-crossfeed as a migration between bins of the plot:

    I(x) = ε(x) (1 − f(x)) |A(x)|² + Σ_i R(bin of x | i) f_i ∫_i ε |A|² / (the area of x's bin)

f and R come from simulated events that have both their true and their measured invariants.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from zemach.amplitudes.amplitude import Amplitude
from zemach.amplitudes.dalitz.mapped import AtEvents, Mapped
from zemach.amplitudes.dalitz.phase_space import DalitzDomain, DalitzPlot
from zemach.amplitudes.dalitz.spec import dalitz_model
from zemach.autodiff.perevent import Added, PerEvent, Weighted
from zemach.core.arrays import Array, Columns, length
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Binder, ModelSpec, Placement, Shape
from zemach.pdfs.factors.base import Factor, Integral
from zemach.pdfs.templates.histogram import Coordinates, areas, images
from zemach.phasespace.binning import Binning, BinsForEach, bound_axis, for_each
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.physics.dalitz import INVARIANTS

_MOST_BINS = 2500


class Migration(ModelSpec):
    """A Dalitz model with self-crossfeed.

    Some events are wrongly reconstructed, and so they move to another place in the Dalitz plot.
    """

    type: Literal["migration"]
    model: str
    """The Dalitz model that describes the true positions of the events."""
    sample: str
    """Selected simulation that was generated flat over the Dalitz plot. Its columns `s12` and `s13`
    are the measured values."""
    truth: Annotated[list[str], Field(min_length=2, max_length=2)]
    """The sample's columns with the true s12 and s13, in GeV²."""
    crossfeed: str
    """The sample's column that is not 0 for a wrongly reconstructed event."""
    of: Coordinates
    """The variables that are binned. They must be functions of s12, s13 and s23."""
    bins: BinsForEach
    """The bins between which the events move. Give a number of equal bins, or for each variable a
    number or a list of edges."""
    efficiency: str | None = None
    """A fixed model of the efficiency, as a function of the true invariants. It counts correctly
    and wrongly reconstructed events together."""

    def bind(self, binder: Binder, name: str) -> Shape:
        place = ("models", name)
        amplitude, plot = dalitz_model(binder, self.model, (*place, "model"))
        seen = binder.model(self.efficiency, (*place, "efficiency")) if self.efficiency else None
        if seen is not None and not isinstance(seen, Shape):
            raise InputError("a sum cannot be an efficiency.", (*place, "efficiency"))
        nodes = [binder.coordinate(of, (*place, "of")) for of in self.of]
        where = (*place, "bins")
        axes = [bound_axis(a, binder.scope, where) for a in for_each(self.bins, len(nodes), where)]
        table = self.sample, ["s12", "s13", *self.truth, self.crossfeed]
        coordinates = (*amplitude.coordinates, *nodes)
        return _BoundMigration(name, place, plot, coordinates, table, amplitude, seen, axes)


@dataclass(eq=False)
class _BoundMigration(Shape):
    """A bound `migration` model. Its sample is read when it is placed in a region."""

    name: str
    place: Place
    phase_space: DalitzPlot = field()
    coordinates: tuple[Node, ...]
    table: tuple[str, list[str]] = field()
    amplitude: Amplitude
    efficiency: Shape | None
    axes: list[int | Array]

    def shapes(self) -> list[Shape]:
        return [self, self.amplitude, *(self.efficiency.shapes() if self.efficiency else ())]

    def placed(self, placement: Placement) -> Factor:
        whole = self.phase_space.domain()  # Events also migrate out of vetoed regions.
        nodes = [placement.expressed(node) for node in self.coordinates[len(INVARIANTS) :]]
        if not {name for node in nodes for name in node.names} <= set(INVARIANTS):
            raise InputError("these must be functions of s12, s13 and s23.", (*self.place, "of"))
        edges = [
            np.linspace(*whole.extent(node), axis + 1) if isinstance(axis, int) else axis
            for node, axis in zip(nodes, self.axes, strict=True)
        ]
        binning = Binning(images(nodes, whole), edges, [False] * len(nodes))
        if binning.size > _MOST_BINS:
            raise InputError(f"there may be {_MOST_BINS} bins in all.", (*self.place, "bins"))
        unvetoed = replace(placement, domain=whole, accepted=None)
        efficiency = self.efficiency.placed(unvetoed) if self.efficiency else None
        if efficiency and efficiency.free:
            raise InputError("this cannot float. Use FIT.MODEL.", (*self.place, "efficiency"))
        with at(*self.place, "sample"):
            moves = self._moves(placement, binning, areas(whole, binning, exact=True))
        return _Migrated(
            self.amplitude.placed(placement),
            efficiency,
            binning,
            *moves,
            whole,
            placement.reference_points,
        )

    def _moves(self, placement: Placement, binning: Binning, sizes: Array) -> tuple[Array, Array]:
        """Return the crossfeed fraction f of each true bin, and f R over the measured bin's area.

        Their shapes are (bins,) and (measured bins, true bins).
        """
        (columns, weights), size = placement.sources.rows(*self.table), binning.size
        true12, true13, flag = (columns[name] for name in self.table[1][2:])
        true, seen = (
            self.phase_space.completed({"s12": a, "s13": b})
            for a, b in ((true12, true13), (columns["s12"], columns["s13"]))
        )
        if (
            not len(weights)
            or max(self.phase_space.overshoot(x).max() for x in (true, seen))
            > 1e-3 * self.phase_space.total
        ):
            raise InputError("its true and its measured invariants must all be on the plot.")
        moved, wrong = np.zeros((size, size)), weights * (flag != 0) / len(binning.images)
        for before, after in zip(binning.bins(true), binning.bins(seen), strict=True):
            np.add.at(moved, (after, before), wrong)
        made = binning.filled(Rule(true, weights))
        shares = np.divide(moved, made, out=np.zeros_like(moved), where=made > 0)
        if (shares < 0).any() or (shares.sum(axis=0) > 1 + 1e-9).any():
            raise InputError("its weights add up to less than zero in some bins.")
        return shares.sum(axis=0), shares / np.where(sizes > 0, sizes, np.inf)[:, None]


class _InBins(NamedTuple):
    """The `ToEvents` of bins. `members` has each event's share in each, as a sparse matrix."""

    members: Any

    def values(self, table: Array) -> Array:
        return (self.members @ table).T

    def spread(self, weights: Array) -> Array:
        return weights @ self.members


class _Migrated(Factor):
    """The intensity of the correctly reconstructed events plus that of the crossfeed.

    It is also the `LinearMap` from the true intensity at its nodes to the crossfeed in each bin.
    """

    edged = True

    def __init__(
        self,
        inner: Factor,
        efficiency: Factor | None,
        binning: Binning,
        lost: Array,
        moves: Array,
        whole: DalitzDomain,
        reference_points: Any,
    ) -> None:
        self._inner, self._efficiency, self._binning, self.free = (
            inner,
            efficiency,
            binning,
            inner.free,
        )
        self._kept, self._moves, self._reference_point = (
            np.append(1 - lost, 0),
            moves,
            reference_points[0],
        )
        grid = whole.grid(
            [breakpoint for point in reference_points for breakpoint in inner.breakpoints(point)],
            lambda columns: np.vstack([inner.probe(columns, point) for point in reference_points]),
            {},
        )
        self._nodes, weights = grid.rule(3, self.breakpoints(reference_points[0]))
        self._gather = (
            self._members(self._nodes).T.multiply(weights * self._seen(self._nodes)).tocsr()
        )

    @property
    def inner(self) -> Factor:
        return self._inner

    def _members(self, columns: Columns) -> Any:
        """Return each event's share in each bin, as a sparse matrix (events, bins).

        An event is shared equally among its images under exchanges of identical daughters.
        """
        from scipy import sparse

        bins, count = np.transpose(self._binning.bins(columns)), length(columns)
        entries = (
            np.full(bins.size, 1 / bins.shape[1]),
            bins.ravel(),
            np.arange(count + 1) * bins.shape[1],
        )
        return sparse.csr_array(entries, (count, self._binning.size))

    def _seen(self, columns: Columns) -> Array:
        """Return the efficiency ε at these points, as (events,)."""
        if self._efficiency is None:
            return np.ones(length(columns))
        return self._efficiency.values(columns, self._reference_point)

    def _staying(self, columns: Columns) -> Array:
        """Return ε (1 − f), the probability to be selected and correctly reconstructed."""
        return self._seen(columns) * self._binning.looked_up(self._kept, columns)

    def forward(self, rows: Array) -> Array:
        return self._moves @ (self._gather @ rows.T)

    def backward(self, weights: Array) -> Array:
        return self._gather.T @ (self._moves.T @ weights)

    @cached_property
    def _prepared(self) -> Any:
        return self._inner.prepare(self._nodes)

    def prepare(self, columns: Columns) -> Any:
        return self._inner.prepare(columns), self._staying(columns), _InBins(self._members(columns))

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        direct = self._inner.at(point)
        moved = point.cached(self, lambda: Mapped(self, direct(self._prepared), point.size))
        return lambda own: Added([Weighted(direct(own[0]), own[1]), AtEvents(moved, own[2])])

    def integral(self, rule: Rule) -> Integral:
        weights = [rule.weights * self._staying(rule.columns)]
        weights.append(self.backward(self._members(rule.columns).T @ rule.weights))
        columns = {s: np.concatenate([rule.columns[s], self._nodes[s]]) for s in INVARIANTS}
        return self._inner.integral(Rule(columns, np.concatenate(weights)))

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        own = self._efficiency.breakpoints(point) if self._efficiency else []
        return [*self._inner.breakpoints(point), *self._binning.breakpoints, *own]

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        steps = self._binning.looked_up(np.append(self._moves.sum(axis=1), 0), columns)
        return np.vstack(
            [self._inner.probe(columns, point) * self._staying(columns), steps + 1e-300]
        )

    def error(self, point: ParameterValues) -> float:
        return self._inner.error(point)

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        staying = self._staying(columns)
        found = {name: each * staying for name, each in self._inner.parts(columns, point).items()}
        return found | {
            "crossfeed": self.values(columns, point) - staying * self._inner.values(columns, point)
        }

    def remarks(self, data: Columns) -> list[str]:
        return self._inner.remarks(data)
