"""Log-normal, Poisson, asymmetric and correlated constraints."""

import numpy as np
import pytest
from helpers import assert_derivatives, fit_problem, free, gaussian, pull, read, write
from scipy import optimize, stats
from searches import counting

FORMS = {
    "lognormal": {"constraint": "2 +- 0.6", "distribution": "lognormal"},
    "poisson": {"constraint": 9, "distribution": "poisson"},
    "asymmetric": {"constraint": "2 +0.6 -0.3"},
}


def known_only_by(value, **fit):
    """A count with a free yield, which then says nothing about `x`."""
    sections = counting(400, "x", signal=free(300), fit=fit)
    return sections | {"parameters": {"x": value}, "limits": {}}


def poisson_ends(count):
    def rise(mean):
        return stats.poisson.logpmf(count, count) - stats.poisson.logpmf(count, mean) - 0.5

    return optimize.brentq(rise, 1e-3, count), optimize.brentq(rise, count, 5 * count)


@pytest.mark.parametrize(
    ("value", "centre", "ends"),
    [
        (FORMS["lognormal"], 2, (2 / 1.3, 2 * 1.3)),
        (FORMS["poisson"], 9, poisson_ends(9)),
        (FORMS["asymmetric"], 2, (1.7, 2.6)),
        ({"constraint": "2 -0.6/+0.3"}, 2, (1.4, 2.3)),
        ({"constraint": "(2 +0.6 −0.3) * 1e1"}, 20, (17, 26)),
        ({"constraint": "2 +0.3 -0.3"}, 2, (1.7, 2.3)),
    ],
)
def test_a_value_that_only_its_constraint_knows_has_the_constraints_interval(
    run, value, centre, ends
):
    x = run(**known_only_by(value, intervals="x"))["fit.x"]
    assert x.value == pytest.approx(centre, rel=1e-3)
    assert x.interval == pytest.approx(ends, rel=2e-3)


@pytest.mark.parametrize("form", FORMS)
def test_each_constraint_has_exact_derivatives(form):
    assert_derivatives(fit_problem(**known_only_by(FORMS[form] | {"start": 3.1})).likelihood)


def test_a_poisson_constraint_gives_the_significance_of_li_and_ma(run):
    on, off, share = 17, 30, 0.25
    sections = counting(on, f"{share} * off")
    sections["parameters"] = {"off": {"constraint": off, "distribution": "poisson"}}
    total = (on + off) / (1 + share)
    expected = np.sqrt(2 * (on * np.log(on / (share * total)) + off * np.log(off / total)))
    results = run(**sections)
    assert results["limit.significance"].value == pytest.approx(expected, rel=1e-3)
    assert results["fit.signal.yield"].stat == pytest.approx(np.sqrt(on + share**2 * off), 1e-3)


def test_an_empty_sideband_is_a_poisson_constraint_too(run):
    sections = counting(0, "0.5 * off", method="bayesian")
    sections["parameters"] = {"off": {"constraint": 0, "distribution": "poisson"}}
    results = run(**sections)
    assert results.ok and results["limit.upper"].value == pytest.approx(np.log(10), rel=2e-3)


SPREADS = {
    "lognormal": stats.lognorm.std(np.log(1.3), scale=2),
    "poisson": 3,
    "asymmetric": stats.lognorm.std(np.log(2), scale=0.6),
}


@pytest.mark.parametrize(("form", "spread"), SPREADS.items())
def test_toys_draw_each_constraint_again_from_its_own_distribution(run, form, spread):
    results = run(**known_only_by(FORMS[form]), toys={"t": {"fit": "fit", "count": 1000}})
    x = read(run.out / "toys" / "t.parquet")["x"]
    assert np.median(x) == pytest.approx(results["fit.x"].value, abs=0.15 * spread)
    assert x.std() == pytest.approx(spread, rel=0.1) and stats.skew(x) > 0.15


JOINT = {"of": ["peak.mean", "peak.sigma"], "values": [0.05, 1.1]}
CORRELATED = {"errors": [0.04, 0.05], "correlation": [[1, -0.6], [-0.6, 1]]}
COVARIANCE = np.array([[0.0016, -0.0012], [-0.0012, 0.0025]])
X = np.random.default_rng(1).normal(size=300)


def normal(**constraint):
    fit = {"data": "data", "model": "peak", "ranges": {"m": [-9, 9]}}
    return {
        "samples": {"data": write("data", m=X)},
        "models": {"peak": gaussian(free(0), free(1))},
        "fits": {"fit": fit | {"constraints": {"control": JOINT | constraint}}},
    }


@pytest.mark.parametrize("matrix", [CORRELATED, {"covariance": COVARIANCE.tolist()}])
def test_a_typed_matrix_gives_the_fit_that_scipy_finds_and_unit_pulls(run, matrix):
    def nll(x):
        constraint = stats.multivariate_normal.logpdf(x, JOINT["values"], COVARIANCE)
        return -stats.norm.logpdf(X, *x).sum() - constraint

    expected = optimize.minimize(nll, [0, 1], method="Nelder-Mead", tol=1e-9).x
    results = run(**normal(**matrix), toys={"t": {"fit": "fit", "count": 500}})
    for name, value in zip(JOINT["of"], expected, strict=True):
        assert abs(pull(results[f"fit.{name}"], value)) < 0.01
        assert abs(pull(results[f"t.{name}.pull_width"], 1)) < 3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"correlation": [[100, -60], [-60, 100]]}, "not in percent"),
        ({"correlation": [[1, 0.6], [0, 1]]}, "symmetric"),
        ({"correlation": [[1, 1.2], [1.2, 1]]}, "not positive definite"),
        ({"correlation": [[1], [0.6, 1]]}, "2 rows of 2 entries"),
        ({"errors": [0.04, 0]}, "above zero"),
        ({"values": [1, 2, 3]}, "2 entries"),
        ({"of": ["peak.mean", "peak.sgima"]}, "Did you mean 'peak.sigma'"),
        ({"covariance": COVARIANCE.tolist()}, "give 'covariance', or both"),
    ],
)
def test_a_matrix_that_describes_no_errors_is_refused(refusal, change, words):
    assert words in refusal(**normal(**CORRELATED | change))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"constraint": "-2 +- 1", "distribution": "lognormal"}, "above zero"),
        ({"constraint": "9 +- 3", "distribution": "poisson"}, "number of events"),
        ({"constraint": -1, "distribution": "poisson"}, "cannot be negative"),
        ({"constraint": 9}, "distribution: poisson"),
        ({"constraint": "2 +- 1", "distribution": "log-normal"}, "Did you mean 'lognormal'"),
        ({"constraint": "2 +0.6 +0.3"}, "one error needs a '+'"),
        ({"start": 1, "distribution": "poisson"}, "goes with 'constraint'"),
        (FORMS["asymmetric"] | {"start": 1}, "where the constraint ends"),
    ],
)
def test_a_constraint_that_is_written_wrongly_is_refused(refusal, value, words):
    assert words in refusal(**known_only_by(value))
