"""Fills the output folder, once every step has run."""

from __future__ import annotations

import math
from importlib import metadata
from pathlib import Path
from typing import Any

from zemach.config import yaml
from zemach.core.errors import InputError
from zemach.core.expressions import is_vector
from zemach.core.parameters import Estimate, stacked
from zemach.core.version import FORMAT, __version__
from zemach.io import atomic, parquet
from zemach.io.base import shown
from zemach.io.files import fingerprint
from zemach.studies.outcome import Outcome
from zemach.workflow import results
from zemach.workflow.cache import Cache
from zemach.workflow.plan import Plan, digest
from zemach.workflow.runner import Runner

_REPORT, _PROJECTIONS, _RESOLVED = "report.html", "projections.json", "analysis.resolved.yaml"


def _tables(plan: Plan) -> dict[str, str]:
    """The steps that leave a table of their own, by its file."""
    steps = [f"samples.{name}" for name, spec in plan.analysis.samples.items() if spec.generate]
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
    plan, values = runner.plan, {}
    sections: dict[str, dict[str, Any]] = {"fits": {}, "samples": {}, "toys": {}}
    warnings = list(warnings)
    for step in plan.names:
        section, _, name = step.partition(".")
        if step in runner.skipped:
            warnings.append(f"{step}: {runner.skipped[step]}")
            if section == "fits":
                empty: dict[str, Any] = {
                    "nll": None,
                    "free": [],
                    "covariance": None,
                    "data": [],
                    "minima": [],
                }
                sections[section][name] = {"ok": False, "problems": [runner.skipped[step]], **empty}
        if (outcome := runner.outcomes.get(step)) is None:
            continue
        warnings += [f"{step}: {warning}" for warning in outcome.warnings]
        if section in sections:
            sections[section][name] = outcome.record
        for key, estimate in outcome.values.items():
            if math.isfinite(estimate.value):
                values[key] = _entry(estimate)
            else:
                warnings.append(f"{step}: '{key}' is not a number, and is left out.")
    provenance = {
        "version": __version__,
        "libraries": {name: metadata.version(name) for name in ("numpy", "scipy", "particle")},
        "seed": plan.analysis.seed,
        "inputs": {p: {"bytes": s[0], "modified_ns": s[1]} for p, s in plan.inputs().items()},
        "not_run": [s for s in plan.names if s not in runner.outcomes and s not in runner.skipped],
    }
    head = {"zemach": FORMAT, "title": plan.analysis.title, "notes": plan.analysis.notes}
    return results.strict(
        {
            **head,
            "values": values,
            **sections,
            "measurements": _measurements(runner),
            "warnings": warnings,
            "provenance": provenance,
        }
    )


def _entry(estimate: Estimate) -> dict[str, Any]:
    syst = {source: abs(shift) for source, shift in estimate.syst.items()}
    entry = {"value": estimate.value, "stat": estimate.stat, "syst": syst or None}
    return {k: v for k, v in (entry | {"interval": estimate.interval}).items() if v is not None}


def _measurements(runner: Runner) -> dict[str, Any]:
    """What concerns them together."""
    steps = {name: f"measurements.{name}" for name in runner.plan.analysis.measurements}
    done = {name: runner.outcomes[step] for name, step in steps.items() if step in runner.outcomes}
    estimates = [outcome.values[name] for name, outcome in done.items()]
    stat, _ = stacked(estimates)
    syst, _ = stacked([Estimate(0, {s: [x] for s, x in e.syst.items()}) for e in estimates])
    return {
        "names": list(done),
        "stat_covariance": (stat @ stat.T).tolist(),
        "syst_covariance": (syst @ syst.T).tolist(),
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
        key = digest([whole, [runner.projections_key(fit) for fit in fits]])
        if all(self._current(file, key) for file in (_REPORT, _PROJECTIONS)):
            keep |= {_REPORT, _PROJECTIONS}
        elif report:
            from zemach.report.html import render

            views = {fit: runner.projections(fit).record["categories"] for fit in fits}
            with runner.progress.task("drawing the report", None):
                ready[_REPORT] = key, render(whole, views).encode()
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
        keys |= {f"projections.{name}": runner.projections_key(name) for name in plan.analysis.fits}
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
    table = runner.table(step.removeprefix("samples."))
    columns = {name: column for name, column in table.columns.items() if not is_vector(column)}
    return parquet.encoded(
        columns if table.weights is None else {**columns, "weight": table.weights}
    )
