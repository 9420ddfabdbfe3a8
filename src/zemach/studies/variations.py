"""What a study asks the workflow to run: the analysis with something changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol, TypeAlias

from pydantic import Field

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place
from zemach.fits.bound import BoundFit, FitContext
from zemach.parameters.kinds import ResultKind
from zemach.parameters.outcome import Outcome
from zemach.samples.access import SampleReader
from zemach.studies.measurements.propagation import BoundMeasurement

#: A change to the analysis file: dotted paths and their new values. A null removes the entry.
Patch = Annotated[dict[str, Any], Field(min_length=1)]
#: The outcomes of the fits and measurements that ran again, by step.
Varied: TypeAlias = dict[str, Outcome]


@dataclass(frozen=True)
class Variation:
    """One change to the analysis, and how the fits and measurements are run again under it."""

    label: str
    place: Place  # where the file asks for it
    patch: Mapping[str, Any] = field(default_factory=dict)
    #: For each `+-` input that moves, its shift in units of its error.
    inputs: Mapping[str, float] = field(default_factory=dict)
    #: The shifts of results, applied where a fit takes them as fixed numbers.
    in_fits: Mapping[str, float] = field(default_factory=dict)
    #: Whether the shifts in `in_fits` also apply where a model is used as FIT.MODEL.
    in_models: bool = False
    #: The shifts of results, applied where a measurement uses them.
    in_measurements: Mapping[str, float] = field(default_factory=dict)
    #: Those of them that are a share of the result, with that share. A limit scales the result.
    scaled: Mapping[str, float] = field(default_factory=dict)
    #: The steps that are wanted. Default: every fit and measurement.
    targets: tuple[str, ...] = ()
    #: The fits that search for their deepest minimum, each with its number of random starts. The
    #: others only follow the nominal minimum.
    searched: Mapping[str, int] = field(default_factory=dict)
    #: For a fit, values of its parameters to start from in place of the nominal result.
    origins: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    #: Whether a fit is still trusted if it has gone to another minimum than the nominal one.
    keep_jumps: bool = False


class StudyContext(FitContext, Protocol):
    """The analysis as a study sees it when it is bound."""

    def affected(self, variation: Variation) -> list[str]:
        """Return the steps of the fits and measurements that the variation makes run again.

        The study then depends on those steps. A variation that is not valid is refused.
        """

    def fit_under(self, variation: Variation, fit: str) -> BoundFit:
        """Return the fit with this name, as it is bound under the variation."""

    def written_at(self, path: str) -> Any:
        """Return what the file has at a dotted path, defaults included, or None if nothing."""

    def study(self, section: str, name: str) -> Any:
        """Return another study, and make this one depend on it."""

    def measurements_of(self, fit: str) -> list[BoundMeasurement]:
        """Return the measurements that use results of this fit, and none of a toy study."""

    def fixed_in_fits(self) -> tuple[list[str], list[str]]:
        """Return the `+-` inputs, and the results, that are fixed in a fit or an efficiency."""

    def sources(self, name: str) -> list[str]:
        """Return the sources of a result's error, without those that only share events with one."""

    def kind(self, name: str) -> ResultKind:
        """Return the kind of a result of a fit, an alternative or a measurement."""

    def input_places(self) -> dict[str, str]:
        """Return the path of every `+-` input, by its name as a source of uncertainty."""


class VariationRunner(Protocol):
    """The part of the workflow that runs a study's variations, and has the outcomes of steps."""

    def outcome(self, step: str) -> Outcome:
        """Return the outcome of a step that has run, such as `fits.NAME`."""

    def unvaried(self, step: str) -> Outcome:
        """Return a step's outcome in the analysis as it is written, also under a variation."""

    def varied(self, step: str, variations: Sequence[Variation]) -> list[Varied]:
        """Run the variations of a study's `step`, and return the outcomes under each.

        A variation that an earlier run has finished for this step is not run again.
        """

    def refit(self, fit: str, variation: Variation | None) -> tuple[BoundFit, SampleReader, Array]:
        """Return a fit that is ready to run under the variation, its events, and start values.

        The values, of shape (parameters,), are carried over from the nominal result.
        """


def described(patch: Mapping[str, Any]) -> str:
    """Return a patch as one line of `path=value` pairs. Lists and mappings are shown as "…"."""

    def value(given: Any) -> str:
        return "null" if given is None else "…" if isinstance(given, dict | list) else str(given)

    return ", ".join(f"{path}={value(given)}" for path, given in patch.items())


def unchanged(variation: Variation, what: str) -> InputError:
    """Return the error to raise for a variation whose patch changes nothing in `what`."""
    return InputError(
        f"'{described(variation.patch)}' changes nothing in {what}. Generated samples stay as they "
        "are in a study, unless the patch sets their 'generate'.",
        variation.place,
    )
