"""The types of the record and the state of a toy study."""

from typing import Any, NotRequired, TypeAlias, TypedDict

from zemach.parameters.outcome import Outcome


class ToyRecord(TypedDict):
    """A toy study's entry in results.json."""

    fit: str
    count: int
    failed: int
    #: The number of toys whose fitted density falls below zero somewhere.
    negative: int
    #: The alternative that is tested, and by how much the larger model lowers the data's NLL.
    alternative: NotRequired[str]
    gain: NotRequired[float]
    truths: NotRequired[dict[str, float]]


class ToyState(TypedDict):
    """What later steps and the report need of a toy study."""

    #: The columns of toys/NAME.parquet.
    table: dict[str, list[Any]]
    #: The results that have pulls: their names in the table, and their names in the analysis.
    followed: dict[str, str]
    #: The χ² tests that were run on each toy.
    tests: list[str]


ToyOutcome: TypeAlias = Outcome[ToyRecord, ToyState]
