"""Fills the output folder, once every step has run."""

from __future__ import annotations

import math
from importlib import metadata
from pathlib import Path
from typing import Any

from zemach.config import yaml
from zemach.config.presentation import ReportSpec
from zemach.core.errors import InputError, at, listed, suggestion
from zemach.core.expressions import is_vector
from zemach.core.parameters import Estimate, stacked, syst_covariance
from zemach.core.scope import Scope
from zemach.core.specs import written
from zemach.core.values import Input
from zemach.core.version import FORMAT, __version__
from zemach.io import atomic, parquet
from zemach.io.base import shown
from zemach.io.files import fingerprint
from zemach.studies.budget import with_systematics
from zemach.studies.outcome import Outcome
from zemach.workflow import results
from zemach.workflow.cache import Cache
from zemach.workflow.drawings import projections, projections_key
from zemach.workflow.keys import digest
from zemach.workflow.plan import STUDIES, Plan
from zemach.workflow.runner import Runner
from zemach.workflow.view import Planned, View

_REPORT, _PROJECTIONS, _RESOLVED = "report.html", "projections.json", "analysis.resolved.yaml"
#: What stands in the record of a step that was skipped.
_NOT_RUN: dict[str, dict[str, Any]] = {
    "fits": {"nll": None, "free": [], "covariance": None, "data": [], "minima": []},
    "alternatives": {"fit": "", "rows": []},
    "systematics": {"lines": {}},
}


def _tables(plan: Plan) -> dict[str, str]:
    """The steps that leave a table of their own, by its file."""
    steps = [
        f"samples.{name}"
        for name, spec in plan.analysis.samples.items()
        if spec.generate or spec.events
    ]
    steps += [f"toys.{name}" for name in plan.analysis.toys]
    return {f"{step.replace('.', '/')}.parquet": step for step in steps}


def refuse_overwriting_inputs(plan: Plan, out: Path) -> None:
    for file, step in _tables(plan).items():
        if str((out / file).resolve()) in plan.inputs():
            raise InputError(
                f"it would be saved over {shown(out / file)}, which this analysis reads. Use "
                "another output folder.",
                tuple(step.split(".")),
            )


def content(runner: Runner, warnings: list[str]) -> dict[str, Any]:
    plan, estimates = runner.plan, dict[str, Estimate]()
    recorded = (
        "fits",
        "samples",
        "classifiers",
        "optimisations",
        "comparisons",
        "alternatives",
        "toys",
    )
    sections: dict[str, dict[str, Any]] = {section: {} for section in recorded}
    warnings, sources = list(warnings), dict[str, Outcome]()
    for step in plan.names:
        section, _, name = step.partition(".")
        outcome = runner.outcomes.get(step)
        if step in runner.skipped:
            warnings.append(f"{step}: {runner.skipped[step]}")
            if section in _NOT_RUN:
                outcome = Outcome(
                    record={"ok": False, "problems": [runner.skipped[step]], **_NOT_RUN[section]}
                )
        if outcome is None:
            continue
        warnings += [f"{step}: {warning}" for warning in outcome.warnings]
        if section in sections:
            sections[section][name] = outcome.record
        elif section == "systematics":
            sources[name] = outcome
        for key, estimate in outcome.values.items():
            if math.isfinite(estimate.value):
                estimates[key] = estimate
            else:
                warnings.append(f"{step}: '{key}' is not a number, and is left out.")
    estimates, lines, remarks = with_systematics(estimates, list(sources.values()))
    not_run = [s for s in plan.names if s not in runner.outcomes and s not in runner.skipped]
    waiting = [step for step in not_run if step.startswith("systematics.")]
    if waiting and any(sections["fits"]):
        warnings.append(
            "systematics: Not all have run, so the systematic errors lack "
            f"{listed(s[12:] for s in waiting)}."
        )
    warnings += [] if waiting else remarks
    for name, fit in sections["fits"].items():
        own = [estimates.get(free, Estimate(0)) for free in fit["free"]]
        if any(estimate.syst for estimate in own):
            sections["fits"][name] = fit | {"syst_covariance": syst_covariance(own).tolist()}
    problems = [
        f"systematics.{n}: {p}" for n, each in sources.items() for p in each.record["problems"]
    ]
    groups = {label: line["group"] for label, line in lines.items()}
    values = {name: _entry(estimate, groups) for name, estimate in estimates.items()}
    provenance = {
        "version": __version__,
        "libraries": {name: metadata.version(name) for name in ("numpy", "scipy", "particle")},
        "seed": plan.analysis.seed,
        "inputs": {p: {"bytes": s[0], "modified_ns": s[1]} for p, s in plan.inputs().items()},
        "not_run": not_run,
    }
    head = {"zemach": FORMAT, "title": plan.analysis.title, "notes": plan.analysis.notes}
    return results.strict(
        {
            **head,
            "values": values,
            **sections,
            "systematics": {"ok": not problems, "problems": problems, "sources": lines},
            "measurements": _measurements(runner, estimates),
            "report": presentation(plan),
            "warnings": warnings,
            "provenance": provenance,
        }
    )


