"""`zemach init` writes a file that runs as it is."""

import json
import re
from pathlib import Path

import awkward as ak
import jsonschema
import numpy as np
import pytest
import uproot
from helpers import command, peak_on_slope, pull, write

import zemach
from zemach.api import first_file
from zemach.config.loading import read_document


def test_the_first_file_of_an_ntuple_fits_its_peak_and_follows_the_schema_that_it_names():
    masses = np.append(1000 * peak_on_slope(), [-1000.0] * 200)
    columns = {f"K_P{axis}": np.full(len(masses), 100.0) for axis in "XYZ"}
    columns |= {
        "K_M": np.full(len(masses), 493.7),
        "Kst_M": masses / 2,
        "D_DTF_M": ak.Array([[m, 0] for m in masses]),
    }
    with uproot.recreate("my data.root") as file:
        for name in ("Tuple/DecayTree", "Luminosity"):
            file.mktree(name, {n: ak.type(c).content for n, c in columns.items()}).extend(columns)
    assert "Choose one with --tree" in command("init", "my data.root").stderr
    arguments = "init", "my data.root", "--tree", "Tuple/DecayTree", "--out", "new/a.yaml"
    assert command(*arguments).returncode == 0

    path = Path("new/a.yaml")
    text, results = path.read_text(), zemach.run(path, report=False)
    assert results.ok and not results.warnings
    assert abs(pull(results["first.peak.mean"], 1870)) < 3
    assert abs(pull(results["first.signal.yield"], 3000)) < 3
    schema = path.with_name(re.match(r"# yaml-language-server: \$schema=(.*)", text)[1])
    jsonschema.validate(read_document(path).data, json.loads(schema.read_text()))

    path.write_text(text := re.sub(r"# (vectors:|  k_p4)", r"\1", text))
    assert (
        read_document(path).data["samples"]["data"]["vectors"] and zemach.run(path, report=False).ok
    )
    assert command(*arguments).returncode == 2 and path.read_text() == text


@pytest.mark.parametrize("name", ["m(K;π) [GeV]", "yes", "a: b #c", "and"])
def test_a_column_of_any_name_can_be_fitted(name):
    write("a", **{name: np.append(peak_on_slope(), np.nan)})
    first_file.write("a.parquet", None, name, Path("a.yaml"))
    assert abs(pull(zemach.run("a.yaml", report=False)["first.peak.sigma"], 0.008)) < 3


def test_a_file_without_a_mass_gets_a_sample_and_no_fit():
    Path("a.csv").write_text("x,name\n1,a\n2,b\n")
    first_file.write("a.csv", None, None, Path("a.yaml"))
    results = zemach.run("a.yaml", report=False)
    assert results.samples["data"]["events"] == 2 and not results.fits
    with pytest.raises(zemach.InputError, match="no column 'y'"):
        first_file.write("a.csv", None, "y", Path("b.yaml"))
    assert not Path("b.yaml").exists()


@pytest.mark.parametrize(
    ("signal", "background", "sigma"), [(1000, 0, 0.01), (300, 3000, 0.003), (5000, 500, 0.015)]
)
def test_the_first_fit_finds_a_clean_a_small_and_a_wide_peak(signal, background, sigma):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        write(
            "a", mass=np.append(rng.normal(5.28, sigma, signal), rng.uniform(5.2, 5.4, background))
        )
        first_file.write("a.parquet", None, None, path := Path(f"{seed}.yaml"))
        fit = zemach.Analysis(path).fit("first")
        assert fit.ok and abs(pull(fit["signal.yield"], signal)) < 3.5


@pytest.mark.parametrize("verb", ["init", "run", "compare"])
def test_a_missing_argument_is_named_without_a_traceback(verb):
    done = command(verb)
    assert done.returncode == 2 and "Missing argument" in done.stderr
    assert "Traceback" not in done.stderr
