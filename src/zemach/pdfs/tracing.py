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
from zemach.inference.tracer import Tracer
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
    """Return the density as a jet of symbols."""
    return traced_factors(pdf, tracer) * _scale(pdf, tracer)


def traced_factors(pdf: NormalisedPdf, tracer: Tracer) -> Numeric:
    """Return the product of the factors. Those without free parameters make up one column."""
    floating = [factor for factor in pdf.factors if factor.free]
    if not all(isinstance(factor, FormulaFactor) for factor in floating):
        raise UntraceableError("an amplitude is no formula of single events")
    columns = {name: tracer.observable(name) for name in pdf.observables}
    parts = [factor.formula(columns, tracer.point) for factor in floating]
    if fixed := {
        f: partial(f.values, point=pdf.reference_point) for f in pdf.factors if not f.free
    }:
        parts.append(tracer.product(fixed))
    return reduce(mul, parts)


def _scale(pdf: NormalisedPdf, tracer: Tracer) -> Numeric:
    """Return one over the integral. numpy works it out where a loop cannot, or would not pay."""
    integral, free = pdf.integral, sorted(pdf.free)
    if isinstance(integral.whole, ClosedForm):
        with suppress(UntraceableError):
            return np.divide(1, integral.whole.area(tracer.point))
    elif tracer.repeated and integral.accepted is None and not integral.moving_junctions:
        nodes = integral.grid.rule()
        return 1 / tracer.integral(pdf, partial(traced_factors, pdf), nodes, free)
    return tracer.untraced(pdf, lambda point: [pdf.scale(point)], 1, free)[0]
