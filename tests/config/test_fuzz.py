"""Whatever a file holds: a result or one message, no code run, and nothing written elsewhere.

For a longer hunt, with new random cases: ZEMACH_FUZZ=5000 pytest tests/config/test_fuzz.py
"""

import copy
import json
import os
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from flavours import kspipi
from fuzz_seeds import fitted, seeds
from helpers import free, gaussian, generated, kpipi, mass_fit, peak_on_slope, write
from hypothesis import HealthCheck, Phase, assume, example, given, settings
from hypothesis import strategies as st
from searches import masses, search

import zemach
from zemach import examples
from zemach.api import commands
from zemach.config import yaml
from zemach.config.loading import document_of, read_document
from zemach.expressions.complex_numbers import real_valued
from zemach.expressions.evaluation import FourVector, evaluate
from zemach.expressions.functions import FUNCTIONS
from zemach.expressions.parsing import parse

HUNT = int(os.environ.get("ZEMACH_FUZZ", 0))
EXAMPLES = Path(examples.__file__).parent


def cases(count):
    return settings(
        max_examples=HUNT * count // 100 or count,
        derandomize=not HUNT,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        phases=[Phase.explicit, Phase.generate],
    )


class Escaped(BaseException):
    pass


_watched = []


def _audit(event, arguments):
    if not _watched:
        return
    if event in (
        "os.system",
        "subprocess.Popen",
        "os.exec",
        "socket.connect",
        "socket.getaddrinfo",
    ):
        raise Escaped(event)
    writes = event == "open" and isinstance(arguments[0], str) and arguments[2] & os.O_CREAT
    if writes or event == "os.mkdir":
        path = Path(os.fsdecode(arguments[0])).resolve()
        if not path.is_relative_to(_watched[0]) and "__pycache__" not in path.parts:
            raise Escaped(f"{event} {path}")


sys.addaudithook(_audit)


@contextmanager
def guarded():
    """Gives an output folder. The alarm is far beyond any case's time, and catches only a hang."""

    def hung(*_):
        raise Escaped("it hangs")

    before = signal.signal(signal.SIGALRM, hung)
    with TemporaryDirectory() as folder:
        _watched.append(out := Path(folder).resolve() / "out")
        signal.alarm(120)
        try:
            yield out
        except zemach.InputError as error:
            assert str(error).strip()
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, before)
            _watched.clear()


WORDS = [*FUNCTIONS, *"+-*/%()(),,<>!^&|[].`'\"", "**", "==", "&&", "not", "and", "+-", "x", "v"]
WORDS += [
    "0",
    "1",
    "1e999",
    ".5",
    "9" * 400,
    "__import__",
    "os.system",
    "lambda",
    "TMath::Abs",
    "−",
]
WORDS += ["i", "//", "length", "x[0]", "2", "9007199254740993", "true", "fs"]


@cases(1000)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join) | st.text(max_size=20))
@example("__import__('os').system('true')")
def test_any_text_is_an_expression_or_is_refused(text):
    columns = {"v": FourVector(np.ones((4, 3)))}
    with suppress(zemach.InputError):
        value = evaluate(parse(text), lambda name: columns.get(name, np.arange(3.0)))
        if isinstance(value, FourVector):
            assert value.components.shape == (4, 3)
        else:
            assert np.shape(value) in ((), (3,))


def calls(parts):
    def call(function):
        each = st.tuples(*[parts] * len(FUNCTIONS[function].takes))
        return each.map(lambda arguments: f"{function}({', '.join(arguments)})")

    operations = st.tuples(parts, st.sampled_from([*"+-*/%<", "**", "//", "and"]), parts)
    return st.sampled_from(list(FUNCTIONS)).flatmap(call) | operations.map(
        "({0[0]} {0[1]} {0[2]})".format
    )


@cases(100)
@given(st.recursive(st.sampled_from(["i", "x", "v", "0", "2", "1e308"]), calls, max_leaves=8))
def test_any_formula_with_complex_numbers_is_real_or_is_refused(text):
    columns = {"v": FourVector(np.ones((4, 3))), "x": np.arange(3.0)}
    with suppress(zemach.InputError):
        value = evaluate(real_valued(parse(text)), columns.get)
        assert np.isrealobj(value.components if isinstance(value, FourVector) else value)


MARKS = [*"{}[]:,&*!|>'\"#%@`?-\t\n\r \\\0\x85\u2028\ufeff", "<<: ", "--- ", "&a ", "*a", "? "]
MARKS += [
    "!!python/object/apply:os.system [true]",
    '"\\ud800"',
    '"\\0"',
    '"\\U99999999"',
    "%YAML 9.9",
]


@cases(100)
@given(
    st.lists(st.tuples(st.integers(0, 2400), st.integers(0, 9), st.sampled_from(MARKS)), max_size=3)
)
def test_any_damage_to_a_files_text_is_survived(edits):
    text = (EXAMPLES / "quickstart.yaml").read_text()
    for start, size, mark in edits:
        text = text[:start] + mark + text[start + size :]
    Path("a.yaml").write_bytes(text.encode())
    with guarded():
        commands.planned(read_document(Path("a.yaml")))


