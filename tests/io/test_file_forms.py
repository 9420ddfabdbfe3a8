"""Files as people save them: each is read as it was meant, or refused with the cause."""

from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from helpers import free, gaussian

import zemach
from zemach.core.arrays import join
from zemach.io.root import open_root
from zemach.io.text import TextFile

M, X = [1.5, -2.25, 3e-4], [10.0, 20.0, 30.0]
PLAIN = "m,x\n1.5,10\n-2.25,20\n3e-4,30\n"
TEXTS = {
    "no last newline": PLAIN.strip(),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": "  m      x\n  1.5   10\n -2.25  20 \n  3e-4  30\n",
    "padding": PLAIN.replace(",", " , "),
    "quotes": '"m","x"\n"1.5","10"\n"-2.25","20"\n"3e-4","30"\n',
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "Excel's separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,\n"),
    "comments": "# selected, µ vetoed\n" + PLAIN.replace("20\n", "20\n# run 2\n"),
    "a title": "Selected events\n\n" + PLAIN,
    "a spreadsheet's title": "Selected events,\n" + PLAIN,
    "numpy's header": "# " + PLAIN.replace(",", " "),
    "pandas's index": ",m,x\n0,1.5,10\n1,-2.25,20\n2,3e-4,30\n",
    "R's write.csv": '"","m","x"\n"1",1.5,10\n"2",-2.25,20\n"3",3e-04,30\n',
    "R's write.csv2": '"";"m";"x"\n"1";1,5;10\n"2";-2,25;20\n"3";3e-04;30\n',
    "R's write.table": '"m" "x"\n"1" 1.5 10\n"2" -2.25 20\n"3" 3e-04 30\n',
    "a semicolon in a quoted name": '"m","x","a;b"\n1.5,10,NA\n-2.25,20,1\n3e-4,30,NA\n',
    "a comma in a name": "m;x;p, GeV\n1.5;10;1\n-2.25;20;1\n3e-4;30;1\n",
    "primes in names": "m,m',theta',x\n1.5,0,0,10\n-2.25,0,0,20\n3e-4,0,0,30\n",
    "a comment that looks like a row": "a,m,x\n0,1.5,10\n# 0,7,7\n0,-2.25,20\n0,3e-4,30\n",
    "text over several lines": 'm,a,x\n1.5,"b,\n7,c",10\n-2.25, "d, ""e""",20\n3e-4,#f,30\n',
    "a title above tabs": "B candidates\n" + PLAIN.replace(",", "\t"),
    "a name over two lines": '"p\n(GeV)",m,x\n0,1.5,10\n0,-2.25,20\n0,3e-4,30\n',
    "a long preamble": "# a setting\n" * 300 + PLAIN,
    "a plus sign": PLAIN.replace("1.5", "+1.5"),
    "a Unicode minus": PLAIN.replace("-", "−"),
}


def table(file):
    columns = join([chunk.columns for chunk in file.chunks(["m", "x"])])
    return columns["m"].tolist(), columns["x"].tolist()


