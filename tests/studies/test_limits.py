"""Upper limits agree with Poisson sums, with published tables and with a plain likelihood."""

import numpy as np
import pytest
from helpers import constant, free, generated, kkpi, pull, term, write
from scipy import integrate, optimize, stats
from searches import MEAN, SIGMA, PlainSearch, counting, masses, search

from zemach.studies.limits.record import BANDS
from zemach.studies.toys.batches import BatchFitter

DEFICIT = masses(0, 400, seed=6)


def upper(results, name="limit"):
    assert results.ok, results.to_dict()["limits"]
    return results[f"{name}.upper"].value


@pytest.mark.parametrize("signal", [0, 25])
def test_asymptotic_cls_is_that_of_a_plain_likelihood_with_its_bands_and_its_p0(run, signal):
    m = masses(signal, 400)
    results, plain = run(**search(m, level=0.95)), PlainSearch(m)
    assert upper(results) == pytest.approx(plain.cls_limit(0.95), rel=2e-3)
    for name, sigmas in BANDS.items():
        expected = plain.expected_limit(0.95, sigmas)
        assert results[f"limit.{name}"].value == pytest.approx(expected, rel=3e-3)
    significance = np.sqrt(plain.ratio(0.0))
    assert results["limit.significance"].value == pytest.approx(significance, abs=2e-3)
    assert results["limit.p0"].value == pytest.approx(stats.norm.sf(significance), rel=1e-2)


def test_a_yield_that_may_be_negative_gives_the_limit_of_one_that_may_not(run):
    m = DEFICIT
    either = run(**search(m, signal=free(5)))
    assert either["fit.signal.yield"].value < -3
    assert upper(either) == pytest.approx(PlainSearch(m).cls_limit(0.9), rel=2e-3)
    assert upper(either) == pytest.approx(upper(run(**search(m))), rel=2e-3)


#: Table IV of Feldman and Cousins, Phys. Rev. D 57 (1998) 3873: 90% with a background of 3.
@pytest.mark.parametrize(("seen", "ends"), [(2, (0, 3.04)), (6, (0.15, 8.47)), (10, (2.63, 13.5))])
def test_feldman_and_cousins_table_comes_out_of_toys(run, seen, ends):
    results = run(**counting(seen, 3, method="feldman_cousins", toys=8000))
    assert (results["limit.lower"].value, upper(results)) == pytest.approx(ends, abs=0.25)


#: Table X of that paper: 90% for a Gaussian of unit width, whose mean cannot be negative.
@pytest.mark.parametrize(
    ("x", "ends"), [(-1, (0, 0.81)), (0.5, (0, 2.14)), (1.5, (0.22, 3.14)), (3, (1.37, 4.64))]
)
def test_the_asymptotic_unified_interval_is_that_of_their_gaussian_table(run, x, ends):
    results = run(**counting(250_000 + int(500 * x), 250_000, method="feldman_cousins"))
    found = results["limit.lower"].value / 500, upper(results) / 500
    assert found == pytest.approx(ends, abs=0.025)


@pytest.mark.parametrize(("seen", "background"), [(0, 3), (2, 3), (8, 3)])
def test_cls_from_toys_and_the_bayesian_limit_of_a_count_are_the_poisson_sums(
    run, seen, background
):
    def limit(n):
        cdf = stats.poisson(background).cdf(n)
        return optimize.brentq(lambda s: stats.poisson.cdf(n, background + s) / cdf - 0.1, 0, 50)

    sections = counting(seen, background, toys=4000)
    sections["limits"]["flat_prior"] = {"fit": "fit", "of": "signal.yield", "method": "bayesian"}
    results = run(**sections)
    assert upper(results, "flat_prior") == pytest.approx(limit(seen), rel=2e-3)
    error = results.to_dict()["limits"]["limit"]["toy_error"]
    assert error < 0.02 * limit(seen)
    assert upper(results) == pytest.approx(limit(seen), abs=3 * error + 0.01 * limit(seen))
    assert results["limit.expected"].value == pytest.approx(limit(3), rel=0.04)
    if seen > background:
        assert results["limit.p0"].value == pytest.approx(stats.poisson.sf(7, 3), abs=0.006)


def test_the_bayesian_limit_integrates_the_profile_likelihood(run):
    m = masses(10, 200)
    plain, s = PlainSearch(m), np.linspace(0, 70, 281)
    heights = np.exp(plain.profile(10.0) - np.array(list(map(plain.profile, s))))
    below = integrate.cumulative_simpson(heights, x=s, initial=0)
    expected = np.interp(0.95 * below[-1], below, s)
    assert upper(run(**search(m, method="bayesian", level=0.95))) == pytest.approx(expected, 2e-3)


