"""Refits, their significances, and searches."""

import numpy as np
import pytest
from helpers import constant, exponential, free, gaussian, generated, kpipi, mass_fit, read, term
from scipy import stats

TENSOR = {"pair": [1, 2], "spin": 2, "mass": 1.43, "width": 0.1}
VECTOR = {"pair": [1, 2], "spin": 1, "mass": 1.41, "width": 0.23}
ABSENT = {"pair": [2, 3], "spin": 0, "mass": 0.9, "width": 0.3}


def fitted(truth=None, events=4000):
    return {
        "samples": {"data": generated("truth", events)},
        "models": {"truth": truth or kpipi(), "a": kpipi()},
        "fits": {"fit": {"data": "data", "model": "a", "starts": 3}},
    }


def test_an_alternative_is_the_fit_made_by_hand_with_its_statistics(run):
    patch = {"models.a.terms.scalar": None}
    results = run(**fitted(), alternatives={"less": {"fit": "fit", "set": patch}})
    by_hand = run(patch, **fitted())
    change = by_hand.fits["fit"]["nll"] - results.fits["fit"]["nll"]
    assert (
        results["less.delta_nll"].value == pytest.approx(change, abs=1e-5)
        and results["less.delta_dof"].value == -2
    )
    assert results["less.significance"].value == pytest.approx(stats.norm.isf(np.exp(-change) / 2))
    assert results["less.delta_aic"].value == pytest.approx(2 * change - 4)
    assert results["less.delta_bic"].value == pytest.approx(2 * change - 2 * np.log(4000))
    ours, theirs = results["less.a.flat.fraction"], by_hand["fit.a.flat.fraction"]
    assert (ours.value, ours.stat) == pytest.approx((theirs.value, theirs.stat), 1e-3)


def test_dropping_a_term_leaves_pseudo_data_from_the_same_model_as_they_were(run):
    patch, sections = {"models.a.terms.scalar": None}, fitted()
    sections["samples"]["data"]["generate"]["model"] = "a"
    results = run(**sections, alternatives={"less": {"fit": "fit", "set": patch}})
    sections["samples"]["data"] = {"file": str(run.out / "samples/data.parquet")}
    change = run(patch, **sections).fits["fit"]["nll"] - results.fits["fit"]["nll"]
    assert results["less.delta_nll"].value == pytest.approx(change, abs=1e-5) and change > 100


def test_one_line_gives_every_terms_significance_the_references_and_a_groups_too(run):
    sections = fitted()
    sections["models"]["a"] = kpipi(extra=ABSENT | {"real": free(0), "imag": free(0), "group": "s"})
    sections["models"]["a"]["terms"]["scalar"]["group"] = "s"
    results = run(**sections, alternatives={"each": {"fit": "fit", "drop_each": "a"}})
    dof = {
        name: results[f"each.{name}.delta_dof"].value
        for name in ("kstar", "scalar", "flat", "extra", "s")
    }
    assert results.ok and dof == {"kstar": -2, "scalar": -2, "flat": -2, "extra": -2, "s": -4}
    assert (
        results["each.extra.significance"].value
        < 3
        < 10
        < results["each.scalar.significance"].value
    )
    patch = {"models.a.terms.kstar": None, "models.a.terms.flat": constant()}
    change = run(patch, **sections).fits["fit"]["nll"] - results.fits["fit"]["nll"]
    assert results["each.kstar.delta_nll"].value == pytest.approx(change, abs=1e-4)


def test_a_search_keeps_what_is_there_and_nothing_else(run):
    truth = kpipi(
        tensor=TENSOR | {"magnitude": 8, "phase": 1},
        vector=VECTOR | {"magnitude": 1.5, "phase": -2},
    )
    search = {"model": "a", "candidates": {"absent": ABSENT, "vector": VECTOR, "tensor": TENSOR}}
    results = run(**fitted(truth, 20_000), alternatives={"more": {"fit": "fit", "search": search}})
    record = results.to_dict()["alternatives"]["more"]
    assert (
        sorted(record["added"]) == ["tensor", "vector"] and results["more.absent.added"].value == 0
    )
    assert [row["round"] for row in record["rows"]] == [1, 1, 1, 2, 2, 3, 4, 4]
    assert results["more.absent.significance"].value < 3
    assert (
        abs(results["more.a.tensor.magnitude"].value - 8)
        < 4 * results["more.a.tensor.magnitude"].stat
    )


@pytest.mark.parametrize(
    ("patch", "nested"),
    [
        ({"models.a.terms.kstar.width": free(0.05)}, True),
        ({"models.a.terms.scalar.phase": 0.5}, True),
        ({"models.a.terms.scalar.spin": 2}, False),
        ({"models.a.terms.scalar": None, "models.a.radius": 1}, False),
        ({"models.a.terms.scalar": term((1, 2), 0, 1.2, 0.2, 1, 0)}, False),
    ],
)
def test_only_nested_models_get_a_significance(run, patch, nested):
    results = run(**fitted(events=1000), alternatives={"other": {"fit": "fit", "set": patch}})
    assert "other.delta_nll" in results and ("other.significance" in results) == nested


