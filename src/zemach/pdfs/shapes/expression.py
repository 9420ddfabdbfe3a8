"""A shape that the user writes as an expression in the file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np

from zemach.autodiff.jets import Jet, as_jet, value_of
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric
from zemach.core.errors import InputError, Place, at
from zemach.core.messages import Safe
from zemach.expressions.complex_numbers import is_complex, real_valued
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node, name, number
from zemach.parameters.space import ParameterSet, ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Formulated, Name, Strings
from zemach.pdfs.base import Binder, BoundModel, ModelSpec, Placement, Shape
from zemach.pdfs.factors.base import Coverage, EmptyBins, Factor, FormulaFactor
from zemach.phasespace import junctions
from zemach.phasespace.base import positions
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_along, breakpoints_in, kinks
from zemach.phasespace.interval import Interval


class Custom(ModelSpec):
    """Your own formula of columns and parameters, which zemach normalises numerically."""

    type: Literal["expression"]
    of: Strings = []
    """The columns that the formula uses."""
    models: dict[Name, str] = {}
    """Other shapes, under the names by which the formula uses them. Each name stands for the value
    of that shape without normalisation."""
    formula: Formulated
    """The density, which need not be normalised. It may use the imaginary unit `i`, as long as its
    value is real."""
    parameters: dict[Name, Adjustable] = {}
    """The formula's own parameters, by their names. It may use the file's parameters too."""

    conditional: ClassVar = True

    def bind(self, binder: Binder, model: str) -> Shape:
        scope, place, quantities = binder.scope, ("models", model), {}
        tree = self.formula.tree
        if "i" in tree.names and not (
            "i" in [*self.of, *self.parameters, *self.models] or scope.is_known("i")
        ):
            with at(*place, "formula"):
                tree = real_valued(tree)
        names = tree.names
        if not self.of and not self.models:
            raise InputError("'of' is missing: name the columns that the formula uses.")
        own = [*self.of, *self.parameters, *self.models]
        for key in own:
            section = "parameters" if key in self.parameters else "models"
            where = (*place, "of") if key in self.of else (*place, section, key)
            if key not in names:
                raise InputError(f"the formula does not use '{key}'.", where)
            if scope.is_known(key) or own.count(key) > 1:
                raise InputError(f"'{key}' would have two meanings here. Rename one.", where)
        with at(*place, "formula"):
            for key in names:
                if key in self.parameters:
                    quantities[key] = scope.value(f"{model}.{key}")
                elif key not in own:
                    quantities[key] = scope.named(key)
            kinks(tree)  # refuses what cannot be integrated
        parts = {key: _part(binder, m, (*place, "models", key)) for key, m in self.models.items()}
        nodes = [*map(name, self.of), *(n for part in parts.values() for n in part.coordinates)]
        distinct = tuple(dict.fromkeys(nodes))
        return BoundCustom(
            model, place, distinct, self.of, tree, quantities, parts, scope.parameter_set
        )


def _part(binder: Binder, reference: str, place: Place) -> Shape:
    model = binder.model(reference, place)
    if not isinstance(model, Shape) or model.phase_space is not None:
        raise InputError("a sum or an amplitude model cannot be part of a formula.", place)
    return model


@dataclass(eq=False)
class BoundCustom(Shape):
    """A bound expression."""

    name: str
    place: Place
    coordinates: tuple[Node, ...]
    columns: list[str]
    tree: Node
    quantities: dict[str, Quantity]
    parts: dict[str, Shape]
    parameter_set: ParameterSet

    def shapes(self) -> list[Shape]:
        return [self, *(shape for part in self.parts.values() for shape in part.shapes())]

    def columns_in_values(self) -> frozenset[str]:
        inside = [part.columns_in_values() for part in self.parts.values()]
        return frozenset().union(*inside, *(each.given for each in self.quantities.values()))

    def wrapped(self) -> list[BoundModel]:
        return [model for part in self.parts.values() for model in part.wrapped()]

    def placed(self, placement: Placement) -> Factor:
        return CustomFactor(self, placement)


class CustomFactor(FormulaFactor):
    """A placed expression, whose steps, kinks and likely peaks are read from its formula."""

    def __init__(self, shape: BoundCustom, placement: Placement) -> None:
        self._quantities, self.signed = shape.quantities, shape.name
        self._tree, self._domain = placement.expressed(shape.tree), placement.domain
        self._name, self._margins = shape.name, placement.margins
        self._reference = placement.reference_points[0]
        self._axes = [
            (n, placement.domain.extent(n))
            for n in map(placement.expressed, map(name, shape.columns))
        ]
        self._parts = {
            key: part.placed(replace(placement, accepted=None)) for key, part in shape.parts.items()
        }
        self.free = frozenset().union(*(q.free for q in shape.quantities.values()))
        self.free = self.free.union(*(part.free for part in self._parts.values()))
        self._free_names = [shape.parameter_set.free[index].name for index in sorted(self.free)]
        self.edged = any(part.edged for part in self._parts.values())
        self.moving_edge = next(
            (p.moving_edge for p in self._parts.values() if p.moving_edge), None
        )
        joins = kinks(self._tree)
        if any(set(join.node.names) & set(self._parts) for join in joins):
            raise InputError(
                "a step or a kink cannot depend on another model's value.", shape.place
            )
        floating = {key for key, quantity in shape.quantities.items() if quantity.free}

        def moving(breakpoints: list[Breakpoint]) -> list[Breakpoint]:
            return [
                m
                for m in breakpoints
                if set(m.node.names) & floating and self._uses_columns(m.node)
            ]

        self._moving = moving(joins)
        if joins and not self._joins_smoothly(placement.reference_points[0], joins):
            self.edged = True
        if self._moving and not self._joins_smoothly(placement.reference_points[0], self._moving):
            self.moving_edge = (*shape.place, "formula")
        peaks = [n.args[0] for n in self._tree.walk() if n.op == "bifurcated_gaussian"]
        joins += [
            m
            for n in peaks
            if not set(n.names) & set(self._parts)
            for m in breakpoints_along(n, [0])
        ]
        distinct = {(join.node, *join.values): join for join in joins}
        self._joins = [join for join in distinct.values() if self._uses_columns(join.node)]
        self.piecewise = bool(self._joins) or any(p.piecewise for p in self._parts.values())
        self.moving_junctions = bool(moving(self._joins)) or any(
            part.moving_junctions for part in self._parts.values()
        )

    @cached_property
    def definition(self) -> bytes | None:
        return None if self.free else self.probe_definition(self._reference)

    def probe_definition(self, point: ParameterValues) -> bytes | None:
        parts = [part.definition for part in self._parts.values()]
        if None in parts:
            return None
        layout = self._domain, self._axes, self._margins
        return fingerprint([self._tree, self._numbers(point), list(self._parts), parts, layout])

    def _uses_columns(self, node: Node) -> bool:
        """Tell whether the expression uses any name that is not a parameter, such as a column."""
        return any(name not in self._quantities for name in node.names)

    def _numbers(self, point: ParameterValues) -> dict[str, Node]:
        return {key: number(value_of(point[q])) for key, q in self._quantities.items()}

    def _joins_smoothly(self, point: ParameterValues, joins: list[Breakpoint]) -> bool:
        """Tell whether value and slope agree on both sides of each join, as in a Crystal Ball.

        This can be tested only on a finite interval. Elsewhere the answer is False.
        """
        line = self._domain
        if not isinstance(line, Interval) or not np.isfinite(line.span).all():
            return False
        scan, numbers = np.linspace(*line.span, 2001), self._numbers(point)
        x = positions(
            [j._replace(node=j.node.substituted(numbers)) for j in joins], line.name, scan
        )
        step = 1e-10 * (scan[-1] - scan[0])
        sides = [
            as_jet(self.formula({line.name: Jet(at, {0: 1.0}, {})}, point))
            for at in (x - step, x + step, scan)
        ]
        for part in (lambda side: side.value, lambda side: side.first.get(0, 0.0)):
            left, right, everywhere = map(part, sides)
            if not np.all(np.abs(left - right) <= 1e-4 * np.nanmax(np.abs(everywhere))):
                return False
        return True

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        known = {key: point[quantity] for key, quantity in self._quantities.items()}
        known |= {key: part.formula(columns, point) for key, part in self._parts.items()}
        return evaluate(self._tree, lambda key: known[key] if key in known else columns[key])

    def error(self, point: ParameterValues) -> float:
        return max((part.error(point) for part in self._parts.values()), default=0.0)

    def remarks(self, data: Columns) -> list[str]:
        return [remark for part in self._parts.values() for remark in part.remarks(data)]

    def empty_bins(self, data: Columns) -> list[EmptyBins]:
        return [each for part in self._parts.values() for each in part.empty_bins(data)]

    def coverage(self) -> list[Coverage]:
        return [each for part in self._parts.values() for each in part.coverage()]

    def warnings_at(self, point: ParameterValues) -> list[str]:
        found = [text for part in self._parts.values() for text in part.warnings_at(point)]
        if not self.smeared and self._moves_a_kink(point):
            text = (
                f"At these values the shape '{self._name}' has a step or a kink that a floating "
                "value moves. The Hessian cannot follow that, so a fit's errors are not reliable. "
                "Let the pieces meet with the same value and slope, or fix where they meet."
            )
            found.append(Safe(text, self._free_names))
        return found

    def _moves_a_kink(self, point: ParameterValues) -> bool:
        """Tell whether a floating value moves a step or a kink at this point.

        Pieces that join smoothly at the start need not do so at other values.
        """
        return bool(self._moving) and not self._joins_smoothly(point, self._moving)

    def _needed(self, column: str) -> tuple[float, float]:
        """Return the range of a column in which the shape is evaluated, margins included."""
        (low, high), margin = self._domain.extent(name(column)), self._margins.get(column, 0.0)
        return low - margin, high + margin

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        found = [
            breakpoint for part in self._parts.values() for breakpoint in part.junctions(point)
        ]
        numbers = self._numbers(point)
        own = [join._replace(node=join.node.substituted(numbers)) for join in self._joins]
        line = self._domain
        if not own or not isinstance(line, Interval) or not np.isfinite(line.span).all():
            return found + own
        low, high = self._needed(line.name)
        x = junctions.located(own, line.name, low, high)
        hard = any(join.hard for join in own)  # else they are the peaks of bifurcated Gaussians
        return [*found, breakpoints_in(line.name, junctions.graded(x, high - low) if hard else x)]

    def edges(self, point: ParameterValues, column: str, scan: Array) -> list[Numeric]:
        known = {key: point[quantity] for key, quantity in self._quantities.items()}

        def distance(node: Node, level: float, x: Numeric) -> Numeric:
            return evaluate(node, lambda key: known.get(key, x)) - level

        own = [partial(distance, join.node, x) for join in self._joins for x in join.values]
        return [
            *(zero for each in own for zero in junctions.followed_zeros(each, scan)),
            *(edge for part in self._parts.values() for edge in part.edges(point, column, scan)),
        ]

    def closures(self) -> list[dict[str, Any]]:
        return [closure for part in self._parts.values() for closure in part.closures()]

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        tree = self._tree.substituted(self._numbers(point))
        found = [breakpoint for breakpoint in kinks(tree) if breakpoint.node.names]
        found += [
            breakpoint for part in self._parts.values() for breakpoint in part.breakpoints(point)
        ]
        axes = [(node, span) for node, span in self._axes if np.isfinite(span).all()]
        if len(self._axes) == 1 and isinstance(self._domain, Interval):
            return found + [
                breakpoint for axis in axes for breakpoint in _near_numbers(tree, *axis)
            ]
        found += [
            breakpoint
            for node, span in axes
            for breakpoint in breakpoints_along(node, np.linspace(*span, 7))
        ]
        return found + self._near_zeros(tree)

    def _near_zeros(self, tree: Node) -> list[Breakpoint]:
        """Return breakpoints around the zeros of the columns, and of terms such as x - 0.77.

        Peaks usually lie there. In two dimensions, breakpoints cost too much to put in more places.
        """
        suspects = [node for node, _ in self._axes] + [
            node
            for node in tree.walk()
            if node.op in ("+", "-")
            and sum(bool(arg.names) for arg in node.args) == 1
            and not is_complex(node)
        ]
        found = []
        for node in dict.fromkeys(n for n in suspects if not set(n.names) & set(self._parts)):
            low, high = self._domain.extent(node)
            steps = (high - low) * 12.0 ** -np.arange(1, 4)
            if np.isfinite(high - low) and low <= steps[-1] and high >= -steps[-1]:
                found += breakpoints_along(node, [*-steps, 0, *steps])
        return found


def _near_numbers(tree: Node, node: Node, span: tuple[float, float]) -> list[Breakpoint]:
    """Return breakpoints across the span, and close around each number in the formula.

    Nothing tells where a narrow peak is, but its position is nearly always a number in the formula,
    or the square of one.
    """
    (low, high), constants = (
        span,
        [each for each in tree.walk() if not each.names and not is_complex(each)],
    )
    numbers = np.unique([0.0, *(evaluate(each, lambda _: np.nan) for each in constants)])
    numbers = np.concatenate([numbers, -numbers, numbers**2])
    steps = (high - low) * 6.0 ** -np.arange(2, 8)
    near = np.add.outer(
        np.unique(numbers[(numbers > low) & (numbers < high)]), [*-steps, 0, *steps]
    )
    return breakpoints_along(node, np.append(near, np.linspace(low, high, 17)))
