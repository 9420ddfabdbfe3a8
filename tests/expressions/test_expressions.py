"""The expression language, and the forms of a value."""

import math

import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from zemach import InputError
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet
from zemach.expressions.evaluation import FourVector, evaluate
from zemach.expressions.functions import CONSTANTS, FUNCTIONS
from zemach.expressions.parsing import parse
from zemach.parameters.values import read_value


def value(text, **names):
    """A name that is given an array with two axes stands for a four-vector."""
    known = CONSTANTS | {n: FourVector(x) if np.ndim(x) == 2 else x for n, x in names.items()}
    return evaluate(parse(text), lambda name: known[name])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3", 7),
        ("-2**2", -4),
        ("2**-1", 0.5),
        ("2**3**2", 512),
        ("2**3 * 2", 16),
        ("8 / 4 / 2", 1),
        ("7 // 2 + 7 % 2", 4),
        ("1 < 2 < 3", 1),
        ("3 > 2 > 2", 0),
        ("(3 > 2) > 0.5", 1),
        ("not 1 > 2", 1),
        ("1 or 0 and 0", 1),
        ("1 && !0 || 0", 1),
        ("!2 > -1", 1),  # as in C: (!2) > -1
        ("TMath::Abs(-3) + TMath::Power(2, 3) + TMath::Pi()", 11 + math.pi),
        ("max(1, 5, 3) + min(4, 2)", 7),
        ("where(1 > 2, 10, 20)", 20),
        ("90 * deg", math.pi / 2),
        ("1e3 * MeV − .5", 0.5),
    ],
)
def test_expressions_mean_what_python_and_root_mean(text, expected):
    assert value(text) == pytest.approx(expected)


def test_a_result_may_be_called_yield():
    assert parse("mass.signal.yield / 2").names == ("mass.signal.yield",)


def test_a_column_may_share_a_functions_name_or_have_spaces():
    assert value("mass + `pt (GeV)`", **{"mass": 1.0, "pt (GeV)": 2.0}) == 3


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("x^2", r"\*\*"),
        ("a > 1 & b", "'and'"),
        ("a = 1", "'=='"),
        ("sqr(2)", "Did you mean 'sqrt'"),
        ("max(a", "not closed"),
        ("2 * (1 +- 0.1) + 3", "whole value"),
        ("30 MeV", "missing"),
        ("atan2(1)", "takes 2"),
        ("__import__('os').getcwd()", "no function"),
        ("(" * 500 + "1" + ")" * 500, "nested"),
    ],
)
def test_what_is_not_in_the_language_is_refused_with_a_hint(text, hint):
    with pytest.raises(InputError, match=hint):
        parse(text)


def test_a_nan_cannot_pass_a_cut_through_not():
    x = np.array([np.nan, 0.0, 2.0])
    np.testing.assert_array_equal(value("not x > 1", x=x), [np.nan, 1, 0])
    np.testing.assert_array_equal(value("x > 1 or 1", x=x), [1, 1, 1])
    np.testing.assert_array_equal(value("isfinite(x) and x < 1", x=x), [0, 1, 0])


@pytest.mark.parametrize(
    ("text", "centre", "error"),
    [("1.2 +- 0.1", 1.2, 0.1), ("(775 +- 2) * MeV", 0.775, 0.002), ("−3 ± 1e-2", -3, 0.01)],
)
def test_an_input_has_a_centre_and_an_error(text, centre, error):
    read = read_value(text)
    assert [evaluate(part, CONSTANTS.get) for part in (read.centre, read.error)] == pytest.approx(
        [centre, error]
    )


@pytest.mark.parametrize("text", ["775 +- 2 * MeV", "1 + 2 +- 3", "1 +- 2 +- 3", "2 * (1 +- 3)"])
def test_an_input_that_could_be_misread_is_refused(text):
    with pytest.raises(InputError, match=r"A \+- B"):
        read_value(text)


def test_functions_of_four_vectors_agree_with_the_vector_package():
    rng = np.random.default_rng(1)
    a, b = (np.vstack([rng.uniform(6, 9, 50), rng.normal(size=(3, 50))]) for _ in "ab")
    u, v = (vector.array(dict(zip(("E", "px", "py", "pz"), x, strict=True))) for x in (a, b))
    expected = {
        "mass(a + b)": (u + v).mass,
        "mass2(a - b)": (u - v).mass2,
        "pt(2 * a)": 2 * u.pt,
        "p(a)": u.p,
        "eta(a)": u.eta,
        "phi(a)": u.phi,
        "cos_theta(a)": u.costheta,
        "angle(a, b)": u.deltaangle(v),
    }
    for text, truth in expected.items():
        np.testing.assert_allclose(value(text, a=a, b=b), truth, atol=1e-12)


@pytest.mark.parametrize("text", ["a + 1", "a * a", "mass(1)", "a > 2"])
def test_vectors_and_numbers_do_not_mix(text):
    with pytest.raises(InputError, match="four-vector"):
        value(text, a=np.ones((4, 3)))


SMOOTH = [
    *(
        f"{name}(x * y)"
        for name, function in FUNCTIONS.items()
        if function.takes == "n" and name != "sum"
    ),
    *(f"{name}(x, 2 * y + 1)" for name, function in FUNCTIONS.items() if function.takes == "nn"),
    *("x / y", "y**3", "2**x", "where(x < 2, x * y, y)", "(x + 5) % (y + 3.5)"),
]


@pytest.mark.parametrize("text", SMOOTH)
@given(x=st.floats(0.2, 0.8), y=st.floats(0.2, 0.8))
def test_jets_match_finite_differences(text, x, y):
    def at(point):
        return Expansion.of(
            value(text, x=Jet.variable(point[0], 0), y=Jet.variable(point[1], 1)), 2
        )

    here, point = at((x, y)), np.array([x, y])
    assert here.value == pytest.approx(value(text, x=x, y=y))
    for axis, step in enumerate(1e-6 * np.eye(2)):
        up, down = at(point + step), at(point - step)
        assert here.gradient[axis] == pytest.approx((up.value - down.value) / 2e-6, 1e-6, 1e-7)
        np.testing.assert_allclose(
            here.hessian[axis], (up.gradient - down.gradient) / 2e-6, 1e-5, 1e-6
        )


def test_an_array_with_two_axes_is_numbers_unless_it_is_marked_as_a_four_vector():
    known = {"a": np.arange(8.0).reshape(4, 2)}
    np.testing.assert_allclose(evaluate(parse("sqrt(a) * sqrt(a)"), known.get), known["a"])
    with pytest.raises(InputError, match="takes four-vectors"):
        evaluate(parse("mass(a)"), known.get)
