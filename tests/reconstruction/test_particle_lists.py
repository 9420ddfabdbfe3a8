"""Lists of particles: combining, matching, choosing and counting."""

from itertools import combinations

import awkward as ak
import numpy as np
import pytest
from helpers import PI, K, free, gaussian, needs_shared, read, write
from whole_events import FINALS, made_events, records, reference, sample, saved

import zemach
from zemach.reconstruction import combination


@pytest.fixture(scope="module")
def made():
    return made_events(3000)


PI0S = {"decay": "pi0 -> photon photon", "cuts": {"mass": "0.12 < mass < 0.15"}}
CHARM = {"decay": "D+ -> kaon- pion+ pion+"}


def four(particle, mass):
    p = np.array([particle["px"], particle["py"], particle["pz"]], dtype=float)
    return np.array([np.sqrt(p @ p + mass**2), *p])


def mass_of(*vectors):
    whole = sum(vectors)
    return np.sqrt(max(whole[0] ** 2 - whole[1:] @ whole[1:], 0))


def below(event, index):
    """The stable particles that it ends in."""
    own = [i for i, each in enumerate(event) if each["mother"] == index]
    return [i for each in own for i in below(event, each)] if own else [index]


def cut_flow(results, name, label):
    (flow,) = [each for each in results.samples[name]["lists"] if each["list"] == label]
    return flow


@needs_shared
@pytest.mark.parametrize(
    ("file", "code", "finals", "lists"),
    [
        (
            "psi3770-d-to-pi-pi0-pi0",
            411,
            [22] * 4 + [211],
            {"top": {"decay": "D+ -> pion+ pi0 pi0"}, "pi0": PI0S},
        ),
        (
            "upsilon4s-b-to-d-pi-pi",
            -521,
            [-321, -211, -211, 211, 211],
            {
                "top": {"decay": "B- -> d+ pion- pion-"},
                "d": CHARM | {"cuts": {"m": "1.8 < mass < 1.9"}},
            },
        ),
        (
            "upsilon4s-b-to-rho-rho",
            521,
            [-211, 22, 22, 211, 211],
            {
                "top": {"decay": "B+ -> a+ b"},
                "a": {"decay": "rho+ -> pion+ pi0"},
                "b": {"decay": "rho0 -> pion+ pion-"},
                "pi0": PI0S,
            },
        ),
    ],
)
def test_every_true_decay_inside_the_acceptance_is_found_exactly_once(
    run, file, code, finals, lists
):
    detector = {"preset": "perfect", "track_cos": [-0.9, 0.9], "shower_cos": [-0.9, 0.9]}
    lists["top"]["cuts"] = {"near": "abs(delta_e) < 0.01 and mbc > 0.99 * mass"}
    cuts = {"right": "matched and not radiated and flavour > 0"}
    run(
        events={"all": reference(file, detector)},
        particles=FINALS | lists,
        samples={"found": sample("top", cuts=cuts)},
    )
    wanted = []
    for number, event in enumerate(records(file)):
        first = next(i for i, each in enumerate(event) if each["pdg"] == code)
        own = [event[i] for i in below(event, first)]
        inside = all(abs(each["pz"]) <= 0.9 * np.linalg.norm(four(each, 0)[1:]) for each in own)
        wanted += [number] * (inside and sorted(each["pdg"] for each in own) == finals)
    assert len(wanted) > 300
    assert read(run.out / "samples/found.parquet")["event"].tolist() == wanted


