"""Error propagation, and the papers' arithmetic."""

import math

import numpy as np
import pytest
from helpers import (
    ROOT,
    constant,
    free,
    gaussian,
    generated,
    kpipi,
    mass_fit,
    peak_on_slope,
    pull,
    term,
    write,
)

import zemach


def covariance(results, *names, fit="mass"):
    order = [results.fits[fit]["free"].index(f"{fit}.{name}") for name in names]
    return np.array(results.fits[fit]["covariance"])[np.ix_(order, order)]


def test_a_measurement_uses_the_fits_full_covariance_and_keeps_inputs_apart(run):
    results = run(
        **mass_fit(),
        parameters={"produced": "2e6 +- 1e5"},
        measurements={
            "all": "mass.signal.yield + mass.background.yield",
            "bf": "mass.signal.yield / (0.25 * produced)",
        },
    )
    assert results["all"].stat == pytest.approx(
        math.sqrt(5000), rel=1e-4
    )  # the yields anticorrelate
    signal, bf = results["mass.signal.yield"], results["bf"]
    assert (bf.value, bf.stat) == pytest.approx((signal.value / 5e5, signal.stat / 5e5))
    assert bf.syst == pytest.approx({"produced": bf.value * (1 / 0.95 - 1)})  # the larger shift
    both = results.to_dict()["measurements"]["stat_covariance"]
    assert both[0][1] == pytest.approx(
        covariance(results, "signal.yield", "background.yield")[0].sum() / 5e5
    )


def test_an_input_common_to_a_ratio_cancels(run):
    results = run(
        parameters={"common": "2 +- 0.3", "own": "1 +- 0.1", "scaled": "3 * common"},
        measurements={
            "count": {"stat": "100 +- 10"},
            "a": "count * scaled * own",
            "b": "count * common",
            "ratio": "a / b",
        },
    )
    assert results["ratio"].value == pytest.approx(3)
    assert results["ratio"].stat == pytest.approx(0, abs=1e-12)
    assert results["ratio"].syst == pytest.approx({"common": 0, "own": 0.3})
    assert results.to_dict()["measurements"]["syst_covariance"][1][2] == pytest.approx(90 * 30)


def test_a_fit_stays_correlated_with_the_fit_that_constrains_it(run):
    rng = np.random.default_rng(1)
    results = run(
        samples={"a": write("a", m=rng.normal(size=100)), "b": write("b", m=rng.normal(size=300))},
        models={
            "first": gaussian(free(0), 1),
            "second": gaussian({"constraint": "control.first.mean"}, 1),
        },
        fits={"control": {"data": "a", "model": "first"}, "fit": {"data": "b", "model": "second"}},
        measurements={"change": "fit.second.mean - control.first.mean"},
    )
    assert results["fit.second.mean"].stat == pytest.approx(1 / 20)
    assert results["change"].stat == pytest.approx(
        math.sqrt(1 / 100 - 1 / 400)
    )  # one sample holds the other


TAGS = {
    "tags": {
        "columns": ["n", "efficiency"],
        "rows": {"a": [{"stat": "100 +- 3"}, "0.5 +- 0.01"], "b": [{"stat": "200 +- 4"}, 0.25]},
    }
}


def test_a_sum_over_a_table_has_a_line_for_each_input(run):
    result = run(
        tables=TAGS, measurements={"total": "sum(tags.n * tags.efficiency) + tags.b.efficiency"}
    )["total"]
    assert (result.value, result.stat) == pytest.approx((100.25, math.hypot(1.5, 1)))
    assert result.syst == pytest.approx({"tags.a.efficiency": 1})


@pytest.mark.parametrize(
    ("measurement", "message"),
    [
        ("tags.n", "inside sum()"),
        ("sum(tags.efficency)", "Did you mean 'tags.a.efficiency'"),
        ("sum(2)", "one table"),
        ("2 * loose", "floats"),
        ("2 * x", "each need the next"),
        ("log(tags.a.efficiency - 0.495)", "not finite when 'tags.a.efficiency' moves"),
        ("1 / 0", "no finite value"),
        ({"value": "1 +- 1", "interval": True}, "exactly one fit"),
    ],
)
def test_a_measurement_that_makes_no_sense_is_refused(refusal, measurement, message):
    assert message in refusal(
        tables=TAGS, parameters={"loose": free(1)}, measurements={"x": measurement}
    )


