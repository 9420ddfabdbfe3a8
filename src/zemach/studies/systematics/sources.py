"""Sources of systematic error: the variations that each asks for, and the shifts that they give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at, listed, suggestion
from zemach.core.messages import Safe
from zemach.core.seeds import stream
from zemach.parameters.decorrelation import sources_of
from zemach.parameters.outcome import Outcome
from zemach.parameters.scope import Scope
from zemach.parameters.space import Estimate, stacked
from zemach.parameters.values import Floating, read_value
from zemach.studies.alternatives.refits import unchanged
from zemach.studies.systematics.budget import Line, combined
from zemach.studies.systematics.spec import SourceSpec
from zemach.studies.variations import Studied, Variation, VariationRunner, Varied, described

#: The step that shifts every input, which no file has to ask for.
AUTOMATIC = "automatic"


def _shifted(
    bench: VariationRunner, variations: Sequence[Variation], results: Sequence[Varied]
) -> tuple[dict[str, list[float]], list[dict[str, Any]]]:
    """Each result's signed shift under each variation, NaN where that does not count; and each
    variation's record."""
    shifts, records = dict[str, list[float]](), []
    for index, (variation, varied) in enumerate(zip(variations, results, strict=True)):
        failed = {
            step: each.record["problems"] for step, each in varied.items() if not each.trusted
        }
        records.append(
            {
                "label": variation.label,
                "problems": [f"{s}: {p}" for s, ps in failed.items() for p in ps][:1],
            }
        )
        for step, outcome in varied.items():
            nominal = bench.outcome(step)
            for name in nominal.state.get("varying", nominal.values):
                row = shifts.setdefault(name, [0.0] * len(variations))
                there = outcome.values.get(name) if step not in failed else None
                row[index] = there.value - nominal.values[name].value if there else np.nan
    return shifts, records


def _absences(records: Sequence[Mapping[str, Any]], shifts: Mapping[str, list[float]]) -> list[str]:
    """A result that a variation takes out of the model would seem not to depend on it."""
    found = []
    for index, record in enumerate(records):
        absent = [name for name, row in shifts.items() if np.isnan(row[index])]
        if absent and not record["problems"]:
            absent.sort(key=lambda name: (name.endswith("interference"), name.endswith("phase")))
            found.append(
                f"Variation '{record['label']}' gives no value for {listed(absent, 3)}, so it "
                "adds nothing to the error there."
            )
    return found[:5]


def _outcome(lines: Mapping[str, Line], warnings: Sequence[str] = (), **state: Any) -> Outcome:
    problems = [
        f"Variation '{each['label']}' is left out of '{name}'. {problem}"
        for name, line in lines.items()
        for each in line["variations"]
        for problem in each["problems"]
    ]
    if len(problems) > 4:
        problems[3:] = [f"{len(problems) - 3} more variations are left out."]
    return Outcome(
        {}, {"ok": not problems, "problems": problems, "lines": dict(lines)}, list(warnings), state
    )


