"""Kinematic fits, against a general minimiser and by their χ² and pulls."""

import numpy as np
import pytest
from helpers import PI, needs_shared, read
from scipy import optimize, stats
from whole_events import FINALS, made_events, reference, sample, saved

from zemach.physics.kinematic_fit import Beam, Chain, Member

TRACK_PULLS = ("px_pull", "py_pull", "pz_pull")
SHOWER_PULLS = ("energy_pull", "theta_pull", "phi_pull")
MATCHED = {"cuts": {"right": "matched and not radiated"}}


def assert_calibrated(run, events, lists, ndf, pulls, define=None):
    lists = {name: spec | MATCHED for name, spec in (FINALS | lists).items()}
    columns = [f"fit.{key}" for key in ("probability", "ndf", "converged", *pulls)]
    run(
        events={"all": events},
        particles=lists,
        samples={"s": sample("top", columns, define=define or {})},
    )
    table = read(run.out / "samples/s.parquet")
    good = table["_fit_converged"] > 0
    assert good.sum() > 300 and good.mean() > 0.995 and (table["_fit_ndf"] == ndf).all()
    assert stats.kstest(table["_fit_probability"][good], "uniform").pvalue > 1e-3
    for name in (*(f"_fit_{pull.replace('.', '_')}" for pull in pulls), *(define or {})):
        values, error = table[name][good], 1 / np.sqrt(good.sum())
        assert abs(values.mean()) < 0.03 + 4 * error and abs(values.std() - 1) < 0.01 + 3 * error, (
            name
        )
    return table


def of(label, keys):
    return [f"{label}.{key}" for key in keys]


def fitted(decay, **constraints):
    return {"decay": decay, "fits": {"fit": constraints}}


PI0S, KS = {"decay": "pi0 -> photon photon"}, {"decay": "K(S)0 -> pion+ pion-"}


@needs_shared
@pytest.mark.parametrize(
    ("file", "detector"),
    [("psi3770-d-to-pi-pi0-pi0", "besiii"), ("upsilon4s-b-to-rho-rho", "belle2")],
)
def test_the_pi0_mass_fit_has_flat_probabilities_and_unit_pulls(run, file, detector):
    # Photons from a K_S do not come from the origin, as the fit takes them to.
    events = reference(file, {"preset": detector, "shower_radius": 1e6})
    lists = {"top": fitted(PI0S["decay"], mass="self")}
    assert_calibrated(run, events, lists, 1, of("photon1", SHOWER_PULLS))


@needs_shared
def test_the_k_short_vertex_fit_has_flat_probabilities_and_unit_pulls(run):
    lists = {"top": fitted(KS["decay"], vertex="self")}
    truth = {"m": "(fit.mass - mass(truth)) / fit.mass_error"}
    assert_calibrated(run, reference("psi3770-generic", "besiii"), lists, 1, [], truth)


@needs_shared
@pytest.mark.parametrize(
    ("constraints", "ndf"),
    [
        ({"vertex": ["self", "d"]}, 6),
        ({"vertex": ["self", "d"], "mass": ["self", "d"]}, 8),
        ({"vertex": ["self", "d"], "mass": ["self", "d"], "beam_spot": True}, 10),
    ],
)
def test_the_fit_of_a_whole_b_chain_has_flat_probabilities_and_unit_pulls(run, constraints, ndf):
    events = reference("upsilon4s-b-to-d-pi-pi", "babar")
    events["beam"] = events["beam"] | {"spot": [0.1, 0.01, 9]}
    lists = {
        "d": {"decay": "D+ -> kaon- pion+ pion+"},
        "top": fitted("B- -> d+ pion- pion-", **constraints),
    }
    truth = {"p_x": "(px(fit.d) - px(d.truth)) / fit.d.px_error"}
    assert_calibrated(
        run, events, lists, ndf, of("d.kaon", TRACK_PULLS) + of("pion1", TRACK_PULLS), truth
    )


@needs_shared
def test_the_rho_rho_chain_has_flat_probabilities_and_unit_pulls(run):
    lists = {
        "pi0": PI0S,
        "top": fitted("B+ -> pion+ pion+ pion- pi0", vertex="self", mass=["self", "pi0"]),
    }
    pulls = of("pi0.photon1", SHOWER_PULLS) + of("pion3", TRACK_PULLS)
    assert_calibrated(run, reference("upsilon4s-b-to-rho-rho", "belle2"), lists, 5, pulls)


@pytest.fixture(scope="module")
def made():
    return made_events(5000)


DOUBLE = {
    "pi0": PI0S,
    "ks": KS,
    "d": {"decay": "D+ -> kaon- pion+ pion+"},
    "tag": {"decay": "D- -> ks pion- pi0"},
}


def test_the_fit_to_the_beams_momentum_has_flat_probabilities_and_unit_pulls(run, made):
    top = fitted("psi(3770) -> d+ tag-", beam_momentum=True, mass=["d", "tag.pi0", "tag.ks"])
    pulls = of("d.kaon", TRACK_PULLS) + of("tag.pi0.photon2", SHOWER_PULLS)
    misses = {"e": "(energy(fit.tag) - energy(tag.truth)) / (fit.tag.energy_error)"}
    assert_calibrated(
        run, saved("made", made, detector="besiii"), DOUBLE | {"top": top}, 7, pulls, misses
    )


