"""Turns the outcomes of variations into the shifts of each result, and into a step's outcome."""

from collections.abc import Mapping, Sequence

import numpy as np

from zemach.parameters.outcome import Outcome
from zemach.studies.systematics.record import (
    Shifts,
    SourceEntry,
    SourceOutcome,
    SourceRecord,
    SourceState,
)
from zemach.studies.variations import Variation, VariationRunner, Varied

_MOST_PROBLEMS = 4


def shifts_under(
    runner: VariationRunner, variations: Sequence[Variation], results: Sequence[Varied]
) -> Shifts:
    """Return the shifts from the nominal results, given the outcomes of these variations."""
    found = Shifts({}, [])
    for index, (variation, varied) in enumerate(zip(variations, results, strict=True)):
        failed = {
            step: each.record["problems"] for step, each in varied.items() if not each.trusted
        }
        problems = [f"{step}: {problem}" for step, each in failed.items() for problem in each]
        found.variations.append({"label": variation.label, "problems": problems[:1]})
        for step, outcome in varied.items():
            nominal = runner.outcome(step)
            for name in nominal.state.get("varying", nominal.values):
                row = found.by_result.setdefault(name, [0.0] * len(variations))
                there = outcome.values.get(name) if step not in failed else None
                row[index] = there.value - nominal.values[name].value if there else np.nan
    return found


def source_entry(kind: str, combine: str, group: str, shifts: Shifts) -> SourceEntry:
    """Return a source's entry in results.json."""
    return SourceEntry(
        kind=kind,
        combine=combine,
        group=group,
        variations=shifts.variations,
        shifts=shifts.by_result,
    )


def source_outcome(
    entries: Mapping[str, SourceEntry], warnings: Sequence[str], state: SourceState
) -> SourceOutcome:
    """Return the outcome of a step with these sources. It is not `ok` if a variation has failed."""
    problems = [
        f"Variation '{each['label']}' is left out of '{name}'. {problem}"
        for name, entry in entries.items()
        for each in entry["variations"]
        for problem in each["problems"]
    ]
    if len(problems) > _MOST_PROBLEMS:
        shown = _MOST_PROBLEMS - 1
        problems[shown:] = [f"{len(problems) - shown} more variations are left out."]
    record = SourceRecord(ok=not problems, problems=problems, lines=dict(entries))
    return Outcome({}, record, list(warnings), state)