def test_few_events_draw_a_warning_about_the_asymptotic_formulas(run):
    def warned(background, weight):
        results = run({"samples.data.weight": weight}, **search(masses(3, background)))
        return any("too few" in each for each in results.warnings)

    assert warned(30, 1) and warned(30, 100) and not warned(400, 1) and not warned(400, 0.01)


def test_toys_agree_with_the_asymptotic_formulas_where_events_are_many(run):
    sections = search(masses(15, 600), level=0.95, toys=2000)
    sections["limits"]["formulas"] = {"fit": "fit", "of": "signal.yield", "level": 0.95}
    results = run(**sections)
    for name in ("upper", "expected_minus1", "expected", "expected_plus1"):
        expected = results[f"formulas.{name}"].value
        assert results[f"limit.{name}"].value == pytest.approx(expected, rel=0.05), name


def test_toys_that_are_fitted_together_give_the_limit_of_toys_fitted_in_turn(run, monkeypatch):
    sections = search(masses(2, 30), signal="produced * efficiency", of="produced", toys=100)
    sections["parameters"] = {"produced": free(3, min=0), "efficiency": {"constraint": "1 +- 0.1"}}
    monkeypatch.setattr("zemach.studies.limits.ensemble._LARGEST_BATCH", 10)
    together = run(**sections)
    monkeypatch.setattr(BatchFitter, "suits", lambda _: False)
    in_turn = run(**sections)
    for name in ("upper", *BANDS, "p0"):
        expected = in_turn[f"limit.{name}"].value
        assert together[f"limit.{name}"].value == pytest.approx(expected, rel=2e-3), name


def relative_error(how, sections):
    """Make `rate` the yield over an efficiency of 0.5 that is known to 20%, in one of many ways."""
    fit, measurements = sections["fits"]["fit"], {"rate": "fit.signal.yield / 0.5"}
    if how == "input":
        sections["parameters"] = {"inverse": "2 +- 0.4"}
        measurements = {"rate": "fit.signal.yield * inverse"}
    elif how == "statistical input":
        sections["parameters"] = {"inverse": {"stat": "2 +- 0.4"}}
        measurements = {"rate": "fit.signal.yield * inverse"}
    elif how == "other fit":
        sections["samples"]["control"] = write("control", m=masses(25, 0))
        peak = {"peak": {"model": "peak", "yield": free(20)}}
        sections["fits"]["control"] = fit | {"data": "control", "components": peak}
        measurements = {"rate": "fit.signal.yield * control.peak.yield / 12.5"}
    elif how == "quoted":
        sections["systematics"] = {"source": {"quoted": {"rate": 20}, "unit": "percent"}}
    elif how == "quoted on the yield":
        quoted = {"quoted": {"fit.signal.yield": 20}, "unit": "percent"}
        sections["systematics"] = {"source": quoted}
    elif how == "vary":
        sections["parameters"] = {"inverse": 2}
        sections["systematics"] = {"source": {"vary": [{"parameters.inverse": 2.4}]}}
        measurements = {"rate": "fit.signal.yield * inverse"}
    elif how == "input of the fit":
        sections["parameters"] = {"made": free(5, min=0), "inverse": "2 +- 0.4"}
        fit["components"]["signal"]["yield"] = "made / inverse"
        measurements = {"rate": "fit.made"}
    elif how == "constraint":
        constraint = {"constraint": "0.5 +- 0.1", "distribution": "lognormal"}
        sections["parameters"] = {"made": free(5, min=0), "efficiency": constraint}
        fit["components"]["signal"]["yield"] = "made * efficiency"
        measurements = {"rate": "fit.made"}
    return sections | {"measurements": measurements}


WAYS = ["input", "statistical input", "other fit", "quoted", "quoted on the yield", "vary"]


def each_way():
    """All ways are tried with an excess. With a deficit, most are left to `-m slow`."""
    for how in (*WAYS, "input of the fit", "constraint"):
        marks = [pytest.mark.slow] * (how in WAYS[1:])
        yield pytest.param(how, DEFICIT, marks=marks, id=f"{how}-deficit")
        yield pytest.param(how, masses(25, 400), id=f"{how}-excess")


