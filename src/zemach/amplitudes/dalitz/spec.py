"""A Dalitz model as the file writes it: filled in from the particle table, checked, and bound."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from zemach.amplitudes.amplitude import Amplitude, Conjugation
from zemach.amplitudes.dalitz.decay import Decay
from zemach.amplitudes.dalitz.outline import chains_of
from zemach.amplitudes.dalitz.phase_space import DalitzPlot
from zemach.amplitudes.dalitz.terms import DalitzTerm
from zemach.amplitudes.lineshapes.base import CoefficientSpec, Frame, InGeV, PoleOutside, TermSpec
from zemach.amplitudes.lineshapes.kinds import TermEntry
from zemach.amplitudes.lineshapes.model_independent import PolarSpline, Wave
from zemach.amplitudes.lineshapes.nonresonant import Constant
from zemach.amplitudes.outline import ThreeBodyOutline
from zemach.amplitudes.strong_phases import PhaseBins, StrongPhasesSpec
from zemach.amplitudes.term_set import Term
from zemach.core.errors import InputError, Place, at
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Name, written
from zemach.parameters.unknown import certainly, is_known
from zemach.parameters.values import read_value
from zemach.pdfs.base import Binder, ModelSpec, Shape
from zemach.physics.angular import HIGHEST_CLEO_SPIN, Convention
from zemach.physics.barriers import HIGHEST_SPIN
from zemach.physics.dalitz import INVARIANTS, DalitzKinematics, invariant
from zemach.physics.particles import Species, particle


class Dalitz(ModelSpec):
    """The intensity |Σ c A|² of the decay of a spinless parent to three spinless daughters."""

    type: Literal["dalitz"]
    decay: str
    """The decay, as in `D+ -> K- pi+ pi+`. The daughters are 1, 2 and 3 in this order."""
    masses: Annotated[list[InGeV], Field(min_length=4, max_length=4)] | None = None
    """The masses of the parent and the daughters, in GeV, in place of the particle table's."""
    angular: Convention = "zemach"
    """The convention for the angular factors of the terms."""
    radius: Adjustable = read_value(4.0)
    """The radius of the barrier of each resonance, in 1/GeV. 0 switches that barrier off."""
    parent_radius: Adjustable = read_value(4.0)
    """The radius of the parent's barrier, in 1/GeV. 0 switches it off."""
    bachelor_frame: Frame = "parent"
    """The frame in which the parent's barrier takes the momentum of the bachelor. `covariant` is
    the choice that Laura++ calls by that name."""
    pole_outside: PoleOutside = "zero"
    """For a pole above the upper end of the Dalitz plot, the squared momentum of the bachelor is
    negative. The parent's barrier then uses 0 (`zero`) or the absolute value (`abs`)."""
    normalise: bool = False
    """With `true`, zemach scales each term to unit integral before it applies the coefficient. A
    `spline` or a `binned` wave has its own key `normalise`."""
    tabulate: bool = True
    """With `true`, zemach interpolates floating lineshapes in tables. With `false`, it computes
    them at every event, which is slow but checks the tables."""
    terms: Annotated[dict[Name, TermEntry], Field(min_length=1)]
    """The terms of the amplitude, by their names. Each is a coefficient c times a function A."""
    strong_phases: StrongPhasesSpec | None = None
    """For a self-conjugate decay, the bins in which to give c_i, s_i and K_i."""

    def resolved(self, place: Place) -> Self:
        with at(*place, "decay"):
            decay = Decay.read(self.decay)
            if unknown := [each.name for each in decay.particles if each.mass is None]:
                raise InputError(f"the particle table has no mass for '{unknown[0]}'.")
        table = DalitzKinematics(tuple(each.mass or 0.0 for each in decay.particles), decay.kinds)
        terms = {}
        for name, term in self.terms.items():
            with at(*place, "terms", name):
                terms[name] = _resolved(term, decay, table, (*place, "terms", name))
        masses = self.masses or [read_value(mass) for mass in table.masses]
        return self.model_copy(update={"masses": masses, "terms": terms})

    def phase_space(self, scope: Scope, name: str) -> DalitzPlot:
        place = ("models", name, "masses")
        masses = tuple(scope.number(mass, place) for mass in self.masses or [])
        decay = Decay.read(self.decay)
        if certainly(lambda: min(masses) < 0 or masses[0] <= sum(masses[1:])):
            raise InputError("the parent must be heavier than its daughters together.", place)
        if certainly(lambda: masses[0] > 300):
            raise InputError(f"masses are in GeV. If in MeV, write '{masses[0]:g} * MeV'.", place)
        for index, kind in enumerate(decay.kinds, 1):
            if is_known(masses[index], masses[kind]) and masses[index] != masses[kind]:
                raise InputError(
                    f"daughters {kind} and {index} are identical, so their masses must be equal.",
                    place,
                )
        return DalitzPlot(masses, decay.kinds, tuple(each.name for each in decay.particles[1:]))

    def particle_names(self) -> dict[str, str | None]:
        return {n: t.resonance and particle(t.resonance).name for n, t in self.terms.items()}

    def outline(self, bound: Any, point: ParameterValues) -> ThreeBodyOutline:
        names = tuple(each.name for each in Decay.read(self.decay).particles)
        chains = [c for term in bound.terms for c in chains_of(term, self.terms, bound.name, point)]
        return ThreeBodyOutline(names, (0, 0, 0, 0), bound.phase_space.masses, chains)

    def bind(self, binder: Binder, name: str) -> Amplitude:
        scope, place = binder.scope, ("models", name)
        plot = self.phase_space(scope, name)
        terms, seen = list[Term](), dict[str, str]()
        for label, spec in self.terms.items():
            with at(*place, "terms", label):
                if spec.group in self.terms:
                    raise InputError(f"'{spec.group}' is a term. Give the group another name.")
                skipped = ("pair", "resonance", "group", *CoefficientSpec.model_fields)
                shape = {key: v for key, v in written(spec).items() if key not in skipped}
                pieces = self._pieces(replace(scope, given=[]), name, label, plot, shape)
                pairs = sorted(pieces[0].mass_columns)
                flat = isinstance(spec, Constant) and not pieces[0].spin and not _damped(spec)
                twin = seen.setdefault("flat" if flat else repr((pairs, shape)), label)
                if twin != label and not pieces[0].free:
                    summed = " Each term is already summed over identical daughters."
                    raise InputError(f"this is '{twin}' again.{summed * (len(pairs) > 1)}")
            terms += pieces
        if all(scope.parameter_set.start()[term.coefficient.whole] == 0 for term in terms):
            raise InputError("every coefficient is zero.", (*place, "terms"))
        waves = {
            label: spec.basis(scope, f"{name}.{label}", plot.channel(*(spec.pair or ())))
            for label, spec in self.terms.items()
            if isinstance(spec, Wave | PolarSpline)
        }
        for label, basis in waves.items():
            pair = sorted(self.terms[label].pair or ())
            basis.label = f"m({' '.join(plot.names[index - 1] for index in pair)}) [GeV]"
        conjugation = (decay := Decay.read(self.decay)).conjugation()
        if isinstance(conjugation, Conjugation) and any(
            is_known(plot.masses[i], plot.masses[j]) and plot.masses[i] != plot.masses[j]
            for i, j in enumerate(conjugation.order, 1)
        ):
            conjugation = "is not self-conjugate, as a daughter and its antiparticle differ in mass"
        found = Amplitude(
            *(name, place, plot, terms, scope.fitted, waves, self.normalise, self.tabulate),
            conjugation=conjugation,
            phase_bins=None,
        )
        if self.strong_phases:
            with at(*place, "strong_phases"):
                found.phase_bins = _phase_bins(self.strong_phases, binder, found, decay)
        return found

    def _pieces(
        self, scope: Scope, model: str, label: str, plot: DalitzPlot, shape: dict[str, Any]
    ) -> list[DalitzTerm]:
        """Bind one term of the file. A K-matrix or a wave gives several pieces, and others one.

        `shape` has the term's keys that describe its shape. `scope` must have given no number yet.
        """
        spec, name = self.terms[label], f"{model}.{label}"
        spin, convention = spec.spin or 0, spec.angular or self.angular
        if convention == "cleo" and spin > HIGHEST_CLEO_SPIN:
            raise InputError(f"the 'cleo' convention stops at spin {HIGHEST_CLEO_SPIN}.")
        if _damped(spec) and not spec.pair:
            raise InputError("a form factor needs a 'pair'.")

        def radius(key: str, form_factor: str | None) -> Quantity:
            if not spin and form_factor != "exponential":
                return Quantity.fixed(0.0)
            slot = f"{model if getattr(spec, key) is None else name}.{key}"
            quantity = scope.value(slot)
            if certainly(lambda: scope.start(quantity) < 0 and not scope.fitted):
                raise InputError("a radius cannot be negative.", scope.place(slot))
            return quantity

        channel, momentum = plot.channel(*(spec.pair or (1, 2))), None
        pieces = spec.pieces(scope, name, channel)
        if spec.parent_pole_momentum is not None:
            if not spin and spec.parent_form_factor != "exponential":
                raise InputError("'parent_pole_momentum' does nothing to a scalar's barrier.")
            momentum = scope.value(f"{name}.parent_pole_momentum", above=0)
        elif spec.parent_form_factor == "exponential" and certainly(
            lambda: scope.start(pieces[0].line.pole) >= channel.parent - channel.c
        ):
            raise InputError(
                "the pole lies beyond the plot, so the bachelor has no momentum there for the "
                "exponential to start from. Give one as 'parent_pole_momentum'."
            )
        conventions = (convention, self.bachelor_frame, self.pole_outside)
        definition = repr((plot, conventions, spec.pair, spec.resonance, shape, scope.given))
        return [
            DalitzTerm(
                name=label,
                wave=spec.group or label,
                coefficient=piece.coefficient,
                plot=plot,
                assignments=plot.assignments(*spec.pair) if spec.pair else [],
                spin=spin,
                line=piece.line,
                convention=convention,
                radius=radius("radius", spec.form_factor),
                parent_radius=radius("parent_radius", spec.parent_form_factor),
                bachelor_frame=spec.bachelor_frame or self.bachelor_frame,
                pole_outside=spec.pole_outside or self.pole_outside,
                form_factor=spec.form_factor or "blatt_weisskopf",
                parent_form_factor=spec.parent_form_factor or "blatt_weisskopf",
                parent_pole_momentum=momentum,
                scalable=piece.scalable,
                knot=piece.knot,
                definition=f"{definition}{index}",
            )
            for index, piece in enumerate(pieces)
        ]


