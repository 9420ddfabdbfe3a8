"""Finds the free parameters that set the position of a peak.

They are recognised by what they do to the shape, so this works for any kind of model: a change of
such a parameter has the same effect as a shift of the observable.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.inference.coordinates import Coordinates
from zemach.parameters.space import ParameterSet, ParameterValues
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.interval import Interval

#: A peak's standard deviation is below this share of the range. A flat shape has 0.29.
_WIDEST = 0.2
#: A shift must reproduce the effect of the parameter to within this share.
_MISMATCH = 0.3
#: The step of the numerical derivative along the observable, in widths of the peak.
_STEP = 1e-4


class PeakPosition(NamedTuple):
    """The linear relation between a free parameter and the position of the peak that it moves."""

    parameter: int  # the index of the free parameter
    #: The peak's maximum lies at `offset + rate * parameter`, in the units of the observable.
    offset: float
    rate: float
    width: float  # the standard deviation of a Gaussian of the same height

    def centre(self, values: Array) -> float:
        """Return the position of the peak's maximum for these values of the free parameters."""
        return float(self.offset + self.rate * values[self.parameter])

    def parameter_for(self, centre: float) -> float:
        """Return the value of the parameter that puts the peak's maximum at `centre`."""
        return (centre - self.offset) / self.rate


def find_position(
    pdf: NormalisedPdf, parameter_set: ParameterSet, start: Array
) -> PeakPosition | None:
    """Return how a free parameter moves this PDF's peak, or None if it has no movable peak.

    The shape is examined at the parameter values `start`.
    """
    movable = sorted(pdf.free - parameter_set.constrained.keys())
    if (
        not movable
        or not isinstance(pdf.domain, Interval)
        or not np.isfinite(pdf.domain.span).all()
    ):
        return None
    low, high = pdf.domain.span
    found = _measure(pdf, parameter_set, start, movable)
    if found is not None and not low + found.width < found.centre(start) < high - found.width:
        # The range cuts the peak short, so its maximum and width are measured further in.
        inside = start.copy()
        inside[found.parameter] = found.parameter_for((low + high) / 2)
        found = _measure(pdf, parameter_set, inside, [found.parameter]) or found
    return found


@np.errstate(all="ignore")
def _measure(
    pdf: NormalisedPdf, parameter_set: ParameterSet, values: Array, movable: list[int]
) -> PeakPosition | None:
    assert isinstance(pdf.domain, Interval)
    name, (low, high), point = pdf.domain.name, pdf.domain.span, ParameterValues(values)
    try:
        columns, weights = pdf.integral.nodes(point.given(pdf.typical), [])
    except InputError:  # the shape cannot be integrated there
        return None
    columns = {**columns, **{key: np.full(len(weights), x) for key, x in pdf.typical.items()}}
    x, density = columns[name], pdf.density(columns, point)
    mean = weights @ (x * density)
    if not np.sqrt(weights @ ((x - mean) ** 2 * density)) < _WIDEST * (high - low):
        return None
    width = 1 / (np.sqrt(2 * np.pi) * density.max())
    up, down = (pdf.density({**columns, name: x + side * _STEP * width}, point) for side in (1, -1))
    with Coordinates(parameter_set, []).point(values).scratch() as jets:
        evaluated = pdf.at(jets).on(pdf.prepare(columns))
        effects = evaluated.mixing[movable] @ evaluated.rows()
    # A change of height is taken out of both, as the normalisation undoes it.
    rows = np.vstack([(down - up) / (2 * _STEP * width), effects]) * np.sqrt(weights)
    level = density * np.sqrt(weights) / np.sqrt(weights @ density**2)
    shift, *others = rows - np.outer(rows @ level, level)
    effects = np.array(others)
    if not shift @ shift > 1e-6 * rows[0] @ rows[0]:  # an exponential keeps its shape when shifted
        return None
    rates = effects @ shift / (shift @ shift)
    matches = np.nan_to_num(rates**2 * (shift @ shift) / np.sum(effects**2, axis=1))
    best = int(np.argmax(matches))
    if matches[best] < 1 - _MISMATCH**2:
        return None
    index, rate = movable[best], float(rates[best])
    return PeakPosition(index, x[np.argmax(density)] - rate * values[index], rate, float(width))
