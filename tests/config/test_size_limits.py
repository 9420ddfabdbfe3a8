"""Past a limit, a file is refused at once. Well inside, it works."""

from pathlib import Path

import pytest
from helpers import free, gaussian, generated, mass_fit, write

import zemach


def refused(text):
    Path("a.yaml").write_text(f"zemach: 1\n{text}")
    with pytest.raises(zemach.InputError) as caught:
        zemach.run("a.yaml", report=False)
    assert len(str(caught.value)) < 600
    return str(caught.value)


def doubling(count, first="1"):
    return {"x0": first} | {f"x{i + 1}": f"x{i} + x{i}" for i in range(count)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# " + "x" * 10**6, "over 1 MB"),
        ("title: " + "[" * 5000, "more than 40 deep"),
        (
            "a0: &a0 1\n"
            + "".join(f"a{i + 1}: &a{i + 1} {'[' * 30}*a{i}{']' * 30}\n" for i in range(99)),
            "more than 40 deep",
        ),
        ("measurements: {x: " + "1 + " * 6000 + "1}", "20,000 characters"),
        ("measurements: {x: '" + "(" * 2000 + "1" + ")" * 2000 + "'}", "over 150 operations"),
        ("measurements: {x: '" + "0 < (" * 45 + "1" + ") < 2" * 45 + "'}", "50,000 terms"),
    ],
    ids=["size", "nesting", "nesting by aliases", "length", "brackets", "shared comparisons"],
)
def test_a_file_past_a_limit_is_refused_with_the_limit(text, cause):
    assert cause in refused(text)


def test_includes_may_go_ten_deep_and_no_deeper():
    for index in range(1, 12):
        more = f"include: {index + 1}.yaml" if index < 11 else "parameters: {p: 3}"
        Path(f"{index}.yaml").write_text(f"zemach: 1\n{more}\n")
    assert "10 deep" in refused("include: 1.yaml")
    Path("a.yaml").write_text("zemach: 1\ninclude: 2.yaml\nmeasurements: {x: p}")
    assert zemach.run("a.yaml", report=False)["x"].value == 3


def test_a_mapping_that_holds_itself_is_refused(refusal):
    circle = {}
    circle["again"] = circle
    assert "holds itself" in refusal(parameters=circle)


def test_definitions_that_double_at_each_step_are_refused_before_they_fill_the_memory(refusal):
    assert "50,000 terms" in refusal(parameters=doubling(39), measurements={"y": "x39"})
    sections = mass_fit()
    sections["samples"]["data"] |= {"define": doubling(39, "m"), "cuts": {"c": "x39 > 0"}}
    assert "50,000 terms" in refusal(**sections)


def test_a_parameter_that_doubles_forty_times_is_worked_out_once(run):
    sections = mass_fit() | {"parameters": doubling(39)}
    sections["models"]["peak"]["sigma"] = f"x39 * {0.008 / 2**39}"
    assert run(**sections)["mass.peak.sigma"].value == pytest.approx(0.008)


def chains(count):
    return {
        "parameters": {"p0": 1} | {f"p{i + 1}": f"p{i} + 1" for i in range(count)},
        "samples": {"s0": write("x", m=[1.0, 2.0])}
        | {f"s{i + 1}": {"from": f"s{i}"} for i in reversed(range(count))},
        "measurements": {f"m{i + 1}": f"m{i} + 1" for i in reversed(range(count))}
        | {"m0": f"p{count}"},
    }


def test_chains_of_forty_definitions_work_and_very_long_ones_are_refused(run, refusal):
    assert run(**chains(40))["m40"].value == 81
    assert "too long a chain" in refusal(**chains(600))


def test_the_largest_of_thousands_of_values_is_no_deep_expression(run):
    assert run(measurements={"x": f"max({', '.join(map(str, range(3000)))})"})["x"].value == 2999


@pytest.mark.parametrize(
    ("patch", "limit"),
    [
        ({"samples.data": generated("peak", 10**9, ranges={"m": [1, 2]})}, "100,000,000"),
        ({"fits.mass.bins": {"m": 10**9}}, "1000"),
        ({"fits.mass.starts": 10**9}, "100000"),
        ({"toys": {"t": {"fit": "mass", "count": 10**9}}}, "1000000"),
        (
            {"models.slope": {"type": "histogram", "of": "m", "sample": "data", "bins": 10**9}},
            "1000",
        ),
    ],
)
def test_counts_past_their_limits_are_refused(refusal, patch, limit):
    assert limit.replace(",", "") in refusal(patch, **mass_fit()).replace(",", "")


def test_yields_that_ask_for_too_many_events_are_refused(refusal):
    models = {
        "peak": gaussian(0, 1),
        "all": {"type": "sum", "components": {"a": {"model": "peak", "yield": free(1e15)}}},
    }
    assert "100,000,000" in refusal(models=models, samples={"s": {"generate": {"model": "all"}}})