@needs_shared
def test_candidate_counts_equal_those_of_a_plain_loop(run):
    lists = {
        "pi0": {"decay": "pi0 -> photon photon", "cuts": {"mass": "0.1 < mass < 0.17"}},
        "track": {"particle": "pi+"},
        "heavy": {"particle": "K+"},
        "top": {
            "modes": {
                "neutral": {"decay": "D+ -> track+ pi0 pi0"},
                "charged": {"decay": "D+ -> heavy- track+ track+"},
            },
            "cuts": {"mass": "1.5 < mass < 2.1"},
        },
        "photon": FINALS["photon"],
    }
    columns = sample("top", cuts={"first": "event < 300"})
    run(events={"all": reference("psi3770-generic")}, particles=lists, samples={"found": columns})
    counts = np.zeros((300, 2), int)
    for number, event in enumerate(records("psi3770-generic", 300)):
        photons = [four(each, 0) for each in event if each["stable"] and each["pdg"] == 22]
        tracks = [each for each in event if each["stable"] and each["charge"]]
        pairs = [
            ({i, j}, photons[i] + photons[j])
            for i, j in combinations(range(len(photons)), 2)
            if 0.1 < mass_of(photons[i], photons[j]) < 0.17
        ]
        for track in tracks:
            for (used, a), (others, b) in combinations(pairs, 2):
                counts[number, 0] += (
                    not used & others and 1.5 < mass_of(four(track, PI), a, b) < 2.1
                )
            for a, b in combinations([t for t in tracks if t["charge"] != track["charge"]], 2):
                counts[number, 1] += 1.5 < mass_of(four(track, K), four(a, PI), four(b, PI)) < 2.1
    table, found = read(run.out / "samples/found.parquet"), np.zeros((300, 2), int)
    np.add.at(found, (table["event"].astype(int), table["mode"].astype(int) - 1), 1)
    assert counts.sum(axis=0).min() > 100
    np.testing.assert_array_equal(found, counts)


def test_overlapping_lists_and_a_decay_that_is_its_own_conjugate_count_once(run, made):
    lists = {
        "fast": {"from": "pion", "cuts": {"p": "p > 0.3"}},
        "two": {"decay": "D+ -> kaon- fast+ pion+", "cuts": {"right": "matched"}},
        "d0": {"decay": "D0 -> pion+ pion-"},
        "rho": {"decay": "rho0 -> pion+ pion-"},
    }
    results = run(
        events={"all": saved("made", made, detector="perfect")},
        particles=FINALS | lists,
        samples={name: sample(name) for name in ("two", "d0", "rho")},
    )
    assert results["two.multiplicity"].value == 1 and results["two.n_events"].value > 2900
    assert results["d0.n_candidates"].value == results["rho.n_candidates"].value == 3000 * 3 * 2


def test_matching_passes_through_resonances_but_not_through_a_k_short(run, made):
    lists = {
        "pi0": PI0S,
        "ks": {"decay": "K(S)0 -> pion+ pion-"},
        "right": {"decay": "D- -> ks pion- pi0"},
        "flat": {"decay": "D- -> pion+ pion- pion- pi0"},
        "short": {"decay": "D- -> ks pion-"},
    }
    results = run(
        events={"all": saved("made", made, detector="perfect")},
        particles=FINALS | lists,
        samples={n: sample(n, ["crossfeed"]) for n in ("right", "flat", "short")},
    )
    assert [results[f"{n}.n_matched"].value for n in ("right", "flat", "short")] == [3000, 0, 0]
    right, flat = (read(run.out / f"samples/{name}.parquet") for name in ("right", "flat"))
    assert (right["_crossfeed"] == 1 - right["matched"]).all() and not flat["_crossfeed"].any()


def test_the_efficiency_is_that_of_the_tracks_multiplied(run, made):
    detector = {"preset": "besiii", "track_cos": [-1, 1], "track_pt": 0, "track_efficiency": 0.8}
    lists = {"pion": {"particle": "pi+"}, "kaon": {"particle": "K+"}, "d": CHARM}
    results = run(
        events={"all": saved("made", made, detector=detector)},
        particles=lists,
        samples={"found": sample("d"), "every": sample("d", generated=True)},
        measurements={"produced": "found.n_matched / found.efficiency"},
    )
    found = results["found.efficiency"]
    assert found.syst["found.efficiency"] == pytest.approx(np.sqrt(0.512 * 0.488 / 3000), rel=0.01)
    assert found.value == pytest.approx(0.8**3, abs=4 * found.syst["found.efficiency"])
    assert results["every.n_candidates"].value == 3000 == pytest.approx(results["produced"].value)
    assert cut_flow(results, "found", "d")["generated"] == 3000


def test_the_ratio_of_two_efficiencies_of_the_same_decays_has_the_binomial_error(run, made):
    detector = {"preset": "besiii", "track_cos": [-1, 1], "track_pt": 0, "track_efficiency": 0.8}
    results = run(
        events={"all": saved("made", made, detector=detector)},
        particles={"pion": {"particle": "pi+"}, "kaon": {"particle": "K+"}, "d": CHARM},
        samples={"loose": sample("d"), "tight": sample("d", cuts={"most": "event % 5 > 0"})},
        measurements={
            "ratio": "tight.efficiency / loose.efficiency",
            "counted": "tight.n_matched / loose.n_matched",
        },
    )
    share = results["ratio"].value
    error = np.sqrt(share * (1 - share) / results["loose.n_matched"].value)
    assert np.hypot(*results["ratio"].syst.values()) == pytest.approx(error, rel=0.05)
    assert results["counted"].stat == pytest.approx(error, rel=0.01)


