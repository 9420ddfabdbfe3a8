"""Values, errors and verdicts of whole fits."""

import json

import numpy as np
import pytest
from helpers import (
    constant,
    dalitz,
    exponential,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kkpi,
    kpipi,
    mass_fit,
    peak_on_slope,
    pull,
    term,
    write,
)
from iminuit import Minuit, cost
from scipy import stats

import zemach
from zemach.core.arrays import wrap
from zemach.inference.coordinates import Coordinates
from zemach.inference.minima import minimise
from zemach.inference.newton import minuit

NAMES = ("signal.yield", "background.yield", "peak.mean", "peak.sigma", "slope.slope")


def single(model, events=4000, truth=None, **fit):
    return {
        "samples": {"data": generated("truth", events)},
        "models": {"truth": truth or model, "a": model},
        "fits": {"fit": {"data": "data", "model": "a"} | fit},
    }


def test_an_extended_fit_agrees_with_iminuits_own_cost_function(run):
    def density(m, signal, background, mean, sigma, slope):
        tail = stats.truncexpon.pdf(m, -slope * 0.15, 1.8, -1 / slope)
        return signal + background, signal * stats.norm.pdf(m, mean, sigma) + background * tail

    referee = Minuit(
        cost.ExtendedUnbinnedNLL(peak_on_slope(), density), 3000, 2000, 1.87, 0.008, -8
    )
    referee.tol, referee.strategy = 1e-4, 2
    referee.migrad().hesse()
    results = run(**mass_fit())
    assert results.fits["mass"]["nll"] == pytest.approx(referee.fval / 2, abs=1e-4)
    for name, value, error in zip(NAMES, referee.values, referee.errors, strict=True):
        assert results[f"mass.{name}"].value == pytest.approx(value, abs=0.01 * error)
        assert results[f"mass.{name}"].stat == pytest.approx(error, rel=0.005)
    order = [results.fits["mass"]["free"].index(f"mass.{name}") for name in NAMES]
    covariance = np.array(results.fits["mass"]["covariance"])[np.ix_(order, order)]
    scale = np.outer(referee.errors, referee.errors)
    np.testing.assert_allclose(covariance / scale, referee.covariance / scale, atol=0.01)


def test_newton_and_minuit_find_the_same_dalitz_minimum():
    likelihood = fit_problem(
        **single(kpipi(scalar=term((1, 2), 0, free(1.4), free(0.25), free(1.2), free(1))))
    ).likelihood
    start = likelihood.parameter_set.start().values
    ours, box = (
        minimise(likelihood, start, fallback=False),
        Coordinates(likelihood.parameter_set, []),
    )
    theirs = likelihood(box.plain_point(minuit(likelihood, box, start))).value
    assert ours.converged
    assert ours.evaluations < 10
    assert ours.nll.value == pytest.approx(theirs, abs=1e-3)


def test_pulls_of_dalitz_fits_have_no_bias_and_unit_width(run):
    model, toys = kpipi(scalar=term((1, 2), 0, free(1.43), 0.2, free(1.5), free(0.9))), range(60)
    results = run(
        samples={f"toy{i}": generated("a", 3000) for i in toys},
        models={"a": model},
        fits={f"fit{i}": {"data": f"toy{i}", "model": "a"} for i in toys},
    )
    truths = {"scalar.mass": 1.43, "scalar.magnitude": 1.5, "flat.phase": -0.4}
    truths |= {
        key: results[f"a.{key}"].value for key in ("kstar.fraction", "scalar.flat.interference")
    }
    for key, truth in truths.items():
        pulls = [pull(results[f"fit{i}.a.{key}"], truth) for i in toys]
        assert abs(np.mean(pulls)) < 0.45
        assert 0.7 < np.std(pulls) < 1.3