def test_an_efficiency_has_a_binomial_error(run):
    samples = {
        "all": write("all", m=np.arange(1000.0)),
        "kept": {"from": "all", "cuts": {"low": "m < 200"}},
    }
    efficiencies = {
        "of_sample": {"passed": "kept", "total": "all"},
        "of_number": {"passed": "kept", "total": "2e3"},
    }
    results = run(samples=samples, measurements=efficiencies | {"bf": "10 / of_sample"})
    assert results["of_sample"].syst == pytest.approx({"of_sample": math.sqrt(0.2 * 0.8 / 1000)})
    assert results["of_number"].syst == pytest.approx({"of_number": math.sqrt(0.1 * 0.9 / 2000)})
    assert results["bf"].syst["of_sample"] == pytest.approx(10 / (0.2 - math.sqrt(0.00016)) - 50)


@pytest.mark.parametrize("weighted", ["all", "kept"])
def test_a_weighted_efficiencys_error_is_its_scatter(run, weighted):
    rng = np.random.default_rng(2)
    x = rng.random((2000, 4000))
    w = 3 * x**2
    scatter = np.std((w * (x > 0.6)).sum(axis=1) / (w.sum(axis=1) if weighted == "all" else 4000))
    samples = {"all": write("all", x=x[0]), "kept": {"from": "all", "cuts": {"high": "x > 0.6"}}}
    samples[weighted]["weight"] = "3 * x**2"
    result = run(samples=samples, measurements={"share": {"passed": "kept", "total": "all"}})[
        "share"
    ]
    assert result.syst["share"] == pytest.approx(scatter, rel=0.06)


def test_a_measurement_can_fix_or_constrain_a_later_fit(run):
    patch = {"fits.mass.components.signal.yield": {"constraint": "expected"}}
    results = run(
        patch,
        **mass_fit(peak_on_slope(signal=3000)),
        measurements={"lumi": "1 +- 0.0004", "n": {"stat": "3000 +- 0.9"}, "expected": "n * lumi"},
    )
    assert results["mass.signal.yield"].stat == pytest.approx(1.5, rel=2e-3)


def syst(result):
    return math.hypot(*result.syst.values())


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return lambda path, **options: zemach.run(
        ROOT / path, tmp_path_factory.mktemp("out"), report=False, **options
    )


@pytest.mark.slow
def test_besiii_yields_come_back_and_its_printed_inputs_give_its_numbers(example):
    results = example("examples/besiii-yield.yaml")
    assert results.ok and not results.warnings
    yields = {
        "signal": 13550,
        "wrong_tag": 1466,
        "wrong_signal": 5132,
        "diagonal": 4277,
        "both_wrong": 3055,
    }
    assert max(abs(pull(results[f"double.{name}.yield"], n)) for name, n in yields.items()) < 4
    assert abs(pull(results["purity"], 0.874)) < 4
    assert sum(results[f"double.box.{name}.yield"].value for name in yields) == pytest.approx(
        13498, abs=4 * 116
    )
    assert results["double.signal.yield"].stat < 150 and results["purity"].stat < 0.003
    bf, asymmetry = results["printed_bf"], results["printed_asymmetry"]
    assert (bf.value, bf.stat) == pytest.approx((4.840e-3, 0.049e-3), abs=5e-7)
    assert syst(bf) / bf.value == pytest.approx(0.0093, abs=5e-5)
    assert results["printed_bf_rho"].value == pytest.approx(3.073e-3, abs=5e-7)
    assert (asymmetry.value, asymmetry.stat) == pytest.approx((-0.0144, 0.0100), abs=5e-5)
    assert syst(asymmetry) == pytest.approx(0.0039, abs=5e-5)


