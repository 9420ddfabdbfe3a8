"""The assembly of a density that can be evaluated, from a bound mixture and a region."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zemach.core.arrays import Columns
from zemach.core.errors import InputError, at, listed
from zemach.core.messages import Safe, serious
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement, SampleAccess, Shape
from zemach.pdfs.composite.base import Pdf
from zemach.pdfs.composite.product import ProductPdf
from zemach.pdfs.composite.sum import RegionChange, SumPdf
from zemach.pdfs.conditional.fractions import ConditionalSum
from zemach.pdfs.conditional.joint import JointPdf
from zemach.pdfs.conditional.leaf import ConditionalPdf, typical_values
from zemach.pdfs.factorisation import ModelGroup, groups, is_single_template, reference_component
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.factors.derived import Inverse
from zemach.pdfs.flavour.functions import RateFunctions
from zemach.pdfs.flavour.pdf import FlavourPdf, untagged
from zemach.pdfs.flavour.plot import PairPlot, SecondPlot, renamed
from zemach.pdfs.flavour.rate import FlavourRate, taggers_in
from zemach.pdfs.flavour.tagger import Tagger, with_efficiencies
from zemach.pdfs.flavour.time_functions import TimeFunctions
from zemach.pdfs.mixture import Component, Mixture
from zemach.pdfs.normalised import NormalisedPdf
from zemach.pdfs.reference import agree, conditions_on, reference_region, spanning
from zemach.phasespace.base import Domain
from zemach.phasespace.interval import Interval
from zemach.phasespace.plane import Rectangle
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region


def domain_of(region: Region, observables: set[str]) -> Domain:
    """Return the region's domain in these observables: a phase space, interval or rectangle."""
    names = tuple(name for name in region.observables if name in observables)
    if region.phase_space and names == region.decay_observables:
        return region.phase_space.domain().narrowed(region.conditions)
    return (Interval if len(names) == 1 else Rectangle)(names, ()).narrowed(region.conditions)


def assemble(
    mixture: Mixture,
    region: Region,
    sources: SampleAccess,
    reference_points: Sequence[ParameterValues],
    observed: bool = False,
    fixed: dict[object, Factor] | None = None,
    reference: tuple[Node, ...] | None = None,
    margins: Mapping[str, float] | None = None,
    repeated: bool = False,
    smeared: bool = False,
    data: Rule | None = None,
) -> SumPdf:
    """Return the density of a mixture in a region, with all of its shapes placed and normalised.

    Set `observed` to generate events: a background then needs no division by the efficiency.
    `fixed` collects the factors without free parameters, for a fit's other categories. `smeared`
    is as in a `Factor`, and the other arguments are as in a `Placement`. A shape that depends on
    columns needs the `data`, unless those columns have a density and finite ranges.
    """
    fixed = {} if fixed is None else fixed
    assembler = _Assembler(
        region,
        sources,
        reference_points,
        reference_component(mixture),
        observed,
        fixed,
        margins or {},
        repeated,
        smeared,
        data,
    )
    outer = region if reference is None else replace(region, conditions=reference)
    inner = assembler.sum_pdf(mixture, [], False, outer, outermost=True)
    return SumPdf(inner.children, mixture, mixture.extended, inner.change)