@pytest.mark.parametrize(("how", "m"), list(each_way()))
def test_a_relative_error_enters_the_limit_as_a_lognormal_constraint_would(run, how, m):
    results = run(**relative_error(how, search(m, of="rate", level=0.95)))
    plain = PlainSearch(m, relative=np.log(1.2))
    assert plain.cls_limit(0.95) > 1.015 * PlainSearch(m).cls_limit(0.95)
    assert upper(results) == pytest.approx(2 * plain.cls_limit(0.95), rel=5e-3)
    assert results["limit.expected"].value == pytest.approx(2 * plain.expected_limit(0.95, 0), 5e-3)


@pytest.mark.parametrize("how", ["quoted", "input", "constraint"])
def test_an_error_that_adds_to_the_signal_widens_the_limit_in_quadrature(run, how):
    sections = counting(10_000, 10_000, level=0.95)
    if how == "quoted":
        sections["systematics"] = {"source": {"quoted": {"fit.signal.yield": 75}}}
    else:
        known = "10000 +- 75" if how == "input" else {"constraint": "10000 +- 75"}
        sections["fits"]["fit"]["components"]["background"]["yield"] = known
    sections["fits"]["fit"]["components"]["signal"]["yield"] = free(5)
    assert upper(run(**sections)) == pytest.approx(1.96 * 125, rel=0.01)


@pytest.mark.parametrize(
    ("seen", "known"),
    [
        (9_800, "10000 +- 75"),
        (9_900, "10000 +- 75"),
        (10_020, "10000 +- 75"),
        (12, "16 +- 3"),
        (0, "3 +- 1"),
    ],
)
def test_an_uncertain_background_enters_also_while_the_yield_is_at_zero(run, seen, known):
    outside, inside = (run(**counting(seen, each)) for each in (known, {"constraint": known}))
    for name in ("limit.upper", "limit.expected"):
        assert outside[name].value == pytest.approx(inside[name].value, rel=0.002)


@pytest.mark.parametrize("events", [0, 4, 10])
def test_toys_of_a_few_events_take_an_error_from_outside(run, events):
    quoted = {"source": {"quoted": {"fit.signal.yield": 0.3}}}
    results = run(**search(masses(0, events, seed=2), toys=400), systematics=quoted)
    # No event lies in the peak, which gives 2.30. The error breaks the ties between such toys.
    assert 2.05 < upper(results) < 2.45


def test_a_limit_on_a_measurement_follows_its_formula(run):
    sections = search(masses(10, 300)) | {"measurements": {"root": "1e-7 * fit.signal.yield"}}
    sections["limits"]["scaled"] = {"fit": "fit", "of": "root"}
    results = run(**sections)
    assert upper(results, "scaled") == pytest.approx(1e-7 * upper(results), rel=1e-3)


@pytest.mark.parametrize(
    "fit",
    [
        {"bins": {"m": 200}},
        {"exclude": [{"m": [0.9, 0.9001]}]},
        {"slices": {"of": "half"}},
    ],
    ids=lambda fit: next(iter(fit)),
)
@pytest.mark.parametrize("toys", [None, pytest.param(500, marks=pytest.mark.slow)])
def test_bins_boxes_and_categories_leave_the_limit_as_it_is(run, fit, toys):
    m = masses(12, 300)
    sections = search(m, fit=fit, toys=toys)
    sections["samples"]["data"] = write("data", m=m, half=np.arange(len(m)) % 2)
    if "slices" in fit:
        sections["limits"]["limit"]["of"] = "total.signal.yield"
    expected = PlainSearch(m).cls_limit(0.9)
    assert upper(run(**sections)) == pytest.approx(expected, rel=0.08 if toys else 0.01)


def test_equal_weights_scale_the_limit_and_toys_are_refused(run, refusal):
    m = masses(12, 300)
    sections = search(m)
    sections["samples"]["data"]["weight"] = 3
    assert upper(run(**sections)) == pytest.approx(3 * PlainSearch(m).cls_limit(0.9), rel=5e-3)
    assert "weighted" in refusal({"limits.limit.toys": 100}, **sections)


def absent_resonance(magnitude, **limit):
    truth = kkpi(phi=term((1, 2), 0, 1.3, 0.1, magnitude, 1.0), flat=constant(3.0, 1.0))
    model = kkpi(phi=term((1, 2), 0, 1.3, 0.1, free(0.1), free(0.5)))
    return {
        "samples": {"data": generated("truth", 1500)},
        "models": {"truth": truth, "amplitude": model},
        "fits": {"fit": {"data": "data", "model": "amplitude"}},
        "limits": {"limit": {"fit": "fit", "of": "amplitude.phi.fraction", **limit}},
    }


