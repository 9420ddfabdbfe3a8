"""Builds the content of results.json from the outcomes of the steps."""

from __future__ import annotations

import math
from typing import Any

from zemach.core.errors import listed
from zemach.core.keys import library_versions
from zemach.core.messages import StepMessage, rank_of, serious
from zemach.core.version import FORMAT, __version__
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, stacked, syst_covariance
from zemach.studies.masks import Blinding
from zemach.studies.systematics.budget import with_systematics
from zemach.workflow.output import results
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.output.presentation import presentation
from zemach.workflow.output.redaction import redacted
from zemach.workflow.runner import Runner
from zemach.workflow.steps.limits import is_profile

#: The empty entries in the record of a step that was skipped, by section.
_NOT_RUN: dict[str, dict[str, Any]] = {
    "fits": {"nll": None, "free": [], "covariance": None, "data": [], "minima": []},
    "alternatives": {"fit": "", "rows": []},
    "systematics": {"lines": {}},
    "limits": {},
}


def results_content(runner: Runner, warnings: list[StepMessage]) -> dict[str, Any]:
    """Return the content of results.json, with systematic errors added and blinding applied.

    `warnings` are those from before the run. The warnings of the steps are added to them.
    """
    plan, estimates = runner.plan, dict[str, Estimate]()
    recorded = (
        "fits",
        "samples",
        "classifiers",
        "optimisations",
        "comparisons",
        "alternatives",
        "toys",
        "limits",
    )
    sections: dict[str, dict[str, Any]] = {section: {} for section in recorded}
    warnings, sources = list(warnings), dict[str, Outcome]()
    blinding = blinding_of(plan, runner.outcomes, runner.correlations)
    shown_steps = [step for step in plan.names if not is_profile(step)]
    for step in shown_steps:
        section, _, name = step.partition(".")
        outcome = runner.outcomes.get(step)
        if step in runner.skipped:
            why = [runner.skipped[step]]
            record = (
                {"ok": False, "problems": why, **_NOT_RUN[section]} if section in _NOT_RUN else {}
            )
            outcome = Outcome(record=record, warnings=why)
        if outcome is None:
            continue
        outcome = redacted(step, plan.steps[step].step, outcome, blinding)
        warnings += [StepMessage(step, warning) for warning in outcome.warnings]
        if section in sections and outcome.record:
            sections[section][name] = outcome.record
        elif section == "systematics":
            sources[name] = outcome
        for key, estimate in outcome.values.items():
            if math.isfinite(estimate.value):
                estimates[key] = estimate
            elif not blinding.hides(key):
                warnings.append(StepMessage(step, f"'{key}' is not a number, and is left out."))
    # Each result gets its errors by itself. A covariance needs one basis for all of its results.
    measured = {name: estimates[name] for name in plan.analysis.measurements if name in estimates}
    basis = runner.correlations.among(measured.values())
    measured = {name: basis.apply(estimate) for name, estimate in measured.items()}
    measured = with_systematics(measured, list(sources.values()))[0]
    estimates = runner.correlations.independent(estimates)
    estimates, lines, remarks = with_systematics(estimates, list(sources.values()))
    not_run = [s for s in shown_steps if s not in runner.outcomes and s not in runner.skipped]
    waiting = [step for step in not_run if step.startswith("systematics.")]
    if waiting and any(sections["fits"]):
        lacking = listed(step.removeprefix("systematics.") for step in waiting)
        text = serious(f"Not all have run, so the systematic errors lack {lacking}.")
        warnings.append(StepMessage("systematics", text))
    warnings += [] if waiting else remarks
    estimates = blinding.shown(estimates)
    for label, line in lines.items():
        shifts = {
            name: row
            for name, row in line["shifts"].items()
            if not blinding.hides(name) and name.partition(".")[0] not in plan.analysis.limits
        }
        lines[label] = line | {"shifts": shifts}
    for name, fit in sections["fits"].items():
        own = [estimates.get(free, Estimate(0)) for free in fit["free"]]
        if any(estimate.syst for estimate in own) and name not in blinding.fits:
            sections["fits"][name] = fit | {"syst_covariance": syst_covariance(own).tolist()}
    problems = [
        f"systematics.{n}: {p}" for n, each in sources.items() for p in each.record["problems"]
    ]
    groups = {label: line["group"] for label, line in lines.items()}
    values = {name: _entry(estimate, groups) for name, estimate in estimates.items()}
    provenance = {
        "version": __version__,
        "libraries": {name: library_versions()[name] for name in ("numpy", "scipy", "particle")},
        "seed": plan.analysis.seed,
        "inputs": {
            path: dict(zip(("bytes", "modified_ns"), file.fingerprint, strict=False))
            for path, file in plan.inputs().items()
        },
        "not_run": not_run,
    }
    head = {"zemach": FORMAT, "title": plan.analysis.title, "notes": plan.analysis.notes}
    whole = results.strict(
        {
            **head,
            "values": values,
            **sections,
            "systematics": {"ok": not problems, "problems": problems, "sources": lines},
            "measurements": _measurements(runner, blinding.shown(measured), blinding),
            "report": presentation(plan),
            "warnings": list(map(str, warnings)),
            "warning_ranks": [rank_of(each.text).value for each in warnings],
            "provenance": provenance,
        }
    )
    if blinding.masks:
        whole["blind"] = {
            "results": sorted(name for name in values if blinding.hides(name)),
            "withheld": sorted(blinding.withheld),
            "fits": sorted(blinding.fits),
        }
    return whole


def _entry(estimate: Estimate, groups: dict[str, str]) -> dict[str, Any]:
    """Return a result's entry under `values`, given the group of each systematic source."""
    syst = {source: math.hypot(*moves) for source, moves in estimate.syst.items()}
    # A source that cancels leaves a rounding error, which is set to zero.
    rounding = 1e-12 * max(abs(estimate.value), estimate.stat or 0)
    syst = {source: size * (size > rounding) for source, size in syst.items()}
    totals = dict[str, float]()
    for source, size in syst.items():
        group = groups.get(source, "syst")
        totals[group] = math.hypot(totals.get(group, 0), size)
    entry: dict[str, Any] = {"value": estimate.value, "stat": estimate.stat, "syst": syst or None}
    entry |= {"groups": totals if set(totals) - {"syst"} else None, "interval": estimate.interval}
    entry["kind"] = estimate.kind.value
    return {key: value for key, value in entry.items() if value is not None}


def _measurements(runner: Runner, found: dict[str, Estimate], blinding: Blinding) -> dict[str, Any]:
    """Return the names of the measurements, their covariance matrices and their scans."""
    done = {
        n: runner.outcomes[f"measurements.{n}"]
        for n in runner.plan.analysis.measurements
        if n in found
    }
    estimates = [found[name] for name in done]
    stat, _ = stacked(estimates)
    return {
        "names": list(done),
        "stat_covariance": (stat @ stat.T).tolist(),
        "syst_covariance": syst_covariance(estimates).tolist(),
        "scans": {
            name: each.record["scan"]
            for name, each in done.items()
            if "scan" in each.record and not blinding.hides(name)
        },
    }
