"""Models, likelihoods and fits on arrays, with no file. Each runs a small analysis."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from zemach.amplitudes.amplitude import Amplitude
from zemach.api import commands
from zemach.config import includes
from zemach.config import plugins as plugin_files
from zemach.config.document import plain
from zemach.config.loading import document_of, read_document
from zemach.core.arrays import Array, take
from zemach.core.errors import InputError, listed, suggestion
from zemach.core.progress import Progress
from zemach.core.version import FORMAT
from zemach.fits.problem import FitProblem
from zemach.fits.projections import project
from zemach.inference.coordinates import Coordinates
from zemach.io import parquet
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues
from zemach.pdfs.assembly import assemble, domain_of
from zemach.pdfs.base import Binder
from zemach.pdfs.sum_spec import Observed, bind_single
from zemach.samples.cuts import from_ranges
from zemach.samples.regions import open_region
from zemach.workflow.context.models import StepContext
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.output.content import results_content
from zemach.workflow.output.results import Results
from zemach.workflow.runner import Runner

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIT = "fit"


def _arrays(data: Any) -> dict[str, Array]:
    """Return the numeric columns of a mapping, a data frame, or a structured or awkward array."""
    names = getattr(getattr(data, "dtype", None), "names", None) or getattr(data, "fields", None)
    names = (
        names or getattr(data, "column_names", None) or (data if hasattr(data, "keys") else None)
    )
    if names is None:
        raise InputError("events are a data frame, or a mapping from columns' names to arrays.")
    arrays = {str(name): np.atleast_1d(np.asarray(data[name])) for name in names}
    arrays = {
        n: a.astype(float) for n, a in arrays.items() if a.dtype.kind in "biuf" and a.ndim == 1
    }
    if len({len(each) for each in arrays.values()}) != 1:
        raise InputError("the columns must be arrays of numbers, all of one length.")
    return arrays


class Model:
    """A model that can be evaluated, generated from and fitted to arrays of events.

    `model` is a mapping, as an analysis file writes it, or the name of a model in the library.
    `models` and `parameters` are those that it refers to, `samples` are the events that its
    histograms name, and `ranges` give the region that it is normalised in.
    """

    def __init__(
        self,
        model: str | Mapping[str, Any],
        *,
        models: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        samples: Mapping[str, Any] | None = None,
        ranges: Mapping[str, Any] | None = None,
        plugins: Sequence[plugin_files.Given] = (),
    ) -> None:
        self._name, own = "model", {"model": model}
        if isinstance(model, str):
            self._name, own = model, read_document(includes.from_library(model)).data["models"]
        self._sections = plain(
            {"models": {**own, **(models or {})}, "parameters": parameters or {}}
        )
        self._samples = {name: _arrays(each) for name, each in (samples or {}).items()}
        self._ranges, self._plugins = plain(ranges or {}), plugin_files.loaded(plugins)
        self._made = self._unused("made")
        self._content = self._evaluated()

    @contextmanager
    def _running(self, events: Mapping[str, Any], seed: int = 1, **more: Any) -> Iterator[Runner]:
        """Yield the run of a small analysis of this model, whose samples are temporary files.

        `events` gives each sample's columns and its other keys. `more` gives further sections.
        """
        samples = dict(more.pop("samples", {}))
        with TemporaryDirectory() as folder, commands.open_workers(1, None) as workers:
            given: dict[str, Any] = {n: (each, {}) for n, each in self._samples.items()} | dict(
                events
            )
            for name, (arrays, keys) in given.items():
                (Path(folder) / name).with_suffix(".parquet").write_bytes(parquet.encoded(arrays))
                samples[name] = {"file": f"{name}.parquet", **keys}
            data = {"zemach": FORMAT, "seed": seed, **self._sections, "samples": samples, **more}
            document = replace(document_of(data), folder=Path(folder), plugins=self._plugins)
            try:
                with np.errstate(all="ignore"):
                    yield Runner(commands.planned(document)[0], None, Progress(), workers)
            except InputError as error:
                error.cause = error.cause.replace(f"{folder}/", "").replace(".parquet", "")
                raise

    def _evaluated(self) -> dict[str, Any]:
        with self._running({}) as runner:
            runner.run_all(runner.plan.selected([f"models.{self._name}"]))
            return _shortened(results_content(runner, []), self._name + ".")

    def __repr__(self) -> str:
        return f"<Model of type {self._sections['models'][self._name]['type']}>"

    def _repr_html_(self) -> str | None:
        return self.fractions._repr_html_() if self._content["values"] else None

    @property
    def fractions(self) -> Results:
        """The fit fractions of a Dalitz model, at the values as written.

        For example, `model.fractions["rho.fraction"].value` is that of the term `rho`.
        """
        return Results(self._content)

    def _unused(self, name: str) -> str:
        """Return this name for a sample, or a longer one if a sample of the user has it."""
        return self._unused(f"{name}_") if name in self._samples else name

    def _generated(self, count: int, **keys: Any) -> dict[str, Any]:
        """Return a `samples` section with one sample, which is generated from the model."""
        return {
            self._made: {
                "generate": {"model": self._name, "events": count, "ranges": self._ranges, **keys}
            }
        }

    def generate(self, events: int, *, seed: int = 1, **keys: Any) -> dict[str, Array]:
        """Draw events from the model, and return their columns by name.

        `keys` are those of a sample's `generate` in an analysis file.
        """
        with self._running({}, seed, samples=self._generated(events, **keys)) as runner:
            step: Any = runner.plan.steps[f"generators.{self._made}"].step
            runner.samples.keep(self._made, step.generation.columns)
            runner.run_all(runner.plan.selected([f"samples.{self._made}"]))
            return dict(runner.samples.table(self._made).columns)

    @cached_property
    def _placed(self) -> tuple[Any, Any, ParameterValues]:
        """The model's normalised density, its region, and the parameter values as written."""
        with self._running({}, samples=self._generated(1)) as runner:
            runner.run_all(
                [
                    s
                    for s in runner.plan.selected([f"samples.{self._made}"])
                    if s != f"samples.{self._made}"
                ]
            )
            context = StepContext(runner.plan, PlannedStep(""))
            scope, spec = (
                Scope(context, per_event=True),
                runner.plan.analysis.samples[self._made].generate,
            )
            assert spec is not None
            mixture = bind_single(Binder(context, scope), [self._name], Observed(), ()).outermost()
            region = open_region(mixture, scope, context, lambda _: {})
            region = replace(region, conditions=tuple(from_ranges(spec.ranges, region, scope, ())))
            point = scope.parameter_set.start()
            return assemble(mixture, region, runner.events(), [point], observed=True), region, point

    def _points(self, data: Any) -> tuple[dict[str, Array], Array]:
        """Return the columns of the events inside the region, and the mask that selects them."""
        columns, region = _arrays(data), self._placed[1]
        if region.phase_space and region.phase_space.suffice(columns):
            columns |= region.phase_space.completed(columns)
        if missing := [name for name in region.observables if name not in columns]:
            raise InputError(f"the model needs the columns {listed(missing)}.")
        inside = domain_of(region, set(region.observables)).inside(columns)
        if region.phase_space:
            inside &= region.phase_space.overshoot(columns) < 1e-6
        return take(columns, inside), inside

    def density(self, data: Any) -> Array:
        """Return the density at each event, with the values as written, in shape (events,).

        Its integral over the region is one, and it is zero outside the region.
        """
        (columns, inside), (density, _, point) = self._points(data), self._placed
        values = np.zeros(len(inside))
        if inside.any():
            values[inside] = density.density(columns, point) / sum(
                w.value for w in density.weights(point)
            )
        return values

    def amplitudes(self, data: Any) -> dict[str, Array]:
        """Return each term of a Dalitz model, times its coefficient, at each event.

        Each array is complex, has shape (events,), and is NaN outside the Dalitz plot or `ranges`.
        """
        (columns, inside), (density, _, point) = self._points(data), self._placed
        if (
            not isinstance(density.mixture.components[0].models[0], Amplitude)
            or len(density.children) > 1
        ):
            raise InputError("only a model of type 'dalitz' has amplitudes.")
        found = {}
        for name, own in density.normalised_pdfs()[0].factors[0].amplitudes(columns, point).items():
            found[name] = np.full(len(inside), complex(np.nan, np.nan))
            found[name][inside] = own
        return found

    @contextmanager
    def _fitting(
        self, data: Any, weight: str | None, seed: int, keys: dict[str, Any]
    ) -> Iterator[Runner]:
        """Yield the run of a small analysis with one fit of the model to these events."""
        own = self._unused("data")
        events = {own: (_arrays(data), {"weight": weight} if weight else {})}
        if "accepted" in keys and not isinstance(keys["accepted"], str):
            arrays = _arrays(keys["accepted"])
            keys = keys | {"accepted": self._unused("accepted")}
            events[keys["accepted"]] = arrays, {"weight": weight} if weight in arrays else {}
        fit = {"data": own, "model": self._name, "ranges": self._ranges, **keys}
        with self._running(events, seed, fits={_FIT: fit}) as runner:
            yield runner

    def likelihood(self, data: Any, *, weight: str | None = None, **keys: Any) -> Likelihood:
        """Return the NLL of these events, as a function of the floating values.

        `weight` and `keys` are as in `fit`.
        """
        with self._fitting(data, weight, 1, keys) as runner:
            runner.run_all(runner.plan.selected([f"fits.{_FIT}"])[:-1])
            return Likelihood(FitProblem(*runner.ready(_FIT)), f"{self._name}.")

    def fit(self, data: Any, *, weight: str | None = None, seed: int = 1, **keys: Any) -> Fit:
        """Fit the model to these events, and return the results.

        `weight` names a column. `keys` are those of a fit in a file, such as `starts`. The key
        `accepted` takes events, which are weighted by that column too if they have it.
        """
        with self._fitting(data, weight, seed, keys) as runner:
            runner.run_all(
                runner.plan.selected(
                    ["fits", *["systematics"] * any("systematics." in n for n in runner.plan.names)]
                )
            )
            content = results_content(runner, [])
            content["values"] = {
                n: v for n, v in content["values"].items() if n.startswith(f"{_FIT}.")
            }
            return Fit(content, runner, f"{self._name}.")


