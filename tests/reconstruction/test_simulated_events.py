"""Events from Pythia and our own models, and the examples that select them."""

from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED, command, generated, kpipi, needs_pythia, needs_shared, pull, read
from scipy import stats
from whole_events import FINALS, UPSILON, sample

import zemach
from zemach import examples


def simulated(events=2500, beam=None, **more):
    simulate = {"process": "psi(3770) -> D+ D-", "events": events} | more
    return {"all": {"simulate": simulate, "beam": beam or {"mass": 3.773}, "detector": "perfect"}}


@needs_pythia
def test_the_signal_has_the_kinematics_of_its_sample_and_the_lifetime_of_its_meson(run):
    signal = [{"decay": "D+ -> K- pi+ pi+", "invariants": ["s12", "s13"]}]
    top = {
        "decay": "D+ -> kaon- pion+ pion+",
        "fits": {"fit": {"vertex": "self"}},
        "cuts": {"m": "matched"},
    }
    columns = {"s": "mass2(pion1 + pion2)", "life": "fit.flight * mass / p"}
    run(
        events=simulated(signal=signal, kinematics="decays"),
        particles=FINALS | {"d": top},
        models={"a": kpipi()},
        samples={
            "decays": generated("a", 2500),
            "found": sample("d", ["cos_theta", "charge"], define=columns),
        },
    )
    put_in, found = (read(run.out / f"samples/{name}.parquet") for name in ("decays", "found"))
    assert np.abs(put_in["s23"][:, None] - found["s"]).min(axis=1).max() < 1e-7
    assert (
        found["life"].mean() == pytest.approx(0.31, rel=0.08)
        and abs(found["_charge"].mean()) < 0.08
    )
    assert stats.kstest(found["_cos_theta"], lambda c: 0.5 + 0.75 * c - 0.25 * c**3).pvalue > 1e-3


@needs_pythia
@pytest.mark.parametrize("process", ["continuum", "Upsilon(4S) -> B0 B~0"])
def test_simulated_events_conserve_charge_and_momentum(run, process):
    run(
        events=simulated(300, UPSILON, process=process),
        particles=FINALS,
        samples={"s": sample("pion")},
    )
    (block,) = (run.out / ".cache/events").rglob("*.npz")
    own = np.load(block)
    sums = [
        np.bincount(own["event"], own[k] * own["stable"]) for k in ("charge", "e", "px", "py", "pz")
    ]
    np.testing.assert_allclose(
        np.transpose(sums), np.tile([0, 11, 0, 0, 3.0127], (300, 1)), atol=2e-3
    )
    daughters = np.bincount(own["mother"] + 1, own["e"], len(own["e"]) + 1)[1:]
    np.testing.assert_allclose(daughters[~own["stable"]], own["e"][~own["stable"]], atol=2e-3)


@needs_pythia
@pytest.mark.slow
def test_the_double_tag_method_returns_the_branching_fraction_that_was_put_in():
    done = command("example", "besiii-selection")
    results = zemach.load("besiii-selection/results")
    assert done.returncode == 0 and "parametrised simulation" in results.to_dict()["notes"]
    # Pythia's own decays add about 0.004.
    assert abs(pull(results["bf"], 0.1)) < 3 and results["bf"].stat < 0.009


def on_reference_events(name, **files):
    path = examples.write(name, Path())
    patch = {
        f"events.{key}.file": [str(SHARED / f"data/events/{each}.root") for each in names.split()]
        for key, names in files.items()
    }
    return path, patch


@needs_shared
def test_babars_selection_finds_the_decays_of_the_reference_events():
    signal = "upsilon4s-b-to-d-pi-pi"
    path, patch = on_reference_events(
        "babar-selection",
        bb=f"{signal} upsilon4s-generic",
        continuum="continuum-10580",
        signal=signal,
    )
    results = zemach.run(path, patch=patch, report=False)
    assert results.ok and abs(pull(results["produced"], results["put_in"].value)) < 3
    assert results["charm_mass.d_peak.sigma"].value == pytest.approx(0.0052, rel=0.15)
    assert results["difference.de_peak.sigma"].value == pytest.approx(0.020, rel=0.15)


@needs_shared
def test_besiiis_selection_finds_the_share_of_signal_in_the_reference_events():
    signal, generic = "psi3770-d-to-pi-pi0-pi0", "psi3770-generic"
    path, patch = on_reference_events(
        "besiii-selection", data=f"{signal} {generic}", generic=generic, signal=signal
    )
    results = zemach.run(path, patch=patch, report=False)
    # What was put in: the share of the true tags that have a true signal decay beside them.
    put_in = (
        results["doubles.n_generated"].value / results["singles.n_generated"].value / 0.98823**2
    )
    assert results.ok and abs(pull(results["bf"], put_in)) < 3 and results["bf"].stat < 0.1


@needs_shared
@needs_pythia
def test_belle_iis_selection_and_classifier_run_on_the_reference_events():
    signal = "upsilon4s-b-to-rho-rho"
    path, patch = on_reference_events(
        "belle2-selection",
        bb=signal,
        continuum="continuum-10580",
        longitudinal=signal,
        transverse=signal,
    )
    results = zemach.run(path, patch=patch, only=["optimisations", "samples.from_bb"], report=False)
    assert results["shape.auc"].value > 0.8 and 0.2 < results["from_bb.efficiency"].value < 0.3
