"""A density learned from a sample by boosted trees.

The trees are a Poisson regression of the counts in fine cells, with each cell's area as its
exposure. That is what classifying the sample against a flat one estimates, without the flat
sample's noise. A spline through the cells then makes the map smooth enough to integrate.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, Place, UnknownNameError, suggestion
from zemach.expressions.parsing import Node
from zemach.inference.chi2 import agreement, log_tail, merged, units
from zemach.parameters.scope import Scope
from zemach.parameters.specs import Formulas, invalid
from zemach.pdfs.base import Binder, Placement, Shape
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.templates.held_out import LEAST_IN_LEAF, PATIENCE, Training, doubts, refuse_few
from zemach.pdfs.templates.histogram import Empirical, FromSample, Template, cached_areas
from zemach.pdfs.templates.learned_unbinned import UnbinnedLearned
from zemach.phasespace import splines
from zemach.phasespace.base import PhaseSpace
from zemach.phasespace.binning import Binning
from zemach.phasespace.quadrature import Rule

_COARSE = 4  # cells of the map along each side of a cell of the closure test


class Learned(FromSample):
    """A smooth function that boosted trees (XGBoost) learn from a sample.

    zemach trains the trees on a part of the events, and tests them on the rest.
    """

    type: Literal["learned"]
    of: Formulas = []
    """The variables that the model is a function of. In the phase space of a cascade there can be
    any number, and elsewhere one or two."""
    over: str | None = None
    """The name of a cascade, in place of `of`. The variables are then all its masses and angles."""
    trees: Annotated[int, Field(ge=1, le=10_000)] = 400
    """The largest number of trees. The training stops earlier if more trees do not describe the
    held-out events better."""
    depth: Annotated[int, Field(ge=1, le=12)] = 3
    """The largest depth of each tree."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The learning rate of the boosting. It multiplies the contribution of each new tree."""
    held_out: Annotated[float, Field(ge=0.05, le=0.5)] = 0.25
    """The share of the events that the trees are not trained on."""
    cells: Annotated[int, Field(ge=8, le=400, multiple_of=_COARSE)] = 48
    """The number of cells along each column, which must be a multiple of 4. The trees cannot learn
    a structure that is narrower than two cells. With more than two variables there are no cells."""

    @model_validator(mode="after")
    def _has_variables(self) -> Self:
        if bool(self.of) == bool(self.over):
            raise invalid("give either 'of', with the variables, or 'over', with a cascade.")
        if "cells" in self.model_fields_set and len(self.of) not in (1, 2):
            raise invalid("there are cells only in one or two variables.", "cells")
        return self

    def bind(self, binder: Binder, name: str) -> Shape:
        place = ("models", name)
        drawn = (binder.library.seed(), "models", name)
        training = Training(self.trees, self.depth, self.learning_rate, self.held_out, drawn)
        if self.over:
            space = _cascade_space(binder, self.over, (*place, "over"))
            nodes, labels = tuple(space.features.values()), list(map(space.label, space.features))
            return UnbinnedLearned(name, place, nodes, self.sample, labels, training, True)
        nodes, labels = self.nodes(binder, place), [str(each.written) for each in self.of]
        if len(nodes) > 2:
            return UnbinnedLearned(name, place, nodes, self.sample, labels, training, False)
        return _BoundLearned(name, place, nodes, self.sample, labels, training, self.cells)


def _cascade_space(binder: Binder, name: str, place: Place) -> PhaseSpace:
    """Return the phase space of a cascade, without adding its parameters to the fit."""
    if (spec := binder.library.model(name)) is None:
        hint = suggestion(name, binder.library.model_names())
        raise UnknownNameError(f"there is no model '{name}'.{hint}", place)
    space = spec.phase_space(Scope(binder.library), name)
    if space is None or not space.domain().sampled:
        raise InputError(f"'{name}' is not a cascade. Give the variables with 'of'.", place)
    return space


@dataclass(eq=False)
class _BoundLearned(Empirical):
    """A bound learned map. Its trees are trained when it is placed."""

    labels: list[str]
    training: Training
    cells: int

    def placed(self, placement: Placement) -> Factor:
        nodes, events = self.events(placement)
        binning = self.binning(placement, nodes, [self.cells] * len(nodes), events)
        seen = self.seen(placement, binning)
        sizes = cached_areas(placement.sources.array_cache, seen, binning, exact=False)
        heights, closure = self._learn(placement, nodes, binning, events, sizes, f"'{self.sample}'")
        closures = [closure]
        if placement.accepted is not None:
            accepted = seen.kept(placement.accepted)
            efficiency, closure = self._learn(
                placement, nodes, binning, accepted, sizes, "the accepted sample"
            )
            heights, closures = heights / efficiency, [*closures, closure]
        return _Map(self, binning, heights, np.zeros(binning.size), 0, 2, closures)

    def _learn(
        self,
        placement: Placement,
        nodes: list[Node],
        binning: Binning,
        events: Rule,
        areas: Array,
        of: str,
    ) -> tuple[Array, dict[str, Any]]:
        """Return the density that the trees learn in each cell, and its closure test."""
        training, count = self.training, len(events.weights)
        refuse_few(count, of, self.place)
        made_from = ["held out", training.drawn, training.held_out, *binning.definition]
        trained, tested, seen, squares = placement.sources.array_cache.get(
            [*made_from, *events.definition],
            lambda: _split(binning, events, training.held(count)),
        )
        if min(trained.min(), tested.min()) < 0:
            raise InputError(
                f"the weights of {of} add up to less than zero in some cells, which trees cannot "
                "learn. Use a histogram or a kernel estimate.",
                self.place,
            )
        # An event is shared among its mirror images, so each of those cells counts that much more.
        table = [
            _features(placement, nodes, binning),
            areas,
            *(c * len(binning.images) for c in (trained, tested)),
        ]
        settings = (training.trees, training.depth, training.rate)
        heights, trees = placement.sources.array_cache.get(
            ["learned", settings, *table], lambda: _boosted(table, *settings)
        )
        heights = heights.reshape(binning.shape)
        closure = _closure(
            binning, splines.cell_means(heights).ravel() * areas, seen, squares, training.held_out
        )
        return heights, {
            "model": self.name,
            "of": of,
            "trees": int(trees),
            "labels": self.labels,
            **closure,
        }


