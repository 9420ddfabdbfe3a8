"""Runs a bound fit, and collects its results, its warnings and its entry in `results.json`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array, wrap
from zemach.core.errors import at
from zemach.core.messages import Safe, serious
from zemach.core.progress import Progress
from zemach.core.seeds import stream
from zemach.fits.bound import BoundFit
from zemach.fits.data import repeated_events
from zemach.fits.diagnostics.gaps import gaps
from zemach.fits.diagnostics.goodness import Goodness
from zemach.fits.diagnostics.mc_statistics import simulation_root, with_integration_errors
from zemach.fits.diagnostics.missed_peaks import check_peaks
from zemach.fits.diagnostics.mixed_sample import mixed_sample
from zemach.fits.diagnostics.review import review
from zemach.fits.influences import Minima, fit_source, with_sweight_errors
from zemach.fits.intervals.profiles import Profiles, interval_ends
from zemach.fits.problem import FitProblem, bin_counts
from zemach.fits.projections.pulls import deviance
from zemach.fits.projections.views import misfits
from zemach.fits.record import FitFigures, FitOutcome, FitRecord, FitState, MinimumRecord
from zemach.fits.results import dependence, estimates
from zemach.fits.solutions import described_solution
from zemach.inference.branches import other_branches
from zemach.inference.covariance import FitStatus, estimate_covariance
from zemach.inference.minima import Search, equivalent, minimise
from zemach.inference.smooth_start import GuessedStart
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, ParameterValues, stacked
from zemach.samples.access import SampleReader


class Refit(NamedTuple):
    """The starting point and the settings for repeating a fit under a variation."""

    start: Array
    #: The number of random starts of a full search, or None to minimise from `start` alone.
    starts: int | None
    #: The nominal results. Each phase is put within π of its nominal value, for subtracting.
    nominal: Mapping[str, Estimate]


def carried_over(fit: BoundFit, nominal: BoundFit, position: list[float]) -> Array:
    """Return the start values of a varied fit, of shape (parameters,).

    A parameter starts at its nominal result if the variation leaves its definition unchanged.
    """
    known = {
        p.name: (p.written, x) for p, x in zip(nominal.parameter_set.free, position, strict=True)
    }
    same = {
        p.name: known[p.name][1]
        for p in fit.parameter_set.free
        if known.get(p.name, [0])[0] == p.written
    }
    return fit.parameter_set.placed(same)


def run_fit(
    fit: BoundFit,
    events: SampleReader,
    minima: Minima,
    seed: int,
    progress: Progress,
    refit: Refit | None,
) -> FitOutcome:
    """Minimise a fit's NLL, check the minimum, and return the results with their errors.

    With `refit`, the fit is repeated under a variation. Then the profiles, the spreads and some of
    the checks are left out.
    """
    count = fit.spec.starts if refit is None else refit.starts
    reference_points = [ParameterValues(refit.start)] if refit else []
    with progress.task(f"preparing {fit.name}", None):
        fit_problem = FitProblem(
            fit, events, reference_points + [fit.parameter_set.start()] * (count is not None)
        )
        remarks = [
            *fit_problem.remarks(),
            *repeated_events(fit.categories, fit_problem.data, events),
        ]
    starts: list[Array | GuessedStart] = [refit.start] if refit else []
    if count is not None:
        starts += fit_problem.starts([stream(seed, "fits", fit.name, i) for i in range(count)])
    side = refit.start if refit and count is None else None
    fit_problem, found, error = fit_problem.minimised(starts, progress, side)
    status = with_sweight_errors(
        fit_problem, estimate_covariance(fit_problem.likelihood, found.best), minima
    )
    point = ParameterValues(found.best.values)
    simulation = (
        simulation_root(fit_problem, status.minimisation)
        if status.root is not None and not refit
        else None
    )
    values = estimates(fit, fit_problem.results, status, simulation)
    rough = list[str]()
    if status.root is not None and not refit:
        values, rough = with_integration_errors(fit_problem, status, values)
    varying = [n for n, e in values.items() if e.shifts or n in fit.derived_names]
    problems, warnings, figures = review(fit_problem, found, status, error)
    warnings += rough
    if count is not None and not fit.spec.solution:
        warnings += check_peaks(fit_problem, status)
        warnings += gaps(fit_problem, point) if found.best.nll.finite else []
    for name in fit.spec.goodness if count is not None and found.best.nll.finite else ():
        test = Goodness(name, fit_problem, point)
        numbers, figures.setdefault("goodness", {})[name], doubts = test.written(
            test.score(fit_problem.data, point)
        )
        values, warnings = values | numbers, [*warnings, *doubts]
    if fit.spec.mixed_sample and count is not None and found.best.nll.finite:
        with at(*fit.place, "mixed_sample"):
            numbers, doubts = mixed_sample(
                fit_problem, point, stream(seed, "fits", fit.name, "mixed")
            )
        values, warnings = values | numbers, [*warnings, *map(Safe, doubts)]
        figures["mixed_sample"] = {
            key.partition(".")[2]: each.value for key, each in numbers.items()
        }
    if refit is None:
        figures |= _wave_curves(fit, values)
        warnings += _lone_start(fit, values)
        if others := other_branches(fit_problem.likelihood, found.best):
            figures["equivalent"] = others
        if fit.spec.solution:
            figures["solution"], moved = described_solution(
                fit.spec, fit.rivals, float(found.best.nll.value), fit_problem.likelihood.unit
            )
            problems += moved
        if fit.parameter_set.free and not problems:
            warnings += map(Safe, misfits(fit_problem, point))
        values |= _spreads(fit_problem, status, stream(seed, "fits", fit.name, "draws"))
        profiles = Profiles(fit_problem, status, progress)
        figures |= _profiled(fit_problem, profiles, values)
        problems, warnings = problems + profiles.problems, warnings + profiles.warnings
    named = {f"{fit.name}.{name}": value for name, value in values.items()}
    phases = [f"{fit.name}.{name}" for name in sorted(fit_problem.phases)]
    for name in phases if refit else ():
        if refit and name in refit.nominal:
            near = refit.nominal[name].value
            named[name] = replace(named[name], value=near + float(wrap(named[name].value - near)))
    free = [f"{fit.name}.{parameter.name}" for parameter in fit.parameter_set.free]
    shifts, _ = stacked([named[name] for name in free])
    record: FitRecord = {
        "ok": not problems,
        "problems": problems,
        "nll": float(found.best.nll.value),
        "free": free,
        "covariance": None if status.root is None else (shifts @ shifts.T).tolist(),
        "data": _described(fit_problem, point),
        "minima": _minima(found, free),
        "failed_starts": sum(not minimisation.converged for minimisation in found.minimisations),
        **figures,
    }
    state: FitState = {
        "position": found.best.values.tolist(),
        "phases": phases,
        "varying": [f"{fit.name}.{name}" for name in varying],
        "dof": len(free) - len(fit.parameter_set.constrained),
        "unit": fit_problem.likelihood.unit,
        "size": fit_problem.likelihood.size,
        "basis": _basis(fit_problem),
        "ran_away": found.ran_away,
        "depends": dependence(fit_problem.results, status) if count is not None else {},
    }
    warnings = [*fit.warnings, *events.warnings, *remarks, *warnings]
    has_errors = status.root is not None and free
    sources = {f"fits.{fit.name}": fit_source(fit_problem, status)} if has_errors else {}
    return Outcome(named, record, list(dict.fromkeys(warnings)), state, sources)


def _wave_curves(fit: BoundFit, values: Mapping[str, Estimate]) -> FitFigures:
    """Return the curves of the fit's model-independent waves for `results.json`, if it has any."""
    found = {
        name: curve
        for category in fit.categories
        for model in category.decay_models
        for name, curve in model.wave_curves(values, category.name).items()
    }
    return {"waves": found} if found else {}


