"""Each lineshape by a property of its own, and the lineshapes that users write."""

import numpy as np
import pytest
from helpers import (
    PI,
    SHARED,
    D,
    K,
    assert_derivatives,
    command,
    constant,
    dalitz,
    engine,
    free,
    generated,
    kpipi,
    needs_shared,
    pull,
    term,
)
from ruamel.yaml import YAML

import zemach

B = 5.27934
DECAYS = {
    "kpi": ("B0 -> K+ pi- pi0", (B, K, PI, 0.135)),
    "pipi": ("B+ -> pi+ pi- K+", (B, PI, PI, K)),
    "dpi": ("B0 -> D- pi+ K(S)0", (B, D, PI, 0.497611)),
    "kk": ("B+ -> K+ K- pi+", (B, K, K, PI)),
}


def along(decay, m, **shape):
    """A term with a coefficient of 1, where cos θ = 1/2, with no barrier of the parent."""
    name, masses = DECAYS[decay]
    parent, a, b, c = masses
    own = {"pair": [1, 2], "magnitude": 1, "phase": 0} | shape
    model = zemach.Model(dalitz(name, masses, {"x": own}, parent_radius=0, angular="legendre"))
    e_a, e_c = (m**2 + a**2 - b**2) / (2 * m), (parent**2 - m**2 - c**2) / (2 * m)
    s13 = a**2 + c**2 + 2 * e_a * e_c - np.sqrt((e_a**2 - a**2) * (e_c**2 - c**2))
    return model.amplitudes({"s12": m**2, "s13": s13})["x"] / 0.5 ** shape.get("spin", 0)


def breakup(m, a, b):
    return np.sqrt((m**2 - (a + b) ** 2) * (m**2 - (a - b) ** 2)) / (2 * m)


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
        engine(
            models={"a": model | {"tabulate": tabulate}},
            samples={"data": generated("a", 500)},
            fits={"fit": {"data": "data", "model": "a"}},
        )
        for tabulate in (True, False)
    )
    point = fast.fit.space.start()
    assert not fast.remarks() and fast.error(point) < 1e-5
    assert fast.likelihood(point).value == pytest.approx(slow.likelihood(point).value, abs=1e-3)
    assert_derivatives(fast.likelihood, tolerance=1e-5)


def test_rescattering_floats_on_the_direct_path_with_the_right_derivatives():
    shape = {"lineshape": "rescattering", "lambda_kk": free(2.5), "c0": free(1.3)}
    own = {"pair": [1, 2], "magnitude": 1, "phase": 0} | shape
    fit = engine(
        models={"a": dalitz(*DECAYS["kk"], {"x": own, "flat": constant(free(0.1), free(1.0))})},
        samples={"data": generated("a", 500)},
        fits={"fit": {"data": "data", "model": "a"}},
    )
    assert fit.remarks()
    assert_derivatives(fit.likelihood, tolerance=1e-5)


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


PLUGIN = """
import numpy as np
from scipy import special
import zemach

@zemach.lineshape
def mine(s, m, q, q0, form, mass, width):
    return 1 / (mass**2 - s - 1j * mass * width * (q / q0) ** 3 * (mass / m) * form**2)

@zemach.shape
def bell(x, centre, sigma):
    return np.where(x > 0, special.exp2(-0.5 * ((x - centre) / sigma) ** 2 / np.log(2)), 0)

@zemach.lineshape
def broken(s):
    return s.nothing
"""
KSTAR = term((1, 2), 1, free(0.896), free(0.047))
FORMULA = "1 / (mass**2 - s - i * mass * width * (q / q0)**3 * (mass / m) * form**2)"


def with_kstar(**shape):
    return {
        "zemach": 1,
        "models": {"truth": kpipi(), "a": kpipi(kstar=KSTAR | shape)},
        "samples": {"data": generated("truth", 20_000)},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN)
    return tmp_path / "own.py"


@pytest.mark.parametrize(
    "shape",
    [{"lineshape": "plugin", "function": "mine"}, {"lineshape": "expression", "formula": FORMULA}],
)
def test_a_users_lineshape_gives_the_fit_of_the_built_in_one(plugin, shape):
    built_in, own = (
        zemach.run(each, out, report=False, plugins=[plugin])
        for each, out in ((with_kstar(), "a"), (with_kstar(**shape), "b"))
    )
    assert own.ok and not own.warnings
    assert own.fits["fit"]["nll"] == pytest.approx(built_in.fits["fit"]["nll"], abs=1e-5)
    for name in built_in.fits["fit"]["free"]:
        assert abs(pull(own[name], built_in[name].value)) < 1e-3
        assert own[name].stat == pytest.approx(built_in[name].stat, rel=1e-4)


def test_a_plugin_needs_the_option_and_an_edit_to_it_refits(plugin):
    with (plugin.parent / "a.yaml").open("w") as file:
        YAML().dump(with_kstar(lineshape="plugin", function="mine"), file)
    refused = command("run", "a.yaml", "--no-report")
    assert refused.returncode == 2 and "Give its file with --plugin" in refused.stderr
    assert command("run", "a.yaml", "--no-report", "--plugin", plugin).returncode == 0
    before = zemach.load("results")["fit.a.kstar.width"].value
    plugin.write_text(PLUGIN.replace("1j * mass", "2j * mass"))
    command("run", "a.yaml", "--no-report", "--plugin", plugin)
    assert zemach.load("results")["fit.a.kstar.width"].value == pytest.approx(before / 2, rel=0.01)


def test_a_plugins_fault_is_named_with_its_line(plugin):
    with pytest.raises(zemach.InputError, match=r"broken\(\) fails at .*own.py:16: AttributeError"):
        zemach.run(
            with_kstar(lineshape="plugin", function="broken"), report=False, plugins=[plugin]
        )


def test_a_plugin_shape_may_use_any_library_and_fits_as_the_built_in_one(plugin):
    data = {"m": np.random.default_rng(1).normal(1.87, 0.002, 5000)}
    spec = {
        "type": "plugin",
        "function": "bell",
        "of": "m",
        "parameters": {"centre": free(1.871), "sigma": free(0.003)},
    }
    fit = zemach.Model(spec, ranges={"m": [1.7, 2.0]}, plugins=[plugin]).fit(data)
    assert fit.ok and fit["centre"].value == pytest.approx(data["m"].mean(), abs=1e-7)
    assert fit["sigma"].stat == pytest.approx(data["m"].std() / 100, rel=1e-3)


def test_a_plugin_reaches_dask_workers(plugin, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from zemach.parallel.cluster import Cluster

    monkeypatch.setattr(Cluster, "patience", 0)
    analysis = with_kstar(lineshape="plugin", function="mine") | {
        "toys": {"t": {"fit": "fit", "count": 6}}
    }
    local = zemach.run(analysis, "a", report=False, plugins=[plugin], workers=1)
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        remote = zemach.run(analysis, "b", report=False, plugins=[plugin], scheduler=client)
        assert any(
            entry
            for entry in client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        )
    assert remote.values == local.values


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
