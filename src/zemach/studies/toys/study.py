"""A toy study: what is generated, what is fitted, and which results are followed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, at, suggestion
from zemach.core.messages import Safe
from zemach.core.seeds import stream
from zemach.fits.data import FitData
from zemach.fits.diagnostics.components import UNKNOWN, FractionErrors, explain_large_errors
from zemach.fits.diagnostics.goodness import Goodness
from zemach.fits.problem import FitProblem
from zemach.fits.tagging_power import stated_efficiencies
from zemach.parameters.constraints import Constraints
from zemach.parameters.space import ParameterValues
from zemach.parameters.unknown import certainly
from zemach.samples.access import columns_for
from zemach.studies.toys.experiments import Resampler, ToyFitter, ToyGenerator
from zemach.studies.toys.spec import ToySpec
from zemach.studies.variations import StudyContext, Variation, VariationRunner, unchanged

SUMMARIES = ("bias", "pull_mean", "pull_width", "coverage")
CALIBRATED = ("p_value", "mean_chi2", "mean_cells")
#: The most events, and the most toys, that are fitted together.
_BATCH_EVENTS, _LARGEST_BATCH = 200_000, 200
#: For toys that are fitted one after another: the fewest batches, and the most toys in one.
_LEAST_BATCHES, _MOST_IN_TURN = 128, 8


class ToyStudy:
    """One entry of `toys`: the variations to generate and to fit with, and the results' names."""

    def __init__(self, name: str, spec: ToySpec, context: StudyContext) -> None:
        self.name, self.spec, self.place, self.seed = name, spec, ("toys", name), context.seed()
        with at(*self.place, "fit"):
            nominal = context.fit(spec.fit)
        self.generating, self.fitting = (self._patched(key, context) for key in ("generate", "set"))
        self.rival: Variation | None = None
        self.alternative_is_null = False
        if spec.alternative:
            self.rival = self._rival(spec.alternative, context)
            self.alternative_is_null = len(
                context.fit_under(self.rival, spec.fit).parameter_set.free
            ) <= len(nominal.parameter_set.free)
            if self.alternative_is_null:
                self.generating = self.fitting = self.rival
        made, fitted = (
            context.fit_under(v, spec.fit) if v else nominal
            for v in (self.generating, self.fitting)
        )
        self._check_embedded(made, context)
        self._check_taggers(made, nominal)
        known = {n.partition(".")[2] for n in made.result_names} & {
            n.partition(".")[2] for n in fitted.result_names
        }
        self.measurements = {
            m.name: m
            for m in context.measurements_of(spec.fit)
            if set(m.uses(spec.fit)) <= known and fitted.parameter_set.free
        }
        self.names = [*fitted.varying_names, *self.measurements]
        #: The results that have a true value, each with its name in the analysis.
        self.followed = {
            n: n if n in self.measurements else f"{spec.fit}.{n}"
            for n in self.names
            if n in known or n in self.measurements
        }
        modelled = not (spec.set or spec.alternative or spec.bootstrap)
        self.tests = list(nominal.spec.goodness) if modelled else []
        self.result_names = [f"{name}.{each}.{key}" for each in self.followed for key in SUMMARIES]
        self.result_names += [f"{name}.{test}.{key}" for test in self.tests for key in CALIBRATED]
        self.result_names += [f"{name}.{key}" for key in ("p_value", "significance") if self.rival]

    def _patched(self, key: str, context: StudyContext) -> Variation | None:
        """Return the variation for the patch in `generate` or `set`, or None if there is none."""
        if (patch := getattr(self.spec, key)) is None:
            return None
        variation = Variation(key, (*self.place, key), patch, targets=(f"fits.{self.spec.fit}",))
        if not context.affected(variation):
            raise unchanged(variation, f"fit '{self.spec.fit}'")
        return variation

    def _rival(self, name: str, context: StudyContext) -> Variation:
        """Return the variation of the alternative whose p-value is wanted."""
        with at(*self.place, "alternative"):
            alternative = context.study("alternatives", name)
            if alternative.spec.set is None or alternative.spec.fit != self.spec.fit:
                raise InputError(
                    f"this must be an alternative of '{self.spec.fit}' that has 'set'."
                )
        context.affected(alternative.planned[""])
        return alternative.planned[""]

    def _check_taggers(self, made: Any, nominal: Any) -> None:
        """Refuse to generate with another efficiency of a tagger, which would have no effect."""
        ours, theirs = (
            stated_efficiencies(each.categories, each.parameter_set.start())
            for each in (made, nominal)
        )
        for name in (name for name in ours if name in theirs):
            if self.spec.generate and certainly(partial(ne, ours[name], theirs[name])):
                raise InputError(
                    f"toys take from the data which events '{name}' tags, so its 'efficiency' "
                    "would not change them. Generate a sample with it, and fit that.",
                    (*self.place, "generate"),
                )

    def _check_embedded(self, fit: Any, context: StudyContext) -> None:
        """Check the components in `embed`, and ask for the columns that their samples need."""
        for component, sample in self.spec.embed.items():
            with at(*self.place, "embed", component):
                users = [
                    c
                    for c in fit.categories
                    if component in (part.name for part in c.mixture.components)
                ]
                if not users:
                    known = [part.name for c in fit.categories for part in c.mixture.components]
                    raise InputError(
                        f"the fit has no such component.{suggestion(component, known)}"
                    )
                for region in (category.region for category in users):
                    context.keep(
                        sample,
                        columns_for(
                            context.definition(sample), region.observables, region.phase_space
                        ),
                    )


