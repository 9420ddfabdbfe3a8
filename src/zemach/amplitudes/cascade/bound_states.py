"""The lineshapes and the barriers of a cascade, bound to a fit's parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from zemach.amplitudes.cascade.chains import MassFunction, VertexMasses
from zemach.amplitudes.cascade.states import DecayingState
from zemach.amplitudes.lineshapes.base import CoefficientSpec, Lineshape, SingleSpec
from zemach.amplitudes.lineshapes.model_independent import Basis, PolarSpline, Wave
from zemach.amplitudes.lineshapes.resonances import Resonant
from zemach.autodiff.jets import where
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.parameters.scope import Scope
from zemach.parameters.space import Coefficient, ParameterValues, Quantity
from zemach.parameters.specs import written
from zemach.physics import barriers
from zemach.physics.kinematics import Channel, breakup_momentum2

#: The number of cells in which a lineshape is scanned, and that of equal shares of its integral.
_SCANNED, _SHARES = 2000, 128


@dataclass(frozen=True)
class StateChannel(Channel):
    """The decay of a state, whose daughters may be broad, in a decay to any number of bodies."""

    least: float
    three_body: bool

    @property
    def limits(self) -> tuple[float, float]:
        return self.least**2, (self.parent - self.c) ** 2

    def bachelor2(self, s: Numeric, frame: str) -> Numeric:
        if not self.three_body:
            raise InputError("'p' is the bachelor's momentum, so it needs three daughters.")
        return super().bachelor2(s, frame)


def form_factor(kind: str, orbital: int, q2: Numeric, pole_q2: Numeric, radius: Numeric) -> Numeric:
    """Return a form factor that is 1 at `pole_q2`. The squared momenta are in GeV²."""
    if kind == "blatt_weisskopf":
        return barriers.barrier(orbital, q2, pole_q2, radius)
    return (barriers.gaussian if kind == "gaussian" else barriers.exponential)(q2, pole_q2, radius)


def barrier_function(kind: str, orbital: int, radius: Quantity) -> MassFunction:
    """Return q^L F_L(q) with F_L = 1 at q = 0."""

    def function(masses: VertexMasses, point: ParameterValues) -> Numeric:
        q2 = masses.q2()
        power = masses.shared(("power", orbital), lambda: np.sqrt(q2) ** orbital)
        return power * form_factor(kind, orbital, q2, 0.0, point[radius])

    usual = orbital if kind == "blatt_weisskopf" else None
    return MassFunction("a barrier", function, (radius,), f"{kind} {orbital}", True, usual)


def nominal_q2(mother: Quantity, a: Quantity, b: Quantity) -> Quantity:
    """Return the squared breakup momentum at these masses, or 0 if the decay is closed there."""

    def compute(point: ParameterValues) -> Numeric:
        m, x, y = point[mother], point[a], point[b]
        return where(m > x + y, breakup_momentum2(m * m, x, y), 0.0)

    return Quantity.of(compute, mother, a, b)


@dataclass
class BoundState:
    """A state's lineshape. A K-matrix or a wave has several pieces, and a narrow state none."""

    #: The mass in GeV at which barriers are 1.
    mass: Quantity
    #: The squared breakup momentum there, if the file gives it.
    pole_q2: Quantity | None = None
    #: The radius in its running width, in 1/GeV.
    radius: Quantity = field(default_factory=lambda: Quantity.fixed(0.0))
    pieces: list[tuple[Coefficient | None, MassFunction | None]] = field(default_factory=list)
    #: The basis of a model-independent wave, and the coefficients that multiply it.
    basis: Basis | None = None
    knots: list[Coefficient] = field(default_factory=list)
    #: Returns masses in GeV that divide the squared lineshape into equal shares.
    quantiles: Callable[[ParameterValues], Array] | None = None


