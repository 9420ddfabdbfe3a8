"""The numbers behind the report's plots. They are cached apart from the steps that they show."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from zemach.core.errors import InputError, at, suggestion
from zemach.core.specs import written
from zemach.studies.outcome import Outcome
from zemach.studies.projections import project
from zemach.workflow.keys import digest
from zemach.workflow.plan import Plan
from zemach.workflow.runner import Runner


def check_overlays(plan: Plan) -> None:
    for fit, spec in plan.analysis.fits.items():
        valid = [name for name, a in plan.analysis.alternatives.items() if a.fit == fit and a.set]
        for key, name in ((key, name) for key, plot in spec.plots.items() for name in plot.overlay):
            if name not in valid:
                cause = (
                    f"this fit has no alternative '{name}' with a 'set'.{suggestion(name, valid)}"
                )
                raise InputError(cause, ("fits", fit, "plots", key, "overlay"))


def _overlays(runner: Runner, fit: str) -> dict[str, list[str]]:
    """For each alternative that has run, the plots that show it."""
    found: dict[str, list[str]] = {}
    for key, plot in runner.plan.analysis.fits[fit].plots.items():
        for name in plot.overlay:
            if f"alternatives.{name}" in runner.outcomes:
                found.setdefault(name, []).append(key)
    return found


def projections_key(runner: Runner, fit: str) -> str:
    steps = [f"fits.{fit}", *(f"alternatives.{name}" for name in _overlays(runner, fit))]
    return digest(
        [
            [runner.plan.steps[step].key for step in steps],
            written(runner.plan.analysis.fits[fit].plots),
        ]
    )


def _projected(runner: Runner, fit: str) -> Outcome:
    outcome = project(*runner.fitted(fit))
    for name, plots in _overlays(runner, fit).items():
        step: Any = runner.plan.steps[f"alternatives.{name}"].step
        if position := runner.outcomes[f"alternatives.{name}"].state["refits"][0]["position"]:
            variation = replace(step.study.planned[""], origins={fit: position})
            other = project(*runner.refit(fit, variation), only=plots)
            for ours, theirs in zip(
                outcome.record["categories"], other.record["categories"], strict=False
            ):
                curves = {(v["variable"], v.get("order")): v for v in theirs["projections"]}
                for view in ours["projections"]:
                    curve = curves.get((view["variable"], view.get("order")))
                    if curve and curve["edges"] == view["edges"]:
                        view.setdefault("overlays", {})[name] = curve["expected"]
    return outcome


def projections(runner: Runner, fit: str) -> dict[str, Any]:
    """Of a fit that has run."""
    label, key = f"projections.{fit}", projections_key(runner, fit)
    outcome = runner.cache.outcome(label, key) if runner.cache else None
    if outcome is None:
        with runner.progress.task(f"projecting {fit}", None), np.errstate(all="ignore"):
            try:
                with at("fits", fit):
                    outcome = _projected(runner, fit)
            except InputError:
                if runner.outcomes[f"fits.{fit}"].trusted:
                    raise
                outcome = Outcome(record={"categories": [], "closures": []})
        if runner.cache:
            runner.cache.put(label, key, outcome)
    return outcome.record
