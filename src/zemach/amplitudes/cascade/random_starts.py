"""Random starts for the couplings of a cascade."""

import numpy as np

from zemach.amplitudes.cascade.model import ChainSet
from zemach.core.arrays import Array

#: The sizes depend on each other through products of couplings, so they are set in turn so often.
_SWEEPS = 3


def randomise(model: ChainSet, norms: Array, values: Array, rng: np.random.Generator) -> None:
    """Give the free couplings in `values` random phases, and their chains random shares.

    `norms` has the integral of each chain without its couplings. Chains differ in scale by orders
    of magnitude, so drawing the magnitudes themselves would not do.
    """
    start = model.parameter_set.start()
    couplings = list({c.whole: c for chain in model.terms for c in chain.couplings}.values())
    powers = np.array(
        [
            [sum(c.whole is own.whole for c in chain.couplings) for chain in model.terms]
            for own in couplings
        ]
    )
    free = np.array([bool(each.parts[0].free) for each in couplings])
    sizes = np.array([abs(start[each.whole]) for each in couplings])
    sizes[free & (sizes == 0)] = 1

    def rates() -> Array:
        return norms * np.prod(sizes[:, None] ** (2 * powers), axis=0)

    held = ~powers[free].any(axis=0)
    # Together the chains get between a quarter and eight times the reference's intensity.
    each = (rates()[held].max(initial=0) or rates().max()) * 2 ** rng.uniform(-2, 3) / len(norms)
    wanted = each * rng.exponential(size=len(couplings)) * (powers > 0).sum(axis=1)
    order = [i for i in np.argsort((powers > 0).sum(axis=1), kind="stable") if free[i]]
    for index in order * _SWEEPS:
        if now := rates()[powers[index] > 0].sum():
            sizes[index] *= (wanted[index] / now) ** (0.5 / powers[index].max())
    for coupling, size in zip(couplings, sizes, strict=True):
        coupling.move(values, size * np.exp(1j * rng.uniform(-np.pi, np.pi)))
    # Knots drawn one by one would wind about zero in ways that no fit can undo.
    size_of = {coupling.whole: size for coupling, size in zip(couplings, sizes, strict=True)}
    for knots in (state.knots for state in model.states.values() if state.knots):
        size = np.median([size_of[knot.whole] for knot in knots])
        turn = rng.uniform(-np.pi, np.pi) + np.linspace(0, rng.uniform(-1, 5), len(knots))
        for knot, phase in zip(knots, turn, strict=True):
            knot.move(values, size * np.exp(1j * phase))
