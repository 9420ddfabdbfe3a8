"""Follows blinded results through the graph of steps, to find all that could give them away.

A step that depends on one has all its results withheld, except those that `_shown` knows to be
safe. So a new kind of step, or a new kind of result, is withheld until it is named there.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from zemach.core.errors import InputError, suggestion
from zemach.fits.bound import BoundFit
from zemach.parameters.outcome import Outcome
from zemach.parameters.space import Estimate, stacked
from zemach.parameters.specs import joined
from zemach.studies.alternatives.likelihood_ratio import COMPARISONS
from zemach.studies.alternatives.refits import Alternative
from zemach.studies.limits.record import BANDS
from zemach.studies.masks import Blinding
from zemach.studies.toys.study import CALIBRATED, SUMMARIES, ToyStudy
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.correlations import Correlations
from zemach.workflow.plan import Plan
from zemach.workflow.steps.fits import FitStep
from zemach.workflow.steps.limits import profile_step
from zemach.workflow.steps.samples import SampleStep

#: Other fits give a value away if, together, they are correlated with it by more than this.
_TELLING = 0.7
#: Each of their results is then withheld if its own correlation with the value is above this.
_CONTRIBUTING = 0.3
#: An alternative's value is shown beside the fit's if it is within this many errors of it.
_NEAR = 5


class Exposure(IntEnum):
    """How much a step could learn about a blinded result, from least to most."""

    NONE = 0
    #: It reads events of the datasets that a blinded fit reads, so it can count them.
    COUNTS = 1
    #: It reads sWeights of a blinded fit, which add up to that fit's yields.
    SWEIGHTS = 2
    #: It uses a value that is blinded or withheld.
    VALUES = 3


def blinding_of(
    plan: Plan, outcomes: Mapping[str, Outcome], correlations: Correlations | None = None
) -> Blinding:
    """Return what the output must hide. Without a `blind` section that is nothing.

    It refuses a name that is not a result's. Where a fit has not run, it hides too much rather than
    too little.
    """
    spec = plan.analysis.blind
    if spec is None:
        return Blinding("", {})
    tracer = _Tracer(plan, outcomes, correlations)
    return Blinding("", {}) if spec.unblind else tracer.traced()


class _Tracer:
    """The search through the steps for all that must be hidden with the blinded results.

    A "secret" is a result of a fit that is blinded, or that a blinded measurement is made from.
    """

    def __init__(
        self, plan: Plan, outcomes: Mapping[str, Outcome], correlations: Correlations | None
    ) -> None:
        spec = plan.analysis.blind
        assert spec is not None
        self._plan, self._outcomes, self._correlations = plan, outcomes, correlations
        self._names = {
            step: list(dict.fromkeys([*each.step.result_names, *self._outcome(step).values]))
            for step, each in plan.steps.items()
        }
        self._owners = {name: step for step, names in self._names.items() for name in names}
        self._found, self._exposures = Blinding(spec.phrase, {}), dict[str, Exposure]()
        blindable = [
            name
            for name, step in self._owners.items()
            if step.startswith(("fits.", "measurements."))
            and name not in plan.steps[step].step.interval_ends
        ]
        for pattern, mask in spec.results.items():
            names = [name for name in blindable if fnmatchcase(name, pattern)]
            if not names or not all(self._from_fits([name]) for name in names):
                cause = "only the results of 'fits', and measurements of those, can be blinded."
                hint = "" if names else suggestion(pattern, blindable)
                raise InputError(cause + hint, ("blind", "results", pattern))
            self._found.masks |= dict.fromkeys(names, mask)
        #: The fits' results that are blinded, or that a blinded measurement is made from.
        self._secret = self._from_fits(self._found.masks)
        self._safe = set[str]()
        for index, pattern in enumerate(spec.safe, 1):
            names = [name for name in self._owners if fnmatchcase(name, pattern)]
            if not names:
                cause = f"there is no result '{pattern}'.{suggestion(pattern, self._owners)}"
                raise InputError(cause, ("blind", "safe", index))
            self._safe.update(names)
        #: The datasets of the fits with hidden results, and of those with hidden yields.
        self._datasets, self._counted = set[str](), set[str]()
        self._telling = self._correlated()

    def _outcome(self, step: str) -> Outcome:
        return self._outcomes.get(step) or Outcome()

    def _from_fits(self, names: Iterable[str]) -> set[str]:
        """Return the fits' results that these are, or are made from."""
        found = set()
        for name in (name for name in names if name in self._owners):
            section, _, label = (step := self._owners[name]).partition(".")
            if section == "fits":
                found.add(name)
            elif section == "alternatives":
                found |= self._from_fits([self._twin(label, name)])
            else:
                found |= self._from_fits(self._plan.steps[step].results)
        return found

    def _twin(self, alternative: str, name: str) -> str:
        """Return the name that a result of an alternative has in the nominal fit."""
        return self._plan.analysis.alternatives[alternative].fit + name.removeprefix(alternative)

    def traced(self) -> Blinding:
        """Return what to hide, after going through the steps until nothing more is found.

        One pass is not enough, as a fit exposes its own samples, which come before it.
        """
        found, before = self._found, None
        while before != (before := (len(found.withheld), len(found.steps), len(self._counted))):
            for step, planned in self._plan.steps.items():
                self._visit(step, planned)
        return found

    def _visit(self, step: str, planned: PlannedStep) -> None:
        """Add what must be hidden of one step to all that has been found so far."""
        found, (section, _, label) = self._found, step.partition(".")
        self._exposures[step] = exposure = self._exposure(planned)
        hidden = set(self._names[step]) - self._shown(planned, exposure)
        hidden |= self._telling.intersection(self._names[step]) - found.aliases.keys()
        found.withheld |= hidden - self._safe - found.masks.keys() - found.aliases.keys()
        if isinstance(planned.step, FitStep):
            datasets = self._datasets_of(planned.step.fit)
            if hidden:
                self._datasets |= datasets
            if _tell_counts(planned.step.fit, hidden):
                self._counted |= datasets
            if hidden or exposure > Exposure.COUNTS or datasets & self._counted:
                # The fit that has found a `solution` lists its values among its minima.
                spec = planned.step.fit.spec
                own = [label, spec.start_from] if spec.solution and spec.start_from else [label]
                found.fits.update(own)
                found.steps.update(f"fits.{name}" for name in own)
        elif section == "classifiers":
            # All that it reports is normalised, so it cannot count events.
            found.steps.update([step] if exposure > Exposure.COUNTS or hidden else [])
        elif exposure or hidden or section == "systematics" or self._studied(step) in found.fits:
            found.steps.add(step)
            found.samples.update([label] if section == "samples" else [])

    def _studied(self, step: str) -> str | None:
        """Return the fit that an alternative, a toy study or a limit repeats, or else None."""
        section, _, label = step.partition(".")
        if section not in ("alternatives", "toys", "limits"):
            return None
        return getattr(self._plan.analysis, section)[label].fit

    def _datasets_of(self, fit: BoundFit) -> set[str]:
        samples: list[Any] = [self._plan.steps[f"samples.{c.data}"].step for c in fit.categories]
        return {dataset for sample in samples for dataset in sample.definition.datasets}

    def _exposure(self, planned: PlannedStep) -> Exposure:
        """Return how much a step could learn from the results and the events that it uses."""
        if any(self._found.hides(name) for name in planned.results):
            return Exposure.VALUES
        # These steps pass on events or decision trees. The others pass on results, checked above.
        carriers = ("samples.", "generators.", "classifiers.")
        found = [self._exposures[s] for s in planned.upstream if s.startswith(carriers)]
        if isinstance(step := planned.step, SampleStep):
            # Counts pass with the events themselves, and not through a template or a classifier.
            found = [each for each in found if each > Exposure.COUNTS]
            if step.definition.datasets & self._datasets:
                found.append(Exposure.COUNTS)
            if (step.definition.spec.sweights or "").partition(".")[0] in self._found.fits:
                found.append(Exposure.SWEIGHTS)
        return max(found, default=Exposure.NONE)

    def _shown(self, planned: PlannedStep, exposure: Exposure) -> set[str]:
        """Return the results of a step that are known to be safe."""
        step: Any = planned.step
        (section, _, label), names = planned.name.partition("."), self._names[planned.name]
        if section == "fits":
            return self._of_fit(step.fit, exposure)
        if section == "alternatives":
            return self._of_alternative(step.study, exposure)
        if section == "toys":
            return self._of_toys(step.study, exposure)
        if section == "limits":
            quantity = self._exposures[profile_step(label)]
            if (
                max(exposure, quantity) > Exposure.COUNTS
                or self._studied(planned.name) in self._found.fits
            ):
                return {name for name in names if name.rpartition(".")[2] in BANDS}
            return set(names)
        if exposure == Exposure.COUNTS and section == "optimisations":
            keys = [*step.study.spec.cuts, "signal.efficiency", "background.efficiency"]
            return {f"{label}.{key}" for key in keys}
        if exposure == Exposure.NONE or (exposure == Exposure.COUNTS and section == "classifiers"):
            return set(names)
        return set()

    def _of_fit(self, fit: BoundFit, exposure: Exposure) -> set[str]:
        """Return a fit's safe results: its tests, and those with no parameter of a secret."""
        step = f"fits.{fit.name}"
        quality, names = self._tests_of(step), set(self._names[step])
        roots = names & (self._secret | self._telling)
        if exposure == Exposure.SWEIGHTS:
            roots |= {f"{fit.name}.{name}" for name in _counts(fit)}
        if exposure == Exposure.VALUES:
            return quality
        if not roots:
            return names
        depends = self._outcome(step).state.get("depends", {})
        depends = {f"{fit.name}.{name}": set(each) for name, each in depends.items()}
        moving = set().union(*(depends.get(name, ()) for name in roots))
        # Yields add up to the number of events, so one of them gives away another.
        yields = {
            i for c in fit.categories for part in c.mixture.components for i in part.weight.free
        }
        moving |= yields if moving & yields else set()
        apart = {name for name, each in depends.items() if not each & moving} - roots
        if step not in self._outcomes:
            apart = names - roots
        return quality | apart | {f"{name}_spread" for name in apart}

    def _of_alternative(self, study: Alternative, exposure: Exposure) -> set[str]:
        """Return an alternative's safe results: its comparisons, and those shown of the fit."""
        label, found = study.name, self._found
        step = f"alternatives.{label}"
        if self._studied(step) not in found.fits and exposure <= Exposure.COUNTS:
            return set(self._names[step])
        found.aliases = {n: twin for n, twin in found.aliases.items() if self._owners[n] != step}
        shown = {
            joined(label, row, key) for row in study.planned for key in (*COMPARISONS, "added")
        }
        for name in self._names[step] if exposure < Exposure.VALUES else ():
            if (twin := self._twin(label, name)) not in self._owners:
                continue
            if not found.hides(twin) and self._moves_with_no_secret(step, name):
                shown.add(name)
            if twin in found.masks and self._is_near(step, name, twin):
                found.aliases[name] = twin
        return shown

    def _moves_with_no_secret(self, step: str, name: str) -> bool:
        """Tell whether the parameters behind a refit's result are all shown in the nominal fit.

        With a yield fixed at zero, for example, a parameter that is new can take up the signal.
        """
        fit, depends = self._studied(step), self._outcome(step).state.get("depends", {})
        twins = [f"{fit}.{each}" for each in depends.get(name.partition(".")[2], ())]
        return all(twin in self._owners and not self._found.hides(twin) for twin in twins)

    def _is_near(self, step: str, name: str, twin: str) -> bool:
        """Tell whether a refit measures a value much as the fit does, so that one mask hides both.

        One that fixes it, holds it at a limit, or scales it by a known factor would show the mask.
        """
        ours, theirs = self._outcome(step), self._outcome(self._owners[twin])
        if step not in self._outcomes:
            return True
        a, b = ours.values.get(name), theirs.values.get(twin)
        if not (ours.trusted and theirs.trusted and a and b and a.stat and b.stat):
            return False
        factor = a.stat / b.stat
        scaled = abs(a.value - factor * b.value) < 0.01 * abs(a.value - b.value)
        return 0.5 < factor < 2 and abs(a.value - b.value) < _NEAR * b.stat and not scaled

    def _of_toys(self, study: ToyStudy, exposure: Exposure) -> set[str]:
        """Return a toy study's safe results: p-values, and pulls and biases without a true value.

        The ratio of two biases is the slope of one result in the other, which can be a secret.
        Where one model is generated and another fitted, even a pull's mean holds the true value.
        """
        spec, label = study.spec, study.name
        keys = ["p_value", "significance", *(f"{t}.{k}" for t in study.tests for k in CALIBRATED)]
        for name, full in study.followed.items():
            hidden = exposure == Exposure.VALUES or self._found.hides(full)
            kept = [key for key in SUMMARIES if not hidden or key != "bias"]
            if hidden and (spec.generate or spec.set or spec.embed):
                kept = ["pull_width"]
            keys += [f"{name}.{key}" for key in kept]
        return {f"{label}.{key}" for key in keys}

    def _correlated(self) -> set[str]:
        """Return the results of other fits that measure a secret again, from the same events."""
        found = set[str]()
        for step in {self._owners[name] for name in self._secret}:
            own: Any = self._plan.steps[step].step
            others = [
                other
                for other in self._plan.steps
                if other != step
                and other.startswith(("fits.", "alternatives."))
                and self._studied(other) != own.fit.name
                and self._may_share_events(other, own.fit)
            ]
            secrets = [name for name in self._names[step] if name in self._secret]
            compared = [
                other
                for other in others
                if self._correlations and self._outcome(step).sources and self._has_errors(other)
            ]
            if self._correlations and compared:
                values = {
                    n: e for o in compared for n, e in self._outcome(o).values.items() if e.stat
                }
                hidden = [self._outcomes[step].values[name] for name in secrets]
                found |= _telling(self._correlations, hidden, values)
            # Without the errors of both, any result of a fit that is alike may measure the secret.
            for other in (other for other in others if other not in compared):
                if _tell_counts(own.fit, secrets) or not _are_apart(own.fit, self._fit_of(other)):
                    found |= set(self._names[other]) - self._tests_of(other)
        return found - self._safe

    def _tests_of(self, name: str) -> set[str]:
        """Return the results of a fit or an alternative that only tell how well it fits."""
        step: Any = self._plan.steps[name].step
        if isinstance(step, FitStep):
            return {f"{step.fit.name}.{test}" for test in step.fit.test_names}
        return set(step.study.test_names)

    def _has_errors(self, step: str) -> bool:
        """Tell whether a step has run, and has errors for whatever floats in it."""
        outcome = self._outcome(step)
        return bool(outcome.sources) or (step in self._outcomes and not outcome.record.get("free"))

    def _fit_of(self, step: str) -> BoundFit:
        """Return the fit of this step, or the nominal fit if the step is an alternative."""
        fit: Any = self._plan.steps[f"fits.{self._studied(step) or step[5:]}"].step
        return fit.fit

    def _may_share_events(self, step: str, fit: BoundFit) -> bool:
        datasets = {
            d for source in self._outcome(step).sources.values() for d in source["datasets"]
        }
        return bool((datasets | self._datasets_of(self._fit_of(step))) & self._datasets_of(fit))


