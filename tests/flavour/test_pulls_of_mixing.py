"""Pulls of toys, whose generator shares no integral and no convolution with the likelihood."""

import pytest
from flavours import decay, kspipi, polar, resolution, spline, tagger
from helpers import exponential, flat_like, free, gaussian, generated

MASS = {"m": [5.2, 5.4]}
COMMON = {
    "peak": gaussian(5.28, 0.015),
    "slope": exponential(-3),
    "flat": flat_like(kspipi()),
    "d0": kspipi(),
    "errors": gaussian(0.15, 0.04, "t_err"),
    "mistags": {"type": "uniform", "of": "eta"},
    "clock": resolution(
        "t_err", core={"scale": free(1.1), "bias": -0.1}, tail={"scale": 3, "fraction": 0.1}
    ),
    "tagger": tagger(
        mistag="eta",
        mean=0.2,
        p0={"constraint": "0.21 +- 0.01"},
        p1=0.95,
        delta_p0=0.02,
        efficiency=0.8,
    ),
    "acceptance": spline([0.6, 0.8, 1, 1, 0.9], [-1, 2, 8]),
    "prompt": decay(lifetime=0, resolution="clock"),
}
TIMED = {
    "lifetime": free(1.0),
    "resolution": "clock",
    "tags": ["tagger"],
    "production_asymmetry": 0.03,
}
#: For each study, the signal, the models of the background, and the results that it is about.
STUDIES = {
    "cp": (decay(**TIMED, delta_m=1.5, s=free(0.6), c=free(-0.2)), ["prompt"], "s c"),
    "mixing": (
        decay(**TIMED, amplitude="d0", x=free(0.1), y=free(0.06), q_over_p=polar(1.1, 0.2)),
        ["prompt", "flat"],
        "x y",
    ),
    "gamma": (
        {
            "type": "superposition",
            "amplitude": "d0",
            "charge": "q",
            "r_b": free(0.3),
            "delta_b": free(2.2),
            "gamma": free(1.15),
        },
        ["flat"],
        "gamma",
    ),
}


def study(label, count):
    signal, background, _ = STUDIES[label]
    timed = signal["type"] == "decay_time"
    # With 2,000 decays the NLL is no parabola in x, and 1,500 toys show pulls that are 9% too wide.
    size = 5000 if label == "mixing" and count > 100 else 1000
    parts = {
        "signal": {
            "model": ["peak", "signal"],
            "efficiency": ["acceptance"] * timed,
            "yield": free(2 * size),
        },
        "background": {"model": ["slope", *background], "yield": free(size)},
    }
    detector = generated(
        ["errors", "mistags"], 3000, ranges={"t_err": [0.05, 0.3], "eta": [0.05, 0.4]}
    )
    keys = (
        {"ranges": MASS | {"t": [-1, 8]}, "conditions": "detector"} if timed else {"ranges": MASS}
    )
    return {
        "samples": {"detector": detector, "data": generated("all", 3 * size, **keys)},
        "models": COMMON | {"signal": signal, "all": {"type": "sum", "components": parts}},
        "fits": {"fit": {"data": "data", "model": "all"}},
        "toys": {"toys": {"fit": "fit", "count": count}},
    }


@pytest.mark.parametrize("label", STUDIES)
@pytest.mark.parametrize("count", [80, pytest.param(1500, marks=pytest.mark.slow)])
def test_pulls_are_unit_with_background_resolution_and_wrong_tags(run, label, count):
    results = run(**study(label, count))
    assert results.ok and results.to_dict()["toys"]["toys"]["failed"] == 0
    for key in STUDIES[label][2].split():
        mean, width = (
            results[f"toys.signal.{key}.pull_{each}"].value for each in ("mean", "width")
        )
        print(f"{key}: mean {mean:+.3f}, width {width:.3f}")
        assert abs(mean) < 3.5 / count**0.5 and abs(width - 1) < 3.5 / (2 * count) ** 0.5