def test_events_given_the_beams_spread_still_fit_with_flat_probabilities(run, made):
    vertices = ["tag", "tag.ks"]
    top = fitted("psi(3770) -> d+ tag-", beam_momentum=True, mass="d", vertex=vertices)
    events = saved("made", made, detector="belle2", beam={"mass": 3.773, "spread": 0.004})
    spread = {"e": "(energy(d.truth) - 3.773 / 2) / 0.002"}
    assert_calibrated(run, events, DOUBLE | {"top": top}, 7, of("d.kaon", TRACK_PULLS), spread)


def test_the_flight_of_a_k_short_follows_its_lifetime(run, made):
    lists = FINALS | {"top": fitted(KS["decay"], vertex="self") | MATCHED}
    life = {"life": "fit.flight * mass(truth) / p(truth)"}
    events = saved("made", made, detector={"preset": "babar", "track_radius": 1e4})
    run(events={"all": events}, particles=lists, samples={"s": sample("top", define=life)})
    assert np.median(read(run.out / "samples/s.parquet")["life"]) == pytest.approx(
        26.8 * np.log(2), rel=0.06
    )


def test_the_flight_of_a_prompt_resonance_has_unit_significance(run, made):
    lists = {"top": fitted("K*(892)~0 -> kaon- pion+", vertex="self")}
    prompt = made | {f"particle_v{axis}": 0 * made["particle_vx"] for axis in "xyz"}
    events = saved(
        "made", prompt, detector="babar", beam={"mass": 3.773, "spot": [0.05, 0.01, 0.1]}
    )
    assert_calibrated(run, events, lists, 1, [], {"s": "fit.flight_significance"})


def test_the_vertex_of_the_rest_of_the_event_has_flat_probabilities_and_finds_the_other_meson(
    run, made
):
    prompt = made | {f"particle_v{axis}": 0 * made["particle_vx"] for axis in "xyz"}
    lists = FINALS | DOUBLE | {"track": {"particle": "pi+"}}
    lists["tag"] = lists["tag"] | MATCHED | {"rest": ["track", "photon"]}
    columns = [f"rest.{key}" for key in ("z", "z_error", "chi2", "ndf", "tracks")]
    run(
        events={"all": saved("made", prompt, detector="belle2")},
        particles=lists,
        samples={"s": sample("tag", columns, cuts={"two": "rest.tracks > 1"})},
    )
    table = read(run.out / "samples/s.parquet")
    assert (
        set(table["_rest_tracks"]) == {2, 3}
        and (table["_rest_ndf"] == 2 * table["_rest_tracks"] - 3).all()
    )
    assert (
        stats.kstest(stats.chi2.sf(table["_rest_chi2"], table["_rest_ndf"]), "uniform").pvalue
        > 1e-3
    )
    assert np.std(table["_rest_z"] / table["_rest_z_error"]) == pytest.approx(1, abs=0.06)


def test_a_mass_and_vertex_fit_agrees_with_a_general_minimiser():
    rng = np.random.default_rng(3)
    true = np.array([[0.3, 0.2, 0.1, 5, 4, 3], [0.4, -0.2, 0.1, 5, 4, 3]])
    true[:, 3:] += 20 * true[:, :3]
    roots = rng.normal(size=(2, 6, 6)) * np.repeat([0.002, 0.05], 3)[:, None]
    seen = true + np.einsum("tij,tj->ti", roots, rng.normal(size=(2, 6)))
    tracks = [
        Member(PI, measured=(x[None], (root @ root.T)[None]))
        for x, root in zip(seen, roots, strict=True)
    ]
    chain = Chain(
        Member(0.4976, tracks, True), Beam(np.array([4.0, 0, 0, 0]), 0, np.zeros(3)), False, False
    )
    found = chain.fitted(errors=False)

    def tracks_of(x):  # the vertex, two momenta, and how far along each track its point lies
        return np.array(
            [[*p, *(x[:3] + step * p)] for p, step in zip(x[3:9].reshape(2, 3), x[9:], strict=True)]
        )

    def residuals(x):
        p = x[3:9].reshape(2, 3)
        mass2 = np.sqrt((p * p).sum(axis=1) + PI**2).sum() ** 2 - (p.sum(axis=0) ** 2).sum()
        pulls = np.linalg.solve(roots, (tracks_of(x) - seen)[..., None]).ravel()
        return [*pulls, (mass2 - 0.4976**2) * 1e6]

    best = optimize.least_squares(
        residuals, [5, 4, 3, *true[:, :3].ravel(), 20, 20], x_scale="jac", xtol=1e-14, ftol=1e-14
    )
    assert found.ndf == 2 and found.chi2[0] == pytest.approx(2 * best.cost, rel=1e-4)
    np.testing.assert_allclose(found.values[0, -3:], best.x[:3], atol=1e-4)


def test_a_fit_that_cannot_converge_says_so():
    parallel = np.array([[0.0, 0, 1, 0, 0, 0], [0, 0, 2, 1, 0, 0]])
    tracks = [Member(PI, measured=(x[None], 1e-6 * np.eye(6)[None])) for x in parallel]
    chain = Chain(
        Member(None, tracks, True), Beam(np.array([4.0, 0, 0, 0]), 0, np.zeros(3)), False, False
    )
    found = chain.fitted(errors=True)
    assert found.chi2[0] == np.inf and np.isnan(found.values).all()
