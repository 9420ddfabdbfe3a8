"""The convolution of a decay with a Gaussian, and its integrals, against plain quadrature."""

import numpy as np
import pytest
from flavours import decay, density_at, resolution, spline, tagger
from hypothesis import given, settings
from hypothesis import strategies as st

from zemach.autodiff.jets import Jet
from zemach.autodiff.kernels import CompiledTape, Outputs, PackedEvents
from zemach.autodiff.tape import Tape
from zemach.phasespace.quadrature import gauss
from zemach.physics.decay_time import smeared


def by_quadrature(u, width, delta_m, sigma):
    """The convolution with exp(−Γt) cos and sin, and that with exp(−Γt) alone."""
    # The integrand is a Gaussian about this time, of which only the part above zero counts.
    peak = u - width * sigma**2
    reach = 10 * sigma if peak > -sigma else 50 * sigma**2 / -peak
    edges = np.linspace(max(peak - 10 * sigma, 0), max(peak, 0) + reach, 400)
    t, weights = gauss(edges[:-1], edges[1:], 12)
    values = (
        weights * np.exp(-width * t - ((u - t) / sigma) ** 2 / 2) / (sigma * np.sqrt(2 * np.pi))
    )
    return values @ np.exp(1j * delta_m * t), values.sum()


def compiled(u, width, delta_m, sigma):
    tape = Tape()
    rows = smeared(tape.column(1), tape.input(width), delta_m and tape.input(delta_m), sigma)
    loop, found = (
        CompiledTape(tape, Outputs([], list(map(tape.symbol, rows)))),
        np.empty((2, len(u))),
    )
    inputs = np.array([[width, delta_m or 0.0]])
    loop(inputs, np.array([[0, len(u)]], np.int64), PackedEvents([u, u]), found)
    return found


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


@settings(max_examples=60)
@given(powers_of_ten(-2.5, 2), powers_of_ten(-3, 0.5), st.none() | powers_of_ten(-2.5, 1.5))
def test_it_is_accurate_from_30_sigma_before_zero_to_30_lifetimes_after(lifetime, sigma, delta_m):
    u = np.concatenate([sigma * np.linspace(-30, 12, 15), lifetime * np.linspace(0, 30, 11)])
    u = u[u <= 30 * max(lifetime, sigma)]
    expected, size = np.array([by_quadrature(x, 1 / lifetime, delta_m or 0, sigma) for x in u]).T
    assert (size.real > 0).all()
    for function in (smeared, compiled):
        real, imag = function(u, 1 / lifetime, delta_m, sigma)
        assert (np.abs(real + 1j * imag - expected) < 1e-11 * size.real).all()
    values = (1 / lifetime, delta_m or 1.0, sigma)
    width, frequency, spread = (Jet.variable(x, i) for i, x in enumerate(values, 1))
    for part in smeared(u - Jet.variable(0.0, 0), width, frequency, spread):
        assert np.isfinite([*part.first.values(), *part.second.values()]).all()


def test_its_derivatives_are_those_of_its_values():
    u, x = np.linspace(-2, 6, 17), np.array([0.1, 0.7, 1.3, 0.4])

    def at(values):
        mean, width, delta_m, sigma = (Jet.variable(v, i) for i, v in enumerate(values))
        return smeared(u - mean, width, delta_m, sigma)

    for j, step in enumerate(1e-6 * np.eye(4)):
        for here, up, down in zip(at(x), at(x + step), at(x - step), strict=True):
            np.testing.assert_allclose(here.first[j], (up.value - down.value) / 2e-6, atol=1e-8)
            for i in range(j + 1):
                slope = (up.first[i] - down.first[i]) / 2e-6
                np.testing.assert_allclose(here.second[i, j], slope, atol=1e-7)


ACCEPTANCES = {
    "none": None,
    "spline": spline([0.3, 0.5, 1, 0.8, 0.9, 0.4], [-3, 0.2, 2, 8]),
    "turn-on": {"type": "expression", "of": "t", "formula": "1 / (1 + exp(-4 * t))"},
    "step": {"type": "expression", "of": "t", "formula": "where(t > 1.5, 1, 0.4)"},
}


@pytest.mark.parametrize("acceptance", ACCEPTANCES)
@pytest.mark.parametrize("keys", [{}, {"two_sided": True}, {"resolution": None}, {"lifetime": 0}])
def test_the_density_adds_up_to_one_over_a_range_with_a_gap(acceptance, keys):
    ranges = [[-3, 0.5], [1.0, 7.5]]
    edges = [np.arange(low, high + 0.01, 0.25) for low, high in ranges]
    t, weights = np.hstack([gauss(each[:-1], each[1:], 10) for each in edges])
    if "resolution" in keys:  # Without one, no event may lie in the negative part of the range.
        t, weights = t[t > 0], weights[t > 0]
    mixing = (
        {} if "lifetime" in keys else {"delta_m": 3.0, "delta_gamma": 0.3, "lambda": {"phase": 1}}
    )
    model = decay(tags=["tagger"], resolution="clock", production_asymmetry=0.2, **mixing) | keys
    models = {
        "clock": resolution(
            "error", core={"scale": 1, "bias": 0.3}, tail={"sigma": 0.9, "fraction": 0.2}
        ),
        "tagger": tagger(mistag=0.2, delta_p0=0.1, efficiency=0.6, delta_efficiency=0.1),
        "decay": {key: value for key, value in model.items() if value is not None},
    }
    fit = {"ranges": {"t": ranges}}
    if ACCEPTANCES[acceptance]:
        models["acceptance"], fit["efficiency"] = ACCEPTANCES[acceptance], "acceptance"
    cases = [(error, tag) for error in (0.15, 0.33, 0.8) for tag in (1, -1, 0)]
    errors, tags = np.repeat(cases, len(t), axis=0).T
    events = {"t": np.tile(t, len(cases)), "error": errors, "tag": tags}
    sums = density_at(events, models, "decay", **fit).reshape(3, 3, -1) @ weights
    np.testing.assert_allclose([sums[:, 0] + sums[:, 1], sums[:, 2]], 1, rtol=1e-8)
