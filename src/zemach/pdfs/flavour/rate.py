"""The bound form of a decay time, a superposition or a correlated pair."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from zemach.core.errors import InputError, Place
from zemach.expressions.parsing import name as variable
from zemach.parameters.scope import Scope
from zemach.parameters.space import Quantity
from zemach.pdfs.base import Binder, BoundModel, Placement, Shape
from zemach.pdfs.coherence import AmplitudePair
from zemach.pdfs.conjugates import SIGNS
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.flavour.states import FlavourStates
from zemach.pdfs.flavour.tagger import Tagger
from zemach.pdfs.flavour.time_functions import TimeEvolution
from zemach.pdfs.results import ReportsResults
from zemach.pdfs.sum_spec import bind_asymmetry


class BothFlavours(NamedTuple):
    """One model of a decay, as it is written and with its CP-violating deltas reversed."""

    particle: ReportsResults
    antiparticle: ReportsResults

    @classmethod
    def of(cls, binder: Binder, reference: str, place: Place) -> BothFlavours:
        """Bind the model of this name for both flavours, and refuse one that cannot serve."""
        fit, _, category = reference.rpartition(".")[0].partition(".")
        if category and any(each.conjugate for each in binder.library.fit(fit).categories):
            plain = f"{fit}.{reference.rpartition('.')[2]}"
            raise InputError(f"this is the amplitude of one charge. Write '{plain}'.", place)
        found = []
        for sign in SIGNS:
            scope = replace(binder.plain, cp_sign=sign, partner="", both_flavours=True)
            model = replace(binder, scope=scope, known={}).model(reference, place)
            if not isinstance(model, ReportsResults) or model.shapes() != [model]:
                raise InputError(f"'{reference}' must be a model of type 'dalitz'.", place)
            if objection := model.not_self_conjugate:
                raise InputError(f"'{reference}' {objection}.", place)
            found.append(model)
        return cls(*found)

    def placed(self, placement: Placement) -> AmplitudePair:
        """Return the amplitudes A and Ā in the placement's domain."""
        return self.particle.paired(self.antiparticle, placement)


class TagPlot(NamedTuple):
    """The Dalitz plot of the other meson of a pair, whose s12 and s13 have the names `of`."""

    amplitudes: BothFlavours
    of: tuple[str, ...]
    efficiency: list[Shape]

    @property
    def names(self) -> dict[str, str]:
        """The name in the phase space of each of its two columns."""
        return dict(zip(self.of, self.amplitudes.particle.phase_space.columns, strict=False))


@dataclass(eq=False)
class FlavourRate(Shape):
    """The rate Σ W_s M_sjk T_j B_k, summed over flavour states s and the indices j and k.

    W is the probability of an event's tags. T are the functions of the decay time or of a second
    plot, or just 1. B are |A|², |Ā|², Re(A* Ā) and Im(A* Ā), or just 1 without `amplitudes`.
    """

    name: str
    place: Place
    flavours: FlavourStates
    #: The numbers M, as nested lists.
    matrix: Quantity
    amplitudes: BothFlavours | None = None
    time: TimeEvolution | None = None
    second: TagPlot | None = None
    #: S, C and A_ΔΓ of a CP eigenstate.
    cp_terms: Sequence[Quantity] = ()

    def __post_init__(self) -> None:
        self.phase_space = self.amplitudes.particle.phase_space if self.amplitudes else None
        names = [self.time.column] if self.time else [*(self.second.of if self.second else ())]
        names += [*self.flavours.columns, *(self.phase_space.columns if self.phase_space else ())]
        every = [*names, *sorted(self.columns_in_values())]
        for name in (name for name in every if every.count(name) > 1):
            raise InputError(f"it uses the column '{name}' for two things.", self.place)
        self.coordinates = tuple(map(variable, names))

    @property
    def signs(self) -> tuple[str, ...]:
        return self.flavours.columns

    def ingredients(self) -> list[BoundModel]:
        found: list[BoundModel] = [each for each in self.flavours.taggers if not each.always]
        if self.time and self.time.resolution:
            found.append(self.time.resolution)
        return [*found, self.second.amplitudes.particle] if self.second else found

    def columns_in_values(self) -> frozenset[str]:
        return frozenset().union(*(each.columns_in_values() for each in self.ingredients()))

    def shapes(self) -> list[Shape]:
        return [self, self.amplitudes.particle] if self.amplitudes else [self]

    def aside(self) -> list[Shape]:
        return self.second.efficiency if self.second else []

    def placed(self, placement: Placement) -> Factor:
        raise InputError(f"'{self.name}' can only be the model of a component.", self.place)


def production_weights(scope: Scope, name: str, given: bool) -> Quantity:
    """Return 1 − ξ A by the flavour ξ, where A is the model's `production_asymmetry` if `given`."""
    asymmetry = (
        bind_asymmetry(scope, f"{name}.production_asymmetry") if given else Quantity.fixed(0)
    )
    return Quantity.of(lambda point: {s: 1 - s * point[asymmetry] for s in SIGNS}, asymmetry)


def rates_in(model: BoundModel) -> list[FlavourRate]:
    """Return the flavour rates that a model is made of, each once."""
    return list(dict.fromkeys(each for each in model.shapes() if isinstance(each, FlavourRate)))


def taggers_in(model: BoundModel) -> list[Tagger]:
    """Return the taggers and the columns of flavours that a model uses, each once."""
    return list(dict.fromkeys(each for rate in rates_in(model) for each in rate.flavours.taggers))