def test_fits_of_other_events_are_not_compared(run):
    results = run(
        **mass_fit(),
        alternatives={"narrow": {"fit": "mass", "set": {"fits.mass.ranges.m": [1.81, 1.95]}}},
    )
    assert "narrow.delta_nll" not in results and "cannot be compared" in results.warnings[0]


def test_a_failed_refit_is_flagged_and_has_no_significance(run):
    results = run(
        **mass_fit(),
        alternatives={
            "bad": {
                "fit": "mass",
                "set": {
                    "fits.mass.components.signal.yield": free(10, max=20),
                    "models.slope.slope": -8,
                },
                "nested": True,
            }
        },
    )
    assert not results.ok and results.fits["mass"]["ok"] and "bad.significance" not in results


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"models.a.radius": 4.0}, "changes nothing"),
        ({"models.truth.radius": 2}, "Generated samples stay"),
        ({"models.a.terms.scaler": None}, "Did you mean 'scalar'"),
        (
            {"models.a.terms.scalar.widht": 0.1},
            "alternatives.x.set: with this change, models.a.terms.scalar.widht",
        ),
    ],
)
def test_a_patch_that_does_nothing_or_makes_no_sense_is_refused(refusal, patch, message):
    assert message in refusal(**fitted(), alternatives={"x": {"fit": "fit", "set": patch}})


@pytest.mark.slow
def test_toys_give_the_p_value_of_a_yield_that_cannot_be_negative(run):
    """At a limit, half the toys gain nothing: the p-value is half of Wilks's."""
    rng = np.random.default_rng(3)
    sections = mass_fit(np.append(rng.uniform(1.8, 1.95, 1000), rng.normal(1.87, 0.008, 25)))
    sections["models"] = {"peak": gaussian(1.87, 0.008), "slope": exponential(free(0))}
    sections["fits"]["mass"]["components"]["signal"]["yield"] = free(20, min=0)
    null = {"fit": "mass", "set": {"fits.mass.components.signal": None}}
    results = run(
        **sections,
        alternatives={"none": null},
        toys={"t": {"fit": "mass", "alternative": "none", "count": 1000}},
    )
    wilks, gain = (
        2 * stats.norm.sf(results["none.significance"].value),
        read(run.out / "toys/t.parquet")["gain"],
    )
    assert 0.02 < wilks < 0.4 and (gain < 1e-3).mean() == pytest.approx(0.5, abs=0.06)
    assert abs(results["t.p_value"].value - wilks / 2) < 3 * results["t.p_value"].stat


def test_dropping_a_term_whose_mass_floats_draws_a_warning(run):
    sections = fitted()
    sections["models"]["a"]["terms"]["scalar"]["mass"] = free(1.43)
    (warning,) = run(
        **sections, alternatives={"less": {"fit": "fit", "set": {"models.a.terms.scalar": None}}}
    ).warnings
    assert "Wilks" in warning


def test_a_gain_that_comes_from_the_nominal_fits_false_minimum_has_no_significance(run):
    """The nominal peak sits on the smaller of two. A free width lets it reach the larger."""
    rng = np.random.default_rng(1)
    peaks = [rng.normal(1.86, 0.003, 100), rng.normal(1.88, 0.003, 2000)]
    sections = mass_fit(np.concatenate([*peaks, rng.uniform(1.8, 1.95, 1000)]))
    sections["models"]["peak"] = gaussian(free(1.86), 0.003)
    wider = {"models.peak.sigma": free(0.02)}
    results = run(**sections, alternatives={"wider": {"fit": "mass", "set": wider}})
    assert results["mass.peak.mean"].value < 1.865 < results["wider.peak.mean"].value
    assert not results.ok and "wider.significance" not in results
    assert "'mass' itself falls by" in results.to_dict()["alternatives"]["wider"]["problems"][0]


def test_a_search_removes_a_term_that_only_stood_in_for_later_ones(run):
    def scalar(mass, width):
        return {"pair": [2, 3], "spin": 0, "mass": mass, "width": width}

    real = {"low": scalar(0.8, 0.25), "high": scalar(0.95, 0.25)}
    truth = kpipi(**{name: each | {"magnitude": 0.5, "phase": 0} for name, each in real.items()})
    search = {"model": "a", "candidates": real | {"between": scalar(0.87, 0.45)}, "threshold": 3}
    results = run(**fitted(truth, 20_000), alternatives={"more": {"fit": "fit", "search": search}})
    record = results.to_dict()["alternatives"]["more"]
    decided = [(row["label"], row["decision"]) for row in record["rows"] if "decision" in row]
    assert decided[0] == ("with between", "added") and sorted(record["added"]) == ["high", "low"]
    assert decided[-1] == ("without between again", "removed")
