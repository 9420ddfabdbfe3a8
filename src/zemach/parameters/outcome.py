"""The outcome of a step: its results, its entry in `results.json` and its warnings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NotRequired, TypedDict, cast

from typing_extensions import TypeVar

from zemach.core.messages import message_from_json, message_to_json
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Estimate

Record = TypeVar("Record", bound=Mapping[str, Any], default=Any)
State = TypeVar("State", bound=Mapping[str, Any], default=Any)


class Judged(TypedDict):
    """The part of a record that says whether the step's results can be trusted."""

    ok: bool
    problems: list[str]


class ErrorSource(TypedDict):
    """A source of error that consists of events, and so may be correlated with another."""

    samples: list[str]
    #: The keys of the files and generated samples that those events come from.
    datasets: list[str]
    #: What the step needs to work out each event's influence.
    details: dict[str, Any]
    #: The name and the cache key of the step. The run adds them.
    step: NotRequired[str]
    key: NotRequired[str]
    #: For the refit of an alternative: the fit, and the patch.
    fit: NotRequired[str]
    patch: NotRequired[dict[str, Any]]


@dataclass(frozen=True)
class Outcome(Generic[Record, State]):
    """The results, record and warnings of a step. Each kind of step has its own type of record."""

    #: The results by their full names. Sources that share events are still correlated here.
    values: dict[str, Estimate] = field(default_factory=dict)
    #: The step's entry in results.json.
    record: Record = field(default_factory=lambda: cast(Record, {}))
    warnings: list[str] = field(default_factory=list)
    #: What later steps need and users do not. It is plain JSON, like `record`.
    state: State = field(default_factory=lambda: cast(State, {}))
    #: Its sources of error that consist of events, by their names in `sources_of`.
    sources: dict[str, ErrorSource] = field(default_factory=dict)

    @property
    def trusted(self) -> bool:
        """Whether the results can be trusted. They can unless the record has `ok` false."""
        return bool(self.record.get("ok", True))

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data, for the cache and the journals."""
        values = {name: vars(each) for name, each in self.values.items()}
        return _with_messages(vars(self) | {"values": values}, message_to_json)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Outcome:
        """Return the outcome that `to_json` has stored."""
        values = {
            name: replace(Estimate(**each), kind=ResultKind(each["kind"]))
            for name, each in stored["values"].items()
        }
        return replace(Outcome(**_with_messages(stored, message_from_json)), values=values)


def failed(problem: str) -> Outcome:
    """Return the outcome of a step that has no results, for this reason."""
    return Outcome(record=Judged(ok=False, problems=[problem]))


def _with_messages(data: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    record = dict(data["record"])
    if "problems" in record:
        record["problems"] = list(map(convert, record["problems"]))
    return data | {"record": record, "warnings": list(map(convert, data["warnings"]))}
