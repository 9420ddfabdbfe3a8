"""The kinds of source of systematic uncertainty: a class for each key of `SourceSpec`."""

from dataclasses import replace

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, at, listed, suggestion
from zemach.core.seeds import stream
from zemach.parameters.scope import Scope
from zemach.parameters.space import stacked
from zemach.parameters.unknown import is_known
from zemach.studies.alternatives.record import AlternativeOutcome
from zemach.studies.systematics.record import Shifts
from zemach.studies.systematics.source import Source
from zemach.studies.toys.record import ToyOutcome
from zemach.studies.variations import Variation, VariationRunner, described

_DRAWS = 100


class PatchSource(Source):
    """Each patch in `vary` is one variation."""

    def plan(self) -> list[Variation]:
        with at(*self.place[:2], "only"):
            names = [name for fit in self.spec.only for name in self.context.fit(fit).result_names]
        self.context.affected(self.variation("", in_measurements=dict.fromkeys(names, 1.0)))
        targets = tuple(f"fits.{fit}" for fit in self.spec.only)
        return [
            self.checked(self.variation(described(patch), index, patch=patch, targets=targets))
            for index, patch in enumerate(self.spec.vary or [], 1)
        ]

    def shifts(self, runner: VariationRunner) -> Shifts:
        found = super().shifts(runner)
        if self.spec.only:  # The measurements move only through the results of those fits.
            moves = [
                {name: row[i] for name, row in found.by_result.items() if np.isfinite(row[i])}
                for i in range(len(found.variations))
            ]
            variations = [self.variation("", in_measurements=each) for each in moves]
            found.by_result.update(self.shifts_of(runner, variations).by_result)
        return found

    def fits_moved_alone(self) -> list[str]:
        return self.spec.only


class AlternativesSource(Source):
    """Each refit of the `alternatives` is one variation."""

    def plan(self) -> list[Variation]:
        for name in self.spec.alternatives or []:
            for planned in self.context.study("alternatives", name).planned.values():
                self.context.affected(replace(planned, targets=()))
        return []

    def variations(self, runner: VariationRunner) -> list[Variation]:
        found = []
        for name in self.spec.alternatives or []:
            outcome: AlternativeOutcome = runner.outcome(f"alternatives.{name}")
            for refit in outcome.state["refits"]:
                origins = {outcome.record["fit"]: refit["position"]}
                found.append(
                    Variation(
                        refit["label"], self.place, refit["patch"], origins=origins, keep_jumps=True
                    )
                )
        return found


class CovarianceSource(Source):
    """Each variation draws a fit's results, or some fixed values, from their `covariance`."""

    combine = "rms"

    def plan(self) -> list[Variation]:
        given = self.spec.covariance
        return self._of_fit(given) if isinstance(given, str) else self._of_matrix(np.array(given))

    def _of_fit(self, fit: str) -> list[Variation]:
        """Return variations that draw this fit's results, for the other fits that use them."""
        names = self.context.fit(fit).result_names
        root, _ = stacked([self.context.result(name) for name in names])
        moved = self.variation("", in_fits=dict.fromkeys(names, 1.0), in_models=True)
        if not self.context.affected(moved):
            raise InputError(
                f"no other fit has results of '{fit}' fixed. In a measurement its errors count "
                "already."
            )
        moves = [dict(zip(names, each.tolist(), strict=True)) for each in self._drawn(root)]
        return [replace(moved, label=f"draw {i}", in_fits=each) for i, each in enumerate(moves, 1)]

    def _of_matrix(self, matrix: Array) -> list[Variation]:
        """Return variations that draw the values at the paths in `of`, with this covariance."""
        scale = np.sqrt(np.abs(matrix.diagonal())) + 1e-300
        spreads, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
        if not np.allclose(matrix, matrix.T, 1e-9, 0) or spreads[0] < -1e-9:
            raise InputError("a covariance matrix is symmetric, and has no negative eigenvalue.")
        drawn = self._drawn(scale[:, None] * axes * np.sqrt(np.maximum(spreads, 0)))
        with at(*self.place[:2], "of"):
            patches = [
                {
                    path: self.changed(path, offset=x)
                    for path, x in zip(self.spec.of, each, strict=True)
                }
                for each in drawn.tolist()
            ]
        variations = [self.variation(f"draw {i}", patch=p) for i, p in enumerate(patches, 1)]
        self.checked(variations[0])
        return variations

    def _drawn(self, root: Array) -> Array:
        """Return offsets with the covariance root · rootᵀ, as (draws, values).

        Each draw has its own random stream, so that adding draws does not change the first ones.
        """
        seed, count = self.context.seed(), self.spec.draws or _DRAWS
        streams = (stream(seed, "systematics", self.name, i) for i in range(count))
        return np.array([root @ rng.normal(size=root.shape[1]) for rng in streams])


