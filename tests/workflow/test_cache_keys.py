"""Each cache is keyed by the whole definition of what it holds, and by nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from cached_runs import steps_run
from helpers import flat_like, free, gaussian, generated, kpipi, mass_fit, write

import zemach
from zemach.config import yaml


def saved(path, **sections):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(yaml.dump({"zemach": 1, **sections}))
    return Path(path)


def test_a_model_that_differs_in_a_sliver_of_the_plot_has_its_own_integrals(run):
    def model(cutoff):
        wave = {"lineshape": "lass", "resonance": "K0*(1430)0", "cutoff": cutoff}
        terms = {
            "kstar": {"resonance": "K*(892)0", "magnitude": 1, "phase": 0},
            "wave": wave | {"magnitude": free(8), "phase": free(1)},
        }
        return {"type": "dalitz", "decay": "B0 -> K+ pi- pi0", "terms": terms}

    sections = {
        "models": {"a": model(1.8), "b": model(1.798), "flat": flat_like(model(1.8))},
        "samples": {"data": generated("a", 2000), "mc": generated("flat", 60_000)},
    }
    fits = {name: {"data": "data", "model": name[-1], "accepted": "mc"} for name in ("fa", "fb")}
    both, alone = run(**sections, fits=fits), run(**sections, fits={"fb": fits["fb"]})
    assert both.fits["fb"]["nll"] == pytest.approx(alone.fits["fb"]["nll"], abs=1e-7)
    assert abs(both.fits["fb"]["nll"] - both.fits["fa"]["nll"]) > 0.01


def test_a_new_seed_reaches_the_random_starts_of_an_alternative_and_refits_nothing_else():
    sections = mass_fit(np.random.default_rng(5).uniform(1.8, 1.95, 600))
    bump = sections["fits"]["mass"]["components"].pop("signal") | {"yield": free(20)}
    sections["models"]["peak"] = gaussian(free(1.83, min=1.81, max=1.94), 0.002)
    patch = {"fits.mass.components.bump": bump}
    file = saved(
        "a.yaml", **sections, alternatives={"a": {"fit": "mass", "starts": 2, "set": patch}}
    )
    steps_run(file)
    found = set()
    for seed in range(2, 6):
        assert steps_run(file, f"seed={seed}") == ["alternatives.a"]
        fresh = zemach.run(file, f"fresh{seed}", patch={"seed": seed}, report=False, workers=1)
        assert zemach.load("results")["a.delta_nll"] == fresh["a.delta_nll"]
        found.add(round(fresh["a.delta_nll"].value, 3))
    assert len(found) > 1


def test_a_renamed_folder_reruns_nothing_and_an_edited_file_in_it_does(monkeypatch, tmp_path):
    Path("first").mkdir()
    monkeypatch.chdir("first")
    sections = mass_fit()
    saved("shapes.yaml", models=sections.pop("models"))
    sections["systematics"] = {"file": {"vary": [{"samples.data.file": "other.parquet"}]}}
    shutil.copy("masses.parquet", "other.parquet")
    saved("a.yaml", include=["shapes.yaml"], **sections)
    assert "fits.mass" in steps_run(Path("a.yaml"))
    (tmp_path / "first").rename(tmp_path / "second")
    monkeypatch.chdir(tmp_path / "second")
    assert steps_run(Path("a.yaml")) == []
    write("other", m=np.random.default_rng(0).normal(1.87, 0.02, 4000))
    assert steps_run(Path("a.yaml")) == ["systematics.file"]


def test_the_resolved_file_runs_where_a_patch_names_a_relative_path():
    rng = np.random.default_rng(0)
    write("other", m=rng.normal(0.2, 1, 500))
    file = saved(
        "a.yaml",
        samples={"data": write("data", m=rng.normal(0, 1, 500))},
        models={"peak": gaussian(free(0), 1)},
        fits={"fit": {"data": "data", "model": "peak", "ranges": {"m": [-9, 9]}}},
        systematics={"file": {"vary": [{"samples.data.file": "other.parquet"}]}},
        alternatives={"moved": {"fit": "fit", "set": {"samples.data": {"file": "other.parquet"}}}},
    )
    first = zemach.run(file, "one", report=False, workers=1)
    again = zemach.run("one/analysis.resolved.yaml", "two", report=False, workers=1)
    assert (
        again.to_dict()["values"] == first.to_dict()["values"]
        and first["fit.peak.mean"].syst["file"] > 0.1
    )


def test_in_the_resolved_file_a_patched_resonance_still_brings_its_own_mass():
    model = kpipi(kstar={"resonance": "K*(892)0", "magnitude": 1, "phase": 0})
    patch = {"models.a.terms.kstar.resonance": "K*(1410)0"}
    file = saved(
        "a.yaml",
        samples={"data": generated("a", 300)},
        models={"a": model},
        fits={"fit": {"data": "data", "model": "a"}},
        alternatives={"heavy": {"fit": "fit", "set": patch}},
    )
    first = zemach.run(file, "one", report=False, workers=1)
    again = zemach.run("one/analysis.resolved.yaml", "two", report=False, workers=1)
    assert again["heavy.a.kstar.mass"].value == first["heavy.a.kstar.mass"].value > 1.4
    assert again["heavy.delta_nll"].value == pytest.approx(first["heavy.delta_nll"].value)
