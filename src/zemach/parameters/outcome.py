"""What a step leaves behind."""

from dataclasses import dataclass, field, replace
from typing import Any

from zemach.core.messages import Safe
from zemach.parameters.space import Estimate


@dataclass(frozen=True)
class Outcome:
    #: By their full names. Sources that share events are still correlated here.
    values: dict[str, Estimate] = field(default_factory=dict)
    #: The step's entry in results.json.
    record: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: What later steps need and users do not. Plain JSON, like `record`.
    state: dict[str, Any] = field(default_factory=dict)
    #: Its sources of error that consist of events, by their names in `sources_of`. Each has the
    #: `datasets` and the `samples` of those events, and what the step needs for their influence.
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Those of its warnings and problems that are `Safe`, each with the results that it is about.
    safe: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        messages = [*self.warnings, *self.record.get("problems", ())]
        marked = {str(m): list(m.about) for m in messages if isinstance(m, Safe)}
        object.__setattr__(self, "safe", self.safe | marked)

    @property
    def trusted(self) -> bool:
        return bool(self.record.get("ok", True))

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Outcome":
        """The inverse of `asdict`."""
        values = {name: Estimate(**each) for name, each in stored["values"].items()}
        return replace(cls(**stored), values=values)
