"""Summarises the rows of a toy study as biases, pulls, coverage and p-values."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from zemach.core.arrays import Array, wrap
from zemach.core.errors import listed
from zemach.core.messages import Safe, minor, serious
from zemach.fits.problem import TOO_ROUGH
from zemach.fits.results import ROUNDING
from zemach.inference.chi2 import log_tail, significance
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, ParameterValues
from zemach.studies.toys.record import ToyOutcome, ToyRecord, ToyState
from zemach.studies.toys.study import CALIBRATED, SUMMARIES, ToyEnsemble, ToyStudy
from zemach.studies.variations import VariationRunner

#: How far a mean or a width of pulls may be off, beyond its own error, without a warning.
_TOLERATED = 0.2


def table_of(
    study: ToyStudy, ensemble: ToyEnsemble, rows: dict[int, dict[str, Any]]
) -> dict[str, Array]:
    """Return the columns of toys/NAME.parquet, each (toys,), from the rows by toy index."""

    def column(key: str, missing: Any) -> Array:
        return np.array([row.get(key, missing) for row in rows.values()])

    table = {
        "toy": np.array(list(rows)),
        "ok": column("problems", "") == "",
        "nll": column("nll", np.nan),
    }
    table |= {
        key: column(key, missing)
        for key, missing in (("problems", ""), ("negative", False), ("events", 0))
    }
    values, errors = (column(key, [np.nan] * len(study.names)).T for key in ("values", "errors"))
    for name, value, error in zip(study.names, values, errors, strict=True):
        table |= {name: value, f"{name}.stat": error}
        if name in study.followed:
            table[f"{name}.pull"] = _offsets(ensemble, name, value) / error
    scores = column("tests", [[np.nan] * 3] * len(study.tests))
    for index, test in enumerate(study.tests):
        chi2, cells, log_p = scores[:, index].T
        table |= {f"{test}.chi2": chi2, f"{test}.cells": cells, f"{test}.log_p": log_p}
    return table | ({"gain": column("gain", np.nan)} if study.rival else {})


def _offsets(ensemble: ToyEnsemble, name: str, values: Array) -> Array:
    """Return the fitted values minus the true one. Differences of phases are wrapped to ±π."""
    offsets = values - ensemble.truths[name]
    return wrap(offsets) if name in ensemble.fitter.fit_problem.phases else offsets


def summarised(
    study: ToyStudy, ensemble: ToyEnsemble, rows: list[dict[str, Any]], runner: VariationRunner
) -> ToyOutcome:
    """Return a toy study's outcome from its rows: biases, pulls, p-values and warnings."""
    table, spec = table_of(study, ensemble, dict(enumerate(rows))), study.spec
    ok, count, found = table["ok"], len(rows), dict[str, tuple[float, float]]()
    for name in study.followed:
        summary = _pulls(_offsets(ensemble, name, table[name])[ok], table[f"{name}.stat"][ok])
        found |= {f"{name}.{key}": each for key, each in zip(SUMMARIES, summary, strict=True)}
        moving = table[f"{name}.stat"] > ROUNDING * np.abs(table[name])
        if ok.any() and not moving[ok].any():  # A result without an error has no pull.
            del found[f"{name}.pull_mean"], found[f"{name}.pull_width"]
    for test in study.tests:
        seen = runner.outcome(f"fits.{spec.fit}").record["goodness"][test]
        beyond = table[f"{test}.log_p"][ok] <= log_tail(seen["chi2"], max(seen["ndf"], 1))
        summary = [_tail(beyond), *(_mean(table[f"{test}.{key}"][ok]) for key in ("chi2", "cells"))]
        found |= {f"{test}.{key}": each for key, each in zip(CALIBRATED, summary, strict=True)}
    record: ToyRecord = {
        "fit": spec.fit,
        "count": count,
        "failed": int((~ok).sum()),
        "negative": int(table["negative"].sum()),
    }
    warnings = _warnings(table, record, {row["problems"] for row in rows if row.get("safe")})
    # With any of these keys, the pulls need not follow a unit Gaussian.
    if not (spec.generate or spec.set or spec.bootstrap or study.rival):
        warnings += _odd_pulls(study, found, int(ok.sum()))
    if study.rival:
        change = (
            runner.outcome(f"alternatives.{spec.alternative}")
            .values[f"{spec.alternative}.delta_nll"]
            .value
        )
        record["alternative"] = str(spec.alternative)
        record["gain"] = change if study.alternative_is_null else -change
        # A larger model often has no errors under the null. Its NLL counts all the same.
        beyond = table["gain"][np.isfinite(table["gain"])] >= record["gain"]
        found["p_value"] = _tail(beyond)
        found["significance"] = significance(math.log(found["p_value"][0])), math.nan
        if not beyond.any():
            warnings.append(
                Safe(
                    minor("No toy gains as much as the data do, so the p-value is an upper limit.")
                )
            )
    positions = np.array([row["position"] for row in rows if not row["problems"]])
    if positions.size and (error := _error_at_extreme(ensemble, positions)) > TOO_ROUGH:
        warnings.append(
            Safe(f"In the most extreme toy an integral is accurate only to {error:.1g}.")
        )
    values = {
        f"{study.name}.{key}": Estimate(
            float(value), {f"toys.{study.name}.{key}": (float(error),)} if error >= 0 else None
        )
        for key, (value, error) in found.items()
    }
    record["truths"] = ensemble.truths
    state: ToyState = {
        "table": {key: column.tolist() for key, column in table.items()},
        "followed": study.followed,
        "tests": study.tests,
    }
    return Outcome(values, record, warnings, state)


