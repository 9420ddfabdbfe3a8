"""The fast paths of a cascade against plain ones: derivatives, integrals and generation."""

import numpy as np
import pytest
from cascades import ONE, as_momenta, cascade, flat_like, intensity, jpsi_kstar, k3pi, lambda_c
from helpers import assert_derivatives, fit_problem, free, generated, pull, read
from scipy import stats

POLARISED = {"x": free(0.2), "y": free(0.1), "z": free(-0.6)}


def with_shapes(**keys):
    """Two floating lineshapes in one chain, with identical pions."""
    model = k3pi(**keys)
    model["states"]["a1"] |= {"mass": free(1.23), "width": free(0.4)}
    model["states"]["rho"] |= {"mass": free(0.775), "width": free(0.15)}
    return model


def polarised_with_shape(**keys):
    model = lambda_c(polarisation=POLARISED, **keys)
    model["terms"]["delta"] |= {"mass": free(1.232), "radius": free(1.5)}
    return model


def with_user_shapes(**keys):
    """A formula and a spline wave, each at an inner vertex."""
    model = k3pi(**keys)
    line = {"lineshape": "expression", "formula": "exp(-a * s)", "parameters": {"a": free(1.0)}}
    model["states"]["kstar"] = {"spin": 1, "into": [1, 2], **line}
    values = [ONE, {"magnitude": free(2.0), "phase": free(1.0)}, ONE, ONE]
    wave = {"lineshape": "spline", "knots": [0.2, 0.6, 1.0, 1.4], "values": values}
    model["states"]["sigma"] = {"spin": 0, "into": [3, 4], **wave}
    model["terms"]["wave"] = {"into": ["kstar", "sigma"], "magnitude": free(3), "phase": 0.5}
    return model


def fit_of(model, events=300, **fit):
    return {
        "models": {"a": model},
        "samples": {"data": generated("a", events)},
        "fits": {"fit": {"data": "data", "model": "a", **fit}},
    }


@pytest.mark.parametrize(
    "model",
    [
        jpsi_kstar(),
        with_shapes(),
        with_shapes(tabulate=False, points=2**11),
        polarised_with_shape(),
        polarised_with_shape(tabulate=False, points=2**11),
        with_user_shapes(),
    ],
)
def test_derivatives_agree_with_finite_differences(model):
    assert_derivatives(fit_problem(**fit_of(model)).likelihood, tolerance=2e-5)


@pytest.mark.parametrize("model", [with_shapes, polarised_with_shape])
def test_reduced_lineshapes_give_the_fit_of_exact_ones_from_a_start_far_away(run, model):
    def fitted(tabulate):
        sections = fit_of(model(tabulate=tabulate, points=2**13), 1500)
        sections["models"]["true"] = model()
        sections["samples"]["data"] = generated("true", 1500)
        own = sections["models"]["a"]
        state = own["states"].get("a1") or own["terms"]["delta"]
        state["mass"] = free(state["mass"]["start"] + 0.05)
        return run(**sections)

    fast, exact = fitted(True), fitted(False)
    assert fast.ok and exact.ok
    for name in (n for n in exact if n.endswith(("mass", "width", "fraction", ".z"))):
        if error := exact[name].stat:
            assert fast[name].value == pytest.approx(exact[name].value, abs=0.01 * error), name
            assert fast[name].stat == pytest.approx(error, rel=0.01), name


def test_steps_with_an_estimated_hessian_end_at_the_same_minimum_and_errors(run, monkeypatch):
    model = polarised_with_shape()
    sections = fit_of(model, 2000, components={"signal": {"model": "a", "yield": free(1500)}})
    del sections["fits"]["fit"]["model"]
    sections["samples"]["data"] |= {"weight": "1 + 0.3 * cos_12 - 1.5 * (m12 > 2.1)"}
    found = []
    for costly in (0, np.inf):
        monkeypatch.setattr("zemach.amplitudes.cascade.placed._COSTLY", costly)
        found.append(run(**sections))
    for name in ("a.delta.mass", "a.delta.fraction", "a.polarisation.z", "signal.yield"):
        estimated, exact = (each[f"fit.{name}"] for each in found)
        assert estimated.value == pytest.approx(exact.value, abs=0.002 * exact.stat)
        assert estimated.stat == pytest.approx(exact.stat, rel=0.002)


def flat_events(masses, count, seed=0):
    """Weighted phase space by Raubold and Lynch's method, as (events, daughters, 4)."""
    rng, (parent, *own) = np.random.default_rng(seed), masses
    inner = np.sort(rng.random((len(own) - 2, count)), axis=0)
    steps = np.vstack([np.zeros(count), inner, np.ones(count)]) * (parent - sum(own))
    chain, weights = steps + np.cumsum(own)[:, None], np.ones(count)
    found = np.zeros((count, len(own), 4))
    found[:, 0, 0] = own[0]
    for n in range(1, len(own)):
        whole, rest = chain[n], chain[n - 1]
        q = (
            np.sqrt((whole**2 - (rest + own[n]) ** 2) * (whole**2 - (rest - own[n]) ** 2))
            / 2
            / whole
        )
        axis = stats.uniform_direction(3).rvs(count, random_state=rng)
        energy, before = np.hypot(rest, q)[:, None], found[:, :n].copy()
        along = np.einsum("ndi,ni->nd", before[..., 1:], axis)
        found[:, :n, 0] = (energy * before[..., 0] + q[:, None] * along) / rest[:, None]
        boosted = (energy * along + q[:, None] * before[..., 0]) / rest[:, None]
        found[:, :n, 1:] += (boosted - along)[..., None] * axis[:, None]
        found[:, n] = np.column_stack([np.hypot(own[n], q), -q[:, None] * axis])
        weights *= q
    return found, weights


