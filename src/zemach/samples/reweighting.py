"""Weights that take the generator's model out of a sample, or make it resemble another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, Place, at, counted, listed
from zemach.core.table import Table
from zemach.parameters.scope import Scope
from zemach.pdfs.base import Binder, Placement, Shape, decay_model
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.binning import bound_axis, for_each
from zemach.phasespace.quadrature import Rule
from zemach.samples.access import SampleReader, numbers
from zemach.samples.context import Context
from zemach.samples.spec import ReweightSpec

#: So many events are enough to tell a model from its conjugate.
_TESTED = 20_000


class Unweighting:
    """The weights of `generated_with`, which turn a model's events into phase-space events.

    A weight is the mean of |M|² over the phase space, divided by |M|² at the event. The sample then
    stands for as many events of phase space as were generated.
    """

    def __init__(
        self, model: str, flavour: int | str | None, place: Place, context: Context
    ) -> None:
        scope, self._place, self._flavour = Scope(context), place, flavour
        signs = (1, -1) if isinstance(flavour, str) else (flavour or 0,)
        #: The model for each charge that the sample has. 0 stands for one that is not given.
        self._models = dict[int, Shape]()
        for sign in signs:
            binder = Binder(context, replace(scope, cp_sign=sign))
            self._models[sign], self.phase_space = decay_model(binder, model, place)
        self._parameter_set = scope.parameter_set
        #: The columns that it needs beside those of the phase space.
        self.columns = [flavour] if isinstance(flavour, str) else []

    def factors(self, sample: str, events: SampleReader) -> Array:
        """Return the factor on the weight of each of the sample's events, as (events,)."""
        point, whole = self._parameter_set.start(), self.phase_space.domain()
        with at(*self._place):
            if not (table := events.table(sample)).events:
                return np.empty(0)
            points = events.within(sample, whole.names, self.phase_space, ())[0]
            signs, density = self._signs(sample, table), np.zeros(table.events)
            for sign, model in self._models.items():
                factor = model.placed(Placement(whole, [point], events))
                pdf, own = NormalisedPdf([factor], whole, [point], self._place), signs == sign
                density[own] = pdf.density(points.where(own).columns, point)
                if not sign:
                    self._refuse_conjugates(partial(pdf.values, point=point), points)
            if zeros := int((density <= 0).sum()):
                raise InputError(
                    f"it is zero at {counted(zeros, 'event')}, so it did not make them."
                )
        return 1 / (density * whole.measure())

    def _signs(self, sample: str, table: Table) -> Array:
        """Return the key in `_models` for each event."""
        if not isinstance(self._flavour, str):
            return np.full(table.events, self._flavour or 0)
        signs = numbers(table, sample, self.columns)[self._flavour]
        if others := int((np.abs(signs) != 1).sum()):
            cause = f"'{self._flavour}' is neither 1 nor -1 in {counted(others, 'event')}."
            raise InputError(cause, (*self._place[:-1], "generated_flavour"))
        return signs

    def _refuse_conjugates(self, intensity: Callable[[Columns], Array], events: Rule) -> None:
        """Refuse events that follow the model's mirror image as much as they follow the model.

        Let t be the asymmetry between the two at an event. If the acceptance is symmetric, the mean
        of t is that of t² for events of the model, and its negative for those of the conjugate.
        """
        some = events.thinned(_TESTED).columns
        if (mirrored := self.phase_space.mirrored(some)) is None:
            return
        own, other = intensity(some), intensity(mirrored)
        t = np.divide(own - other, own + other, out=np.zeros(len(own)), where=own + other > 0)
        lacking = t * t - t
        if lacking.mean() > max(0.3 * np.mean(t * t), 5 * lacking.std() / len(t) ** 0.5, 1e-9):
            raise InputError(
                "some or all events follow the conjugate of this model. Add 'generated_flavour', "
                "with 1 for the decay as written, -1 for its conjugate, or a column of those."
            )


class Matching:
    """The weights of `reweight`, which make a sample's histogram match that of another sample.

    They are the ratio of the two histograms, scaled so that the sum of the weights stays as it is.
    """

    def __init__(self, spec: ReweightSpec, place: Place, context: Context) -> None:
        self._spec, self._place, scope = spec, place, Scope(context)
        with at(*place, "to"):
            for column in spec.of:
                context.definition(spec.to).require(column)
        context.keep(spec.to, spec.of)
        given = for_each(spec.bins, len(spec.of), (*place, "bins"))
        self._axes = [bound_axis(axis, scope, (*place, "bins")) for axis in given]

    def factors(self, sample: str, table: Callable[[str], Table]) -> tuple[Array, list[str]]:
        """Return the factor on each event's weight, as (events,), and any warnings."""
        spec = self._spec
        with at(*self._place):
            own, other = (numbers(table(name), name, spec.of) for name in (sample, spec.to))
            if not table(sample).events:
                return np.empty(0), []
            edges = [
                np.linspace(x.min(), x.max(), axis + 1) if isinstance(axis, int) else axis
                for x, axis in zip(own.values(), self._axes, strict=True)
            ]
            if any(
                x.min() < e[0] or x.max() > e[-1] for x, e in zip(own.values(), edges, strict=True)
            ):
                raise InputError(f"the bins must cover all the events, in {listed(spec.of)}.")
            has, wants = (
                np.histogramdd(list(columns.values()), edges, weights=table(name).weights)[0]
                for columns, name in ((own, sample), (other, spec.to))
            )
            reached = wants[has > 0].sum()
            if (has < 0).any() or reached <= 0:
                raise InputError(
                    f"the weights add up to less than zero in some bins, or '{spec.to}' has "
                    "nothing where this sample has events. Use fewer bins, and check the units."
                )
        ratios = np.divide(wants, has, out=np.zeros_like(has), where=has > 0) * has.sum() / reached
        cells = [
            np.searchsorted(e[1:-1], x, side="right")
            for e, x in zip(edges, own.values(), strict=True)
        ]
        missed = 1 - reached / table(spec.to).weights_or_ones().sum()
        warnings = [
            f"{missed:.1%} of '{spec.to}' lies where this sample has no event, so no weight can "
            "match it there."
        ]
        return ratios[tuple(cells)], warnings * bool(missed > 0.005)