def _split(binning: Binning, events: Rule, held: Array) -> tuple[Array, ...]:
    """Return the effective counts in each cell of the events that train and that are `held` out.

    After those come the sums of the held events' weights and squared weights, for the closure test.
    """
    unit = events.weights @ events.weights / events.weights.sum()  # the weight of one event
    counts = [binning.filled(events.part(part)) / unit for part in (~held, held)]
    columns, weights = events.part(held)
    # Each event counts once, as one of its mirror images at random, so the cells are independent.
    images, count = np.array(binning.bins(columns)), len(weights)
    bins = images[np.random.default_rng(0).integers(len(images), size=count), np.arange(count)]
    return *counts, *(np.bincount(bins, w, binning.size + 1)[:-1] for w in (weights, weights**2))


def _features(placement: Placement, nodes: list[Node], binning: Binning) -> Array:
    """Return the inputs of the trees at each cell's centre, as (cells, features).

    On a Dalitz plot the trees get all three invariants, sorted where daughters are identical, so
    that a band in any pair is one cut.
    """
    centres = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in binning.edges), indexing="ij")
    features = [each.ravel() for each in centres]
    columns = {str(n.leaf): x for n, x in zip(nodes, features, strict=True) if n.op == "name"}
    if (space := placement.domain.phase_space) and space.suffice(columns):
        features = space.sorted_columns(space.completed(columns))
    return np.column_stack(features)


def _boosted(table: list[Array], trees: int, depth: int, rate: float) -> tuple[Array, Array]:
    """Return the density in every cell, also outside the region, and the number of trees used."""
    import xgboost

    features, areas, trained, tested = table
    inside = areas > 0

    def matrix(counts: Array) -> Any:
        flat = np.log(areas[inside] * counts.sum() / areas.sum())
        return xgboost.DMatrix(features[inside], counts[inside], base_margin=flat, nthread=1)

    options = {"objective": "count:poisson", "max_depth": depth, "eta": rate, "nthread": 1}
    booster = xgboost.train(
        options | {"min_child_weight": LEAST_IN_LEAF, "tree_method": "exact"},
        matrix(trained),
        trees,
        evals=[(matrix(tested), "held")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    everywhere = xgboost.DMatrix(features, base_margin=np.zeros(len(features)), nthread=1)
    used = booster.best_iteration + 1
    return booster.predict(everywhere, iteration_range=(0, used)).astype(float), np.array(used)


def _closure(
    binning: Binning, shares: Array, seen: Array, squares: Array, held_out: float
) -> dict[str, Any]:
    """Return the χ² test of the held-out events against the map, in coarser cells.

    The result also has the pulls and the projections, for the closure plot.
    """
    blocked = [n for size in binning.shape for n in (size // _COARSE, _COARSE)]

    def coarse(fine: Array) -> Array:
        return fine.reshape(blocked).sum(axis=tuple(range(1, len(blocked), 2)))

    expected = shares * seen.sum() / shares.sum()
    unit = squares.sum() / seen.sum()
    groups = merged(coarse(expected), coarse(expected + seen) > 0, 10 * unit)
    # The map's own noise is at most that of a histogram of the other events.
    variances = coarse(expected) * units(groups, coarse(seen), coarse(squares)) / (1 - held_out)
    found = agreement(groups, coarse(seen), coarse(expected), variances)
    degrees = max(len(found.pulls) - 1, 1)
    projections = []
    for axis, edges in enumerate(binning.edges):
        others = tuple(i for i in range(len(binning.shape)) if i != axis)
        data, model, noise = (
            a.reshape(binning.shape).sum(others) for a in (seen, expected, squares)
        )
        projections.append(
            {
                "edges": edges.tolist(),
                "data": data.tolist(),
                "errors": np.sqrt(noise).tolist(),
                "expected": model.tolist(),
            }
        )
    return {
        "chi2": found.chi2,
        "ndf": degrees,
        "p_value": math.exp(log_tail(found.chi2, degrees)),
        "edges": [edges[::_COARSE].tolist() for edges in binning.edges],
        "pulls": found.map.tolist(),
        "projections": projections,
    }


@dataclass(eq=False)
class _Map(Template):
    """The template of a learned map, with the results of its closure tests."""

    checks: list[dict[str, Any]] = field(default_factory=list)

    def closures(self) -> list[dict[str, Any]]:
        return self.checks

    def remarks(self, data: Columns) -> list[str]:
        return doubts(self.checks, "'cells', 'trees' or 'depth'")
