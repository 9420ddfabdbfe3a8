"""The examples of the three papers, run whole, with their toys, systematics and reports."""

import math
from pathlib import Path

import pytest
from helpers import ROOT, SHARED, command, needs_pythia, needs_shared, pull
from typesetting import assert_tables_fit, needs_latex

import zemach
from zemach.config.loading import read_document
from zemach.core.arrays import wrap

#: The slow tests run the papers' examples with all their toys, and the others with a hundred.
with_toys = pytest.mark.parametrize("toys", [100, pytest.param(None, marks=pytest.mark.slow)])


def example(name, toys=None):
    done = command("example", name)
    assert done.returncode == 0 and f"zemach run {name}/analysis.yaml" in done.stdout
    first = zemach.load(f"{name}/results").warnings
    assert [warning[:30] for warning in first] == ["systematics: Not all have run,"]
    studies = read_document(Path(f"{name}/analysis.yaml")).data["toys"] if toys else ()
    done = command(
        "run", f"{name}/analysis.yaml", *(f"--set=toys.{s}.count={toys}" for s in studies)
    )
    assert done.returncode == 0, done.stdout + done.stderr
    results = zemach.load(f"{name}/results")
    assert results.ok and "pseudo-data" in Path(f"{name}/results/report.html").read_text("utf-8")
    assert results.to_dict()["toys"] and any(each.syst for each in results.values.values())
    assert "pseudo-data" in results.to_dict()["notes"]
    assert_tables_fit(f"{name}/results")
    return results


def assert_like_the_paper(results, table, factor):
    """The pseudo-data are drawn from the paper's values."""
    for name, published in results.to_dict()["report"]["published"][table].items():
        if "stat" in published:
            ours = results[name]
            offset = ours.value - published["value"]
            assert abs(wrap(offset) if name.endswith("phase") else offset) < 4 * ours.stat, name
            assert abs(math.log(ours.stat / published["stat"])) < math.log(factor), name


def test_the_search_has_three_periods_and_ends_in_an_observed_and_an_expected_limit():
    assert command("example", "search").returncode == 0
    assert len(Path("search/analysis.yaml").read_text("utf-8").splitlines()) < 60
    results = zemach.load("search/results")
    assert results.ok and "pseudo-data" in results.to_dict()["notes"]
    assert [len(fit["data"]) for fit in results.fits.values()] == [3, 3]
    # About 9 background events lie under the peak, so 7 or 8 signal events can be excluded.
    per_event = 1.02e-5 / (0.96 * 3000)
    assert 6.5 < results["limit.expected"].value / per_event < 9
    assert results["limit.expected_minus2"].value < results["limit.upper"].value
    assert results["limit.upper"].value < results["limit.expected_plus2"].value
    assert Path("search/results/figures/limit-limit.pdf").is_file()
    assert "CLs at 95%" in Path("search/results/tables/limits.md").read_text("utf-8")
    assert_tables_fit("search/results")


@with_toys
def test_besiii_recovers_its_truth_with_the_papers_errors(toys):
    results = example("besiii", toys)
    for table in ("Table 3", "Table 6", "Branching fractions"):
        assert_like_the_paper(results, table, 1.5)
    assert results.fits["nominal"]["data"][0]["events"] == pytest.approx(13_498, abs=4 * 116)
    terms = ("rho770", "rho1450", "f2_1270", "s_wave")
    assert min(results[f"significance.{name}.significance"].value for name in terms) > 5
    assert results.to_dict()["alternatives"]["extra"]["added"] == []
    assert results["nominal.amplitude.rho770.fraction_spread"].value == pytest.approx(
        results["nominal.amplitude.rho770.fraction"].stat, rel=0.12
    )


@with_toys
def test_babar_recovers_its_truth_with_the_papers_errors_and_ranks_its_models(toys):
    results = example("babar", toys)
    assert_like_the_paper(results, "Table 2, model 1", 1.6)
    assert abs(pull(results["bf"], 1.077e-3)) < 4 and results["efficiency"].value == pytest.approx(
        0.0872, abs=0.002
    )
    change = {
        name: results[f"{name}.delta_nll"].value
        for name in results.to_dict()["alternatives"]
        if name != "bad_cells"
    }
    assert change["model_5"] <= 0 < change["model_2"] < change["model_6"] < change["model_7"]
    assert min(change[name] for name in ("without_d0", "spin_two", "spin_one", "flat_for_d0")) > 200
    assert results["nominal.grid.p_value"].value > 1e-3


