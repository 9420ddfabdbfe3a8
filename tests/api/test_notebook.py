"""Models on arrays, the library, and files that include others."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command, flat_like, gaussian, kkpi, pull
from iminuit import Minuit
from scipy import optimize, stats

import zemach
from zemach.config.includes import library


@pytest.fixture(scope="module")
def model():
    return zemach.Model(kkpi())


@pytest.fixture(scope="module")
def frame(model):
    return pd.DataFrame(model.generate(5000, seed=3)).assign(label="text")


def test_a_density_is_normalised_in_its_range_and_zero_outside():
    peak = zemach.Model(gaussian(0.3, 0.5, "x"), ranges={"x": [0, 1]})
    expected = stats.truncnorm(-0.6, 1.4, 0.3, 0.5).pdf([-1, 0.2, 0.9])
    assert peak.density({"x": [-1, 0.2, 0.9]}) == pytest.approx(expected)


def test_the_amplitudes_add_up_to_the_density(model, frame):
    ratios = np.abs(sum(model.amplitudes(frame).values())) ** 2 / model.density(frame)
    assert (
        np.ptp(ratios) < 1e-9 * ratios.mean() and model.density({"s12": [9.0], "s13": [1.0]}) == 0
    )


def test_iminuit_and_scipy_find_the_minimum_of_a_fit_on_a_data_frame(model, frame):
    fit, nll = model.fit(frame), model.likelihood(frame)
    minuit = Minuit(nll, nll.start, grad=nll.gradient, name=nll.names).migrad().hesse()
    newton = optimize.minimize(
        nll, nll.start, method="trust-exact", jac=nll.gradient, hess=nll.hessian
    )
    assert fit.ok and newton.fun == pytest.approx(fit.fits["fit"]["nll"], abs=1e-5)
    assert nll(nll.start) == pytest.approx(-np.log(model.density(frame)).sum())
    for name in nll.names:
        assert abs(pull(fit[name], minuit.values[name])) < 0.05
        assert minuit.errors[name] == pytest.approx(fit[name].stat, rel=0.02)
    assert abs(pull(fit["phi.fraction"], model.fractions["phi.fraction"].value)) < 4


def test_a_fit_shows_as_a_table_and_draws_itself_and_writes_no_file(model, frame):
    fit = model.fit(frame, accepted=zemach.Model(flat_like(kkpi())).generate(200_000))
    assert "<table>" in fit._repr_html_() and "phi" in model._repr_html_()
    assert fit.plot("m12")._repr_png_().startswith(b"\x89PNG") and fit.plot("dalitz").axes
    assert not list(Path().iterdir())


def test_a_missing_column_is_named(model):
    with pytest.raises(zemach.InputError, match="no column 's12' in data"):
        model.fit({"m12": [1.0]})


#: These have no table of published fractions. Other tests compare them with their references.
WITHOUT_TABLE = ("belle2", "lhcb", "babar_belle")


@pytest.mark.parametrize("name", [name for name in library() if not name.startswith(WITHOUT_TABLE)])
def test_the_librarys_models_give_their_published_fractions(run, name):
    results = run(include=name)
    published = results.to_dict()["report"]["published"][name]
    assert len(published) > 3
    for key, theirs in published.items():
        assert results[key].value == pytest.approx(theirs["value"], rel=0.04, abs=0.004)
    assert "published" in command("library", name).stdout


def test_belle_iis_model_has_its_longitudinal_fraction():
    ranges = {
        "m_plus": [0.52, 1.06],
        "m_zero": [0.52, 1.06],
        "cos_plus": [-1, 1],
        "cos_zero": [-1, 1],
    }
    events = zemach.Model("belle2_b_to_rho_rho", ranges=ranges).generate(50_000)
    assert np.mean(events["cos_zero"] ** 2) == pytest.approx(0.936 * 0.6 + 0.064 * 0.2, abs=0.005)


GROUP = """zemach: 1
samples: {shared: {file: x.csv}}
models:
  peak: {type: gaussian, of: x, mean: {start: 0}, sigma: 1}
"""


@pytest.fixture
def group():
    Path("group").mkdir()
    Path("group/x.csv").write_text("x\n1\n2\n6\n")
    Path("group/common.yaml").write_text(GROUP)


def test_an_included_file_keeps_its_paths_and_can_be_changed_and_edited(group):
    Path("a.yaml").write_text(
        "zemach: 1\ninclude: {file: group/common.yaml, set: {models.peak.sigma: 3}}\nfits: "
        "{f: {data: shared, model: peak}}"
    )
    found = zemach.run("a.yaml", report=False)["f.peak.mean"]
    assert (found.value, found.stat) == pytest.approx((3, np.sqrt(3)), abs=1e-3)
    assert (
        zemach.run("results/analysis.resolved.yaml", "again", report=False)["f.peak.mean"] == found
    )
    Path("group/common.yaml").write_text(GROUP.replace("sigma: 1", "sigma: 1, widht: 2"))
    with pytest.raises(zemach.InputError, match=r"group/common.yaml:4: models.peak.widht"):
        zemach.run("a.yaml", report=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("include: a.yaml", "includes itself"),
        ("include: cleo_d0", "the library has no 'cleo_d0'"),
        (
            "include: group/common.yaml\nmodels: {peak: {type: uniform, of: x}}",
            "'models.peak' is in",
        ),
        ("include: [[1]]", "write a path"),
    ],
)
def test_a_faulty_include_is_refused_with_its_line(group, text, expected):
    Path("a.yaml").write_text(f"zemach: 1\n{text}\n")
    with pytest.raises(zemach.InputError, match=f"^a.yaml:2: include.*{expected}"):
        zemach.run("a.yaml")


@pytest.mark.parametrize("name", ["data", "made", "accepted"])
def test_a_template_is_made_from_the_users_sample_whatever_that_is_called(name):
    rng = np.random.default_rng(1)
    simulated, events = {"x": rng.beta(2, 1, 5000)}, {"x": rng.beta(1, 2, 500)}

    def template(sample):
        entry = {"type": "histogram", "sample": sample, "of": ["x"], "bins": 4}
        return zemach.Model(entry, samples={sample: simulated}, ranges={"x": [0, 1]})

    heights = np.histogram(simulated["x"], 4, (0, 1), density=True)[0]
    expected = -np.log(heights[(4 * events["x"]).astype(int)]).sum()
    assert template(name).likelihood(events)([]) == pytest.approx(expected)
    assert template(name).generate(2000)["x"].mean() == pytest.approx(0.656, abs=0.03)
