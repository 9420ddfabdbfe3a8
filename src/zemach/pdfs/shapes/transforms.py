"""Shapes made of other shapes, to carry one from simulation to data: moved, stretched, smeared."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zemach.core.errors import InputError, Place, listed
from zemach.expressions.parsing import name
from zemach.parameters.space import Quantity
from zemach.parameters.specs import Adjustables, Settings, Strings
from zemach.parameters.values import read_value
from zemach.pdfs.base import Binder, ModelSpec, Shape
from zemach.pdfs.factorisation import check_layout
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.shapes.convolved import Convolved
from zemach.pdfs.shapes.shifted import ShiftedFactor
from zemach.pdfs.shapes.wrapper import Corrected
from zemach.pdfs.sum_spec import Observed, bind_single
from zemach.phasespace.region import Region


class _Correction(ModelSpec):
    """The keys that shifts and convolutions share: the model to change, and its columns."""

    model: Annotated[Strings, Field(min_length=1)]
    """A model, FIT.MODEL, or a list of them, which is their product."""
    of: Annotated[Strings, Field(min_length=1, max_length=2)]
    """The one or two columns of that model, in the order that lists of values follow."""

    def _inner(self, binder: Binder, place: Place) -> Mixture:
        mixture = bind_single(binder, self.model, Observed(), place)
        region = Region(tuple(self.of))
        used = region.covered(mixture)
        if used != set(self.of) or len(used) < len(self.of):
            raise InputError(f"the model is a function of {listed(sorted(used))}.", (*place, "of"))
        check_layout(mixture, region)
        return mixture

    def _each(self, binder: Binder, model: str, key: str, above: float = -np.inf) -> list[Quantity]:
        """Return a key's quantity for each variable. The file gives one for all, or a list."""
        given = getattr(self, key)
        if not isinstance(given, list):
            return [binder.scope.value(f"{model}.{key}", above)] * len(self.of)
        if len(given) != len(self.of):
            raise InputError(
                "give one value, or one for each column in 'of'.", ("models", model, key)
            )
        return [binder.scope.value(f"{model}.{key}.{i + 1}", above) for i in range(len(given))]


class Transformed(_Correction):
    """A model stretched by `scale` about the point `about`, then moved by `shift`."""

    type: Literal["transformed"]
    shift: Adjustables = read_value(0.0)
    scale: Adjustables | None = None
    about: Settings | None = None
    """The point that scaling leaves in place; usually the peak."""

    def bind(self, binder: Binder, model: str) -> Shape:
        place, count = ("models", model), len(self.of)
        if (self.scale is None) != (self.about is None):
            raise InputError("'scale' and 'about', the point that it leaves in place, go together.")
        scales, abouts = [Quantity.fixed(1.0)] * count, [Quantity.fixed(0.0)] * count
        if self.scale is not None:
            scales, abouts = (
                self._each(binder, model, "scale", 0),
                self._each(binder, model, "about"),
            )
        values = list(zip(self._each(binder, model, "shift"), scales, abouts, strict=True))
        nodes, inner = tuple(map(name, self.of)), self._inner(binder, place)
        return Corrected(
            model, place, nodes, inner, values, ShiftedFactor, binder.scope.parameter_set
        )


class Convolution(_Correction):
    """A model convolved with a Gaussian in each of its variables."""

    type: Literal["convolution"]
    sigma: Adjustables
    mean: Adjustables = read_value(0.0)

    def bind(self, binder: Binder, model: str) -> Shape:
        place = ("models", model)
        means, sigmas = self._each(binder, model, "mean"), self._each(binder, model, "sigma", 0)
        values = list(zip(means, sigmas, strict=True))
        nodes, inner = tuple(map(name, self.of)), self._inner(binder, place)
        return Corrected(model, place, nodes, inner, values, Convolved, binder.scope.parameter_set)
