"""What a three-body model is made of, without its coefficients, to write it in another format."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from zemach.amplitudes.lineshapes.base import TermSpec
from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Numeric
from zemach.physics.spin import Helicities, LSWave

#: A function of the resonance's squared mass.
OfMass: TypeAlias = Callable[[SquaredMasses], Numeric]


class VertexOutline(NamedTuple):
    """The spin structure of one vertex, and its barrier."""

    wave: LSWave | dict[Helicities, complex]
    #: The L and the radius in 1/GeV of a factor q^L F_L(q).
    orbital: int = 0
    radius: float = 0.0


class ChainOutline(NamedTuple):
    """A chain of a three-body decay, up to a constant factor."""

    term: str
    #: The daughters of the resonance, and whether it comes before the bachelor.
    pair: tuple[int, int]
    leads: bool
    spin: float
    production: VertexOutline
    decay: VertexOutline
    #: All of the chain that is not in the two vertices.
    shape: OfMass
    #: If that is only a lineshape: its spec, the name of its values, and the L and the radius
    #: of its running width.
    named: tuple[TermSpec, str, int, float] | None = None


class ThreeBodyOutline(NamedTuple):
    """The parent and the three daughters, with their masses in GeV, and the chains."""

    names: tuple[str, ...]
    spins: tuple[float, ...]
    masses: tuple[float, ...]
    chains: list[ChainOutline]
