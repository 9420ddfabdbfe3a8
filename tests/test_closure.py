"""What must hold wherever features meet, for each pair of them and for each kind of model.

A seeded choice of the cases runs with the other tests, and the rest under `-m slow`.
"""

import re
from itertools import combinations
from pathlib import Path

import closure
import numpy as np
import pytest
from closure import COMPONENTS, FEATURES, NARROWER, TIGHTER, Case
from closure_models import ELSEWHERE, KINDS, LONG
from helpers import read, write

import zemach
from zemach.config.kinds import all_models
from zemach.parameters.specs import by_tag

#: Pairs that are refused, with the words that the message must have. A Dalitz plot counts as one.
REFUSED = {
    ("charges", "binned"): "unbinned",
    ("exclude", "sweights"): "'exclude'",
    ("binned", "plot"): "bins",
    ("binned", "dt"): "bins",
    ("charges", "flavours"): "both flavours",
}
PAIRS = [("gaussian", pair) for pair in combinations(FEATURES, 2)]
MODELS = [(kind, (f,)) for kind in KINDS for f in FEATURES if kind != "gaussian"]
MODELS = [(kind, fs) for kind, fs in MODELS if fs != ("templates",) or KINDS[kind].role != "plot"]


def refusal_of(kind, features):
    present = {*features, *["plot"] * ("accepted" in features or KINDS[kind].role == "plot")}
    models = KINDS[kind].models
    present |= {"dt"} if "other_time" in models else set()
    present |= {"flavours"} if models.keys() & {"tagger", "d0"} else set()
    return next((words for pair, words in REFUSED.items() if present >= set(pair)), None)


def cases(given, quick, seed):
    """The cases that are not refused. A seeded choice of `quick` of them is not marked slow.

    The kinds that take long come last in each list, and none of them is chosen.
    """
    given = [case for case in given if not refusal_of(*case)]
    chosen = np.random.default_rng(seed).permutation(sum(k not in LONG for k, _ in given))[:quick]
    return [
        pytest.param(k, fs, id="-".join([k, *fs]), marks=[pytest.mark.slow] * (i not in chosen))
        for i, (k, fs) in enumerate(given)
    ]


def unexpected_warnings(results):
    """The data reach beyond the range, the alternative has other events, and the peak floats."""
    expected = ("have no sWeight", "its NLL cannot be compared", "significance is a local one")
    return [text for text in results.warnings if not any(words in text for words in expected)]


def test_each_kind_of_model_is_in_the_suite():
    assert set(by_tag("type", all_models())) == {k for k in (*KINDS, *ELSEWHERE) if " " not in k}


@pytest.mark.parametrize(("kind", "features"), [c for c in PAIRS + MODELS if refusal_of(*c)])
def test_features_that_do_not_go_together_are_refused_by_name(kind, features):
    case = Case(features, kind, size=500)
    case.experiment(0)
    with pytest.raises(zemach.InputError, match=refusal_of(kind, features)):
        closure.run(case.sections, "out")


@pytest.mark.parametrize(("kind", "features"), cases(PAIRS, 16, 1) + cases(MODELS, 12, 2))
def test_a_large_sample_gives_back_the_truth_and_its_parts_add_up(kind, features):
    # An accepted sample must be much larger than the data, and even more so in four bodies.
    size = (1500 if kind == "cascade" else 5000) if "accepted" in features else 20_000
    case = Case(features, kind, size=size)
    events = case.experiment(0)
    results = closure.run(case.sections, "out")
    assert results.ok and not unexpected_warnings(results)
    pulls = {n: (results[n].value - truth) / results[n].stat for n, truth in case.truths.items()}
    assert max(map(abs, pulls.values())) < 4, pulls
    assert_sizes_add_up(case, results, events)
    if "limits" in features:  # Far from zero, a limit lies 1.645 errors above the value.
        signal = results[case.signal]
        error = np.linalg.norm([signal.stat, *signal.syst.values()])
        assert (results["limit.upper"].value - signal.value) / error == pytest.approx(
            1.645, rel=0.02
        )
        assert results["limit.significance"].value > 10
    if "alternatives" in features:
        alone = {key: case.sections[key] for key in ("samples", "models", "fits")}
        direct = closure.run(alone, "direct", TIGHTER)
        for name in (name for name in case.truths if name.startswith("fit.")):
            own, expected = results[f"tighter{name[3:]}"], direct[name]
            assert own.value == pytest.approx(expected.value, abs=0.01 * expected.stat)
            assert own.stat == pytest.approx(expected.stat, rel=0.01)
    if "systematics" in features:
        direct = closure.run(case.sections | {"systematics": {}, "limits": {}}, "direct", NARROWER)
        for name in case.truths:
            shift, own = abs(direct[name].value - results[name].value), results[name]
            assert own.syst.get("range", 0) == pytest.approx(shift, abs=0.01 * own.stat), name


