"""Reading files, and selecting events."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import uproot
import vector
from helpers import PI, D, K, flat_like, generated, kkpi, mass_fit, peak_on_slope, read, write

from zemach.io import base
from zemach.physics.kinematics import constrained_invariants

M = peak_on_slope(signal=300, background=200)
COLUMNS = {
    "m": M,
    "charge": np.resize([1, -1], 500).astype(np.int32),
    "good": np.arange(500) % 5 > 0,
}
CUTS = {"good": "good && charge > 0", "window": "1.82 < m"}


def ttree(name, columns=COLUMNS, tree="events"):
    with uproot.update(name) if Path(name).exists() else uproot.recreate(name) as file:
        file.mktree(tree, {key: value.dtype for key, value in columns.items()}).extend(columns)
    return name


def rntuple(name):
    with uproot.recreate(name) as file:
        file.mkrntuple("events", COLUMNS)
    return name


def text(name, separator=",", decimal=".", top="", newline="\n", encoding="utf-8"):
    rows = [
        [repr(value.item()).replace(".", decimal) for value in row]
        for row in zip(*COLUMNS.values(), strict=True)
    ]
    content = (
        top + newline.join(separator.join(row) for row in [list(COLUMNS), *rows]) + newline * 2
    )
    data = content.encode(encoding)
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


def fitted(run, file, **sample):
    sections = mass_fit()
    sections["samples"]["data"] = {"file": file, "cuts": CUTS, **sample}
    return run(**sections)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ttree("a.root"),
        lambda: ttree("a:b.root", tree="folder/events"),
        lambda: rntuple("a.root"),
        lambda: text("a.csv"),
        lambda: text("a.csv.gz"),
        lambda: text("a.csv", ";", ",", newline="\r\n", encoding="utf-8-sig"),
        lambda: text("a.txt", "\t", encoding="utf-16"),
        lambda: text("a.dat", "   ", top="# µ-vetoed\n\n", encoding="cp1252"),
    ],
)
def test_every_format_gives_the_same_result_for_the_same_cuts(run, make):
    expected, results = fitted(run, write("a", **COLUMNS)["file"]), fitted(run, make())
    assert results.values == expected.values
    passing = COLUMNS["good"] & (COLUMNS["charge"] > 0)
    flow = [
        {"name": "good", "events": passing.sum()},
        {"name": "window", "events": (M[passing] > 1.82).sum()},
    ]
    assert results.samples["data"]["cutflow"] == flow


def test_results_do_not_depend_on_chunks_file_splitting_or_event_order(run, monkeypatch):
    expected = fitted(run, ttree("whole.root"))
    order = np.random.default_rng(0).permutation(500)
    for index, part in enumerate(np.split(order, [130, 131])):
        ttree(f"part{index}.root", {key: value[part] for key, value in COLUMNS.items()})
    monkeypatch.setattr(base, "CHUNK", 37)
    monkeypatch.setattr("zemach.core.arrays.BLOCK", 29)
    results = fitted(run, "part*.root")
    assert results.samples == expected.samples
    for name, result in expected.values.items():
        assert (results[name].value, results[name].stat) == pytest.approx(
            (result.value, result.stat), 1e-8
        )


def test_only_the_columns_used_are_read(run, monkeypatch):
    asked, original = set(), base.EventFile.chunks
    monkeypatch.setattr(
        base.EventFile, "chunks", lambda self, names: asked.update(names) or original(self, names)
    )
    fitted(run, write("wide", **COLUMNS, unused=M, label=["text"] * 500)["file"])
    assert asked == set(COLUMNS)


def test_a_branch_missing_from_one_file_of_many_is_refused(run):
    ttree("part1.root"), ttree("part2.root", {"m": M, "good": COLUMNS["good"]})
    with pytest.raises(Exception, match=r"no column 'charge' in part2\.root:events"):
        fitted(run, "part*.root")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "nothing*.root", "no file matches"),
        (
            lambda: Path("a.csv").write_text("m,charge,good\n1,1,1\n#DIV/0!,1,1\n") and "a.csv",
            "a.csv:3: '#DIV/0!'",
        ),
        (lambda: ttree("data.root") and "dtaa.root", "Did you mean 'data.root'"),
        (lambda: [ttree("a.root"), "*.root"], "listed twice"),
        (lambda: ttree(ttree("a.root"), tree="other"), "several tables"),
        (
            lambda: (
                Path("a.root").write_bytes(Path(ttree("b.root")).read_bytes()[:1500]) and "a.root"
            ),
            "cannot read",
        ),
        (lambda: Path("a.parquet").write_text("m\n1\n") and "a.parquet", "cannot read"),
        (lambda: write("a", **COLUMNS | {"m": [[1.0]] * 500})["file"], "one number for each event"),
        (
            lambda: Path("a.csv").write_text("m,charge,good\n1.9,1,1\n1.x,1,1\n") and "a.csv",
            "a.csv:3: '1.x'",
        ),
        (
            lambda: Path("a.csv").write_text("m,charge,good\n1,9,1,1\n") and "a.csv",
            "a.csv:2: this row has 4",
        ),
        (
            lambda: Path("a.csv").write_text("m;charge;good\n1.869;1;1\n1,87;1;1\n") and "a.csv",
            "thousands",
        ),
    ],
)
def test_a_bad_file_is_named_with_the_cause(refusal, make, message):
    sections = mass_fit()
    sections["samples"]["data"] = {"file": make(), "cuts": CUTS}
    assert message in refusal(**sections)


def test_a_nan_is_counted_in_a_cut_and_refused_in_a_fit_or_a_weight(run, refusal):
    sections = mass_fit(np.append(M, np.nan))
    assert "not a finite number in 1 event" in refusal(**sections)
    assert "weight is not a finite number for 1 event" in refusal(
        {"samples.data.weight": "m"}, **sections
    )
    results = run({"samples.data.cuts": {"low": "not m > 3"}}, **sections)
    assert results.samples["data"]["cutflow"] == [{"name": "low", "events": 500, "undecided": 1}]
    assert "NaN" in results.warnings[0]


def test_events_outside_the_ranges_are_counted(run):
    (data,) = run(**mass_fit(np.append(M, [1.7, 2.0, 2.1]))).fits["mass"]["data"]
    assert (data["events"], data["outside_ranges"]) == (500, 3)


def test_a_weighted_union_subtracts_a_sideband(run):
    samples = {
        "all": write("a", x=np.arange(10.0), w=np.full(10, 2.0)) | {"weight": "w"},
        "peak": {"from": "all", "cuts": {"peak": "x < 6"}},
        "side": {"from": "all", "cuts": {"side": "x >= 6"}, "weight": "3"},
        "net": {"from": {"peak": 1, "side": "-scale"}},
    }
    net = run(parameters={"scale": 0.25}, samples=samples).samples["net"]
    assert (net["events"], net["sum_of_weights"]) == (10, 6 * 2 - 4 * 2 * 3 * 0.25)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"define": {"m": "m * MeV"}}, "is both a column"),
        ({"define": {"a": "b", "b": "a"}}, "made from itself"),
        ({"cuts": {"c": "M > 1"}}, "Did you mean 'm'"),
        ({"cuts": {"c": "pi > 1"}}, "both a column and a constant"),
        ({"cuts": {"c": "m > loose"}}, "floats"),
    ],
)
def test_a_name_with_no_meaning_or_two_is_refused(refusal, sample, message):
    assert message in refusal(
        parameters={"loose": {"start": 1}}, samples={"data": write("a", m=M, pi=M) | sample}
    )


def test_the_mass_constraint_scales_the_momenta_in_the_parents_frame():
    rng, masses = np.random.default_rng(1), (K, PI, 0.135)
    momenta = rng.normal(size=(3, 3, 200)) * 0.5 + [[0], [0], [20]]
    daughters = [
        vector.array({"px": x, "py": y, "pz": z, "M": np.full(200, m)})
        for (x, y, z), m in zip(momenta, masses, strict=True)
    ]
    whole = daughters[0] + daughters[1] + daughters[2]
    at_rest = [each.boostCM_of_p4(whole) for each in daughters]
    low, high = np.zeros(200), np.full(200, 1e3)
    for _ in range(70):
        factor = (low + high) / 2
        heavy = sum(np.hypot(factor * v.p, m) for v, m in zip(at_rest, masses, strict=True)) > D
        low, high = np.where(heavy, low, factor), np.where(heavy, factor, high)
    scaled = [
        vector.array({"px": factor * v.px, "py": factor * v.py, "pz": factor * v.pz, "M": v.M})
        for v in at_rest
    ]
    found = constrained_invariants([np.array([v.E, v.px, v.py, v.pz]) for v in daughters], D)
    for s, (a, b) in zip(found, ((0, 1), (0, 2), (1, 2)), strict=True):
        np.testing.assert_allclose(s, (scaled[a] + scaled[b]).M2, rtol=1e-7)


@pytest.fixture
def ntuple(run):
    """Sections for a Dalitz fit of four-vectors that a file holds, in the given unit."""
    run(samples={"toy": generated("a", 1000)}, models={"a": kkpi()})
    toy = read(run.out / "samples/toy.parquet")

    def sections(scale=1.0, energy=False, **vector):
        masses = ("K+", "K-", "pi+")
        vectors = {
            f"v{i}": {key: f"p{i}_{key}" for key in ("px", "py", "pz")}
            | ({"e": f"p{i}_e"} if energy else {"mass": mass})
            | vector
            for i, mass in enumerate(masses, 1)
        }
        file = write(
            "ntuple", **{n: (scale * c).astype(np.float32) for n, c in toy.items() if n[0] == "p"}
        )
        return {
            "samples": {
                "data": file
                | {"vectors": vectors, "dalitz": {"daughters": list(vectors), "parent": "D+"}}
            },
            "models": {"a": kkpi()},
            "fits": {"fit": {"data": "data", "model": "a"}},
        }

    return sections


def test_a_vectors_unit_converts_and_an_energy_serves_as_well_as_a_mass(run, ntuple):
    expected = run(**ntuple()).fits["fit"]["nll"]
    assert run(**ntuple(1000, unit="MeV")).fits["fit"]["nll"] == pytest.approx(expected, abs=0.01)
    assert run(**ntuple(1000, True, unit="MeV")).fits["fit"]["nll"] == pytest.approx(
        expected, abs=0.01
    )


def test_a_wrong_unit_is_named_even_if_a_cut_then_removes_everything(refusal, ntuple):
    window = {"samples.data.cuts": {"window": "1.8 < mass(v1 + v2 + v3) < 1.9"}}
    assert "look like MeV" in refusal(window, **ntuple(1000))
    assert "look like GeV" in refusal(window, **ntuple(1, unit="MeV"))


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (
            {"samples.data.vectors.v1.e": "p1_pz", "samples.data.vectors.v1.pz": "p1_e"},
            "wrong order",
        ),
        ({"samples.data.vectors.v1.py": "p1_px"}, "same column"),
        ({"samples.data.dalitz.daughters": ["v3", "v2", "v1"]}, "order of the model's decay"),
        ({"samples.data.vectors.v3.e": "p3_e + 0.05"}, "daughter 3 has a mass"),
        ({"samples.data.dalitz.parent": "Ds+"}, "the parent has a mass"),
        ({"samples.data.dalitz.parent": "Dpluss"}, "neither a particle nor a parameter"),
    ],
)
def test_four_vectors_that_make_no_sense_are_noticed_and_named(refusal, ntuple, patch, message):
    assert message in refusal(patch, **ntuple(energy=True))


def on_the_edge(push, dtype=np.float64):
    from zemach.physics.dalitz import DalitzKinematics

    edge = DalitzKinematics((D, K, K, PI)).outline(2000)
    columns = {
        n: (edge[n].mean() + (1 + push) * (edge[n] - edge[n].mean())).astype(dtype)
        for n in ("s13", "s23")
    }
    columns = {name: np.append(column, column.mean()) for name, column in columns.items()}
    model = kkpi() | {
        "terms": {n: t | {"magnitude": 1, "phase": 0} for n, t in kkpi()["terms"].items()}
    }
    return {
        "samples": {"data": write("edge", **columns)},
        "models": {"a": model, "flat": flat_like(model)},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }


@pytest.mark.parametrize("angular", ["zemach", "legendre"])
def test_float32_at_the_edge_of_the_plot_is_rounding(run, angular):
    results = run({"models.a.angular": angular}, **on_the_edge(0, np.float32))
    assert results.ok
    assert results.fits["fit"]["data"][0]["events"] == 2002


def test_events_outside_the_plot_are_refused_or_counted_but_never_clipped(run, refusal):
    assert "2,001 of the 2,002 events of 'data' lie outside" in refusal(**on_the_edge(0.01))
    results = run({"fits.fit.outside": "drop"}, **on_the_edge(0.01))
    assert results.fits["fit"]["data"][0]["outside_plot"] == 2001
    assert "left out" in results.warnings[0]


def test_sums_of_float32_columns_are_float64(run):
    weights = np.full(3_000_000, 0.1, np.float32)
    total = run(samples={"data": write("w", w=weights) | {"weight": "w"}}).samples["data"][
        "sum_of_weights"
    ]
    assert total == pytest.approx(3_000_000 * float(weights[0]), rel=1e-12)


def test_events_of_weight_zero_count_for_nothing_even_where_the_density_is_zero(run):
    rng = np.random.default_rng(0)
    x, w = 5.289 - rng.exponential(0.02, 400).clip(0, 0.08), rng.uniform(0.5, 1.5, 400)
    shape = {"type": "argus", "of": "x", "endpoint": 5.289, "slope": {"start": -10}}
    more = write("more", x=np.append(x, [5.295, 5.25]), w=np.append(w, [0, 0]))
    samples = {"clean": write("clean", x=x, w=w), "more": more}
    results = run(
        samples={name: sample | {"weight": "w"} for name, sample in samples.items()},
        models={"p": shape},
        fits={name: {"data": name, "model": "p", "ranges": {"x": [5.2, 5.3]}} for name in samples},
    )
    assert results.ok and results["more.p.slope"] == results["clean.p.slope"]


@pytest.mark.parametrize("data", ["emptied", "later"])
def test_a_fit_of_an_empty_sample_names_the_cut_that_emptied_it(refusal, data):
    cuts = {"loose": "m > 1", "wrong unit": "m > 1800", "last": "m < 2000"}
    samples = {"emptied": write("masses", m=np.linspace(1.8, 1.9, 50)) | {"cuts": cuts}}
    message = refusal(
        samples=samples | {"later": {"from": "emptied", "cuts": {"more": "m > 0"}}},
        models={"p": {"type": "exponential", "of": "m", "slope": {"start": -1}}},
        fits={"f": {"data": data, "model": "p", "ranges": {"m": [1.8, 1.9]}}},
    )
    assert "'wrong unit'" in message and "'emptied'" in message