def _phase_bins(
    spec: StrongPhasesSpec, binder: Binder, model: Amplitude, decay: Decay
) -> PhaseBins:
    """Bind the bins of a model's `strong_phases`, and refuse a model that cannot have any."""
    if isinstance(conjugation := model.conjugation, str):
        raise InputError(f"'{model.name}' {conjugation}.")
    moved = [i for i, j in enumerate(conjugation.order, 1) if i != j]
    if not moved:
        raise InputError("this decay is a CP eigenstate, so Ā is ±A all over the plot.")
    if model.violates_cp:
        raise InputError("c_i and s_i assume CP symmetry, so the terms can have no deltas.")
    place, shape = (*model.place, "strong_phases"), None
    if spec.map:
        bound = binder.model(spec.map, (*place, "map"))
        names = {name for node in bound.arguments() for name in node.names}
        if not isinstance(bound, Shape) or bound.sample or not names <= set(INVARIANTS):
            cause = f"'{spec.map}' must be a 'map' or an 'expression' of s12, s13 and s23."
            raise InputError(cause, (*place, "map"))
        shape = bound
    # The daughter with the positive code, such as the π⁺, comes first in any order of daughters.
    moved.sort(key=lambda index: -decay.particles[index].code)
    first, second = (invariant(6 - sum(moved), each) for each in moved)
    return PhaseBins(spec.bins, shape, (first, second), place)


