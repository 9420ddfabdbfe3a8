"""Templates at the edges of the region: under convolutions and shifts, and kernel estimates."""

import numpy as np
import pytest
from helpers import fit_problem, free, gaussian, generated, read, write
from scipy import stats

import zemach

RANGE = [-1.0, 1.5]
QUANTILES = (np.arange(40_000) + 0.5) / 40_000
NORMAL = stats.norm.ppf(QUANTILES)
HISTOGRAM = {"type": "histogram", "bins": 50}
SMOOTH = {"type": "histogram", "bins": 20, "smooth": True}
SMEARED = {"type": "convolution", "of": "m", "model": "template", "sigma": 0.6, "mean": 0.2}
MOVED = {"type": "transformed", "of": "m", "model": "template", "shift": 0.5}


def edges(low, high, count):
    return {"bins": [np.linspace(low, high, count + 1).tolist()]}


def sections(template, shape=None, source=None, ranges=None, data=None, **models):
    ranges = ranges or {"m": RANGE}
    template = {"of": list(ranges), "sample": "source"} | template
    middle = {key: np.ravel(ends)[:2].mean(keepdims=True) for key, ends in ranges.items()}
    return {
        "samples": {
            "data": write("data", **data or middle),
            "source": source or write("s", m=NORMAL),
        },
        "models": {"template": template, "shape": shape or template, **models},
        "fits": {"fit": {"data": "data", "model": "shape", "ranges": ranges}},
    }


def assert_shape(given, truth, tolerance, **columns):
    fit = fit_problem(**given)
    ratio = fit.densities[0].density(columns, fit.reference_points[0]) / truth
    np.testing.assert_allclose(ratio / np.median(ratio), 1, tolerance)
    assert not fit.densities[0].warnings_at(fit.reference_points[0])


M = np.linspace(*RANGE, 41)


@pytest.mark.parametrize(
    ("template", "variance"),
    [
        (HISTOGRAM, 1),
        (SMOOTH, 1),
        (HISTOGRAM | edges(-4, 4, 160), 1),
        (HISTOGRAM | edges(*RANGE, 50), 1),
        ({"type": "kernel", "bandwidth": 0.2}, 1.04),
    ],
)
def test_a_smeared_template_of_a_gaussian_is_a_gaussian_up_to_the_edges(template, variance):
    truth = stats.norm.pdf(M, 0.2, np.sqrt(variance + 0.36))
    assert_shape(sections(template, SMEARED), truth, 2e-3, m=M)


def test_a_shifted_and_scaled_template_brings_in_the_events_beyond_the_range():
    shape = MOVED | {"shift": free(0.5), "scale": 0.8, "about": 0}
    assert_shape(sections(SMOOTH, shape), stats.norm.pdf(M, 0.5, 0.8), 5e-3, m=M)


def test_a_convolution_goes_on_beyond_the_range_when_it_is_shifted():
    given = sections(HISTOGRAM, MOVED | {"model": "smeared"}, smeared=SMEARED)
    assert_shape(given, stats.norm.pdf(M, 0.7, np.sqrt(1.36)), 2e-3, m=M)


def test_a_smeared_template_in_two_dimensions_uses_the_events_beyond_the_rectangle():
    x, y = np.meshgrid(*[stats.norm.ppf((np.arange(500) + 0.5) / 500)] * 2)
    shape = SMEARED | {"of": ["x", "y"], "sigma": 0.3, "mean": 0}
    source, ranges = write("s", x=x.ravel(), y=y.ravel()), {"x": RANGE, "y": [-1, 1]}
    given = sections(HISTOGRAM | {"bins": 20}, shape, source, ranges)
    y = np.linspace(1, -1, len(M))
    assert_shape(given, np.exp(-(M**2 + y**2) / (2 * 1.09)), 0.02, x=M, y=y)


@pytest.mark.parametrize("template", [HISTOGRAM, HISTOGRAM | edges(-4, 4, 160), {"type": "kernel"}])
@pytest.mark.parametrize("how", ["cut", "file"])
def test_a_template_whose_sample_ends_at_the_range_draws_a_warning(run, template, how):
    source = write("s", m=NORMAL[NORMAL > -1] if how == "file" else NORMAL)
    source |= {"cuts": {"low": "m > -1"}} if how == "cut" else {}
    (warning,) = run(**sections(template, SMEARED, source)).warnings
    assert "needs the template 'template' beyond the range of 'm'" in warning


def test_a_template_that_has_died_out_inside_the_range_draws_no_warning(run):
    assert not run(**sections(HISTOGRAM, SMEARED, ranges={"m": [-4.5, 4.5]})).warnings


def test_a_veto_in_a_smeared_templates_sample_draws_a_warning(run):
    source = write("s", m=NORMAL) | {"cuts": {"veto": "abs(m - 0.5) > 0.2"}}
    given = sections(HISTOGRAM, SMEARED, source, {"m": [[-1, 0.3], [0.7, 1.5]]})
    assert "or in a gap" in run(**given).warnings[0]


