"""A model that is stretched and moved."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from zemach.autodiff.jets import value_of
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.expressions.parsing import apply, name, number
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement
from zemach.pdfs.shapes.wrapper import Corrected, Wrapper
from zemach.phasespace.breakpoints import Breakpoint

#: The share of the range by which a shift may grow before the inner model is made again.
_SPARE = 0.25


class ShiftedFactor(Wrapper):
    """A model in which each variable x is moved to (x − about) scale + about + shift."""

    def __init__(self, shape: Corrected, placement: Placement) -> None:
        super().__init__(shape, placement)
        self._nested = any(inner.wrapped() for inner in shape.inner.shapes())
        self.piecewise = any(factor.piecewise for factor in self._factors)
        self.moving_junctions = self.piecewise and bool(self.free)
        self.edged = any(factor.edged for factor in self._factors)
        if self.edged and self._own:
            raise InputError(
                "the model has steps or an edge, and a fit cannot follow those as they move. Give "
                "a histogram 'smooth: true' and equal bins, or use a convolution with a 'mean'.",
                shape.place,
            )

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        before = {
            key: (columns[key] - point[shift] - point[about]) / point[scale] + point[about]
            for key, (shift, scale, about) in zip(self._names, self._values, strict=True)
        }
        return self._inner.formula(before, point)

    def _numbers(self, axis: int, point: ParameterValues) -> list[float]:
        return [value_of(point[quantity]) for quantity in self._values[axis]]

    def _displacement(self, axis: int, point: ParameterValues) -> float:
        """Return the largest distance by which an end of the needed range is moved."""
        shift, scale, about = self._numbers(axis, point)
        ends = np.add(self._spans[axis], [-self._outer[axis], self._outer[axis]])
        return float(np.abs((ends - shift - about) / scale + about - ends).max())

    def _margin(self, axis: int, point: ParameterValues) -> float:
        low, high = self._spans[axis]
        return self._displacement(axis, point) + _SPARE * (high - low)

    def _chance_below(self, axis: int, x: Array, end: float, point: ParameterValues) -> Array:
        shift, scale, about = self._numbers(axis, point)
        return ((x - about) * scale + about + shift < end) * 1.0

    def error(self, point: ParameterValues) -> float:
        # An inner convolution is tabulated only as far as the margins.
        beyond = any(self._displacement(i, point) > m for i, m in enumerate(self._margins))
        return max(super().error(point), 1e-2 if self._nested and beyond else 0.0)

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return self._move(self._inner.breakpoints(point), point)

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        return self._move([m for factor in self._factors for m in factor.junctions(point)], point)

    def _move(self, breakpoints: list[Breakpoint], point: ParameterValues) -> list[Breakpoint]:
        numbers = {key: self._numbers(axis, point) for axis, key in enumerate(self._names)}
        before = {}
        for key, (shift, scale, about) in numbers.items():
            stretched = apply("/", apply("-", name(key), number(shift + about)), number(scale))
            before[key] = apply("+", stretched, number(about))
        moved = []
        for breakpoint in breakpoints:
            if breakpoint.node.op == "name":
                shift, scale, about = numbers[str(breakpoint.node.leaf)]
                moved.append(
                    breakpoint._replace(values=(breakpoint.values - about) * scale + about + shift)
                )
            else:
                moved.append(breakpoint._replace(node=breakpoint.node.substituted(before)))
        return moved