def test_the_limit_on_a_fit_fraction_takes_the_phase_that_hides_most(run):
    sections = absent_resonance(0.0, method="bayesian")
    scan = {"amplitude.phi.fraction": {"range": [1e-6, 0.024], "points": 120}}
    results = run({"fits.fit.scans": scan}, **sections)
    profile = results.fits["fit"]["scans"]["fit.amplitude.phi.fraction"]
    x, heights = profile["values"], np.exp(-np.array(profile["delta_nll"]))
    below = integrate.cumulative_trapezoid(heights, x, initial=0)
    assert heights[-1] < 1e-3
    assert upper(results) == pytest.approx(np.interp(0.9 * below[-1], below, x), rel=0.03)


def test_the_p0_of_a_resonance_with_a_free_phase_has_two_degrees_of_freedom(run):
    sections = absent_resonance(0.15)
    without = {"fit": "fit", "set": {"models.amplitude.terms.phi": None}}
    results = run(**sections, alternatives={"without": without})
    expected = stats.chi2.sf(2 * results["without.delta_nll"].value, 2)
    assert 1e-12 < expected < 0.1 and results["limit.p0"].value == pytest.approx(expected, 1e-2)
    assert any("phase" in each for each in results.warnings)


def test_a_scan_gives_each_masss_own_limit_and_the_global_p_value_of_its_trials(run):
    m = masses(17, 300)
    scan = {"of": "peak.mean", "range": [0.1, 0.9], "points": 5, "toys": 2000}
    results = run(**search(m, scan=scan))
    assert results["limit.point3.upper"].value == pytest.approx(upper(results), rel=1e-3)
    elsewhere = PlainSearch((m - 0.7 + MEAN) % 1).cls_limit(0.9)
    assert results["limit.point4.upper"].value == pytest.approx(elsewhere, rel=3e-3)
    assert results["limit.most_significant_at"].value == 0.5
    # The five peaks do not overlap, so they are five independent trials.
    local = results["limit.local_p0"].value
    assert local == pytest.approx(results["limit.p0"].value, rel=1e-3) and 1e-3 < local < 0.05
    assert results["limit.global_p0"].value == pytest.approx(1 - (1 - local) ** 5, rel=0.3)


def test_along_a_scan_an_offset_stays_the_same_also_where_the_yield_rests_at_zero(run):
    m, quoted = np.append(DEFICIT, [0.2] * 20), {"s": {"quoted": {"fit.signal.yield": 7}}}
    scan = {"of": "peak.mean", "range": [0.2, 0.5], "points": 2, "toys": 0}
    excess, deficit = (
        run({"models.peak.mean": mean}, **search(m, scan=scan), systematics=quoted)
        for mean in (0.2, 0.5)
    )
    assert deficit["fit.signal.yield"].value == 0
    # The background is flat, so the offset is the same at both masses.
    assert upper(excess, "limit.point2") == pytest.approx(upper(deficit), rel=2e-3)
    assert upper(deficit, "limit.point1") == pytest.approx(upper(excess), rel=2e-3)


def test_a_scan_without_any_excess_names_no_largest_one(run):
    scan = {"of": "peak.mean", "range": [0.495, 0.505], "points": 2}
    results = run(**search(DEFICIT, scan=scan))
    assert results.ok and "limit.most_significant_at" not in results


def test_a_very_clear_signal_has_its_limits_too(run):
    m = masses(1500, 300)
    sections = search(m, level=0.95)
    limit = sections["limits"]["limit"]
    sections["limits"] |= {
        "toys": limit | {"toys": 200},
        "unified": limit | {"method": "feldman_cousins"},
    }
    results = run(**sections)
    signal = results["fit.signal.yield"]
    assert results["limit.significance"].value > 60
    for name, sigmas, slack in (
        ("limit", 1.645, 0.06),
        ("unified", 1.96, 0.06),
        ("toys", 1.645, 0.5),
    ):
        assert pull(signal, upper(results, name)) == pytest.approx(-sigmas, abs=slack)


def test_a_clear_peak_whose_shape_floats_has_the_expected_limit_of_its_fitted_shape(run):
    sections = search(masses(300, 1000), level=0.95)
    shape = {"models.peak.mean": free(MEAN), "models.peak.sigma": free(SIGMA)}
    results = run(shape, **sections)
    fixed = run({key: results[f"fit{key[6:]}"].value for key in shape}, **sections)
    assert results["limit.expected"].value == pytest.approx(fixed["limit.expected"].value, 1e-3)
    assert pull(results["fit.signal.yield"], upper(results)) == pytest.approx(-1.645, abs=0.06)
    assert any("nothing determines 'peak.mean'" in each for each in results.warnings)


