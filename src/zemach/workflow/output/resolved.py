"""Writes the analysis with every default filled in, so that it gives the same numbers anywhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from zemach.config.patches import patched
from zemach.core.errors import InputError, Place, dotted
from zemach.parameters.specs import written
from zemach.workflow.plan import STUDIES, Plan


def resolved_analysis(plan: Plan) -> dict[str, Any]:
    """Return the content of analysis.resolved.yaml."""
    data = _with_files(plan)
    patches = [each["set"] for each in data.get("alternatives", {}).values() if "set" in each]
    for study in data.get("toys", {}).values():
        patches += [study[key] for key in ("generate", "set") if key in study]
    for source in data.get("systematics", {}).values():
        patches += source.get("vary", [])
    for patch, completed in [(patch, _completed(plan, data, patch)) for patch in patches]:
        patch.clear()
        patch.update(completed)
    return {key: value for key, value in data.items() if value != ""}


def _with_files(plan: Plan) -> dict[str, Any]:
    """Return the validated analysis, with the full path and the tree of each file that it reads."""
    data = written(plan.analysis)
    for place, files in plan.files.by_place().items():
        entry = reduce(getitem, place, data)
        if "file" in entry:
            entry["file"] = list(dict.fromkeys(file.written for file in files))
        if len(trees := {file.tree for file in files}) == 1 and None not in trees:
            entry["tree"] = trees.pop()
    return data


def _completed(plan: Plan, data: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """Return a patch that means in the resolved file what `patch` means in the file as written.

    Relative paths start from another folder there. And a value that was filled in, such as a
    resonance's mass, would not follow the key that the patch changes.
    """
    wanted, kept, places = _with_files(plan.patched_by(patch)), {}, []
    for path, value in patch.items():
        with suppress(InputError):  # A short form, such as `square`, has been written out.
            data, place = patched(data, path, value)
            kept[path] = value
            places.append(place)

    def is_patched(place: Place) -> bool:
        return any(place[: len(other)] == other[: len(place)] for other in places)

    def is_file(place: Place) -> bool:
        return place[2:] == ("file",) or (place[2:3], place[4:]) == (("friends",), ("file",))

    return kept | {
        dotted(place): value
        for place, value in _differences(data, wanted, ())
        if place[0] not in STUDIES and (is_file(place) or not is_patched(place))
    }


def _differences(has: Any, wanted: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """Yield each place where two documents differ, with the wanted value; None if it has none."""
    if isinstance(has, dict) and isinstance(wanted, dict):
        for key in has | wanted:
            yield from _differences(has.get(key), wanted.get(key), (*place, key))
    elif has != wanted:
        yield place, wanted
