"""Fits of ROOT histograms take the errors that those store."""

import numpy as np
import pytest
import uproot
from helpers import free, gaussian, write
from uproot.writing.identify import to_TAxis, to_TH1x, to_TH2x

EDGES = {"m": np.linspace(5, 5.6, 31), "e": np.linspace(-1, 1, 5)}


def filled(axes=1):
    """Unweighted counts of a peak on a flat background."""
    rng = np.random.default_rng(3)
    m = np.concatenate([rng.normal(5.28, 0.02, 600), rng.uniform(5, 5.6, 1500)])
    points = np.column_stack([m, rng.uniform(-1, 1, len(m))])
    return np.histogramdd(points[:, :axes], list(EDGES.values())[:axes])[0]


def histogram(contents, variances):
    """A file with that TH1 or TH2, as a sample's entry."""
    axes = [
        to_TAxis(f"{name}axis", "", len(edges) - 1, edges[0], edges[-1])
        for name, edges in zip("xy"[: contents.ndim], EDGES.values(), strict=False)
    ]
    data, squares = (np.pad(each, 1).T.ravel() for each in (contents, variances))
    make, sums = (to_TH1x, 5) if contents.ndim == 1 else (to_TH2x, 8)
    with uproot.recreate("h.root") as file:
        file["h"] = make(None, "", data, *[0.0] * sums, squares, *axes)
    return {"file": "h.root", "tree": "h"}


def fit(samples, axes=1, low=5, **keys):
    edges = dict([("m", ["x_low", "x_high"]), ("e", ["y_low", "y_high"])][:axes])
    more = ["across"] * (axes - 1)
    return {
        "samples": samples,
        "models": {
            "peak": gaussian(5.28, 0.02),
            "flat": {"type": "uniform", "of": "m"},
            "across": {"type": "uniform", "of": "e"},
        },
        "fits": {
            "f": {
                "data": "data",
                "ranges": dict([("m", [low, 5.6]), ("e", [-1, 1])][:axes]),
                "histogram": {"counts": "content", "edges": edges} | keys,
                "components": {
                    "s": {"model": ["peak", *more], "yield": free(500)},
                    "b": {"model": ["flat", *more], "yield": free(1000)},
                },
            }
        },
    }


def assert_scaled(results, plain, factor):
    found, expected = results["f.s.yield"], plain["f.s.yield"]
    assert results.ok and not results.warnings
    assert found.value == pytest.approx(factor * expected.value, rel=1e-4)
    assert found.stat == pytest.approx(factor * expected.stat, rel=0.02)


@pytest.mark.parametrize("axes", [1, 2])
@pytest.mark.parametrize("weight", [10, 0.3])
def test_a_common_weight_scales_a_yield_and_its_error_alike(run, axes, weight):
    n = filled(axes)
    plain = run(**fit({"data": histogram(n, n)}, axes))
    assert_scaled(run(**fit({"data": histogram(weight * n, weight**2 * n)}, axes)), plain, weight)


def test_an_unweighted_histogram_fits_as_its_counts_do(run):
    n, edges = filled(), EDGES["m"]
    table = write("bins", content=n, x_low=edges[:-1], x_high=edges[1:])
    assert run(**fit({"data": histogram(n, n)})).values == run(**fit({"data": table})).values


def test_the_errors_follow_the_bins_through_from_cuts_and_another_name(run):
    n = filled()
    plain = run(**fit({"data": histogram(n, n)}, low=5.1))
    samples = {
        "all": histogram(10 * n, 100 * n),
        "some": {"from": "all", "cuts": {"high": "x_low > 5.09"}, "define": {"n": "content"}},
        "data": {"from": "some"},
    }
    for counts in ("content", "n"):
        assert_scaled(run(**fit(samples, low=5.1, counts=counts)), plain, 10)


def test_counts_calculated_from_a_histogram_ask_for_variances(run):
    n = filled()
    plain = run(**fit({"data": histogram(n, n)}))
    define = {"n": "10 * content", "v": "100 * error**2"}
    samples = {"all": histogram(n, n) | {"define": define}, "data": {"from": "all"}}
    assert "name that as 'variances'" in str(run(**fit(samples, counts="n")).warnings)
    assert_scaled(run(**fit(samples, counts="n", variances="v")), plain, 10)


def test_contents_without_errors_are_refused_until_they_are_called_counts(run, refusal):
    n = filled()
    plain = run(**fit({"data": histogram(n, n)}))
    samples = {"data": histogram(n, n * (np.arange(len(n)) > 1))}
    assert "no error in 2 bins" in refusal(**fit(samples))
    assert_scaled(run(**fit(samples, variances="content")), plain, 1)
