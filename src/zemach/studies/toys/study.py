"""A toy study: what is generated, what is fitted, and which results are followed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, at, suggestion
from zemach.core.messages import Safe
from zemach.core.seeds import stream
from zemach.fits.data import FitData
from zemach.fits.diagnostics.components import UNKNOWN, FractionErrors, explain_large_errors
from zemach.fits.diagnostics.goodness import Goodness
from zemach.fits.problem import FitProblem
from zemach.parameters.space import ParameterValues
from zemach.samples.access import columns_for
from zemach.studies.alternatives.refits import unchanged
from zemach.studies.toys.experiments import Resampler, ToyFitter, ToyGenerator
from zemach.studies.toys.spec import ToySpec
from zemach.studies.variations import StudyContext, Variation, VariationRunner

SUMMARIES = ("bias", "pull_mean", "pull_width", "coverage")
CALIBRATED = ("p_value", "mean_chi2", "mean_cells")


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


class ToyEnsemble:
    """All that is needed to draw and fit the toys of a study. Workers get it as it is.

    Called with a toy's index, it draws and fits that toy, and returns its row of results.
    """

    def __init__(self, study: ToyStudy, runner: VariationRunner) -> None:
        spec = study.spec
        self._purpose = (study.seed, "toys", study.name)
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
            return FitProblem(fit, events, [ParameterValues(values)])

        source, poisson = fit_problem(study.generating), spec.events and spec.events == "poisson"
        self.generator = (
            Resampler(source, poisson)
            if spec.bootstrap
            else ToyGenerator(source, poisson, spec.embed)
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
        self.fitter.test_model(self.generator.draw(rng), rng)
        measured = {name: each.following(own) for name, each in study.measurements.items()}
        self._functions = [(measured | own.results)[name] for name in study.names]
        self._tests = [Goodness(test, own, own.reference_points[0]) for test in study.tests]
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

    def __call__(self, index: int) -> dict[str, Any]:
        rng = stream(*self._purpose, index)
        drawn = self.generator.draw(rng)
        data, centres = self.fitter.selected(drawn), rng.bit_generator.state
        status = self.fitter.fitted(data, rng)
        row: dict[str, Any] = {"events": sum(len(each.weights) for each in data)}
        if status is None:
            cause = "The weights do not add up to above zero."
            return row | {"problems": cause if row["events"] else "No event was drawn."}
        with np.errstate(all="ignore"), status.point.scratch() as point:
            results = [function(point) for function in self._functions]
            unknown = explain_large_errors(self._shares.errors(status, point), UNKNOWN)
        problems = [*status.problems, *unknown]
        position, errors = status.minimisation.values, np.full(len(results), np.nan)
        if status.root is not None and results:
            errors = np.linalg.norm(np.array([r.gradient for r in results]) @ status.root, axis=1)
        row |= {
            "problems": " ".join(problems),
            "safe": all(isinstance(each, Safe) and not each.about for each in problems),
            "nll": float(status.minimisation.nll.value),
            "negative": not problems and self.fitter.goes_negative(ParameterValues(position)),
            "values": [float(result.value) for result in results],
            "errors": errors.tolist(),
            "position": position.tolist(),
        }
        if self._tests and not problems:
            row["tests"] = self._scores(data, position)
        if self._rival:
            rng.bit_generator.state = centres  # Shared constraints get the same centres again.
            other = self._rival.fitted(self._rival.selected(drawn), rng, self._starts)
            row["gain"] = row["nll"] - float(other.minimisation.nll.value) if other else np.nan
        return row

    def _scores(self, data: list[FitData], position: Array) -> list[list[float]]:
        """Return the χ², the number of cells and the log of the p-value of each test of a toy."""
        with ParameterValues(position).scratch() as point:
            scores = [test.score(data, point, toy=True) for test in self._tests]
        return [[score.chi2, score.cells, score.log_p] for score in scores]
