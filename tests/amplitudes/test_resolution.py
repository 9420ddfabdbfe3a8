"""Resolution on the Dalitz plot, against a generator and an integral that share no code with it."""

import numpy as np
import papers
import pytest
import slow
from helpers import (
    PI,
    assert_derivatives,
    fit_problem,
    free,
    gaussian,
    generated,
    kkpi,
    pull,
    write,
)
from scipy import stats

from zemach.fits.problem import FitProblem
from zemach.inference.minima import minimise

PARENT, D_MASS = papers.BABAR_MASSES[:2]
LOW, HIGH, TOTAL = (D_MASS + PI) ** 2, (PARENT - PI) ** 2, PARENT**2 + D_MASS**2 + 2 * PI**2
KERNEL = {
    "type": "bifurcated_gaussian",
    "of": "dq",
    "mean": 0,
    "sigma_low": 0.012,
    "sigma_high": 0.045,
}


def chord(s):
    """The centre and the half length of the range of m²(ππ), at m²(Dπ) = s."""
    e_pion, e_bachelor = (
        (s + PI**2 - D_MASS**2) / (2 * np.sqrt(s)),
        (PARENT**2 - s - PI**2) / (2 * np.sqrt(s)),
    )
    return 2 * PI**2 + 2 * e_pion * e_bachelor, 2 * np.sqrt(
        (e_pion**2 - PI**2) * (e_bachelor**2 - PI**2)
    )


def other(s, cos):
    centre, half = chord(s)
    return TOTAL - s - (centre - half * cos)


def smeared_events(count, rng):
    """Accept-reject in m²_min and cos θ, then a move in m²_min at fixed cos θ."""
    kept, ceiling = np.empty((2, 0)), 0
    while kept.shape[1] < count:
        s = np.append(rng.uniform(5.9, 6.2, 600_000), rng.uniform(LOW, 16, 400_000))
        cos = rng.uniform(-1, 1, len(s))
        s, cos = s[s < other(s, cos)], cos[s < other(s, cos)]
        proposal = 0.4 / (16 - LOW) + 2 * (np.abs(s - 6.05) < 0.15)
        odds = slow_intensity(s, other(s, cos)) * chord(s)[1] / proposal
        ceiling = ceiling or 1.1 * odds.max()
        kept = np.hstack([kept, np.array([s, cos])[:, rng.random(len(s)) * ceiling < odds]])
    s, cos = rng.permutation(kept, axis=1)[:, :count]
    s = s + np.where(rng.random(count) < 0.012 / 0.057, -0.012, 0.045) * abs(rng.normal(size=count))
    return s[s > LOW], other(s[s > LOW], cos[s > LOW])


MODEL = papers.babar({name: papers.BABAR_COEFFICIENTS[name] for name in ("D2", "D0", "P_NR")})


def slow_intensity(s12, s13):
    return slow.intensity(MODEL, s12, s13)


def resolution(kernels=None, **more):
    kernels = kernels or {"all": {"model": "kernel"}}
    return {
        "type": "resolution",
        "model": "a",
        "pair": [2, 1],
        "of": "dq",
        "range": [-1, 1],
        "kernels": kernels,
        **more,
    }


def floating():
    return papers.babar(
        {name: papers.BABAR_COEFFICIENTS[name] for name in MODEL["terms"]}, floating=True
    )


@pytest.mark.slow
def test_only_the_fit_with_resolution_finds_the_narrow_state_in_smeared_events(run):
    s12, s13 = smeared_events(200_000, np.random.default_rng(1))
    assert len(s12) > 199_000
    results = run(
        samples={"data": write("data", s12=s12, s13=s13)},
        models={"a": floating(), "kernel": KERNEL, "smeared": resolution()},
        fits={
            "with": {"data": "data", "model": "smeared"},
            "without": {"data": "data", "model": "a"},
        },
    )
    assert results.ok
    for name, truth in (("mass", 2.4604), ("width", 0.0418)):
        assert abs(pull(results[f"with.a.D2.{name}"], truth)) < 4
        assert pull(results[f"without.a.D2.{name}"], truth) > 8
    assert abs(pull(results["with.a.D0.fraction"], slow.fractions(MODEL, 800)["D0"])) < 4


