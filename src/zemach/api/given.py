"""Puts the events and histograms that are given in Python into an analysis."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from zemach.api import commands
from zemach.config.document import Document
from zemach.core.errors import InputError, at, suggestion
from zemach.io.arrays import GIVEN, GivenTable

#: The keys of a sample whose place the given events take.
_REPLACED = ("file", "tree", "generate")
_COMPARED = 20  # the most columns that are tried to see if two frames have the same events


def with_given(
    document: Document, samples: Mapping[str, Any], patch: Mapping[str, Any]
) -> Document:
    """Return the document with a patch applied, and with these samples in the place of files."""
    if not isinstance(samples, Mapping):
        raise InputError("'samples' maps names to events, as in samples={'data': frame}.")
    data = copy.deepcopy(document.data)
    if samples and data.get("samples") is None:
        data["samples"] = {}
    entries = data.get("samples")
    new = [name for name in samples if isinstance(entries, dict) and name not in entries]
    for name in samples if isinstance(entries, dict) else ():
        data["samples"][name] = data["samples"].get(name) or {}
    document = replace(document, data=data)
    for path, value in patch.items():
        document = document.patched(path, value, f"patch '{path}'")
    if not samples or not isinstance(document.data.get("samples"), dict):
        return document
    with document.located():
        given = {
            name: _table(name, each, document.data["samples"]) for name, each in samples.items()
        }
        for name, fit in _mappings(document.data.get("fits")).items():
            with at("fits", name):
                _name_histograms(fit, given)
        document = replace(document, given=given)
        _check_overlaps(document)
        if new:
            _refuse_unused(document, new)
    return document


def _mappings(section: Any) -> dict[str, dict[str, Any]]:
    """Return the entries of a section that are mappings. Validation refuses any others later."""
    entries = section.items() if isinstance(section, dict) else ()
    return {name: entry for name, entry in entries if isinstance(entry, dict)}


def _table(name: str, events: Any, entries: dict[str, Any]) -> GivenTable:
    """Return a given sample as a table, and make its entry read that."""
    with at("samples", name):
        if isinstance(entry := entries.setdefault(name, {}), dict):
            if source := next((key for key in ("from", "events") if key in entry), None):
                raise InputError(
                    f"it has '{source}', so it cannot be given in Python too. Give the sample that "
                    "has the 'file'."
                )
            entries[name] = {k: v for k, v in entry.items() if k not in _REPLACED} | {"file": GIVEN}
        return events if isinstance(events, GivenTable) else GivenTable(name, events)


def _name_histograms(fit: dict[str, Any], given: Mapping[str, GivenTable]) -> None:
    """Add `histogram`, and any missing `ranges`, where a fit's data are a given histogram."""
    categories = fit.get("categories")
    for label, own in categories.items() if isinstance(categories, dict) else ():
        if isinstance(own, str) and own in given and given[own].axes:
            fit["categories"][label] = {"data": own}
    for entry in () if "histogram" in fit else (fit, *_mappings(categories).values()):
        table = given.get(str(entry.get("data")))
        if not table or not table.axes or "histogram" in entry:
            continue
        if table.lacks_errors:
            raise InputError(
                f"the histogram '{entry['data']}' has lost its errors. With the storage Double, "
                "that happens when it is weighted, scaled or added. Use the storage Weight."
            )
        ranges = [each.get("ranges", {}) for each in (fit, entry)]
        if not all(isinstance(each, dict) for each in ranges):
            continue
        names, ranged = [name for name, _ in table.axes], [*{**ranges[0], **ranges[1]}]
        if not all(names := ranged if names == [""] and len(ranged) == 1 else names):
            raise InputError(
                f"give each axis of the histogram '{entry['data']}' the name of its observable, as "
                "in hist.axis.Regular(50, 5.0, 5.6, name='m')."
            )
        edges = {name: [f"{a}_low", f"{a}_high"] for name, a in zip(names, "xyz", strict=False)}
        whole = {n: x[[0, -1]].tolist() for n, (_, x) in zip(names, table.axes, strict=True)}
        entry["histogram"] = {"counts": "content", "edges": edges}
        entry["ranges"] = ranges[1] | {n: ends for n, ends in whole.items() if n not in ranged}


def _check_overlaps(document: Document) -> None:
    """Warn of two different frames that have events in common. A blind analysis refuses them."""
    steps = [document.data.get(key) for key in ("fits", "measurements")]
    if (
        sum(len(each) for each in steps if isinstance(each, dict)) < 2
        and "blind" not in document.data
    ):
        return
    for (a, one), (b, other) in combinations(document.given.items(), 2):
        if one.identity != other.identity and not (one.axes or other.axes) and _overlap(one, other):
            cause = (
                f"'{a}' and '{b}' seem to have events in common, but different frames count as "
                "independent, in errors and in blinding. Give one frame, and make the samples "
                "'from' it."
            )
            if "blind" in document.data:
                raise InputError(cause, ("samples", b))
            warnings.warn(cause, stacklevel=4)


def _overlap(one: GivenTable, other: GivenTable) -> bool:
    """Tell whether a column of both has many values in common, though its values rarely repeat."""
    common = [n for n in one.columns if n in other.columns and one.is_flat(n) and other.is_flat(n)]
    for name in common[:_COMPARED]:
        both = [one.whole(name), other.whole(name)]
        both = [x[np.isfinite(x) & (x != np.rint(x))] for x in both]  # Counters agree by chance.
        distinct = list(map(np.unique, both))
        if all(len(few) > max(0.99 * len(x), 20) for few, x in zip(distinct, both, strict=True)):
            shared = np.intersect1d(distinct[0], distinct[1], assume_unique=True)
            return len(shared) > 0.1 * min(map(len, distinct))
    return False


def _refuse_unused(document: Document, names: list[str]) -> None:
    """Refuse a sample that the file neither lists nor uses, as its name is probably misspelled."""
    plan = commands.planned(document)[0]
    used = {s for each in (plan, *plan.variants()) for p in each.steps.values() for s in p.upstream}
    for name in names:
        if f"samples.{name}" not in used:
            others = [each for each in plan.analysis.samples if each not in names]
            raise InputError(f"the analysis has no sample '{name}'.{suggestion(name, others)}")