def _warnings(table: dict[str, Array], record: ToyRecord, safe: set[str]) -> list[str]:
    """Return warnings about failed fits and negative densities.

    `safe` has those problems of the toys that tell nothing of any value.
    """
    warnings, count = list[str](), record["count"]
    if record["failed"]:
        commonest = Counter(table["problems"][~table["ok"]].tolist()).most_common(1)[0][0]
        first = ", ".join(map(str, table["toy"][~table["ok"]][:5]))
        warning = (
            f"{record['failed']:,} of {count:,} fits failed (first: toy {first}), and are left out "
            f"of the pulls, which that can bias. Most often: {commonest}"
        )
        warnings.append(Safe(warning) if commonest in safe else warning)
    if record["negative"]:
        warnings.append(
            f"In {record['negative']:,} of {count:,} toys a negative yield takes the density below "
            "zero between the events. They stay in the pulls, as leaving them out would bias those."
        )
    return warnings


def _odd_pulls(study: ToyStudy, found: dict[str, tuple[float, float]], count: int) -> list[str]:
    """Return a warning if the pulls of some results are far from a unit Gaussian."""

    def off(key: str, ideal: float) -> bool:
        value, error = found.get(key, (ideal, 0.0))
        # A few toys that happen to lie close together would claim too small an error.
        least = 1 / math.sqrt(max(count, 1) * (1 + ideal))
        return abs(value - ideal) > _TOLERATED + 3 * max(error, least)

    odd = [n for n in study.followed if off(f"{n}.pull_mean", 0) or off(f"{n}.pull_width", 1)]
    if not odd:
        return []
    return [
        Safe(
            serious(
                f"The pulls of {listed(odd, 4)} are far from a unit Gaussian, so the fit's errors "
                "do not describe those results. Use 'intervals', or a 'bias' source."
            ),
            about=[f"{name}.{key}" for name in odd for key in ("pull_mean", "pull_width")],
        )
    ]


def _mean(values: Array) -> tuple[float, float]:
    """Return the mean and its standard error, or NaN for fewer than two values."""
    return (
        (values.mean(), values.std(ddof=1) / math.sqrt(len(values)))
        if len(values) > 1
        else (math.nan,) * 2
    )


def _share(share: float, count: int) -> tuple[float, float]:
    """Return a share of `count` toys, with its binomial error."""
    return share, math.sqrt(share * (1 - share) / max(count, 1))


def _tail(beyond: Array) -> tuple[float, float]:
    """Return a p-value and its error, from whether each toy is at least as extreme as the data.

    The data count as one more toy, which makes the p-value exact and never zero.
    """
    return _share((beyond.sum() + 1) / (len(beyond) + 1), len(beyond))


def _pulls(offsets: Array, errors: Array) -> list[tuple[float, float]]:
    """Return the value and the error of each of the `SUMMARIES`, for one result."""
    if (count := len(offsets)) < 2:
        return [(math.nan,) * 2] * len(SUMMARIES)
    pulls = offsets / errors
    width = pulls.std(ddof=1)
    return [
        _mean(offsets),
        _mean(pulls),
        (width, width / math.sqrt(2 * count - 2)),
        _share((np.abs(pulls) < 1).mean(), count),
    ]


def _error_at_extreme(ensemble: ToyEnsemble, positions: Array) -> float:
    """Return the largest relative error of an integral, in the toy furthest from the mean.

    The integrals are set up for the true values, so they may be less accurate far from them.
    """
    distances = ((positions - positions.mean(axis=0)) / (positions.std(axis=0) + 1e-300)) ** 2
    return ensemble.fitter.fit_problem.error(
        ParameterValues(positions[np.argmax(distances.sum(axis=1))])
    )