def with_crossfeed():
    models = {
        "a": floating(),
        "kernel": KERNEL,
        "narrow": gaussian(0.05, 0.05, "dq"),
        "wide": gaussian(-0.1, 0.2, "dq"),
    }
    models["rising"] = {"type": "polynomial", "of": "c", "coefficients": [0.8]}
    kernels = {
        "matched": {"model": "kernel"},
        "crossfeed": {"slices": ["narrow", "wide"], "fraction": 0.2, "profile": "rising"},
    }
    models["smeared"] = resolution(kernels, cos="c")
    return {
        "samples": {"data": generated("smeared", 300)},
        "models": models,
        "fits": {"fit": {"data": "data", "model": "smeared"}},
    }


def test_the_coarser_grid_of_toys_moves_no_result_by_a_hundredth_of_its_error():
    sections = with_crossfeed()
    sections["samples"]["data"] = generated("smeared", 20_000)
    fine = fit_problem(**sections)
    coarse = FitProblem(fine.fit, fine.events, repeated=True)
    a, b = (minimise(each.likelihood, each.start()) for each in (fine, coarse))
    assert 0 < np.sqrt((a.x - b.x) @ a.nll.hessian @ (a.x - b.x)) < 0.01
    errors = [np.sqrt(np.linalg.inv(each.nll.hessian).diagonal()) for each in (a, b)]
    np.testing.assert_allclose(*errors, 1e-3)


def test_the_convolution_with_self_crossfeed_is_the_plain_integral_and_is_normalised():
    fit = fit_problem(**with_crossfeed())
    plot, point = fit.fit.categories[0].region.phase_space, fit.reference_points[0]

    def density(x, y):
        return fit.densities[0].density(plot.completed({"s12": x, "s13": y}), point)

    def plain(s, cos):
        true = LOW + np.linspace(1e-5, np.sqrt(s + 1 - LOW), 40_001) ** 2
        q, share = s - true, 0.2 * (1 + 0.8 * cos)
        matched = (
            np.exp(-0.5 * (q / np.where(q < 0, 0.012, 0.045)) ** 2) * np.sqrt(2 / np.pi) / 0.057
        )
        kernel = (1 - share) * matched + share * stats.norm.pdf(
            q, *((0.05, 0.05) if cos < 0 else (-0.1, 0.2))
        )
        return (
            np.trapezoid(slow_intensity(true, other(true, cos)) * chord(true)[1] * kernel, true)
            / chord(s)[1]
        )

    s, cos = np.array(
        [
            [4.045, 0.3],
            [4.2, -0.9],
            [5.2, 0.5],
            [6.0, -0.02],
            [6.06, 0.97],
            [6.2, 0.02],
            [9.0, -0.6],
        ]
    ).T
    ratios = density(s, other(s, cos)) / np.array(list(map(plain, s, cos)))
    np.testing.assert_allclose(ratios, ratios[2], 3e-4)
    np.testing.assert_allclose(density(other(s, cos), s), density(s, other(s, cos)), 1e-9)
    s12, s13, weights = slow.grid(papers.BABAR_MASSES, 900)
    assert weights @ density(s12, s13) == pytest.approx(1, abs=3e-4)


@pytest.mark.parametrize("accepted", [False, True])
def test_derivatives_pass_through_the_convolution(accepted):
    sections = with_crossfeed()
    if accepted:
        sections["samples"]["mc"], sections["fits"]["fit"]["accepted"] = generated("a", 3000), "mc"
    assert_derivatives(fit_problem(**sections).likelihood, tolerance=1e-5)


def test_a_resolution_finds_the_width_of_a_phi_among_different_daughters(run):
    truth = kkpi()
    truth["terms"]["phi"] |= {"mass": free(1.0195), "width": free(0.00425)}
    models = {
        "a": truth,
        "kernel": gaussian(0, 0.003, "dq"),
        "smeared": resolution(pair=[1, 2], range=[-0.03, 0.03]),
    }
    results = run(
        samples={"data": generated("smeared", 20_000)},
        models=models,
        fits={
            "with": {"data": "data", "model": "smeared"},
            "without": {"data": "data", "model": "a"},
        },
    )
    assert results.ok and abs(pull(results["with.a.phi.width"], 0.00425)) < 4 < pull(
        results["without.a.phi.width"], 0.00425
    )


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"models.kernel.mean": free(0)}, "cannot float"),
        ({"models.smeared.kernels.crossfeed.fraction": 0.9}, "exceed 1"),
        ({"models.smeared.kernels.matched.fraction": 0.5}, "all kernels but one"),
        ({"models.smeared.of": "shift"}, "not 'dq'"),
        ({"models.smeared.model": "kernel"}, "not a Dalitz model"),
    ],
)
def test_a_resolution_that_makes_no_sense_is_refused(refusal, patch, message):
    assert message in refusal(patch, **with_crossfeed())
