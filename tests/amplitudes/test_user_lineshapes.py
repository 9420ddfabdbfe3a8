"""Lineshapes and shapes that users write, as expressions or as plugins."""

import numpy as np
import pytest
from helpers import command, constant, dalitz, free, generated, kpipi, pull, term
from ruamel.yaml import YAML
from single_terms import DECAYS, breakup

import zemach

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


@pytest.mark.parametrize(("pair", "mass"), [([1, 3], 4.6), ([2, 3], 4.5), ([2, 3], 2.8)])
def test_a_narrow_peak_without_tails_has_the_fraction_of_an_integral_over_its_mass(pair, mass):
    decay, masses = DECAYS["kpi"]
    a, b, c, width = *(masses[i] for i in (*pair, 6 - sum(pair))), 0.001

    def integral(function, low, high):
        m, step = np.linspace(low, high, 200_001, retstep=True)
        m = m[1:] - step / 2
        return function(m) @ (breakup(m, a, b) * breakup(masses[0], m, c)) * step

    def peak(m):
        return 15 * np.exp(-0.5 * ((m - mass) / width) ** 2)

    near = mass - 10 * width, mass + 10 * width
    own, crossed = integral(lambda m: peak(m) ** 2, *near), 2 * np.cos(1) * integral(peak, *near)
    flat = integral(np.ones_like, a + b, masses[0] - c)
    shape = {"lineshape": "expression", "formula": "exp(-(m - mass)**2 / (2 * width**2))"}
    terms = {"peak": term(pair, 0, mass, width, 15, 1, **shape), "flat": constant()}
    found = zemach.Model(dalitz(decay, masses, terms)).fractions["peak.fraction"].value
    assert found == pytest.approx(own / (own + crossed + flat), rel=1e-5)
