"""The analysis file: YAML, keys, names, patches and the schema."""

from pathlib import Path

import jsonschema
import pytest
from helpers import ROOT, free, mass_fit

import zemach
from zemach.config import yaml
from zemach.config.loading import read_document
from zemach.config.patches import patched
from zemach.config.schema import json_schema

FILE = """\
zemach: 1
parameters:
  centre: (1870 ± 2) * MeV
samples:
  data:
    generate: {model: peak, events: 2e2}
    cuts:
      low: m > 1.8
models:
  peak: {type: gaussian, of: m, mean: centre, sigma: {start: 1e-2}}
  amplitude:
    type: dalitz
    decay: D+ -> K- pi+ pi+
    terms:
      kstar:
        resonance: K*(892)0
        magnitude: 1
        phase: 0
fits:
  mass: {data: data, model: peak}
"""


def run_text(text, encoding="utf-8"):
    Path("analysis.yaml").write_bytes(text.encode(encoding))
    return zemach.run("analysis.yaml", report=False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "phase: 0",
            "phase: 0\n        widht: 1",
            ":19: models.amplitude.terms.kstar.widht: unknown key 'widht'. Did you mean 'width'?",
        ),
        (
            "phase: 0",
            "phase: 0\n        lineshape: flate",
            ".kstar.lineshape: unknown lineshape 'flate'. Did you mean 'flatte'?",
        ),
        (
            "type: gaussian",
            "type: gauss",
            ":10: models.peak.type: unknown type 'gauss'. Did you mean 'gaussian'?",
        ),
        (
            "type: gaussian",
            "typ: gaussian",
            ":10: models.peak.typ: unknown key 'typ'. Did you mean 'type'?",
        ),
        (
            "dalitz\n",
            "dalitz\n    angular: zemack\n",
            ":13: models.amplitude.angular: unknown value 'zemack'. Did you mean 'zemach'?",
        ),
        (
            "start: 1e-2",
            "strat: 1e-2",
            ":10: models.peak.sigma: unknown key 'strat' in a value. Did you mean 'start'?",
        ),
        ("start: 1e-2", "start: 1, max: 0.1", ":10: models.peak.sigma: the start, 1, is outside"),
        ("start: 1e-2", "start: -1", ":10: models.peak.sigma: must be above 0"),
        ("start: 1e-2", "start: 0,01", "The decimal mark is a point"),
        (", sigma: {start: 1e-2}", "", ":10: models.peak: 'sigma' is missing"),
        (
            "mean: centre",
            "mean: center",
            ":10: models.peak.mean: there is no parameter 'center'. Did you mean 'centre'?",
        ),
        ("mean: centre", "mean: max(1, 2)", "Put it in quotes"),
        ("mean: centre", "mean: 1/0", "finite number"),
        ("mean: centre", "mean: peak.mean + 1", "depends on itself"),
        ("mean: centre", "mean: mass.peak.mean", "each need the next"),
        (
            "mean: centre",
            "mean: amplitude.kstar.fractoin",
            "Did you mean 'amplitude.kstar.fraction'?",
        ),
        ("m > 1.8", "! m > 1.8", ":8: samples.data.cuts.low: to YAML an unquoted '!'"),
        ("m > 1.8", "!!python/object/apply:os.getcwd []", "starts a tag"),
        ("m > 1.8", "m^2 > 1.8", ":8: samples.data.cuts.low: cannot read"),
        ("m > 1.8", "", ":8: samples.data.cuts.low: this has no value"),
        ("m > 1.8", "m > 1.8\n      low: m > 1", ":9: samples.data.cuts: 'low' is given twice"),
        ("      low", "\tlow", ":8: this is not valid YAML"),
        (
            "data: data",
            "data: dta",
            ":20: fits.mass.data: there is no sample 'dta'. Did you mean 'data'?",
        ),
        (
            "data, model: peak",
            "data, model: paek",
            ":20: fits.mass.model: there is no model 'paek'. Did you mean 'peak'?",
        ),
        ("  mass:", "  peak:", ":20: fits.peak: 'peak' is taken under 'models'"),
        ("  mass:", "  my fit:", ":20: fits.my fit: 'my fit' cannot be a name"),
        ("fits:", "fit:", ":19: fit: unknown key 'fit'. Did you mean 'fits'?"),
        ("zemach: 1", "zemach: 2", "later zemach"),
        ("zemach: 1", "", "must start with 'zemach: 1'"),
    ],
)
def test_a_mistake_gets_its_file_line_cause_and_nearest_name(old, new, message):
    with pytest.raises(zemach.InputError) as caught:
        run_text(FILE.replace(old, new))
    assert str(caught.value).startswith("analysis.yaml:")
    assert message in str(caught.value)
    assert not Path("results/results.json").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    expected = run_text(FILE)
    assert expected["mass.centre"].value == pytest.approx(1.87)
    assert run_text(FILE.replace("\n", "\r\n"), encoding) == expected


