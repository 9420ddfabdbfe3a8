"""A three-body cascade as chains of two vertices, for writing it in another format."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from zemach.amplitudes.cascade.chains import DecayChain, MassFunction, VertexMasses
from zemach.amplitudes.cascade.model import ChainSet
from zemach.amplitudes.cascade.trees import DecayTree
from zemach.amplitudes.outline import ChainOutline, VertexOutline
from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Numeric
from zemach.parameters.space import ParameterValues
from zemach.physics.spin import LSWave
from zemach.physics.spin_factors import SpinVertex, boosted_tensor


def chains_of(chain: DecayChain, model: ChainSet, point: ParameterValues) -> Iterator[ChainOutline]:
    """Yield a chain for each assignment of identical particles."""
    if chain.tree is None:
        scalar = VertexOutline(LSWave(0, 0))
        yield ChainOutline(chain.name, (1, 2), True, 0, scalar, scalar, lambda _: 1.0)
        return
    top, inner = chain.tree.walk()
    side = top.branches.index(inner)
    for assignment in chain.assignments:
        assert assignment.spins is not None
        state = assignment.spins.daughters[side]
        assert isinstance(state, SpinVertex)
        first, second = (each.number for each in state.finals)
        # Each function is at the top if it has all three daughters.
        at_top = [len(a) + len(b) == 3 for a, b in assignment.splits]
        located = list(zip(chain.functions, at_top, strict=True))
        barriers = {is_top: f for f, is_top in located if f.blatt_weisskopf is not None}
        rest = [(f, is_top) for f, is_top in located if f.blatt_weisskopf is None]
        masses = [model.geometry.masses[n] for n in (0, first, second, 6 - first - second)]
        boosted = state.spin if state.covariant is not None else 0
        entry, named = inner.state.entry, None
        if len(rest) == 1 and not boosted:
            radius = float(point[model.states[inner.state.label].radius])
            lowest = min(mode.wave.orbital for mode in inner.state.modes)
            named = entry.shape, f"{model.name}.{inner.state.label}", lowest, radius
        yield ChainOutline(
            *(chain.name, (first, second), side == 0, state.spin),
            _vertex(top, assignment.spins, barriers.get(True), point),
            _vertex(inner, state, barriers.get(False), point),
            partial(_shape, rest, masses, boosted, point),
            named,
        )


def _vertex(
    tree: DecayTree, spins: SpinVertex, barrier: MassFunction | None, point: ParameterValues
) -> VertexOutline:
    vertex, wave = tree.mode.vertex, tree.mode.wave.ls
    # The format gives a photon a helicity of zero too, which an LS wave would fill.
    own = dict(spins.couplings) if wave is None or vertex.a.massless or vertex.b.massless else wave
    if barrier is None:
        return VertexOutline(own)
    return VertexOutline(own, barrier.blatt_weisskopf or 0, float(point[barrier.inputs[0]]))


def _shape(
    functions: list[tuple[MassFunction, bool]],
    masses: list[float],
    boosted: float,
    point: ParameterValues,
    own: SquaredMasses,
) -> Numeric:
    """Return the product of these functions, and the Lorentz factor of a `boosted` spin."""
    (parent, a, b, c), s = masses, own.s
    found = boosted_tensor(boosted, 0, (parent**2 - c**2 + s) / (2 * parent), np.sqrt(s))
    for function, is_top in functions:
        at = VertexMasses(parent**2 + 0 * s, np.sqrt(s), c) if is_top else VertexMasses(s, a, b)
        found = found * function.function(at, point)
    return found
