"""Integrals of maps on the square Dalitz plot, and what fits and variations share of them."""

import numpy as np
import pytest
from helpers import fit_problem, flat_like, generated, kkpi
from scipy import integrate

from zemach.amplitudes.dalitz.phase_space import DalitzPlot
from zemach.core.array_cache import ArrayCache
from zemach.expressions.parsing import name, number, parse
from zemach.pdfs.factors.derived import FactorProduct
from zemach.pdfs.templates.histogram import Template, areas, cached_areas, images
from zemach.phasespace.binning import Binning
from zemach.phasespace.breakpoints import breakpoints_in
from zemach.samples.dalitz import SquareSpec

K, PI = 0.493677, 0.13957
UNLIKE = DalitzPlot((5.279, K, PI, 0.938))
ALIKE = DalitzPlot((5.279, K, K, K), (1, 2, 2))
PAIRS = [(1, 2), (1, 3), (2, 3), (3, 1)]


def square(plot, pair, bins):
    masses = {f"d.masses.{i + 1}": number(mass) for i, mass in enumerate(plot.masses)}
    columns = SquareSpec(model="d", pair=list(pair)).definitions()
    nodes = [columns[key].tree.substituted(masses) for key in ("m_prime", "theta_prime")]
    edges = [np.linspace(0, 1, count + 1) for count in bins]
    return Binning(images(nodes, plot.domain()), edges, [False, False])


def chord(s, parent, a, b, c):
    """The centre and the half length of the range of s_ac at this s_ab, from the energies."""
    e_a, e_c = (s + a * a - b * b) / (2 * np.sqrt(s)), (parent**2 - s - c * c) / (2 * np.sqrt(s))
    half = 2 * np.sqrt(np.maximum((e_a**2 - a * a) * (e_c**2 - c * c), 0))
    return a * a + c * c + 2 * e_a * e_c, half


def slow_bins(plot, pair, bins, primitive=lambda y: y):
    """The integral over each bin of a function of s_ac, given by its primitive."""
    parent, a, b, c = (plot.masses[i] for i in (0, *pair, 6 - sum(pair)))
    m_prime, theta_prime = (np.cos(np.linspace(0, np.pi, count + 1)) for count in bins)
    edges = (a + b + (parent - c - a - b) * (m_prime + 1) / 2) ** 2

    def across(s):
        centre, half = chord(s, parent, a, b, c)
        return np.diff(primitive(centre - half * theta_prime))

    pieces = zip(edges[1:], edges[:-1], strict=True)
    return np.ravel([integrate.quad_vec(across, *ends, epsrel=1e-11)[0] for ends in pieces])


def cut(plot, *conditions):
    return plot.domain().narrowed([parse(each) for each in conditions])


@pytest.mark.parametrize("pair", PAIRS)
def test_the_bins_have_their_true_areas_beside_a_veto(pair):
    crossed = "s" + "".join(map(str, sorted([pair[0], 6 - sum(pair)])))
    found = areas(cut(UNLIKE, f"not 5 < {crossed} < 5.4"), square(UNLIKE, pair, (5, 7)), exact=True)
    true = slow_bins(UNLIKE, pair, (5, 7), lambda y: y - np.clip(y, 5, 5.4))
    assert found == pytest.approx(true, rel=1e-8)


def test_two_vetoes_that_cross_take_out_their_overlap_once():
    binning, vetoes = square(UNLIKE, (2, 3), (4, 6)), ["not 8 < s12 < 8.5", "not 9 < s13 < 9.4"]
    whole, first, second, both = (
        areas(cut(UNLIKE, *some), binning, exact=True).sum()
        for some in ([], vetoes[:1], vetoes[1:], vetoes)
    )
    assert whole - first - second + both == pytest.approx(0.5 * 0.4, rel=1e-7)


def test_a_curved_cut_takes_out_its_area():
    binning = square(UNLIKE, (2, 3), (4, 6))
    inside = areas(cut(UNLIKE, "(s12 - 8)**2 + (s13 - 9)**2 < 9"), binning, exact=True)
    assert inside.sum() == pytest.approx(9 * np.pi, rel=1e-6)


def test_a_map_whose_mirror_image_is_binned_in_another_pair_has_its_true_areas():
    found = areas(ALIKE.domain(), square(ALIKE, (1, 2), (4, 4)), exact=True)
    assert found == pytest.approx(slow_bins(ALIKE, (1, 2), (4, 4)), rel=1e-8)


@pytest.mark.parametrize("width", [0.03, 3e-4])
def test_a_narrow_peak_that_runs_across_the_steps_of_a_map_is_integrated(width):
    binning = square(UNLIKE, (2, 3), (3, 12))
    heights = np.random.default_rng(1).uniform(0.2, 1, binning.size + 1)
    steps = width * 4.0 ** np.arange(8)

    def function(columns):
        return binning.looked_up(heights, columns)[None] / ((columns["s12"] - 9) ** 2 + width**2)

    peak = breakpoints_in("s12", 9 + np.concatenate([-steps, [0], steps]))
    rule = UNLIKE.domain().grid([*binning.breakpoints, peak], function, {}).rule()
    true = slow_bins(UNLIKE, (2, 3), (3, 12), lambda y: np.arctan((y - 9) / width) / width)
    assert function(rule.columns)[0] @ rule.weights == pytest.approx(true @ heights[:-1], rel=2e-6)


