"""What a release stored opens in every later one. The folders under formats/ never change."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, read

import zemach
from zemach.api.commands import planned
from zemach.config.loading import read_document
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


def test_a_program_for_format_1_prints_what_it_printed_then():
    found = json.loads(subprocess.check_output([sys.executable, STORED / "program.py"]))
    expected = json.loads((STORED / "program.json").read_bytes())
    assert found["facts"] == expected["facts"]
    for name, numbers in expected["numbers"].items():
        assert found["numbers"][name] == pytest.approx(numbers, rel=1e-3), name


@pytest.fixture
def release():
    """The first release's files, from the history."""
    archive = subprocess.run(["git", "archive", "7be2199"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("the history of the repository is not here")
    subprocess.run(["tar", "-x"], input=archive.stdout, check=True)
    return Path.cwd()


def keys_of(schema):
    """The names of all properties in a JSON Schema."""
    inner = schema.values() if isinstance(schema, dict) else schema if type(schema) is list else ()
    own = schema.get("properties", ()) if isinstance(schema, dict) else ()
    return set(own).union(*map(keys_of, inner))


@pytest.mark.slow
def test_every_example_key_and_option_of_the_first_release_is_still_taken(release):
    files = [*release.glob("src/zemach/examples/*.yaml"), *release.glob("examples/b*-yield.yaml")]
    files += release.glob("src/zemach/config/library/*.yaml")
    assert len(files) == 14
    for file in files:
        assert planned(read_document(file))[0].steps, file
    old = {"env": os.environ | {"PYTHONPATH": str(release / "src")}}
    before, now = (keys_of(json.loads(command("schema", **e).stdout)) for e in (old, {}))
    assert len(before) > 200 and before < now
    for verb in ("run", "toy", "check", "inspect", "example", "library", "compare"):
        helps = (command(verb, "--help", **each).stdout for each in (old, {}))
        before, now = (set(re.findall(r"--[a-z-]+", text)) for text in helps)
        assert "--help" in before and before <= now
