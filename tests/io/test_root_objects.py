"""What ROOT itself writes. `from_root/objects.C` has made the file, and says what it holds."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from helpers import command, free, gaussian

import zemach
from zemach.core.arrays import join
from zemach.io.files import open_files

FILE = Path(__file__).parent / "from_root/objects.root"
N = np.arange(20)


def columns(tree, *names, path=FILE):
    (file,) = open_files(path, tree)
    return join([chunk.columns for chunk in file.chunks(names)])


def where(condition, values):
    return np.where(condition, values, np.nan)


IN_BOTH = {
    "kaon.pt": N,
    "kaon.start.z": 100 + N,
    "kaon.start.position[2]": N,
    "list[1]": where(N % 3 == 2, N),
    "length(list)": N % 3,
    "nested[1][0]": where(N % 3, N),
    "length(nested[1])": N % 3,
    "length(nested[2])": N * np.nan,
    "clusters.time[0]": where(N % 3, N),
    "length(clusters.layer)": N % 3,
}
CHARGE = N % 3 - 1
IN_NTUPLE = {"charge": CHARGE, "charges[0]": CHARGE}
IN_TREE = {
    "charge": CHARGE,
    "B_DTF_M[0]": where(N % 4, 5000 + 10 * N),
    "B_DTF_M[2]": where(N % 4 == 3, 5002 + 10 * N),
    "length(B_DTF_M)": N % 4,
    "matrix[1][2]": 10 * N + 5,
    "matrix[2][0]": N * np.nan,
    "packed": N / 4,
    "leaves.x": N / 2,
    "leaves.n": -N,
    "leaves.pair[1]": 2 * N,
    "pion.pt": 2 * N,
    "pion.start.z": 200 + N,
    "muon.start.z": 300 + N,
    "muon.start.position[2]": 3 * N,
    "p4.fP.fX": N,
    "momentum.fP.fX": N,
    "momentum.fE": 50 + N,
    "p4.fE": 50 + N,
    "flags[1]": N % 2,
}


@pytest.mark.parametrize(
    ("tree", "expected"), [("DecayTree", IN_BOTH | IN_TREE), ("Events", IN_BOTH | IN_NTUPLE)]
)
def test_elements_lengths_and_members_have_the_values_that_root_stored(tree, expected, monkeypatch):
    monkeypatch.setattr("zemach.io.base.CHUNK", 7)
    np.testing.assert_equal(columns(tree, *expected), expected)


def test_the_lists_and_records_of_a_parquet_file_are_read_in_the_same_way():
    with uproot.open(FILE) as file:
        rows = file["Events"].arrays()[["kaon", "list", "nested", "clusters"]].to_list()
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    np.testing.assert_equal(columns(None, *IN_BOTH, path=Path("a.parquet")), IN_BOTH)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("pt", "'pt' could be any of 'kaon.pt', 'pion.pt'"),
        ("start.position[0]", "could be any of 'kaon.start.position', 'pion.start.position'"),
        ("x", "Write its full name: 'leaves.x'"),
        ("B_DTF_M", "such as 'B_DTF_M[0]', or 'length(B_DTF_M)'"),
        ("matrix[0]", "such as 'matrix[0][0]'"),
        ("leaves", "Its members are 'leaves.x'"),
        ("length(clusters)", "Its members are 'clusters.time'"),
        ("packed[0]", "not an array"),
        ("length(packed)", "has no length"),
        ("own[0]", "'own' is not an array"),
        ("text", "holds std::string"),
        ("B_DTF_MM[0]", "Did you mean 'B_DTF_M'"),
        ("B_DTF_M[-1]", "counted from 0"),
        ("B_DTF_M[B_DTF_nPV]", "an index is a whole number"),
        ("clusters[0].time", "an index comes last"),
        ("Length$(list)", "write 'length(x)'"),
    ],
)
def test_a_name_that_is_not_one_number_is_refused_with_the_way_to_write_it(
    refusal, expression, message
):
    entry = {"file": str(FILE), "tree": "DecayTree", "define": {"own": "packed", "y": expression}}
    assert message in refusal(samples={"s": entry})


def test_an_element_is_a_column_in_later_samples_cuts_fits_and_the_report():
    sections = {
        "zemach": 1,
        "samples": {
            "all": {"file": str(FILE), "tree": "DecayTree"},
            "data": {
                "from": "all",
                "cuts": {"fitted": "length(B_DTF_M) > 0 and matrix [0] [1] > 0"},
            },
        },
        "models": {"peak": gaussian(free(5100), free(40), "B_DTF_M[0]")},
        "fits": {"f": {"data": "data", "model": "peak", "weights": "root"}},
    }
    results = zemach.run(sections, workers=1)
    assert results["f.peak.mean"].value == pytest.approx(
        np.nanmean(IN_TREE["B_DTF_M[0]"]), abs=0.05
    )
    assert list(Path("results/figures").glob("*B_DTF_M*"))
    assert (
        len(columns(None, "B_DTF_M[0]", path=Path("results/weights/f.data.root"))["B_DTF_M[0]"])
        == 15
    )
    patch = {"samples.data.cuts": None}
    with pytest.raises(zemach.InputError, match=r"5 events .* 'isfinite\(B_DTF_M\[0\]\)'"):
        zemach.run(sections, patch=patch, workers=1)


#: The contents and errors that ROOT prints. That of `counted` is the mean of its two errors.
MAPS = {
    "profile": ([9, 10, 0], [1.81659, 1.81659, 0]),
    "plane": ([4, 14], [1.26491, 1.26491]),
    "counted": ([0.3, 1, 0], [(0.158328 + 0.208262) / 2, 0.168149 / 2, 0]),
    "weighted": ([0.68, 0.573333], [0.236291, 0.226986]),
}


@pytest.mark.parametrize("name", MAPS)
def test_profiles_and_efficiencies_have_the_contents_and_errors_that_root_gives(name):
    found = [each[: len(MAPS[name][0])] for each in columns(name, "content", "error").values()]
    np.testing.assert_allclose(found, MAPS[name], rtol=1e-5)


def test_an_efficiency_weights_events_and_its_empty_bin_is_told(run):
    lookup = {
        "of": "packed / 2",
        "sample": "map",
        "edges": [["x_low", "x_high"]],
        "values": "content",
    }
    results = run(
        samples={
            "map": {"file": str(FILE), "tree": "counted"},
            "s": {"file": str(FILE), "tree": "DecayTree", "lookups": {"e": lookup}, "weight": "e"},
        }
    )
    assert results.samples["s"]["sum_of_weights"] == pytest.approx(8 * 0.3 + 12)
    assert "no entries in 1 bin" in results.warnings[0]


def test_inspect_lists_every_table_and_member_and_blames_nothing():
    done = command("inspect", str(FILE))
    rows = {line.split()[0]: line.split()[-2:] for line in done.stdout.splitlines() if line}
    assert (done.returncode, done.stderr) == (0, "") and "Not usable" not in done.stdout
    assert rows["B_DTF_M"] == ["5010", "5192"] and rows["pion.start.z"] == ["200", "219"]
    assert done.stdout.count("20 events") == 2 and done.stdout.count(" bins") == 5


def test_inspect_names_a_column_of_mixed_text_and_goes_on():
    Path("a.csv").write_text("a,b\n1,2\nthree,4\n")
    done = command("inspect", "a.csv")
    assert done.returncode == 0 and "a.csv:3: 'three'" in done.stdout and "2 events" in done.stdout


def test_a_branch_that_uproot_cannot_interpret_matters_only_where_it_is_used(monkeypatch):
    known = uproot.interpretation.identify.interpretation_of

    def without_lists(branch, *more, **options):
        if branch.name == "list":
            raise uproot.interpretation.identify.UnknownInterpretation("no rule", "", "")
        return known(branch, *more, **options)

    monkeypatch.setattr(uproot.interpretation.identify, "interpretation_of", without_lists)
    assert np.array_equal(columns("DecayTree", "packed")["packed"], N / 4)
    with pytest.raises(zemach.InputError, match="a type that uproot cannot read"):
        columns("DecayTree", "list[0]")
