"""A density in many variables of a decay, which boosted trees learn from unbinned events.

The trees give f, the logarithm of the density. They minimise Σ w exp(f) - Σ w f, where the first
sum is over reference points and the second is over the sample. The reference is phase space, or
the accepted sample if the density is to be divided by the efficiency. Weights may be negative.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from zemach.autodiff.jets import value_of
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric
from zemach.core.errors import InputError
from zemach.expressions.parsing import Node
from zemach.inference.chi2 import agreement, log_tail, merged, units
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement
from zemach.pdfs.factors.base import Factor, FormulaFactor
from zemach.pdfs.templates.held_out import LEAST_IN_LEAF, PATIENCE, Training, doubts, refuse_few
from zemach.pdfs.templates.histogram import Empirical, images
from zemach.phasespace.base import values_of
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule

#: The number of reference points for each event of the sample, and the least number.
_REFERENCE_POINTS, _LEAST_POINTS = 4, 30_000
#: The number of bins in each projection of the closure test.
_BINS = 20

Images = Sequence[Sequence[Node]]


def _inputs(each: Images, columns: Columns) -> Array:
    """Return the inputs of the trees under each exchange, as (exchanges, events, variables)."""
    found = [[values_of(node, columns) for node in nodes] for nodes in each]
    return np.array(found, np.float32).transpose(0, 2, 1)


class _TreeInputs(NamedTuple):
    """The inputs of the trees as (exchanges, events, variables), and the weights as (events,)."""

    inputs: Array
    weights: Array

    def part(self, which: Array) -> _TreeInputs:
        return _TreeInputs(self.inputs[:, which], self.weights[which])


@dataclass(eq=False)
class UnbinnedLearned(Empirical):
    """A bound learned model in many variables. Its trees are trained when it is placed."""

    labels: list[str]
    training: Training
    #: Whether the variables are known not to change when identical daughters are exchanged.
    symmetric: bool

    def placed(self, placement: Placement) -> Factor:
        nodes, events = self.events(placement)
        domain = placement.domain.around({name for node in nodes for name in node.names})
        if not domain.sampled:
            raise InputError(
                "it can have more than two variables only in the phase space of a cascade.",
                (*self.place, "of"),
            )
        refuse_few(len(events.weights), f"'{self.sample}'", self.place)
        if not events.weights.sum() > 0:
            raise InputError(f"the weights of '{self.sample}' add up to zero or less.", self.place)
        seen = domain.narrowed(placement.sources.conditions(self.sample, domain))
        if placement.accepted is None:
            reference = seen.flat_grid().rule()
        else:
            reference = seen.kept(placement.accepted)
            refuse_few(len(reference.weights), "the accepted sample", self.place)
        reference = reference.thinned(max(_REFERENCE_POINTS * len(events.weights), _LEAST_POINTS))
        each = [nodes] if self.symmetric else images(nodes, domain)
        each = list(map(list, dict.fromkeys(map(tuple, each))))
        trees, used, edges, sums = placement.sources.array_cache.get(
            ["unbinned", self.training, each, *events.definition, *reference.definition],
            lambda: _learned(each, events, reference, self.training),
        )
        closure = {"model": self.name, "of": f"'{self.sample}'", "labels": self.labels}
        tested = _closure(edges, sums, self.training.held_out)
        return _Trees(each, trees, closure | {"trees": int(used)} | tested)


def _learned(each: Images, events: Rule, reference: Rule, training: Training) -> tuple[Array, ...]:
    """Return the trees as bytes, their number, and the edges and sums of `_projections`."""
    own, others = (_TreeInputs(_inputs(each, x.columns), x.weights) for x in (events, reference))
    held, apart = np.split(
        training.held(len(own.weights) + len(others.weights)), [len(own.weights)]
    )
    tested = own.part(held), others.part(apart)
    booster = _boosted((own.part(~held), others.part(~apart)), tested, training)
    modelled = tested[1]._replace(weights=tested[1].weights * _density(booster, tested[1].inputs))
    trees = np.frombuffer(booster.save_raw(), np.uint8)
    return trees, np.array(booster.num_boosted_rounds()), *_projections(tested[0], modelled)


def _boosted(
    trained: Sequence[_TreeInputs], tested: Sequence[_TreeInputs], training: Training
) -> Any:
    """Return the trees that describe the tested events best. Each pair is sample and reference."""
    import xgboost

    def table(own: _TreeInputs, others: _TreeInputs) -> tuple[Any, Array, Array]:
        """Return the rows, with the effective number of events seen and expected at each."""
        seen = own.weights * own.weights.sum() / (own.weights @ own.weights)
        expected = others.weights * seen.sum() / others.weights.sum()
        rows = np.concatenate([own.inputs, others.inputs], axis=1)
        counts = np.r_[seen, 0 * expected], np.r_[0 * seen, expected]
        matrix = xgboost.DMatrix(rows.reshape(-1, rows.shape[-1]), nthread=1)
        return matrix, *(np.tile(each, len(rows)) for each in counts)  # type: ignore[return-value]

    (matrix, seen, exposure), (held, held_seen, held_exposure) = table(*trained), table(*tested)

    def derivatives(f: Array, _: Any) -> tuple[Array, Array]:
        expected = exposure * np.exp(f)
        return expected - seen, np.abs(expected)

    def nll(f: Array, _: Any) -> tuple[str, float]:
        return "nll", float(held_seen.sum() * np.log(held_exposure @ np.exp(f)) - held_seen @ f)

    options = {"max_depth": training.depth, "eta": training.rate, "max_delta_step": 1}
    options |= {"min_child_weight": LEAST_IN_LEAF * len(trained[0].inputs), "nthread": 1}
    booster = xgboost.train(
        options | {"base_score": 0, "disable_default_eval_metric": 1},
        matrix,
        training.trees,
        obj=derivatives,
        evals=[(held, "held")],
        custom_metric=nll,
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    return booster[: booster.best_iteration + 1]


def _density(booster: Any, inputs: Array) -> Array:
    """Return the mean of the trees' density over the exchanges, as (events,)."""
    if not inputs.size:
        return np.zeros(0)
    return np.mean([np.exp(booster.inplace_predict(each), dtype=float) for each in inputs], axis=0)


