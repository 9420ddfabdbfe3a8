"""Weighted simulation: generator weights, look-up tables, smearing, efficiencies, finite size."""

import numpy as np
import papers
import pytest
import slow
from helpers import (
    PI,
    D,
    K,
    constant,
    dalitz,
    flat_like,
    free,
    gaussian,
    generated,
    kpipi,
    pull,
    read,
    term,
    write,
)

from zemach.io import base

ACCEPTANCE = {"type": "expression", "of": ["s12", "s13"], "formula": "(0.2 + s12 * s13) / 4"}
GENERATOR = kpipi(
    kstar=term((1, 2), 0, 0.9, 0.2), scalar=term((1, 2), 0, 1.43, 0.3), flat=constant(3, np.pi / 2)
)


def test_flat_reweighted_and_exact_normalisations_give_the_same_besiii_fit(run):
    generator = papers.besiii() | {
        "terms": {"bump": term((1, 2), 0, 0.775, 0.2), "flat": constant(3, np.pi / 2)}
    }
    results = run(
        samples={
            "data": generated("a", 13_498, efficiency="acceptance"),
            "flat": generated("acceptance", 400_000),
            "shaped": generated("generator", 400_000, efficiency="acceptance")
            | {"generated_with": "generator"},
        },
        models={"a": papers.besiii(free), "generator": generator, "acceptance": ACCEPTANCE},
        fits={
            "exact": {"data": "data", "model": "a", "efficiency": "acceptance"},
            "on_flat": {"data": "data", "model": "a", "accepted": "flat"},
            "on_shaped": {"data": "data", "model": "a", "accepted": "shaped"},
        },
    )
    assert results.ok and not results.warnings
    for name in (each.removeprefix("exact.") for each in results.fits["exact"]["free"]):
        for fit in ("on_flat", "on_shaped"):
            found = results[f"{fit}.{name}"]
            precision = found.syst[f"{fit}.accepted"]
            assert abs(found.value - results[f"exact.{name}"].value) < 3.5 * precision
            assert precision < 0.4 * found.stat


@pytest.mark.slow
def test_the_line_of_an_accepted_sample_is_the_scatter_between_such_samples(run):
    def fit(sample):
        signal = {
            "model": "a",
            "accepted": sample,
            "efficiency": "acceptance",
            "fraction": free(0.7),
        }
        return {"data": "data", "components": {"signal": signal, "rest": {"model": "slope"}}}

    mixture = {
        "signal": {"model": "a", "efficiency": "acceptance", "fraction": 0.7},
        "rest": {"model": "slope"},
    }
    models = {
        "a": kpipi(),
        "acceptance": ACCEPTANCE,
        "slope": ACCEPTANCE | {"formula": "s12 + s13"},
    }
    results = run(
        samples={"data": generated("both", 3000)}
        | {f"mc{i}": generated("acceptance", 12_000) for i in range(70)},
        models=models | {"both": {"type": "sum", "components": mixture}},
        fits={f"fit{i}": fit(f"mc{i}") for i in range(70)},
    )
    for name in ("a.scalar.phase", "a.flat.magnitude", "a.kstar.fraction", "signal.fraction"):
        found = [results[f"fit{i}.{name}"] for i in range(70)]
        claimed = np.mean([each.syst[f"fit{i}.accepted"] for i, each in enumerate(found)])
        assert np.std([each.value for each in found]) == pytest.approx(claimed, rel=0.25)


def test_a_sample_that_is_worth_few_events_after_reweighting_draws_a_warning(run):
    peaked = kpipi(
        kstar=term((1, 2), 0, 0.9, 0.03),
        scalar=term((1, 2), 0, 1.43, 0.3, 0.01),
        flat=constant(0.6, np.pi / 2),
    )
    sections = {
        "samples": {
            "data": generated("a", 2000),
            "mc": generated("generator", 50_000) | {"generated_with": "generator"},
        },
        "fits": {"fit": {"data": "data", "model": "a", "accepted": "mc"}},
    }
    assert not run(**sections, models={"a": kpipi(), "generator": GENERATOR}).warnings
    assert (
        "accepted sample is small"
        in run(**sections, models={"a": kpipi(), "generator": peaked}).warnings[0]
    )


