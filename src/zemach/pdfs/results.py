"""Models that have results beyond their parameters, as an amplitude has its fit fractions.

Fits know such a model only through the two classes here. `ReportsResults` is its bound form, which
names the results, and `ComputesResults` is its placed form, which gives their values.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zemach.autodiff.jets import as_jet
from zemach.core.arrays import Array, Columns
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Estimate, ParameterValues, Quantity
from zemach.pdfs.base import BoundModel, Placement, Shape
from zemach.pdfs.coherence import AmplitudePair
from zemach.pdfs.factors.base import Factor
from zemach.phasespace.base import PhaseSpace


class Linearised(NamedTuple):
    """A result's value, and its gradient with the shape (parameters,)."""

    value: float
    gradient: Array


class ReportsResults(Shape):
    """The rate of a decay on its phase space, with results of its own.

    All names of results and parts start with the model's name.
    """

    phase_space: PhaseSpace
    #: FIT or FIT.CATEGORY, if it is fixed at that result. That fit has reported its results.
    borrowed: str = ""
    #: Why the data cannot determine a combination of its coefficients, and what to do. In it,
    #: `{enough}` stands for parameters that it would be enough to fix.
    flat_direction: ClassVar[str] = (
        "an overall size or phase cannot be measured. Fix one term as the reference, with "
        "'magnitude: 1, phase: 0' (one in each category that has coefficients of its own, "
        "and with no 'delta_phase')."
    )

    @abstractmethod
    def placed(self, placement: Placement) -> ComputesResults: ...

    @abstractmethod
    def results(self) -> dict[str, ResultKind]:
        """Return the names of its results, each with its kind."""

    def cp_results(self) -> dict[str, ResultKind]:
        """Return the names and kinds of the results of the decay and its conjugate together."""
        return {}

    def conjugate_results(self) -> dict[str, ResultKind]:
        """Return the names and kinds of the results that compare A with Ā on its own plot."""
        return {}

    @property
    def not_self_conjugate(self) -> str:
        """Why the parent's antiparticle has no amplitude Ā on the same plot, or else nothing."""
        return "must be a model of type 'dalitz'"

    def paired(self, conjugate: Any, placement: Placement) -> AmplitudePair:
        """Return A, and the Ā that `conjugate` gives. That is this model with its other deltas."""
        raise NotImplementedError

    @property
    def violates_cp(self) -> bool:
        """Whether it differs from its conjugate."""
        return False

    @property
    def parts(self) -> list[str]:
        """The names of the parts that the data must tell apart. Each has a result PART.fraction."""
        return []

    @property
    def coefficients(self) -> list[Quantity]:
        """Its complex coefficients. A factor that is common to all of them has no effect."""
        return []

    @property
    def shape_parameters(self) -> frozenset[int]:
        """The indices of the free parameters in the shapes that the coefficients multiply."""
        return frozenset()

    def relative_changes(self, point: ParameterValues, indices: list[int]) -> Array:
        """Return how these parameters change it, as a complex (anything, parameters).

        The data cannot determine a direction that changes all rows by the same number. By default
        the rows are d(log c)/dp for each coefficient c that is not zero.
        """
        with np.errstate(all="ignore"):
            jets = [as_jet(point[coefficient]) for coefficient in self.coefficients]
            c = np.array([jet.value for jet in jets], complex)
            slopes = np.array([[jet.first.get(i, 0) for i in indices] for jet in jets], complex)
            return slopes[c != 0] / c[c != 0, None]

    def free_waves(self, values: Mapping[str, Estimate]) -> list[str]:
        """Return the labels of its model-independent waves that float, given these results."""
        return []

    def wave_curves(self, values: Mapping[str, Estimate], prefix: str) -> dict[str, Any]:
        """Return its model-independent waves as curves, from the results under `prefix`."""
        return {}


class ComputesResults(Factor):
    """The placed form of a `ReportsResults`. Its results refer to the whole phase space."""

    model: ReportsResults

    @abstractmethod
    def results(self, point: ParameterValues) -> dict[str, Linearised]:
        """Return the values of the model's `results`, in their order."""

    def cp_results(self, conjugate: Any, point: ParameterValues) -> dict[str, Linearised]:
        """Return the values of the model's `cp_results`. `conjugate` is of the same class."""
        return {}

    def conjugate_results(self, point: ParameterValues) -> dict[str, Linearised]:
        """Return the values of the model's `conjugate_results`, in their order."""
        return {}

    def results_of_parts(self, point: ParameterValues) -> dict[str, Array]:
        """Return each of its `results` from each part of a quasi-random sample, if it uses one."""
        return {}

    def amplitudes(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        """Return each term times its coefficient, if it has any. The events are the last axis."""
        return {}

    @property
    def costly_hessian(self) -> bool:
        """Whether its exact Hessian takes so long that a fit's first steps should avoid it."""
        return False

    def randomise(self, values: Array, rng: np.random.Generator) -> None:
        """Change the parameters in `values`, of shape (parameters,), to make a random start."""

    def wave_parameters(self) -> list[Array]:
        """Return for each free wave the indices of its real and imaginary parts, as (2, knots)."""
        return []


def reporting_in(model: BoundModel) -> list[ReportsResults]:
    """Return the shapes of a model whose results this fit reports, as no earlier fit has."""
    own = {s.name: s for s in model.shapes() if isinstance(s, ReportsResults) and not s.borrowed}
    return list(own.values())