@pytest.mark.parametrize("acceptance", [{"accepted": "mc"}, {"efficiency": ["tilt", "dip"]}])
def test_strong_acceptance_a_veto_and_background_leave_no_bias(run, acceptance):
    model, efficiency = kkpi(), ["tilt", "dip"]
    veto = {"veto": "abs(sqrt(s23) - 1.1) > 40 * MeV"}
    mixture = {
        "signal": {"model": "a", "efficiency": efficiency, "fraction": 0.7},
        "background": {"model": "junk", "efficiency": efficiency},
    }
    models = {
        "a": model,
        "phase_space": flat_like(model),
        "tilt": exponential(-1.2, "s12"),  # the efficiency varies more than tenfold
        "dip": gaussian(1.2, 0.5, "s13"),
        "junk": exponential(0.8, "s13"),
        "mixture": {"type": "sum", "components": mixture},
        "map": {"type": "histogram", "of": ["s12", "s13"], "sample": "sideband", "bins": 30},
    }
    samples = {
        "data": generated("mixture", 200_000) | {"cuts": veto},
        "sideband": generated(["phase_space", "junk"], 1_000_000, efficiency=efficiency),
        "mc": generated(
            "phase_space", 2_000_000 if "accepted" in acceptance else 1, efficiency=efficiency
        ),
    }
    components = {
        "signal": {"model": "a", "fraction": free(0.6), **acceptance},
        "background": {"model": "map"},
    }
    results = run(
        samples=samples, models=models, fits={"fit": {"data": "data", "components": components}}
    )
    assert results.ok
    truths = {"phi.magnitude": 1.1, "phi.phase": 0.4, "flat.magnitude": 3, "flat.phase": 1}
    truths |= {f"{name}.fraction": results[f"a.{name}.fraction"].value for name in model["terms"]}
    assert max(abs(pull(results[f"fit.a.{key}"], truth)) for key, truth in truths.items()) < 4


def test_an_analytic_background_beside_an_accepted_sample_needs_the_efficiency(run, refusal):
    signal = {"model": "a", "efficiency": "tilt", "fraction": free(0.6)}
    components = {"signal": signal, "background": {"model": "junk"}}
    models = {
        "a": kpipi(),
        "flat": flat_like(kpipi()),
        "tilt": exponential(-1, "s23"),
        "junk": exponential(free(0.5), "s23"),
    }
    sections = {
        "samples": {
            "data": generated("both", 5000),
            "mc": generated("flat", 500_000, efficiency="tilt"),
        },
        "models": models | {"both": {"type": "sum", "components": components}},
        "fits": {"fit": {"data": "data", "components": components}},
    }
    on_sample = {"fits.fit.components.signal.accepted": "mc"}
    by_model, by_sample = run(**sections), run(on_sample, **sections)
    for name in ("fit.junk.slope", "fit.signal.fraction", "fit.a.kstar.fraction"):
        assert abs(pull(by_sample[name], by_model[name].value)) < 0.5
    assert "Add 'efficiency'" in refusal(
        on_sample | {"fits.fit.components.signal.efficiency": None}, **sections
    )


def test_too_small_an_accepted_sample_is_not_trusted(run):
    sections = single(kpipi(), 20_000, accepted="mc")
    sections["samples"]["mc"] = generated("flat", 2000)
    sections["models"]["flat"] = flat_like(kpipi())
    assert "accepted sample is small" in run(**sections).fits["fit"]["problems"][0]


def weighted_mean(m, w, mean=None):
    return {
        "samples": {"data": write("data", m=m, w=w) | {"weight": "w"}},
        "models": {"a": gaussian(mean or free(0.2), 1)},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }


def test_weighted_errors_are_the_sandwichs_even_with_negative_weights(run):
    rng = np.random.default_rng(2)
    m, w = rng.normal(size=3000), rng.uniform(-0.5, 1.5, 3000)
    result, mean = run(**weighted_mean(m, w))["fit.a.mean"], np.average(m, weights=w)
    assert result.value == pytest.approx(mean, abs=1e-5)
    assert result.stat == pytest.approx(np.sqrt(np.sum((w * (m - mean)) ** 2)) / w.sum(), rel=1e-6)