class Source:
    def __init__(self, name: str, spec: SourceSpec, context: Studied) -> None:
        self.name, self.spec, self._context = name, spec, context
        self.place: Place = ("systematics", name, spec.kind)
        if name == AUTOMATIC:
            raise InputError("this name is that of the step that shifts the inputs. Take another.")
        self._warnings: list[str] = []
        with at(*self.place):
            self._variations = getattr(self, f"_from_{spec.kind}")()
        self._check_inputs()

    def _variation(self, label: str, *below: int, **changes: Any) -> Variation:
        return Variation(label, (*self.place, *below), keep_jumps=self.spec.keep_jumps, **changes)

    def _checked(self, variation: Variation) -> Variation:
        if not self._context.affected(variation):
            raise unchanged(variation, listed(self.spec.only) or "any fit or measurement")
        return variation

    def _from_vary(self) -> list[Variation]:
        with at(*self.place[:2], "only"):
            names = [name for fit in self.spec.only for name in self._context.fit(fit).result_names]
        self._context.affected(self._variation("", in_measurements=dict.fromkeys(names, 1.0)))
        targets = tuple(f"fits.{fit}" for fit in self.spec.only)
        return [
            self._checked(self._variation(described(patch), index, patch=patch, targets=targets))
            for index, patch in enumerate(self.spec.vary or [], 1)
        ]

    def _passed_on(
        self, bench: VariationRunner, shifts: dict[str, list[float]], count: int
    ) -> dict[str, list[float]]:
        """What these shifts of fits' results do to the measurements."""
        moves = [
            {n: row[i] for n, row in shifts.items() if np.isfinite(row[i])} for i in range(count)
        ]
        variations = [self._variation("", in_measurements=each) for each in moves]
        return _shifted(bench, variations, bench.varied(f"systematics.{self.name}", variations))[0]

    def _from_alternatives(self) -> list[Variation]:
        for name in self.spec.alternatives or []:
            for planned in self._context.study("alternatives", name).planned.values():
                self._context.affected(replace(planned, targets=()))
        return []

    def _from_covariance(self) -> list[Variation]:
        spec, context = self.spec, self._context
        if isinstance(spec.covariance, str):
            names = context.fit(spec.covariance).result_names
            root, _ = stacked([context.result(name) for name in names])
            probe = self._variation("", in_fits=dict.fromkeys(names, 1.0), in_models=True)
            if not context.affected(probe):
                raise InputError(
                    f"no other fit has results of '{spec.covariance}' fixed. In a measurement its "
                    "errors count already."
                )
            moves = [dict(zip(names, each.tolist(), strict=True)) for each in self._drawn(root)]
            return [
                replace(probe, label=f"draw {i}", in_fits=each) for i, each in enumerate(moves, 1)
            ]
        matrix, centres = (
            np.array(spec.covariance),
            np.array([self._centre(path) for path in spec.of]),
        )
        scale = np.sqrt(np.abs(matrix.diagonal())) + 1e-300
        spreads, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
        if not np.allclose(matrix, matrix.T, 1e-9, 0) or spreads[0] < -1e-9:
            raise InputError("a covariance matrix is symmetric, and has no negative eigenvalue.")
        drawn = centres + self._drawn(scale[:, None] * axes * np.sqrt(np.maximum(spreads, 0)))
        patches = [dict(zip(spec.of, each.tolist(), strict=True)) for each in drawn]
        variations = [self._variation(f"draw {i}", patch=p) for i, p in enumerate(patches, 1)]
        self._checked(variations[0])
        return variations

    def _from_bins(self) -> list[Variation]:
        paths = [f"models.{name}.variation" for name in self.spec.bins or []]
        if any(self._context.written_at(path) is None for path in paths):
            raise InputError("these must be models of type 'histogram' or 'map'.")
        numbers = range(1, (self.spec.draws or 100) + 1)
        variations = [self._variation(f"draw {i}", patch=dict.fromkeys(paths, i)) for i in numbers]
        self._checked(variations[0])
        return variations

    def _drawn(self, root: Array) -> Array:
        """Each draw has a stream of its own, so that more of them leave the first as they were."""
        seed, count = self._context.seed(), self.spec.draws or 100
        return np.array(
            [
                root @ stream(seed, "systematics", self.name, i).normal(size=root.shape[1])
                for i in range(count)
            ]
        )

    def _centre(self, path: str) -> float:
        if (given := self._context.written_at(path)) is None or isinstance(
            value := read_value(given), Floating
        ):
            raise InputError(f"the file has no fixed number at '{path}'.", (*self.place[:2], "of"))
        return Scope(self._context).number(value)

    def _from_bias(self) -> list[Variation]:
        self._context.study("toys", str(self.spec.bias))
        return []

    def _from_difference(self) -> list[Variation]:
        fits = {self._context.study("toys", name).spec.fit for name in self.spec.difference or []}
        if len(fits) > 1:
            raise InputError(f"these toys are of different fits: {listed(sorted(fits))}.")
        return []

    def _from_quoted(self) -> list[Variation]:
        variations = []
        for name, given in (self.spec.quoted or {}).items():
            with at(*self.place, name):
                estimate, size = self._context.result(name), Scope(self._context).number(given)
                if self.spec.unit == "stat" and not estimate.stat and not np.isnan(estimate.value):
                    raise InputError("this result has no statistical error to be the unit.")
            unit = {"percent": 0.01 * abs(estimate.value), "stat": estimate.stat or np.nan}
            variations.append(
                self._variation(
                    name, in_measurements={name: size * unit.get(self.spec.unit or "", 1)}
                )
            )
        self._context.affected(
            self._variation("", in_measurements=dict.fromkeys(self.spec.quoted or {}, 1.0))
        )
        return variations

    def _from_inputs(self) -> list[Variation]:
        known = [*self._context.input_places(), *self._context.parameter_names()]
        for name in self.spec.inputs or []:
            head = name.partition(".")[0]
            if name not in known and self._context.fitted_models(head) is None:
                raise InputError(f"there is no input '{name}'.{suggestion(name, known)}")
        return []

    def _check_inputs(self) -> None:
        paths = {path for variation in self._variations[:20] for path in variation.patch}
        if twice := [name for name, path in self._context.input_places().items() if path in paths]:
            self._warnings.append(
                f"It varies {listed(twice)}, whose '+-' is a line of its own already. Remove one, "
                "or that error counts twice."
            )

    def variations(self, bench: VariationRunner) -> list[Variation]:
        found = list(self._variations)
        for name in self.spec.alternatives or []:
            outcome = bench.outcome(f"alternatives.{name}")
            for refit in outcome.state["refits"]:
                origins = {outcome.record["fit"]: refit["position"]}
                found.append(
                    Variation(
                        refit["label"], self.place, refit["patch"], origins=origins, keep_jumps=True
                    )
                )
        return found

    def _biases(self, bench: VariationRunner, study: str) -> dict[str, float]:
        outcome = bench.outcome(f"toys.{study}")
        biases = {
            full: outcome.values.get(f"{study}.{short}.bias")
            for short, full in outcome.state["followed"].items()
        }
        if not all(each and np.isfinite(each.value) for each in biases.values()):
            raise InputError(f"too few toys of '{study}' were fitted for a bias.", self.place)
        return {name: each.value for name, each in biases.items() if each}

    def run(self, bench: VariationRunner) -> Outcome:
        spec = self.spec
        how = spec.combine or {"covariance": "rms", "bins": "rms", "quoted": "quadrature"}.get(
            spec.kind, "max"
        )
        if spec.bias:
            shifts = {name: [bias] for name, bias in self._biases(bench, spec.bias).items()}
            records: list[dict[str, Any]] = [{"label": spec.bias, "problems": []}]
        elif spec.difference:
            first, *others = (self._biases(bench, study) for study in spec.difference)
            shifts = {
                n: [each.get(n, np.nan) - bias for each in others] for n, bias in first.items()
            }
            records = [{"label": study, "problems": []} for study in spec.difference[1:]]
        else:
            variations = self.variations(bench)
            shifts, records = _shifted(
                bench, variations, bench.varied(f"systematics.{self.name}", variations)
            )
            shifts |= self._passed_on(bench, shifts, len(variations)) if spec.only else {}
            for index, variation in enumerate(variations):
                for name, size in variation.in_measurements.items():
                    shifts.setdefault(name, [0.0] * len(variations))[index] += size
        line = combined(spec.kind, how, spec.group, records, shifts)
        warnings = [Safe(each) for each in (*self._warnings, *_absences(records, shifts))]
        return _outcome({self.name: line}, warnings, gathers=spec.inputs or [])


