"""The generators of toys follow their density, and waste few proposals."""

import numpy as np
import pytest
from helpers import PI, PI0
from scipy import stats

from zemach.amplitudes.dalitz.phase_space import DalitzPlot
from zemach.core.errors import InputError
from zemach.expressions.parsing import parse
from zemach.phasespace.base import box_chart
from zemach.phasespace.breakpoints import breakpoints_in
from zemach.phasespace.cells import Cells
from zemach.phasespace.interval import Interval
from zemach.phasespace.sampling import RowDrawer
from zemach.phasespace.tight_envelope import TightEnvelope

LINE = Interval(("x",), (parse("0 < x < 1"),))


def envelope(function, domain=LINE, breakpoints=()):
    flat = domain.grid(breakpoints, lambda columns: np.ones((1, len(columns[domain.names[0]]))), {})
    return TightEnvelope(function, domain, flat)


def draw(source, count, seed=1):
    return source.draw(count, np.random.default_rng(seed), lambda _: None)


def test_a_point_is_in_the_cell_that_a_binary_search_gives_even_on_an_edge():
    rng = np.random.default_rng(1)
    edges = np.sort(np.concatenate([rng.uniform(-3, 5, 50), rng.normal(1, 1e-6, 50)]))
    near = [edges, np.nextafter(edges, 9), np.nextafter(edges, -9), [np.inf, -np.inf, np.nan]]
    x = np.concatenate([rng.uniform(-4, 6, 100_000), rng.normal(1, 1e-6, 1000), *near])
    cells, _ = Cells(box_chart({"x": edges})).located({"x": x})
    np.testing.assert_array_equal(cells, np.searchsorted(edges[1:-1], x, "right"))


def test_rows_drawn_by_their_odds_are_those_that_numpy_chooses():
    odds = np.random.default_rng(1).exponential(size=1000) ** 4 * (np.arange(1000) % 3 > 0)
    chosen = np.random.default_rng(2).choice(1000, 5000, p=odds / odds.sum())
    np.testing.assert_array_equal(RowDrawer(odds).draw(5000, np.random.default_rng(2)), chosen)


def test_small_toys_have_the_right_size_and_follow_the_density_in_any_position():
    source = envelope(lambda columns: columns["x"] ** 2)
    toys = np.array([draw(source, 3, seed)["x"] for seed in range(1500)])
    assert all(stats.kstest(place**3, "uniform").pvalue > 1e-3 for place in toys.T)
    assert len(draw(source, 0)["x"]) == 0


def test_a_peak_that_the_pilot_misses_is_generated_whole_and_leaves_later_toys_alone():
    heights = [0.0]
    source = envelope(lambda columns: 1 + heights[0] * (abs(columns["x"] - 0.4321) < 5e-5))
    heights[0] = 1000.0
    x = draw(source, 200_000)["x"]
    inside = abs(x - 0.4321) < 5e-5
    assert inside.mean() == pytest.approx(0.1001 / 1.1, abs=0.002)
    assert stats.kstest(x[~inside], "uniform").pvalue > 1e-3
    np.testing.assert_array_equal(draw(source, 200_000)["x"], x)


def test_crossing_narrow_peaks_with_a_veto_follow_their_density_with_few_proposals():
    domain = DalitzPlot((1.87, PI, PI, PI0)).domain().narrowed([parse("abs(s13 - 1.7) > 0.1")])
    calls = []

    def function(columns):
        calls.append(len(columns["s12"]))
        first, second = (0.004 / (1 - columns[name] - 0.004j) for name in ("s12", "s23"))
        return abs(first * (columns["s13"] - columns["s23"]) + 1j * second + 0.02) ** 2

    around = 1 + 0.002 * np.outer([-1, 1], 2.0 ** np.arange(8)).ravel()
    peaks = [breakpoints_in(name, np.sort(around)) for name in ("s12", "s23")]
    source = envelope(function, domain, peaks)
    calls.clear()
    toy = draw(source, 300_000)
    assert sum(calls) < 2.5 * 300_000
    edges = np.sort([0, 1, *around, 4])
    lines = [breakpoints_in(name, edges, hard=True) for name in ("s12", "s23")]
    columns, weights = domain.grid(lines, lambda c: function(c)[None], {}).rule()
    seen = np.histogram2d(toy["s12"], toy["s23"], edges)[0]
    mean = np.histogram2d(
        columns["s12"], columns["s23"], edges, weights=weights * function(columns)
    )[0]
    mean *= 300_000 / mean.sum()
    used = mean > 20
    assert stats.chi2.sf(((seen - mean)[used] ** 2 / mean[used]).sum(), used.sum()) > 1e-3
    assert (abs(toy["s13"] - 1.7) > 0.1).all()


@pytest.mark.parametrize(("offset", "scale", "cause"), [(-0.5, 1, "negative"), (0, 0, "zero")])
def test_a_function_that_is_no_density_is_refused(offset, scale, cause):
    with pytest.raises(InputError, match=cause):
        envelope(lambda columns: offset + scale * columns["x"])
