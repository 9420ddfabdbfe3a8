"""The fast likelihood against a plain one, and its derivatives against finite differences."""

import copy

import numpy as np
import pytest
import slow
from helpers import (
    assert_derivatives,
    constant,
    exponential,
    fit_problem,
    flat_like,
    free,
    gaussian,
    generated,
    kkpi,
    kpipi,
    mass_fit,
    term,
    write,
)

from zemach.parameters.space import ParameterValues

FLOATING = kpipi(scalar=term((1, 2), 0, free(1.43), free(0.2), free(1.5), free(0.9)))


def dalitz_fit(model, **fit):
    return {
        "samples": {
            "data": generated("a", 600),
            "mc": generated("flat", 3000) | {"weight": "1 + s12"},
        },
        "models": {"a": model, "flat": flat_like(model), "tilt": exponential(free(-0.4), "s23")},
        "fits": {"fit": {"data": "data", "model": "a"} | fit},
    }


def everything_at_once():
    """Mass x Dalitz, nested sums, expressions, constraints and negative weights."""
    sections = dalitz_fit(FLOATING)
    parts = {"core": {"model": "core", "fraction": free(0.7)}, "tail": {"model": "tail"}}
    sections["parameters"] = {"share": {"constraint": "0.4 +- 0.1"}, "mean": free(0.1)}
    sections["models"] |= {
        "core": gaussian("mean", free(0.5)),
        "tail": gaussian("mean", "2 * core.sigma"),
        "peak": {"type": "sum", "components": parts},
        "slope": exponential(free(0.01)),
    }
    data = generated(["a", "peak"], 600, ranges={"m": [-2, 2]})
    sections["samples"]["data"] = data | {"weight": "1 + m"}
    components = {
        "signal": {"model": ["peak", "a"], "efficiency": "tilt", "yield": free(400)},
        "background": {"model": ["slope", "tilt"], "yield": "share * signal.yield"},
    }
    sections["fits"] = {"fit": {"data": "data", "components": components, "ranges": {"m": [-2, 2]}}}
    return sections