@pytest.mark.parametrize("total", ["all", 200_000])
@pytest.mark.parametrize("generator", ["flat", "generator"])
def test_a_model_weighted_efficiency_is_the_mean_over_the_model(run, generator, total):
    samples = {
        "all": generated(generator, 200_000)
        | {"generated_with": generator, "random": {"luck": "uniform"}},
        "kept": {"from": "all", "cuts": {"seen": "luck < (0.2 + s12 * s13) / 4"}},
    }
    models = {"a": kpipi(), "flat": flat_like(kpipi()), "generator": GENERATOR}
    found = run(
        samples=samples,
        models=models,
        measurements={"e": {"passed": "kept", "total": total, "model": "a"}},
    )["e"]
    s12, s13, weights = slow.grid((D, K, PI, PI))
    exact = np.average((0.2 + s12 * s13) / 4, weights=weights * slow.intensity(kpipi(), s12, s13))
    assert abs(found.value - exact) < 4 * found.syst["e"] < 0.015


@pytest.mark.parametrize(("magnitude", "phase"), [(free(-4.0), -0.4), (-4.0, free(-0.4))], ids=str)
def test_an_efficiency_keeps_the_sign_of_a_fitted_term(run, magnitude, phase):
    def efficiency(model):
        return {"passed": "kept", "total": "all", "model": model}

    turned = kpipi(flat=constant(magnitude, phase))
    results = run(
        samples={
            "data": generated("a", 5000),
            "all": generated("flat", 20_000),
            "kept": {"from": "all", "cuts": {"low": "s23 < 0.8"}},
        },
        models={"a": turned, "truth": kpipi(flat=constant(-4.0, -0.4)), "flat": flat_like(turned)},
        fits={"fit": {"data": "data", "model": "a"}},
        measurements={"fitted": efficiency("fit.a"), "known": efficiency("truth")},
    )
    fitted = results["fitted"]
    assert abs(fitted.value - results["known"].value) < 4 * fitted.syst["fit.covariance"] < 0.03


@pytest.mark.parametrize("constraining", [False, True])
def test_an_efficiency_follows_a_value_that_its_model_takes_from_another_fit(run, constraining):
    amplitude, ranges = kpipi(), {"m": [-2, 2]}
    amplitude["terms"]["scalar"]["width"] = "control.bell.sigma"
    sections = {
        "samples": {
            "masses": generated("bell", 100, ranges=ranges),
            "data": generated("truth", 3000),
            "all": generated("flat", 20_000),
            "kept": {"from": "all", "cuts": {"low": "s23 < 0.8"}},
        },
        "models": {"a": amplitude, "truth": kpipi(), "flat": flat_like(kpipi())}
        | {"bell": gaussian(0, free(0.2)), "user": gaussian(0, {"constraint": "e"})},
        "fits": {
            "control": {"data": "masses", "model": "bell", "ranges": ranges},
            "fit": {"data": "data", "model": "a"},
        },
        "measurements": {"e": {"passed": "kept", "total": "all", "model": "fit.a"}},
    }
    if constraining:  # The efficiency then keeps its errors under a variation.
        sections["fits"]["later"] = {"data": "masses", "model": "user", "ranges": ranges}
    results = run(**sections)
    width = results["control.bell.sigma"]
    by_hand = [
        run({"models.a.terms.scalar.width": width.value + side * width.stat}, **sections)["e"].value
        for side in (1, -1)
    ]
    shifts = results.to_dict()["systematics"]["sources"]["control.bell.sigma"]["shifts"]["e"]
    assert shifts == pytest.approx(np.array(by_hand) - results["e"].value, rel=0.01)