@dataclass
class _Assembler:
    """The builder of the PDFs in one region, which builds a PDF once for all that share it.

    In its methods, `sampled` tells whether a component, or one around it, names the accepted
    sample. `meant` is the region that the fractions of the nearest sum refer to.
    """

    region: Region
    sources: SampleAccess
    reference_points: Sequence[ParameterValues]
    reference: Component | None
    observed: bool
    fixed: dict[object, Factor]
    margins: Mapping[str, float]
    repeated: bool
    smeared: bool
    data: Rule | None
    accepted: Rule | None = field(default=None, init=False)
    domains: dict[frozenset[str], Domain] = field(default_factory=dict, init=False)
    trees: dict[object, Pdf] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.reference is not None and self.reference.accepted is not None:
            domain = domain_of(self.region, set(self.region.decay_observables))
            place = (*self.reference.place, "accepted")
            signs = [c for c in self.region.conditions if set(c.names) <= set(self.region.signs)]
            self.accepted = self.sources.points(self.reference.accepted, domain, place, signs)

    def sum_pdf(
        self,
        mixture: Mixture,
        efficiency: list[Shape],
        sampled: bool,
        outer: Region,
        outermost: bool = False,
    ) -> SumPdf:
        """Return the PDF of a mixture, whose fractions refer to `outer` or to its own ranges."""
        meant, names = reference_region(mixture, outer), self.region.covered(mixture)
        children = self.components(mixture, efficiency, sampled, meant, outermost)
        plain = (ConditionalSum if mixture.per_event else SumPdf)(children, mixture)
        if (len(children) == 1 and not mixture.extended) or agree(meant, self.region, names):
            return plain
        try:
            if plain.given:
                raise InputError(f"it depends on {listed(sorted(plain.given))}.")
            # One function must give both integrals: the scale of a shape depends on its region.
            both = replace(self, region=spanning(self.region, meant, names), margins={})
            change = RegionChange(
                both.components(mixture, efficiency, sampled, meant, outermost),
                conditions_on(meant, names),
                conditions_on(self.region, names),
            )
        except InputError as error:
            fault = "cannot be integrated in the region that its fractions refer to"
            if not mixture.fitted:
                cause = f"the sum {fault}: {error.cause}"
                raise InputError(cause, (*mixture.place, "ranges")) from None
            title = f"'{mixture.fitted}.{mixture.name}'"
            warning = Safe(
                serious(
                    f"The sum {title} {fault}. They are used as they are, so it does not keep its "
                    "shape. Use the same ranges and cuts in both places."
                )
            )
            # The cause may count events, so a blind analysis must be able to withhold it alone.
            reason = f"Why {title} cannot be integrated: {error.cause}"
            self.sources.warnings.extend([warning, reason])
            return plain
        for child, twin in zip(children, change.components, strict=True):
            child.normalised_pdfs()[0].elsewhere += [
                pdf for pdf in twin.normalised_pdfs() if pdf.free
            ]
        return SumPdf(children, mixture, change=change)

    def components(
        self,
        mixture: Mixture,
        efficiency: list[Shape],
        sampled: bool,
        meant: Region,
        outermost: bool,
    ) -> list[Pdf]:
        children: list[Pdf] = []
        taggers = taggers_in(mixture)
        for part in mixture.components:
            found = groups(part, self.region, [*efficiency, *part.efficiency])
            trees = [self.tree(g, part, sampled or bool(part.accepted), meant) for g in found]
            own = [each for model in part.models for each in taggers_in(model)]
            if missing := [t for t in taggers if t.column not in {each.column for each in own}]:
                trees.append(untagged(missing, self.region, self.reference_points[0], part.place))
            product = ProductPdf(trees)
            rows = self._rows([*own, *missing]) if outermost else None
            if rows or product.given & set(product.observables):
                hidden = [each.fired for each in taggers]
                children.append(JointPdf(trees, rows, part.place, hidden))
            else:
                children.append(trees[0] if len(trees) == 1 else product)
        return children

    def _rows(self, taggers: Sequence[Tagger]) -> Rule | None:
        """Return the data's values of the columns that have no density, if there are any."""
        names, rows = self.region.from_data, None
        if self.data is not None and (names or len(self.data.weights)):
            decisions = {t.column: t for t in taggers if t.column in self.data.columns}
            columns = {name: self.data.columns[name] for name in names}
            columns |= {
                t.fired: abs(self.data.columns[c]) for c, t in decisions.items() if not t.always
            }
            rows = Rule(columns, self.data.weights) if columns else None
        return with_efficiencies(rows, taggers, self.reference_points[0])

    def _spread(self, names: frozenset[str]) -> Columns:
        """Return events that show which values these columns take."""
        if self.data is not None and len(self.data.weights) and names <= self.data.columns.keys():
            return {name: self.data.columns[name] for name in sorted(names)}
        found = {}
        for name in sorted(names):
            if self.data is not None and name in self.region.from_data:
                found[name] = np.quantile(self.data.columns[name], np.linspace(0, 1, 999))
                continue
            low, high = domain_of(self.region, self.region.reach([variable(name)])).extent(
                variable(name)
            )
            if not np.isfinite(high - low):
                raise InputError(
                    f"a shape depends on '{name}'. Add ranges: {{{name}: [low, high]}}."
                )
            found[name] = np.linspace(low, high, 1001)[1:-1]
        return found

    def tree(self, group: ModelGroup, part: Component, sampled: bool, meant: Region) -> Pdf:
        shapes = (*group.models, *group.efficiency)
        if not any(isinstance(each, Shape) and each.wrapped() for each in shapes):
            meant = meant if isinstance(group.models[0], Mixture) else self.region
        key = (tuple(group.models), tuple(group.efficiency), sampled, meant.conditions)
        if key not in self.trees:
            self.trees[key] = self._tree(group, part, sampled, meant)
        return self.trees[key]

    def _tree(self, group: ModelGroup, part: Component, sampled: bool, meant: Region) -> Pdf:
        if isinstance(inner := group.models[0], Mixture):
            return self.sum_pdf(inner, group.efficiency, sampled, meant)
        if group.rate:
            return self._flavour_pdf(group.rate, group, part, sampled)
        placement = self._placement(group.observables)
        if meant is not self.region:
            placement = replace(placement, reference=meant.conditions)
        domain, models = placement.domain, [m for m in group.models if isinstance(m, Shape)]
        if group.given:
            assert isinstance(domain, Interval)
            with at(*part.place):
                events = self._spread(group.given)
                domain.finite_span({})
            points = [each.given(typical_values(events)) for each in self.reference_points]
            placement = replace(placement, reference_points=points)
            factors = self.placed([*models, *group.efficiency], placement, part)
            return ConditionalPdf(factors, domain, self.reference_points, part.place, events)
        factors, accepted = self._seen(group, placement, part, sampled)
        return NormalisedPdf(factors, domain, self.reference_points, part.place, accepted)

    def _placement(self, observables: set[str]) -> Placement:
        domain = self.domains.setdefault(
            frozenset(observables), domain_of(self.region, observables)
        )
        return Placement(
            *(domain, self.reference_points, self.sources, self.region.derived),
            margins=self.margins,
            repeated=self.repeated,
        )

    def _seen(
        self, group: ModelGroup, placement: Placement, part: Component, sampled: bool
    ) -> tuple[list[Factor], Rule | None]:
        """Return a group's factors with its acceptance, and any sample that integrates them."""
        models = [model for model in group.models if isinstance(model, Shape)]
        on_sample = self.accepted is not None and placement.domain.phase_space is not None
        if not on_sample or (self.observed and not sampled):
            return self.placed([*models, *group.efficiency], placement, part), None
        if sampled:
            return self.placed(models, placement, part), self.accepted
        if is_single_template(group):
            divided = replace(placement, accepted=self.accepted)
            return self.placed(models, divided, part), self.accepted
        assert self.reference is not None
        known = group.observables
        divisors = [s for s in self.reference.efficiency if self.region.covered(s) <= known]
        place = (*self.reference.place, "efficiency")
        factors = self.placed([*models, *group.efficiency], placement, part)
        factors += [
            Inverse(f, self.reference_points[0], place)
            for f in self.placed(divisors, placement, part)
        ]
        return factors, self.accepted

    def _flavour_pdf(
        self, rate: FlavourRate, group: ModelGroup, part: Component, sampled: bool
    ) -> FlavourPdf:
        """Return the density of a decay time or a coherent state, with its group's other shapes."""

        def within(names: set[str]) -> ModelGroup:
            own = [m for m in group.models if m is not rate and self.region.covered(m) <= names]
            return ModelGroup(
                names, own, [s for s in group.efficiency if self.region.covered(s) <= names]
            )

        plot, functions = None, RateFunctions()
        with at(*part.place):
            events = self._spread(rate.columns_in_values())
            if rate.amplitudes:
                own = within(set(self.region.decay_observables))
                placement = self._placement(own.observables)
                factors, accepted = self._seen(own, placement, part, sampled)
                pair = rate.amplitudes.placed(placement)
                plot = PairPlot(pair, factors, placement, accepted, part.place)
            if rate.time:
                own = within({rate.time.column})
                placement, error = self._placement(own.observables), rate.time.error
                factors, _ = self._seen(own, placement, part, sampled)
                errors = events[error] if error else None
                functions = TimeFunctions(rate.time, factors, placement, errors, part.place)
            if second := rate.second:
                domain = second.amplitudes.particle.phase_space.domain()
                domain = domain.narrowed(renamed(self.region.conditions, second.names))
                placement = Placement(
                    domain, self.reference_points, self.sources, repeated=self.repeated
                )
                factors = self.placed(second.efficiency, placement, part)
                other = PairPlot(
                    second.amplitudes.placed(placement), factors, placement, None, part.place
                )
                functions = SecondPlot(other, second.of)
            typical = {name: np.array([x]) for name, x in typical_values(events).items()}
            typical |= {each.fired: np.ones(1) for each in rate.flavours.taggers}
            conditions, start = self.region.conditions, self.reference_points[0]
            return FlavourPdf(
                rate.flavours, rate.matrix, functions, plot, conditions, typical, start, part.place
            )

    def placed(
        self, shapes: Sequence[Shape], placement: Placement, part: Component
    ) -> list[Factor]:
        factors = []
        for shape in shapes:
            where = (placement.domain, placement.reference, tuple(placement.margins.items()))
            key = (shape.reference, *where, *self.region.derived.items(), id(placement.accepted))
            with at(*part.place):
                factors.append(self.fixed.get(key) or shape.placed(placement))
            factors[-1].array_cache, factors[-1].repeated = self.sources.array_cache, self.repeated
            factors[-1].smeared = self.smeared
            if not factors[-1].free:
                self.fixed[key] = factors[-1]
        return factors