def assert_sizes_add_up(case, results, events):
    """A fit's yields add up to its events, and its sWeights to its yields."""
    totals = dict.fromkeys(COMPONENTS, 0.0)
    for label in case.categories:
        counted = events["w"][case.in_region(events, label)].sum()
        prefix = f"fit.{label}".rstrip(".")
        fractions = [results[f"{prefix}.{name}.fraction"].value for name in COMPONENTS]
        assert sum(fractions) == pytest.approx(1)
        if "fractions" not in case.features:
            yields = [results[f"{prefix}.{name}.yield"].value for name in COMPONENTS]
            assert np.divide(yields, sum(yields)) == pytest.approx(fractions)
            # Shared asymmetries, and yields in excluded boxes, are not counted but fitted.
            loose = "exclude" in case.features or {"charges", "categories"} <= case.features
            assert sum(yields) == pytest.approx(counted, rel=0.05 if loose else 1e-5)
            totals = {name: totals[name] + n for name, n in zip(COMPONENTS, yields, strict=True)}
            counted = sum(yields)
        if "sweights" in case.features:
            summed = results.samples[f"pure{label}"]["sum_of_weights"]
            assert summed == pytest.approx(fractions[0] * counted, rel=1e-6)
    if not case.features & {"fractions", "categories"}:
        assert [results[f"fit.{n}.yield"].value for n in totals] == pytest.approx(
            [*totals.values()]
        )


ENSEMBLES = [(k, fs) for k, fs in PAIRS if not {"toys", "systematics", "limits"} & set(fs)]


@pytest.mark.parametrize(("kind", "features"), cases(ENSEMBLES, 0, 3))
def test_errors_match_the_spread_of_repeated_experiments(kind, features):
    case, rows = Case(features, kind, size=1000), []
    for seed in range(count := 120):
        case.experiment(seed)
        results = closure.run(case.sections, "out")
        assert results.ok
        rows.append([(results[n].value - t) / results[n].stat for n, t in case.truths.items()])
    widths = dict(zip(case.truths, np.std(rows, axis=0).tolist(), strict=True))
    means = dict(zip(case.truths, np.mean(rows, axis=0).tolist(), strict=True))
    assert max(abs(width - 1) for width in widths.values()) < 4 / np.sqrt(2 * count), widths
    # All experiments share the fluctuations of the population, which reach a tenth of the error of
    # a window's yield, and those of the accepted sample.
    allowed = 4 * np.sqrt(1 / count + 0.1**2 + ("accepted" in features) / 15)
    assert max(map(abs, means.values())) < allowed, means


@pytest.mark.parametrize(
    ("kind", "features"), cases([c for c in PAIRS + MODELS if "toys" in c[1]], 3, 4)
)
def test_toys_have_unit_pulls(kind, features):
    case = Case(features, kind, size=1000, toys=(count := 150))
    case.experiment(0)
    results = closure.run(case.sections, "out")
    assert not unexpected_warnings(results)
    found = {name: results[name].value for name in results if ".pull_" in name}
    assert f"toys{case.signal[3:]}.pull_mean" in found
    for name, value in found.items():
        ideal, error = (0, count**-0.5) if name.endswith("mean") else (1, (2 * count) ** -0.5)
        assert value == pytest.approx(ideal, abs=4 * error), name


