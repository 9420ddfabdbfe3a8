"""What toys are generated from, and how they are kept."""

import gc
import json
import tracemalloc

import numpy as np
import pytest
from helpers import command, free, gaussian, generated, kpipi, mass_fit, pull, read, write

import zemach
from zemach.config.loading import document_of
from zemach.core.progress import Progress
from zemach.studies.toys.study import ToyEnsemble
from zemach.workflow.plan import Plan
from zemach.workflow.runner import Runner


def normal(values=None, **study):
    values = np.random.default_rng(1).normal(0.5, 2, 400) if values is None else values
    return {
        "samples": {"data": write("data", m=values)},
        "models": {"peak": gaussian(free(0), free(1))},
        "fits": {"fit": {"data": "data", "model": "peak"}},
        "toys": {"t": {"fit": "fit", "count": 300} | study},
    }


def table(run):
    return read(run.out / "toys/t.parquet")


@pytest.mark.parametrize("truth", ["fitted", "written"])
def test_toys_come_from_the_result_or_from_the_model_as_written(run, truth):
    results = run(
        **normal(truth=truth), measurements={"relative": "fit.peak.mean / fit.peak.sigma"}
    )
    assert table(run)["peak.sigma"].mean() == pytest.approx(
        results["fit.peak.sigma"].value if truth == "fitted" else 1, rel=0.01
    )
    for name in ("peak.mean", "relative"):
        assert (
            abs(pull(results[f"t.{name}.pull_mean"], 0)) < 3.5
            and abs(pull(results[f"t.{name}.pull_width"], 1)) < 3.5
        )
        assert abs(pull(results[f"t.{name}.coverage"], 0.683)) < 3.5


def test_one_patch_generates_and_another_fits(run):
    results = run(**normal(generate={"models.peak.mean": 3}, set={"models.peak.mean": 1.5}))
    sigma = results["fit.peak.sigma"].value
    assert abs(pull(results["t.peak.sigma.bias"], np.hypot(sigma, 1.5) - sigma)) < 3.5
    assert "t.peak.mean.bias" not in results


def test_toys_are_not_fitted_where_they_are_not_generated(run, refusal):
    narrow = {"fits.fit.ranges": {"m": [-1, 2]}}
    assert "not generated" in refusal(**normal(generate=narrow))
    assert (
        abs(pull(run(**normal(set=narrow))["t.peak.mean.bias"], 0)) < 4
        and table(run)["events"].max() < 300
    )


def test_the_count_of_events_is_poisson_or_fixed(run):
    run(**normal(events="poisson"))
    assert table(run)["events"].std() == pytest.approx(20, rel=0.15)
    run(**mass_fit(), toys={"t": {"fit": "mass", "count": 5, "events": "fixed"}})
    assert set(table(run)["events"]) == {5000}


def test_a_bootstrap_sees_the_datas_own_tails_and_takes_weights(run):
    values = np.random.default_rng(1).laplace(size=2000)
    kurtosis = np.mean((values - values.mean()) ** 4) / values.var() ** 2
    assert run(**normal(values, bootstrap=True))["t.peak.sigma.pull_width"].value == pytest.approx(
        np.sqrt((kurtosis - 1) / 2), rel=0.12
    )
    weighted = run({"samples.data.weight": "1 + m**2 / 10"}, **normal(values, bootstrap=True))
    assert abs(pull(weighted["t.peak.mean.pull_width"], 1)) < 3.5


def test_embedded_events_take_the_place_of_a_components_model(run):
    sections = mass_fit()
    sections["samples"]["mc"] = write(
        "mc", m=np.random.default_rng(2).normal(1.872, 0.008, 200_000)
    )
    results = run(**sections, toys={"t": {"fit": "mass", "count": 40, "embed": {"signal": "mc"}}})
    assert table(run)["peak.mean"].mean() == pytest.approx(1.872, abs=1e-4)
    assert abs(pull(results["t.signal.yield.bias"], 0)) < 3.5


def test_any_one_toy_can_be_rerun_alone_with_its_events(tmp_path):
    (tmp_path / "a.yaml").write_text(json.dumps({"zemach": 1, **normal(count=20)}))
    command("run", "a.yaml", "--no-report")
    row = {name: column[17] for name, column in read("results/toys/t.parquet").items()}
    done = command("toy", "a.yaml", "t", 17)
    assert done.returncode == 0 and f"{row['peak.sigma']:.6g}" in done.stdout
    assert read("results/toys/t-17.parquet")["m"].mean() == pytest.approx(
        row["peak.mean"], abs=0.005
    )


def test_raising_the_count_runs_only_the_new_toys(tmp_path, monkeypatch):
    done, original = [], ToyEnsemble.__call__
    monkeypatch.setattr(
        ToyEnsemble, "__call__", lambda self, i: done.extend(i) or original(self, i)
    )
    analysis = {"zemach": 1, **normal()}
    for count, new in ((7, range(7)), (12, range(7, 12)), (9, [])):
        done.clear()
        results = zemach.run(
            analysis, tmp_path / "out", patch={"toys.t.count": count}, report=False, workers=1
        )
        assert done == list(new)
    assert (
        results.values
        == zemach.run(analysis, tmp_path / "fresh", patch={"toys.t.count": 9}, report=False).values
    )


@pytest.mark.slow
def test_memory_is_flat_over_2000_toys():
    sections = {
        "samples": {"data": generated("a", 200)},
        "models": {"a": kpipi()},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }
    plan = Plan(
        document_of({"zemach": 1, **sections, "toys": {"t": {"fit": "fit", "count": 2000}}})
    )
    plan.complete()
    runner = Runner(plan, None, Progress())
    runner.run_all(plan.selected(["fits"]))
    ensemble, blocks = ToyEnsemble(runner.bound("toys.t").study, runner), []
    for index in range(2000):
        if index in (100, 1900):
            gc.collect()
            blocks.append(len(gc.get_objects()))
            tracemalloc.start()
        if index == 200:
            early = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        ensemble([index])
    late = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert blocks[1] - blocks[0] < 200 and late < 1.2 * early


def test_pulls_far_from_a_unit_gaussian_draw_a_warning(run):
    assert not run(**normal()).warnings
    few = run(**normal([0.3, -1.2, 2.0, 0.9]))
    assert any("are far from a unit Gaussian" in warning for warning in few.warnings)