def test_errors_with_sweights_cover(run):
    """Background subtracted with the sWeights of two known shapes in another variable."""
    rng, samples = np.random.default_rng(3), {}
    for i in range(100):
        mass = np.append(rng.normal(0, 0.2, 500), rng.uniform(-1, 1, 1000))
        shapes = np.array([stats.norm.pdf(mass, 0, 0.2), np.full(1500, 0.5)])
        ratios = shapes / ([500, 1000] @ shapes)
        weights = np.linalg.solve(ratios @ ratios.T, ratios)[0]
        m = np.append(rng.normal(0, 1, 500), rng.normal(1, 1, 1000))
        samples[f"toy{i}"] = write(f"toy{i}", m=m, w=weights) | {"weight": "w"}
    fits = {f"fit_{name}": {"data": name, "model": "a"} for name in samples}
    results = run(samples=samples, models={"a": gaussian(free(0.1), 1)}, fits=fits)
    pulls = [pull(results[f"{name}.a.mean"], 0) for name in fits]
    assert abs(np.mean(pulls)) < 0.3
    assert 0.8 < np.std(pulls) < 1.2


@pytest.mark.parametrize("factor", [2, 1e-4])
def test_scaling_all_weights_leaves_the_errors_of_shape_parameters(run, factor):
    sections = single(kpipi(), 2000)
    sections["samples"]["data"]["weight"] = "0.5 + s23"
    once, scaled = (
        run(**sections),
        run({"samples.data.weight": f"{factor} * (0.5 + s23)"}, **sections),
    )
    for name in ("fit.a.flat.phase", "fit.a.kstar.fraction"):
        assert scaled[name].stat == pytest.approx(once[name].stat, rel=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_parameter_that_only_its_constraint_knows_has_the_constraints_width(run, weighted):
    sections = weighted_mean(
        np.linspace(-1, 1, 50), np.full(50, 3.0 if weighted else 1), "0 * known"
    )
    result = run(**sections, parameters={"known": {"constraint": "0.31 +- 0.03", "start": 0}})[
        "fit.known"
    ]
    assert (result.value, result.stat) == pytest.approx((0.31, 0.03), rel=1e-6)


def test_a_constraint_and_the_data_combine_as_two_measurements(run):
    m = np.random.default_rng(4).normal(0.5, 1, 100)
    result = run(**weighted_mean(m, np.ones(100), {"constraint": "0 +- 0.1"}))["fit.a.mean"]
    assert (result.value, result.stat) == pytest.approx((m.mean() / 2, 0.1 / np.sqrt(2)), rel=1e-4)


def test_constraints_from_one_fit_keep_their_correlation(run):
    sections = mass_fit()
    sections["parameters"] = {
        name: {"constraint": f"mass.{name}.yield"} for name in ("signal", "background")
    }
    sections["models"]["other"] = gaussian("1.87 + 0 * (signal + background)", 0.03)
    sections["fits"]["second"] = {"data": "data", "model": "other"}
    fits = run(**sections).fits
    order = [fits["mass"]["free"].index(f"mass.{name}.yield") for name in ("signal", "background")]
    expected = np.array(fits["mass"]["covariance"])[np.ix_(order, order)]
    assert expected[0, 1] < -100
    np.testing.assert_allclose(fits["second"]["covariance"], expected, rtol=1e-6)


def test_a_phase_constraint_goes_the_short_way_round(run):
    """179° and -179° are 2° apart."""
    truth = kpipi(flat=constant(4, "-179 * deg"))
    results = run(
        **single(
            kpipi(flat=constant(free(4), {"constraint": "(179 +- 2) * deg", "start": -3})),
            truth=truth,
        )
    )
    assert abs(wrap(results["fit.a.flat.phase"].value - np.pi)) < np.radians(4)
    assert -np.pi < results["fit.a.flat.phase"].value <= np.pi
    assert np.degrees(wrap(np.radians(179 - -179))) == pytest.approx(-2)


def test_a_negative_magnitude_comes_out_positive_with_its_phase_turned(run):
    results = run(**single(kpipi(flat=constant(free(1), 0.5)), truth=kpipi(flat=constant(-4, 0.5))))
    assert abs(pull(results["fit.a.flat.magnitude"], 4)) < 4
    assert results["fit.a.flat.phase"].value == pytest.approx(0.5 - np.pi)


@pytest.mark.parametrize(
    "start",
    [
        {"magnitude": free(0), "phase": free(0)},
        {"real": free(0), "imag": free(0)},
        {"real": free(4), "imag": free(0)},
        {"magnitude": free(1, min=0, max=50), "phase": free(6, min=0, max="2 * pi")},
        {"magnitude": "size", "phase": "angle"},
    ],
)
def test_any_form_of_coefficient_and_a_start_at_zero_reach_the_same_result(run, start):
    parameters = {"size": free(3), "angle": free(0)}
    usual = run(**single(kpipi()))
    other = run(
        **single(kpipi(flat={"lineshape": "constant"} | start), truth=kpipi()),
        parameters=parameters,
    )
    names = {
        f"fit.a.flat.{key}": f"fit.a.flat.{key}" for key in ("magnitude", "phase", "real", "imag")
    }
    if start.get("phase") == "angle":
        names |= {"fit.size": "fit.a.flat.magnitude", "fit.angle": "fit.a.flat.phase"}
    for name, same in names.items():
        assert abs(pull(other[name], usual[same].value)) < 2e-3
        assert other[name].stat == pytest.approx(usual[same].stat, rel=1e-3)


def test_errors_do_not_depend_on_units(run):
    gev = run(**mass_fit())
    sections = mass_fit(1e6 * peak_on_slope(), ranges={"m": [1.8e6, 1.95e6]})
    sections["models"] = {
        "peak": gaussian(free(1.868e6), free(1e4)),
        "slope": exponential(free(-3e-6)),
    }
    kev = run(**sections)
    for name, scale in zip(NAMES, (1, 1, 1e6, 1e6, 1e-6), strict=True):
        assert kev[f"mass.{name}"].stat == pytest.approx(scale * gev[f"mass.{name}"].stat, rel=1e-5)


def two_real_waves(phase):
    """Both terms are real functions, so a phase and its negative give the same intensity."""
    wave = constant(free(3), phase) | {"pair": [1, 2], "spin": 1}
    return kkpi() | {"terms": {"flat": constant(), "wave": wave}}


def test_mirror_solutions_are_shown_as_such(run):
    results = run(**single(two_real_waves(free(1)), starts=10))
    first, second = results.fits["fit"]["minima"]
    assert first["mirror"] and second["mirror"] and first["given_start"]
    assert first["values"]["fit.a.wave.phase"] == pytest.approx(
        -second["values"]["fit.a.wave.phase"], abs=1e-3
    )
    assert "mirror" in results.warnings[0]


def test_a_saddle_point_is_not_a_minimum(run):
    """By symmetry the slope across the real axis is exactly zero."""
    results = run(**single(two_real_waves(free(0)), truth=two_real_waves(1)))
    assert results.ok
    assert abs(results["fit.a.wave.phase"].value) == pytest.approx(1, abs=0.15)


def test_each_restart_is_clean_whatever_came_before_and_on_any_number_of_workers(tmp_path):
    analysis = {
        "zemach": 1,
        **single(
            kpipi(scalar=term((1, 2), 0, free(1.43), 0.2, free(1.5), free(0.9))), 300, starts=12
        ),
    }
    alone, together = (
        zemach.run(analysis, tmp_path / f"w{n}", workers=n, report=False) for n in (1, 3)
    )
    assert alone == together
    counts = [minimum["random_starts"] for minimum in alone.fits["fit"]["minima"]]
    assert sum(counts) + alone.fits["fit"]["failed_starts"] == 12


@pytest.mark.parametrize(
    "reference",
    [
        term((1, 2), 1, 0.896, 0.047, *pair)
        for pair in ((free(1), free(0)), (free(1), 0), (1, free(0)), (0, 0))
    ],
)
def test_without_a_reference_term_the_flat_direction_is_named(refusal, reference):
    message = refusal(**single(kpipi(kstar=reference)))
    assert "flat along" in message and "'a.flat." in message and "reference" in message


def test_parameters_that_the_data_cannot_tell_apart_get_no_errors(run):
    sections = mass_fit()
    sections["fits"]["mass"]["components"]["twin"] = {"model": "peak", "yield": free(10)}
    results = run(**sections)
    (problem,) = results.fits["mass"]["problems"]
    assert "'signal.yield', 'twin.yield'" in problem
    assert results["mass.signal.yield"].stat is None
    assert results.fits["mass"]["covariance"] is None


@pytest.mark.parametrize(
    ("patch", "name"),
    [
        ({"models.peak.sigma": free(0.012, min=0.01)}, "'peak.sigma' is at its lower limit, 0.01"),
        (
            {"fits.mass.components.signal.yield": free(100, max=2500)},
            "'signal.yield' is at its upper",
        ),
    ],
)
def test_a_parameter_at_a_limit_is_never_a_good_fit(run, patch, name):
    results = run(patch, **mass_fit())
    assert not results.ok
    assert name in results.fits["mass"]["problems"][0]


def test_limits_hold_for_a_magnitude_too(run):
    results = run(**single(kpipi(flat=constant(free(1, max=2), free(0))), truth=kpipi()))
    assert results["fit.a.flat.magnitude"].value == pytest.approx(2, rel=1e-12)
    assert "'a.flat.magnitude' is at its upper limit" in results.fits["fit"]["problems"][0]


def test_a_density_that_goes_negative_between_events_is_never_a_good_fit(run):
    m = np.linspace(1.8, 1.95, 300)
    patch = {"models.peak": gaussian(1.87, 0.001), "fits.mass.components.signal.yield": -20}
    results = run(patch, **mass_fit(m[abs(m - 1.87) > 0.01]))
    assert "below zero" in results.fits["mass"]["problems"][0]


def test_a_yield_may_be_negative_while_the_density_is_not(run):
    m = peak_on_slope(signal=0, background=20_000)
    kept = np.random.default_rng(0).random(len(m)) > 0.3 * np.exp(-0.5 * ((m - 1.87) / 0.008) ** 2)
    results = run({"models.peak": gaussian(1.87, 0.008)}, **mass_fit(m[kept]))
    assert results.ok
    assert abs(pull(results["mass.signal.yield"], kept.sum() - len(m))) < 3


def test_what_follows_a_bad_fit_is_flagged_or_skipped(run):
    sections = mass_fit()
    sections["fits"]["mass"]["components"]["twin"] = {"model": "peak", "yield": free(10)}
    sections["models"] |= {
        "fixed": gaussian("mass.peak.mean", free(0.03)),
        "tied": gaussian({"constraint": "mass.peak.mean"}, 0.03),
    }
    sections["fits"] |= {
        f"uses_{name}": {"data": "data", "model": name} for name in ("fixed", "tied")
    }
    fits = run(**sections).fits
    assert "fits.mass, which is not trustworthy" in fits["uses_fixed"]["problems"][0]
    assert "Not run" in fits["uses_tied"]["problems"][0]


def test_a_fitted_model_is_fixed_at_the_fits_result(run):
    sections = single(kpipi(scalar=term((1, 2), 0, free(1.4), 0.2, free(-1.5), free(4))))
    sections["fits"]["again"] = {"data": "data", "model": "fit.a"}
    fits = run(**sections).fits
    assert fits["again"]["free"] == []
    assert fits["again"]["nll"] == pytest.approx(fits["fit"]["nll"], abs=5e-3)


def test_categories_share_all_but_what_is_separate(run):
    rng = np.random.default_rng(5)
    a, b = rng.normal(0, 1, 400), rng.normal(3, 1, 900)
    results = run(
        samples={"a": write("a", m=a), "b": write("b", m=b)},
        models={"peak": gaussian(free(1), free(2))},
        fits={
            "fit": {
                "categories": {"plus": "a", "minus": "b"},
                "model": "peak",
                "separate": ["peak.mean"],
            }
        },
    )
    sigma = np.sqrt((400 * a.var() + 900 * b.var()) / 1300)
    assert results.fits["fit"]["free"] == [
        "fit.plus.peak.mean",
        "fit.peak.sigma",
        "fit.minus.peak.mean",
    ]
    assert results["fit.plus.peak.mean"].value == pytest.approx(a.mean(), abs=1e-4)
    assert results["fit.minus.peak.mean"].stat == pytest.approx(sigma / 30, rel=1e-4)
    assert results["fit.plus.peak.sigma"].value == pytest.approx(sigma, abs=1e-4)
    assert "fit.peak.mean" not in results


def test_a_separate_term_has_its_own_coefficient_and_fraction_in_each_category(run, refusal):
    sections = {
        "samples": {"plus": generated("a", 5000), "minus": generated("b", 5000)},
        "models": {"a": kpipi(), "b": kpipi(flat=constant(2, 1))},
        "fits": {
            "cp": {
                "categories": {"plus": "plus", "minus": "minus"},
                "model": "a",
                "separate": ["a.flat"],
            }
        },
    }
    results = run(**sections)
    for category, model in (("plus", "a"), ("minus", "b")):
        assert (
            abs(
                pull(
                    results[f"cp.{category}.a.flat.fraction"],
                    results[f"{model}.flat.fraction"].value,
                )
            )
            < 4
        )
    assert results["cp.plus.a.scalar.phase"] == results["cp.minus.a.scalar.phase"]
    assert "Did you mean 'a.flat'" in refusal({"fits.cp.separate": ["a.falt"]}, **sections)


def test_three_identical_daughters_can_be_fitted_and_drawn(tmp_path):
    terms = {"f0": term((1, 2), 0, 0.98, 0.1), "flat": constant(free(5), free(2))}
    model = dalitz("D0 -> pi0 pi0 pi0", (1.86484, 0.135, 0.135, 0.135), terms)
    results = zemach.run({"zemach": 1, **single(model)}, tmp_path)
    assert abs(pull(results["fit.a.flat.phase"], 2)) < 4
    assert (tmp_path / "report.html").read_text().count("<img") == 7  # with the correlations
    (view,) = json.loads((tmp_path / "projections.json").read_bytes())["fit"]
    assert [each["variable"] for each in view["projections"]] == ["m_low", "m_high", "m_mid"]
    assert all(each["chi2"] < 1.8 * each["bins"] for each in view["projections"])


def test_a_phase_cannot_leave_its_limits_by_way_of_a_negative_magnitude(run):
    limited = constant(free(1), free(2.5, min=2, max=3))
    results = run(**single(kpipi(flat=limited), truth=kpipi(flat=constant(4, 2.5 - np.pi))))
    assert 2 <= results["fit.a.flat.phase"].value <= 3
    assert not results.ok


def test_an_acceptance_that_no_component_would_use_is_refused(refusal):
    category = {"data": "data", "components": {"only": {"model": "a"}}}
    sections = single(kpipi(), categories={"one": category}, efficiency="a")
    assert "belongs inside those" in refusal({"fits.fit.data": None}, **sections)
