"""Waves that are splines, or constant in bins."""

import numpy as np
import pytest
from helpers import PI, SHARED, K, dalitz, generated, kpipi, needs_shared, term
from ruamel.yaml import YAML
from single_terms import DECAYS, B, along, breakup

import zemach


def test_a_free_wave_fitted_from_one_start_is_warned_of(run):
    wave = {"lineshape": "spline", "pair": [1, 2], "knots": 3}
    terms = {"kstar": term((1, 2), 1, 0.896, 0.047), "wave": wave}
    for starts in (0, 2):
        results = run(
            models={"truth": kpipi(), "a": kpipi() | {"terms": terms}},
            samples={"data": generated("truth", 2000)},
            fits={"fit": {"data": "data", "model": "a", "starts": starts}},
        )
        assert ("from one start" in str(results.warnings)) == (not starts)


def test_a_binned_wave_is_constant_in_its_bins_and_zero_outside_only_if_told():
    edges, values = [0.8, 1.0, 1.5], [{"real": 1, "imag": 2}, {"real": 3, "imag": 0}]
    wave = {"lineshape": "binned", "bins": edges, "values": values}
    assert along("kpi", np.array([0.7, 0.9, 1.2, 1.6]), **wave, outside="zero") == pytest.approx(
        [0, 1 + 2j, 3, 0]
    )
    with pytest.raises(zemach.InputError, match="Span that, or write 'outside: zero'"):
        along("kpi", np.array([0.9]), **wave)


def test_a_spline_passes_through_its_knots_whether_or_not_terms_are_normalised():
    knots, values = [K + PI, 1.0, 2.0, B - 0.135], [1 + 1j, 2, -1j, 0.5]
    wave = {
        "lineshape": "spline",
        "knots": knots,
        "values": [{"real": z.real, "imag": z.imag} for z in map(complex, values)],
    }
    assert along("kpi", np.array(knots[1:3]), **wave) == pytest.approx(values[1:3])
    model = zemach.Model(dalitz(*DECAYS["kpi"], {"x": {"pair": [1, 2]} | wave}, normalise=True))
    assert model.amplitudes({"s12": [1.0], "s13": [10.0]})["x"] == pytest.approx([2])


@needs_shared
def test_a_spline_wave_recovers_the_true_k_pi_s_wave_of_another_generator():
    case = SHARED / "cases/dp-to-k-pi-pi.yaml"
    truth = YAML(typ="safe").load(case)["models"]["amplitude"]
    at = "models.amplitude.terms"
    patch = {f"{at}.{name}": None for name in ("k0star_1430", "kappa", "nr")}
    patch[f"{at}.s_wave"] = {"lineshape": "spline", "pair": [2, 1], "knots": 50}
    results = zemach.run(case, "out", patch=patch, report=False)
    wave = results.fits["nominal"]["waves"]["amplitude.s_wave"]
    m, real, imag = np.array(wave["knots"])
    _, a, b, _ = truth["masses"]
    q, true = breakup(np.maximum(m, a + b + 1e-12), a, b), 7.4 * np.exp(1j * np.radians(161.6)) / 2
    for size, angle, mass, width in (
        (2.12132, -130.3, 1.463, 0.164),
        (3.542605, 16.3, 0.809, 0.47),
    ):
        running = width * q / breakup(mass, a, b) * mass / m
        true = true + size * np.exp(1j * np.radians(angle)) / (mass**2 - m**2 - 1j * mass * running)
    names = [
        f"nominal.amplitude.s_wave.values.{n}.{part}"
        for part in ("real", "imag")
        for n in range(1, 51)
    ]
    rows = [results.fits["nominal"]["free"].index(name) for name in names]
    covariance = np.array(results.fits["nominal"]["covariance"])[np.ix_(rows, rows)]
    offsets = np.concatenate([real - true.real, imag - true.imag])
    assert results.ok and np.abs(offsets / np.sqrt(covariance.diagonal())).max() < 3.5
    # The first two knots make up for the square root at threshold, which no cubic follows.
    beyond = np.r_[2:50, 52:100]
    chi2 = offsets[beyond] @ np.linalg.solve(covariance[np.ix_(beyond, beyond)], offsets[beyond])
    assert chi2 < 145  # p = 0.001 for 96 numbers
    assert np.median(np.abs(real + 1j * imag - true) / np.abs(true)) < 0.25
