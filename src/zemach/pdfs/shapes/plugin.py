"""A shape that the user writes as a function in a plugin."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from zemach.autodiff.jets import value_of
from zemach.autodiff.tape import Symbol, UntraceableError
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, at
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import apply, name
from zemach.parameters.space import ParameterValues, with_derivatives
from zemach.parameters.specs import Adjustable, Name, Strings
from zemach.pdfs.base import Binder, ModelSpec, Placement, Shape
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.shapes.expression import BoundCustom, CustomFactor
from zemach.phasespace import junctions
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_in

#: The number of points at which a plugin is tested before it is compiled.
_TESTED = 1000


class PluginShape(ModelSpec):
    """A Python function of columns and parameters, which zemach normalises numerically."""

    type: Literal["plugin"]
    function: str
    """The name of a function marked with `@zemach.shape`, in a file given with `--plugin`."""
    of: Annotated[Strings, Field(min_length=1, max_length=2)]
    """The columns that are the function's first arguments."""
    parameters: dict[Name, Adjustable] = {}
    """The values of the function's other arguments, by name."""

    conditional: ClassVar = True

    def bind(self, binder: Binder, model: str) -> Shape:
        place = ("models", model)
        with at(*place, "function"):
            plugin = binder.library.plugin(self.function, "shape")
        positions = dict(zip(plugin.arguments, self.of, strict=False))
        with at(*place, "parameters"):
            plugin.check([*positions, *self.parameters])
        if len(positions) < len(self.of) or {*self.of, *positions} & set(self.parameters):
            raise InputError(
                "its first arguments are the columns, and the others parameters.", place
            )
        quantities = {key: binder.scope.value(f"{model}.{key}") for key in self.parameters}
        nodes, given = tuple(map(name, self.of)), positions | {key: key for key in quantities}

        def function(lookup: Callable[[str], Numeric], exact: bool = False) -> Numeric:
            arguments = {argument: lookup(key) for argument, key in given.items()}
            with at(*place):
                return plugin.exact(arguments) if exact else plugin(arguments)

        # The tree only tells which numbers to look for peaks around.
        tree = apply("*", *nodes, *map(name, quantities))
        parameter_set = binder.scope.parameter_set
        return _BoundPlugin(
            model, place, nodes, self.of, tree, quantities, {}, parameter_set, function
        )


@dataclass(eq=False)
class _BoundPlugin(BoundCustom):
    """A bound function of a plugin."""

    #: It takes a lookup of names, and whether to return only what `Plugin.exact` does.
    function: Callable[..., Numeric]

    def placed(self, placement: Placement) -> Factor:
        return _PluginFactor(self, placement)


class _PluginFactor(CustomFactor):
    """A placed function of a plugin.

    Its code cannot be read, so with one column its junctions are found from its values.
    """

    def __init__(self, shape: _BoundPlugin, placement: Placement) -> None:
        super().__init__(shape, placement)
        self._function, self._derived = shape.function, placement.derived or {}
        (axis, span), self._column = self._axes[0], shape.columns[0]
        if len(self._axes) == 1 and axis == name(self._column) and np.isfinite(span).all():
            self.piecewise, self.moving_junctions = True, bool(self.free)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        traced = any(isinstance(value_of(each), Symbol) for each in point.values)
        if traced and not self._traceable:
            raise UntraceableError("the plugin's traced slopes are not those of its differences")
        return self._called(columns, point)

    def probe_definition(self, point: ParameterValues) -> None:
        """Return None, as only the function's code would define it."""

    def _called(
        self, columns: Mapping[str, Numeric], point: ParameterValues, exact: bool = False
    ) -> Numeric:
        known = {key: point[quantity] for key, quantity in self._quantities.items()}
        known |= {key: evaluate(node, columns.__getitem__) for key, node in self._derived.items()}
        return self._function(lambda key: known[key] if key in known else columns[key], exact)

    @cached_property
    def _traceable(self) -> bool:
        """Whether jets follow the function rightly across the domain, at the reference point."""
        nodes = self.rule_over(self._domain, [self._reference]).thinned(_TESTED).columns
        return self._called(nodes, with_derivatives(self._reference.values), True) is not None

    def _curve(self, point: ParameterValues) -> Callable[[Array], Array]:
        known = {key: value_of(point[quantity]) for key, quantity in self._quantities.items()}
        return lambda x: self._function(lambda key: known.get(key, x))

    def _positions(self, point: ParameterValues) -> Array:
        if not self.piecewise:
            return np.empty(0)
        try:
            return junctions.search(self._curve(point), *self._needed(self._column))
        except InputError:  # the function need not be defined wherever it might be needed
            return np.empty(0)

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        return [breakpoints_in(self._column, x)] if len(x := self._positions(point)) else []

    def _moves_a_kink(self, point: ParameterValues) -> bool:
        if not self.moving_junctions or not len(x := self._positions(point)):
            return False
        low, high = self._needed(self._column)
        x = x[junctions.kinked(self._curve(point), x, low, high)]
        for index in self.free if len(x) else ():
            values = np.array(point.values, dtype=float)
            values[index] += 1e-3 * max(abs(values[index]), 1e-2 * (high - low))
            after = self._positions(ParameterValues(values))
            moved = np.abs(x[:, None] - after).min(axis=1, initial=np.inf)
            if (moved > junctions.PRECISION * (high - low)).any():
                return True
        return False
