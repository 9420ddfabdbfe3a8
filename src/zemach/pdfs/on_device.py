"""The NLL of an amplitude fit whose events stay on a GPU.

Its density must be a sum of components. Each is a number that depends on the parameters, times
fixed numbers for each event, times at most one amplitude's intensity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice, product
from operator import add, mul
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.backends.devices import Device, current_device, size_of
from zemach.backends.kernels import (
    AmplitudeSums,
    ComponentEvents,
    DensityAtEvents,
    LocalBasis,
    LogSums,
    TermEvents,
    mapped,
)
from zemach.core.arrays import Array, Columns, blocks, length, take
from zemach.core.messages import Safe
from zemach.core.threads import in_threads
from zemach.inference.density import Density, DensityAtPoint
from zemach.inference.likelihood import CategoryNLL, OfScores
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import Pdf
from zemach.pdfs.composite.product import ProductPdf
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.normalised import NormalisedPdf
from zemach.pdfs.restricted import RestrictedPdf
from zemach.pdfs.results import ComputesResults

T = TypeVar("T")
#: The bytes of one block, which are enough to keep a GPU busy. The blocks do not depend on the
#: device's memory, so neither does the rounding of the sums.
BLOCK_BYTES = 2**27
#: The memory that stays free for the work on a block and for reductions, in blocks.
_RESERVE = 16
#: The events whose size is measured, and the most in a block. The work on a table takes memory
#: for each of its panels and each event.
_PROBE, _MOST_EVENTS = 64, 2**17


class LinearPoint(NamedTuple):
    """An intensity at one point. `combination` and `mixing` are those of a `PerEvent`."""

    basis: LocalBasis
    combination: Array
    mixing: Array
    #: Returns the weighted sum of the intensity with its derivatives.
    total: Callable[[AmplitudeSums], Expansion]


@runtime_checkable
class LinearIntensity(Protocol):
    """A factor that is the intensity of an amplitude."""

    @property
    def linear(self) -> bool:
        """Whether the amplitude is linear in its coefficients and in tables of its lineshapes."""

    def term_events(self, columns: Columns) -> TermEvents:
        """Do the work on these events that no parameter changes."""

    def linear_point(self, point: ParameterValues) -> LinearPoint:
        """Return all that the parameters decide."""


class _Component(NamedTuple):
    """The factors of one component: those of the parameters, of the events, and of both."""

    scales: tuple[Callable[[ParameterValues], Expansion], ...] = ()
    constants: tuple[Callable[[Columns], Array], ...] = ()
    amplitudes: tuple[LinearIntensity, ...] = ()

    def times(self, other: _Component) -> _Component:
        return _Component(
            self.scales + other.scales,
            self.constants + other.constants,
            self.amplitudes + other.amplitudes,
        )

    def events(self, columns: Columns) -> ComponentEvents:
        constant = reduce(mul, (each(columns) for each in self.constants), np.ones(length(columns)))
        return ComponentEvents(
            constant, next((a.term_events(columns) for a in self.amplitudes), None)
        )


class _UnsupportedError(Exception):
    """A density has no such components. The text says what it has."""


def _components(pdf: Pdf | Density) -> list[_Component]:
    if isinstance(pdf, RestrictedPdf):
        own = _Component((pdf.scale,))
        return [each.times(own) for each in _components(pdf.density)]
    if type(pdf) is SumPdf:
        return [
            each.times(_Component((partial(_weight, pdf, index),)))
            for index, child in enumerate(pdf.children)
            for each in _components(child)
        ]
    if type(pdf) is ProductPdf:
        factors = [_components(child) if child.free else [_fixed(child)] for child in pdf.children]
        return [reduce(_Component.times, each) for each in product(*factors)]
    if type(pdf) is not NormalisedPdf:
        raise _UnsupportedError("bins, a conditional density, a decay time or a coherent state")
    point, floating = pdf.reference_point, [factor for factor in pdf.factors if factor.free]
    amplitudes = [each for each in floating if isinstance(each, LinearIntensity) and each.linear]
    if len(amplitudes) < len(floating):
        raise _UnsupportedError(
            "a resolution, a floating lineshape without a table, or a floating shape that is no "
            "amplitude"
        )
    constants = [partial(each.values, point=point) for each in pdf.factors if not each.free]
    return [_Component((pdf.scale,), tuple(constants), tuple(amplitudes))]


def _weight(pdf: SumPdf, index: int, point: ParameterValues) -> Expansion:
    return point.cached((pdf, "weights"), lambda: pdf.weights(point))[index]


def _fixed(pdf: Pdf) -> _Component:
    return _Component((), (partial(pdf.density, point=pdf.reference_point),))


def _supported(density: Density) -> list[_Component]:
    components = _components(density)
    if any(len(each.amplitudes) > 1 for each in components):
        raise _UnsupportedError("a product of two floating amplitudes")
    return components


def category_nll(
    density: Density, columns: Columns, weights: Array, variances: Array
) -> CategoryNLL:
    """Return the NLL of these entries, on the run's device if an amplitude can float there."""
    if (device := current_device()) and len(weights):
        try:
            components = _supported(density)
        except _UnsupportedError:
            components = []
        if any(each.amplitudes for each in components):
            return DeviceNLL(device, components, density, columns, weights, variances)
    return CategoryNLL(density, columns, weights, variances)


