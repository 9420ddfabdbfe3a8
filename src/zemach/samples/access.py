"""Hands the events of samples to models, after checking that they lie where they should."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at, counted
from zemach.core.table import Table
from zemach.core.workers import Workers
from zemach.expressions.evaluation import is_vector
from zemach.expressions.parsing import Node
from zemach.phasespace.base import Domain, satisfied
from zemach.phasespace.plane import DalitzDomain
from zemach.phasespace.quadrature import Rule
from zemach.physics.dalitz import INVARIANTS, DalitzKinematics
from zemach.samples.columns import SampleDefinition
from zemach.samples.cuts import from_cuts

#: Points this far outside the plot, as a share of the parent's squared mass, are rounding.
_EDGE = 5e-5
_MASS_TOLERANCE = 0.005  # GeV
_TYPICAL = 10_000  # events that show a wrong unit


def columns_for(
    recipe: SampleDefinition, observables: Sequence[str], plot: DalitzKinematics | None
) -> list[str]:
    """What to keep of the sample. Any two invariants do for a Dalitz plot."""
    wanted = list(observables)
    if plot is not None and sum(map(recipe.has, INVARIANTS)) >= 2:
        wanted = [name for name in wanted if name not in INVARIANTS or recipe.has(name)]
    for name in wanted:
        recipe.require(name)
    return wanted


def numbers(table: Table, sample: str, names: Sequence[str]) -> dict[str, Array]:
    """These columns, which must hold a finite number for each event."""
    for name in names:
        if is_vector(table.columns[name]):
            raise InputError(f"'{name}' is a four-vector, and a number is needed.")
        if bad := int((~np.isfinite(table.columns[name])).sum()):
            raise InputError(
                f"'{name}' is not a finite number in {counted(bad, 'event')} of '{sample}'. "
                f"Remove those with a cut, 'isfinite({name})', so that they are counted."
            )
    return {name: table.columns[name] for name in names}


@dataclass
class Events:
    recipe: Callable[[str], SampleDefinition]
    table: Callable[[str], Table]
    drop_outside: bool = False
    workers: Workers = field(default_factory=Workers)
    memory: ArrayCache = field(default_factory=ArrayCache)
    warnings: list[str] = field(default_factory=list)
    _points: dict[tuple[str, Domain], Rule] = field(default_factory=dict, init=False)

    def within(
        self,
        sample: str,
        observables: Sequence[str],
        plot: DalitzKinematics | None,
        conditions: Sequence[Node],
        among: Array | None = None,
    ) -> tuple[Rule, dict[str, int], Array]:
        """The events in the region, how many are left out for which reason, and which are kept."""
        table, plot = self.table(sample), plot if INVARIANTS[0] in observables else None
        names = columns_for(self.recipe(sample), observables, plot)
        columns = numbers(table, sample, names)
        points = Rule(columns, table.weights_or_ones())
        on_plot = np.ones(table.events, dtype=bool)
        if plot is not None and table.events:
            _check_masses(sample, table, points, plot)
            third = plot.dependent(columns)
            columns[third] = points.each(lambda some: plot.completed(some.columns)[third])
            on_plot = self._on_plot(sample, points, plot)
        among = np.ones(table.events, dtype=bool) if among is None else among
        kept = among & on_plot
        if conditions:
            kept &= points.each(lambda some: satisfied(conditions, some.columns))
        if not kept.any():
            raise InputError(self._why_empty(sample, table, columns))
        left = {
            "outside_plot": int((among & ~on_plot).sum()),
            "outside_ranges": int((among & on_plot & ~kept).sum()),
        }
        points = points.where(kept)
        if points.weights.sum() <= 0:
            raise InputError(
                f"the weights of '{sample}' in the region do not add up to above zero."
            )
        return points, left, kept

    def points(self, sample: str, domain: Domain, place: Place) -> Rule:
        plot = domain.plot if isinstance(domain, DalitzDomain) else None
        if (sample, domain) not in self._points:
            with at(*place):
                found = self.within(sample, domain.names, plot, domain.conditions)
            self._points[sample, domain] = found[0]
        return self._points[sample, domain]

    def rows(self, sample: str, columns: Sequence[str]) -> Rule:
        table = self.table(sample)
        return Rule(numbers(table, sample, columns), table.weights_or_ones())

    def conditions(self, sample: str, domain: Domain) -> Sequence[Node]:
        return from_cuts(self.recipe(sample), domain.names)[0]

    def _on_plot(self, sample: str, points: Rule, plot: DalitzKinematics) -> Array:
        overshoot = points.each(lambda some: plot.overshoot(some.columns))
        inside = overshoot <= _EDGE * plot.masses[0] ** 2
        if outside := int((~inside).sum()):
            what = (
                f"{outside:,} of the {len(inside):,} events of '{sample}' lie outside the Dalitz "
                f"plot, by up to {overshoot.max():.2g} GeV²"
            )
            if np.median(points.thinned(_TYPICAL).columns["s12"]) > 100 * plot.masses[0] ** 2:
                raise InputError(f"{what}. The invariants look like MeV²; they must be in GeV².")
            if not self.drop_outside:
                raise InputError(
                    f"{what}. Check the daughters' order and masses, and that the invariants are "
                    "squared masses. The sample's 'dalitz' key constrains candidates to the "
                    "parent's mass; 'outside: drop' in a fit leaves such events out."
                )
            self.warnings.append(f"{what}, and are left out.")
        return inside

    def _why_empty(self, sample: str, table: Table, columns: dict[str, Array]) -> str:
        if not table.events:
            return f"sample '{sample}' has no events."
        spans = ", ".join(f"'{n}' from {c.min():.6g} to {c.max():.6g}" for n, c in columns.items())
        return f"no event of '{sample}' lies in the region. It has {spans}; are the units the same?"


def _check_masses(sample: str, table: Table, points: Rule, plot: DalitzKinematics) -> None:
    for masses in table.masses:
        for index, (seen, expected) in enumerate(zip(masses, plot.masses, strict=True)):
            if abs(seen - expected) > _MASS_TOLERANCE / (1 if index == 0 else 2):
                who = f"daughter {index}" if index else "the parent"
                swapped = np.allclose(sorted(masses), sorted(plot.masses), 0, _MASS_TOLERANCE / 2)
                raise InputError(
                    f"{who} has a mass of {seen:.5g} GeV in sample '{sample}', but {expected:.5g} "
                    "GeV in the model. "
                    + (
                        "The sample's daughters must be in the order of the model's decay."
                        if swapped
                        else "Check the vectors' columns and masses, and the model's decay."
                    )
                )
    columns = points.thinned(_TYPICAL).columns
    if all(name in columns for name in INVARIANTS):
        summed = float(np.median(columns["s12"] + columns["s13"] + columns["s23"]))
        if 0.01 < abs(summed / plot.total - 1) < 100:
            raise InputError(
                f"s12 + s13 + s23 is {summed:.5g} GeV² in '{sample}', but the model's masses "
                f"give {plot.total:.5g} GeV². The invariants must be squared masses of this decay."
            )
