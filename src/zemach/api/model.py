"""A model on arrays, with no file. Each of its methods runs a small analysis."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from zemach.api.analysis import Analysis
from zemach.api.densities import PlacedDensity, moved
from zemach.api.fit import Fit
from zemach.api.likelihood import Likelihood
from zemach.api.pickling import Picklable
from zemach.config import includes
from zemach.config import plugins as plugin_files
from zemach.config.document import plain
from zemach.config.loading import read_document
from zemach.core.arrays import Array
from zemach.core.version import FORMAT
from zemach.io.arrays import GivenTable
from zemach.parameters.scope import Scope
from zemach.pdfs.assembly import assemble
from zemach.pdfs.base import Binder
from zemach.pdfs.sum_spec import Observed, bind_single
from zemach.samples.cuts import from_ranges
from zemach.samples.regions import open_region
from zemach.workflow.context.models import StepContext
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.output.content import results_content
from zemach.workflow.output.results import Results, shortened
from zemach.workflow.runner import Runner

_FIT = "fit"


class Model(Picklable):
    """A model that you can evaluate, generate events from, and fit to arrays of events.

    `model` is a mapping with the keys of a model in an analysis file, or the name of a model in the
    library. `models` and `parameters` are the other models and the parameters that it refers to.
    `samples` gives the events of each sample that a template or a map needs. `ranges` gives the
    region in which the model is normalised. `plugins` is as in `run`.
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
        self._samples = {name: GivenTable(name, each) for name, each in (samples or {}).items()}
        self._ranges, self._plugins = plain(ranges or {}), plugin_files.loaded(plugins)
        self._made = self._unused("made")
        with self._analysis({})._running() as (runner, _):
            runner.run_all(runner.plan.selected([f"models.{self._name}"]))
            self._content = shortened(results_content(runner, []), self._name, self._short)

    def _short(self, name: str) -> str:
        return name.removeprefix(f"{self._name}.")

    def _analysis(
        self, entries: Mapping[str, Any], events: Mapping[str, Any] | None = None, **more: Any
    ) -> Analysis:
        """Return a small analysis of this model.

        `entries` are those of `samples`, `events` are given for some, and `more` is further keys.
        """
        given = {**self._samples, **(events or {})}
        samples = {**{name: {} for name in given}, **entries}
        data = {"zemach": FORMAT, **self._sections, "samples": samples, **more}
        analysis = Analysis(data, samples=given)
        analysis._document = replace(analysis._document, plugins=self._plugins)
        return analysis

    def __repr__(self) -> str:
        return f"<Model of type {self._sections['models'][self._name]['type']}>"

    def _repr_html_(self) -> str | None:
        return self.fractions._repr_html_() if self._content["values"] else None

    @property
    def fractions(self) -> Results:
        """The fit fractions of an amplitude model, for the values that you wrote in the model.

        For example, `model.fractions["rho.fraction"].value` is the fit fraction of the term `rho`.
        """
        return Results(self._content)

    def _unused(self, name: str) -> str:
        """Return this name for a sample, or a longer one if a sample of the user has it."""
        return self._unused(f"{name}_") if name in self._samples else name

    @contextmanager
    def _generating(self, count: int, seed: int = 1, **keys: Any) -> Iterator[Runner]:
        """Yield the run of an analysis with one more sample, which is generated from the model."""
        keys = {"model": self._name, "events": count, "ranges": self._ranges, **keys}
        with self._analysis({self._made: {"generate": keys}}, seed=seed)._running() as (runner, _):
            yield runner

    def generate(self, events: int, *, seed: int = 1, **keys: Any) -> dict[str, Array]:
        """Generate `events` events from the model, and return their columns by name.

        Any further keywords are keys of a sample's `generate` in an analysis file.
        """
        with self._generating(events, seed, **keys) as runner:
            step: Any = runner.plan.steps[f"generators.{self._made}"].step
            runner.keep(self._made, step.generation.columns)
            runner.run_all(runner.plan.selected([f"samples.{self._made}"]))
            return dict(runner.samples.table(self._made).columns)

    def _placed(self, values: Mapping[str, float]) -> PlacedDensity:
        """Return the model's normalised density, with these values in place of those written."""
        with self._generating(1) as runner:
            runner.run_all(runner.plan.selected([f"samples.{self._made}"])[:-1])
            context = StepContext(runner.plan, PlannedStep(""))
            scope = Scope(context, per_event=True)
            spec = runner.plan.analysis.samples[self._made].generate
            assert spec is not None
            mixture = bind_single(Binder(context, scope), [self._name], Observed(), ()).outermost()
            region = open_region(mixture, scope, context, lambda _: {})
            region = replace(region, conditions=tuple(from_ranges(spec.ranges, region, scope, ())))
            start = scope.parameter_set.start().values
            point = moved(scope.parameter_set, start, values, self._name)
            pdf = assemble(mixture, region, runner.events(), [point], observed=True)
            return PlacedDensity(pdf, region, point)

    @cached_property
    def _as_written(self) -> PlacedDensity:
        return self._placed({})

    def density(
        self, data: Any, values: Mapping[str, float] | None = None, *, component: str | None = None
    ) -> Array:
        """Return the density at each event of `data`, as an array of shape (events,).

        Its integral over the region is one, and it is zero outside the region. Floating parameters
        have their start values, unless `values` gives others. With `component`, it returns that
        component's part of a sum.
        """
        with np.errstate(all="ignore"):
            return (self._placed(values) if values else self._as_written).values(data, component)

    def amplitudes(self, data: Any, values: Mapping[str, float] | None = None) -> dict[str, Array]:
        """Return each term of an amplitude model, times its coefficient, at each event.

        Each array is complex, has shape (events,), and is NaN outside the phase space or `ranges`.
        In a cascade, the parent and each daughter with spin add an axis in front, in that order.
        It runs over the projections of the spin, from the highest to the lowest.
        """
        return (self._placed(values) if values else self._as_written).amplitudes(data)

    def _fitting(self, data: Any, weight: str | None, seed: int, keys: dict[str, Any]) -> Analysis:
        """Return a small analysis with one fit of the model to these events."""
        own = self._unused("data")
        events, weighted = {own: GivenTable(own, data)}, {"weight": weight} if weight else {}
        entries = {own: weighted}
        if "accepted" in keys and not isinstance(keys["accepted"], str):
            name = self._unused("accepted")
            events[name], keys = GivenTable(name, keys["accepted"]), keys | {"accepted": name}
            entries[name] = weighted if weight in events[name].columns else {}
        fit = {"data": own, "model": self._name, "ranges": self._ranges, **keys}
        return self._analysis(entries, events, seed=seed, fits={_FIT: fit})

    def likelihood(self, data: Any, *, weight: str | None = None, **keys: Any) -> Likelihood:
        """Return the NLL of these events, as a function of the floating parameters.

        `weight` and any further keywords are as in `fit`.
        """
        return self._fitting(data, weight, 1, keys)._likelihood(_FIT, self._name)

    def fit(self, data: Any, *, weight: str | None = None, seed: int = 1, **keys: Any) -> Fit:
        """Fit the model to these events or to a histogram, and return the results.

        `weight` names the column with the weights of the events. Any further keywords are keys of a
        fit in an analysis file, such as `starts`. The keyword `accepted` takes the events of an
        accepted sample. They are weighted by the same column, if they have it.
        """
        return self._fitting(data, weight, seed, keys)._fit(_FIT, self._name)