def test_a_background_that_fits_to_zero_comes_back_without_the_signal(run):
    m = np.array([0.49, 0.5, 0.52])
    results = run(**search(m))
    gain = np.log(stats.norm.pdf(m, MEAN, SIGMA)).sum()
    assert results["fit.background.yield"].value == 0
    assert results["limit.significance"].value == pytest.approx(np.sqrt(2 * gain), rel=1e-3)


def test_a_total_of_yields_that_each_end_at_zero_needs_toys_and_finds_no_false_signal(run, refusal):
    m = masses(0, 400, seed=3)
    fit = {"slices": {"of": "year"}, "separate": ["signal", "background"]}
    sections = search(m, fit=fit, of="total.signal.yield")
    sections["samples"]["data"] = write("data", m=m, year=np.arange(len(m)) % 4)
    assert "one shared rate" in refusal(**sections)
    p0 = run({"limits.limit.toys": 400}, **sections)["limit.p0"].value
    # Each of the four yields is above zero in half of all experiments.
    q = sum(PlainSearch(m[year::4]).ratio(0.0) for year in range(4))
    expected = sum(stats.binom.pmf(k, 4, 0.5) * stats.chi2.sf(q, k) for k in range(1, 5))
    assert p0 == pytest.approx(expected, abs=0.08) and expected > 1.5 * stats.norm.sf(np.sqrt(q))


def test_a_source_with_only_needs_a_yield_that_can_follow_it(run, refusal):
    source = {"s": {"vary": [{"fits.fit.components.background.yield": 10_075}], "only": "fit"}}
    sections = counting(10_000, 10_000, level=0.95) | {"systematics": source}
    assert "remove 'only' or that 'min'" in refusal(**sections)
    results = run({"fits.fit.components.signal.yield": free(5)}, **sections)
    assert upper(results) == pytest.approx(1.96 * 125, rel=0.01)


def test_a_quantity_that_is_not_zero_without_a_signal_draws_a_warning(run):
    def warnings(formula):
        sections = search(masses(5, 400), signal=free(5), of="x")
        return " ".join(run(**sections, measurements={"x": formula}).warnings)

    assert "not whether there is a signal" in warnings("fit.signal.yield + 5")
    assert "below zero" in warnings("fit.signal.yield - 70")


def test_a_profile_that_stops_rising_gives_a_problem_and_no_number(run):
    sections = search(masses(0, 100), signal="made * efficiency", of="made")
    sections["parameters"] = {"made": free(5, min=0), "efficiency": {"constraint": "1 +- 0.8"}}
    results = run(**sections)
    assert not results.ok and "limit.upper" not in results
    assert "There is no limit" in results.to_dict()["limits"]["limit"]["problems"][0]


def test_a_max_below_the_limit_gives_a_problem_and_no_number(run):
    for toys in (None, 200):
        results = run(**search(masses(0, 400), signal=free(5, min=0, max=10), toys=toys))
        assert not results.ok and "limit.upper" not in results


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"of": "signal.yeild"}, "Did you mean 'signal.yield'"),
        ({"of": "fit.signal.yeild"}, "Did you mean 'signal.yield'"),
        ({"fit": "fti"}, "Did you mean 'fit'"),
        ({"level": 95}, "0.95 for 95%"),
        ({"level": "95%"}, "0.95 for 95%"),
        ({"method": "CLs"}, "'cls'"),
        ({"toys": 20}, "at least 100 toys"),
        ({"method": "bayesian", "toys": 1000}, "needs no toys"),
        ({"scan": {"of": "peak.maen", "range": [0, 1]}}, "no value of a model"),
        ({"scan": {"of": "peak.mean", "range": [0.9, 0.1]}}, "from low to high"),
        ({"scan": {"of": "peak.mean", "range": [300, 700]}}, "at peak.mean = 300"),
        ({"of": "other"}, "not made from the results of 'fit'"),
    ],
)
def test_a_limit_that_is_written_wrongly_is_refused_at_its_place(refusal, patch, words):
    sections = search(masses(5, 100), **{k: v for k, v in patch.items() if k != "fit"})
    sections["limits"]["limit"] |= patch
    message = refusal(**sections, measurements={"other": "2 +- 1"})
    assert words in message and "limits.limit" in message
