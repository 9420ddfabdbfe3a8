"""All projections of a fit: those of each category, their sum, and the charge asymmetries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.messages import serious
from zemach.fits.bound import BoundFit
from zemach.fits.problem import FitProblem
from zemach.fits.projections import tags
from zemach.fits.projections.curves import centres, curves_of, running_sum
from zemach.fits.projections.projector import Projector
from zemach.fits.projections.pulls import gaussian_pulls, pulls_of, written
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import ParameterValues
from zemach.samples.access import SampleReader

_MISFIT = 3  # the χ² per bin above which the user is warned
#: The keys of a figure's numbers that hold counts, and so add up over the categories.
_COUNTS = ("components", "terms", "parts", "fine_data", "fine_expected")


def project(
    fit: BoundFit, events: SampleReader, position: Sequence[float] | Array, only: Sequence[str] = ()
) -> Outcome:
    """Return histograms of the data and of the model at these parameter values, by category.

    If `only` names some of the fit's `plots`, just those are made.
    """
    point = ParameterValues(np.array(position, dtype=float))
    fit_problem = FitProblem(fit, events, [point])
    projectors = [Projector(fit_problem, index, point) for index in range(len(fit.categories))]
    named = {p.category.name: {"category": p.category.name, **p.all(only, {})} for p in projectors}
    views = list(named.values())
    total = [_total(fit, projectors, views, only)] if len(views) > 1 or fit.spec.slices else []
    if not only:
        for index, view in enumerate(views):
            view["projections"] += tags.asymmetries(fit_problem, index, point)
        (total or views)[0]["projections"] += tags.calibrations(fit_problem, point)
    views += [_asymmetries(named[own.name], named[other.name]) for own, other in fit.pairs]
    if fit.spec.slices:
        # Slices of a range are too many to draw one by one.
        views = [*total, *(views if fit.spec.slices.bins is None else ())]
    else:
        views += [each for each in total if each["projections"] or each["planes"]]
    conjugates = [other.name for _, other in fit.pairs]
    for view in views:
        mark = {"of": view["category"], "conjugate": view["category"] in conjugates}
        for key in ("projections", "planes"):
            view[key] = [_finished(each) | mark for each in view[key]]
    for own, other in fit.pairs:
        _share_heights([named[own.name], named[other.name]])
    return Outcome(record={"categories": views, "closures": fit_problem.closures()})


def _finished(figure: dict[str, Any]) -> dict[str, Any]:
    """Return a figure's numbers with its curves, and without what only the sums need."""
    curves = {"curves": curves_of(figure)} if "parts" in figure else {}
    return {k: v for k, v in figure.items() if k not in ("parts", "noise")} | curves


def _share_heights(views: Sequence[Mapping[str, Any]]) -> None:
    """Give each projection the highest point in each bin of all these categories, as `heights`.

    The two charges are then drawn on the same scale.
    """
    for same in filter(_same_bins, _matched(views, "projections")):
        tops = [np.add(each["data"], each["errors"]) for each in same]
        for curves in (each["curves"] for each in same):
            drawn = [curves["expected"], *curves["terms"].values()]
            tops.append(np.reshape(drawn, (len(drawn), len(tops[0]), -1)).max(axis=(0, 2)))
        for each in same:
            each["heights"] = np.max(tops, axis=0).tolist()


def _matched(views: Sequence[Mapping[str, Any]], key: str) -> list[list[dict[str, Any]]]:
    """Return the figures that all these categories have, each as a list over the categories."""
    found = dict[Any, list[dict[str, Any]]]()
    for each in (each for view in views for each in view[key]):
        shown = each["variable"], each.get("order"), str(each.get("label") or each["labels"])
        found.setdefault(shown, []).append(each)
    return [same for same in found.values() if len(same) == len(views)]


def _same_bins(same: Sequence[Mapping[str, Any]]) -> bool:
    return all(each["edges"] == same[0]["edges"] for each in same)


def _extent(same: Sequence[Mapping[str, Any]]) -> tuple[float, float]:
    return min(each["extent"][0] for each in same), max(each["extent"][1] for each in same)


