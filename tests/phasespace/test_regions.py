"""Which cuts make a fit's region, and how well it is integrated."""

import numpy as np
import pytest
import slow
from helpers import (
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
    write,
)
from scipy import integrate, stats

MODEL = kkpi()
PARENT, M1, M2, M3 = MODEL["masses"]


def area(cut, **sample):
    fit = fit_problem(
        samples={"data": generated("flat", 200) | {"cuts": {"cut": cut}, **sample}},
        models={"flat": flat_like(MODEL)},
        fits={"fit": {"data": "data", "model": "flat"}},
    )
    return 1 / fit.likelihood.categories[0].values(fit.reference_points[0])[0]


def band(low, high, a, b, c):
    """The area of the plot between two masses of the pair (a b)."""

    def chord(m):
        return 8 * PARENT * np.sqrt(slow.momentum2(m, a, b) * slow.momentum2(PARENT, m, c))

    return integrate.quad(chord, low, high, epsrel=1e-11)[0]


WHOLE = band(M1 + M2, PARENT - M3, M1, M2, M3)


@pytest.mark.parametrize("variable", ["s12", "s13", "s23"])
@pytest.mark.parametrize(
    "veto",
    [
        "abs(sqrt({}) - 1.1) > 0.1 * MeV",
        "(sqrt({}) - 1.1)**2 > 1e-8",
        "not 1.0999**2 < {} < 1.1001**2",
        "{0} < 1.0999**2 || {0} > 1.1001**2",
    ],
)
def test_a_narrow_veto_takes_out_exactly_its_band(variable, veto):
    daughters = (M1, M2, M3) if variable == "s12" else (M1, M3, M2)
    removed = area("s12 > 0") - area(veto.format(variable))
    assert removed == pytest.approx(band(1.0999, 1.1001, *daughters), rel=2e-4)


def test_a_cut_along_the_diagonal_halves_a_symmetric_plot():
    assert area("s13 < s23") == pytest.approx(WHOLE / 2, rel=1e-6)


def test_a_curved_cut_is_integrated():
    hole = area("(s12 - 1.9)**2 + (s13 - 1.0)**2 > 0.01")
    assert WHOLE - hole == pytest.approx(np.pi * 0.01, rel=1e-4)


def test_a_cut_on_a_defined_column_joins_the_region():
    cut = area("m13 > 1.1 and p1_px > 0", define={"m13": "sqrt(s13)"})
    assert cut == pytest.approx(band(1.1, PARENT - M2, M1, M3, M2), rel=1e-6)


def test_a_region_that_cannot_be_integrated_is_refused(refusal):
    sections = mass_fit()
    sections["samples"]["data"]["cuts"] = {"comb": "floor(1000 * m) % 2 == 0"}
    assert "cuts.comb" in refusal(**sections)
    assert "Add ranges" in refusal({"fits.mass.ranges": None}, **mass_fit())


@pytest.mark.parametrize(
    "sample",
    [
        {"cuts": {"window": "1.85 < m < 1.9"}},
        {"cuts": {"window": "abs(M - 1875) < 25"}},
        {"cuts": {"low": "M * MeV > 1.85", "high": "M < 1900 and other > 0"}},
    ],
)
def test_cuts_act_as_ranges_even_on_the_column_that_an_observable_is_made_from(run, sample):
    sections = mass_fit(ranges={"m": [1.85, 1.9]})
    by_ranges = run(**sections)
    data = write("mev", M=1000 * peak_on_slope(), other=np.ones(5000)) | {
        "define": {"m": "M * MeV"}
    }
    by_cuts = run({"samples.data": data | sample, "fits.mass.ranges": None}, **sections)
    assert by_cuts.fits["mass"]["nll"] == pytest.approx(by_ranges.fits["mass"]["nll"], abs=1e-5)


def test_two_sidebands_put_together_are_one_region(run):
    samples = {
        "all": write("all", m=peak_on_slope(signal=0, background=20000)),
        "left": {"from": "all", "cuts": {"left": "1.8 < m < 1.83"}},
        "right": {"from": "all", "cuts": {"right": "1.9 < m < 1.95"}},
        "both": {"from": ["left", "right"]},
    }
    fits = {
        "joined": {"data": "both", "model": "slope"},
        "ranged": {"data": "all", "model": "slope", "ranges": {"m": [[1.8, 1.83], [1.9, 1.95]]}},
    }
    results = run(samples=samples, models={"slope": exponential(free(0))}, fits=fits)
    assert results["joined.slope.slope"].value == pytest.approx(results["ranged.slope.slope"].value)
    assert abs(pull(results["joined.slope.slope"], -8)) < 3