def test_the_number_of_points_grows_no_faster_than_the_number_of_bins():
    def points(bins):
        binning, domain = square(ALIKE, (2, 3), bins), cut(ALIKE, "not 3.3 < s12 < 3.6")
        heights = np.random.default_rng(1).uniform(1, 2, binning.size + 1)
        grid = domain.grid(binning.breakpoints, lambda c: binning.looked_up(heights, c)[None], {})
        return len(grid.rule().weights) / binning.size

    assert points((50, 50)) < points((10, 6)) < 4 * 64


def test_a_histogram_of_an_invariant_is_filled_accurately_from_a_rule_on_the_square_plot():
    binning, edges = square(UNLIKE, (2, 3), (5, 8)), np.linspace(*UNLIKE.limits("s12"), 41)
    heights = np.random.default_rng(1).uniform(1, 2, binning.size + 1)
    grid = UNLIKE.domain().grid(
        binning.breakpoints, lambda c: binning.looked_up(heights, c)[None], {}
    )
    shown = Binning([[name("s12")]], [edges], [False])
    columns, weights = rule = grid.rule(4, shown.breakpoints)
    found = shown.filled(rule._replace(weights=weights * binning.looked_up(heights, columns)))
    for index in (0, 7, 20, 39):
        own = slow_bins(UNLIKE, (2, 3), (5, 8), lambda y, i=index: np.clip(y, *edges[i : i + 2]))
        assert found[index] == pytest.approx(own @ heights[:-1], rel=1e-3)


def test_thin_boxes_in_two_invariants_get_their_areas_from_a_rule_on_the_square_plot():
    binning = square(UNLIKE, (2, 3), (5, 8))
    grid = UNLIKE.domain().grid(binning.breakpoints, lambda c: c["s12"][None], {})
    edges = [np.array([6, 6.005, 6.3, 8]), np.array([7, 7.01, 9, 9.4])]
    boxes = Binning([[name("s12"), name("s13")]], edges, [True, True])
    true = np.outer(*map(np.diff, edges)).ravel()
    assert boxes.filled(grid.rule(4, boxes.breakpoints)) == pytest.approx(true, rel=1e-8)


def test_cached_areas_follow_the_cuts_the_masses_and_the_edges():
    cache, binning = ArrayCache(), square(UNLIKE, (2, 3), (3, 3))
    moved = Binning(binning.images, [binning.edges[0] ** (1 + 1e-9), binning.edges[1]], [False] * 2)
    for domain, bins in [
        (UNLIKE.domain(), binning),
        (UNLIKE.domain(), moved),
        (cut(UNLIKE, "s12 > 3"), binning),
        (cut(UNLIKE, "s12 > 3.000000001"), binning),
        (ALIKE.domain(), binning),
    ] * 2:
        assert (cached_areas(cache, domain, bins, True) == areas(domain, bins, True)).all()


@pytest.mark.parametrize("smooth", [False, True])
def test_variations_of_a_map_share_their_panels_and_keep_their_own_integrals(smooth, monkeypatch):
    def background(variation):
        columns = {"square": {"model": "flat", "pair": [1, 2]}}
        histogram = {"type": "histogram", "of": ["m_prime", "theta_prime"], "sample": "data"}
        fit = fit_problem(
            samples={"data": generated("flat", 2000) | columns},
            models={
                "flat": flat_like(kkpi()),
                "map": histogram | {"bins": 4, "smooth": smooth, "variation": variation},
            },
            fits={"fit": {"data": "data", "model": "map"}},
        )
        return fit.densities[0].normalised_pdfs()[0]

    pdfs, cache = [background(variation) for variation in (0, 1, 2)], ArrayCache()
    probed, probe = [], Template.probe
    monkeypatch.setattr(Template, "probe", lambda self, *a: probed.append(self) or probe(self, *a))
    for pdf in pdfs:
        (factor,), point = pdf.factors, pdf.reference_point
        factor.array_cache = cache
        product = FactorProduct([factor], point)
        rule = product.rule_over(pdf.domain, [point])
        assert product.integral(rule)(point).value == pdf.integral.whole(point).value
        assert pdf.integral.whole(point).value == pytest.approx(
            rule.weights @ factor.values(rule.columns, point), rel=1e-13
        )
    assert set(probed) == set(pdfs[0].factors)
    assert len({pdf.integral.whole(pdf.reference_point).value for pdf in pdfs}) == 3


def test_the_steps_of_a_map_and_of_its_image_in_another_pair_are_integrated_together():
    binning = square(ALIKE, (1, 2), (7, 6))
    heights = np.random.default_rng(1).uniform(1, 2, binning.size + 1)
    grid = ALIKE.domain().grid(
        binning.breakpoints, lambda c: binning.looked_up(heights, c)[None], {}
    )
    columns, weights = grid.rule()
    true = slow_bins(ALIKE, (1, 2), (7, 6)) @ heights[:-1]
    assert binning.looked_up(heights, columns) @ weights == pytest.approx(true, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("min(s12, s13)", True),
        ("min(THETA, 1 - THETA)", True),
        ("abs(2 * THETA - 1)", True),
        ("s12 * s13 + s23", True),
        ("THETA", False),
        ("min(THETA, 1.000001 - THETA)", False),
        ("s23 + where(abs(s12 - 5) < 1e-6, 1, 0)", False),
        ("s23 + gaussian(s12 - 5, 1e-6)", False),
    ],
)
def test_a_variable_is_its_own_mirror_image_only_if_it_is_so_everywhere(text, same):
    node = parse(text).substituted({"THETA": square(ALIKE, (2, 3), (1, 1)).images[0][1]})
    first, second = images([node], ALIKE.domain())
    assert (first == second) == same