@pytest.fixture(params=[3, 2**23], ids=["small blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr("zemach.io.text._BLOCK", request.param)


@pytest.mark.parametrize("form", TEXTS)
def test_a_table_of_text_reads_the_same_in_every_ordinary_form_and_encoding(form, blocks):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", *["cp1252"] * ("−" not in TEXTS[form])):
        Path("a.csv").write_bytes(TEXTS[form].encode(encoding))
        assert table(TextFile(Path("a.csv"))) == (M, X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (PLAIN[4:], "a.csv:1: the first row must name the columns"),
        (PLAIN.replace("x", "m"), "two columns are called 'm'"),
        (PLAIN.replace("-2.25", "-2,25"), "a.csv:3: this row has 3 cells"),
        (PLAIN.replace("-2.25", '"-2,25"'), "A decimal comma goes only with semicolons"),
        (PLAIN.replace("1.5", "1.5 ± 0.1"), "a.csv:2: '1.5 ± 0.1' in column 'm' is not a number"),
        (PLAIN.replace("10", "1_0"), "'1_0' in column 'x' is not a number"),
        ("m;x\n1,5;1.000\n", "both points and commas"),
        ("m;x\n" + "1,5;2\n" * 300 + "1;1.000\n", "both points and commas"),
        ("m;x\n" + "1;2\n" * 300 + "1;1.000\n1,5;2\n", "both points and commas"),
        ('"m","x"\n"1",2,5\n"2",3,5\n', "a.csv:2: this row has 3 cells"),
        (PLAIN[:-4], "a.csv:4: this row has 1 cells"),
        (PLAIN + "\n# a\n" + "1,2\n" * 300 + "1,#DIV/0!\n", "a.csv:307: '#DIV/0!' in column 'x'"),
        ("m x y\n1 2 3\n1  3\n", "a.csv:3: this row has 2 cells"),
        ('m,x,a\n1,2,b\n1,2,"c\n1,2,d\n', "a.csv:3: a quote is not closed"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(text, message, blocks):
    Path("a.csv").write_text(text)
    with pytest.raises(zemach.InputError, match=message):
        table(TextFile(Path("a.csv")))


def test_missing_values_and_truth_are_read_as_r_and_spreadsheets_write_them(blocks):
    Path("a.csv").write_text("m,x\nNA,TRUE\n,false\n NaN ,True\n-Inf,NA\n")
    np.testing.assert_equal(
        table(TextFile(Path("a.csv"))), ([np.nan] * 3 + [-np.inf], [1, 0, 1, np.nan])
    )


@pytest.mark.parametrize("form", [{}, {"sep": "\t"}, {"sep": " "}, {"sep": ";", "decimal": ","}])
def test_every_digit_that_pandas_writes_is_read_back(form, monkeypatch):
    monkeypatch.setattr("zemach.io.text._BLOCK", 5000)
    m, x = np.random.default_rng(0).normal(size=(2, 2000)) * 10.0 ** np.linspace(-300, 300, 2000)
    pd.DataFrame({"m": m, "note": 'a "b", c', "x": x}).to_csv("a.csv.gz", index=False, **form)
    assert table(TextFile(Path("a.csv.gz"))) == (m.tolist(), x.tolist())


ANALYSIS = "zemach: 1\n# in µm\nparameters:\n  a: -2 +- 0.5\nmeasurements:\n  b: 3 * a - 1\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ANALYSIS.replace("\n", "\r\n"), "utf-8-sig"),
        (ANALYSIS, "utf-16"),
        (ANALYSIS.replace("+-", "±"), "cp1252"),
        (ANALYSIS.replace("+-", "±").replace("-", "−"), "utf-8"),
        ("---\n" + ANALYSIS.replace("\n", "  \n\n") + "...", "utf-8"),
    ],
)
def test_an_analysis_reads_the_same_with_pasted_signs_and_in_any_encoding(text, encoding):
    Path("a.yaml").write_bytes(text.encode(encoding))
    found = zemach.run("a.yaml", report=False, workers=1)["b"]
    assert (found.value, np.hypot(found.stat or 0, found.groups.get("syst", 0))) == (-7, 1.5)


def saved(file, name, **columns):
    kinds = {key: ak.type(each).content for key, each in columns.items()}
    file.mktree(name, kinds).extend(columns)


@pytest.fixture
def mean(run):
    """Of a column of a.root, by a fit."""

    def _mean(column, **sample):
        return run(
            samples={"data": {"file": "a.root", "define": {"y": column}, **sample}},
            models={"peak": gaussian(free(1), 50, "y")},
            fits={"fit": {"data": "data", "model": "peak"}},
        )["fit.peak.mean"].value

    return _mean


def test_the_newest_cycle_of_a_tree_in_a_folder_is_read_unless_another_is_named(mean):
    with uproot.recreate("a.root") as file:
        for shift in (0, 5):
            saved(file, "Tuple/DecayTree", x=np.add(X, shift))
    assert open_root(Path("a.root"), None).tree == "Tuple/DecayTree"
    assert mean("x") == pytest.approx(25, abs=0.02)
    assert mean("x", tree="Tuple/DecayTree;1") == pytest.approx(20, abs=0.02)
    with pytest.raises(zemach.InputError, match="Did you mean 'Tuple/DecayTree'"):
        mean("x", tree="DecayTree")


def test_dotted_branches_are_read_and_arrays_are_refused_only_where_they_are_used(mean):
    arrays = {"hits": ak.Array([[1.0], [], [2.0, 3.0]]), "vertex": np.ones((3, 3))}
    with uproot.recreate("a.root") as file:
        saved(file, "events", **{"B.mass": np.array(X), "p (GeV)": np.array(M)}, **arrays)
    assert mean("B.mass") == pytest.approx(20, abs=0.02)
    assert mean("`p (GeV)`") == pytest.approx(np.mean(M), abs=0.02)
    for name in arrays:
        with pytest.raises(zemach.InputError, match=f"'{name}'.* one number for each event"):
            mean(name)


def test_an_empty_tree_is_named_as_such(mean):
    with uproot.recreate("a.root") as file:
        file.mktree("events", {"x": "float64"})
    with pytest.raises(zemach.InputError, match="sample 'data' has no events"):
        mean("x")


def test_a_root_file_cut_short_anywhere_is_refused_or_has_all_its_events(mean):
    x = np.random.default_rng(0).normal(20, 50, 4000)
    with uproot.recreate("whole.root") as file:
        saved(file, "events", x=x[:2000])
        file["events"].extend({"x": x[2000:]})
    whole, refused = Path("whole.root").read_bytes(), 0
    for size in np.linspace(0, len(whole), 15, dtype=int):
        Path("a.root").write_bytes(whole[:size])
        try:
            assert mean("x") == pytest.approx(x.mean(), abs=1e-3)
        except zemach.InputError as error:
            assert "a.root" in str(error)
            refused += 1
    assert 5 < refused < 15