def test_overlapping_samples_with_different_cuts_have_no_region(refusal):
    samples = {
        "all": write("all", m=peak_on_slope()),
        "left": {"from": "all", "cuts": {"left": "1.8 < m < 1.9"}},
        "right": {"from": "all", "cuts": {"right": "1.85 < m < 1.95"}},
        "both": {"from": ["left", "right"]},
    }
    fits = {"fit": {"data": "both", "model": "slope"}}
    assert "no one region" in refusal(
        samples=samples, models={"slope": exponential(free(0))}, fits=fits
    )


def test_a_cut_that_ties_two_observables_is_integrated(run):
    x, y = np.random.default_rng(3).normal(size=(2, 20000))
    results = run(
        samples={"data": write("xy", x=x, y=y) | {"cuts": {"corner": "x + y > 0.5"}}},
        models={"a": gaussian(0, 1, "x"), "b": gaussian(0, 1, "y")},
        fits={"fit": {"data": "data", "model": ["a", "b"]}},
    )
    kept = x + y > 0.5
    density = stats.norm.logpdf([x[kept], y[kept]]).sum(axis=0) - stats.norm.logsf(0.5 / np.sqrt(2))
    assert results.fits["fit"]["nll"] == pytest.approx(-density.sum(), abs=5e-3)


def with_vectors(model, cut):
    vectors = {f"v{i}": {key: f"p{i}_{key}" for key in ("px", "py", "pz", "e")} for i in (1, 2, 3)}
    sample = {"vectors": vectors, "dalitz": {"daughters": list(vectors), "parent": "D+"}}
    return {
        "samples": {"data": generated("a", 500) | sample | {"cuts": {"veto": cut}}},
        "models": {"a": model},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }


def test_a_veto_that_bypasses_the_invariants_draws_a_warning(run):
    (warning,) = run(**with_vectors(kkpi(), "abs(mass(v2 + v1) - 1.3) > 0.01")).warnings
    assert "bypasses s12" in warning
    assert not run(**with_vectors(kkpi(), "mass(v1 + v2 + v3) > 1.8")).warnings


def test_a_veto_on_one_of_two_identical_pairs_draws_a_warning(run):
    (warning,) = run(**with_vectors(kpipi(), "s12 > 0.5")).warnings
    assert "identical daughters" in warning
    assert not run(**with_vectors(kpipi(), "min(s12, s13) > 0.5")).warnings


def test_a_yield_in_a_window_is_the_yield_times_the_shapes_share(run):
    results = run(**mass_fit(windows={"peak": {"m": [1.86, 1.88]}}))
    peak = stats.norm(results["mass.peak.mean"].value, results["mass.peak.sigma"].value)
    slope = results["mass.slope.slope"].value
    signal = results["mass.signal.yield"].value * (peak.cdf(1.88) - peak.cdf(1.86))
    shares = np.diff(np.exp(slope * np.array([[1.86, 1.88], [1.8, 1.95]]))).ravel()
    background = results["mass.background.yield"].value * shares[0] / shares[1]
    assert results["mass.peak.signal.yield"].value == pytest.approx(signal)
    assert results["mass.peak.signal.fraction"].value == pytest.approx(
        signal / (signal + background)
    )
    assert results["mass.peak.signal.yield"].stat == pytest.approx(np.sqrt(signal), rel=0.25)


def test_a_window_beyond_the_ranges_is_refused(refusal):
    assert "inside the fit's ranges" in refusal(**mass_fit(windows={"w": {"m": [1.9, 2.0]}}))


@pytest.mark.parametrize(
    ("observable", "cut"),
    [
        ("1000 * mass(a + b + c)", "1.86 < mass(a + b + c) < 1.88"),
        ("mass(a + b + c) - 1.87", "1.86 < mass(c + a + b) < 1.88"),
        ("mass(a + b + c) / MeV", "1.86**2 < mass2(a + (b + c)) < 1.88**2"),
    ],
)
def test_a_cut_joins_the_region_however_its_quantity_is_spelled(run, observable, cut):
    energy = np.random.default_rng(1).normal(1.87, 0.008, 5000) / 3
    at_rest = {"px": 0, "py": 0, "pz": 0, "e": "energy"}
    sample = {
        "vectors": dict.fromkeys("abc", at_rest),
        "define": {"x": observable},
        "cuts": {"cut": cut},
    }
    scale, offset = (1, 1.87) if "- 1.87" in observable else (1000, 0)
    results = run(
        samples={"data": write("decays", energy=energy) | sample},
        models={"peak": gaussian(scale * 1.87 - offset, free(scale * 0.01), "x")},
        fits={"fit": {"data": "data", "model": "peak"}},
    )
    assert abs(pull(results["fit.peak.sigma"], scale * 0.008)) < 3


