"""The checks of candidates whose momenta a sample constrains to the parent's mass."""

from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array, finite_median
from zemach.core.errors import InputError, Place
from zemach.physics import fourvectors

#: The user is warned if a candidate's energy release differs from the parent's by this factor.
_FAR = 1.5


@dataclass(frozen=True)
class ConstrainedCandidates:
    """The base of what makes a decay's columns from four-vectors.

    Its methods take the daughters' vectors in GeV, each with the shape (4, events).
    """

    #: In GeV. It is NaN if the candidates keep their own masses, and then nothing is checked.
    parent_mass: float
    place: Place

    def _release(self, vectors: list[Array]) -> Array:
        """Return each candidate's energy release, divided by that at the parent's mass."""
        with np.errstate(all="ignore"):
            rest = sum(map(fourvectors.mass, vectors))
            return (fourvectors.mass(np.sum(vectors, axis=0)) - rest) / (self.parent_mass - rest)

    def count_far(self, vectors: list[Array]) -> int:
        """Count the candidates that the constraint moves a long way."""
        release = self._release(vectors)
        return int(((release > _FAR) | (release < 1 / _FAR)).sum())

    def far_warning(self, far: int, events: int) -> str:
        """Return the warning that the constraint moves `far` of the `events` a long way."""
        return (
            f"Candidates far from the parent's mass of {self.parent_mass:g} GeV: {far:,} of "
            f"{events:,}. The constraint moves them a long way. Check the vectors' units and "
            "masses, or cut on the candidates' mass."
        )

    def checked_masses(self, vectors: list[Array], in_mev: bool) -> list[tuple[float, ...]]:
        """Refuse wrong units, and return the masses of the parent and the daughters in GeV.

        The list holds one tuple, or none if a daughter's median mass is not finite.
        """
        own = [finite_median(fourvectors.mass(v)) for v in vectors]
        typical, release = (
            finite_median(fourvectors.mass(np.sum(vectors, axis=0))),
            finite_median(self._release(vectors)),
        )
        if release > 10 or release < 0.1:
            cause = "Check the vectors' columns and masses, and the parent."
            if typical > 100 * self.parent_mass:
                cause = "The columns look like MeV: add 'unit: MeV' to the vectors."
            elif self.parent_mass > 100 * typical:
                cause = "The parent's mass must be in GeV."
            elif release < 0.1 and in_mev:
                cause = "The columns look like GeV: remove 'unit: MeV' from the vectors."
            raise InputError(
                f"the candidates' mass is about {typical:.4g} GeV, far from the parent's "
                f"{self.parent_mass:.6g} GeV. {cause}",
                self.place,
            )
        return [(self.parent_mass, *own)] if np.isfinite(own).all() else []
