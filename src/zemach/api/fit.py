"""One finished fit in Python: its results, its fitted model, its sWeights and its plots."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from zemach.api.densities import PlacedDensity, moved
from zemach.api.histograms import Projection
from zemach.api.pickling import Picklable
from zemach.core.arrays import Array
from zemach.core.errors import InputError, listed, suggestion
from zemach.core.identities import IDENTITY, rows_of
from zemach.core.integers import EXACT, exact, remainder_name
from zemach.core.table import is_vector
from zemach.fits import sweights
from zemach.fits.problem import FitProblem
from zemach.fits.projections.views import project
from zemach.parameters.space import ParameterValues
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.output.finished import FinishedRun
from zemach.workflow.output.redaction import pulls_only
from zemach.workflow.output.results import Results, shortened
from zemach.workflow.runner import Runner

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Fit(Picklable, Results):
    """One fit, as `Analysis.fit` and `Model.fit` return it.

    It lists its results without the name of the fit in front. The fit of a `Model` also leaves out
    the name of the model. You can ask for a result by its full name too. In a blind analysis, it
    gives only the blinded results and the figures of the pulls.
    """

    def __init__(self, content: dict[str, Any], runner: Runner, name: str, model: str) -> None:
        self._prefix, self._model = f"{name}.", model
        super().__init__(shortened(content, name, self._short), FinishedRun(runner))
        self._bound, self._events, self._position = runner.fitted(name)
        for sample in runner.plan.steps[f"fits.{name}"].reads:
            runner.samples.table(sample)  # The files may be gone when it is asked for more.
        blinding = blinding_of(runner.plan, runner.outcomes, runner.correlations)
        self._blind = f"fits.{name}" in blinding.steps

    def __repr__(self) -> str:
        return f"<Fit '{self._bound.name}': {'ok' if self.ok else 'NOT ok'}>"

    def _short(self, name: str) -> str:
        return name.removeprefix(self._prefix).removeprefix(f"{self._model}.")

    def _is_own(self, full_name: str) -> bool:
        return full_name.startswith(self._prefix)

    @property
    def parameters(self) -> list[str]:
        """The names of the floating parameters, in the order that `covariance` uses.

        The fit's likelihood has them in the same order.
        """
        return list(self._content["fits"][self._bound.name]["free"])

    @property
    def categories(self) -> list[str]:
        """The names of its categories or slices. It is empty if the fit has none."""
        return [each.name for each in self._bound.categories if each.name]

    def covariance(self, names: Sequence[str] | None = None, *, syst: bool = False) -> Array:
        """Return the covariance matrix of these results. By default they are the `parameters`."""
        with self._unblinded("the covariance"):
            return super().covariance(self.parameters if names is None else names, syst=syst)

    @contextmanager
    def _unblinded(self, what: str) -> Iterator[None]:
        """Refuse in a blind analysis, and else run the block without numpy's warnings."""
        if self._blind:
            raise InputError(f"{what} could give a blinded result away.", self._bound.place)
        with np.errstate(all="ignore"):
            yield

    @cached_property
    def _problem(self) -> FitProblem:
        return FitProblem(self._bound, self._events, [ParameterValues(np.array(self._position))])

    def _chosen(self, category: str | None, names: list[str]) -> int:
        """Return the index of a category among the names. It may be left out if there is one."""
        if category is None and len(names) > 1:
            raise InputError(f"give the 'category': {listed(names)}.")
        if category is not None and category not in names:
            hint = suggestion(category, filter(None, names))
            raise InputError(f"the fit has no category '{category}'.{hint}")
        return 0 if category is None else names.index(category)

    def _placed(self, values: Mapping[str, float] | None, category: str | None) -> PlacedDensity:
        index, problem = self._chosen(category, self.categories), self._problem
        point = moved(
            self._bound.parameter_set, self._position, values or {}, self._model, self._bound.name
        )
        if values:  # The integrals are laid out again, as a narrow peak may have moved.
            problem = FitProblem(self._bound, self._events, [point], problem.data)
        return PlacedDensity(problem.densities[index], self._bound.categories[index].region, point)

    def density(
        self,
        data: Any,
        values: Mapping[str, float] | None = None,
        *,
        component: str | None = None,
        category: str | None = None,
    ) -> Array:
        """Return the fitted density at each event of `data`, as an array of shape (events,).

        Its integral over the fit's region is one, and it is zero outside. `values` gives other
        values to some floating parameters. With `component`, it returns that component's part of
        the density. In a fit with categories, name one of them in `category`.
        """
        with self._unblinded("the density"):
            return self._placed(values, category).values(data, component)

    def amplitudes(
        self, data: Any, values: Mapping[str, float] | None = None, *, category: str | None = None
    ) -> dict[str, Array]:
        """Return each term of the fitted amplitude at each event, as `Model.amplitudes` does."""
        with self._unblinded("the amplitudes"):
            return self._placed(values, category).amplitudes(data)

    @cached_property
    def sweights(self) -> dict[str, Array]:
        """The sWeights of each component, with one for each fitted event, in the order of `rows`.

        If the events have weights of their own, multiply the sWeights by those weights.
        """
        with self._unblinded("the sWeights"):
            found, remarks = sweights.of_all(self._problem)
        for remark in [*remarks, *["The fit is not trustworthy."] * (not self.ok)]:
            warnings.warn(remark, stacklevel=3)
        return found

    @property
    def rows(self) -> Array:
        """The position of each fitted event in its data frame or file, as `frame.iloc` takes it.

        Events that fail a cut, lie outside the ranges or have a weight of zero are not among them.
        In a fit with categories, the events of one category come after those of the previous one.
        """
        samples = [self._events.definition(each.data) for each in self._bound.categories]
        datasets = {dataset for each in samples for dataset in each.datasets}
        if len(datasets) > 1 or any(a.spec.events for each in samples for a in each.ancestors()):
            raise InputError("these events are not the rows of one frame or file. Use 'column'.")
        with self._unblinded("the fitted events"):
            return rows_of(self._problem.column(IDENTITY), datasets.pop())

    def column(self, name: str) -> Array:
        """Return any column of the fit's samples for the fitted events, in the order of `rows`.

        The array has the type float64. If the column has integers above 2^53, the array contains
        exact integers instead.
        """
        assert self._run is not None
        with self._unblinded("the fitted events"):
            runner = self._run.resumed()
            samples = [self._events.definition(each.data) for each in self._bound.categories]
            long = any(each.is_long(name) for each in samples)
            for each in samples:
                each.require(name)
                runner.keep(each.name, [name, *[remainder_name(name)] * long])
            values = self._problem.column(name, runner.samples.table)
            if not long or is_vector(values) or not (np.abs(values) >= EXACT).any():
                return values
            rest = self._problem.column(remainder_name(name), runner.samples.table)
        integers = exact(values, rest)
        if not all(isinstance(each, int) for each in integers):
            return integers
        return integers.astype(np.int64 if integers.max() < 2**63 else np.uint64)

    @cached_property
    def _views(self) -> list[dict[str, Any]]:
        """The numbers of the figures of each category, and of their sum."""
        with np.errstate(all="ignore"):
            views = project(self._bound, self._events, self._position).record["categories"]
        return pulls_only(views) if self._blind else views

    def _view(
        self, name: str | None, category: str | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a category's entry, by default that of their sum, and one figure in it."""
        if category is None:
            category = next((view["category"] for view in self._views if view.get("summed")), None)
        view = self._views[self._chosen(category, [each["category"] for each in self._views])]
        figures = {each["variable"]: each for each in (*view["projections"], *view["planes"])}
        if (name := name or next(iter(figures), "")) not in figures:
            raise InputError(f"there is no plot '{name}'.{suggestion(name, figures)}")
        return view, figures[name]

    @property
    def plots(self) -> list[str]:
        """The names of the fit's figures, which you can give to `plot` and `projection`."""
        figures = [each for view in self._views for each in (*view["projections"], *view["planes"])]
        return list(dict.fromkeys(each["variable"] for each in figures))

    def projection(self, name: str | None = None, *, category: str | None = None) -> Projection:
        """Return the histograms of one of the fit's figures, as objects of the `hist` package.

        `name` is one of `plots`, by default the first. The returned object has `data`, `fit` and
        `pulls`, and the mappings `components` and `terms`.
        """
        with self._unblinded("the histograms"):
            return Projection.of(self._view(name, category)[1])

    def plot(
        self,
        name: str | None = None,
        *,
        ax: Axes | Sequence[Axes] | None = None,
        category: str | None = None,
    ) -> Figure:
        """Draw the data and the fit, with pulls, and return the figure.

        `name` is one of `plots`, by default the first. `ax` is the Matplotlib axes to draw on, in
        your own style. If you give two axes, the pulls are drawn on the second. A two-dimensional
        figure shows only the pulls. Without `category`, it draws the sum of the categories.
        """
        from matplotlib import rc_context

        from zemach.report.figures import entries, frame, projections, settings
        from zemach.report.style import Style

        (entry, view), style = self._view(name, category), Style.of(self._content)
        draw: Any = projections.plane if "labels" in view else projections.projection
        numbers = {"view": view, "category": entries.category_of(entry)}
        numbers |= {"key": "pulls"} if "labels" in view else {}
        if ax is None:
            return frame.made(draw, style, numbers)
        if not 1 <= len(axes := list(np.ravel(np.array(ax, dtype=object)))) <= 2:
            raise InputError("'ax' is one axes, or two: one for the fit, and one for the pulls.")
        with rc_context(settings.ALWAYS), np.errstate(all="ignore"):
            return draw(style, **numbers, axes=axes)