def test_a_shift_is_judged_where_the_fit_ends(run):
    source = write("s", m=NORMAL[np.abs(NORMAL) < 2])
    shape, data = MOVED | {"shift": free(0)}, {"m": NORMAL[::40] + 0.3}
    results = run(**sections(SMOOTH, shape, source, {"m": [-2, 2]}, data))
    assert "needs the template" in results.warnings[0]


def falling(slope, low=0.0, high=1.0, quantiles=QUANTILES):
    return stats.truncexpon.ppf(quantiles, slope * (high - low), low, 1 / slope)


KERNEL = {"type": "kernel", "bandwidth": 0.04}


@pytest.mark.parametrize("ranges", [[0, 1], [[0, 0.41], [0.63, 1]]])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_kernel_estimate_follows_a_slope_up_to_every_edge(ranges, weighted):
    """Without the correction it is 10% off at an edge."""
    source = write("s", m=QUANTILES if weighted else falling(3))
    source |= {"weight": "exp(-3 * m)"} if weighted else {}
    m = np.concatenate([np.linspace(*ends, 30) for ends in np.reshape(ranges, (-1, 2))])
    assert_shape(sections(KERNEL, None, source, {"m": ranges}), np.exp(-3 * m), 0.015, m=m)


def test_a_kernel_estimate_of_a_plane_is_that_plane_on_slanted_edges_and_in_corners():
    x, y = (a.ravel() for a in np.meshgrid(*[(np.arange(600) + 0.5) / 600] * 2))
    source = write("s", x=x, y=y) | {"weight": "1 + 2 * x + 3 * y"}
    given = sections(KERNEL | {"bandwidth": 0.1}, None, source, {"x": [0, 1], "y": [0, 1]})
    given["samples"]["data"]["cuts"] = {"slant": "x + 0.7 * y < 1.31"}
    x, y = np.array([[0, 0], [1, 0], [0, 1], [0.5, 0], [0, 0.5], [0.82, 0.7], [0.4, 0.4]]).T
    assert_shape(given, 1 + 2 * x + 3 * y, 0.01, x=x, y=y)


def test_a_kernel_estimate_that_falls_to_zero_at_the_edge_is_not_negative():
    source = write("s", m=np.random.default_rng(1).beta(4, 3, 300))
    fit = fit_problem(**sections(KERNEL | {"bandwidth": 0.1}, None, source, {"m": [0, 1]}))
    assert (
        fit.densities[0].density({"m": np.linspace(0, 1, 500)}, fit.reference_points[0]).min() > 0
    )


@pytest.mark.parametrize(
    ("other", "size", "warned"),
    [
        ({"type": "uniform", "of": "m"}, free(0), False),
        ({"type": "uniform", "of": "m"}, 0, True),
        (gaussian(0, 0.5), free(5), True),
        (HISTOGRAM | {"of": "m", "sample": "source"}, free(5), True),
    ],
)
def test_events_in_empty_bins_are_reported_only_if_no_other_component_covers_them(
    other, size, warned
):
    given = sections(HISTOGRAM, ranges={"m": [-8, 8]}, data={"m": [0, 0.5, 7.0]}, other=other)
    del given["fits"]["fit"]["model"]
    given["fits"]["fit"]["components"] = {
        "a": {"model": "template", "yield": free(3)},
        "b": {"model": "other", "yield": size},
    }
    assert (
        any("'template': 1. It says" in text for text in fit_problem(**given).remarks()) == warned
    )


def test_a_sharp_peak_just_beyond_the_range_draws_a_warning_and_one_inside_is_refused(run, refusal):
    def with_peak(position):
        m = np.concatenate([9 * QUANTILES - 4, position + 0.01 * NORMAL[::4]])
        return sections(SMOOTH, SMEARED, write("s", m=m))

    (warning,) = run(**with_peak(1.55)).warnings
    assert "at an end of the range that is too sharp" in warning
    assert "too sharp for these bins" in refusal(**with_peak(0.55))


@pytest.mark.parametrize("of", ["log(m + 4.5)", "sqrt(m + 4)", "exp(m / 2)"])
def test_a_smeared_template_may_be_of_an_expression_that_is_undefined_far_away(of):
    given = sections(HISTOGRAM | {"of": of}, SMEARED | {"sigma": 0.2, "mean": 0})
    given["samples"]["source"] = write("s", m=np.append(NORMAL, [-5.5, 6]))
    assert_shape(given, stats.norm.pdf(M, 0, np.sqrt(1.04)), 5e-3, m=M)


def test_a_very_narrow_outer_bin_is_not_repeated_beyond_the_range():
    bins = [[-1, -1 + 1e-9, *np.linspace(*RANGE, 51)[1:]]]
    truth = stats.norm.pdf(M, 0.2, np.sqrt(1.36))
    assert_shape(sections(HISTOGRAM | {"bins": bins}, SMEARED), truth, 2e-3, m=M)


WIDTH = np.hypot(1, 0.6)
FLOATING = SMEARED | {"sigma": free(0.4), "mean": free(0)}


