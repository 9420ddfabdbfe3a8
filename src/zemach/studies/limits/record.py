"""The types of a limit's entry in results.json, and of what one method finds."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from zemach.parameters.outcome import Judged

#: The expected limits, by how many standard deviations the background fluctuates upwards.
BANDS = {
    "expected_minus2": -2,
    "expected_minus1": -1,
    "expected": 0,
    "expected_plus1": 1,
    "expected_plus2": 2,
}


class NoLimitError(Exception):
    """Raised where the search for a limit has failed. Its text is the problem for the user."""


class LimitFigures(TypedDict, total=False):
    """The parts of a limit's entry that depend on the data."""

    #: The tested `values`, and at each the `observed` CLs, p-value or posterior, and any bands.
    curve: dict[str, list[float]]
    #: The error of `upper` from the finite number of toys, and the number of toys that failed.
    toy_error: float
    failed_toys: int
    #: The errors from outside the fit: one that adds to the quantity, and a relative one.
    outside: dict[str, float]


class LimitRecord(Judged, LimitFigures, total=False):
    """A limit's entry in results.json."""

    fit: str
    of: str
    #: The kind of the result that the limit is on, which sets its unit in tables.
    kind: str
    method: str
    level: float
    toys: int | None
    #: What a scan varies, under `of`, and its `values`.
    scan: dict[str, Any]


@dataclass
class Finding:
    """What a method finds for one fit."""

    #: The results, without the limit's name.
    values: dict[str, float] = field(default_factory=dict)
    figures: LimitFigures = field(default_factory=lambda: LimitFigures())
    warnings: list[str] = field(default_factory=list)
