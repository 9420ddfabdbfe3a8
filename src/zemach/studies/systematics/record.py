"""The types of the record and the state of a step in `systematics`."""

from typing import NamedTuple, TypeAlias, TypedDict

from zemach.parameters.outcome import Judged, Outcome


class VariationRecord(TypedDict):
    """One variation of a source. It is left out of the error if it has a problem."""

    label: str
    problems: list[str]


class Shifts(NamedTuple):
    """What the variations of a source do to the results."""

    #: For each result, its value under each variation minus its nominal value. NaN does not count.
    by_result: dict[str, list[float]]
    variations: list[VariationRecord]


class SourceEntry(TypedDict, total=False):
    """A source's entry in results.json."""

    #: The key that gives its kind, such as `vary`, and how its shifts are combined into one error.
    kind: str
    combine: str
    group: str
    variations: list[VariationRecord]
    shifts: dict[str, list[float]]
    #: The automatic sources that are shown as this one.
    inputs: list[str]


class SourceRecord(Judged):
    """The record of a step in `systematics`. Only the automatic step has several entries."""

    lines: dict[str, SourceEntry]


class SourceState(TypedDict, total=False):
    """What `with_systematics` needs of a step in `systematics`, besides its record."""

    #: The automatic sources that are merged and shown under this source's name.
    gathers: list[str]
    #: The inputs whose effect on the measurements is already included in this step's shifts.
    replaces: list[str]


SourceOutcome: TypeAlias = Outcome[SourceRecord, SourceState]
