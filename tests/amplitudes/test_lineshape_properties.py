"""Each built-in lineshape, by a property of its own."""

import numpy as np
import pytest
from helpers import (
    PI,
    SHARED,
    D,
    K,
    assert_derivatives,
    constant,
    dalitz,
    fit_problem,
    free,
    generated,
    needs_shared,
    pull,
    term,
)
from single_terms import DECAYS, B, along, breakup


def assert_unitary(t):
    np.testing.assert_allclose(t.imag, np.abs(t) ** 2, atol=1e-12)


LASS = {"lineshape": "lass", "mass": 1.425, "width": 0.27}


def test_lass_is_unitary_below_its_cutoff_and_a_turned_resonance_above():
    m = np.linspace(0.64, 1.79, 50)
    assert_unitary(along("kpi", m, **LASS) * breakup(m, K, PI) / m)
    assert along("kpi", np.array([K + PI + 1e-9]), **LASS | {"width": 1e-9}) == pytest.approx(
        2.07 * (K + PI), rel=1e-3
    )
    m, plain = np.array([1.81, 2.5]), {"spin": 0, "mass": 1.425, "width": 0.27}
    size = 1.425**2 * 0.27 / breakup(1.425, K, PI)
    np.testing.assert_allclose(
        np.abs(along("kpi", m, **LASS)), size * np.abs(along("kpi", m, **plain))
    )


def test_buggs_sigma_passes_ninety_degrees_at_its_mass_and_has_its_pole_near_540_mev():
    assert np.angle(along("pipi", np.array([0.9264]), lineshape="bugg_sigma")) == pytest.approx(
        np.pi / 2
    )
    m = np.linspace(0.35, 0.9, 60)  # 1/A is smooth, so a polynomial takes it into the complex plane
    inverse = 1 / along("pipi", m, lineshape="bugg_sigma")
    roots = np.polynomial.Chebyshev.fit(m, inverse, 12).roots()
    pole = roots[np.argmin(np.abs(roots - (0.54 - 0.25j)))]
    assert pole == pytest.approx(0.542 - 0.249j, abs=0.01)  # as BES found with this shape


def test_the_dabba_is_unitary_and_one_at_threshold():
    m = np.linspace(D + PI + 1e-9, 3.5, 50)
    s, values = m**2, along("dpi", m, lineshape="dabba")
    above = s - (D + PI) ** 2
    assert_unitary(
        values * 24.49 * np.exp(-0.1 * above) * (s - D**2 + PI**2 / 2) * np.sqrt(above / s)
    )
    assert values[0] == pytest.approx(1, abs=1e-3)


def test_rescattering_is_bounded_by_unitarity_and_lives_between_the_kaon_threshold_and_its_end():
    m = np.array([0.9, 0.98, 1.0, 1.1, 1.32, 1.49, 1.51])
    values = along("pipi", m, lineshape="rescattering") * (1 + m**2) * (1 + m**2 / 2.8**2)
    assert (
        (values[[0, 1, -1]] == 0).all()
        and (np.abs(values[2:-1]) > 0).all()
        and np.abs(values).max() < 1
    )
    assert np.angle(values[4]) == pytest.approx(-np.pi / 2)  # δ passes 90° at M_f
    k = np.sqrt(1.1**2 / 4 - K**2) / 1.1
    assert abs(values[3]) == pytest.approx(
        np.sqrt(1 - (1 - (2.4 * k - 5.5 * k**2) * (1.5**2 / 1.1**2 - 1)) ** 2)
    )


def test_a_pole_and_a_fixed_width_are_infinite_where_they_say():
    m = np.linspace(0.3, 1.2, 5)
    for shape, expected in (("pole", (0.47 - 0.22j) ** 2), ("fixed_width", 0.47**2 - 0.47j * 0.44)):
        values = along("pipi", m, lineshape=shape, spin=0, mass=0.47, width=0.44)
        np.testing.assert_allclose(1 / values + m**2, expected)


RHO = {"spin": 1, "mass": 0.775, "width": 0.149}


def test_rho_omega_is_the_inverse_of_the_mass_matrix_and_the_plain_rho_without_mixing():
    m, omega = np.linspace(0.7, 0.85, 30), {"magnitude": 0.8, "phase": 0.3}
    mixed = RHO | {"lineshape": "rho_omega", "omega": omega, "radius": 0}
    rho = along("pipi", m, **RHO, lineshape="gounaris_sakurai", radius=0)
    np.testing.assert_allclose(along("pipi", m, **mixed, mixing=0), rho)
    delta, inverse_omega = 0.00215 * (0.775 + 0.78266), 0.78266**2 - m**2 - 0.78266j * 0.00868
    matrices = np.array(
        [[[1 / r, -delta], [-delta, w]] for r, w in zip(rho, inverse_omega, strict=True)]
    )
    np.testing.assert_allclose(
        along("pipi", m, **mixed), np.linalg.inv(matrices)[:, 0] @ [1, 0.8 * np.exp(0.3j)]
    )


