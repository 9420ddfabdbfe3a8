"""The resolution of a decay time: a sum of Gaussians, which may follow each event's error."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from zemach.autodiff.combinations import dot
from zemach.autodiff.jets import value_of
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError, Place, at
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues, Quantity, sum_of
from zemach.parameters.specs import Adjustable, Formulated, Name, Spec
from zemach.parameters.unknown import certainly, require_within
from zemach.pdfs.base import Binder, Ingredient, ModelSpec


class ResolutionGaussian(Spec):
    """One Gaussian of a time resolution.

    For an event with the error δ, its mean is mean + bias δ, and its width is sigma + scale δ.
    """

    mean: Adjustable | None = None
    """The part of the mean that all events have, in ps. Default: 0."""
    bias: Adjustable | None = None
    """The part of the mean that follows the event's error, in units of that error. Default: 0."""
    sigma: Adjustable | None = None
    """The part of the width that all events have, in ps. Give this, `scale`, or both."""
    scale: Adjustable | None = None
    """The part of the width that follows the event's error, in units of that error."""
    fraction: Adjustable | None = None
    """Its share of the events. Leave it out for one Gaussian, which takes the rest."""

    def quantities(self, scope: Scope, name: str, has_error: bool) -> dict[str, Quantity]:
        """Bind the values that it has, by their keys."""
        given = dict(self.entries())
        widths = given.keys() & {"sigma", "scale"}
        if not widths:
            raise InputError("give it a width: 'sigma', 'scale', or both.")
        for key in () if has_error else sorted(given.keys() & {"bias", "scale"}):
            raise InputError("this needs the column 'error'.", scope.place(f"{name}.{key}"))
        return {k: scope.value(f"{name}.{k}", 0 if {k} == widths else -np.inf) for k in given}


class TimeResolutionSpec(ModelSpec):
    """The measured minus the true decay time, for the `resolution` of a `decay_time`."""

    type: Literal["time_resolution"]
    error: Formulated | None = None
    """The column with each event's error δ of the decay time, in ps."""
    gaussians: Annotated[dict[Name, ResolutionGaussian], Field(min_length=1, max_length=8)]
    """The 1 to 8 Gaussians that it is the sum of, by their names."""

    transparent: ClassVar = ("gaussians",)
    conditional: ClassVar = True
    has_times: ClassVar = True

    def bind(self, binder: Binder, name: str) -> TimeResolution:
        scope, place = binder.plain, ("models", name)
        error = binder.column(self.error, place, "error") if self.error else None
        parts = {}
        for label, spec in self.gaussians.items():
            with at(*place, "gaussians", label):
                parts[label] = spec.quantities(scope, f"{name}.{label}", bool(error))
        if error:
            scope.parameter_set.columns.setdefault(error, (*place, "error"))
            if not any(each.keys() & {"bias", "scale"} for each in parts.values()):
                raise InputError("no Gaussian has a 'scale' that uses this.", (*place, "error"))
        bare = [label for label, each in parts.items() if "fraction" not in each]
        if len(bare) != 1:
            cause = "give all Gaussians but one a 'fraction'. That one takes the rest."
            raise InputError(cause, (*place, "gaussians"))
        given = {label: each["fraction"] for label, each in parts.items() if label not in bare}
        summed = sum_of(list(given.values()))
        for label, fraction in () if scope.fitted else given.items():
            where = (*place, "gaussians", label, "fraction")
            require_within(scope.start(fraction), 0, 1, "a fraction lies between 0 and 1.", where)
            if certainly(lambda: scope.start(summed) > 1):
                raise InputError("the fractions add up to more than 1.", where)
        rest = parts[bare[0]]["fraction"] = Quantity.of(lambda point: 1.0 - point[summed], summed)
        if given:
            scope.report(f"{name}.{bare[0]}.fraction", rest, ResultKind.VALUE)
        return TimeResolution(name, place, error, list(parts.values()))


class Smearing(NamedTuple):
    """One Gaussian at some errors. The mean and the width are in ps."""

    fraction: Numeric
    mean: Numeric
    sigma: Numeric


@dataclass(eq=False)
class TimeResolution(Ingredient):
    """A bound time resolution."""

    name: str
    place: Place
    #: The column of the events' errors, if it has one.
    error: str | None
    gaussians: list[dict[str, Quantity]]

    usage: ClassVar = (
        "is a time resolution. Name it as the 'resolution' of a 'decay_time', which is a prompt "
        "peak if it has 'lifetime: 0'"
    )

    @property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change it."""
        return frozenset().union(*(q.free for each in self.gaussians for q in each.values()))

    def columns_in_values(self) -> frozenset[str]:
        return frozenset([self.error] if self.error else ())

    def at(self, errors: Array | float, point: ParameterValues) -> Iterator[Smearing]:
        """Yield each Gaussian for these errors. A negative width becomes NaN."""
        for each in self.gaussians:
            mean, bias, sigma, scale = (
                point[each[key]] if key in each else 0.0
                for key in ("mean", "bias", "sigma", "scale")
            )
            width = dot([sigma, scale], [1.0, errors])
            with np.errstate(invalid="ignore"):
                width = width + 0 * np.sqrt(value_of(width))
            yield Smearing(point[each["fraction"]], dot([mean, bias], [1.0, errors]), width)

    def drawn(self, errors: Array, point: ParameterValues, rng: np.random.Generator) -> Array:
        """Draw the measured minus the true time for events with these errors."""
        fractions, means, sigmas = (
            np.array([np.broadcast_to(value, errors.shape) for value in each])
            for each in zip(*self.at(errors, point), strict=True)
        )
        if (fractions < 0).any() or not np.isfinite(sigmas).all():
            cause = "events cannot be generated, as a fraction or a width is negative."
            raise InputError(cause, self.place)
        chosen = (fractions.cumsum(axis=0)[:-1] < rng.random(len(errors))).sum(axis=0)
        return rng.normal(np.choose(chosen, means), np.choose(chosen, sigmas))
