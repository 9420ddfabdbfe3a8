"""A Dalitz model seen with a resolution in one pair's squared mass, as the file writes it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from zemach.amplitudes.amplitude import Amplitude
from zemach.amplitudes.dalitz.phase_space import DalitzPlot
from zemach.amplitudes.dalitz.resolution_function import Kernel, Share, Slice
from zemach.amplitudes.dalitz.smearing import Smeared
from zemach.amplitudes.dalitz.spec import dalitz_model
from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at, listed
from zemach.expressions.parsing import apply, name, number
from zemach.parameters.specs import Bounds, Name, Setting, Spec, invalid
from zemach.parameters.unknown import certainly
from zemach.pdfs.assembly import assemble
from zemach.pdfs.base import Binder, ModelSpec, Placement, Shape
from zemach.pdfs.factorisation import check_layout
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.sum_spec import Observed, bind_single
from zemach.phasespace.interval import Interval
from zemach.phasespace.region import Region


class KernelSpec(Spec):
    """One part of a resolution function, with its shape and its share of the events."""

    model: str | None = None
    """A model of the column in `of`, or of that column and the cosine. If it is a `FIT.MODEL` from
    a fit in slices of the cosine, each slice uses its own fitted model."""
    slices: Annotated[list[str], Field(min_length=1)] | None = None
    """One model for each of several equal bins of the cosine, from −1 to 1. Give this or
    `model`."""
    fraction: Setting | None = None
    """The kernel's share of the events. Exactly one kernel leaves it out, and takes the rest."""
    profile: str | None = None
    """A shape that is a function of the cosine. Its formula, without normalisation, multiplies
    `fraction`."""

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.model is None) == (self.slices is None):
            raise invalid("give either 'model' or 'slices'.")
        if self.profile and self.fraction is None:
            raise invalid("a 'profile' multiplies a 'fraction'.", "profile")
        return self


class Resolution(ModelSpec):
    """A Dalitz model that is smeared in the squared mass s of a pair, at a fixed helicity angle."""

    type: Literal["resolution"]
    model: str
    """The Dalitz model to smear."""
    pair: Annotated[list[int], Field(min_length=2, max_length=2)]
    """The two daughters whose squared mass is smeared. The helicity angle lies between the first of
    them and the bachelor. With identical daughters, the lightest of the equivalent pairs is
    smeared."""
    of: str
    """The column that the kernels are functions of: the measured s minus the true s, in GeV²."""
    range: Bounds
    """The range of the measured s minus the true s, in GeV². Each kernel is normalised over it."""
    cos: str | None = None
    """The column that stands for the cosine of the helicity angle. Give it if a kernel or a
    `profile` depends on that cosine."""
    kernels: Annotated[dict[Name, KernelSpec], Field(min_length=1)]
    """The parts of the resolution function, by their names. The function is their sum."""

    def bind(self, binder: Binder, model: str) -> Shape:
        place, scope = ("models", model), binder.scope
        amplitude, plot = dalitz_model(binder, self.model, (*place, "model"))
        if len(set(self.pair) & {1, 2, 3}) != 2:
            raise InputError("a pair is two different daughters out of 1, 2, 3.", (*place, "pair"))
        low, high = (scope.number(end, (*place, "range")) for end in self.range)
        if certainly(lambda: low >= 0 or high <= 0):
            raise InputError("this must go from below zero to above it.", (*place, "range"))
        if sum(spec.fraction is None for spec in self.kernels.values()) != 1:
            raise InputError("give all kernels but one a 'fraction'.", (*place, "kernels"))
        before = len(scope.parameter_set.free)
        parts = [self._part(binder, s, (*place, "kernels", n)) for n, s in self.kernels.items()]
        if floating := [parameter.name for parameter in scope.parameter_set.free[before:]]:
            raise InputError(
                f"a resolution cannot float, and {listed(floating, 3)} would. Fit it by itself, "
                "and use FIT.MODEL here.",
                (*place, "kernels"),
            )
        return _Resolved(model, place, plot, amplitude, self, (low, high), parts)

    def _part(self, binder: Binder, spec: KernelSpec, place: Place) -> _Part:
        """Bind one entry of `kernels`, and check which columns its models depend on."""
        models = spec.slices or [str(spec.model)]
        edges = np.linspace(-1, 1, len(models) + 1)
        fit, _, rest = models[0].partition(".")
        if spec.model and rest and "." not in rest and (sliced := binder.library.slices(fit)):
            column, edges = sliced
            if column != self.cos or edges[0] > -1 or edges[-1] < 1:
                raise InputError(f"the slices of '{fit}' must be in 'cos', from -1 to 1.", place)
            models = [f"{fit}.slice{index}.{rest}" for index in range(1, len(edges))]
        mixtures = [bind_single(binder, [each], Observed(), place) for each in models]
        for mixture in mixtures:
            used = Region(()).covered(mixture)
            if self.of not in used or used - {self.of, self.cos}:
                raise InputError(
                    "a kernel is a function of 'of' and perhaps 'cos', not "
                    f"{listed(sorted(used))}.",
                    place,
                )
            check_layout(mixture, Region(tuple(sorted(used))))
        profile = binder.model(spec.profile, (*place, "profile")) if spec.profile else None
        if profile and not (
            isinstance(profile, Shape) and Region(()).covered(profile) == {self.cos}
        ):
            raise InputError("this must be one shape, of the column in 'cos'.", (*place, "profile"))
        fraction = (
            binder.scope.number(spec.fraction, (*place, "fraction")) if spec.fraction else None
        )
        return _Part(place, mixtures, edges, fraction, profile)  # type: ignore[arg-type]


