"""Intervals from toys hold the true yield as often as their level says."""

import numpy as np
import pytest
from scipy import stats
from searches import masses, search

BACKGROUND, ERROR, LEVEL = 25, 3, 0.9


def experiments(run, signal, count, toys):
    """For each experiment: whether the unified interval holds the truth, and whether CLs does."""
    rng, found = np.random.default_rng([signal, count]), []
    for _ in range(count):
        m = masses(rng.poisson(signal), rng.poisson(BACKGROUND), rng)
        measured = {"constraint": f"{rng.normal(BACKGROUND, ERROR):.3f} +- {ERROR}", "min": 0}
        sections = search(m, background=measured, level=LEVEL, toys=toys)
        sections["limits"]["unified"] = sections["limits"]["limit"] | {"method": "feldman_cousins"}
        sections["seed"] = int(rng.integers(10**9))
        if not (results := run(**sections)).ok:  # A deep deficit needs more toys, and says so.
            assert "more 'toys'" in results.to_dict()["limits"]["limit"]["problems"][0]
            results = run({"limits.limit.toys": 30 * toys}, **sections)
        assert results.ok, results.to_dict()["limits"]
        lower, upper = (results[f"unified.{end}"].value for end in ("lower", "upper"))
        found.append([lower <= signal <= upper, signal <= results["limit.upper"].value])
    return np.array(found)


@pytest.mark.parametrize(
    ("signal", "count", "toys"),
    [(5, 30, 200), *(pytest.param(s, 200, 500, marks=pytest.mark.slow) for s in (0, 3, 10))],
)
def test_unified_intervals_cover_at_their_level_and_cls_limits_at_least_that(
    run, signal, count, toys
):
    unified, cls = experiments(run, signal, count, toys).sum(axis=0)
    least, most = stats.binom.interval(0.995, count, LEVEL)
    assert least <= unified <= most and least <= cls