def mass_of(momenta, *daughters):
    return np.sqrt(momenta[:, [n - 1 for n in daughters]].sum(axis=1) ** 2 @ [1, -1, -1, -1])


@pytest.mark.parametrize(
    ("model", "masses"),
    [
        (k3pi(), [1.86484, 0.493677, *[0.13957039] * 3]),
        (lambda_c(polarisation={"z": -0.9}), [2.28646, 0.938272, 0.493677, 0.13957039]),
    ],
)
def test_generated_events_and_fractions_are_those_of_weighted_phase_space(run, model, masses):
    model = model | {"masses": masses, "points": 2**16}
    first = next(iter(model["terms"]))
    results = run(
        models={"a": model},
        samples={"data": generated("a", 20_000)},
        measurements={"first": f"a.{first}.fraction"},
    )
    ours, (flat, weights) = (
        as_momenta(read(run.out / "samples/data.parquet")),
        flat_events(masses, 200_000),
    )
    whole = weights * intensity(model, flat)
    alone = weights * intensity(model | {"terms": {first: model["terms"][first]}}, flat)
    assert results["first"].value == pytest.approx(alone.sum() / whole.sum(), rel=0.02)
    for variable in (
        lambda p: mass_of(p, 1, 2),
        lambda p: mass_of(p, 2, 3),
        lambda p: p[:, 0, 3],
        lambda p: np.cross(p[:, 0, 1:], p[:, 1, 1:])[:, 2],
    ):
        edges = np.quantile(variable(ours), np.linspace(0, 1, 21))
        seen = np.histogram(variable(ours), edges)[0]
        scaled = whole * len(ours) / whole.sum()
        expected, noise = (
            np.histogram(variable(flat), edges, weights=scaled**n)[0] for n in (1, 2)
        )
        assert stats.chi2.sf(((seen - expected) ** 2 / (expected + noise)).sum(), 19) > 1e-3


def test_a_narrow_peak_is_integrated_and_generated_in_any_pair(run):
    """Half of a Breit-Wigner lies within half its width of the peak."""
    line = {"spin": 0, "lineshape": "fixed_width"}
    states = {
        "narrow": {"mass": free(0.78), "width": free(0.002), "into": [3, 4], **line},
        "broad": {"mass": 0.9, "width": 0.3, "into": [1, 2], **line},
    }
    terms = {"a": {"into": ["broad", "narrow"], **ONE}}
    model = cascade("D0 -> K- pi+ pi+ pi-", terms, states, points=2**16)
    results = run(**fit_of(model, 5000))
    assert abs(pull(results["fit.a.narrow.width"], 0.002)) < 3.5
    momenta = as_momenta(read(run.out / "samples/data.parquet"))
    apart = np.minimum(*(abs(mass_of(momenta, n, 4) - 0.78) for n in (2, 3)))
    assert np.mean(apart < 0.001) == pytest.approx(0.5, abs=0.03)


def test_a_pole_below_threshold_gives_a_finite_intensity():
    model = lambda_c()
    model["terms"]["broad"] |= {"resonance": "Lambda(1405)", "lineshape": "fixed_width"}
    flat, _ = flat_events([2.28646, 0.938272, 0.493677, 0.13957039], 200)
    assert (intensity(model, flat) > 0).all()


@pytest.mark.parametrize("model", [k3pi(), lambda_c(polarisation=POLARISED)])
def test_fractions_and_interference_add_up_to_one_before_and_after_a_fit(run, model):
    terms = list(model["terms"])
    pairs = [f"{a}.{b}.interference" for i, a in enumerate(terms) for b in terms[i + 1 :]]
    parts = [*pairs, *(f"{each}.fraction" for each in terms)]
    sums = {at: " + ".join(f"{at}.{p}" for p in parts) for at in ("a", "fit.a")}
    results = run(**fit_of(model, 2000), measurements={"before": sums["a"], "after": sums["fit.a"]})
    assert [results[n].value for n in ("before", "after")] == pytest.approx([1, 1], abs=1e-9)


def test_the_error_of_the_integral_is_reported_and_covers_a_finer_one(run):
    sections = fit_of(k3pi(), 5000)
    sections["models"]["true"], sections["samples"]["data"] = k3pi(), generated("true", 5000)
    rough, fine = (run({"models.a.points": 2**n}, **sections) for n in (12, 18))
    name = "fit.a.vv.fraction"
    (error,), (small,) = rough[name].syst.values(), fine[name].syst.values()
    assert abs(rough[name].value - fine[name].value) < 4 * error and small < error / 6
    assert any("'points'" in text for text in rough.warnings) and not fine.warnings


def test_phase_space_is_flat(run):
    masses = [1.86484, 0.493677, *[0.13957039] * 3]
    run(models={"a": flat_like(k3pi(masses=masses))}, samples={"data": generated("a", 20_000)})
    ours, (flat, weights) = (
        as_momenta(read(run.out / "samples/data.parquet")),
        flat_events(masses, 200_000),
    )
    kept = flat[np.random.default_rng(1).random(len(flat)) * weights.max() < weights]
    for daughters in ((1, 2), (2, 3), (1, 3, 4)):
        assert stats.ks_2samp(mass_of(ours, *daughters), mass_of(kept, *daughters)).pvalue > 1e-3