class Inputs:
    """Every `+-` input that reaches a fit, up and down by its error; and likewise other steps'
    results, along directions in which they are independent."""

    def __init__(self, context: Studied, covered: Sequence[str]) -> None:
        self._labels, results = context.fixed_in_fits()
        results = [name for name in results if name.partition(".")[0] not in covered]
        place: Place = ("systematics",)
        self._lines = {
            label: [
                Variation(f"{label} {word}", place, inputs={label: side})
                for word, side in (("up", 1), ("down", -1))
            ]
            for label in self._labels
        }
        for variations in self._lines.values():
            context.affected(variations[0])
        if results:
            context.affected(Variation("", place, in_fits=dict.fromkeys(results, 1.0)))
        # What comes from an input is that input's line.
        inputs, estimates, own = context.input_places(), {}, {}
        for name in results:
            estimate = context.result(name)
            lines = {label: moves for label, moves in estimate.syst.items() if label not in inputs}
            estimates[name] = Estimate(estimate.value, sources_of(replace(estimate, syst=lines)))
            own[name] = set(context.sources(name)) & set(estimates[name].shifts or {})
        moving = [name for name in results if estimates[name].stat]
        shifts, columns = stacked([estimates[name] for name in moving])
        for sources, names in _correlated({name: own[name] for name in moving}):
            label = (
                names[0]
                if len(names) == 1
                else "+".join(dict.fromkeys(n.partition(".")[0] for n in names))
            )
            # Where fits share events, the errors of one also move the results of the others.
            part = np.hstack([shifts[:, c] for s, c in columns.items() if s in sources])
            moved = [
                *names,
                *(n for n, row in zip(moving, part, strict=True) if row.any() and n not in names),
            ]
            self._lines[label] = [
                Variation(
                    f"{label} {word}",
                    place,
                    in_fits=dict(zip(moved, (side * direction).tolist(), strict=True)),
                )
                for direction in _directions(part[list(map(moving.index, moved))])
                for word, side in (("up", 1), ("down", -1))
            ]

    def variations(self, bench: VariationRunner) -> list[Variation]:
        return [variation for each in self._lines.values() for variation in each]

    def run(self, bench: VariationRunner) -> Outcome:
        results, lines = iter(bench.varied(f"systematics.{AUTOMATIC}", self.variations(bench))), {}
        for label, variations in self._lines.items():
            shifts, records = _shifted(bench, variations, [next(results) for _ in variations])
            lines[label] = combined("input", "pairs", "syst", records, shifts)
        return _outcome(lines, replaces=self._labels)


def _correlated(results: Mapping[str, set[str]]) -> list[tuple[set[str], list[str]]]:
    """Return results in sets that have no source of error in common, each with its sources."""
    sets: list[tuple[set[str], list[str]]] = []
    for name, sources in results.items():
        touching = [each for each in sets if each[0] & sources]
        sets = [each for each in sets if not each[0] & sources]
        sets.append(
            (
                sources.union(*(s for s, _ in touching)),
                [*(n for _, ns in touching for n in ns), name],
            )
        )
    return sets


def _directions(shifts: Array) -> Array:
    """Rows whose outer products add up to the covariance."""
    errors = np.linalg.norm(shifts, axis=1)
    axes, sizes, _ = np.linalg.svd(shifts / errors[:, None], full_matrices=False)
    rows = (errors[:, None] * axes * sizes).T[sizes > 1e-6]
    return rows * np.where(rows[:, :1] < 0, -1, 1)
