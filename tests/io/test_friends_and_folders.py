"""Columns that come from other files, and tables that are folders."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uproot
from helpers import command, free, gaussian, write

import zemach

RNG = np.random.default_rng(3)
EVENT, X, SCORE = 2**60 + np.arange(300), RNG.normal(size=300), RNG.random(300)


@pytest.fixture(autouse=True)
def files(monkeypatch):
    monkeypatch.setattr("zemach.io.base.CHUNK", 70)
    Path("group").mkdir()
    for index, rows in enumerate((slice(100), slice(100, 300))):
        with uproot.recreate(f"group/main{index}.root") as file:
            file.mktree("events", {"event": EVENT[rows], "x": X[rows]})
            file.mktree("scores", {"event": EVENT[rows], "x": np.c_[0 * X, SCORE][rows]})
    pd.DataFrame({"event": EVENT, "score": SCORE}).to_csv("group/scores.csv", index=False)


def analysis(friend, cut="bdt.score > 0.4"):
    data = {"file": "group/main*.root", "tree": "events", "friends": {"bdt": friend}}
    return {
        "zemach": 1,
        "samples": {"all": data, "data": {"from": "all", "cuts": {"c": cut}}},
        "models": {"peak": gaussian(free(0.1), 1, "x")},
        "fits": {"f": {"data": "data", "model": "peak"}},
    }


def mean(sections, **options):
    return zemach.run(sections, report=False, workers=1, **options)["f.peak.mean"]


@pytest.mark.parametrize(
    ("friend", "cut"),
    [({"file": "group/scores.csv"}, "bdt.score > 0.4"), ({"tree": "scores"}, "bdt.x[1] > 0.4")],
)
def test_a_friend_adds_its_columns_row_by_row_however_the_files_are_split(friend, cut):
    found = mean(analysis(friend | {"match": "event"}, f"{cut} and bdt.event % 2 == 0"))
    assert found.value == pytest.approx(X[::2][SCORE[::2] > 0.4].mean(), abs=1e-4)
    assert mean("results/analysis.resolved.yaml", out="again") == found


def test_the_cache_and_a_variation_follow_a_friends_file_and_an_included_file_keeps_its_path():
    sections = analysis({"file": "scores.csv"})
    sections["samples"]["all"]["file"] = "main*.root"
    Path("group/common.yaml").write_text(json.dumps(sections))
    other = write("other", score=1 - SCORE)["file"]
    vary = {"other": {"vary": [{"samples.all.friends.bdt.file": other}]}}
    sections = {"zemach": 1, "include": "group/common.yaml", "systematics": vary}
    before, after = X[SCORE > 0.4].mean(), X[SCORE < 0.6].mean()
    assert mean(sections).syst["other"] == pytest.approx(abs(after - before), abs=1e-4)
    assert mean("results/analysis.resolved.yaml", out="again") == mean(sections)
    pd.DataFrame({"score": 1 - SCORE}).to_csv("group/scores.csv", index=False)
    assert mean(sections).value == pytest.approx(after, abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.arange(299), "it has fewer rows"),
        (np.r_[:300, 0], "it has more rows"),
        (np.r_[:150, 151, 150, 152:300], "'event' differs .* first in row 150"),
    ],
)
def test_a_friend_with_other_rows_is_refused(rows, message):
    friend = write("friend", event=EVENT[rows], score=SCORE[rows]) | {"match": ["event"]}
    with pytest.raises(zemach.InputError, match=f"samples.all.friends.bdt: .*{message}"):
        mean(analysis(friend))


def test_friends_in_the_wrong_order_and_bare_names_are_refused():
    swapped = {"file": ["group/main1.root", "group/main0.root"], "tree": "scores"}
    with pytest.raises(zemach.InputError, match=r"has 200 rows, and .* has 100"):
        mean(analysis(swapped))
    with pytest.raises(zemach.InputError, match=r"full name: 'bdt\.score'"):
        mean(analysis({"file": "group/scores.csv"}, "score > 0"))


def test_a_friend_cannot_also_be_a_samples_own_file():
    sections = analysis({"file": "group/scores.csv"})
    sections["samples"]["again"] = {"file": "group/scores.csv"}
    with pytest.raises(zemach.InputError, match="also the 'file' of 'again'"):
        mean(sections)


FRAME = pd.DataFrame({"x": X, "year": 2016 + np.arange(300) % 3, "up": X > 0, "kind": "a b"})


def test_a_partitioned_folder_has_the_columns_of_its_folders_names(run):
    FRAME.to_parquet("ntuple", partition_cols=["year", "up", "kind"])
    Path("ntuple/_SUCCESS").touch()
    cuts = {"cuts": {"c": "year > 2016 and up"}, "weight": "x"}
    samples = {"whole": {"file": "ntuple"} | cuts, "some": {"file": "ntuple/year=201[67]"} | cuts}
    results = run(samples=samples)
    for name, query in (("whole", "year > 2016 and up"), ("some", "year == 2017 and up")):
        assert results.samples[name]["sum_of_weights"] == pytest.approx(
            FRAME.query(query)["x"].sum()
        )
    assert (
        zemach.run(run.out / "analysis.resolved.yaml", "again", report=False).samples
        == results.samples
    )
    assert "ntuple: 300 events" in command("inspect", "ntuple").stdout


def test_the_numbered_files_of_a_folder_are_read_in_the_order_of_their_numbers():
    Path("parts").mkdir()
    for index, rows in enumerate(np.split(np.arange(300), 12)):
        write(f"parts/part.{index}", score=SCORE[rows])
    assert mean(analysis({"file": "parts"})).value == pytest.approx(X[SCORE > 0.4].mean(), abs=1e-4)


def test_a_renamed_partition_is_selected_again():
    FRAME.to_parquet("ntuple", partition_cols=["year"])
    sections = {"zemach": 1, "samples": {"s": {"file": "ntuple", "cuts": {"c": "year > 2017"}}}}
    assert zemach.run(sections, report=False).samples["s"]["events"] == 100
    Path("ntuple/year=2018").rename("ntuple/year=2017.0")
    assert zemach.run(sections, report=False).samples["s"]["events"] == 0


def test_a_folder_that_is_not_one_whole_table_is_refused(refusal):
    FRAME.to_parquet("ntuple", partition_cols=["year"])
    assert "listed twice" in refusal(samples={"s": {"file": ["ntuple", "ntuple/*/*.parquet"]}})
    assert "not one of Parquet files" in refusal(samples={"s": {"file": "group"}})
    write("ntuple/year=2017/more", y=[1.0])
    assert "though others have it" in refusal(samples={"s": {"file": "ntuple", "weight": "x"}})
