"""Fits that go wrong in known ways: empty components, poor starts and flat directions."""

import numpy as np
from helpers import free, gaussian, kpipi, mass_fit, peak_on_slope, write
from slow import grid, intensity

#: Eleven events, none within ten widths of the peak.
SIDEBANDS = np.append(np.linspace(1.801, 1.83, 5), np.linspace(1.91, 1.949, 6))


def rare_decay(signal, masses=SIDEBANDS, **fit):
    sections = mass_fit(masses, **fit)
    sections["models"] = {"peak": gaussian(1.87, 0.004), "slope": {"type": "uniform", "of": "m"}}
    components = sections["fits"]["mass"]["components"]
    components["signal"]["yield"], components["background"]["yield"] = signal, free(10)
    return sections


def sideband_subtracted(seed):
    """Of 1,100 events 100 are flat background, and 200 sideband events have a weight of -½."""
    model, rng = kpipi(), np.random.default_rng(seed)
    del model["terms"]["flat"]
    s12, s13, areas = grid(model["masses"], 150)
    odds = [areas * intensity(model, s12, s13), areas]
    drawn = [
        rng.choice(len(areas), n, p=p / p.sum()) for n, p in zip((1000, 300), odds, strict=True)
    ]
    rows, weights = np.concatenate(drawn), np.repeat([1, -0.5], [1100, 200])
    return {
        "samples": {
            "data": write("data", s12=s12[rows], s13=s13[rows], w=weights) | {"weight": "w"}
        },
        "models": {"a": model},
        "fits": {"fit": {"data": "data", "model": "a", "starts": 10}},
    }


def started(masses, mean, sigma=0.005, **fit):
    sections = mass_fit(masses, **fit)
    sections["models"]["peak"] = gaussian(
        mean if isinstance(mean, dict) else free(mean), free(sigma)
    )
    return sections


def product(efficiency, seed=1):
    sections = mass_fit(peak_on_slope(seed, 600, 400))
    sections["parameters"] = {"bf": free(1e-3), "eff": efficiency}
    sections["fits"]["mass"]["components"]["signal"]["yield"] = "1e6 * bf * eff"
    return sections
