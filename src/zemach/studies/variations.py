"""What a study asks the workflow to run: the analysis with something changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol, TypeAlias

from pydantic import Field

from zemach.core.arrays import Array
from zemach.core.errors import Place
from zemach.fits.bound import BoundFit, FitContext
from zemach.parameters.kinds import ResultKind
from zemach.parameters.outcome import Outcome
from zemach.samples.access import SampleReader
from zemach.studies.measurements.propagation import BoundMeasurement

#: Dotted paths and their new values; null removes.
Patch = Annotated[dict[str, Any], Field(min_length=1)]
#: The outcomes of the fits and measurements that ran again, by step.
Varied: TypeAlias = dict[str, Outcome]


@dataclass(frozen=True)
class Variation:
    label: str
    place: Place  # where the file asks for it
    patch: Mapping[str, Any] = field(default_factory=dict)
    #: `+-` inputs, and by how many of their errors they move.
    inputs: Mapping[str, float] = field(default_factory=dict)
    #: Results, and by how much they move where a fit takes them as fixed numbers.
    in_fits: Mapping[str, float] = field(default_factory=dict)
    #: Whether those also move in FIT.MODEL.
    in_models: bool = False
    #: Results, and by how much they move where a measurement uses them.
    in_measurements: Mapping[str, float] = field(default_factory=dict)
    #: The steps that are wanted. Default: every fit and measurement.
    targets: tuple[str, ...] = ()
    #: Fits that are searched in full, with so many random starts. The others only follow the
    #: nominal minimum.
    searched: Mapping[str, int] = field(default_factory=dict)
    #: For a fit, values of its parameters to start from in place of the nominal result.
    origins: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    keep_jumps: bool = False


class StudyContext(FitContext, Protocol):
    """The analysis as a study sees it when it is bound."""

    def affected(self, variation: Variation) -> list[str]:
        """The fits and measurements that it makes run again. Refuses one that makes no sense."""

    def fit_under(self, variation: Variation, fit: str) -> BoundFit: ...

    def written_at(self, path: str) -> Any:
        """What the file has there, defaults included. None: nothing."""

    def study(self, section: str, name: str) -> Any:
        """Another study, which this one comes to depend on."""

    def measurements_of(self, fit: str) -> list[BoundMeasurement]:
        """Those that use its results, and no study's."""

    def fixed_in_fits(self) -> tuple[list[str], list[str]]:
        """The `+-` inputs, and the results, that reach a fit or an efficiency as fixed numbers."""

    def sources(self, name: str) -> list[str]:
        """Return the sources of a result's error, without those that only share events with one."""

    def kind(self, name: str) -> ResultKind:
        """Return the kind of a result of a fit, an alternative or a measurement."""

    def input_places(self) -> dict[str, str]:
        """The path of every `+-` input, by the name of its line."""


class VariationRunner(Protocol):
    """What runs a study's variations."""

    def outcome(self, step: str) -> Outcome: ...

    def unvaried(self, step: str) -> Outcome:
        """Return a step's outcome in the analysis as it is written, also under a variation."""

    def varied(self, step: str, variations: Sequence[Variation]) -> list[Varied]:
        """Whatever an earlier run has done of these for this step is not done again."""

    def refit(self, fit: str, variation: Variation | None) -> tuple[BoundFit, SampleReader, Array]:
        """Ready to run, with the nominal result carried over."""


def described(patch: Mapping[str, Any]) -> str:
    def value(given: Any) -> str:
        return "null" if given is None else "…" if isinstance(given, dict | list) else str(given)

    return ", ".join(f"{path}={value(given)}" for path, given in patch.items())