def _lone_start(fit: BoundFit, values: Mapping[str, Estimate]) -> list[str]:
    """Warn if a free wave had only one start. Its false minima pass every check of a single fit."""
    free = [w for c in fit.categories for model in c.decay_models for w in model.free_waves(values)]
    if fit.spec.starts or fit.spec.solution or not free:
        return []
    return [
        Safe(
            serious(
                f"The wave '{free[0]}' was fitted from one start. A free wave has several minima, "
                "each with plausible errors: add 'starts: 10' to the fit."
            )
        )
    ]


def _profiled(
    fit_problem: FitProblem, profiles: Profiles, values: dict[str, Estimate]
) -> FitFigures:
    """Add the profile intervals to `values`, and return the scans and the contours."""
    fit = fit_problem.fit
    for name in fit.spec.intervals:
        interval = partial(
            profiles.interval, name, fit_problem.results[name], name in fit_problem.phases
        )
        values[name] = replace(values[name], interval=interval(1))
        values |= interval_ends(name, fit.spec.levels, interval)
    scans = {
        f"{fit.name}.{name}": profiles.scan(
            name, fit_problem.results[name], targets, name in fit_problem.phases
        )
        for name, targets in fit.scans.items()
    }
    figures: FitFigures = {"scans": scans} if scans else {}
    for label, spec in fit.spec.contours.items():
        if contours := profiles.contours(label, spec):
            figures.setdefault("contours", {})[label] = contours
    return figures