@pytest.mark.slow
def test_an_efficiencys_spread_under_the_fit_is_that_of_draws_from_its_covariance(run):
    results = run(
        samples={"data": generated("a", 2000), "mc": generated("acceptance", 20_000)},
        models={"a": kpipi(), "acceptance": ACCEPTANCE},
        fits={"fit": {"data": "data", "model": "a", "draws": 2000}},
        measurements={"e": {"passed": "mc", "total": 40_000, "model": "fit.a"}},
    )
    fit, mc, (s12, s13, weights) = (
        results.fits["fit"],
        read(run.out / "samples/mc.parquet"),
        slow.grid((D, K, PI, PI), 80),
    )
    draws = np.random.default_rng(1).multivariate_normal(
        [results[n].value for n in fit["free"]], fit["covariance"], 200
    )
    found, fractions = [], []
    for a, b, c, d in draws:
        model = kpipi(scalar=term((1, 2), 0, 1.43, 0.2, a, b), flat=constant(c, d))
        found.append(
            slow.intensity(model, mc["s12"], mc["s13"]).sum()
            / 40_000
            / np.average(slow.intensity(model, s12, s13), weights=weights)
        )
        fractions.append(slow.fractions(model, 80)["kstar"])
    assert results["e"].syst["fit.covariance"] == pytest.approx(np.std(found), rel=0.15)
    assert results["fit.a.kstar.fraction_spread"].value == pytest.approx(
        np.std(fractions), rel=0.15
    )


TABLE = {
    "of": ["x", "abs(y)"],
    "edges": [[0, 1, 3], [0, 0.5, 1]],
    "values": [[1, 2], [3, 4]],
    "errors": [[0.1, 0.2], [0.3, 0.4]],
}


def looked_up(table, x=(0.5, 0.5, 2, 3), **more):
    events = write("events", x=np.array(x, float), y=np.array([0.1, -0.7, 0.2, 1.0]))
    return {"samples": {"mc": events | {"lookups": {"gamma": table}, "weight": "gamma"}, **more}}


def test_a_table_inline_or_in_rows_gives_each_event_its_bin(run):
    rows = write(
        "rows",
        x0=[1.0, 0, 0, 1],
        x1=[3.0, 1, 1, 3],
        y0=[0.5, 0, 0.5, 0],
        y1=[1, 0.5, 1, 0.5],
        v=[4.0, 1, 2, 3],
        e=[0.4, 0.1, 0.2, 0.3],
    )
    from_rows = {
        "of": TABLE["of"],
        "sample": "rows",
        "edges": [["x0", "x1"], ["y0", "y1"]],
        "values": "v",
        "errors": "e",
    }
    for table in (TABLE, from_rows):
        for shift in (0, -2):
            results = run(**looked_up(table | {"shift": shift}, (0.5, 0.5, 0.5, 3), rows=rows))
            assert results.samples["mc"]["sum_of_weights"] == pytest.approx(8 * (1 + 0.1 * shift))


def test_an_event_beyond_a_table_is_refused_unless_the_file_says_what_to_do(run, refusal):
    assert "such as one at (3.5, 1)" in refusal(**looked_up(TABLE, (0.5, 0.5, 2, 3.5)))
    assert (
        run(**looked_up(TABLE | {"outside": "nearest"}, (-1, 0.5, 2, 3.5))).samples["mc"][
            "sum_of_weights"
        ]
        == 10
    )
    assert "values.2: a list of 2" in refusal(**looked_up(TABLE | {"values": [[1, 2], [3]]}))


def test_a_tables_shift_is_a_line_of_the_efficiency(run):
    results = run(
        **looked_up(TABLE | {"shift": "tracking"}),
        parameters={"tracking": "0 +- 1"},
        measurements={"e": {"passed": "mc", "total": 100}, "bf": "1 / e"},
    )
    assert results["e"].syst["tracking"] == pytest.approx(0.01)
    assert results["bf"].syst["tracking"] == pytest.approx(1 / 0.09 - 10)


def test_smearing_has_its_width_and_does_not_depend_on_chunks_or_cuts(run, monkeypatch):
    events = write("events", x=np.zeros(20_000), n=np.arange(20_000.0)) | {
        "smear": {"x": "0.5 + 0 * n"}
    }
    samples = {
        "mc": events,
        "inner": {"from": "mc", "cuts": {"even": "n % 2 == 0", "core": "abs(x) < 0.5"}},
    }
    count = run(samples=samples).samples["inner"]["events"]
    assert count == pytest.approx(6827, abs=4 * 47)
    monkeypatch.setattr(base, "CHUNK", 777)
    assert (
        run(samples={"mc": events | {"cuts": samples["inner"]["cuts"]}}).samples["mc"]["events"]
        == count
    )
    assert run(samples=samples, seed=2).samples["inner"]["events"] != count


