"""What the intensity of any cascade must not depend on, and where it must equal a Dalitz model."""

import copy
from itertools import permutations

import numpy as np
import pytest
from cascades import ONE, cascade, intensity, invariants, jpsi_kstar, k3pi, lambda_c, placed
from cascades import some_momenta as momenta_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=3)


def fixed(magnitude, phase):
    return {"magnitude": magnitude, "phase": phase}


def two_protons():
    """Identical fermions, in two topologies."""
    line = {"lineshape": "fixed_width", "width": 0.3}
    states = {
        "delta": {"spin": "3/2", "parity": 1, "mass": 1.4, "into": [1, 3], **line},
        "pair": {"spin": 1, "parity": -1, "mass": 2.1, "into": [1, 2], **line},
    }
    states["pair"]["couplings"] = {"p": {"l": 1, "s": 1, **ONE}}
    terms = {
        "a": {"into": ["delta", 2], "couplings": {"p": {"l": 1, "s": 1, **ONE}}},
        "b": {"into": ["pair", 3], **fixed(0.7, 1.0)},
    }
    given = {"masses": [3.0, 0.938, 0.938, 0.14], "spins": [0, 0.5, 0.5, 0]}
    given["parities"] = [1, 1, 1, -1]
    weak = {name: term | {"weak": True} for name, term in terms.items()}
    return cascade("X -> f f pi", weak, states, **given)


def radiative():
    """A photon, a proton, and two topologies."""
    waves = {"a": {"helicity": [0.5, 1], **ONE}, "b": {"helicity": [1.5, 1], **fixed(0.5, 2.0)}}
    states = {"l": {"resonance": "Lambda(1520)", "width": 0.3, "into": [1, 2]}}
    states["k"] = {"resonance": "K*(892)-", "width": 0.2, "into": [2, 3]}
    other = {"c": {"helicity": [1, 0.5], **fixed(0.05, -1.0)}}
    terms = {"l_g": {"into": ["l", 3], "couplings": waves}}
    terms["k_p"] = {"into": ["k", 1], "couplings": other}
    return cascade("Lambda_b0 -> p K- gamma", terms, states)


def five_pions():
    """Three identical daughters and two more, and a chain of three states."""
    line = {"lineshape": "fixed_width"}
    states = {
        "rho": {"resonance": "rho(770)0", "into": [1, 4]},
        "a1": {"resonance": "a1(1260)+", "into": ["rho", 2], **line},
        "f": {"spin": 0, "parity": 1, "mass": 1.5, "width": 0.3, "into": ["a1", 5], **line},
    }
    terms = {"a1_rho": {"into": ["a1", "rho"], **ONE}, "f_pi": {"into": ["f", 3], **fixed(2, 1)}}
    return cascade("D_s+ -> pi+ pi+ pi+ pi- pi-", terms, states)


MODELS = [lambda_c, k3pi, jpsi_kstar, two_protons, radiative, five_pions]


def moved(momenta, seed, speed):
    """The momenta after a random rotation and a random boost."""
    rng = np.random.default_rng(seed)
    turned = momenta[..., 1:] @ Rotation.random(random_state=rng).as_matrix()
    beta = speed * Rotation.random(random_state=rng).as_matrix()[0]
    gamma, along = (1 - speed**2) ** -0.5, turned @ beta
    shift = gamma**2 / (1 + gamma) * along + gamma * momenta[..., 0]
    return np.dstack([gamma * (momenta[..., 0] + along), turned + shift[..., None] * beta])


@pytest.mark.parametrize("model", MODELS)
@few
@given(seeds, st.floats(0, 0.99))
def test_the_intensity_does_not_depend_on_the_frame(model, seed, speed):
    momenta = momenta_of(model())
    expected = intensity(model(), momenta)
    assert expected.std() > 0.1 * expected.mean() > 0
    assert intensity(model(), moved(momenta, seed, speed)) == pytest.approx(expected, rel=1e-7)


