"""Fits of EvtGen's events against the independent ones that ../shared/time/expected.json has."""

import pytest
from flavours import BS_SPLINE, TIME, decay, polar, reference, resolution, spline, tagger
from helpers import ROOT, SHARED, free, needs_shared

import zemach
from zemach.config.loading import read_document

pytestmark = needs_shared
#: The file has Minuit's 0.09999 here. Central differences of the reference's own NLL, with steps of
#: 0.05σ along the axes of the covariance, give this error, which is 3.2% larger.
CORRECTED = {"w6.acceptance.coefficients.8": 0.103209}


def sample(name, **more):
    return {"file": str(TIME / "data" / f"{name}.parquet"), **more}


def kspipi(floating=()):
    model = read_document(TIME / "kspipi-isobar.yaml").data["models"]["kspipi"]
    for name, term in model["terms"].items():
        if name != "rho" and (floating == "all" or name in floating):
            term.update(real=free(term["real"] * 1.1), imag=free(term["imag"] * 0.9))
    return model


def assert_agrees(results, dataset):
    """Each fit has the reference's NLL to 0.05, its values to 0.05σ, and its errors to 3%."""
    assert results.ok
    for fit, record in results.fits.items():
        expected = reference("expected")[dataset][fit]
        assert record["nll"] == pytest.approx(expected["nll"], abs=0.05)
        for name, own in expected["values"].items():
            assert results[name].value == pytest.approx(own["value"], abs=0.05 * own["stat"]), name
            error = CORRECTED.get(name, own["stat"])
            assert results[name].stat == pytest.approx(error, rel=0.03), name


def test_sin_2beta_with_the_calibration_from_a_control_channel(run):
    core, tail = (
        {"scale": free(1), "bias": free(0)},
        {"scale": 3, "bias": -1, "fraction": free(0.1)},
    )
    b0 = decay(
        of="dt", two_sided=True, lifetime="tau", delta_m="dm", tags=["tagger"], resolution="vertex"
    )
    results = run(
        parameters={"tau": free(1.5), "dm": free(0.5)},
        samples={
            "both": sample("b0-to-jpsi-ks"),
            "golden": {"from": "both", "cuts": {"mode": "final == 0"}},
            "control": {"from": "both", "cuts": {"mode": "final != 0"}},
        },
        models={
            "vertex": resolution("dt_err", core=core, tail=tail),
            "tagger": tagger(mistag="eta", mean=0.29, p0=free(0.3), p1=free(1), delta_p0=free(0)),
            "jpsi_ks": b0 | {"s": free(0), "c": free(0)},
            "specific": b0 | {"final_flavour": "final"},
        },
        fits={
            "sin2beta": {
                "ranges": {"dt": [-15, 15]},
                "categories": {
                    "cp": {"data": "golden", "model": "jpsi_ks"},
                    "flavour": {"data": "control", "model": "specific"},
                },
            }
        },
    )
    assert_agrees(results, "b0-to-jpsi-ks")
    assert not results.warnings


def bs(file, fit, constrained):
    def value(centre, error):
        return {"constraint": f"{centre} +- {error}"} if constrained else centre

    cp = {"s": free(0.3), "c": free(0), "a_delta_gamma": free(-0.5)}
    coefficients = [1 if c == 1 else free(0.5 + c / 2) for c in BS_SPLINE]
    models = {
        "clock": resolution("t_err", core={"mean": -0.003, "sigma": 0.012, "scale": 0.9}),
        "os": tagger("tag_os", mistag="eta_os", mean=0.34, delta_p0=0.012, delta_p1=0.04),
        "ss": tagger("tag_ss", mistag="eta_ss", mean=0.38, delta_p0=-0.015),
        "acceptance": spline(coefficients) if constrained else spline(),
        "kk": decay(
            lifetime=1.472, delta_gamma="0.2 / 1.472", delta_m=free(17.75), tags=["os", "ss"]
        )
        | {"resolution": "clock", "production_asymmetry": free(0)}
        | ({"lambda": polar(free(0.9), free(0.5))} if constrained else cp),
    }
    models["os"] |= {"p0": value(0.345, 0.003), "p1": value(0.95, 0.03)}
    models["ss"] |= {"p0": value(0.385, 0.005), "p1": value(0.9, 0.08)}
    keys = {"data": "data", "model": "kk", "efficiency": "acceptance", "ranges": {"t": [0.3, 12]}}
    return {"samples": {"data": sample(file)}, "models": models, "fits": {fit: keys}}


