"""A disk that is full or read-only ends a run with one message, and earlier results stay whole."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import generated, mass_fit

import zemach
from zemach.config import yaml
from zemach.core import spill

resource = pytest.importorskip("resource")
PATCH = {"fits.mass.ranges.m": [1.81, 1.95], "seed": 5}


@contextmanager
def room_for(size):
    """No file can grow past that, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def stored():
    files = [p for p in Path("results").rglob("*") if p.is_file() and ".cache" not in p.parts]
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def analysis():
    sections = mass_fit()
    sections["samples"]["toy"] = generated("mass.peak", 200, ranges={"m": [1.8, 1.95]})
    sections["toys"] = {"pulls": {"fit": "mass", "count": 5}}
    Path("a.yaml").write_text(yaml.dump({"zemach": 1, **sections}))
    zemach.run("a.yaml", report=False, workers=1)
    return "a.yaml"


def test_wherever_the_disk_fills_up_the_old_results_stay_and_the_next_run_is_right(analysis):
    before, stopped_at = stored(), set()
    expected = zemach.run(analysis, "fresh", patch=PATCH, report=False, workers=1)
    for size in np.geomspace(10, 1e5, 30).astype(int).tolist():
        try:
            with room_for(size):
                results = zemach.run(analysis, patch=PATCH, report=False, workers=1)
            break
        except zemach.InputError as error:
            stopped_at.add(str(error).split("cannot write ")[1])
        assert stored() == before
    assert results.values == expected.values
    assert {place.startswith("results/.cache/") for place in stopped_at} == {True, False}
    assert not list(Path("results").rglob("*.part"))


def test_a_read_only_folder_is_named(analysis):
    before, bound = stored(), []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root may write anywhere, and setpriv is not here to give that up")
        bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    subprocess.run(["chmod", "-R", "a-w", "results"], check=True)
    command = [*bound, sys.executable, "-m", "zemach", "run", analysis, "--set", "seed=5"]
    done = subprocess.run(command, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", "results"], check=True)
    if "setpriv" in done.stderr:
        pytest.skip("root may write anywhere, and cannot give that up here")
    assert done.returncode == 2
    assert done.stderr.endswith("cannot write results: Permission denied.\n")
    assert stored() == before


def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr(spill, "HELD", 100)
    with room_for(1000), pytest.raises(zemach.InputError, match="set TMPDIR"):
        spill.spilled([np.ones(100)] * 30)
