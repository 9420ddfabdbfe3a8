"""The phase space of a decay in four-momenta: its checks of samples, and its projections."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError
from zemach.core.table import Table
from zemach.expressions.parsing import Node
from zemach.parameters.unknown import is_known
from zemach.phasespace.base import Domain, Outside, PhaseSpace, PlotAxis, values_of
from zemach.phasespace.nbody.axes import angle_axes, label_of, mass_axes, name_of
from zemach.phasespace.nbody.domain import NBodyDomain
from zemach.phasespace.nbody.geometry import DecayGeometry, Topology, at_rest, mass_squared
from zemach.phasespace.nbody.variables import mass_or_angle, momentum_columns
from zemach.physics.helicity_frames import Subset

#: How far, in GeV, rounding and the editions of the particle table can move a mass or an energy.
_ROUNDING = 0.002
_CONSTRAIN = (
    "The sample's 'decay' key constrains candidates to the masses of the parent and of narrow "
    "states."
)


@dataclass(frozen=True)
class NBodySpace(PhaseSpace):
    """The four-momenta of a decay's daughters in GeV, in the parent's frame."""

    geometry: DecayGeometry
    #: About how many points an integral has.
    points: int
    #: The trees whose angles are plotted, and whether the parent is polarised.
    topologies: tuple[Topology, ...] = field(default=(), repr=False, compare=False)
    oriented: bool = field(default=False, repr=False, compare=False)

    key, title = "masses", "phase space"
    defined_by = "masses, identical daughters, narrow states or 'points'"

    @property
    def columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return momentum_columns(len(self.geometry.everyone))

    def domain(self) -> NBodyDomain:
        return NBodyDomain(self.columns, (), self, self.geometry, self.points)

    @property
    def rounding(self) -> float:
        return _ROUNDING

    @property
    def known(self) -> bool:
        return is_known(*self.geometry.fixed.values())

    @property
    def renamings(self) -> list[dict[str, str]]:
        return [
            {name: f"p{moved[int(name[1])]}{name[2:]}" for name in self.columns}
            for moved in self.geometry.exchanges
        ]

    def _offsets(self, events: Columns) -> dict[Subset, Array]:
        """Return by how many GeV each daughter's energy, and each other fixed mass, is off."""
        vectors = self.geometry.vectors(events)
        found = dict[Subset, Array]()
        for number, energy in enumerate(self.geometry.energies(vectors), 1):
            found[number,], vectors[number - 1, 0] = vectors[number - 1, 0] - energy, energy
        for subset, mass in self.geometry.fixed.items():
            if len(subset) > 1:
                found[subset] = np.sqrt(np.abs(mass_squared(vectors, subset))) - mass
        return found

    def overshoot(self, events: Columns) -> Array:
        furthest = np.abs(list(self._offsets(events).values())).max(axis=0)
        return np.where(furthest > _ROUNDING, furthest, 0)

    def dependent(self, present: Collection[str]) -> list[str]:
        return list(self.columns)

    def completed(self, events: Columns) -> dict[str, Array]:
        """Return the momenta in the parent's frame, with rounded energies made exact."""
        vectors = self.geometry.vectors(events)
        exact = self.geometry.energies(vectors)
        near = (np.abs(exact - vectors[:, 0]) <= _ROUNDING).all(axis=0)
        vectors[:, 0] = exact
        # An event with a wrong energy stays as it is, for `overshoot` to find.
        moved = at_rest(vectors)
        return self.geometry.as_columns(
            moved if near.all() else np.where(near, moved, self.geometry.vectors(events))
        )

    def check_sample(self, sample: str, table: Table, events: Columns) -> None:
        geometry, vectors = self.geometry, self.geometry.vectors(events)
        typical = {s: float(np.median(np.abs(x))) for s, x in self._offsets(events).items()}
        if (worst := next((s for s, x in typical.items() if x > _ROUNDING), None)) is None:
            return
        squares = [np.median(mass_squared(vectors, s)) for s in (worst, geometry.everyone)]
        seen, whole = np.sign(squares) * np.sqrt(np.abs(squares))
        own = [np.sqrt(abs(np.median(mass_squared(vectors, (n,))))) for n in geometry.everyone]
        if np.median(vectors[:, 0] / np.linalg.norm(vectors[:, 1:], axis=1)) < 0.99:
            remedy = "The energies are below the momenta. Are the components in the wrong order?"
        elif whole > 100 * geometry.masses[0]:
            remedy = (
                "The momenta look like MeV, and must be in GeV: add 'unit: MeV' to the vectors."
            )
        elif len(worst) > 1:
            remedy = (
                _CONSTRAIN
                if abs(seen / geometry.fixed[worst] - 1) < 0.1
                else "Check the order of the daughters, and the model's decay."
            )
        elif np.allclose(sorted(own), sorted(geometry.masses[1:]), 0, 5 * _ROUNDING):
            remedy = "The sample's daughters must be in the order of the model's decay."
        else:
            remedy = "Check the columns and the masses of the daughters, and the model's decay."
        who = f"daughter {worst[0]}" if len(worst) == 1 else f"the state of daughters {list(worst)}"
        spread = f", and is typically off by {typical[worst] * 1e3:.2g} MeV" * (len(worst) > 1)
        raise InputError(
            f"{'the parent' if worst == geometry.everyone else who} has a mass of "
            f"{geometry.fixed[worst]:.5g} GeV in the model. In sample '{sample}' it has about "
            f"{seen:.5g} GeV{spread}. {remedy}"
        )

    def explain_outside(self, events: Columns) -> Outside:
        # Leaving out the tails of a resolution would be a cut that nobody has asked for.
        many = np.mean(self.overshoot(events) > 0) > 0.05
        remedy = "" if many else " 'outside: drop' in a fit leaves such events out."
        return Outside("GeV", _CONSTRAIN + remedy, bool(many))

    def mirrored(self, events: Columns) -> Columns:
        return {name: events[name] * (1 if name[-1] == "e" else -1) for name in self.columns}

    def defined(self, name: str) -> Node | None:
        stem, _, rank = name.rpartition("_")
        if rank in ("low", "high"):
            own = (n for v, r, n in mass_axes(self.geometry) if (name_of(v), r) == (stem, rank))
            return next(own, None)
        return mass_or_angle(name, len(self.geometry.everyone))

    def label(self, variable: str) -> str:
        if self.defined(variable) is None:
            return variable
        stem, _, rank = variable.rpartition("_")
        if rank in ("low", "high"):
            return label_of(stem, self.geometry.names).replace(" [", f" {rank} [")
        return label_of(variable, self.geometry.names)

    @property
    def features(self) -> dict[str, Node]:
        masses = {f"{name_of(v)}_{r}".rstrip("_"): n for v, r, n in mass_axes(self.geometry)}
        topologies = self.topologies or self.geometry.topologies()[:1]
        angles = {name_of(v): n for v, n in angle_axes(self.geometry, topologies, self.oriented)}
        return masses | angles

    def sorted_columns(self, events: Columns) -> list[Array]:
        return [values_of(node, events) for node in self.features.values()]

    def axes(self, domain: Domain) -> tuple[list[PlotAxis], list[PlotAxis]]:
        found = [PlotAxis(n, self.label(n), x, domain.extent(x)) for n, x in self.features.items()]
        return found, found[:2] if len(found) > 1 else []
