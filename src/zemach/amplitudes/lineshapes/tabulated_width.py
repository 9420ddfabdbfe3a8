"""A Breit–Wigner whose running width comes from a table, as for a decay to three particles."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zemach.amplitudes.lineshapes.resonances import FixedWidth, Propagator, PropagatorInputs
from zemach.autodiff.jets import Jet, chain
from zemach.core.arrays import Numeric
from zemach.core.errors import InputError
from zemach.parameters.scope import Scope
from zemach.parameters.specs import Setting
from zemach.parameters.unknown import certainly, is_known, require_increasing
from zemach.physics import lineshapes
from zemach.physics.kinematics import Channel

#: The share of the range of the mass that the table may miss at each end.
_SLACK = 0.02


class TabulatedWidth(FixedWidth):
    """The Breit–Wigner 1 / (m₀² − s − i m₀ Γ₀ T(s)/T(m₀²)), with T from a table.

    T is a natural cubic spline in s. Beyond the table, it keeps its first or its last value.
    """

    lineshape: Literal["tabulated_width"]  # type: ignore[assignment]
    widths: Annotated[list[Setting], Field(min_length=3, max_length=1000)]
    """The values of T. Only their ratios matter."""
    s: Annotated[list[Setting], Field(min_length=2)]
    """The squared mass in GeV² for each of the `widths`. If they are evenly spaced, give only the
    first and the last."""

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        from scipy.interpolate import CubicSpline

        place = scope.place(f"{name}.s.1")[:-2]
        knots, widths = (
            [scope.number(each, (*place, key)) for each in getattr(self, key)]
            for key in ("s", "widths")
        )
        if len(knots) not in (2, len(widths)):
            cause = f"give one for each of the {len(widths)} 'widths', or the first and the last."
            raise InputError(cause, (*place, "s"))
        require_increasing(knots, "these must rise.", (*place, "s"))
        if certainly(lambda: min(widths) < 0):
            raise InputError("a width cannot be negative.", (*place, "widths"))
        if not is_known(*knots, *widths):
            return Propagator(lambda at: at.s * np.nan)
        (low, high), (first, last) = np.sqrt(channel.limits), np.sqrt(np.abs(knots)[[0, -1]])
        if max(first - low, high - last) > _SLACK * (high - low):
            raise InputError(
                f"the table must span the squared mass, from {low**2:.4g} to {high**2:.4g} GeV².",
                (*place, "s"),
            )
        nodes = np.linspace(knots[0], knots[1], len(widths)) if len(knots) == 2 else np.array(knots)
        spline = CubicSpline(nodes, widths, bc_type="natural")

        def table(s: Numeric) -> Numeric:
            s = np.minimum(np.maximum(s, nodes[0]), nodes[-1])
            if isinstance(s, Jet):
                return chain(s, *(spline(s.value, order)[()] for order in range(3)))
            return spline(s)[()]

        if table(scope.start(scope.value(f"{name}.mass")) ** 2) <= 0:
            raise InputError("the table is zero at the pole.", (*place, "widths"))

        def function(at: PropagatorInputs) -> Numeric:
            growth = at.masses.shared(spline, lambda: table(at.s))
            return lineshapes.breit_wigner(at.s, at.mass, at.width / table(at.mass**2) * growth)

        return Propagator(function, (), tuple(nodes.tolist()))