@pytest.mark.parametrize(
    ("file", "fit"), [("bs-to-k-k", "bs"), ("bs-to-k-k", "bs_spline"), ("w6", "w6")]
)
def test_bs_with_two_taggers_and_an_acceptance(run, file, fit):
    assert_agrees(run(**bs(file, fit, fit != "bs")), file)


@pytest.mark.parametrize("fit", ["d_mixing", "d_mixing_cp", "d_mixing_free"])
def test_d_mixing_over_the_dalitz_plot(run, fit):
    mixed = decay(
        amplitude="kspipi", lifetime=free(0.4), x=free(0.05), y=free(0.05), resolution="clock"
    )
    mixed |= {"q_over_p": polar(free(1), free(0))} if fit == "d_mixing_cp" else {}
    models = {
        "kspipi": kspipi("all" if fit == "d_mixing_free" else ()),
        "slow_pion": tagger("flavour"),
        "clock": resolution(core={"sigma": 0.06}),
        "mixed": mixed | {"tags": ["slow_pion"]},
    }
    fits = {fit: {"data": "data", "model": "mixed", "ranges": {"t": [-0.3, 5]}}}
    assert_agrees(
        run(samples={"data": sample("d0-to-ks-pi-pi")}, models=models, fits=fits), "d0-to-ks-pi-pi"
    )


@pytest.mark.parametrize(
    ("fit", "keys"),
    [
        ("polar", {"r_b": free(0.1), "delta_b": free(2), "gamma": free(1)}),
        ("polar", {"r_b": free(-0.1), "delta_b": free(2), "gamma": free(-2)}),
        ("cartesian", {f"{a}_{b}": free(0) for a in "xy" for b in ("minus", "plus")}),
    ],
)
def test_gamma_from_any_start(run, fit, keys):
    data = sample("d-to-ks-pi-pi-coherent", cuts={"charged": "charge != 0"})
    models = {
        "kspipi": kspipi(),
        "from_b": {"type": "superposition", "amplitude": "kspipi", "charge": "charge", **keys},
    }
    results = run(samples={"b": data}, models=models, fits={fit: {"data": "b", "model": "from_b"}})
    assert_agrees(results, "d-to-ks-pi-pi-coherent")


def test_coefficients_from_cp_tagged_plots(run):
    samples = {"all": sample("d-to-ks-pi-pi-coherent")}
    models, categories = {"kspipi": kspipi(["kstar_minus", "kstar_plus", "flat"])}, {}
    for label, cp in (("even", 1), ("odd", -1)):
        samples[label] = {"from": "all", "cuts": {"tag": f"tag_cp == {cp}"}}
        models[label] = {
            "type": "correlated",
            "amplitude": "kspipi",
            "tag": {"even_fraction": (1 + cp) / 2},
        }
        categories[label] = {"data": label, "model": label}
    results = run(samples=samples, models=models, fits={"cp_tags": {"categories": categories}})
    assert_agrees(results, "d-to-ks-pi-pi-coherent")


def test_the_lifetime_of_the_d0_in_real_collisions():
    patch = {"samples.data.file": str(SHARED / "data/collisions/lhcb-d0-to-k-pi.csv")}
    for file in (TIME / "lifetime.yaml", ROOT / "examples/lhcb-d0-lifetime.yaml"):
        results = zemach.run(file, file.stem, patch=patch, report=False)
        if file.stem == "lifetime":
            assert_agrees(results, "lhcb-d0-to-k-pi")
        expected = reference("expected")["lhcb-d0-to-k-pi"]
        for fit in ("joint", "weighted"):
            own, found = expected[fit]["values"][f"{fit}.tau"], results[f"{fit}.tau"]
            assert found.value == pytest.approx(own["value"], abs=0.05 * own["stat"])
            assert found.stat == pytest.approx(own["stat"], rel=0.03)
