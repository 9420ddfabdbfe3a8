"""A normalised product of factors as a jet of symbols, from which its likelihood is compiled."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import mul

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.tape import UntraceableError
from zemach.core.arrays import Numeric
from zemach.inference.compiled import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import FormulaFactor
from zemach.pdfs.normalised import NormalisedPdf


@dataclass(frozen=True)
class ClosedForm:
    """An integral that is a formula of the parameters, and so can be traced."""

    area: Callable[[ParameterValues], Numeric]

    def __call__(self, point: ParameterValues) -> Expansion:
        return Expansion.of(self.area(point), point.size)


def traced_leaf(pdf: NormalisedPdf, tracer: Tracer) -> Numeric:
    """Return the density. The factors without free parameters make up one column."""
    floating = [factor for factor in pdf.factors if factor.free]
    if not all(isinstance(factor, FormulaFactor) for factor in floating):
        raise UntraceableError("an amplitude is no formula of single events")
    columns = {name: tracer.observable(name) for name in pdf.observables}
    parts = [factor.formula(columns, tracer.point) for factor in floating]
    if fixed := {
        f: partial(f.values, point=pdf.reference_point) for f in pdf.factors if not f.free
    }:
        parts.append(tracer.product(fixed))
    return reduce(mul, parts) * _scale(pdf, tracer)


def _scale(pdf: NormalisedPdf, tracer: Tracer) -> Numeric:
    """Return one over the integral. One that is a sum over points is left to numpy."""
    if isinstance(pdf.integral.whole, ClosedForm):
        with suppress(UntraceableError):
            return np.divide(1, pdf.integral.whole.area(tracer.point))
    return tracer.untraced(pdf, lambda point: [pdf.scale(point)], 1, sorted(pdf.free))[0]
