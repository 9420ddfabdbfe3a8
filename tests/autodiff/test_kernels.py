"""A compiled tape gives what numpy gives."""

import math
import pickle

import numpy as np
import pytest

from zemach.autodiff.jets import Jet, as_jet
from zemach.autodiff.kernels import CompiledTape, Outputs, PackedEvents
from zemach.autodiff.operands import followed
from zemach.autodiff.tape import FUNCTIONS, Tape, UntraceableError

SPECIAL = np.array([0, 1, -1, 0.5, -0.5, 2, -3, np.inf, -np.inf, np.nan])


def compiled(function, x, a=1.0, traced_at=None):
    """The function of each x and one input, and whether the guards hold."""
    tape = Tape()
    with np.errstate(all="ignore"):
        result = tape.symbol(function(tape.column(1), tape.input(traced_at or a)))
    kernel = pickle.loads(pickle.dumps(CompiledTape(tape, Outputs([], [result]))))
    events, rows = PackedEvents([np.ones(len(x)), x]), np.full((1, len(x)), -99.0)
    _, (valid,) = kernel(np.array([[a]]), np.array([[0, len(x)]]), events, rows)
    return rows[0], valid


def test_exp_and_log_lie_within_three_units_of_the_last_place():
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.uniform(-707, 708, 50_001), rng.normal(0, 1e-3, 5000)])
    np.testing.assert_array_max_ulp(compiled(lambda x, _: np.exp(x), x)[0], np.exp(x), 3)
    np.testing.assert_array_max_ulp(
        compiled(lambda x, _: np.log(x), np.exp(x))[0], np.log(np.exp(x)), 3
    )


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_each_function_agrees_with_numpy_also_where_it_is_undefined(name):
    own = getattr(np, name, None) or np.vectorize(getattr(math, name))
    with np.errstate(all="ignore"):
        expected = own(SPECIAL)
    found, _ = compiled(lambda x, _: x.tape.applied(name, x), SPECIAL)
    np.testing.assert_allclose(found, expected, 1e-15)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: np.maximum(x, a) - 2 * np.minimum(a, x),
        lambda x, a: np.sign(x) + np.isnan(x) * 2.0 + np.isfinite(x) * 4.0 + np.isinf(x) * 8.0,
        lambda x, a: np.where((x > a) | ~(x >= -a), 1.0, x) + ((x != a) & (x <= 0)) * 1.0,
        lambda x, a: np.where(x, a, 2.0) + np.where(a > 0, x, 0.0),
        lambda x, a: (x > 0) + (x > 1) + (x > 0) * (x < 2) * 3.0,
        lambda x, a: x**3 + x**-2 + abs(x) ** 1.5 + x**0,
        lambda x, a: abs(x) ** a + a**x,
    ],
)
def test_conditions_and_powers_agree_with_numpy(function):
    with np.errstate(all="ignore"):
        expected = function(SPECIAL, np.float64(0.5))
    np.testing.assert_allclose(compiled(function, SPECIAL, 0.5)[0], expected, 1e-14)


def test_a_branch_on_an_input_holds_only_for_inputs_that_take_it():
    def function(x, a):
        return x if a > 0 else -x

    assert compiled(function, SPECIAL, 2.0, traced_at=1.0)[1]
    assert not compiled(function, SPECIAL, -2.0, traced_at=1.0)[1]


def forgiving(function):
    def guarded(x, a):
        try:
            return function(x, a)
        except Exception:
            return 0 * x

    return guarded


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: x if x > 0 else -x,
        lambda x, a: x - np.mean(x),
        lambda x, a: np.interp(x, [0, 1], [0, 1]),
        lambda x, a: np.asarray(x) * a,
        lambda x, a: math.exp(a) * x,
        lambda x, a: x * np.arange(10),
        lambda x, a: (x + 1j * a).real,
        lambda x, a: a * (x / 10 <= 0.3),
        lambda x, a: a * np.floor(np.log(x)),
        forgiving(lambda x, a: x * float(a)),
        forgiving(lambda x, a: x / x.max()),
        forgiving(lambda x, a: abs(x + 1j * a)),
    ],
)
def test_what_a_loop_could_get_wrong_is_not_traced(function):
    tape = Tape()
    with pytest.raises(UntraceableError):
        followed(function, {"x": tape.column(1), "a": tape.input(1.0)})


def test_updates_in_place_reach_other_names_of_an_array_but_not_of_a_number():
    def function(x, a):
        y, b = x * a, a
        z = y
        z *= 3
        b += 1
        return y * a * b

    x = np.arange(3.0)
    found = as_jet(followed(function, {"x": x, "a": Jet.variable(2.0, 0)}))
    np.testing.assert_allclose(found.value, function(x, np.float64(2)))
    np.testing.assert_allclose(found.first[0], 3 * x * (3 * 2**2 + 2 * 2))