def test_nonresonant_terms_are_real_and_follow_their_formulas():
    m = np.array([1.0, 2.0, 4.0])
    np.testing.assert_allclose(
        along("kk", m, lineshape="exponential", alpha=0.3), np.exp(-0.3 * m**2)
    )
    np.testing.assert_allclose(along("kk", m, lineshape="power_law", alpha=0.5), 1 / m)
    origin = 0.5 * (B + (2 * K + PI) / 3)
    np.testing.assert_allclose(along("kk", m, lineshape="polynomial", power=2), (m - origin) ** 2)


def test_an_effective_mass_gives_a_pole_below_threshold_its_momentum():
    m, low, high = np.array([2.1, 3.0]), D + PI, B - 0.497611
    inside = low + (high - low) * (1 + np.tanh((2.00685 - (low + high) / 2) / (high - low))) / 2
    star = {"spin": 1, "mass": 2.00685, "width": 0.001}
    expected = along("dpi", m, **star, pole_momentum=float(breakup(inside, D, PI)))
    np.testing.assert_allclose(along("dpi", m, **star, effective_mass=True), expected)


@pytest.mark.parametrize(
    ("decay", "shape"),
    [
        (
            "kpi",
            LASS
            | {"scattering_length": free(2.0), "effective_range": free(3.0), "mass": free(1.4)},
        ),
        ("pipi", {"lineshape": "bugg_sigma", "mass": free(0.9), "a": free(1.1)}),
        ("dpi", {"lineshape": "dabba", "alpha": free(0.1)}),
        ("pipi", RHO | {"lineshape": "rho_omega", "omega": {"real": free(1), "imag": free(0.2)}}),
        ("pipi", {"lineshape": "pole", "spin": 0, "mass": free(0.5), "width": free(0.4)}),
        ("kk", {"lineshape": "exponential", "alpha": free(0.2)}),
        (
            "kk",
            {
                "lineshape": "expression",
                "spin": 0,
                "formula": "exp(i * k * m) / abs(s - z + i)",
                "parameters": {"k": free(1), "z": free(2)},
            },
        ),
    ],
)
def test_floating_shapes_have_the_right_derivatives_on_the_fast_path_and_agree_with_the_slow(
    decay, shape
):
    model = dalitz(
        *DECAYS[decay],
        {
            "x": {"pair": [1, 2], "magnitude": 1, "phase": 0} | shape,
            "flat": constant(free(0.1), free(1.0)),
        },
    )
    fast, slow = (
        fit_problem(
            models={"a": model | {"tabulate": tabulate}},
            samples={"data": generated("a", 500)},
            fits={"fit": {"data": "data", "model": "a"}},
        )
        for tabulate in (True, False)
    )
    point = fast.fit.parameter_set.start()
    assert not fast.remarks() and fast.error(point) < 1e-5
    assert fast.likelihood(point).value == pytest.approx(slow.likelihood(point).value, abs=1e-3)
    assert_derivatives(fast.likelihood, tolerance=1e-5)


def test_rescattering_floats_on_the_direct_path_with_the_right_derivatives():
    shape = {"lineshape": "rescattering", "lambda_kk": free(2.5), "c0": free(1.3)}
    own = {"pair": [1, 2], "magnitude": 1, "phase": 0} | shape
    fit = fit_problem(
        models={"a": dalitz(*DECAYS["kk"], {"x": own, "flat": constant(free(0.1), free(1.0))})},
        samples={"data": generated("a", 500)},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    assert fit.remarks()
    assert_derivatives(fit.likelihood, tolerance=1e-5)


@needs_shared
def test_lauras_own_sample_gives_back_its_fractions(run):
    terms = {
        "phi": term(
            (1, 2), 1, 1.01946, 0.004247, free(1.1), free(np.pi)
        ),  # its spin 1 has the other sign
        "f2": term((1, 2), 2, 1.5174, 0.086, free(1.0), free(np.pi / 2)),
        "flat": constant(),
    }
    model = dalitz(
        "B+ -> K- K+ K+", (B, K, K, K), terms, angular="covariant", parent_radius=5, normalise=True
    )
    results = run(
        models={"a": model | {"bachelor_frame": "covariant"}},
        samples={"data": {"file": str(SHARED / "data/generated/laura-b-to-kkk.parquet")}},
        fits={"fit": {"data": "data", "model": "a", "mixed_sample": {}}},
    )
    for name, fraction in (("phi", 0.37799), ("f2", 0.31239), ("flat", 0.31239)):
        assert abs(pull(results[f"fit.a.{name}.fraction"], fraction)) < 2.5
        assert results[f"a.{name}.fraction"].value == pytest.approx(fraction, abs=6e-6)
