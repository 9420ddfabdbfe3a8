"""The types of a fit's entry in `results.json`, and of the state that later steps read.

The entry of a fit that could not run has only `ok` and `problems`.
"""

from typing import Any, TypeAlias, TypedDict

from zemach.parameters.outcome import Judged, Outcome


class MinimumRecord(TypedDict):
    """One of the distinct minima that the starts of a fit have reached."""

    nll: float
    given_start: bool
    random_starts: int
    #: Whether another minimum has the same NLL.
    mirror: bool
    values: dict[str, float]


class SolutionRecord(TypedDict):
    """Which minimum of another fit a fit reports, and how far it lies above the deepest in NLL."""

    of: str
    number: int
    delta_nll: float


class FitFigures(TypedDict, total=False):
    """The parts of a fit's entry in `results.json` that its checks and its optional keys add."""

    #: The largest relative error of an integral at the minimum.
    integral_error: float
    #: How far an accepted sample's fluctuations move the results, in statistical errors.
    simulation_noise: float
    #: The tests of learned maps, the χ² tests by their names, and the unbinned test.
    maps: list[dict[str, Any]]
    goodness: dict[str, dict[str, Any]]
    mixed_sample: dict[str, float]
    #: Model-independent waves as curves, and scans of the profile, by the names of the results.
    waves: dict[str, Any]
    scans: dict[str, dict[str, list[float]]]
    #: For each contour, its two results, their best values, and its levels with their lines.
    contours: dict[str, dict[str, Any]]
    solution: SolutionRecord
    #: A sentence for each other solution that is exactly as good, by a symmetry of the model.
    equivalent: list[str]


class FitRecord(Judged, FitFigures, total=False):
    """A fit's entry in results.json."""

    nll: float
    #: The full names of the free parameters, and their covariance if the fit has errors.
    free: list[str]
    covariance: list[list[float]] | None
    #: For each category, its sample and its numbers of events.
    data: list[dict[str, Any]]
    minima: list[MinimumRecord]
    failed_starts: int


class FitState(TypedDict, total=False):
    """The facts about a finished fit that later steps need."""

    #: The values of the free parameters at the minimum.
    position: list[float]
    #: The full names of the results that are angles, and of those that a variation can move.
    phases: list[str]
    varying: list[str]
    #: The number of free parameters without a constraint.
    dof: int
    #: Σw²/Σw and Σw of the fitted events.
    unit: float
    size: float
    #: What another fit must share with this one for their NLL to be compared.
    basis: list[Any]
    ran_away: bool
    #: For each result, the indices of the free parameters that it moves with.
    depends: dict[str, list[int]]


FitOutcome: TypeAlias = Outcome[FitRecord, FitState]