class _Toy(NamedTuple):
    """What has been drawn for one toy."""

    #: Its events in each category, and those of them that are fitted.
    drawn: list[FitData]
    data: list[FitData]
    constraints: Constraints
    rng: np.random.Generator
    #: The state of `rng` before the constraints were drawn, if a rival model needs it.
    state: Any


class ToyEnsemble:
    """All that is needed to draw and fit the toys of a study. Workers get it as it is.

    Called with the indices of some toys, it draws and fits them, and returns their rows of results.
    """

    def __init__(self, study: ToyStudy, runner: VariationRunner) -> None:
        spec = study.spec
        self._purpose, self._count = (study.seed, "toys", study.name), spec.count
        origins = {}
        if study.rival:
            outcome = runner.outcome(f"alternatives.{spec.alternative}")
            if f"{spec.alternative}.delta_nll" not in outcome.values:
                raise InputError("the alternative's NLL cannot be compared with the fit's.")
            origins = {spec.fit: outcome.state["refits"][0]["position"]}

        def fit_problem(
            variation: Variation | None, given: dict[str, float] | None = None
        ) -> FitProblem:
            if variation is not None and variation is study.rival:
                variation = replace(variation, origins=origins)
            fit, events, values = runner.refit(spec.fit, variation)
            if spec.truth == "written":
                totals = [
                    c.mixture.total for c in fit.categories if c.mixture.total is not None
                ]  # The analysis file has no value for these totals.
                values = np.where(
                    np.isin(np.arange(len(values)), totals),
                    values,
                    fit.parameter_set.start().values,
                )
            names = [parameter.name for parameter in fit.parameter_set.free]
            values = fit.parameter_set.placed(dict(zip(names, values, strict=True)) | (given or {}))
            return FitProblem(fit, events, [ParameterValues(values)], repeated=True)

        source, poisson = fit_problem(study.generating), spec.events and spec.events == "poisson"
        self.generator = (
            Resampler(source, poisson)
            if spec.bootstrap
            else ToyGenerator(source, poisson, spec.embed, source.reference_points[0])
        )
        truths = {n: float(f(self.generator.truth).value) for n, f in source.results.items()}
        truths |= {
            n: float(m.following(source)(self.generator.truth).value)
            for n, m in study.measurements.items()
        }
        self.truths = {name: truths[name] for name in study.followed}
        own = source if study.fitting is study.generating else fit_problem(study.fitting, truths)
        self.fitter, self._shares = ToyFitter(own, source), FractionErrors(own)
        rng = stream(*self._purpose, "model")
        first = self.generator.draw(rng)
        self._events = sum(len(each.weights) for each in first)
        self.fitter.test_model(first, rng)
        measured = {name: each.following(own) for name, each in study.measurements.items()}
        self._functions = [(measured | own.results)[name] for name in study.names]
        self._tests = [Goodness(test, own, own.reference_points[0]) for test in study.tests]
        for test in self._tests:
            test.prepare_toys()
        self._rival, self._starts = None, 0
        if study.rival:
            self._rival = ToyFitter(
                fit_problem(None if study.alternative_is_null else study.rival), source
            )
            nominal = study.alternative_is_null
            self._starts = own.fit.spec.starts if nominal else study.rival.searched[spec.fit]

    def events(self, index: int) -> list[FitData]:
        """Return the events that the toy with this index is fitted to, for each category."""
        return self.fitter.selected(self.generator.draw(stream(*self._purpose, index)))

    @property
    def batch_size(self) -> int:
        """The number of toys that are best done in one call. No toy's result depends on it."""
        if self.fitter.batch_fitter is None or self._rival or self._tests:
            # Handing out a toy takes some milliseconds, but many workers need many batches.
            return int(np.clip(self._count // _LEAST_BATCHES, 1, _MOST_IN_TURN))
        return int(np.clip(_BATCH_EVENTS // max(self._events, 1), 1, _LARGEST_BATCH))

    def __call__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        toys = list(map(self._drawn, indices))
        rows = self._fitted_together(toys) if self.fitter.batch_fitter else {}
        return [
            self._completed(toy, rows.get(place) or self._fitted(toy))
            for place, toy in enumerate(toys)
        ]

    def _drawn(self, index: int) -> _Toy:
        rng = stream(*self._purpose, index)
        drawn = self.generator.draw(rng)
        state = rng.bit_generator.state if self._rival else None
        return _Toy(drawn, self.fitter.selected(drawn), self.fitter.constraints(rng), rng, state)

    def _fitted_together(self, toys: list[_Toy]) -> dict[int, dict[str, Any]]:
        """Return the rows of the toys that are simple to fit and have no problem, by place."""
        places = [i for i, toy in enumerate(toys) if any(len(each.weights) for each in toy.data)]
        if not places or not (batch := self.fitter.batch_fitter):
            return {}
        minima = self.fitter.fitted_together(
            [toys[i].data for i in places], [toys[i].constraints for i in places]
        )
        with np.errstate(all="ignore"):
            values, errors = batch.results(self._functions, minima)
            _, shares = batch.results(list(self._shares.functions.values()), minima)
            negative, unknown = batch.any_negative(minima), (shares > UNKNOWN).sum(axis=1)
        return {
            places[sample]: {
                "problems": "",
                "safe": True,
                "nll": float(minima.nll[i]),
                "negative": bool(negative[i])
                and self.fitter.goes_negative(ParameterValues(minima.x[i])),
                "values": values[i].tolist(),
                "errors": errors[i].tolist(),
                "position": minima.x[i].tolist(),
            }
            for i, sample in enumerate(minima.samples.tolist())
            if not unknown[i]
        }

    def _fitted(self, toy: _Toy) -> dict[str, Any]:
        """Fit one toy with the usual minimiser, and return its row."""
        if (status := self.fitter.fitted(toy.data, toy.constraints)) is None:
            if any(len(each.weights) for each in toy.data):
                return {"problems": "The weights do not add up to above zero."}
            return {"problems": "No event was drawn."}
        with np.errstate(all="ignore"), status.point.scratch() as point:
            results = [function(point) for function in self._functions]
            unknown = explain_large_errors(self._shares.errors(status, point), UNKNOWN)
        problems = [*status.problems, *unknown]
        position, errors = status.minimisation.values, np.full(len(results), np.nan)
        if status.root is not None and results:
            errors = np.linalg.norm(np.array([r.gradient for r in results]) @ status.root, axis=1)
        return {
            "problems": " ".join(problems),
            "safe": all(isinstance(each, Safe) and not each.about for each in problems),
            "nll": float(status.minimisation.nll.value),
            "negative": not problems and self.fitter.goes_negative(ParameterValues(position)),
            "values": [float(result.value) for result in results],
            "errors": errors.tolist(),
            "position": position.tolist(),
        }

    def _completed(self, toy: _Toy, row: dict[str, Any]) -> dict[str, Any]:
        """Return a toy's row with its number of events, its tests and the rival model's gain."""
        row["events"] = sum(len(each.weights) for each in toy.data)
        if self._tests and not row["problems"]:
            row["tests"] = self._scores(toy.data, np.array(row["position"]))
        if self._rival and "nll" in row:
            # Shared constraints get the same centres again.
            toy.rng.bit_generator.state = toy.state
            constraints, more = self._rival.constraints(toy.rng), []
            if self._starts:
                more = self._rival.fit_problem.starts([toy.rng] * self._starts)
            other = self._rival.fitted(self._rival.selected(toy.drawn), constraints, more)
            row["gain"] = row["nll"] - float(other.minimisation.nll.value) if other else np.nan
        return row

    def _scores(self, data: list[FitData], position: Array) -> list[list[float]]:
        """Return the χ², the number of cells and the log of the p-value of each test of a toy."""
        with ParameterValues(position).scratch() as point:
            scores = [test.score(data, point) for test in self._tests]
        return [[score.chi2, score.cells, score.log_p] for score in scores]