def test_beam_variables_have_their_textbook_values_with_boosted_beams(run, made):
    beta, moved = 0.4, dict(made)
    gamma = 1 / np.sqrt(1 - beta**2)
    moved["particle_e"] = gamma * (made["particle_e"] + beta * made["particle_pz"])
    moved["particle_pz"] = gamma * (made["particle_pz"] + beta * made["particle_e"])
    beam = {"mass": 3.773, "momentum": [0, 0, gamma * beta * 3.773]}
    names = ["mbc", "m_es", "delta_e", "recoil_mass"]
    run(
        events={"all": saved("moved", moved, detector="perfect", beam=beam)},
        particles=FINALS | {"d": CHARM},
        samples={"found": sample("d", names, cuts={"right": "matched"})},
    )
    table = read(run.out / "samples/found.parquet")
    for name, value in zip(names, (1.86966, 1.86966, 0, 1.86966), strict=True):
        np.testing.assert_allclose(table[f"_{name}"], value, atol=1e-8)


def test_a_veto_under_another_mass_removes_the_resonance(run, made):
    veto = "abs(mass(with_mass(track1, 0.493677) + track2) - 0.896) > 1e-6"
    lists = {
        "track": {"particle": "pi+"},
        "pair": {"decay": "rho0 -> track- track+", "cuts": {"veto": veto}},
    }
    results = run(
        events={"all": saved("made", made, detector="perfect")},
        particles=lists,
        samples={"found": sample("pair")},
    )
    before, after = (each["candidates"] for each in cut_flow(results, "found", "pair")["cutflow"])
    assert (before, before - after) == (3000 * 9, 3000)


def test_results_depend_neither_on_files_nor_on_batches_nor_on_workers(run, made, monkeypatch):
    def found(events, **options):
        lists = FINALS | {"d": CHARM | {"best": {"per": "charge"}}}
        sections = {
            "events": {"all": events},
            "particles": lists,
            "samples": {"s": sample("d", ["mass"])},
        }
        zemach.run({"zemach": 1, **sections}, "out", report=False, **options)
        return read("out/samples/s.parquet")["_mass"].tolist()

    whole = found(saved("made", made, detector="besiii"), workers=1)
    for name, part in (("a", slice(1234)), ("b", slice(1234, None))):
        saved(name, {key: column[part] for key, column in made.items()})
    monkeypatch.setattr(combination, "_BATCH", 50)
    events = saved("made", made, detector="besiii") | {"file": ["a.parquet", "b.parquet"]}
    assert found(events, workers=2) == whole and len(whole) > 1000


def test_the_best_candidate_goes_by_each_key_in_turn_and_then_by_chance(run):
    rng = np.random.default_rng(1)
    event, a, b = (
        np.repeat(np.arange(2000.0), 4),
        rng.integers(2, size=8000) + 0.0,
        rng.random(8000),
    )
    rows = write("rows", event=event, a=a, b=b, place=np.tile(np.arange(4.0), 2000))
    samples = {
        "ranked": rows | {"best": {"per": "event", "by": ["a", "-b"]}},
        "random": rows | {"best": {"per": "event"}},
    }
    models = {
        "b": gaussian(free(0.5), free(0.3), "b"),
        "place": gaussian(free(1), free(1), "place"),
    }
    fits = {"x": {"data": "ranked", "model": "b"}, "y": {"data": "random", "model": "place"}}
    results = run(samples=samples, models=models, fits=fits)
    best = [min(zip(a[i : i + 4], -b[i : i + 4], strict=True))[1] for i in range(0, 8000, 4)]
    assert results["x.b.mean"].value == pytest.approx(-np.mean(best), abs=1e-5)
    assert results["y.place.mean"].value == pytest.approx(1.5, abs=0.1)
    assert results.samples["ranked"]["cutflow"] == [
        {"name": "(best)", "events": 2000, "multiplicity": 4}
    ]


