"""Event shapes, classifiers and optimised cuts."""

from itertools import combinations, product

import numpy as np
import pytest
from helpers import needs_shared, read, write
from scipy import special, stats
from whole_events import reference, sample

from zemach.physics import eventshapes


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 10])
@pytest.mark.parametrize("flat", [False, True])
def test_thrust_agrees_with_trying_every_split(size, flat):
    momenta = np.random.default_rng(size).normal(size=(200, size, 3)) * [1, 1, not flat]
    sums = np.array(list(product((1, -1), repeat=size))) @ momenta
    best = sums[np.arange(200), np.linalg.norm(sums, axis=2).argmax(axis=1)]
    thrust, axis = eventshapes.thrust(momenta)
    np.testing.assert_allclose(
        thrust, np.linalg.norm(best, axis=1) / np.linalg.norm(momenta, axis=2).sum(1)
    )
    np.testing.assert_allclose(np.abs((axis * best).sum(axis=1)), np.linalg.norm(best, axis=1))


def test_two_jets_and_a_sphere_have_their_known_shapes():
    jets, sphere = np.array([[[0, 0, 1.0], [0, 0, -1]]]), np.vstack([np.eye(3), -np.eye(3)])[None]
    assert np.ravel(eventshapes.fox_wolfram(jets)) == pytest.approx([0, 1, 0, 1])
    assert np.ravel(eventshapes.fox_wolfram(sphere))[:3] == pytest.approx([0, 0, 0], abs=1e-12)
    assert np.ravel([eventshapes.sphericity(each) for each in (jets, sphere)]) == pytest.approx(
        [0, 0, 1, 0.5]
    )
    tilted = np.array([[[np.sin(0.3), 0, np.cos(0.3)], [0, 2, 0], [0, 0, -3]]])
    assert np.ravel(eventshapes.cleo_cones(tilted, np.array([[0, 0, 1.0]]))) == pytest.approx(
        [3, 1, 0, 0, 0, 0, 0, 0, 2]
    )


def test_the_modified_moments_agree_with_plain_sums():
    rng = np.random.default_rng(1)
    own, rest, missing = rng.normal(size=(3, 3)), rng.normal(size=(5, 3)), rng.normal(size=3)
    own_charges, charges = np.array([1, -1, 0]), np.array([1, 0, -1, 1, 0])
    found = eventshapes.modified_moments(
        *(each[None] for each in (own, own_charges, rest, charges, missing)), np.array([5.0])
    )

    def term(order, a, qa, b, qb):
        cos = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
        return (qa * qb) ** (order % 2) * np.linalg.norm(b) * special.eval_legendre(order, cos)

    others = [*zip(rest, charges, [int(q == 0) for q in charges], strict=True), (missing, 0, 2)]
    for name, value in found.items():
        order = int(name[-1])
        if name.startswith("hso"):
            pairs = product(zip(own, own_charges, strict=True), others)
            plain = sum(term(order, *a, *b[:2]) for a, b in pairs if b[2] == int(name[3])) / 10
        else:
            pairs = combinations(others, 2)
            plain = sum(np.linalg.norm(a[0]) * term(order, *a[:2], *b[:2]) for a, b in pairs) / 100
        assert value[0] == pytest.approx(plain), name
    assert len(found) == 16


@needs_shared
def test_r2_and_the_thrust_angle_separate_the_continuum_from_the_signal(run):
    lists = {
        "track": {"particle": "pi+"},
        "photon": {"particle": "gamma"},
        "pi0": {"decay": "pi0 -> photon photon", "cuts": {"mass": "0.12 < mass < 0.15"}},
        "b": {
            "decay": "B+ -> track+ track+ track- pi0",
            "rest": ["track", "photon"],
            "cuts": {"region": "mbc > 5.2 and abs(delta_e) < 0.3"},
            "best": {"by": "-matched"},
        },
    }
    files = {"signal": "upsilon4s-b-to-rho-rho", "jets": "continuum-10580"}
    run(
        events={name: reference(file, "belle2") for name, file in files.items()},
        particles=lists,
        samples={name: sample("b", ["r2", "cos_thrust"], name) for name in files},
    )
    signal, jets = (read(run.out / f"samples/{name}.parquet") for name in files)
    right = signal["matched"] > 0
    assert (signal["_r2"][right, None] < jets["_r2"]).mean() > 0.75
    assert stats.kstest(signal["_cos_thrust"][right], "uniform").pvalue > 1e-3
    assert np.median(jets["_cos_thrust"]) > 0.85