class BinsSource(Source):
    """Each variation draws the `bins` of some histograms within their errors."""

    combine = "rms"

    def plan(self) -> list[Variation]:
        paths = [f"models.{name}.variation" for name in self.spec.bins or []]
        if any(self.context.written_at(path) is None for path in paths):
            raise InputError("these must be models of type 'histogram' or 'map'.")
        numbers = range(1, (self.spec.draws or _DRAWS) + 1)
        variations = [self.variation(f"draw {i}", patch=dict.fromkeys(paths, i)) for i in numbers]
        self.checked(variations[0])
        return variations


class _ToySource(Source):
    """The shifts are biases that toy studies have found, so nothing is refitted."""

    def plan(self) -> list[Variation]:
        studies = self.spec.difference or [str(self.spec.bias)]
        self._fits = sorted({self.context.study("toys", name).spec.fit for name in studies})
        if len(self._fits) > 1:
            raise InputError(f"these toys are of different fits: {listed(self._fits)}.")
        return []

    def fits_moved_alone(self) -> list[str]:
        return self._fits

    def biases(self, runner: VariationRunner, study: str) -> dict[str, float]:
        """Return the bias of each result that the study follows, by its name in the analysis."""
        outcome: ToyOutcome = runner.outcome(f"toys.{study}")
        biases = {
            full: outcome.values.get(f"{study}.{short}.bias")
            for short, full in outcome.state["followed"].items()
        }
        if not all(each and np.isfinite(each.value) for each in biases.values()):
            raise InputError(f"too few toys of '{study}' were fitted for a bias.", self.place)
        return {name: each.value for name, each in biases.items() if each}


class BiasSource(_ToySource):
    """The one shift is the `bias` of a toy study."""

    def shifts(self, runner: VariationRunner) -> Shifts:
        study = str(self.spec.bias)
        biases = {name: [bias] for name, bias in self.biases(runner, study).items()}
        return Shifts(biases, [{"label": study, "problems": []}])


class DifferenceSource(_ToySource):
    """Each shift is the `difference` between the bias of a toy study and that of the first."""

    def shifts(self, runner: VariationRunner) -> Shifts:
        studies = self.spec.difference or []
        first, *others = (self.biases(runner, study) for study in studies)
        return Shifts(
            {n: [each.get(n, np.nan) - bias for each in others] for n, bias in first.items()},
            [{"label": study, "problems": []} for study in studies[1:]],
        )


class QuotedSource(Source):
    """Each `quoted` number shifts one result, and the measurements that use it."""

    combine = "quadrature"

    def plan(self) -> list[Variation]:
        variations, quoted = [], self.spec.quoted or {}
        for name, given in quoted.items():
            with at(*self.place, name):
                estimate, size = self.context.result(name), Scope(self.context).number(given)
                if self.spec.unit == "stat" and not estimate.stat and is_known(estimate.value):
                    raise InputError("this result has no statistical error to be the unit.")
            unit = {"percent": 0.01 * abs(estimate.value), "stat": estimate.stat or np.nan}
            scaled = {name: 0.01 * size} if self.spec.unit == "percent" else {}
            size *= unit.get(self.spec.unit or "", 1)
            variations.append(self.variation(name, in_measurements={name: size}, scaled=scaled))
        self.context.affected(self.variation("", in_measurements=dict.fromkeys(quoted, 1.0)))
        return variations

    def shifts(self, runner: VariationRunner) -> Shifts:
        found, variations = super().shifts(runner), self.variations(runner)
        for index, variation in enumerate(variations):
            for name, size in variation.in_measurements.items():
                found.by_result.setdefault(name, [0.0] * len(variations))[index] += size
        return found

    def fits_moved_alone(self) -> list[str]:
        return [result.partition(".")[0] for result in self.spec.quoted or {}]


class InputsSource(Source):
    """A source without variations, which shows the automatic sources in `inputs` as one."""

    def plan(self) -> list[Variation]:
        known = [*self.context.input_places(), *self.context.parameter_names()]
        for name in self.spec.inputs or []:
            if name not in known and self.context.fitted_models(name.partition(".")[0]) is None:
                raise InputError(f"there is no input '{name}'.{suggestion(name, known)}")
        return []


#: The class for each of the `KIND_KEYS` in `spec.py`.
KINDS: dict[str, type[Source]] = {
    "vary": PatchSource,
    "alternatives": AlternativesSource,
    "covariance": CovarianceSource,
    "bins": BinsSource,
    "bias": BiasSource,
    "difference": DifferenceSource,
    "quoted": QuotedSource,
    "inputs": InputsSource,
}