def test_a_veto_on_a_mass_that_the_invariants_are_defined_from_counts_or_is_warned_of(run):
    def sections(cut):
        made = with_vectors(kkpi(), cut)
        del made["samples"]["data"]["dalitz"]
        made["samples"]["data"]["define"] = {
            "m12": "mass(v1 + v2)",
            "s12": "m12**2",
            "s13": "mass2(v1 + v3)",
        }
        return made

    on_mass, on_square = (run(**sections(f"abs({m} - 1.3) > 0.1")) for m in ("m12", "sqrt(s12)"))
    assert on_mass.fits["fit"]["nll"] == pytest.approx(on_square.fits["fit"]["nll"])
    assert "bypasses" in run(**sections("mass(v2 + v3) > 0.8")).warnings[0]


def test_the_ranges_that_a_sample_was_generated_in_bound_its_fits(run):
    results = run(
        samples={"data": generated("peak", 5000, ranges={"m": [-1, 1.5]})},
        models={"peak": gaussian(0, free(1))},
        fits={"fit": {"data": "data", "model": "peak"}},
    )
    assert abs(pull(results["fit.peak.sigma"], 1)) < 3


@pytest.mark.parametrize(
    "difference", [{"weight": "0.5"}, {"cuts": {"left": "1.8 < m < 1.83 and q > 0"}}]
)
def test_sidebands_that_were_treated_differently_have_no_region(refusal, difference):
    samples = {
        "all": write("all", m=peak_on_slope(), q=np.resize([1.0, -1.0], 5000)),
        "left": {"from": "all", "cuts": {"left": "1.8 < m < 1.83"}} | difference,
        "right": {"from": "all", "cuts": {"right": "1.9 < m < 1.95"}},
        "both": {"from": ["left", "right"]},
    }
    fits = {"fit": {"data": "both", "model": "slope"}}
    assert "no one region" in refusal(
        samples=samples, models={"slope": exponential(free(0))}, fits=fits
    )


def test_data_where_the_accepted_sample_was_cut_away_are_refused(refusal):
    samples = {
        "data": generated("a", 500),
        "mc": generated("flat", 5000) | {"cuts": {"part": "s23 < 1.2"}},
    }
    fits = {"fit": {"data": "data", "model": "a", "accepted": "mc"}}
    assert "efficiency there would be zero" in refusal(
        samples=samples, models={"a": MODEL, "flat": flat_like(MODEL)}, fits=fits
    )


SIDEBANDS = {"m": [[1.8, 1.84], [1.9, 1.95]]}


def sideband_fit(window, **fit):
    components = {"background": {"model": "slope", "yield": free(1000)}}
    fit = {"ranges": SIDEBANDS, "components": components, "windows": {"w": {"m": window}}} | fit
    return mass_fit(**fit)


def test_a_window_in_a_gap_is_refused_and_one_across_it_draws_a_warning(run, refusal):
    assert "'exclude'" in refusal(**sideband_fit([1.85, 1.89]))
    (warning,) = run(**sideband_fit([1.8, 1.95])).warnings
    assert "'w' spans a gap in 'm'" in warning and "'exclude'" in warning
    assert not run(**sideband_fit(SIDEBANDS["m"])).warnings


def test_with_exclude_a_window_counts_the_events_expected_in_the_gap(run):
    fit = {"ranges": {"m": [1.8, 1.95]}, "exclude": [{"m": [1.84, 1.9]}]}
    results = run(**sideband_fit([1.84, 1.9], **fit))
    expected = 2000 * (np.exp(-8 * 0.04) - np.exp(-8 * 0.1)) / -np.expm1(-8 * 0.15)
    assert abs(pull(results["mass.w.background.yield"], expected)) < 3 and not results.warnings


def test_a_window_beyond_a_cut_is_refused(refusal):
    patch = {"samples.data.cuts": {"low": "m < 1.9"}}
    assert "[1.8, 1.9]" in refusal(patch, **mass_fit(windows={"w": {"m": [1.85, 1.92]}}))