def separated(size=4000, shift=1.0, **classifier):
    rng, samples = np.random.default_rng(1), {}
    for name, centre in (("s", shift), ("b", 0)):
        x, noise = rng.normal(centre, 1, size), rng.normal(size=size)
        columns = {"x": x, "noise": noise, "follows": x + noise, "free": rng.normal(size=size)}
        samples[name] = write(name, **columns)
        samples[f"{name}_scored"] = {"from": name, "classifiers": "bdt"}
    spec = {"signal": "s", "background": "b", "inputs": ["x", "noise"], "trees": 40} | classifier
    return {"samples": samples, "classifiers": {"bdt": spec}}


def share(sample, cut):
    return {
        "samples": {"kept": {"from": sample, "cuts": {"cut": cut}}},
        "measurements": {"share": {"passed": "kept", "total": sample}},
    }


def with_share(sections, *arguments):
    more = share(*arguments)
    return sections | more | {"samples": sections["samples"] | more["samples"]}


def test_the_trees_reach_the_best_possible_separation_and_name_what_matters(run):
    results = run(**separated(observables=["follows", "free"]))
    assert results["bdt.auc"].value == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=0.015)
    record = results.to_dict()["classifiers"]["bdt"]
    assert record["importances"]["x"] > 0.9
    assert len(results.warnings) == 2 and all("'follows'" in each for each in results.warnings)


def test_no_event_is_scored_by_a_tree_that_saw_it(run):
    """Deep trees learn these identical samples by heart, and must still tell nothing."""
    sections = separated(2000, shift=0, depth=10, trees=200, learning_rate=0.5)
    results = run(**with_share(sections, "s_scored", "bdt > 0.5"))
    assert results["bdt.training_auc"].value > 0.9 and results["bdt.signal.p_value"].value < 1e-6
    assert results["share"].value == pytest.approx(0.5, abs=0.045)
    assert "overtrained" in results.warnings[0]


def test_the_flattened_score_is_uniform_in_the_signal(run):
    results = run(**with_share(separated(), "s_scored", "bdt_flat > 0.7"))
    assert results["share"].value == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("figure", ["significance", "punzi"])
def test_two_cuts_are_optimised_together_to_the_analytic_best(run, figure):
    rng = np.random.default_rng(2)
    samples = {
        "s": write("s", x=rng.normal(2, 1, 100_000), y=rng.normal(-1, 1, 100_000))
        | {"weight": 0.001},
        "b": write("b", x=rng.normal(0, 1, 400_000), y=rng.normal(0, 1, 400_000))
        | {"weight": 0.01},
        "kept": {"from": "s", "cuts": {"both": "x > best.low and y < best.high"}},
    }
    cuts = {"low": {"above": "x"}, "high": {"below": "y"}}
    results = run(
        samples=samples,
        optimisations={"best": {"signal": "s", "background": "b", "cuts": cuts, "figure": figure}},
    )

    def merit(low, high):
        s, b = (
            100 * stats.norm.sf(low - 2) * stats.norm.cdf(high + 1),
            4000 * stats.norm.sf(low) * stats.norm.cdf(high),
        )
        return s / np.sqrt(s + b) if figure == "significance" else s / 100 / (1.5 + np.sqrt(b))

    best = merit(*np.meshgrid(np.linspace(0, 4, 200), np.linspace(-3, 2, 200))).max()
    assert results["best.figure"].value == pytest.approx(best, rel=0.03)
    assert merit(results["best.low"].value, results["best.high"].value) > 0.99 * best
    assert results.samples["kept"]["sum_of_weights"] == pytest.approx(
        results["best.signal.yield"].value
    )
