"""Chooses the bases of a cascade's floating functions: their centres, and how far they reach."""

from collections.abc import Sequence

from zemach.amplitudes.cascade.chains import MassFunction, VertexMasses
from zemach.amplitudes.cascade.model import ChainSet
from zemach.amplitudes.cascade.reduction import Factors
from zemach.amplitudes.cascade.shape_basis import TOLERANCE, ReducedShapes, ShapeBasis
from zemach.parameters.space import ParameterValues
from zemach.phasespace.nbody.domain import random_points
from zemach.phasespace.nbody.variables import subset_of

_PROBES = 384
#: The steps that a basis reaches in each direction, if the vector stays short enough for that.
_REACH = 4
#: The most products for each event, in the Gram matrix, with that reach and without it.
_CHEAP, _AFFORDABLE = 25_000, 1_500_000


def reduced_shapes(
    model: ChainSet, points: Sequence[ParameterValues], centred: bool
) -> dict[Factors, ReducedShapes] | None:
    """Return a sum for each product of floating functions, or None if the sums would be too long.

    They are accurate at the `points`. Unless they must be `centred` there, they are those of the
    start where possible, so that all steps of a run can share one reduction of a sample.
    """
    if not (chains := [chain for chain in model.terms if chain.floating]):
        return {}
    probes = _probes(model, points)
    floating = len(model.density.operators) > 0

    def cost(sums: dict[Factors, ReducedShapes], growth: float = 1) -> float:
        each = [sums[c.floating].size * growth ** len(c.floating) for c in chains]
        length = len(model.terms) - len(chains) + sum(each)
        return length**2 * model.helicities * len(model.density.rows) ** (2 if floating else 1)

    def made(centres: Sequence[ParameterValues], reach: int) -> dict[Factors, ReducedShapes] | None:
        bases = {f: ShapeBasis(f, masses, centres, reach) for f, masses in probes.items()}
        if not all(basis.accurate for basis in bases.values()):
            return None
        return {c.floating: ReducedShapes([bases[f] for f in c.floating]) for c in chains}

    def widest(centres: Sequence[ParameterValues]) -> dict[Factors, ReducedShapes] | None:
        if (near := made(centres, 0)) is None or cost(near) > _AFFORDABLE:
            return None
        far = made(centres, _REACH) if cost(near, growth=2) <= _CHEAP else None
        return far if far and cost(far) <= 2 * _CHEAP else near

    usual = None if centred else widest([model.parameter_set.start()])
    if usual and all(each.error(p) < 4 * TOLERANCE for each in usual.values() for p in points):
        return usual
    return widest(points)


def _probes(
    model: ChainSet, points: Sequence[ParameterValues]
) -> dict[MassFunction, tuple[VertexMasses, VertexMasses]]:
    """Return two sets of masses for each floating function."""
    found, breakpoints = {}, model.breakpoints(points)
    for chain in model.terms:
        for function, split in zip(chain.functions, chain.assignments[0].splits, strict=True):
            if function.free and function not in found:
                subsets = (*split, tuple(sorted((*split[0], *split[1]))))
                own = [each for each in breakpoints if subset_of(each.node) in subsets]
                both = random_points(model.geometry, 2 * _PROBES, own)
                masses = []
                for half in (slice(_PROBES), slice(_PROBES, None)):
                    with model.events(both.part(half).columns) as events:
                        masses.append(events.masses(split))
                found[function] = masses[0], masses[1]
    return found