def _spreads(
    fit_problem: FitProblem, status: FitStatus, rng: np.random.Generator
) -> dict[str, Estimate]:
    """Return half the central 68% interval of each fit fraction, over draws from the covariance."""
    names, minimisation = fit_problem.fit.spreads, status.minimisation
    if status.root is None or not names:
        return dict.fromkeys(names, Estimate(np.nan))
    drawn = []
    for noise in rng.normal(size=(fit_problem.fit.spec.draws, status.root.shape[1])):
        with minimisation.coordinates.plain_point(
            minimisation.x + status.root @ noise
        ).scratch() as point:
            drawn.append([fit_problem.results[name](point).value for name in names.values()])
    low, high = np.nanquantile(drawn, [0.158655, 0.841345], axis=0)
    return {name: Estimate(float(half)) for name, half in zip(names, (high - low) / 2, strict=True)}


def _basis(fit_problem: FitProblem) -> list[Any]:
    """Return a summary of the data, which two fits must share for their NLL to be comparable."""
    found = []
    for density, data in zip(fit_problem.densities, fit_problem.data, strict=True):
        accepted = next((pdf.accepted for pdf in density.normalised_pdfs() if pdf.accepted), None)
        moments = [
            {name: float(column @ weights) for name, column in columns.items()}
            for columns, weights in ((data.columns, data.weights), *filter(None, [accepted]))
        ]
        found.append([moments, density.extended, [edges.tolist() for edges in data.edges or []]])
    return found


def at_minimum(
    fit: BoundFit, events: SampleReader, position: list[float], minima: Minima
) -> tuple[FitProblem, FitStatus]:
    """Return the fit problem and the status of a finished fit, set up again at its minimum."""
    values = np.array(position, dtype=float)
    fit_problem = FitProblem(fit, events, [ParameterValues(values)])
    status = estimate_covariance(fit_problem.likelihood, minimise(fit_problem.likelihood, values))
    return fit_problem, with_sweight_errors(fit_problem, status, minima)


def _other_minimum(
    fit_problem: FitProblem, status: FitStatus, values: Mapping[str, float]
) -> float | None:
    """Minimise the nominal NLL from the values where a variation ended, and compare the minima.

    Return the NLL of the new minimum minus that of the nominal one. Return None if they are the
    same minimum, or if the minimisation does not converge.
    """
    parameter_set, home = fit_problem.fit.parameter_set, status.minimisation
    start = dict(zip((p.name for p in parameter_set.free), home.values, strict=True)) | dict(values)
    minimisation = minimise(fit_problem.likelihood, parameter_set.placed(start), fallback=False)
    if not minimisation.converged or equivalent(fit_problem.likelihood, home, minimisation):
        return None
    return float(minimisation.nll.value - home.nll.value)


def jump_problem(
    nominal: FitOutcome, varied: FitOutcome, minimum: Callable[[], tuple[FitProblem, FitStatus]]
) -> str | None:
    """Return a message if a refit has jumped to another minimum than the nominal one, else None.

    `minimum` sets the nominal fit up again. That is needed only if a parameter has moved far.
    """
    both = [name for name in varied.record["free"] if name in nominal.record["free"]]
    pairs = [(varied.values[name].value, nominal.values[name]) for name in both]
    if not nominal.trusted or all(
        abs(x - before.value) < (before.stat or 0) for x, before in pairs
    ):
        return None
    ended = dict(zip(varied.record["free"], varied.state["position"], strict=True))
    with np.errstate(all="ignore"):
        above = _other_minimum(*minimum(), {n.partition(".")[2]: ended[n] for n in both})
    if above is None:
        return None
    return (
        f"It has gone to another minimum, which in the nominal fit lies at {above:+.2f} in "
        "NLL. If that is meant, write 'keep_jumps: true'."
    )


def _described(fit_problem: FitProblem, point: ParameterValues) -> list[dict[str, Any]]:
    """Return each category's sample and numbers of events, for the `data` of `results.json`."""
    found = []
    for category, data, binned in zip(
        fit_problem.fit.categories, fit_problem.data, fit_problem.binned, strict=True
    ):
        events = (
            len(data.weights)
            if data.weighted and not category.counts
            else round(float(data.weights.sum()))
        )
        entry = {
            "category": category.name,
            "sample": category.data,
            "events": events,
            **data.left_out,
        }
        if binned is not None:
            entry["bins"] = len(binned.present)
        if (
            binned is not None
            and not data.weighted
            and not fit_problem.fit.spec.template_statistics
        ):
            seen, expected = bin_counts(binned, data)[0], binned.contents(point)
            expected = expected if category.mixture.extended else expected * seen.sum()
            entry["deviance"] = float(deviance(seen, expected).sum())
        found.append(entry)
    return found


def _minima(found: Search, names: list[str]) -> list[MinimumRecord]:
    return [
        {
            "nll": float(minimum.minimisation.nll.value),
            "given_start": 0 in minimum.starts,
            "random_starts": sum(index > 0 for index in minimum.starts),
            "mirror": minimum.mirror,
            "values": dict(zip(names, minimum.minimisation.values.tolist(), strict=True)),
        }
        for minimum in found.minima
    ]