def test_a_lists_window_is_part_of_a_fits_region(run, made):
    def width(cuts):
        return run(
            events={"all": saved("made", made, detector="besiii")},
            particles=FINALS | {"d": CHARM | {"cuts": cuts}},
            samples={"found": sample("d", cuts={"right": "matched"})},
            models={"peak": gaussian(free(1.87), free(0.005), "mass")},
            fits={"fit": {"data": "found", "model": "peak"}},
        )["fit.peak.sigma"]

    whole, narrow = width({}), width({"window": "abs(mass - 1.87) < 0.007"})
    assert narrow.stat > 2 * whole.stat and abs(narrow.value - whole.value) < 3 * narrow.stat


def test_an_experiments_own_tracks_need_no_detector_and_bring_their_columns(run):
    tracks = {"charge": [[1, -1, 1], []], "px": [[0.2, -0.2, 0.3], []], "quality": [[9, 9, 1], []]}
    tracks |= {"py": [[0.0] * 3, []], "pz": [[0.0] * 3, []]}
    events = saved("own", {f"track_{k}": ak.Array(v) for k, v in tracks.items()} | {"run": [7, 8]})
    lists = {
        "pion": {"particle": "pi+", "cuts": {"good": "quality > 5"}},
        "ks": {"decay": "K(S)0 -> pion+ pion-"},
    }
    sections = {
        "events": {"all": events},
        "samples": {"found": sample("ks", ["mass", "event.run"])},
    }
    run(particles=lists, **sections)
    table = read(run.out / "samples/found.parquet")
    assert table["_mass"] == pytest.approx([2 * np.hypot(0.2, PI)]) and table["_event_run"] == [7]
    lists["ks"]["fits"] = {"fit": {"mass": "self"}}
    with pytest.raises(zemach.InputError, match=r"this fit needs 'track_cov_px_px'"):
        run(particles=lists, **sections)


def test_an_event_with_absurd_combinatorics_meets_the_limit(refusal):
    showers = {
        f"shower_{key}": ak.Array([[1.0] * 3, [1.0] * 300]) for key in ("energy", "theta", "phi")
    }
    lists = {"photon": FINALS["photon"], "eta": {"decay": "eta -> photon photon photon"}}
    message = refusal(
        events={"all": saved("busy", showers)}, particles=lists, samples={"s": sample("eta")}
    )
    assert "event 1 has 4,455,100 combinations, and the limit is 1,000,000" in message


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({"decay": "D+ -> kaon+ pion+ pion+"}, "charge is not conserved"),
        ({"decay": "D+ -> kaon pion+ pion+"}, "write 'kaon+' or 'kaon-'"),
        ({"decay": "D+ -> kaons- pion+ pion+"}, "Did you mean 'kaon'?"),
        ({"decay": "D+ -> top+ photon"}, "made from itself"),
        (CHARM | {"cuts": {"a": "pion.p > 0"}}, "Did you mean 'pion2.p'?"),
        (CHARM | {"cuts": {"a": "r2 < 0.3"}}, "rest of the event"),
        (CHARM | {"cuts": {"a": "kaon"}}, "four-vector"),
        (CHARM | {"define": {"mass": "p"}}, "has a meaning here already"),
        (CHARM | {"fits": {"f": {"mass": "kaon"}}}, "no particle that decays is called 'kaon'"),
        (CHARM | {"updated_by": "f"}, "no such fit"),
        (
            {"decay": "D+ -> ks pion+", "fits": {"f": {"vertex": "self"}}},
            "'ks' flies before it decays",
        ),
        (
            {
                "decay": "D+ -> pion+ photon",
                "fits": {"f": {"vertex": "self"}},
                "updated_by": "f",
                "cuts": {"a": "f.chi2 < 9"},
            },
            "no two tracks",
        ),
        ({"particle": "pi0"}, "neither a track nor a shower"),
    ],
)
def test_a_faulty_list_is_refused_with_its_cause(refusal, made, top, expected):
    lists = FINALS | {"ks": {"decay": "K(S)0 -> pion+ pion-"}, "top": top}
    events = saved("made", {key: column[:20] for key, column in made.items()}, detector="perfect")
    message = refusal(events={"all": events}, particles=lists, samples={"s": sample("top")})
    assert expected in message and message.startswith("particles.top")


def test_a_wrong_beam_is_noticed(refusal, made):
    events = saved("made", made, detector="perfect", beam={"mass": 3.77, "momentum": [0, 0, 1]})
    message = refusal(events={"all": events}, particles=FINALS, samples={"s": sample("pion")})
    assert "events.all.beam: the generated events have a mass of 3.7730 GeV" in message
