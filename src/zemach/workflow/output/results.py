"""The results of a run, as `results.json` holds them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from zemach.core.errors import InputError, suggestion
from zemach.core.version import FORMAT

FILE, RESOLVED = "results.json", "analysis.resolved.yaml"


@dataclass(frozen=True)
class Result:
    """One result with its errors. `stat` is None if it is fixed, or if the fit gave no errors."""

    value: float
    stat: float | None = None
    #: The size of each systematic error, by its source.
    syst: Mapping[str, float] = field(default_factory=dict)
    #: The ends of the asymmetric interval, where one was asked for.
    interval: tuple[float, float] | None = None
    #: The systematic errors added in quadrature, for each group of sources. Most are in "syst".
    groups: Mapping[str, float] = field(default_factory=dict)


class Results:
    """The results of a run, as `zemach.run` and `zemach.load` return them.

    Each is found by its name: `results["mass.signal.yield"]` is a `Result`.
    """

    def __init__(self, content: dict[str, Any]) -> None:
        self._content = content

    def __getitem__(self, name: str) -> Result:
        values = self._content["values"]
        if name not in values:
            raise KeyError(f"there is no result '{name}'.{suggestion(name, values)}")
        entry = values[name]
        interval = tuple(entry["interval"]) if "interval" in entry else None
        syst = dict(entry.get("syst", {}))
        groups = dict(entry.get("groups", {"syst": math.hypot(*syst.values())} if syst else {}))
        return Result(entry["value"], entry.get("stat"), syst, interval, groups)

    def __contains__(self, name: object) -> bool:
        return name in self._content["values"]

    def __iter__(self) -> Iterator[str]:
        return iter(self._content["values"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and self._content == other._content

    def __repr__(self) -> str:
        return f"<Results: {len(self._content['values'])} values, {'ok' if self.ok else 'NOT ok'}>"

    def _repr_html_(self) -> str:
        from zemach.report.html import fragment
        from zemach.workflow.output.stored_kinds import with_kinds

        return fragment(with_kinds(self._content))

    @property
    def values(self) -> dict[str, Result]:
        """Every `Result`, by its name."""
        return {name: self[name] for name in self}

    @property
    def fits(self) -> dict[str, Any]:
        """Each fit's status, NLL, covariance and minima, as in results.json."""
        return self.to_dict()["fits"]

    @property
    def samples(self) -> dict[str, Any]:
        """Each sample's size and cut flow, as in results.json."""
        return self.to_dict()["samples"]

    @property
    def warnings(self) -> list[str]:
        """The warnings about the analysis file and from all steps, as in results.json."""
        return list(self._content["warnings"])

    @property
    def ok(self) -> bool:
        """Whether every fit can be trusted, those of alternatives, variations and limits too."""
        sections = (self._content.get(name, {}) for name in ("fits", "alternatives", "limits"))
        records = [record for section in sections for record in section.values()]
        return all(
            each["ok"] for each in (*records, self._content.get("systematics", {"ok": True}))
        )

    def to_dict(self) -> dict[str, Any]:
        """Return a copy of the whole content of results.json."""
        return json.loads(json.dumps({k: v for k, v in self._content.items() if k != "whole"}))


def load(folder: str | PathLike[str]) -> Results:
    """Return the results in an output folder. The data that they came from are not needed."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / FILE
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except ValueError:
        content = None
    if isinstance(content, dict) and content.get("zemach", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {content['zemach']}, and needs a later zemach.")
    keys = {"zemach", "values", "fits", "samples", "warnings"}
    if not isinstance(content, dict) or not keys <= set(content):
        raise InputError(f"{path} is damaged, or is not a file of zemach's results.")
    return Results(content)


def strict(data: Any) -> Any:
    """Return the data with None in place of each NaN or infinity, which JSON does not have."""
    if isinstance(data, dict):
        return {key: strict(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [strict(item) for item in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def encoded(content: Any, indent: int | None = 1) -> bytes:
    """Return the content as the UTF-8 bytes of a JSON file. It must hold no NaN or infinity."""
    return (json.dumps(content, indent=indent, allow_nan=False, ensure_ascii=False) + "\n").encode()
