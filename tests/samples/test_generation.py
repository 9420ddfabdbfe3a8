"""Generated events follow their model."""

import numpy as np
import pytest
import slow
from helpers import (
    PI,
    PI0,
    constant,
    dalitz,
    exponential,
    gaussian,
    generated,
    kkpi,
    kpipi,
    read,
    term,
)
from scipy import stats

from zemach.expressions.parsing import parse
from zemach.phasespace.breakpoints import breakpoints_in
from zemach.phasespace.interval import Interval
from zemach.phasespace.sampling import Envelope


def events(run, model, count, seed=1, **more):
    run(seed=seed, samples={"toy": generated("a", count, **more)}, models={"a": model})
    return read(run.out / "samples/toy.parquet")


@pytest.mark.parametrize("model", [kkpi(), kpipi()])
def test_events_follow_the_model(run, model):
    toy = events(run, model, 100_000)
    s12, s13, weights = slow.grid(model["masses"], 1000)
    weights = weights * slow.intensity(model, s12, s13)
    # Bins on a slant, so that the grid's rows of nodes do not beat against their edges.
    edges = [np.linspace(1, 5, 13), np.linspace(-3, 3, 13)]
    seen = np.histogram2d(toy["s12"] + toy["s13"], toy["s12"] - toy["s13"], edges)[0]
    expected = np.histogram2d(s12 + s13, s12 - s13, edges, weights=weights)[0] * 1e5 / weights.sum()
    used = expected > 20
    assert stats.chi2.sf(((seen - expected)[used] ** 2 / expected[used]).sum(), used.sum()) > 1e-3


@pytest.mark.parametrize("pair", [(1, 2), (1, 3), (2, 3)])
def test_generation_does_not_flatten_a_narrow_peak(run, pair):
    mass, width = 3.4147, 0.001
    model = dalitz(
        "B0 -> pi+ pi- pi0",
        (5.28, PI, PI, PI0),
        {"peak": term(pair, 0, mass, width), "flat": constant(1e-9)},
    )
    m = np.sqrt(events(run, model, 30_000)[f"s{pair[0]}{pair[1]}"])
    assert stats.kstest(m, stats.cauchy(mass, width / 2).cdf).pvalue > 1e-3


def test_a_peak_that_the_envelope_misses_at_first_is_still_generated_whole():
    line = Interval(("x",), (parse("0 < x < 1"),))
    grid = line.grid([breakpoints_in("x", [])], lambda columns: np.ones((1, len(columns["x"]))), {})
    spike = lambda columns: 1 + 1000.0 * (abs(columns["x"] - 0.4321) < 5e-5)  # noqa: E731
    x = Envelope(spike, line, grid).draw(200_000, np.random.default_rng(1), lambda _: None)["x"]
    assert np.mean(abs(x - 0.4321) < 5e-5) == pytest.approx(0.1001 / 1.1, abs=0.003)


def test_four_momenta_give_the_invariants_and_are_isotropic(run):
    model = kkpi()
    toy = events(run, model, 5000)
    p = [np.array([toy[f"p{i}_{k}"] for k in ("e", "px", "py", "pz")]) for i in (1, 2, 3)]
    square = lambda v: v[0] ** 2 - (v[1:] ** 2).sum(axis=0)  # noqa: E731
    np.testing.assert_allclose(
        sum(p).T, np.tile([model["masses"][0], 0, 0, 0], (5000, 1)), atol=1e-9
    )
    for vector, mass in zip(p, model["masses"][1:], strict=True):
        np.testing.assert_allclose(square(vector), mass**2, atol=1e-8)
    np.testing.assert_allclose(square(p[0] + p[2]), toy["s13"], atol=1e-8)
    normal = np.cross(p[0][1:], p[1][1:], axis=0)
    for direction in (p[0][1:], normal):
        assert (
            stats.kstest(
                direction[2] / np.linalg.norm(direction, axis=0), "uniform", (-1, 2)
            ).pvalue
            > 1e-3
        )


@pytest.mark.parametrize(
    ("model", "ranges", "truth"),
    [
        (gaussian(5280, 20), {}, stats.norm(5280, 20)),
        (gaussian(0, 1), {"m": [6, 9]}, stats.truncnorm(6, 9)),
        (gaussian(0.5, 1e-5), {"m": [0, 1]}, stats.norm(0.5, 1e-5)),
        (exponential(-1), {"m": [5000, 5003]}, stats.truncexpon(3, 5000)),
    ],
)
def test_shapes_generate_their_distribution(run, model, ranges, truth):
    assert stats.kstest(events(run, model, 20_000, ranges=ranges)["m"], truth.cdf).pvalue > 1e-3


def test_a_mixture_with_yields_draws_poisson_counts_and_labels_its_events(run):
    components = {"a": {"model": "left", "yield": 40}, "b": {"model": "right", "yield": 10}}
    models = {
        "left": gaussian(-50, 1),
        "right": gaussian(50, 1),
        "both": {"type": "sum", "components": components},
    }
    samples = {f"toy{i}": {"generate": {"model": "both"}} for i in range(60)}
    counts = [sample["events"] for sample in run(samples=samples, models=models).samples.values()]
    assert np.mean(counts) == pytest.approx(50, abs=3)
    assert np.var(counts) == pytest.approx(50, rel=0.5)
    toy = read(run.out / "samples/toy0.parquet")
    np.testing.assert_array_equal(toy["component"], np.where(toy["m"] < 0, 1, 2))


def test_the_seed_and_the_samples_name_alone_decide_the_events(run):
    first = events(run, gaussian(0, 1), 100)["m"]
    run(
        samples={"other": generated("a", 7), "toy": generated("a", 100)},
        models={"a": gaussian(0, 1)},
    )
    np.testing.assert_array_equal(read(run.out / "samples/toy.parquet")["m"], first)
    assert not np.isin(events(run, gaussian(0, 1), 100, seed=2)["m"], first).any()