def test_aliases_are_copied_so_that_a_patch_changes_one():
    data, _ = yaml.load("a: &x {k: [1, 2]}\nb: *x\nc: {<<: *x, j: no}", "f")
    assert patched(data, "b.k.2", 5)[0] == {
        "a": {"k": [1, 2]},
        "b": {"k": [1, 5]},
        "c": {"k": [1, 2], "j": "no"},
    }


def test_aliases_of_aliases_cannot_fill_the_memory():
    levels = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 40)}]" for i in range(9)]
    with pytest.raises(zemach.InputError, match="over 200,000 values"):
        yaml.load("\n".join(["a0: &a0 1", *levels]), "f")


def test_a_patch_replaces_adds_or_removes_and_never_merges():
    data = {"a": {"b": {"x": 1, "y": 2}, "c.d": 3}}
    assert patched(data, "a.b", {"z": 0})[0] == {"a": {"b": {"z": 0}, "c.d": 3}}
    assert patched(data, "a.b.z", 0)[0]["a"]["b"] == {"x": 1, "y": 2, "z": 0}
    assert patched(data, "a.c.d", None)[0] == {"a": {"b": {"x": 1, "y": 2}}}
    assert data == {"a": {"b": {"x": 1, "y": 2}, "c.d": 3}}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("models.paek.mean=1", "Did you mean 'peak'"),
        ("models.peak.maen=null", "Did you mean 'mean'"),
        ("models.peak.mean.start=1", "single value"),
        ("models.peak.mean", "PATH=VALUE"),
        ("models..mean=1", "dotted path"),
    ],
)
def test_a_patch_needs_its_parent_to_exist(setting, message):
    Path("analysis.yaml").write_text(FILE)
    with pytest.raises(zemach.InputError, match=message) as caught:
        read_document(Path("analysis.yaml")).with_setting(setting)
    assert str(caught.value).startswith(f"--set {setting}: ")


def test_all_five_forms_of_value(run):
    sections = mass_fit()
    sections["parameters"] = {"fixed": 1.87, "outside": "(8 +- 1) * MeV"}
    sections["models"]["peak"] |= {"mean": "fixed + 1 * MeV", "sigma": "outside"}
    sections["models"]["slope"]["slope"] = {"constraint": "-7 +- 0.001"}
    sections["fits"]["mass"]["components"]["signal"]["yield"] = free(10, min=0, max=1e5)
    results = run(**sections)
    assert results.fits["mass"]["free"] == [
        "mass.signal.yield",
        "mass.slope.slope",
        "mass.background.yield",
    ]
    assert results["mass.peak.mean"] == zemach.Result(1.871)
    assert results["mass.peak.sigma"] == zemach.Result(0.008)
    assert results["mass.slope.slope"].value == pytest.approx(-7, abs=1e-4)


def test_a_parameter_that_nothing_uses_draws_a_warning(run):
    assert run({"parameters.raduis": 3}, parameters={}).warnings == [
        "parameters.raduis: Nothing uses it."
    ]


@pytest.mark.parametrize(
    "path",
    sorted([*ROOT.glob("examples/*.yaml"), *ROOT.glob("src/zemach/examples/*.yaml")]),
    ids=lambda p: p.name,
)
def test_the_schema_accepts_the_examples(path):
    jsonschema.validate(read_document(path).data, json_schema())


def test_the_schema_rejects_a_typo():
    jsonschema.validate(yaml.load(FILE, "f")[0], json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.load(FILE.replace("phase:", "phaze:"), "f")[0], json_schema())