def _total(
    fit: BoundFit, projectors: list[Projector], views: list[dict[str, Any]], only: Sequence[str]
) -> dict[str, Any]:
    """Return the sum over the categories of each figure that all of them have.

    Categories with different ranges are projected again, on an axis that covers them all.
    """
    ranges = {
        same[0]["variable"]: _extent(same)
        for same in _matched(views, "projections")
        if not _same_bins(same) and all("parts" in each for each in same)
    }
    views = [each.all(only, ranges) for each in projectors] if ranges else views
    name = "both charges" if fit.pairs and len(views) == 2 else "all categories"
    return {"category": "all slices" if fit.spec.slices else name, "summed": True} | {
        key: [_sum(same, projectors) for same in _matched(views, key) if _same_bins(same)]
        for key in ("projections", "planes")
    }


def _added(pieces: Sequence[Any]) -> Any:
    """Return the sum of some arrays, or of mappings of them that may have different keys."""
    if not isinstance(pieces[0], Mapping):
        total = np.sum(pieces, axis=0)
        return total.tolist() if isinstance(pieces[0], list) else total
    keys = dict.fromkeys(key for each in pieces for key in each)
    return {key: _added([each[key] for each in pieces if key in each]) for key in keys}


def _sum(same: list[dict[str, Any]], projectors: list[Projector]) -> dict[str, Any]:
    """Return the sum of one figure of each category, with its pulls."""
    seen, variance, expected = (
        np.sum([np.array(each[key]) ** power for each in same], axis=0)
        for key, power in (("data", 1), ("errors", 2), ("expected", 1))
    )
    # The fluctuations of an accepted sample are the same in all categories that use it.
    spreads = dict[Any, Array]()
    for each, projector in zip(same, projectors, strict=True):
        accepted = () if "order" in each else tuple(projector.category.coverage)
        source = accepted or projector.category.name
        spreads[source] = spreads.get(source, 0) + np.sqrt(each["noise"])
    noise = np.sum(np.square(list(spreads.values())), axis=0)
    if "order" in same[0]:
        pulls = gaussian_pulls(seen, expected, noise)
    else:
        least = [each.least_variance for each in projectors if each.least_variance is not None]
        pulls = pulls_of(seen, variance, expected, noise, float(np.mean(least)) if least else None)
    counts = {k: _added([e[k] for e in same]) for k in _COUNTS if all(k in e for e in same)}
    rest = {key: value for key, value in same[0].items() if key not in _COUNTS}
    rest |= {"extent": _extent(same)} if "extent" in rest else {}
    return rest | counts | written(seen, variance, expected, pulls)


def _asymmetry(own: Any, other: Any) -> Array:
    return np.subtract(other, own) / np.add(other, own)


def _asymmetries(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Return the charge asymmetry in each bin of the projections, for all components together.

    The asymmetry is (conjugate − as written) / (conjugate + as written).
    """
    found = []
    for a, b in zip(own["projections"], other["projections"], strict=True):
        if "order" in a or a["edges"] != b["edges"]:
            continue
        seen, expected = (_asymmetry(a[key], b[key]) for key in ("data", "expected"))
        count = np.add(a["data"], b["data"])
        variance = (1 - expected**2) * (np.square(a["errors"]) + np.square(b["errors"])) / count**2
        named = {
            key: a[key] for key in ("variable", "column", "label", "edges", "selection") if key in a
        }
        numbers = written(seen, variance, expected, gaussian_pulls(seen, expected, variance))
        curve = _asymmetry(*(running_sum(each["parts"]["expected"]) for each in (a, b)))
        curves = {"x": centres(a["edges"]).tolist(), "averaged": True, "expected": curve.tolist()}
        found.append(named | numbers | {"height": "Asymmetry", "curves": curves})
    return {
        "category": f"{other['category']} against {own['category']}",
        "charges": [other["category"], own["category"]],
        "projections": found,
        "planes": [],
    }


def misfits(fit_problem: FitProblem, point: ParameterValues) -> list[str]:
    """Return a warning for each projection, outside the phase space, that the model fits badly.

    A fit can converge, with small errors, on a false minimum or with a wrong shape.
    """
    found = list[str]()
    for index, category in enumerate(fit_problem.fit.categories):
        for view in Projector(fit_problem, index, point, curves=False).flat({}):
            if view["chi2"] > _MISFIT * max(view["bins"], 10):
                where = f" in category '{category.name}'" if category.name else ""
                found.append(
                    serious(
                        f"The model does not describe '{view['variable']}'{where}: χ² is "
                        f"{view['chi2']:.0f} in {view['bins']} bins. Look at the report, and try "
                        "other starting values, 'starts', or another shape."
                    )
                )
    return found
