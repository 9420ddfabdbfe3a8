"""What a release stored opens in every later one. The folders under formats/ never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import command, read

import zemach
from zemach.workflow.output.stored_kinds import with_kinds

STORED = Path(__file__).parents[1] / "formats/1"


def test_results_of_format_1_load_whole():
    results = zemach.load(STORED / "output")
    assert results.to_dict() == json.loads((STORED / "output/results.json").read_bytes())
    signal, produced = results["mass.spectrum.signal.yield"], results["produced"]
    assert results.ok and set(produced.syst) == {"efficiency", "shape"}
    assert (signal.value, *signal.interval) == pytest.approx((261.14, 243.32, 279.61), abs=0.02)
    assert produced.value == pytest.approx(4 * signal.value)
    assert np.shape(results.fits["nominal"]["covariance"]) == (2, 2)
    assert "produced" in results._repr_html_()


@pytest.mark.parametrize("file", ["analysis.yaml", "output/analysis.resolved.yaml"])
def test_a_file_of_format_1_gives_its_stored_results_from_its_stored_events(file):
    """The events are read, not drawn again: a seed's numbers may change with numpy."""
    shutil.copytree(STORED / "output", "out")
    patch = {
        f"samples.{name}": {"file": str(STORED / f"output/samples/{name}.parquet")}
        for name in ("masses", "plot")
    }
    before = zemach.load("out")
    now = zemach.run(STORED / file, "out", patch=patch, report=False, workers=1)
    for name in (name for name in before if not name.startswith("pulls.")):
        allowed = 1e-6 + 0.01 * (before[name].stat or 0.1)
        assert now[name].value == pytest.approx(before[name].value, abs=allowed), name
    assert set(read("out/toys/pulls.parquet")) >= set(read(STORED / "output/toys/pulls.parquet"))


def test_a_folder_of_format_1_can_be_compared():
    done = command("compare", STORED / "output", STORED / "output")
    assert done.returncode == 0 and "are the same" in done.stdout


def test_results_that_were_stored_without_kinds_get_those_of_a_new_run():
    stored = with_kinds(zemach.load(STORED / "output").to_dict())["values"]
    now = zemach.run(STORED / "analysis.yaml", "out", report=False, workers=1).to_dict()["values"]
    kinds = {name: entry["kind"] for name, entry in stored.items()}
    assert kinds == {name: now[name]["kind"] for name in stored}
    assert {"yield", "fraction", "fit_fraction", "phase"} <= set(kinds.values())