def _damped(spec: TermSpec) -> bool:
    """Tell whether a term has an exponential form factor at either vertex."""
    return "exponential" in (spec.form_factor, spec.parent_form_factor)


def _resolved(term: TermSpec, decay: Decay, table: DalitzKinematics, place: Place) -> TermSpec:
    """Check a term, and return it with its spin, its pair and the table's values filled in."""
    with at(*place, "resonance"):
        species = particle(term.resonance) if term.resonance else None
    spin = _spin(term, species, place)
    update: dict[str, Any] = {"spin": spin}
    pair = tuple(term.pair or ())
    if pair:
        if len(set(pair) & {1, 2, 3}) != 2:
            raise InputError("a pair is two different daughters out of 1, 2, 3.", (*place, "pair"))
        if objection := decay.objection(pair[0], pair[1], spin, species):
            subject = f"'{species.name}'" if species else "this term"
            raise InputError(f"{subject} is forbidden: {objection}.")
    elif species is not None:
        pair = _only_pair(decay, spin, species)
        update["pair"] = list(pair)
    elif spin or not isinstance(term, Constant):
        raise InputError("'pair' is missing: name two daughters, as in 'pair: [1, 2]'.")
    update |= term.from_table(species, table.channel(*(pair or (1, 2))))
    return term.model_copy(update=update)


def _spin(term: TermSpec, species: Species | None, place: Place) -> int:
    """Return a term's spin, from its resonance, its own key or its lineshape's default."""
    spin: float | None = term.spin
    if species is not None and species.spin is not None:
        if spin is not None and spin != species.spin:
            raise InputError(f"'{species.name}' has spin {species.spin:g}.", (*place, "spin"))
        spin = species.spin
    if spin is None:
        if term.usual_spin is not None:
            return term.usual_spin
        raise InputError("'spin' is missing. Give it, or name a 'resonance'.")
    if spin != int(spin) or spin > HIGHEST_SPIN:
        raise InputError(f"the spin must be a whole number up to {HIGHEST_SPIN}, not {spin:g}.")
    return int(spin)


def _only_pair(decay: Decay, spin: int, species: Species) -> tuple[int, int]:
    """Return the one pair that a resonance can decay to. Refuse it if there are none or several."""
    objections = {pair: decay.objection(*pair, spin, species) for pair in decay.pairs()}
    allowed = [pair for pair, objection in objections.items() if objection is None]
    if not allowed:
        reasons = "; ".join(dict.fromkeys(map(str, objections.values())))
        raise InputError(f"'{species.name}' fits no pair of daughters: {reasons}.")
    if len(allowed) > 1:
        options = " or ".join(f"{list(pair)} ({decay.describe(*pair)})" for pair in allowed)
        raise InputError(f"'{species.name}' fits more than one pair. Give 'pair': {options}.")
    return allowed[0]


def dalitz_model(binder: Binder, reference: str, place: Place) -> tuple[Amplitude, DalitzPlot]:
    """Bind the Dalitz model of this name, and return it with its plot. Refuse any other model."""
    model = binder.model(reference, place)
    if not (isinstance(model, Amplitude) and isinstance(model.phase_space, DalitzPlot)):
        raise InputError(f"'{reference}' is not a Dalitz model.", place)
    return model, model.phase_space
