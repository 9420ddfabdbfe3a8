"""Any number in a file can be the result of another step, which is not known at first."""

import copy
import pickle
from pathlib import Path

import pytest
from helpers import constant, flat_like, generated, kkpi, needs_pythia, term

import zemach
from zemach import examples
from zemach.api.commands import planned
from zemach.config.loading import document_of, read_document
from zemach.parameters.unknown import NotKnownYetError, Unknown, certainly, is_known


def test_a_comparison_with_an_unknown_number_is_undecided_whichever_way_it_is_written():
    x = pickle.loads(pickle.dumps(abs(1 - 2 * Unknown()) ** 2))
    assert not is_known(x)
    assert not certainly(lambda: x < 0 or x > 1) and not certainly(lambda: not 0 <= x <= 1)
    with pytest.raises(NotKnownYetError):
        max(x, 0)


def numbers_in(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(item, (*path, key))
    elif type(value) in (int, float):
        yield path


def refusal_with(data, path, section):
    """Move one number into a section, and return the refusal of that file, if there is one."""
    holder = data = copy.deepcopy(data)
    for key in path[:-1]:
        holder = holder[key]
    data.setdefault(section, {})["moved_here"], holder[path[-1]] = holder[path[-1]], "moved_here"
    try:
        planned(document_of(data))
    except zemach.InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    "name",
    [
        "quickstart",
        pytest.param("babar-selection", marks=needs_pythia),
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("besiii", "belle2")),
    ],
)
def test_whatever_can_be_a_parameter_can_be_a_measurement(name):
    data = read_document(Path(examples.__file__).parent / f"{name}.yaml").data
    for slow in ("alternatives", "toys", "systematics", "report"):
        data.pop(slow, None)
    # One number stands for all that have the same section and the same last keys.
    paths = {(p[0], *[k for k in p[2:] if isinstance(k, str)][-1:]): p for p in numbers_in(data)}
    own = [p for p in paths.values() if len(p) > 1 and p[0] != "measurements"]
    usable = [p for p in own if not refusal_with(data, p, "parameters")]
    assert len(usable) >= 5
    assert {p: cause for p in usable if (cause := refusal_with(data, p, "measurements"))} == {}


def test_two_dalitz_models_share_a_plot_while_a_mass_of_one_is_not_known(run):
    model = kkpi(phi=constant(), flat=term((1, 2), 0, 1.0, 0.1))
    other = flat_like(model) | {"masses": ["parent", *model["masses"][1:]]}
    results = run(
        measurements={"parent": model["masses"][0]},
        models={"one": model, "other": other},
        samples={"data": generated(["one", "other"], 10)},
    )
    assert results.samples["data"]["events"] == 10


def test_a_check_that_had_to_wait_is_made_when_the_number_is_known(refusal):
    peak = {"type": "gaussian", "of": "m", "mean": 0, "sigma": "width"}
    assert "must be above 0, but is -1" in refusal(
        measurements={"width": -1},
        models={"peak": peak},
        samples={"data": {"generate": {"model": "peak", "events": 10}}},
    )