def _shortened(content: dict[str, Any], *prefixes: str) -> dict[str, Any]:
    """Return the content with only the results under the first prefix, and all prefixes removed."""

    def short(name: str) -> str:
        for prefix in prefixes:
            name = name.removeprefix(prefix)
        return name

    own = {short(n): entry for n, entry in content["values"].items() if n.startswith(prefixes[0])}
    fits = {n: fit | {"free": list(map(short, fit["free"]))} for n, fit in content["fits"].items()}
    return content | {"values": own, "fits": fits, "whole": content}


class Likelihood:
    """The NLL as a function of one array of the floating values, for iminuit or scipy.

    For example: `Minuit(nll, nll.start, grad=nll.gradient, name=nll.names)`.
    """

    errordef = 0.5

    def __init__(self, fit_problem: FitProblem, prefix: str) -> None:
        self._fit_problem, self._box = fit_problem, Coordinates(fit_problem.fit.parameter_set, [])
        #: The names of the floating values, in the order of the function's argument.
        self.names = [each.name.removeprefix(prefix) for each in fit_problem.fit.parameter_set.free]
        #: The values to start a minimisation from, in shape (parameters,).
        self.start: Array = fit_problem.start()
        lows = np.maximum(self._box.low, np.nextafter(self._box.physical_limit, np.inf))
        #: The limits of the floating values, as (low, high) for each.
        self.bounds = list(
            zip(
                np.where(lows < -1e300, -np.inf, lows).tolist(),
                self._box.high.tolist(),
                strict=True,
            )
        )

    def _checked(self, values: Any) -> Array:
        x = np.array(values, dtype=float)
        if x.shape != self.start.shape:
            raise InputError(
                f"it takes one array of {len(self.names)} values: {listed(self.names)}."
            )
        return x

    def __call__(self, values: Any) -> float:
        """Return the NLL at these values, or inf if the density is not positive at some event."""
        value = float(
            self._fit_problem.likelihood(self._box.plain_point(self._checked(values))).value
        )
        return value if np.isfinite(value) else np.inf

    def gradient(self, values: Any) -> Array:
        """Return the first derivatives of the NLL at these values, in shape (parameters,)."""
        return self._fit_problem.likelihood.sloped(self._box.point(self._checked(values)))[1]

    def hessian(self, values: Any) -> Array:
        """Return the second derivatives of the NLL, in shape (parameters, parameters)."""
        return self._fit_problem.likelihood(self._box.point(self._checked(values))).hessian

    def accuracy(self, values: Any) -> float:
        """Return the largest relative error of the normalisation integrals at these values.

        The integrals are laid out for the start values, so check this after a narrow peak has moved
        far. `Model.fit` lays them out again by itself.
        """
        return self._fit_problem.error(ParameterValues(self._checked(values)))


class Fit(Results):
    """The results of `Model.fit`, without the fit's and the model's names in front."""

    def __init__(self, content: dict[str, Any], runner: Runner, prefix: str) -> None:
        super().__init__(_shortened(content, f"{_FIT}.", prefix))
        self._fitted = runner.fitted(_FIT)

    @cached_property
    def _views(self) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            (view,) = project(*self._fitted).record["categories"]
        return {each["variable"]: each for each in (*view["projections"], *view["planes"])}

    @property
    def plots(self) -> list[str]:
        """The names of the plots that `plot` can draw."""
        return list(self._views)

    def plot(self, name: str | None = None) -> Figure:
        """Return a figure of the data and the fit, with pulls. A 2D map shows only the pulls.

        `name` is one of `plots`, by default the first.
        """
        from zemach.report import figures
        from zemach.report.style import Style

        name = name or self.plots[0]
        if name not in self._views:
            raise InputError(f"there is no plot '{name}'.{suggestion(name, self._views)}")
        view, style = self._views[name], Style.of(self._content)
        with style.applied():
            return (
                figures.plane(style, view, "pulls")
                if "labels" in view
                else figures.projection(style, view)
            )
