"""Shapes made of other shapes, to carry one from simulation to data: moved, stretched, smeared."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zemach.core.errors import InputError, Place, listed
from zemach.expressions.parsing import Node, name
from zemach.parameters.space import Quantity
from zemach.parameters.specs import Adjustables, Settings, Strings
from zemach.parameters.values import read_value
from zemach.pdfs.base import Binder, ModelSpec, Shape
from zemach.pdfs.factorisation import check_layout
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.shapes.convolved import Convolved
from zemach.pdfs.shapes.kernel_convolved import KernelConvolved
from zemach.pdfs.shapes.shifted import ShiftedFactor
from zemach.pdfs.shapes.wrapper import Corrected
from zemach.pdfs.sum_spec import Observed, bind_single
from zemach.phasespace.region import Region


class _Correction(ModelSpec):
    """The keys that shifts and convolutions share: the model to change, and its columns."""

    model: Annotated[Strings, Field(min_length=1)]
    """The model to change, by its name or as `FIT.MODEL`. A list means their product."""
    of: Annotated[Strings, Field(max_length=2)] = []
    """The columns of that model. A list of values in another key follows their order. You can leave
    this key out if the model has only one column."""

    def _inner(self, binder: Binder, place: Place) -> tuple[tuple[Node, ...], Mixture]:
        """Return the columns, and the bound model."""
        mixture = bind_single(binder, self.model, Observed(), place)
        used = Region(()).covered(mixture)
        columns = self.of or [min(used)]
        if used != set(columns) or len(used) < len(columns):
            if space := next(filter(None, (each.phase_space for each in mixture.shapes())), None):
                raise InputError(
                    f"an amplitude on a {space.title} cannot be shifted or convolved.", place
                )
            raise InputError(f"the model is a function of {listed(sorted(used))}.", (*place, "of"))
        check_layout(mixture, Region(tuple(columns)))
        return tuple(map(name, columns)), mixture

    def _each(self, binder: Binder, model: str, key: str, above: float = -np.inf) -> list[Quantity]:
        """Return a key's quantity for each variable. The file gives one for all, or a list."""
        given = getattr(self, key)
        if not isinstance(given, list):
            return [binder.scope.value(f"{model}.{key}", above)] * (len(self.of) or 1)
        if len(given) != (len(self.of) or 1):
            raise InputError(
                "give one value, or one for each column in 'of'.", ("models", model, key)
            )
        return [binder.scope.value(f"{model}.{key}.{i + 1}", above) for i in range(len(given))]


class Transformed(_Correction):
    """A model that is stretched by `scale` about the point `about`, and then moved by `shift`."""

    type: Literal["transformed"]
    shift: Adjustables = read_value(0.0)
    """The distance by which the model is moved, in the unit of the column. Give one value, or one
    for each column."""
    scale: Adjustables | None = None
    """The factor by which the model is stretched. Give one value, or one for each column. It needs
    `about`."""
    about: Settings | None = None
    """The point that stays in place when the model is stretched, usually the position of the peak.
    It needs `scale`."""

    def bind(self, binder: Binder, model: str) -> Shape:
        place, count = ("models", model), len(self.of) or 1
        if (self.scale is None) != (self.about is None):
            raise InputError("'scale' and 'about', the point that it leaves in place, go together.")
        scales, abouts = [Quantity.fixed(1.0)] * count, [Quantity.fixed(0.0)] * count
        if self.scale is not None:
            scales, abouts = (
                self._each(binder, model, "scale", 0),
                self._each(binder, model, "about"),
            )
        values = list(zip(self._each(binder, model, "shift"), scales, abouts, strict=True))
        nodes, inner = self._inner(binder, place)
        return Corrected(
            model, place, nodes, inner, values, ShiftedFactor, binder.scope.parameter_set
        )


class Convolution(_Correction):
    """A model that is convolved with a Gaussian in each of its columns.

    A model of one column can be convolved with any `kernel` instead.
    """

    type: Literal["convolution"]
    sigma: Adjustables | None = None
    """The width of the Gaussian, in the unit of the column. Give one value, or one for each column.
    Give this or `kernel`."""
    kernel: Annotated[Strings, Field(min_length=1)] | None = None
    """A model of one column that describes the measured value minus the true one."""
    mean: Adjustables = read_value(0.0)
    """The mean of the Gaussian, or a shift of the `kernel`, in the unit of the column. Give one
    value, or one for each column."""

    def bind(self, binder: Binder, model: str) -> Shape:
        place, parameter_set = ("models", model), binder.scope.parameter_set
        if (self.sigma is None) == (self.kernel is None):
            raise InputError("give either 'sigma', the width of a Gaussian, or a 'kernel'.")
        means = self._each(binder, model, "mean")
        if self.kernel is None:
            values = list(zip(means, self._each(binder, model, "sigma", 0), strict=True))
            nodes, inner = self._inner(binder, place)
            return Corrected(model, place, nodes, inner, values, Convolved, parameter_set)
        nodes, inner = self._inner(binder, place)
        kernel = bind_single(binder, self.kernel, Observed(), place)
        columns = Region(()).covered(kernel)
        if len(nodes) > 1 or len(columns) > 1:
            raise InputError(
                "both the model and a kernel must have one column.", (*place, "kernel")
            )
        if counted := [each.name for each in kernel.shapes() if each.spans_region]:
            raise InputError(
                f"a kernel has no range for the bins of '{counted[0]}' to divide. Give edges.",
                (*place, "kernel"),
            )
        check_layout(kernel, Region(tuple(columns)))
        return Corrected(
            model, place, nodes, inner, [(means[0],)], KernelConvolved, parameter_set, kernel
        )
