"""A model that is copied from Laura++ as the manual says is the same model."""

import re

import laura
import numpy as np
import pytest
import slow
from helpers import (
    PI,
    PI0,
    ROOT,
    D,
    K,
    assert_derivatives,
    constant,
    dalitz,
    fit_problem,
    free,
    generated,
    pull,
)
from laura import ETA, K0
from ruamel.yaml import YAML

import zemach

#: A decay, its masses, and its identical daughters. A light parent keeps the integrals quick.
KPIPI0 = ("D0 -> K- pi+ pi0", (2.4, K, PI, PI0), ())
PIPIK = ("D+ -> pi+ K+ pi-", (D, PI, K, PI), ())
THREE_PI = ("D+ -> pi+ pi+ pi-", (D, PI, PI, PI), (1, 2))
PI0PI0PI = ("D+ -> pi0 pi0 pi+", (D, PI0, PI0, PI), (1, 2))
THREE_PI0 = ("D0 -> pi0 pi0 pi0", (D, PI0, PI0, PI0), (1, 2, 3))
KKPI = ("D+ -> K+ K- pi+", (D, K, K, PI), ())
ETAPIPI0 = ("D+ -> eta pi+ pi0", (D, ETA, PI, PI0), ())
DPIK = ("B0 -> D- pi+ K(S)0", (3.5, D, PI, K0), ())

#: The manual's pair for each bachelor.
PAIRS = {3: [1, 2], 2: [3, 1], 1: [3, 2]}
NO_BARRIERS = {"radius": 0, "parent_radius": 0}


def copied(decay, terms, **more):
    name, masses, _ = decay
    return dalitz(name, masses, terms, normalise=True, bachelor_frame="resonance") | more


def events(masses):
    s12, s13, _ = slow.grid(masses, 24)
    return {"s12": s12, "s13": s13}


def assert_same(found, expected):
    """Equal at every point but for one positive factor, which is 1 within the slow integral."""
    factor = np.linalg.norm(found) / np.linalg.norm(expected)
    assert factor == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(found / factor, expected, 1e-6, 1e-8 * np.abs(expected).max())


def assert_copied(decay, bachelor, theirs, ours):
    _, masses, identical = decay
    term = {"pair": PAIRS[bachelor], "magnitude": 1, "phase": 0} | ours
    found = zemach.Model(copied(decay, {"x": term})).amplitudes(events(masses))["x"]
    assert_same(found, laura.amplitude(masses, identical, bachelor, theirs, **events(masses)))


def resonance(spin, mass=1.1, width=0.2, **more):
    return {"spin": spin, "mass": mass, "width": width, **more}


@pytest.mark.parametrize(
    ("formalism", "frame", "angular", "bachelor_frame"),
    [
        ("Zemach_P", "ResonanceFrame", "zemach", "resonance"),
        ("Zemach_Pstar", "ParentFrame", "helicity", "parent"),
        ("Covariant", "Covariant", "covariant", "covariant"),
        ("Legendre", "ResonanceFrame", "legendre", "resonance"),
    ],
)
def test_spin_factors_and_barriers_are_lauras(formalism, frame, angular, bachelor_frame):
    for spin, bachelor in ((1, 1), (2, 1), (3, 3), (4, 2), (1, 2)):
        turn = np.pi * (spin % 2) * (angular in ("covariant", "legendre"))
        ours = resonance(spin, angular=angular, bachelor_frame=bachelor_frame, phase=turn)
        assert_copied(KPIPI0, bachelor, laura.rel_bw(spin, 1.1, 0.2, formalism, frame), ours)


def laura_flatte(name, **more):
    return {"lineshape": "laura_flatte", "resonance": name, **more}


def nonresonant(lineshape, spin, **more):
    keys = {"spin": spin, "angular": "legendre", "phase": np.pi * (spin % 2)}
    return {"lineshape": lineshape, **keys, **NO_BARRIERS, **more}


def expression(formula, spin=0, **more):
    return {"lineshape": "expression", "formula": formula, "spin": spin, **NO_BARRIERS, **more}