CASES = {
    "mass fit": lambda: mass_fit() | {"fits": {"fit": mass_fit()["fits"]["mass"]}},
    "fixed shapes": lambda: dalitz_fit(kkpi()),
    "tables on a sample": lambda: dalitz_fit(FLOATING, accepted="mc"),
    "normalised tables": lambda: dalitz_fit(FLOATING | {"normalise": True}),
    "cleo and a radius": lambda: dalitz_fit(
        kpipi(kstar=term((1, 2), 1, free(0.9), 0.05)) | {"angular": "cleo", "radius": free(2.0)}
    ),
    "everything": everything_at_once,
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("cartesian", [False, True])
def test_gradient_and_hessian_match_finite_differences(case, cartesian):
    assert_derivatives(fit_problem(**CASES[case]()).likelihood, cartesian)


@pytest.mark.parametrize("accepted", [False, True])
def test_cached_integrals_follow_every_parameter_shared_ones_included(accepted):
    def model(mass, width, radius, size):
        terms = {
            "kstar": term((1, 2), 1, 0.896, 0.047),
            "scalar": term((1, 2), 0, mass, width, size, 0.9),
            "tensor": term((1, 2), 2, mass, 0.11, 2.0, -1.0),
            "flat": constant(size, -0.4),
        }
        return kpipi(**terms) | {"radius": radius}

    start = {"mass": 1.43, "width": 0.2, "radius": 3.0, "size": 2.0}
    sections = dalitz_fit(model(*start), **({"accepted": "mc"} if accepted else {}))
    fit = fit_problem(**sections, parameters={name: free(value) for name, value in start.items()})
    data, mc = fit.data[0].columns, fit.events.table("mc") if accepted else None
    for moved in start:
        values = start | {moved: 1.03 * start[moved]}
        plain = model(**values)
        if accepted:
            norm = np.average(
                slow.intensity(plain, mc.columns["s12"], mc.columns["s13"]), weights=mc.weights
            )
        else:
            s12, s13, weights = slow.grid(plain["masses"], 500)
            norm = weights @ slow.intensity(plain, s12, s13)
        expected = -np.log(slow.intensity(plain, data["s12"], data["s13"]) / norm).sum()
        point = ParameterValues(
            np.array([values[parameter.name] for parameter in fit.fit.parameter_set.free])
        )
        assert fit.likelihood(point).value == pytest.approx(expected, abs=2e-3)


def test_a_table_is_made_again_when_the_peak_moves_away_from_it(run):
    truth = kkpi(phi=term((1, 2), 1, 1.05, 0.003, 1.1, 0.4))
    far = copy.deepcopy(truth)
    far["terms"]["phi"] |= {"mass": free(1.08), "width": free(0.08)}
    near = copy.deepcopy(truth)
    near["terms"]["phi"] |= {"mass": free(1.05), "width": free(0.003)}
    results = run(
        samples={"data": generated("truth", 5000)},
        models={"truth": truth, "far": far, "near": near},
        fits={f"from_{name}": {"data": "data", "model": name} for name in ("far", "near")},
    )
    assert results.ok
    assert results.fits["from_far"]["integral_error"] < 1e-5
    assert results.fits["from_far"]["nll"] == pytest.approx(
        results.fits["from_near"]["nll"], abs=0.01
    )


def histogram_fit(model, of, bins, sample, data, **fit):
    histogram = {"type": "histogram", "of": of, "sample": "source", "bins": bins}
    return {
        "samples": {"source": sample, "data": data},
        "models": {"a": model, "h": histogram},
        "fits": {"fit": {"data": "data", "model": "h"} | fit},
    }


def densities(**sections):
    fit = fit_problem(**sections)
    return fit.likelihood.categories[0].values(fit.reference_points[0])


def test_a_histogram_is_count_over_width():
    source = write("source", m=[0.5, 1.5, 2.0, 3.5], w=[1.0, 2.0, 4.0, 1.0]) | {"weight": "w"}
    data = write("data", m=[0.2, 2.9, 3.1])
    sections = histogram_fit(
        gaussian(0, 1), "m", [[0, 1, 3, 4]], source, data, ranges={"m": [0, 4]}
    )
    np.testing.assert_allclose(densities(**sections), [1 / 8, 3 / 8, 1 / 8])


def test_a_histogram_in_two_observables_is_count_over_area():
    source = write("source", x=[0.5, 0.5, 0.5, 1.5], y=[1.0, 1.0, 3.0, 3.0])
    data = write("data", x=[0.1, 0.9, 1.2], y=[0.3, 3.3, 2.1])
    sections = histogram_fit(
        gaussian(0, 1), ["x", "y"], 2, source, data, ranges={"x": [0, 2], "y": [0, 4]}
    )
    np.testing.assert_allclose(densities(**sections), [2 / 8, 1 / 8, 1 / 8])


@pytest.mark.parametrize("of", [["s12", "s13"], ["s13", "s23"], ["min(s12, s13)", "max(s12, s13)"]])
def test_a_histogram_of_phase_space_is_flat_at_the_edge_and_beside_a_veto(of):
    model = flat_like(kpipi())
    veto = {"cuts": {"veto": "abs(s12 - 1.2) > 0.1 and abs(s13 - 1.2) > 0.1"}}
    values = densities(
        **histogram_fit(model, of, 4, generated("a", 400_000), generated("a", 2000) | veto)
    )
    assert np.std(values) < 0.015 * np.mean(values)


def test_a_histogram_is_symmetric_even_if_its_sample_is_ordered():
    model = kpipi()
    s12, s13, _ = slow.grid(model["masses"], 12)
    data = write("data", s12=np.append(s12, s13), s13=np.append(s13, s12))
    ordered = write("source", s12=np.minimum(s12, s13), s13=np.maximum(s12, s13))
    one, other = np.split(densities(**histogram_fit(model, ["s12", "s23"], 3, ordered, data)), 2)
    np.testing.assert_allclose(one, other)
    assert one.min() > 0


def test_data_in_empty_bins_are_reported(run):
    sections = histogram_fit(
        gaussian(0, 1), "m", 2, write("s", m=[0.5]), write("d", m=[0.4, 1.4]), ranges={"m": [0, 2]}
    )
    results = run(**sections)
    assert "empty bins of histogram 'h': 1" in results.warnings[0]
    assert "zero, negative or undefined at 1 event" in results.fits["fit"]["problems"][0]