def test_a_reweighted_sample_takes_the_others_distribution_and_keeps_its_size(run):
    rng = np.random.default_rng(1)
    samples = {
        "data": write("data", x=np.sqrt(rng.random(40_000))),
        "mc": write("mc", x=rng.random(40_000))
        | {"reweight": {"to": "data", "of": "x", "bins": [[0, 0.25, 0.5, 1]]}},
        "low": {"from": "mc", "cuts": {"low": "x < 0.5"}},
        "low_data": {"from": "data", "cuts": {"low": "x < 0.5"}},
    }
    found = run(samples=samples).samples
    assert found["mc"]["sum_of_weights"] == pytest.approx(40_000)
    assert found["low"]["sum_of_weights"] == pytest.approx(found["low_data"]["events"])


def test_a_ratio_from_a_control_channel_can_count_as_systematic(run):
    ratio = {"value": "in_data / in_simulation", "systematic": True}
    results = run(
        measurements={
            "in_data": {"stat": "0.9 +- 0.03"},
            "in_simulation": 1,
            "ratio": ratio,
            "n": {"stat": "90 +- 9"},
            "bf": "n * ratio",
        }
    )
    assert results["bf"].stat == pytest.approx(8.1) and results["bf"].syst == pytest.approx(
        {"ratio": 2.7}
    )


def test_a_cp_fit_with_common_values_equals_one_with_the_others_separate(run):
    samples = {"plus": generated("a", 3000), "minus": generated("a", 3000)}
    both = {"categories": {"plus": "plus", "minus": "minus"}, "model": "a"}
    fits = {
        "one": both | {"common": "a.flat"},
        "two": both | {"separate": "a.scalar", "start_from": "one"},
    }
    asymmetry = "1 - 2 / (1 + one.plus.a.kstar.fraction / one.minus.a.kstar.fraction)"
    results = run(
        samples=samples,
        models={"a": kpipi()},
        fits=fits,
        measurements={"a_ff": asymmetry},
        toys={"t": {"fit": "one", "count": 150}},
    )
    assert (
        results.fits["one"]["nll"] == pytest.approx(results.fits["two"]["nll"])
        and len(results.fits["one"]["free"]) == 6
    )
    assert abs(pull(results["t.a_ff.pull_width"], 1)) < 3.5


@pytest.mark.parametrize("apart", [False, True])
def test_with_both_charges_the_simulations_error_is_its_spread_and_spares_the_total(run, apart):
    second = term((1, 2), 0, 1.4, 0.3, free(2.0), free(1.0), delta_magnitude=free(0.5))
    terms = {"first": term((2, 3), 1, 0.896, 0.1), "second": second}
    model = dalitz("D+ -> K+ K- pi+", (D, K, K, PI), terms)
    samples = {"both": generated("a", 3000, both_charges=True)}
    for name, sign in (("plus", ">"), ("minus", "<")):
        samples[name] = {"from": "both", "cuts": {"charge": f"flavour {sign} 0"}}
    categories, fits = {"plus": "plus", "minus": {"data": "minus", "conjugate": "plus"}}, {}
    for i in range(40):
        samples |= {f"mc{i}{end}": generated("flat", 4000) for end in ("", "_minus")[: 1 + apart]}
        signal = {"model": "a", "yield": free(3000), "accepted": f"mc{i}"}
        signal |= {"conjugate": {"accepted": f"mc{i}_minus"}} if apart else {}
        fits[f"fit{i}"] = {"categories": categories, "components": {"signal": signal}}
    results = run(models={"a": model, "flat": flat_like(model)}, samples=samples, fits=fits)
    for name in ("a.second.delta_magnitude", "a.second.magnitude", "a.a_cp", "signal.yield"):
        found = {fit: results[f"{fit}.{name}"] for fit in fits}
        claimed = np.mean([each.syst.get(f"{fit}.accepted", 0) for fit, each in found.items()])
        spread = np.std([each.value for each in found.values()], ddof=1)
        assert claimed == pytest.approx(spread, rel=0.3, abs=0.01 * found["fit0"].stat), name