@cases(200)
@given(st.lists(st.sampled_from([*MARKS, "a", "1", ": ", "- "]), max_size=12).map("".join))
def test_any_text_is_yaml_or_is_refused(text):
    with suppress(zemach.InputError):
        data, _ = yaml.load(text, "a.yaml")
        assert repr(data).encode() and yaml.dump(data).encode()


ODD = [
    0,
    -1,
    1,
    2,
    0.5,
    1e-300,
    1e300,
    -1e300,
    10**9,
    10**30,
    True,
    None,
    [],
    {},
    [[]],
    [0, 0],
    [1, 2],
]
ODD += [
    "",
    " ",
    "../x",
    "/",
    "*",
    "~none",
    "a\0",
    "x" * 300,
    "1/0",
    "sqrt(-1)",
    "1 +- 0",
    "1 +- 1e300",
]
ODD += ["m", "s12", "data", "peak", "mass.peak.mean", "pi+", "é", free(0), free(1, min=2), {"a": 1}]
ODD += [3, 6, 8, 1.5, "1/2", "-3/2", "1e999999999", "i", "fs", "t", "tag", "a", "fit.a", "gamma"]
ODD += ["narrow", "leptons", "constant", "transverse", [1, 1], [3, 2], ["a", "a"], free(1e300)]
KINDS = ["value", "value", "key", "remove", "copy", "add", "like", "number", "number"]
NUMBERS = [0, -1, 1, 2, 5, 0.5, 1 - 1e-16, 1e-300, 1e-9, 1e9, 1e160, 1e300, -1e300]
CHANGES = st.lists(
    st.tuples(
        st.sampled_from(KINDS),
        st.randoms(use_true_random=True),
        st.sampled_from(ODD),
    ),
    min_size=1,
    max_size=2,
)


def places(piece):
    for key, item in piece.items() if isinstance(piece, dict) else enumerate(piece):
        yield piece, key
        if isinstance(item, dict | list):
            yield from places(item)


SEEDS = seeds()
#: Each key of the seeds with its value, by the keys that stand beside it.
BESIDE = {}
for holder, key in places(SEEDS):
    for neighbour in holder if isinstance(holder, dict) else ():
        BESIDE.setdefault(neighbour, []).append((key, holder[key]))


def changed(data, changes):
    """`add` brings a key that goes with this one elsewhere, and `like` another value of it."""
    data = json.loads(json.dumps(data))  # Unlike a deep copy, this shares no part between places.
    for kind, random, odd in changes:
        (holder, key), (other, donor) = random.choices(list(places(data)), k=2)
        if kind == "number":
            numbers = [(h, k) for h, k in places(data) if isinstance(h[k], int | float)]
            holder, key = random.choice(numbers or [(holder, key)])
            holder[key] = random.choice(NUMBERS)
        elif kind == "key" and isinstance(holder, dict):
            holder[str(odd)] = holder.pop(key)
        elif kind == "remove":
            del holder[key]
        elif kind in ("add", "like") and isinstance(holder, dict) and key in BESIDE:
            new, value = random.choice([x for x in BESIDE[key] if kind == "add" or x[0] == key])
            holder[new] = copy.deepcopy(value)
        else:
            holder[key] = copy.deepcopy(other[donor] if kind == "copy" else odd)
    return data


@pytest.mark.parametrize("name", examples.titles())
def test_any_change_to_an_example_is_planned_or_refused(name):
    data = read_document(EXAMPLES / f"{name}.yaml").data

    @cases(6)
    @given(CHANGES)
    def planned(changes):
        with guarded():
            commands.planned(document_of(changed(data, changes)))

    planned()


@pytest.mark.parametrize("name", SEEDS)
def test_any_change_to_a_cascade_a_flavour_model_or_a_limit_is_planned_or_refused(name):
    write("own", **{f"v{n}_p{axis}": [0.1, 0.2] for n in range(1, 5) for axis in "xyz"})
    commands.planned(document_of(SEEDS[name]))

    @cases(6)
    @given(CHANGES)
    def planned(changes):
        with guarded():
            commands.planned(document_of(changed(SEEDS[name], changes)))

    planned()


@pytest.mark.parametrize(
    ("seed", "path", "value", "cause"),
    [
        ("vectors", "models.a.states.jpsi.into", [0, 2], "the daughters are 1 to 4"),
        ("vectors", "models.a.states.jpsi.into", ["9" * 5000, 2], "there is no state"),
        ("own particles", "models.a.states.v.spin", "1e999999999", "a number like 1 or -3/2"),
        ("baryon", "models.a.polarisation.y", -1e300, "at most 1"),
    ],
    ids=["daughter 0", "daughter of 5000 digits", "spin with an exponent", "huge polarisation"],
)
def test_a_value_far_out_of_range_is_refused_with_its_cause(refusal, seed, path, value, cause):
    assert cause in refusal({path: value}, **SEEDS[seed])


