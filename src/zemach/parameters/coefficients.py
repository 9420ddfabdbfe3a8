"""Binds complex coefficients, with their CP-violating differences and their reported forms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from zemach.autodiff.jets import complex_of, linear
from zemach.core.arrays import Numeric, wrap
from zemach.core.errors import InputError
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import Coefficient, ParameterValues, Quantity, Reported
from zemach.parameters.specs import joined
from zemach.parameters.unknown import certainly

#: The keys of a complex coefficient, in its two forms.
POLAR, CARTESIAN = ("magnitude", "phase"), ("real", "imag")


def bind_coefficient(
    scope: Scope, name: str, polar: bool, deltas: Sequence[str] = ()
) -> Coefficient:
    """Bind the complex coefficient that the slots under `name` make.

    It is reported in both polar and Cartesian form. `deltas` names those of its two keys that
    have a CP-violating difference.
    """
    keys = POLAR if polar else CARTESIAN
    a, b = (scope.bound(joined(name, key)) for key in keys)
    pair = None
    if polar and a.index is not None and b.index is not None and a.index != b.index:
        pair = (a.index, b.index)
    if polar and a.index is not None:
        # A magnitude is reported without its sign, so 'max' must hold on both sides of zero.
        size = scope.parameter_set.free[a.index]
        if certainly(lambda: size.low == -np.inf and size.high > 0 and size.start >= -size.high):
            size.low = -size.high
        # A negative magnitude would turn the phase by pi, out of its own limits.
        turn = scope.parameter_set.free[b.index] if b.index is not None else None
        if turn and certainly(lambda: turn.high - turn.low < 2 * np.pi - 1e-9 and size.start >= 0):
            size.low = float(np.maximum(size.low, 0))
    scope.parameter_set.use(a, pair or "coefficient")
    scope.parameter_set.use(
        b, pair or ("phase" if polar and b.index is not None else "coefficient")
    )

    def compute(point: ParameterValues) -> Numeric:
        if pair in point.direct:
            return point.direct[pair]
        return point[a] * np.exp(1j * point[b]) if polar else complex_of(point[a], point[b])

    whole = Quantity.of(compute, a, b)
    for key, form in _forms(whole, a, b, polar).items():
        scope.report(joined(name, key), *form, replacing=True)
    # A fit's category reports its coefficients with their deltas applied already.
    if not deltas or ("." in scope.fitted and not scope.both_flavours):
        return Coefficient(whole, polar, (a, b))
    return Coefficient(_violating(scope, name, a, b, polar, deltas), polar, (a, b), True)


def bind_complex_ratio(scope: Scope, name: str) -> tuple[Quantity, Quantity]:
    """Bind the magnitude and the phase of a complex number that is no part of an amplitude."""
    size, phase = bind_coefficient(scope, name, polar=True).parts
    scope.parameter_set.use(size, "shape")  # The minimiser then moves these two themselves.
    scope.parameter_set.outside_amplitudes |= phase.free
    return size, phase


def _violating(
    scope: Scope, name: str, a: Quantity, b: Quantity, polar: bool, deltas: Sequence[str]
) -> Quantity:
    """Return the coefficient with its deltas added or subtracted, according to `cp_sign`."""
    if not scope.cp_sign:
        raise InputError(
            "this violates CP, so it must be known which charge is meant. In a fit, make one "
            "category the 'conjugate' of another; to generate, write 'both_charges: true'; "
            "from a fit, take FIT.CATEGORY.MODEL.",
            scope.place(f"{name}.delta_{deltas[0]}"),
        )

    def shifted(base: Quantity, key: str) -> Quantity:
        role = "phase" if key == "phase" else "coefficient"
        scope.parameter_set.use(base, role)  # so that it stays a coordinate of the minimiser
        if key not in deltas:
            return base
        delta = scope.bound(f"{name}.delta_{key}")
        scope.parameter_set.use(delta, role if delta.index is not None else "coefficient")
        if key == "magnitude":  # which is reported without its sign
            turned = Quantity(lambda p: p[delta] * np.where(p[base] < 0, -1.0, 1.0)[()], delta.free)
            scope.report(f"{name}.delta_{key}", turned, ResultKind.VALUE, replacing=True)
        return Quantity(lambda p: p[base] + scope.cp_sign * p[delta], base.free | delta.free)

    x, y = map(shifted, (a, b), POLAR if polar else CARTESIAN)
    whole = Quantity(
        lambda p: p[x] * np.exp(1j * p[y]) if polar else p[x] + 1j * p[y], x.free | y.free
    )
    of_category = scope.category and not (scope.fitted or scope.both_flavours)
    for key, form in _forms(whole, x, y, polar).items() if of_category else ():
        if any(each.name == joined(scope.category, name, key) for each in scope.parameter_set.free):
            raise InputError(
                "a coefficient with deltas cannot be 'separate'.", scope.place(f"{name}.{key}")
            )
        scope.parameter_set.reported[joined(scope.category, name, key)] = form
    return whole


def _forms(whole: Quantity, a: Quantity, b: Quantity, polar: bool) -> dict[str, Reported]:
    """Return a coefficient's real part, imaginary part, magnitude and phase as results."""
    real = Quantity.of(lambda point: linear(np.real, point[whole]), whole)
    imag = Quantity.of(lambda point: linear(np.imag, point[whole]), whole)
    forms = {"real": real, "imag": imag}
    if polar:
        forms["magnitude"] = Quantity.of(lambda point: np.abs(point[a]), a)
        forms["phase"] = Quantity.of(lambda p: wrap(p[b] + np.pi * (p[a] < 0)), b)
    else:
        forms["magnitude"] = Quantity.of(lambda p: np.hypot(p[real], p[imag]), whole)
        forms["phase"] = Quantity.of(lambda p: np.arctan2(p[imag], p[real]), whole)
    kinds = {"magnitude": ResultKind.MAGNITUDE, "phase": ResultKind.PHASE}
    return {
        key: Reported(form, kinds.get(key, ResultKind.CARTESIAN)) for key, form in forms.items()
    }
