"""Toys that are drawn from tables and fitted together equal those that are done one by one."""

import numpy as np
import pytest
from curves import HIGH, LOW, SHAPES, model_of
from helpers import exponential, fit_problem, free, gaussian, generated
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

from zemach.config.loading import document_of
from zemach.core.progress import Progress
from zemach.phasespace.inversion import InverseTable
from zemach.studies.toys.study import ToyEnsemble
from zemach.workflow.plan import Plan
from zemach.workflow.runner import Runner

RANGES = {"m": [5, 7]}


def ensemble(signal=60, least=None, categories=False):
    """A small peak with a constrained width, a window and a measurement, on a slope near zero."""
    limits = {} if least is None else {"min": least}
    parts = {
        "signal": {"model": "peak", "yield": free(signal, **limits)},
        "rest": {"model": "slope", "yield": free(300)},
    }
    models = {
        "peak": gaussian(5.3, {"constraint": "0.06 +- 0.005"}),
        "slope": exponential(free(-0.05)),
        "whole": {"type": "sum", "components": parts},
    }
    fit = {"model": "whole", "ranges": RANGES, "windows": {"box": {"m": [5.2, 5.4]}}}
    fit |= {"categories": {"a": {"data": "a"}, "b": {"data": "b"}}} if categories else {"data": "a"}
    document = {
        "zemach": 1,
        "samples": {name: {"generate": {"model": "whole", "ranges": RANGES}} for name in "ab"},
        "models": models,
        "fits": {"fit": fit},
        "measurements": {"twice": {"value": "2 * fit.slope.slope"}},
        "toys": {"t": {"fit": "fit", "count": 2, "truth": "written"}},
    }
    plan = Plan(document_of(document))
    plan.complete()
    runner = Runner(plan, None, Progress())
    runner.run_all(plan.selected(["toys.t"])[:-1])
    return ToyEnsemble(runner.bound("toys.t").study, runner)


@pytest.mark.parametrize(
    "keys", [{}, {"categories": True}, {"signal": 6}, {"signal": 10, "least": 0}], ids=str
)
def test_toys_fitted_together_equal_those_fitted_by_numpy_alone(keys, monkeypatch):
    toys, indices = ensemble(**keys), range(60)
    together = len(toys._fitted_together(list(map(toys._drawn, indices))))
    assert 20 < together < (60 if "least" in keys else 61)
    fast = toys(indices)
    toys.fitter.batch_fitter = None
    for density in toys.fitter.fit_problem.densities:
        density.compiled.repeated = False
    for ours, theirs in zip(fast, toys(indices), strict=True):
        assert ours.keys() == theirs.keys()
        for key, value in theirs.items():
            exact = isinstance(value, str | int)
            assert ours[key] == (value if exact else pytest.approx(value, rel=1e-7, nan_ok=True))


def test_a_toy_is_the_same_alone_in_any_batch_and_after_any_other():
    whole = ensemble()(range(40))
    alone = ensemble()
    assert [alone([index])[0] for index in range(39, -1, -1)] == whole[::-1]
    assert ensemble()([31, 7, 20]) == [whole[31], whole[7], whole[20]]


def table_of(model, intervals):
    problem = fit_problem(
        samples={"data": generated("flat", 5, ranges={"m": intervals})},
        models={"shape": model, "flat": {"type": "uniform", "of": "m"}},
        fits={"fit": {"data": "data", "model": "shape"}},
    )
    (pdf,), point = problem.densities[0].normalised_pdfs(), problem.reference_points[0]
    return InverseTable.of(lambda c: pdf.density(c, point), pdf.domain, pdf.integral.grid)


@pytest.mark.parametrize("kind", SHAPES)
@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_table_has_the_distribution_of_its_shapes_formula(kind, data):
    values = data.draw(st.fixed_dictionaries(SHAPES[kind][0]))
    table = table_of(model_of(kind, values), [[LOW, 1.7], [1.9, HIGH]])
    x = np.linspace(LOW, HIGH, 2_000_001)
    middles = (x[1:] + x[:-1]) / 2
    below = np.cumsum(SHAPES[kind][2](middles, **values) * (abs(middles - 1.8) > 0.1))
    below = np.append(0, below / below[-1])
    assert np.abs(np.interp(x, table.edges, table.below) - below).max() < 5e-6
    drawn = table.draw(5000, np.random.default_rng(1), lambda _: None)["m"]
    assert stats.kstest(drawn, lambda m: np.interp(m, x, below)).pvalue > 1e-3
    assert not (abs(drawn - 1.8) < 0.1).any()
    assert abs(stats.spearmanr(drawn, np.arange(5000)).statistic) < 0.06


def test_a_shape_that_goes_negative_gets_no_table():
    line = {"type": "polynomial", "of": "m", "coefficients": [-0.4]}
    assert table_of(line, [LOW, HIGH]) is None