def edits(entry, path=()):
    """Yield a patch for each number of an analysis, those in its texts too, that changes it."""
    if isinstance(entry, dict | list):
        for key, value in entry.items() if isinstance(entry, dict) else enumerate(entry, 1):
            yield from edits(value, (*path, str(key)))
    elif isinstance(entry, str) and (found := re.search(r"\d\.\d+", entry)):
        yield {".".join(path): entry.replace(found[0], f"{float(found[0]) * 1.002:.9f}", 1)}
    elif type(entry) in (int, float):
        yield {".".join(path): entry + 1 if isinstance(entry, int) else entry * 1.002}


def outcome(sections, out, patch):
    try:
        found = closure.run(sections, out, patch).to_dict()
    except zemach.InputError as error:
        return str(error)
    files = {p.relative_to(out): p.read_bytes() for p in Path(out).glob("[!.]*/*.parquet")}
    return found, files


@pytest.mark.parametrize(("kind", "features"), cases(PAIRS, 3, 5) + cases(MODELS[::5], 1, 6))
def test_a_used_folder_equals_a_fresh_one_after_any_edit(kind, features):
    case = Case(features, kind, size=500, toys=3)
    case.experiment(0)
    closure.run(case.sections, "used")
    possible = [*edits(case.sections), {"seed": 5}, *map(str, Path().glob("*.parquet"))]
    rng = np.random.default_rng(list("".join([kind, *features]).encode()))
    for index in rng.permutation(len(possible))[:5]:
        if isinstance(patch := possible[index], str):
            file, patch = patch, None
            write(Path(file).stem, **{name: column[:-3] for name, column in read(file).items()})
        fresh = outcome(case.sections, f"fresh{index}", patch)
        assert outcome(case.sections, "used", patch) == fresh, possible[index]


def numbers(item):
    if isinstance(item, dict | list):
        parts = item.values() if isinstance(item, dict) else item
        return [number for part in parts for number in numbers(part)]
    return [item] if type(item) in (int, float) and item else []


@pytest.mark.parametrize(("kind", "features"), cases(PAIRS, 8, 7) + cases(MODELS[::7], 2, 8))
def test_no_blinded_value_can_be_worked_out(kind, features):
    case = Case(features, kind, size=1000, toys=20)
    events = case.experiment(0)
    truth = closure.run(case.sections, "out")
    secret, error = truth[case.signal].value, truth[case.signal].stat
    blind = {"phrase": "two herons", "results": {case.signal: 20 * error}}
    shown = closure.run(case.sections | {"blind": blind}, "out")
    assert abs(shown[case.signal].value - secret) > 0.1 * error

    # No number is the secret, the offset or the count of events, and no two numbers make one.
    x = np.unique(np.abs(numbers(shown.to_dict() | {"provenance": {}})))
    a, b = x[:, None], x[None, :]
    made = np.abs(np.concatenate([x, *(each.ravel() for each in (a + b, a - b, a * b, a / b))]))
    assert not np.isclose(made, secret, rtol=2e-7, atol=0).any()
    label = next(iter(case.categories))
    assert events["w"][case.in_region(events, label)].sum() not in x

    # With half the signal, nothing that is shown moves by many of its errors.
    kept = (events["component"] > 0) | (np.arange(len(events["m"])) % 2 == 0)
    kept |= ~case.in_region(events, label) & ("categories" in features)
    write("data", **{name: column[kept] for name, column in events.items()})
    fewer = closure.run(case.sections | {"blind": blind}, "out")
    for name in set(fewer) & set(shown) - set(shown.to_dict()["blind"]["results"]):
        if fewer[name].stat and shown[name].stat:
            error = np.hypot(fewer[name].stat, shown[name].stat)
            assert abs(fewer[name].value - shown[name].value) < 4.5 * error, name
