"""Takes out of a blind analysis's output all that is not known to be safe.

Each list of keys here names what stays. A key that is added to a record is withheld until it is
added here too.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from zemach.core.errors import InputError
from zemach.core.messages import Safe, Telling
from zemach.parameters.outcome import Outcome
from zemach.studies.alternatives.likelihood_ratio import COMPARISONS
from zemach.studies.masks import Blinding
from zemach.studies.toys.record import ToyState
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.runner import Runner
from zemach.workflow.steps.base import Step
from zemach.workflow.steps.fits import FitStep

_WITHHELD = "A {} is withheld, as it could give a blinded value away."
_FIT = (
    *("ok", "problems", "free", "failed_starts"),
    *("integral_error", "maps", "mixed_sample", "solution", "equivalent"),
)
_TEST = ("chi2", "ndf", "cells", "p_value")
_MAP = ("category", "labels", "outline", "edges", "groups", "pulls")
_MINIMUM = ("given_start", "random_starts", "mirror")
_ALTERNATIVE = ("fit", "ok", "problems", "free", "added")
_ROW = ("label", "patch", "ok", "goodness", "round", "decision", *COMPARISONS)
_TOYS = ("fit", "count", "failed", "alternative", "gain")
_LIMIT = ("ok", "problems", "fit", "of", "kind", "method", "level", "toys", "scan")
_LINE = ("kind", "combine", "group", "inputs")
_PLOT = (
    *("variable", "label", "labels", "column", "columns", "of", "conjugate", "title"),
    *("edges", "order", "selection", "pulls", "chi2", "bins", "outline"),
)
#: This matches a number that is not part of a word. Text in quotes is captured, to be kept.
_NUMBER = re.compile(r"('[^']*')|(?<![\w.])\d[\d,]*\.?\d*(?:e[-+]?\d+)?")


def _only(record: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key in keys}


def safe_warnings(name: str, step: Step, warnings: list[str], blinding: Blinding) -> list[str]:
    """Return a step's warnings, with one notice in place of all that are not marked as safe."""
    if isinstance(step, FitStep):  # These were made before any event was read.
        warnings = [Safe(each) if each in step.fit.warnings else each for each in warnings]
    return _messages("warning", name, warnings, blinding)


def _messages(noun: str, step: str, messages: list[str], blinding: Blinding) -> list[str]:
    if step not in blinding.steps:
        return messages

    def is_safe(message: str) -> bool:
        if not isinstance(message, Safe):
            return False
        return not any(blinding.hides(f"{step.partition('.')[2]}.{name}") for name in message.about)

    messages = [each for each in messages if not isinstance(each, Telling)]
    return list(dict.fromkeys(m if is_safe(m) else _WITHHELD.format(noun) for m in messages))


def redacted(name: str, step: Step, outcome: Outcome, blinding: Blinding) -> Outcome:
    """Return an outcome with only its safe messages and the safe part of its record.

    Its record is empty where nothing of it may be shown. Values are left to `Blinding.shown`.
    """
    if name not in blinding.steps:
        return outcome
    record, section = dict(outcome.record), name.partition(".")[0]
    if "problems" in record:
        record["problems"] = _messages("problem", name, record["problems"], blinding)
    if section == "fits":
        record = _fit(record)
    elif section == "alternatives":
        record = _only(record, _ALTERNATIVE) | {"rows": [_row(row) for row in record["rows"]]}
    elif section == "toys" and record:
        shown = [n for n in record["truths"] if not blinding.hides(f"{name[5:]}.{n}.pull_width")]
        record = _only(record, _TOYS) | {"truths": dict.fromkeys(shown)}
    elif section == "limits":
        record = _only(record, _LIMIT)
    elif section == "systematics":
        lines = {label: _line(line) for label, line in record["lines"].items()}
        record = _only(record, ("ok", "problems")) | {"lines": lines}
    else:
        record = {}
    warnings = safe_warnings(name, step, outcome.warnings, blinding)
    return replace(outcome, record=record, warnings=warnings)


def _fit(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the safe part of a fit's record.

    The NLL is withheld too, as that of an extended fit is set by its number of events.
    """
    kept: dict[str, Any] = _only(record, _FIT) | {"nll": None, "covariance": None, "data": []}
    lowest = min((each["nll"] for each in record["minima"]), default=0)
    kept["minima"] = [
        _only(each, _MINIMUM) | {"nll": each["nll"] - lowest, "values": {}}
        for each in record["minima"]
    ]
    for name, test in record.get("goodness", {}).items():
        maps: list[Any] = [_only(view, _MAP) | {"worst": []} for view in test["maps"]]
        kept.setdefault("goodness", {})[name] = _only(test, _TEST) | {"maps": maps}
    return kept


def _problems(record: Mapping[str, Any]) -> dict[str, Any]:
    return {"problems": [_WITHHELD.format("problem")] if record["problems"] else []}


def _row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return the safe part of the record of one refit of an alternative."""
    return _only(row, _ROW) | _problems(row) | {"nll": None}


def _line(line: Mapping[str, Any]) -> dict[str, Any]:
    """Return the safe part of the record of one source of systematic uncertainty."""
    variations = [{"label": each["label"]} | _problems(each) for each in line["variations"]]
    return _only(line, _LINE) | {"variations": variations, "shifts": line["shifts"]}


def pulls_only(views: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a blinded fit's projections with pulls but no counts, to show how well it fits."""
    return [
        _only(view, ("category", "summed", "charges"))
        | {key: [_only(plot, _PLOT) for plot in view[key]] for key in ("projections", "planes")}
        for view in views
    ]


def toy_columns(study: str, state: ToyState, blinding: Blinding) -> dict[str, Any]:
    """Return the columns of a toy study that may be saved and drawn."""
    table = state["table"]
    if f"toys.{study}" not in blinding.steps:
        return dict(table)
    kept = _only(table, ("toy", "ok", "gain"))
    kept["problems"] = ["" if ok else _WITHHELD.format("problem") for ok in table["ok"]]
    pulls = [name for name in state["followed"] if not blinding.hides(f"{study}.{name}.pull_mean")]
    return kept | _only(
        table, [*(f"{n}.pull" for n in pulls), *(f"{t}.chi2" for t in state["tests"])]
    )


@contextmanager
def refusals_redacted(runner: Runner) -> Iterator[None]:
    """Take the numbers out of a refusal by a step that depends on a blinded result."""
    try:
        yield
    except InputError as error:
        if runner.refusing in blinding_of(runner.plan, runner.outcomes).steps:
            cause = _NUMBER.sub(lambda match: match[1] or "…", error.cause)
            if cause != error.cause:
                error.cause = f"{cause} Numbers are withheld, as the analysis is blind."
                error.args = (error.cause,)
        raise