@dataclass
class _Part:
    """One bound kernel, with a model for each slice of the cosine between `edges`."""

    place: Place
    mixtures: list[Mixture]
    edges: Array
    fraction: float | None
    profile: Shape | None


@dataclass(eq=False)
class _Resolved(Shape):
    """A bound `resolution` model. `span` is the range of the shift, in GeV²."""

    name: str
    place: Place
    phase_space: DalitzPlot = field()
    amplitude: Amplitude
    spec: Resolution
    span: tuple[float, float]
    parts: list[_Part]

    def __post_init__(self) -> None:
        self.coordinates = self.amplitude.coordinates

    def shapes(self) -> list[Shape]:
        return [self, self.amplitude]

    def aside(self) -> list[Shape]:
        bound = [m for part in self.parts for m in (*part.mixtures, part.profile) if m]
        return [shape for model in bound for shape in model.shapes()]

    def placed(self, placement: Placement) -> Factor:
        shift, cos, point = self.spec.of, self.spec.cos or "", placement.reference_points[0]
        spans = {shift: self.span, cos: (-1.0, 1.0)}

        def region(names: set[str]) -> Region:
            ends = [
                (n, op, end)
                for n in sorted(names)
                for op, end in zip((">=", "<="), spans[n], strict=True)
            ]
            limits = tuple(apply(op, name(n), number(end)) for n, op, end in ends)
            return Region(tuple(sorted(names)), conditions=limits)

        shares = []
        for part in self.parts:
            with at(*part.place):
                densities = [
                    assemble(m, region(Region(()).covered(m)), placement.sources, [point])
                    for m in part.mixtures
                ]
                line = Interval((cos,), region({cos}).conditions)
                profile = (
                    part.profile.placed(Placement(line, [point], placement.sources))
                    if part.profile
                    else None
                )
            if any(d.free for d in densities) or (profile and profile.free):
                raise InputError("a resolution cannot float.", part.place)
            slices = [
                Slice(*each) for each in zip(part.edges, part.edges[1:], densities, strict=False)
            ]
            shares.append(Share(slices, part.fraction, profile))
        with at(*self.place, "kernels"):
            kernel = Kernel(shares, shift, cos, self.span, point, placement.sources.array_cache)
            return Smeared(
                self.amplitude.placed(placement),
                self.phase_space,
                self.spec.pair,
                kernel,
                placement,
            )