def _counts(fit: BoundFit) -> list[str]:
    """Return the names of a fit's results that depend on its yields, shares or asymmetries."""
    weights = [part.weight for category in fit.categories for part in category.mixture.components]
    asymmetries = [
        a
        for c in fit.categories
        for part in c.mixture.components
        for a in part.coherence.quantities
    ]
    moving = frozenset().union(*(each.free for each in (*weights, *asymmetries)))
    return [
        name for name, (quantity, _) in fit.parameter_set.reported.items() if quantity.free & moving
    ]


def _tell_counts(fit: BoundFit, names: Collection[str]) -> bool:
    """Tell whether the numbers of events in a fit's categories could give these results away.

    In a fit of both charges or of tags, the models too set how many events each sign has.
    """
    counts = {f"{fit.name}.{name}" for name in _counts(fit)}
    signed = fit.pairs or any(category.region.signs for category in fit.categories)
    return bool(names and signed) or not counts.isdisjoint(names)


def _are_apart(one: BoundFit, other: BoundFit) -> bool:
    """Tell whether just one of two fits has a phase space, and they share no observable."""
    ours, theirs = (
        {name for category in fit.categories for name in category.region.observables}
        for fit in (one, other)
    )
    plots = [
        any(category.region.phase_space for category in fit.categories) for fit in (one, other)
    ]
    return plots[0] != plots[1] and not ours & theirs


def _telling(
    correlations: Correlations, secrets: list[Estimate], others: Mapping[str, Estimate]
) -> set[str]:
    """Return the names of those other results from which a secret could be worked out."""
    secrets = [each for each in secrets if each.stat]
    if not secrets or not others:
        return set()
    basis = correlations.among([*secrets, *others.values()])
    shifts, _ = stacked([basis.apply(each) for each in (*secrets, *others.values())])
    shifts /= np.linalg.norm(shifts, axis=1)[:, None]
    hidden, shown = np.split(shifts, [len(secrets)])
    explained = np.linalg.norm(hidden @ np.linalg.pinv(shown, 1e-3) @ shown, axis=1)
    strongest = np.abs(hidden[explained > _TELLING] @ shown.T).max(axis=0, initial=0)
    return {name for name, size in zip(others, strongest, strict=True) if size > _CONTRIBUTING}
