"""Chooses the cells of a goodness-of-fit test that a refit leaves out."""

from __future__ import annotations

import numpy as np

from zemach.core.errors import InputError, Place, at, suggestion
from zemach.fits.bound import BoundFit
from zemach.fits.record import FitOutcome
from zemach.studies.alternatives.spec import LeaveOutSpec


def check_test(spec: LeaveOutSpec, fit: BoundFit, place: Place) -> None:
    """Refuse a test or a point that the fit cannot choose cells by. `place` is that of `spec`."""
    tests = fit.spec.goodness
    with at(*place):
        if spec.goodness not in tests:
            raise InputError(
                f"the fit has no test '{spec.goodness}'.{suggestion(spec.goodness, tests)}"
            )
        if len(fit.categories) > 1:
            raise InputError("cells can be left out only of a fit without categories.")
        if any(len(point) != len(tests[spec.goodness].of) for point in spec.at):
            raise InputError("each point needs a number for each variable of the test.")


def left_out(spec: LeaveOutSpec, nominal: FitOutcome, place: Place) -> list[dict[str, list[float]]]:
    """Return the cells to leave out, each as the lower and upper edge in every variable."""
    if "goodness" not in nominal.record:
        raise InputError("the fit has no result to choose cells by.")
    (view,) = nominal.record["goodness"][spec.goodness]["maps"]
    groups, edges = np.array(view["groups"]), view["edges"]
    chosen = np.array(view["pulls"], dtype=float) ** 2 > (spec.above or np.inf)
    for point in spec.at:
        cell = tuple(
            int(np.searchsorted(e, x, side="right")) - 1 for e, x in zip(edges, point, strict=True)
        )
        if not all(0 <= i < n for i, n in zip(cell, groups.shape, strict=True)) or groups[cell] < 0:
            raise InputError(f"no cell holds {point}.", (*place, "at"))
        chosen |= groups == groups[cell]
    return [
        {label: e[i : i + 2] for label, e, i in zip(view["labels"], edges, cell, strict=True)}
        for cell in np.argwhere(chosen).tolist()
    ]
