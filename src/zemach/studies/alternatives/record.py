"""The types of the record and the state of an alternative."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypedDict

from zemach.parameters.outcome import Judged, Outcome


class AlternativeRecord(Judged, total=False):
    """An alternative's entry in results.json."""

    fit: str
    #: For each refit, its label, its patch and how it compares with the nominal fit.
    rows: list[dict[str, Any]]
    #: The terms that a search has added.
    added: list[str]
    #: These are as in a fit's record, if the alternative has a single refit.
    free: list[str]
    data: list[dict[str, Any]]
    covariance: list[list[float]] | None


class RefitState(TypedDict):
    """One refit, as a source of systematic uncertainty or a toy study needs it."""

    label: str
    patch: Mapping[str, Any]
    #: The free parameters at its minimum, by their names without the fit's.
    position: dict[str, float]


class AlternativeState(TypedDict):
    """What later steps need of an alternative."""

    refits: list[RefitState]
    #: For each of the refit's own results, the names of the free parameters that it moves with.
    depends: dict[str, list[str]]


AlternativeOutcome: TypeAlias = Outcome[AlternativeRecord, AlternativeState]