def bound_lineshape(
    state: DecayingState,
    scope: Scope,
    name: str,
    channel: StateChannel,
    daughters: tuple[Quantity, Quantity],
    radius: Callable[[], Quantity],
) -> BoundState:
    """Bind a broad state under `name`.

    `channel` has the least masses of the state's daughters, and `daughters` their nominal ones.
    """
    entry, scope = state.entry, replace(scope, given=[])
    shape = lineshape_spec(state)
    running = shape.uses_breakup(scope, name)
    pairs = {frozenset((mode.vertex.a, mode.vertex.b)) for mode in state.modes}
    if running and len(pairs) > 1:
        raise InputError(
            "this lineshape depends on the momentum in one decay, and the state has several. Use "
            "'fixed_width', 'flatte' or 'tabulated_width'."
        )
    if getattr(shape, "normalise", False):
        raise InputError(
            "in a cascade a wave cannot be scaled to unit integral. Leave out 'normalise'."
        )
    given_q0 = isinstance(shape, Resonant) and (
        shape.effective_mass or shape.pole_momentum is not None
    )
    follows = running and state.broad_daughters and not given_q0
    if entry.pole_daughters and not follows:
        raise InputError("'pole_daughters' is for a running width with a broad daughter.")
    least = channel
    if follows and entry.pole_daughters != "event":
        channel = replace(channel, a=scope.start(daughters[0]), b=scope.start(daughters[1]))
    orbital, kind = shape.spin or 0, entry.form_factor or "blatt_weisskopf"
    shape = shape if running else shape.model_copy(update={"spin": 0})
    if isinstance(shape, SingleSpec):
        lines = [
            (
                shape.coefficient(scope, name) if shape.given else None,
                shape.line(scope, name, channel),
            )
        ]
    else:
        lines = [(piece.coefficient, piece.line) for piece in shape.pieces(scope, name, channel)]
    first = lines[0][1]
    has_pole = isinstance(shape, Resonant) and shape.mass is not None
    mass = first.pole if has_pole else Quantity.fixed(channel.least)
    size = radius() if running and (orbital or kind != "blatt_weisskopf") else Quantity.fixed(0.0)
    nominal = nominal_q2(mass, *daughters)

    def function(line: Lineshape, masses: VertexMasses, point: ParameterValues) -> Numeric:
        if not running:
            return line.function(masses, point, 1.0)
        if entry.pole_daughters == "event":
            masses = masses.with_pole(abs(breakup_momentum2(point[mass] ** 2, masses.a, masses.b)))
        elif follows:
            masses = masses.with_pole(point[nominal])
        pole_q2 = masses.pole_q2(point[line.pole_q2])
        return line.function(
            masses, point, form_factor(kind, orbital, masses.q2(), pole_q2, point[size])
        )

    keys = {k: v for k, v in written(shape).items() if k not in CoefficientSpec.model_fields}
    definition = repr((keys, channel, orbital, kind, entry.pole_daughters, scope.given))
    more = (size, *(daughters if follows and entry.pole_daughters != "event" else ()))
    functions = [
        MassFunction(
            state.label, partial(function, line), (*line.inputs, *more), f"{definition}{i}", running
        )
        for i, (_, line) in enumerate(lines)
    ]
    found = BoundState(mass, first.pole_q2 if given_q0 else None, size)
    found.pieces = [(own, each) for (own, _), each in zip(lines, functions, strict=True)]
    if isinstance(shape, Wave | PolarSpline):
        found.basis = shape.basis(scope, name, channel)
        found.knots = [own for own, _ in lines if own and isinstance(shape, Wave)]
    found.quantiles = partial(_quantiles, functions, first, least, daughters)
    return found


def lineshape_spec(state: DecayingState) -> Any:
    """Return the state's lineshape as a Dalitz term has it, with the lowest L as its `spin`."""
    entry = state.entry
    own = {key: getattr(entry, key) for key in (*CoefficientSpec.model_fields, "resonance")}
    lowest = min(mode.wave.orbital for mode in state.modes)
    shape = entry.shape.model_copy(update=own | {"spin": lowest})
    shape._section = state.place[2]
    return shape


def _quantiles(
    functions: list[MassFunction],
    line: Lineshape,
    channel: StateChannel,
    daughters: tuple[Quantity, Quantity],
    point: ParameterValues,
) -> Array:
    """Return masses in GeV between which a state has about equal shares of its decays."""
    low, high = np.sqrt(channel.limits)
    scans = [np.linspace(low, high, _SCANNED + 1)]
    for centre, width in (*line.peaks, *([(line.pole, line.width)] if line.width else [])):
        turns = np.linspace(-np.pi / 2, np.pi / 2, _SCANNED // 4)[1:-1]
        scans.append(point[centre] + abs(point[width]) / 2 * np.tan(turns))
    edges = np.unique(np.clip(np.concatenate(scans), low, high))
    m = (edges[1:] + edges[:-1]) / 2
    # Broad daughters are taken at their nominal masses, or below them where those do not fit.
    a, b = point[daughters[0]] - channel.a, point[daughters[1]] - channel.b
    share = np.minimum(1, 0.8 * (m - low) / max(a + b, 1e-9))
    masses = VertexMasses(m * m, channel.a + share * a, channel.b + share * b)
    sizes = np.nan_to_num(np.abs([each.function(masses, point) + 0 * m for each in functions]) ** 2)
    shares = sizes * (np.sqrt((m - low) * (high - m)) * np.diff(edges))
    summed = (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    below = np.concatenate([[0], np.cumsum(summed + 1e-9 * np.diff(edges))])
    return np.interp(np.linspace(0, below[-1], _SHARES + 1), below, edges)