@with_toys
def test_belle2_recovers_its_truth_with_statistical_and_systematic_errors(toys):
    results = example("belle2", toys)
    for name, truth in (("bf", 20.67e-6), ("f_l", 0.938)):
        assert abs(pull(results[name], truth)) < 4 and results[name].groups["syst"] > 0


def test_lambda_c_recovers_the_polarisation_and_has_every_mass_and_angle_drawn():
    assert command("example", "lambda-c").returncode == 0
    results = zemach.load("lambda-c/results")
    assert results.ok and "pseudo-data" in results.to_dict()["notes"]
    for name, truth in (("p_x", 0.2), ("p_y", 0), ("p_z", -0.65)):
        assert abs(pull(results[name], truth)) < 3.5 and results[name].stat < 0.02
    drawn = {path.stem for path in Path("lambda-c/results/figures").glob("*.pdf")}
    assert {f"nominal-{x}" for x in ("m12", "m13", "m23", "cos_2_12", "cos_23", "phi_23")} <= drawn
    assert_tables_fit("lambda-c/results")


@needs_shared
def test_rho_rho_finds_the_longitudinal_fraction_of_evtgens_events():
    data = {"samples.data": {"file": str(SHARED / "data/generated/bp-to-rho-rho.parquet")}}
    results = zemach.run(ROOT / "src/zemach/examples/rho-rho.yaml", "out", patch=data, report=False)
    assert results.ok and results["f_l"].value == pytest.approx(0.935, abs=0.003)


#: For the examples of mixing and CP violation, the values that their pseudo-data are drawn with.
TRUTHS = {
    "sin2beta": {"jpsi_ks.s": 0.7, "jpsi_ks.c": 0, "dm": 0.507, "tagger.p0": 0.31},
    "charm-mixing": {"mixed.x": 0.04, "mixed.y": 0.06, "mixed.q_over_p.magnitude": 1},
    "gamma": {"weak_phase": math.radians(66), "d_k.r_b": 0.1, "d_k.delta_b": math.radians(128)},
}


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_examples_of_cp_violation_recover_their_truths(name, whole):
    path = ROOT / f"src/zemach/examples/{name}.yaml"
    if whole:
        results = example(name)
    else:
        results = zemach.run(path, "out", only=["fits.nominal"], report=False)
    assert results.ok and "pseudo-data" in results.to_dict()["notes"]
    assert all(abs(pull(results[f"nominal.{key}"], x)) < 3.5 for key, x in TRUTHS[name].items())


#: The examples whose tables are compiled by the tests that run them for their results.
COMPILED_ELSEWHERE = {"besiii", "babar", "belle2", "search", "quickstart", "lambda-c"}
COMPILED_ELSEWHERE |= set(TRUTHS)


def other_examples():
    for path in sorted([*ROOT.glob("examples/*.yaml"), *ROOT.glob("src/zemach/examples/*.yaml")]):
        marks = [needs_shared] if path.stem.startswith("lhcb") else []
        marks += [needs_pythia, pytest.mark.slow] if path.stem.endswith("selection") else []
        if path.stem not in COMPILED_ELSEWHERE:
            yield pytest.param(path, marks=marks, id=path.stem)


@needs_latex
@pytest.mark.usefixtures("blank_figures")
@pytest.mark.parametrize("path", list(other_examples()))
def test_the_tables_of_an_example_fit_a_one_column_article(path):
    data = {"samples.candidates.file": SHARED / "data/collisions/lhcb-b-to-kkk.parquet"}
    if path.stem == "lhcb-d0-lifetime":
        data = {"samples.data.file": SHARED / "data/collisions/lhcb-d0-to-k-pi.csv"}
    assert zemach.run(path, "out", patch=data if path.stem.startswith("lhcb") else {}).ok
    assert_tables_fit("out")