def _projections(seen: _TreeInputs, modelled: _TreeInputs) -> tuple[Array, Array]:
    """Return edges as (variables, bins + 1), and histograms as (variables, 4, bins).

    The four are the sums of weights and of squared weights of the events, and then of the model.
    """
    modelled = modelled._replace(
        weights=modelled.weights * seen.weights.sum() / modelled.weights.sum()
    )
    edges, sums = [], []
    for x, y in zip(seen.inputs[0].T, modelled.inputs[0].T, strict=True):
        edges.append(np.histogram_bin_edges(np.r_[x, y].astype(float), _BINS))
        pairs = [(x, seen.weights), (y, modelled.weights)]
        sums.append([np.histogram(v, edges[-1], weights=w**n)[0] for v, w in pairs for n in (1, 2)])
    return np.array(edges), np.array(sums)


def _closure(edges: Array, sums: Array, held_out: float) -> dict[str, Any]:
    """Return the projections, and the χ² test of the worst one.

    Its p-value is multiplied by the number of projections, because the worst has been chosen.
    """
    tests, projections = [], []
    for own, (seen, squares, expected, noise) in zip(edges, sums, strict=True):
        groups = merged(expected, expected + abs(seen) > 0, 10 * squares.sum() / seen.sum())
        # The trees' own noise is at most that of a histogram of the other events.
        variances = (expected * units(groups, seen, squares) + noise) / (1 - held_out)
        found = agreement(groups, seen, expected, variances)
        degrees = max(len(found.pulls) - 1, 1)
        tests.append((log_tail(found.chi2, degrees), found.chi2, degrees))
        drawn = {"edges": own, "data": seen, "errors": np.sqrt(squares), "expected": expected}
        projections.append({key: values.tolist() for key, values in drawn.items()})
    log_p, chi2, degrees = min(tests)
    p_value = min(math.exp(log_p) * len(tests), 1.0)
    return {"chi2": chi2, "ndf": degrees, "p_value": p_value, "projections": projections}


class _Trees(FormulaFactor):
    """The density that trained trees give, with the result of its closure test."""

    edged = True

    def __init__(self, each: Images, trees: Array, closure: dict[str, Any]) -> None:
        import xgboost

        self._images, self._trees, self._closure = each, trees, closure
        self._booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(trees))

    @cached_property
    def definition(self) -> bytes:
        return fingerprint([self._images, self._trees])

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        plain = {name: value_of(column) for name, column in columns.items()}
        return _density(self._booster, _inputs(self._images, plain))

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return []

    def closures(self) -> list[dict[str, Any]]:
        return [self._closure]

    def remarks(self, data: Columns) -> list[str]:
        return doubts(self.closures(), "'trees' or 'depth'")