def test_a_tiny_magnitude_is_not_taken_for_a_flat_direction():
    model = kspipi(floating=True)
    model["terms"]["kstar"]["magnitude"] = free(1e-300)
    commands.planned(document_of(fitted({"a": model})))


def test_generating_from_a_model_with_an_infinite_integral_ends(refusal, monkeypatch):
    monkeypatch.setattr("zemach.phasespace.sampling._PATIENCE", 10**5)
    monkeypatch.setattr("zemach.phasespace.sampling._HOPELESS", 1e-3)
    pole = {"type": "expression", "of": "m", "formula": "1 / m**4"}
    data = generated("pole", 100, ranges={"m": [0, 1]})
    assert "data.generate: events cannot be generated: the model seems to be infinite" in refusal(
        models={"pole": pole}, samples={"data": data}
    )


def assert_any_change_runs_or_is_refused(data, count, sizes):
    assert zemach.run(data, "unchanged", report=False, workers=1).ok

    @cases(count)
    @given(CHANGES)
    def ran(changes):
        analysis = changed(data, changes)
        # Thousands of starts or toys are long work that was asked for, and no hang.
        asked = [holder[key] for holder, key in places(analysis) if key in sizes]
        assume(not any(isinstance(number, int) and 20 < number <= 10**6 for number in asked))
        with guarded() as out:
            results = zemach.run(analysis, out, report=False, workers=1)
            assert zemach.load(out) == results

    ran()


def test_any_change_to_a_small_analysis_runs_or_is_refused():
    data = mass_fit(peak_on_slope(1, 200, 100), windows={"w": {"m": [1.85, 1.9]}}, starts=1)
    data["samples"]["data"] |= {"define": {"d": "m - 1.87"}, "cuts": {"c": "m > 1"}, "weight": 1}
    data["samples"] |= {"toy": generated("amplitude", 200), "near": {"from": "toy"}}
    data["models"] |= {
        "amplitude": kpipi(),
        "h": {"type": "histogram", "of": "m", "sample": "data"},
    }
    data["models"]["h"]["bins"] = 5
    data["fits"]["plot"] = {"data": "near", "model": "amplitude", "weights": "parquet"}
    data |= {
        "zemach": 1,
        "seed": 1,
        "title": "t",
        "parameters": {"n": "5 +- 1"},
        "measurements": {"x": "mass.signal.yield / n"},
        "alternatives": {"less": {"fit": "mass", "set": {"models.slope.slope": -3}}},
        "toys": {"t": {"fit": "mass", "count": 2}},
        "systematics": {"r": {"vary": [{"models.slope.slope": -5}], "combine": "max"}},
    }
    assert_any_change_runs_or_is_refused(data, 50, ("starts", "count"))


def test_any_change_to_a_small_search_runs_or_is_refused():
    m = masses(10, 100)
    data = search(m, scan={"of": "peak.mean", "range": [0.4, 0.6], "points": 2, "toys": 0})
    data["samples"] = {
        "data": write("data", m=m, year=np.arange(len(m)) % 2, error=np.linspace(1, 2, len(m))),
        "expected": {
            "generate": {"model": "moved", "events": 50, "asimov": True, "ranges": {"m": [0, 1]}}
        },
    }
    data["parameters"] = {
        "rate": free(5, min=0),
        "k": {"constraint": "0.02 +0.004 -0.002"},
        "off": {"constraint": 100, "distribution": "poisson"},
    }
    data["models"] |= {
        "per_event": gaussian(free(0.5), "k * error"),
        "blur": gaussian(0, 0.02),
        "smeared": {"type": "convolution", "model": "peak", "kernel": "blur"},
        "spline": {"type": "spline", "of": "m", "knots": [0, 0.5, 1], "values": [1, 2, 1]},
        "moved": {
            "type": "interpolation",
            "models": ["flat", "spline"],
            "points": [0, 1],
            "value": free(0.5),
        },
    }
    efficiency = {"constraint": "1 +- 0.1", "distribution": "lognormal"}
    fit = data["fits"]["fit"]
    fit["slices"] = {
        "of": "year",
        "values": {"0": {"parameters": {"e": efficiency}}, "1": {"parameters": {"e": 1}}},
    }
    fit["components"]["signal"] = {"model": "smeared", "yield": "rate * e"}
    fit["components"]["background"]["yield"] = "off / 2"
    fit |= {"intervals": ["rate"], "levels": [0.9]}
    both = {"of": ["per_event.mean", "a.fraction"], "values": [0.5, 0.1], "errors": [0.1, 0.1]}
    data["fits"]["conditional"] = {
        "data": "data",
        "ranges": {"m": [0, 1]},
        "components": {"a": {"model": "per_event", "fraction": free(0.1)}, "b": {"model": "flat"}},
        "constraints": {"both": both | {"correlation": [[1, 0.2], [0.2, 1]]}},
    }
    data["fits"]["asimov"] = {"data": "expected", "model": "moved"}
    data["limits"]["limit"]["of"] = "rate"
    assert_any_change_runs_or_is_refused({"zemach": 1, **data}, 25, ("toys", "points"))