def test_a_polarisation_turns_with_the_frame():
    vector, turn = np.array([0.3, -0.2, 0.6]), Rotation.random(random_state=3).as_matrix()
    momenta = momenta_of(lambda_c())
    turned = np.dstack([momenta[..., 0], momenta[..., 1:] @ turn])
    before, after = (
        lambda_c(polarisation=dict(zip("xyz", each.tolist(), strict=True)))
        for each in (vector, vector @ turn)
    )
    assert intensity(after, turned) == pytest.approx(intensity(before, momenta), rel=1e-9)
    assert intensity(before, turned) != pytest.approx(intensity(before, momenta), rel=0.05)


@pytest.mark.parametrize("model", MODELS)
def test_the_intensity_does_not_depend_on_the_order_in_which_chains_are_written(model):
    momenta, other = momenta_of(model()), model()
    for entry in (*other["terms"].values(), *other["states"].values()):
        if isinstance(entry.get("couplings"), dict):
            entry["couplings"] = dict(reversed(entry["couplings"].items()))
    other["states"] = dict(reversed(other["states"].items()))
    for order in permutations(other["terms"].items()):
        found = intensity(other | {"terms": dict(order)}, momenta)
        assert found == pytest.approx(intensity(model(), momenta), rel=1e-10)


@pytest.mark.parametrize(
    ("model", "order"),
    [
        (k3pi, [0, 2, 1, 3]),
        (two_protons, [1, 0, 2]),
        (five_pions, [1, 2, 0, 3, 4]),
        (five_pions, [1, 0, 2, 4, 3]),
    ],
)
def test_the_intensity_does_not_change_when_identical_particles_are_exchanged(model, order):
    momenta = momenta_of(model())
    expected = intensity(model(), momenta)
    assert intensity(model(), momenta[:, order]) == pytest.approx(expected, rel=1e-9)


def test_a_wave_that_paulis_principle_forbids_is_refused(refusal):
    model = two_protons()
    model["states"]["pair"]["couplings"]["p"]["s"] = 0
    assert "identical" in refusal(models={"model": model}, **fractions_of("model"))


def fractions_of(name):
    return {"measurements": {"whole": f"{name}.fraction_sum"}}


@pytest.mark.parametrize("angular", ["helicity", "covariant"])
@pytest.mark.parametrize(
    ("decay", "resonances"),
    [
        ("D+ -> K- pi+ pi+", {"K*(892)0": [1, 2], "K2*(1430)0": [2, 1], "K0*(1430)0": [1, 3]}),
        ("D0 -> K- pi+ pi0", {"K*(892)0": [1, 2], "K*(892)-": [3, 1], "rho(770)+": [2, 3]}),
        ("D+ -> pi- pi+ pi+", {"rho(770)0": [2, 1], "f2(1270)": [1, 2]}),
    ],
)
def test_a_spinless_cascade_of_three_bodies_is_the_dalitz_model(decay, resonances, angular):
    terms = {
        f"r{i}": {"resonance": name, "pair": pair, **fixed(1 + i, 0.9 * i)}
        for i, (name, pair) in enumerate(resonances.items())
    }
    terms["flat"] = {"lineshape": "constant", **fixed(2.0, -1.0)}
    model = cascade(decay, terms, angular=angular, radius=1.5, parent_radius=5)
    momenta = momenta_of(model)
    plain = {k: v for k, v in copy.deepcopy(model).items() if k not in ("states", "points")}
    factor, start = placed(plain | {"type": "dalitz"})
    squares = invariants(momenta)
    assert intensity(model, momenta) == pytest.approx(factor.values(squares, start), rel=1e-9)


def test_the_conjugate_decay_has_the_mirrored_distribution():
    momenta = momenta_of(k3pi())
    mirrored = intensity(k3pi(), momenta * [1, -1, -1, -1], cp_sign=1)
    assert intensity(k3pi(), momenta, cp_sign=-1) == pytest.approx(mirrored, rel=1e-9)
    assert intensity(k3pi(), momenta, cp_sign=1) != pytest.approx(mirrored, rel=0.01)