def _entry(estimate: Estimate, groups: dict[str, str]) -> dict[str, Any]:
    syst = {source: math.hypot(*moves) for source, moves in estimate.syst.items()}
    rounding = 1e-12 * max(abs(estimate.value), estimate.stat or 0)  # of a source that cancels
    syst = {source: size * (size > rounding) for source, size in syst.items()}
    totals = dict[str, float]()
    for source, size in syst.items():
        group = groups.get(source, "syst")
        totals[group] = math.hypot(totals.get(group, 0), size)
    entry: dict[str, Any] = {"value": estimate.value, "stat": estimate.stat, "syst": syst or None}
    entry |= {"groups": totals if set(totals) - {"syst"} else None, "interval": estimate.interval}
    return {key: value for key, value in entry.items() if value is not None}


def presentation(plan: Plan) -> dict[str, Any]:
    """The `report` section in numbers. Refuses a name that is not a result's."""
    spec, view, published = plan.analysis.report or ReportSpec(), View(plan, Planned("report")), {}
    for title, rows in spec.published.items():
        published[title] = table = dict[str, Any]()
        for name, given in rows.items():
            with at("report", "published", title, name):
                view.result(name)
                value, error = (
                    Scope(view).input(given)
                    if isinstance(given, Input)
                    else (Scope(view).number(given), 0)
                )
            table[name] = {"value": value} | ({"stat": error} if error else {})
    known = [*plan.analysis.systematics, *view.input_places(), *plan.analysis.measurements]
    for title, budget in spec.systematics.items():
        with at("report", "systematics", title):
            for name in budget.results:
                view.result(name)
            for name in budget.sources:
                if name not in known and name.partition(".")[0] not in plan.analysis.fits:
                    raise InputError(f"there is no source '{name}'.{suggestion(name, known)}")
    return {"published": published, "systematics": written(spec.systematics)}


def _measurements(runner: Runner, found: dict[str, Estimate]) -> dict[str, Any]:
    """What concerns them together."""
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
            name: each.record["scan"] for name, each in done.items() if "scan" in each.record
        },
    }


class Folder:
    """Knows which of its files are current, so that a second run writes nothing."""

    def __init__(self, out: Path, cache: Cache) -> None:
        self._out, self._cache = out, cache
        #: For each file written: what it was made from, and its fingerprint then.
        self._made: dict[str, Any] = (cache.outcome("folder", "files") or Outcome()).state

    def _current(self, file: str, key: str) -> bool:
        path = self._out / file
        return path.is_file() and self._made.get(file) == [key, fingerprint(path)[:2]]

    def fill(self, runner: Runner, whole: dict[str, Any], report: bool) -> None:
        """All that can fail is done before the first file is replaced."""
        plan, ready, keep = runner.plan, {}, set()
        for file, step in _tables(plan).items():
            if step in runner.outcomes:
                keep.add(file)
                if not self._current(file, plan.steps[step].key):
                    ready[file] = plan.steps[step].key, _saved(runner, step)
        fits = [fit for fit in plan.analysis.fits if f"fits.{fit}" in runner.outcomes]
        key = digest(
            [
                whole,
                [projections_key(runner, fit) for fit in fits],
                [plan.steps[s].key for s in runner.outcomes],
            ]
        )
        if all(self._current(file, key) for file in (_REPORT, _PROJECTIONS)):
            keep |= {_REPORT, _PROJECTIONS}
        elif report:
            from zemach.report.html import render

            drawn = projections(runner, fits)
            views = {fit: each["categories"] for fit, each in drawn.items()}
            done = [(*step.partition("."), each.state) for step, each in runner.outcomes.items()]
            extras: dict[str, Any] = {
                "closures": {fit: each["closures"] for fit, each in drawn.items()},
                "comparisons": {n: state["views"] for s, _, n, state in done if s == "comparisons"},
                "toys": {n: state["table"] for s, _, n, state in done if s == "toys"},
            }
            with runner.progress.task("drawing the report", None):
                ready[_REPORT] = key, render(whole, views, extras, runner.workers).encode()
            ready[_PROJECTIONS] = key, results.encoded(results.strict(views), indent=None)
        resolved = "# Every default and particle-table value is filled in.\n"
        atomic.write(self._out / _RESOLVED, (resolved + yaml.dump(plan.resolved())).encode())
        for file, (made_from, data) in ready.items():
            atomic.write(self._out / file, data)
            self._made[file] = [made_from, fingerprint(self._out / file)[:2]]
        atomic.write(self._out / results.FILE, results.encoded(whole))
        self._set_aside(keep | set(ready), plan)
        self._cache.put("folder", "files", Outcome(state=self._made))
        keys = {name: planned.key for name, planned in plan.steps.items()}
        keys |= {
            f"projections.{name}": projections_key(runner, name) for name in plan.analysis.fits
        }
        keys |= {f"journal.{s}": runner.journal_key(s) for s in plan.steps if s.startswith(STUDIES)}
        self._cache.prune({**keys, "folder": "files"})

    def _set_aside(self, current: set[str], plan: Plan) -> None:
        """A file of an earlier run must not pass for part of this one. It is renamed, not lost."""
        for file in {*self._made, _REPORT, _PROJECTIONS} - current:
            self._made.pop(file, None)
            path = self._out / file
            if path.is_file() and str(path.resolve()) not in plan.inputs():
                with atomic.writable(path):
                    path.replace(path.with_suffix(f".outdated{path.suffix}"))


def _saved(runner: Runner, step: str) -> bytes:
    if step.startswith("toys."):
        return parquet.encoded(runner.outcomes[step].state["table"])
    table = runner.whole(step.removeprefix("samples."))
    columns = {name: column for name, column in table.columns.items() if not is_vector(column)}
    return parquet.encoded(
        columns if table.weights is None else {**columns, "weight": table.weights}
    )