def test_babar_yields_come_back_and_its_printed_inputs_give_its_numbers(example):
    results = example("examples/babar-yield.yaml")
    assert results.ok and not results.warnings
    truths = {"signal": 3414, "energy.peak.yield": 3496, "peaking.peak.yield": 82, "purity": 0.696}
    truths |= {
        "charm.d_peak.sigma": 0.0052,
        "beam.es_peak.sigma": 0.0026,
        "beam.peak.yield": 3496 / 0.7903,
    }
    assert max(abs(pull(results[name], truth)) for name, truth in truths.items()) < 4
    assert results["signal"].stat < 200 and results["purity"].stat < 0.02  # or 4σ would say little
    bf = results["printed_bf"]
    assert (bf.value, bf.stat) == pytest.approx((1.077e-3, 0.027e-3), abs=5e-7)
    table = math.hypot(1.6, 2.5, 1.5, 1.3, 2.3, 0.7, 1.0)  # per cent; its total is printed as 4.4
    assert 100 * syst(bf) / bf.value == pytest.approx(table, abs=0.02)
    assert [results[f"printed_bf_{n}"].value for n in ("d2", "d0")] == pytest.approx(
        [3.47e-4, 6.76e-4], abs=5e-7
    )


def test_belle2_yields_come_back_and_its_printed_inputs_give_its_numbers(example):
    results = example(
        "src/zemach/examples/belle2.yaml",
        patch={"toys.bias.count": 20},
        only=["measurements", "toys.bias"],
    )
    assert results.ok and results.to_dict()["toys"]["bias"]["failed"] == 0
    yields = {
        "longitudinal": 93,
        "transverse": 11,
        "bb": 488,
        "f0": 2,
        "rhopipi": 0,
        "continuum": 212,
    }
    assert (
        max(
            abs(pull(results[f"nominal.sample_composition.{k}.yield"], n))
            for k, n in yields.items()
        )
        < 4
    )
    assert abs(pull(results["bf"], 20.67e-6)) < 4 and abs(pull(results["f_l"], 0.938)) < 4
    assert results["bf"].stat < 4e-6 and results["f_l"].stat < 0.08
    assert results["charged_pairs"].value == pytest.approx(35.76e6, abs=5e3)
    assert results["printed_bf"].value == pytest.approx(20.67e-6, abs=5e-9)
    assert results["printed_f_l"].value == pytest.approx(0.938, abs=5e-4)


@pytest.mark.parametrize("constraint", ["luminosity", "measured"])
def test_an_input_that_constrains_a_fit_cancels_against_itself(run, constraint):
    parameters = {"luminosity": "100 +- 10", "fitted": {"constraint": constraint}, "rate": free(20)}
    count = {"value": "mass.rate * luminosity", "interval": True}
    patch = {"fits.mass.components.signal.yield": "rate * fitted"}
    results = run(
        patch,
        **mass_fit(),
        parameters=parameters,
        measurements={"measured": "1 * luminosity", "count": count},
    )
    assert results["count"].stat == pytest.approx(results["mass.signal.yield"].stat, rel=1e-3)
    assert results["count"].syst == {}
    assert results["count"].interval is None and "no profile" in results.warnings[0]


def test_the_total_of_an_efficiency_has_no_error(refusal):
    samples = {"all": write("all", m=np.arange(1000.0))}
    measurements = {"share": {"passed": "all", "total": "n"}}
    assert "exact number" in refusal(
        samples=samples, measurements=measurements, parameters={"n": "1e3 +- 1e2"}
    )


@pytest.mark.parametrize(("name", "warned"), [("a", True), ("fit.a", False), ("fixed", False)])
def test_a_fraction_at_the_start_values_is_not_passed_off_as_a_result(run, name, warned):
    fixed = kpipi(scalar=term((1, 2), 0, 1.43, 0.2), flat=constant(4.0))
    results = run(
        samples={"data": generated("fixed", 300)},
        models={"a": kpipi(), "fixed": fixed},
        fits={"fit": {"data": "data", "model": "a"}},
        measurements={"bf": f"{name}.kstar.fraction * 0.09"},
    )
    assert any("at the start values" in warning for warning in results.warnings) == warned


def test_a_small_input_that_cancels_against_its_constraint_does_not_widen_the_interval(run):
    parameters = {
        "luminosity": "100 +- 0.3",
        "fitted": {"constraint": "luminosity"},
        "rate": free(20),
    }
    count = {"value": "mass.rate * luminosity", "interval": True}
    patch = {"fits.mass.components.signal.yield": "rate * fitted", "fits.mass.intervals": "rate"}
    results = run(patch, **mass_fit(), parameters=parameters, measurements={"count": count})
    expected = 100 * np.ptp(results["mass.rate"].interval)
    assert np.ptp(results["count"].interval) == pytest.approx(expected, rel=1e-3)