def smearing_fit(shape=FLOATING, template=HISTOGRAM):
    """The data are the template's Gaussian, smeared by 0.6 and moved by 0.2, without noise."""
    return sections(template, shape, data={"m": WIDTH * NORMAL[2::5] + 0.2})


@pytest.mark.parametrize(
    "patch",
    [
        {"fits.fit.bins": {"m": 10}},
        {"fits.fit.exclude": [{"m": [0, 0.5]}]},
        {"fits.fit.ranges.m": [[-1, 0], [0.5, 1.5]]},
        {"samples.source.file": "flat.parquet", "samples.source.weight": "exp(-m**2 / 2)"},
        {
            "fits.fit": {
                "model": "shape",
                "categories": {
                    "low": {"data": "data", "ranges": {"m": [-1.5, 0.5]}},
                    "high": {"data": "data", "ranges": {"m": [0.5, 2.5]}},
                },
            }
        },
    ],
)
def test_a_fit_finds_the_true_smearing_and_the_true_stretch_of_a_template(run, patch):
    write("flat", m=12 * QUANTILES - 6)
    moved = MOVED | {"shift": free(0), "scale": free(1), "about": 0}
    for given, truth in (
        (smearing_fit(), {"sigma": 0.6, "mean": 0.2}),
        (smearing_fit(moved, SMOOTH), {"scale": WIDTH, "shift": 0.2}),
    ):
        results = run(patch, **given)
        assert results.ok and not results.warnings
        for key, value in truth.items():
            assert results[f"fit.shape.{key}"].value == pytest.approx(value, abs=0.004)


def test_events_from_a_smeared_template_follow_the_smeared_gaussian(run):
    given = sections(HISTOGRAM, SMEARED)
    given["samples"]["data"] = generated("shape", 50_000, ranges={"m": RANGE})
    assert not run(**given).warnings
    truth = stats.truncnorm(*np.subtract(RANGE, 0.2) / WIDTH, 0.2, WIDTH)
    assert stats.kstest(read(run.out / "samples/data.parquet")["m"], truth.cdf).pvalue > 0.01


def test_a_used_folder_follows_an_edit_of_a_templates_events_beyond_the_range(run):
    given = smearing_fit()
    before = run(**given)["fit.shape.sigma"].value
    write("s", m=NORMAL[NORMAL < 1.7])
    used = zemach.run({"zemach": 1, **given}, run.out, report=False, workers=1)
    assert used["fit.shape.sigma"].value == run(**given)["fit.shape.sigma"].value
    assert abs(used["fit.shape.sigma"].value - before) > 0.01 and used.warnings


@pytest.mark.slow
def test_the_source_bins_has_the_spread_of_fits_with_other_samples_for_the_template(run):
    given, found = smearing_fit(), []
    nominal = run(**given, systematics={"sample": {"bins": "template", "draws": 100}})
    for seed in range(100):
        given["samples"]["source"] = write(
            "other", m=np.random.default_rng(seed).normal(size=40_000)
        )
        found.append(run(**given)["fit.shape.mean"].value)
    assert nominal["fit.shape.mean"].syst["sample"] == pytest.approx(np.std(found), 0.25)


@pytest.mark.parametrize(("hidden", "shown"), [("a.yield", True), ("shape.sigma", False)])
def test_a_blind_fit_warns_of_a_short_template_unless_the_smearing_is_hidden(run, hidden, shown):
    given = smearing_fit()
    given["samples"]["source"]["cuts"] = {"low": "m > -1"}
    del given["fits"]["fit"]["model"]
    given["fits"]["fit"]["components"] = {"a": {"model": "shape", "yield": free(5000)}}
    results = run(**given, blind={"phrase": "heron", "results": {f"fit.{hidden}": 1}})
    assert any("needs the template" in text for text in results.warnings) == shown


@pytest.mark.parametrize(
    "patch",
    [
        {"models.shape.sigma": 0.5},
        {"models.shape.mean": -0.2},
        {"models.template.bins": 2},
        {"samples.source.weight": "exp(m / 5)"},
    ],
)
def test_a_variation_of_a_fixed_smeared_template_equals_a_run_with_that_patch(run, patch):
    given = smearing_fit(SMEARED)
    given["models"]["flat"] = {"type": "uniform", "of": "m"}
    given["fits"]["fit"] = {
        "data": "data",
        "ranges": {"m": RANGE},
        "components": {"a": {"model": "shape", "fraction": free(0.7)}, "b": {"model": "flat"}},
    }
    given["samples"]["data"] = write("mixed", m=[*NORMAL[2::5], *np.linspace(*RANGE, 9000)])
    both = run(**given, alternatives={"other": {"fit": "fit", "set": patch, "starts": 0}})
    alone = run(patch, **given)
    change = alone.fits["fit"]["nll"] - both.fits["fit"]["nll"]
    assert abs(change) > 0.01
    assert both["other.delta_nll"].value == pytest.approx(change, abs=1e-4)