def left_on_cpu(pdf: SumPdf, fitted: Density) -> list[str]:
    """Return a warning if the run has a device, and this fit of an amplitude cannot use it."""
    factors = (factor.inner for each in pdf.normalised_pdfs() for factor in each.factors)
    if current_device() and any(isinstance(f, ComputesResults) and f.free for f in factors):
        try:
            _supported(fitted)
        except _UnsupportedError as error:
            return [Safe(f"The sums over the data are not on the GPU, as the fit has {error}.")]
    return []


class _Block(NamedTuple):
    """Some entries. They are on the device if there was room, and else go there for each use."""

    components: list[ComponentEvents]
    weights: Any
    variances: Any


class _AtPoint(NamedTuple):
    """The components at one point. The gradient of p is `mixing` times the kernel's rows."""

    scales: list[Expansion]
    intensities: list[LinearPoint | None]
    mixing: Array


class DeviceNLL(CategoryNLL):
    """A category's NLL, whose sums over the events are taken on a device."""

    def __init__(
        self,
        device: Device,
        components: Sequence[_Component],
        density: Density,
        columns: Columns,
        weights: Array,
        variances: Array,
    ) -> None:
        self.density, self.weights, self.variances = density, weights, variances
        self._device, self._components, self._columns = device, components, columns
        each = size_of(self._prepared(slice(_PROBE))) / min(_PROBE, len(weights))
        step = int(np.clip(BLOCK_BYTES / each, _PROBE, _MOST_EVENTS))
        self._slices = list(blocks(len(weights), step))
        self._held = [
            device.loaded(block) if device.free() > _RESERVE * BLOCK_BYTES else block
            for block in in_threads(self._prepared, self._slices)
        ]

    def __reduce__(self) -> Any:
        return CategoryNLL, (self.density, self._columns, self.weights, self.variances)

    def _prepared(self, block: slice) -> _Block:
        columns = take(self._columns, block)
        own = [each.events(columns) for each in self._components]
        return _Block(own, self.weights[block], self.variances[block])

    def _of_fewer(self, columns: Columns, weights: Array) -> CategoryNLL:
        return DeviceNLL(self._device, self._components, self.density, columns, weights, weights)

    def _at(self, point: ParameterValues) -> _AtPoint:
        scales, intensities, mixings = [], [], []
        for each in self._components:
            factors = (factor(point) for factor in each.scales)
            scales.append(scale := reduce(mul, factors, Expansion.of(1.0, point.size)))
            intensities.append(own := next((a.linear_point(point) for a in each.amplitudes), None))
            moved = np.outer(scale.gradient, own.combination if own else [1.0])
            mixings.append(moved + scale.value * own.mixing if own else moved)
        return _AtPoint(scales, intensities, np.hstack(mixings))

    def _densities(self, at: _AtPoint) -> Iterator[tuple[DensityAtEvents, _Block]]:
        device, scales = self._device, [float(each.value) for each in at.scales]
        bases = device.loaded([each.basis if each else None for each in at.intensities])
        for block in map(device.loaded, self._held):
            yield DensityAtEvents(device.xp, block.components, bases, scales), block

    def _sums(self, at: _AtPoint, outer: Callable[[_Block], Any], curved: bool = False) -> LogSums:
        each = (p.log_sums(b.weights, outer(b), curved) for p, b in self._densities(at))
        return self._device.fetched(reduce(partial(mapped, add), each))

    def _logs(self, point: ParameterValues, density: DensityAtPoint, curved: bool) -> Expansion:
        at, curved = self._at(point), curved and point.size > 0
        sums = self._sums(at, lambda block: block.weights if curved else None, curved)
        hessian = np.zeros((point.size, point.size))
        if curved:
            firsts = np.cumsum([0, *(len(i.combination) if i else 1 for i in at.intensities)])
            parts = [
                (own.total(found) if own and found else Expansion.of(sums.slopes[row], point.size))
                * scale
                for own, found, scale, row in zip(
                    at.intensities, sums.amplitudes, at.scales, firsts, strict=False
                )
            ]
            hessian = total(parts).hessian - at.mixing @ sums.products @ at.mixing.T
        return Expansion(float(sums.value), at.mixing @ sums.slopes, hessian)

    def _scored_logs(self, point: ParameterValues, density: DensityAtPoint) -> Expansion:
        sums = self._sums(at := self._at(point), lambda block: abs(block.weights))
        hessian = -at.mixing @ sums.products @ at.mixing.T
        return Expansion(float(sums.value), at.mixing @ sums.slopes, hessian)

    def scatter(self, point: ParameterValues) -> Array:
        sums = self._sums(at := self._at(point), lambda block: block.variances)
        return at.mixing @ sums.products @ at.mixing.T

    def _scores(
        self, point: ParameterValues, function: OfScores[T], most: int | None = None
    ) -> Iterator[T]:
        at = self._at(point)
        for (p, _), block in islice(zip(self._densities(at), self._slices, strict=True), most):
            yield function(at.mixing, self._device.get(p.rows()), block)

    def values(self, point: ParameterValues) -> Array:
        return np.concatenate(
            [self._device.get(p.value) for p, _ in self._densities(self._at(point))]
        )