RHO = resonance(1, 0.775, 0.149)
MIXED = RHO | {"lineshape": "rho_omega", "omega": {"real": 0.8, "imag": 0.3}}
LASS = {"lineshape": "lass", "mass": 1.425, "width": 0.27}
A0 = (0.982, 0.324**2, 1.03 * 0.324**2)
F0 = laura.flatte(0.965, 0.165, 4.21 * 0.165, laura.F0)
K_MATRIX = {"lineshape": "k_matrix", "solution": laura.K_MATRIX}
ONE = {"real": 1, "imag": 0}
SHAPES = {
    "RelBW, two identical": (THREE_PI, 1, laura.rel_bw(1, 1.1, 0.2), resonance(1)),
    "RelBW, in the identical pair": (PI0PI0PI, 3, laura.rel_bw(2, 1.1, 0.2), resonance(2)),
    "RelBW, three identical": (THREE_PI0, 1, laura.rel_bw(2, 1.1, 0.2), resonance(2)),
    "RelBW, beyond the plot": (KKPI, 1, laura.rel_bw(1, 1.7, 0.3), resonance(1, 1.7, 0.3)),
    "RelBW, below threshold": (
        *(KKPI, 3, laura.rel_bw(1, 0.775, 0.149)),
        RHO | {"effective_mass": True},
    ),
    "GS": (
        THREE_PI,
        2,
        laura.rho_omega(0.775, 0.149, None),
        RHO | {"lineshape": "gounaris_sakurai"},
    ),
    "RhoOmegaMix_GS": (PIPIK, 2, laura.rho_omega(0.775, 0.149, 0.8 + 0.3j), MIXED),
    "RhoOmegaMix_GS_1": (
        *(PIPIK, 2, laura.rho_omega(0.775, 0.149, 0.8 + 0.3j, denominator=False)),
        MIXED | {"denominator": False},
    ),
    "Pole": (
        *(THREE_PI, 1, lambda x: x.angular(1) / ((0.56 - 0.35j) ** 2 - x.s)),
        resonance(1, 0.56, 2 * 0.35, lineshape="pole", **NO_BARRIERS),
    ),
    "BW": (
        *(KKPI, 1, lambda x: x.angular(1) / (x.m - 1.1 - 0.1j)),
        expression("1 / (m - mass - i * width / 2)", 1, mass=1.1, width=0.2),
    ),
    "Flatte f0": (THREE_PI, 1, F0, laura_flatte("f0(980)")),
    "Flatte f0, neutral pions": (PI0PI0PI, 3, F0, laura_flatte("f0(980)")),
    "Flatte f0, kaons": (KKPI, 3, F0, laura_flatte("f0(980)")),
    "Flatte a0": (ETAPIPI0, 2, laura.flatte(*A0, laura.A0), laura_flatte("a0(980)0")),
    "Flatte a0+": (ETAPIPI0, 3, laura.flatte(*A0, laura.A0_CHARGED), laura_flatte("a0(980)+")),
    "Flatte K0*": (
        *(KPIPI0, 3, laura.flatte(1.513, 0.304, 0.38, laura.K0STAR, 0.234)),
        laura_flatte("K0*(1430)0"),
    ),
    "Flatte K0*-": (
        *(KPIPI0, 2, laura.flatte(1.45, 0.2, 0.38, laura.K0STAR_CHARGED, 0.234)),
        laura_flatte("K0*(1430)-", mass=1.45, g1=0.2),
    ),
    "LASS": (KPIPI0, 3, laura.lass(1.425, 0.27), LASS),
    "LASS_BW": (KPIPI0, 3, laura.lass(1.425, 0.27, nonresonant=False), LASS | {"cutoff": 0}),
    "LASS_NR": (
        *(KPIPI0, 3, laura.lass(1.425, 0.27, resonant=False)),
        {"lineshape": "lass_nonresonant"},
    ),
    "Sigma": (
        *(PI0PI0PI, 3, laura.bugg(PI, 0.9264, 0.5843, 1.6663, 1.082)),
        {"lineshape": "bugg_sigma", "pion_mass": PI},
    ),
    "Kappa": (KPIPI0, 2, laura.bugg(K, 3.3, 24.49, 0, 2.5), {"lineshape": "bugg_kappa"}),
    "Dabba": (DPIK, 3, laura.dabba, {"lineshape": "dabba"}),
    "Rescattering": (PIPIK, 2, laura.rescattering, {"lineshape": "rescattering"}),
    "BelleNR": (
        *(KKPI, 1, lambda x: x.angular(1, "Legendre") * np.exp(-0.3 * x.s)),
        nonresonant("exponential", 1, alpha=0.3),
    ),
    "PowerLawNR": (
        *(KKPI, 3, lambda x: x.angular(2, "Legendre") * x.s**-0.7),
        nonresonant("power_law", 2, alpha=0.7),
    ),
    "PolNR": (
        *(KKPI, 3, lambda x: x.angular(1, "Legendre") * (x.m - (D + (2 * K + PI) / 3) / 2)),
        nonresonant("polynomial", 1, power=1),
    ),
    "BelleSymNR": (
        *(THREE_PI, 2, lambda x: np.exp(-0.3 * x.invariants[1]) + np.exp(-0.3 * x.invariants[2])),
        {"lineshape": "exponential", "alpha": 0.3},
    ),
    "PolarFFNR": (KKPI, 1, lambda x: 1 / (1 + x.s / 0.8**2), expression("1 / (1 + s / 0.8**2)")),
    "TaylorNR": (
        *(THREE_PI, 3, lambda x: 1 + 0.4 * (x.invariants[1] + x.invariants[2]) / D**2),
        expression(f"1 + 0.4 * ({D**2 + 3 * PI**2} - s) / {D**2}"),
    ),
    "RhoOmegaMix_RBW": (
        *(PIPIK, 2, laura.rho_omega(0.775, 0.149, 0.8 + 0.3j, plain=True)),
        MIXED | {"rho": "breit_wigner"},
    ),
    "ExpBarrier": (
        *(KKPI, 1, laura.exp_barrier(1.1, 0.2)),
        resonance(1, form_factor="exponential", parent_form_factor="exponential"),
    ),
    "KMatrix pole": (THREE_PI, 1, laura.k_matrix(True, False), K_MATRIX | {"beta": [ONE]}),
    "KMatrix SVP": (
        *(THREE_PI, 1, laura.k_matrix(False, True)),
        K_MATRIX | {"f_prod": {"2": ONE}, "production_adler": True},
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_lineshape_copied_by_the_manual_is_lauras(name):
    assert_copied(*SHAPES[name])


KNOTS = [2 * PI, 0.6, 0.8, 1.2, 1.4, D - PI]
VALUES = [1, 2 + 1j, -1 + 3j, -2, 0.5 - 1j, 1j]
MAGNITUDES, PHASES = [1, 2, 3, 1.5, 1, 0.5], [0, 1, 2.5, 4, 6, 7.5]


def wave(floating=lambda x: x, **more):
    values = [{"real": floating(z.real), "imag": floating(z.imag)} for z in map(complex, VALUES)]
    keys = {"knots": KNOTS, "values": [ONE, *values[1:]], "ends": "laura", "normalise": True}
    return {"lineshape": "spline", **keys, **more}


def polar(floating=lambda x: x, **more):
    magnitudes, phases = ([each[0], *map(floating, each[1:])] for each in (MAGNITUDES, PHASES))
    keys = {"knots": KNOTS, "magnitudes": magnitudes, "phases": phases, "ends": "laura"}
    return {"lineshape": "polar_spline", **keys, **more}


@pytest.mark.parametrize("ends", ["natural", "not_a_knot", "laura"])
def test_a_normalised_spline_has_its_ends_and_unit_integral(ends):
    curve = laura.spline(KNOTS, VALUES, ends)
    ours = wave(ends=ends, spin=1, **NO_BARRIERS)
    assert_copied(THREE_PI, 2, lambda x: x.angular(1) * curve(x.m), ours)


def test_a_polar_spline_interpolates_magnitudes_and_phases_beyond_one_turn():
    size, angle = (laura.spline(KNOTS, each, "laura") for each in (MAGNITUDES, PHASES))
    assert_copied(THREE_PI, 2, lambda x: size(x.m) * np.exp(1j * angle(x.m)), polar())


CHANNELS = [{"coupling": 0.3, "masses": [K, PI]}, {"coupling": 0.4, "masses": [K, 0.958]}]
ADLER = {"lineshape": "flatte", "spin": 0, "mass": 1.5, "channels": CHANNELS, "adler_zero": 0.234}


def test_an_adler_zero_multiplies_open_and_closed_channels_of_a_flatte():
    def theirs(x):
        rho = [2 * np.emath.sqrt(slow.momentum2(x.m, K, m)) / x.m for m in (PI, 0.958)]
        factor = (x.s - 0.234) / (1.5**2 - 0.234)
        return 1 / (1.5**2 - x.s - 1.5j * factor * (0.3 * rho[0] + 0.4 * rho[1]))

    assert_copied(KPIPI0, 3, theirs, ADLER)


def test_the_manuals_example_is_lauras_model():
    page = (ROOT / "docs/coming-from.md").read_text()
    example = YAML(typ="safe").load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    masses = (5.27934, PI, PI, PI)
    knots = [2 * PI, 1, 2, masses[0] - PI]
    curve = laura.spline(knots, [1, 0.5 + 1j, -0.2 + 0.3j, 0.1], "laura")
    terms = {
        "rho": (1, laura.rho_omega(0.77526, 0.1478, None)),
        "f0": (0.3 * np.exp(1j), F0),
        "sigma": (0.5 * np.exp(-0.4j), lambda x: 1 / ((0.563 - 0.35j) ** 2 - x.s)),
        "tail": (0.2 * np.exp(0.7j), lambda x: x.angular(1, "Legendre") * np.exp(-0.3 * x.s)),
        "d_wave": (0.4 * np.exp(2j), lambda x: x.angular(2) * curve(x.m)),
    }
    found = zemach.Model(example["models"]["amplitude"]).amplitudes(events(masses))
    assert set(found) == set(terms)
    for name, (c, theirs) in terms.items():
        expected = laura.amplitude(masses, (1, 2), 1, theirs, **events(masses), nodes=2000)
        assert_same(found[name], c * expected)


FLOATING = {
    "covariant barrier": (
        KKPI,
        resonance(3, free(1.3), bachelor_frame="covariant", parent_radius=free(4.0)),
    ),
    "laura_flatte": (
        PI0PI0PI,
        laura_flatte("f0(980)", mass=free(0.96), g1=free(0.2), g2=free(0.7)),
    ),
    "laura_flatte with Adler zero": (
        KPIPI0,
        laura_flatte("K0*(1430)-", pair=[3, 1], mass=free(1.5), g2=free(0.4)),
    ),
    "adler_zero": (KPIPI0, ADLER | {"mass": free(1.5), "adler_zero": free(0.2)}),
    "bugg_kappa": (KPIPI0, {"lineshape": "bugg_kappa", "pair": [1, 3], "b1": free(24.0)}),
    "lass_nonresonant": (KPIPI0, {"lineshape": "lass_nonresonant", "effective_range": free(3.0)}),
    "polar_spline": (PIPIK, polar(free, pair=[1, 3], knots=6)),
    "normalised spline": (THREE_PI, wave(free, pair=[1, 3], magnitude=free(1), phase=free(0.3))),
    "normalised spline and radius": (PIPIK, wave(pair=[1, 3], knots=6, spin=1, radius=free(2.0))),
}


@pytest.mark.parametrize("name", FLOATING)
def test_new_keys_float_on_the_fast_path_with_the_right_derivatives(name):
    decay, shape = FLOATING[name]
    term = {"pair": [1, 2], "magnitude": 1, "phase": 0} | shape
    model = copied(decay, {"x": term, "flat": constant(0.5, 1.0)})
    fit = fit_problem(
        models={"a": model},
        samples={"data": generated("a", 200)},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    assert not fit.remarks() and fit.error(fit.fit.parameter_set.start()) < 1e-5
    assert_derivatives(fit.likelihood, tolerance=1e-5)


def test_a_normalised_wave_is_the_same_fit_and_its_coefficient_gives_its_fraction(run):
    """In a fit of both charges, where the wave's coefficient violates CP."""
    coefficient = {"magnitude": free(1.5), "phase": free(0.3), "delta_magnitude": free(0.3)}
    scaled = wave(free, pair=[1, 3], **coefficient)
    models = {
        name: copied(THREE_PI, {"x": x, "rho": RHO | {"pair": [1, 3], "magnitude": 1, "phase": 0}})
        for name, x in (("scaled", scaled), ("plain", scaled | {"normalise": False}))
    }
    categories = {"plus": "plus", "minus": {"data": "minus", "conjugate": "plus"}}
    results = run(
        models=models,
        samples={
            "both": generated("scaled", 3000, both_charges=True),
            "plus": {"from": "both", "cuts": {"charge": "flavour > 0"}},
            "minus": {"from": "both", "cuts": {"charge": "flavour < 0"}},
        },
        fits={f"{name}_fit": {"model": name, "categories": categories} for name in models},
    )
    assert results.ok
    for key in ("x.fraction", "x.a_cp", "x.values.3.imag"):
        one, other = (results[f"{name}_fit.{name}.{key}"] for name in models)
        assert abs(pull(one, other.value)) < 0.02 and one.stat == pytest.approx(other.stat, 0.01)
    x = {key: results[f"scaled_fit.scaled.x.{key}"] for key in (*coefficient, "fraction")}
    assert abs(pull(x["magnitude"], 1.5)) < 3.5 and abs(pull(x["delta_magnitude"], 0.3)) < 3.5
    assert x["fraction"].value / results["scaled_fit.scaled.rho.fraction"].value == pytest.approx(
        x["magnitude"].value ** 2 + x["delta_magnitude"].value ** 2
    )


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (wave(values=[]), "Fix one value"),
        (polar(magnitudes=[free(1) for _ in KNOTS]), "Fix one value"),
        (polar(phases=[free(1) for _ in KNOTS]), "Fix one of the 'phases'"),
        (polar(phases=[0, 1]), "one for each knot"),
        (wave(knots=2, values=[ONE]), "three knots"),
        (laura_flatte("f0(1500)"), "use 'lineshape: flatte'"),
        ({"lineshape": "bugg_kappa"}, "a kaon and a pion"),
        (ADLER | {"adler_zero": 234}, "below the pole"),
    ],
)
def test_a_term_that_cannot_be_meant_is_refused_with_the_way_out(shape, message):
    term = {"pair": [1, 3], "magnitude": 1, "phase": 0} | shape
    with pytest.raises(zemach.InputError, match=message):
        zemach.Model(copied(THREE_PI, {"x": term})).amplitudes(events(THREE_PI[1]))
