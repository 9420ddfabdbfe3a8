"""In a fit of both charges each has its own yields, and its sWeights add up to them."""

import numpy as np
import pytest
from helpers import ROOT, SHARED, free, gaussian, needs_shared, write

import zemach
from zemach.config import yaml

SIZES = {"plus": (1200, 1500), "minus": (800, 1700)}


def masses(seed, signal, background):
    rng = np.random.default_rng(seed)
    return np.append(rng.normal(5.28, 0.02, signal), rng.uniform(5.1, 5.5, background))


def sections(**component):
    """A fit of both charges, and one of each alone. With free asymmetries they are the same."""
    parts = {"s": {"model": "peak", "yield": free(900)}, "b": {"model": "flat", "yield": free(900)}}
    fit = {"ranges": {"m": [5.1, 5.5]}}
    joint = {
        "categories": {"plus": "plus", "minus": {"data": "minus", "conjugate": "plus"}},
        "components": {name: part | component for name, part in parts.items()},
    }
    samples = {q: write(q, m=masses(i, *SIZES[q])) for i, q in enumerate(SIZES)}
    for charge in SIZES:
        weighted = {"from": charge, "sweights": f"both.{charge}", "weight": "sweight_s"}
        samples[f"pure_{charge}"] = weighted
    return {
        "samples": samples,
        "models": {"peak": gaussian(5.28, 0.02), "flat": {"type": "uniform", "of": "m"}},
        "fits": {"both": fit | joint}
        | {f"only_{q}": fit | {"data": q, "components": parts} for q in SIZES},
    }


def test_the_yields_and_fractions_of_one_charge_are_those_of_a_fit_of_it_alone(run):
    results = run(**sections(asymmetry=free(0)))
    assert results.ok and not results.warnings
    for charge in SIZES:
        for name in ("s.yield", "b.yield", "s.fraction"):
            own, alone = results[f"both.{charge}.{name}"], results[f"only_{charge}.{name}"]
            assert (own.value, own.stat) == pytest.approx((alone.value, alone.stat), rel=1e-4)
        summed = results.samples[f"pure_{charge}"]["sum_of_weights"]
        assert summed == pytest.approx(results[f"both.{charge}.s.yield"].value, rel=1e-6)
    total = sum(results[f"only_{charge}.s.yield"].value for charge in SIZES)
    assert results["both.s.yield"].value == pytest.approx(total, rel=1e-5)


def test_sweights_of_charges_that_the_fit_holds_equal_draw_a_warning(run):
    results = run(**sections())
    assert results["both.plus.s.yield"].value == pytest.approx(results["both.s.yield"].value / 2)
    assert len(results.warnings) == 2
    assert all("so the weights are biased" in warning for warning in results.warnings)


@needs_shared
def test_in_lhcb_collisions_the_asymmetry_of_the_sweights_is_that_of_the_mass_fit(tmp_path):
    example, _ = yaml.load(
        (ROOT / "examples/lhcb-b-to-kkk.yaml").read_text(encoding="utf-8"), "example"
    )
    samples = {name: example["samples"][name] for name in ("candidates", "charmless")}
    samples["candidates"]["file"] = str(SHARED / "data/collisions/lhcb-b-to-kkk.parquet")
    for charge, cut in (("plus", "H2_Charge > 0"), ("minus", "H2_Charge < 0")):
        samples[charge] = {"from": "charmless", "cuts": {"charge": cut}}
        weighted = {"from": charge, "sweights": f"mass.{charge}", "weight": "sweight_signal"}
        samples[f"pure_{charge}"] = weighted | {"define": {"one": "1 + 0 * m"}}
    parts = {
        name: part | {"asymmetry": free(0)}
        for name, part in example["fits"]["mass"]["components"].items()
    }
    categories = {"plus": "plus", "minus": {"data": "minus", "conjugate": "plus"}}
    count = {"ranges": {"one": [0, 2]}, "components": {"s": {"model": "any", "yield": free(900)}}}
    analysis = {
        "zemach": 1,
        "samples": samples,
        "models": {name: example["models"][name] for name in ("peak", "slope")}
        | {"any": {"type": "uniform", "of": "one"}},
        "fits": {"mass": {"categories": categories, "components": parts}}
        | {f"n_{charge}": count | {"data": f"pure_{charge}"} for charge in categories},
        "measurements": {
            "a": "(n_minus.s.yield - n_plus.s.yield) / (n_minus.s.yield + n_plus.s.yield)"
        },
    }
    results = zemach.run(analysis, tmp_path, report=False)
    fitted, weighted = results["mass.signal.asymmetry"], results["a"]
    assert results.ok and fitted.value < -1.5 * fitted.stat
    assert weighted.value == pytest.approx(fitted.value, abs=1e-5)
    assert weighted.stat == pytest.approx(fitted.stat, rel=0.02)


def test_separate_is_said_to_do_nothing_between_two_charges(run):
    given = sections(asymmetry=free(0))
    given["models"]["peak"]["mean"] = free(5.28)
    (warning,) = run({"fits.both.separate": ["peak.mean"]}, **given).warnings
    assert "'separate' does nothing here" in warning


def test_the_fraction_of_a_lone_component_has_no_error_and_its_toys_no_pull(run):
    given = sections(asymmetry=free(0))
    del given["fits"]["both"]["components"]["s"]
    samples, fits = {q: given["samples"][q] for q in SIZES}, {"both": given["fits"]["both"]}
    toys = {"t": {"fit": "both", "count": 10}}
    results = run(samples=samples, models=given["models"], fits=fits, toys=toys)
    assert not results["both.plus.b.fraction"].stat and "t.plus.b.yield.pull_mean" in results
    assert not [warning for warning in results.warnings if warning.startswith("toys")]
