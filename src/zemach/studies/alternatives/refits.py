"""Refits with something changed, and how they compare with the nominal fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zemach.core.arrays import wrap
from zemach.core.errors import InputError, at, suggestion
from zemach.core.messages import FailedTest, Safe, minor, rank_of, ranked
from zemach.fits.record import FitOutcome
from zemach.parameters.outcome import ErrorSource, Outcome
from zemach.parameters.space import Estimate
from zemach.parameters.specs import joined
from zemach.studies.alternatives.cells import check_test, left_out
from zemach.studies.alternatives.deepest import BEATEN, DeepestFits, depth
from zemach.studies.alternatives.likelihood_ratio import COMPARISONS, KEYS, compared
from zemach.studies.alternatives.record import AlternativeOutcome, AlternativeRecord, RefitState
from zemach.studies.alternatives.spec import AlternativeSpec, SearchSpec
from zemach.studies.alternatives.terms import as_candidate, floats, reference_patch, term_groups
from zemach.studies.variations import StudyContext, Variation, VariationRunner, described, unchanged

#: Without its reference term a fit starts far off, so it gets at least this many random starts.
_WITHOUT_REFERENCE = 8
#: A gain of at least this significance is checked: it may only come from another minimum.
_NOTABLE = 3
#: How often a search may start again after it has found a deeper minimum of one of its models.
_MOST_PASSES = 10


@dataclass
class _Tally:
    """The results, table rows and warnings that an alternative collects from its refits."""

    values: dict[str, Estimate] = field(default_factory=dict)
    rows: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: The label, patch and minimum of each refit, for the later steps that use them.
    refits: list[RefitState] = field(default_factory=list)
    sources: dict[str, ErrorSource] = field(default_factory=dict)
    #: The names of the free parameters that each of the refit's own results moves with.
    depends: dict[str, list[str]] = field(default_factory=dict)


class Alternative:
    """One entry of `alternatives`. It plans refits, and compares them with the nominal fit."""

    def __init__(self, name: str, spec: AlternativeSpec, context: StudyContext) -> None:
        self.name, self.spec, self.place = name, spec, ("alternatives", name)
        self._context, self._step = context, f"fits.{spec.fit}"
        with at(*self.place, "fit"):
            self._fit = context.fit(spec.fit)
        context.seed()  # The random starts make this step depend on the seed.
        self._starts = self._fit.spec.starts if spec.starts is None else spec.starts
        #: The refits that are known before the nominal fit has run, by the label that their results
        #: get. With `set` or `leave_out` there is one refit, whose label is empty.
        self.planned: dict[str, Variation] = {}
        if spec.drop_each:
            self.planned = self._dropping(spec.drop_each)
        elif spec.search:
            self._check_candidates(spec.search)
            self.planned = {
                each: self._adding(spec.search, [each]) for each in spec.search.candidates
            }
        elif spec.leave_out:
            check_test(spec.leave_out, self._fit, (*self.place, "leave_out"))
            self.planned = {"": self._variation(name, {}, "leave_out")}
        else:
            self.planned = {"": self._variation(name, spec.set or {}, "set")}
        for variation in self.planned.values():
            idle = variation.patch and not context.affected(replace(variation, searched={}))
            if idle and not context.varied:
                raise unchanged(variation, f"fit '{spec.fit}'")
            context.affected(variation)
        keys = (*KEYS, "added") if spec.search else KEYS
        self.result_names = [joined(name, label, key) for label in self.planned for key in keys]
        if "" in self.planned:
            own = context.fit_under(self.planned[""], spec.fit).result_names
            self.result_names += [self._renamed(each) for each in own]

    @property
    def test_names(self) -> list[str]:
        """The results that tell how well the refits describe the events, and nothing more."""
        names = [
            joined(self.name, row, key) for row in self.planned for key in (*COMPARISONS, "added")
        ]
        return [*names, *(f"{self.name}.{name}" for name in self._fit.test_names)]

    def _renamed(self, result: str) -> str:
        """Return the name of a fit's result, with the alternative's name in place of the fit's."""
        return f"{self.name}.{result.partition('.')[2]}"

    def _variation(
        self, label: str, patch: Mapping[str, Any], *below: str, least: int = 0
    ) -> Variation:
        """Return the variation for one refit, which has at least `least` random starts."""
        searched = {self.spec.fit: max(self._starts, least)}
        return Variation(
            label, (*self.place, *below), patch, targets=(self._step,), searched=searched
        )

    def _terms(self, model: str, *below: str) -> dict[str, Any]:
        """Return a model's terms as the file has them, or refuse a model that the fit lacks."""
        known = [
            m.name for category in self._fit.categories for m in category.decay_models if m.parts
        ]
        if model not in known:
            cause = f"fit '{self.spec.fit}' has no Dalitz model or cascade '{model}'."
            raise InputError(cause + suggestion(model, known), (*self.place, *below))
        return self._context.written_at(f"models.{model}.terms")

    def _dropping(self, model: str) -> dict[str, Variation]:
        """Return a variation without each term, and without each group of terms, by its label."""
        terms, found = self._terms(model, "drop_each"), {}
        for label, dropped in term_groups(terms).items():
            rest = {f"models.{model}.terms.{n}": t for n, t in terms.items() if n not in dropped}
            if rest:
                reference = reference_patch(rest)
                patch = {f"models.{model}.terms.{each}": None for each in dropped} | reference
                least = _WITHOUT_REFERENCE * bool(reference)
                found[label] = self._variation(f"without {label}", patch, "drop_each", least=least)
        if not found:
            raise InputError("the model has only one term.", (*self.place, "drop_each"))
        return found

    def _check_candidates(self, search: SearchSpec) -> None:
        for label in search.candidates.keys() & self._terms(search.model, "search", "model"):
            raise InputError(
                "the model has this term already.", (*self.place, "search", "candidates", label)
            )

    def _adding(self, search: SearchSpec, labels: list[str]) -> Variation:
        """Return the variation that adds these candidates to the model."""
        path = f"models.{search.model}.terms"
        patch = {f"{path}.{label}": as_candidate(search.candidates[label]) for label in labels}
        return self._variation(
            f"with {' and '.join(labels)}", patch, "search", "candidates", labels[-1]
        )

    def variations(self, runner: VariationRunner) -> list[Variation]:
        """Return the variations to run first. A search makes more of them as it goes on."""
        if self._context.varied:  # It follows its own minimum, as a fit does under a variation.
            (refit,) = runner.unvaried(f"alternatives.{self.name}").state["refits"]
            fit = self.spec.fit
            return [replace(self.planned[""], searched={fit: 0}, origins={fit: refit["position"]})]
        if (spec := self.spec.leave_out) and (
            boxes := left_out(spec, runner.outcome(self._step), (*self.place, "leave_out"))
        ):
            path = f"{self._step}.exclude"
            return [
                replace(
                    self.planned[""], patch={path: (self._context.written_at(path) or []) + boxes}
                )
            ]
        return list(self.planned.values())

    def _kind(self, variation: Variation, base: FitOutcome, other: FitOutcome) -> tuple[bool, bool]:
        """Tell whether the models are nested, and whether whole terms or components differ."""
        if self.spec.set is None:
            return self.spec.leave_out is None, True
        changes = [(self._context.written_at(path), new) for path, new in variation.patch.items()]
        whole = [
            None in pair and any(isinstance(each, dict) and not floats(each) for each in pair)
            for pair in changes
        ]
        freed = [None not in pair and floats(pair[0]) != floats(pair[1]) for pair in changes]
        one, two = set(base.record["free"]), set(other.record.get("free", ()))
        plain = all(a or b for a, b in zip(whole, freed, strict=True)) and (
            one <= two or two <= one
        )
        return plain if self.spec.nested is None else self.spec.nested, any(whole)

    def _noted(
        self, tally: _Tally, label: str, variation: Variation, base: FitOutcome, other: Outcome
    ) -> dict[str, Any]:
        """Compare a refit with `base`, add its row and results to the tally, and return the row."""
        row, warnings = compared(base, other, *self._kind(variation, base, other))
        row["problems"] = list(map(_passed_on, row["problems"]))
        prefix = f"{variation.label}: " if label else ""
        if not self.spec.leave_out:
            tally.warnings += [_prefixed(prefix, warning) for warning in warnings]
        row = {"label": variation.label, "patch": described(variation.patch), **row}
        tally.rows.append(row)
        for key in KEYS:
            tally.values.pop(joined(self.name, label, key), None)
            if key in row and (row["ok"] or key != "significance"):
                tally.values[joined(self.name, label, key)] = Estimate(float(row[key]))
        return row

    def _check_nominal(
        self, tally: _Tally, runner: VariationRunner, others: list[FitOutcome]
    ) -> None:
        """Withhold every significance against the nominal fit if a refit shows a deeper minimum.

        A smaller model shows that by fitting better. A larger one can lead to a minimum that the
        nominal model has too, but missed. The gain then does not come from the added parameters.
        """
        fit, nominal = self.spec.fit, runner.outcome(self._step)
        margin, least = BEATEN * nominal.state["unit"], self._notable
        rows, beaten = tally.rows[: len(others)], False
        for variation, row, other in zip(self.planned.values(), rows, others, strict=True):
            if row.get("significance", 0) >= least and row["delta_dof"] > 0:
                origins = {fit: _position(other)}
                back = replace(self._variation("back", {}), searched={fit: 0}, origins=origins)
                again = runner.varied(f"alternatives.{self.name}", [back])[0][self._step]
                if (missed := depth(nominal) - depth(again)) > margin:
                    beaten = True
                    row["problems"].append(
                        Safe(
                            f"From where this refit ends, '{fit}' itself falls by {missed:.2f} in "
                            "NLL, so it had not found its deepest minimum. Give it more 'starts'."
                        )
                    )
            elif row.get("delta_dof", 0) < 0 and row.get("delta_nll", 0) < -margin:
                beaten |= other.trusted and self._kind(variation, nominal, other)[0]
        for label, row in zip(self.planned, rows, strict=True):
            if beaten and row.pop("significance", None) is not None:
                tally.values.pop(joined(self.name, label, "significance"), None)
                row["ok"] = False
                row["problems"] = row["problems"] or [
                    Safe(f"It is compared with a minimum of '{fit}' that is not the deepest.")
                ]

    @property
    def _notable(self) -> float:
        return min(_NOTABLE, self.spec.search.threshold) if self.spec.search else _NOTABLE

    def _against_nominal(
        self, runner: VariationRunner, variations: list[Variation], others: list[FitOutcome]
    ) -> _Tally:
        """Return a new tally that compares each planned refit with the nominal fit."""
        nominal, tally = runner.outcome(self._step), _Tally()
        for label, variation, other in zip(self.planned, variations, others, strict=True):
            self._noted(tally, label, variation, nominal, other)
            tally.refits.append(
                {"label": variation.label, "patch": variation.patch, "position": _position(other)}
            )
        self._check_nominal(tally, runner, others)
        return tally

    def _adopted(self, tally: _Tally, other: FitOutcome, patch: Mapping[str, Any]) -> None:
        """Take the results of the refit with this patch, under the alternative's name."""
        # Each step that ran again is a source of error of its own, apart from the nominal step.
        names = {source: f"{source} in {self.name}" for source in other.sources}
        for source, entry in other.sources.items():
            tally.sources[names[source]] = entry | {"fit": self.spec.fit, "patch": dict(patch)}
        free = list(_position(other))
        for name, indices in other.state.get("depends", {}).items():
            tally.depends[name] = [free[index] for index in indices]
        for key, estimate in other.values.items():
            value = float(wrap(estimate.value)) if key in other.state["phases"] else estimate.value
            shifts = estimate.shifts and {names.get(s, s): v for s, v in estimate.shifts.items()}
            tally.values[self._renamed(key)] = Estimate(value, shifts, kind=estimate.kind)

    def run(self, runner: VariationRunner) -> AlternativeOutcome:
        """Run the refits, and return their results and their comparisons with the nominal fit."""
        step, nominal = f"alternatives.{self.name}", runner.outcome(self._step)
        if not np.isfinite(depth(nominal)):
            raise InputError("the fit has no minimum to compare with.")
        variations = self.variations(runner)
        record = AlternativeRecord(fit=self.spec.fit, ok=True, problems=[], rows=[])
        others = [each[self._step] for each in runner.varied(step, variations)]
        if self.spec.search:
            tally, record["added"] = self._searched(self.spec.search, runner, others)
        else:
            tally = self._against_nominal(runner, variations, others)
        if "" in self.planned:
            self._adopted(tally, others[0], variations[0].patch)
            record["free"] = list(map(self._renamed, others[0].record.get("free", ())))
            if "data" in (refit := others[0].record):
                record["data"], record["covariance"] = refit["data"], refit["covariance"]
            tally.warnings += [
                _passed_on(w)
                for w in others[0].warnings
                if w not in nominal.warnings and not isinstance(w, FailedTest)
            ]
        if self.spec.leave_out and not variations[0].patch:
            tally.warnings.append(Safe(minor("No cell is that bad, so none is left out.")))
        prefixed = len(tally.rows) > 1
        problems = [
            _prefixed(f"{row['label']}: " * prefixed, p)
            for row in tally.rows
            for p in row["problems"]
        ]
        record |= {"ok": not problems, "problems": problems, "rows": tally.rows}
        return Outcome(
            tally.values,
            record,
            tally.warnings,
            {"refits": tally.refits, "depends": tally.depends},
            tally.sources,
        )

    def _searched(
        self, search: SearchSpec, runner: VariationRunner, first: list[FitOutcome]
    ) -> tuple[_Tally, list[str]]:
        """Run the search from its first fits, and return its tally and the terms that it adds.

        The search is repeated until it finds no better fit of a model that it has fitted before.
        """

        def refit(wanted: list[tuple[list[str], FitOutcome]]) -> list[FitOutcome]:
            variations = [
                replace(self._adding(search, added), origins={self.spec.fit: _position(near)})
                for added, near in wanted
            ]
            results = runner.varied(f"alternatives.{self.name}", variations)
            return [each[self._step] for each in results]

        fits = DeepestFits(refit, runner.outcome(self._step).state["unit"])
        for label, outcome in zip(search.candidates, first, strict=True):
            fits.offer([label], outcome)
        for _ in range(_MOST_PASSES):
            before, singles = fits.replaced, [fits[[label]] for label in search.candidates]
            tally = self._against_nominal(runner, list(self.planned.values()), singles)
            added = self._continued(search, tally, fits)
            if fits.replaced == before:
                return tally, added
        tally.rows[-1]["ok"] = False
        tally.rows[-1]["problems"].append(
            Safe(
                "The search keeps finding deeper minima of models that it has fitted before, so "
                "its significances are not final. Use more 'starts'."
            )
        )
        return tally, added

    def _continued(self, search: SearchSpec, tally: _Tally, fits: DeepestFits) -> list[str]:
        """Add the best candidate round by round, drop any that became needless, and return them.

        A fit starts from the one that it is compared with, or else a gain could come from another
        minimum. Where the gain is notable, or is a loss, the fit is also made the other way round.
        """
        added, left = list[str](), list(search.candidates)

        def scores(count: int, unknown: float) -> list[float]:
            rows, done = tally.rows[-count:], max(row.get("round", 0) for row in tally.rows)
            for row in rows:
                row["round"] = done + 1
            return [row.get("significance", unknown) if row["ok"] else unknown for row in rows]

        while left and max(found := scores(len(left), 0)) >= search.threshold:
            best = int(np.argmax(found))
            tally.rows[best - len(left)]["decision"] = "added"
            added.append(left.pop(best))
            larger = {label: [*added, label] for label in left}
            fits.fit([(terms, added) for terms in larger.values()])
            notable = []
            for label, terms in larger.items():
                variation = self._adding(search, terms)
                row = self._noted(tally, label, variation, fits[added], fits[terms])
                if row.get("significance", 0) >= self._notable:
                    notable.append(terms)
            fits.fit([(added, terms) for terms in notable])
        # An early term may only have stood in for later ones.
        while len(added) > 1:
            smaller = {label: [each for each in added if each != label] for label in added}
            fits.fit([(terms, added) for terms in smaller.values()])
            for label, terms in smaller.items():
                variation = replace(self._adding(search, terms), label=f"without {label} again")
                self._noted(tally, label, variation, fits[added], fits[terms])
            fits.fit([(added, t) for t in smaller.values() if depth(fits[t]) < depth(fits[added])])
            if min(found := scores(len(added), np.inf)) >= search.threshold:
                break
            worst = int(np.argmin(found))
            tally.rows[worst - len(added)]["decision"] = "removed"
            del added[worst]
        for label in search.candidates:
            tally.values[f"{self.name}.{label}.added"] = Estimate(float(label in added))
        if added:
            self._adopted(tally, fits[added], self._adding(search, added).patch)
        return added


def _passed_on(message: str) -> str:
    """Return a refit's message, without the mark `Safe` if it is about the refit's results."""
    told = isinstance(message, Safe) and message.about
    return ranked(str(message), rank_of(message)) if told else message


def _prefixed(prefix: str, message: str) -> str:
    """Return the message with a prefix. It keeps its rank, and one that was `Safe` stays so."""
    text = ranked(prefix + message, rank_of(message))
    return Safe(text) if isinstance(message, Safe) else text


def _position(outcome: FitOutcome) -> dict[str, float]:
    """Return the free parameters at a fit's minimum, by their names without the fit's."""
    names = [name.partition(".")[2] for name in outcome.record.get("free", ())]
    return dict(zip(names, outcome.state.get("position", ()), strict=True))
