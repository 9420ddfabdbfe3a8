"""A cascade as the file writes it: filled in from the particle table, checked, and bound."""

from __future__ import annotations

from itertools import islice
from math import nan
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, TypeAdapter

from zemach.amplitudes.cascade import sizes
from zemach.amplitudes.cascade.binding import ChainBinder
from zemach.amplitudes.cascade.bound_states import lineshape_spec
from zemach.amplitudes.cascade.keys import (
    CascadeStateSpec,
    CascadeTermSpec,
    Sign,
    Spin,
    SpinHalfSpec,
)
from zemach.amplitudes.cascade.outline import chains_of
from zemach.amplitudes.cascade.particles import DecayParticles
from zemach.amplitudes.cascade.placed import CascadeAmplitude
from zemach.amplitudes.cascade.polarisation import bound_polarisation
from zemach.amplitudes.cascade.states import DecayingState, DecayScheme, written_numbers
from zemach.amplitudes.cascade.trees import DecayTree, trees_of
from zemach.amplitudes.lineshapes.base import InGeV
from zemach.amplitudes.outline import ThreeBodyOutline
from zemach.core.errors import InputError, Place, at, suggestion
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import Adjustable, Name, invalid
from zemach.parameters.unknown import certainly, is_known
from zemach.parameters.values import read_value
from zemach.pdfs.base import Binder, ModelSpec
from zemach.phasespace.nbody.geometry import DecayGeometry
from zemach.phasespace.nbody.space import NBodySpace
from zemach.physics.helicity_frames import Subset
from zemach.physics.kinematics import Channel
from zemach.physics.particles import particle

_NAMED = ("none", "transverse")


def _polarisation(given: Any) -> Any:
    if isinstance(given, dict):
        return SpinHalfSpec.model_validate(given)
    if isinstance(given, list):
        return TypeAdapter(list[Adjustable]).validate_python(given)
    if given not in _NAMED:
        raise invalid(
            f"unknown value '{given}'.{suggestion(str(given), _NAMED)} Or give {{x, y, z}}, or a "
            "list of populations."
        )
    return given


_Polarisation = Literal["none", "transverse"] | SpinHalfSpec | list[Adjustable]


class Cascade(ModelSpec):
    """A decay to three, four or five particles of any spin, as trees of two-body decays."""

    type: Literal["cascade"]
    decay: str
    """The decay, as in `Lambda_c+ -> p K- pi+`. The daughters are 1, 2, 3, … in this order."""
    masses: list[InGeV] | None = None
    """The masses of the parent and the daughters, in GeV, in place of the particle table's."""
    spins: list[Spin] | None = None
    """The spins of the parent and the daughters, for particles that the table does not have. The
    names in `decay` are then only labels, and `masses` is needed. Equal labels mark identical
    daughters."""
    parities: list[Sign] | None = None
    """The parities that go with `spins`. Without them, zemach cannot apply the rules of parity."""
    angular: Literal["helicity", "covariant"] = "helicity"
    """The formalism of the spin factors. `covariant` needs a spinless parent and daughters."""
    radius: Adjustable = read_value(4.0)
    """The radius of each state's barrier, in 1/GeV. 0 leaves only the power of the momentum."""
    parent_radius: Adjustable = read_value(4.0)
    """The radius of the parent's barrier, in 1/GeV."""
    barriers_at: Literal["pole", "threshold"] = "pole"
    """Where the form factors are 1: at the nominal masses, or at a momentum of zero as in AmpGen.
    This changes only the scale of the coefficients."""
    polarisation: Annotated[
        Any, PlainValidator(_polarisation, json_schema_input_type=_Polarisation)
    ] = "none"
    """The polarisation of the parent. `transverse` has the projections ±1 on z, as from e⁺e⁻. For
    spin 1/2, give a vector. For any spin, give the population of each projection, from +J down."""
    points: Annotated[int, Field(ge=1000, le=2**24)] = 2**18
    """About how many points the integrals over the phase space have."""
    tabulate: bool = True
    """With `false`, zemach computes floating lineshapes at every event and at every step. That is
    slow, but checks the tables."""
    states: dict[Name, CascadeStateSpec] = {}
    """Intermediate states, by their names. Terms and other states can share them."""
    terms: Annotated[dict[Name, CascadeTermSpec], Field(min_length=1)]
    """The decays of the parent, by their names. Each has a fit fraction."""

    transparent = ("states", "terms")

    def _scheme(self, place: Place) -> DecayScheme:
        with at(*place, "decay"):
            if self.parities and not self.spins:
                raise InputError("'parities' goes with 'spins'.", (*place, "parities"))
            massless = [mass.written == 0 for mass in self.masses or ()]
            particles = DecayParticles.read(self.decay, self.spins, self.parities, massless)
        with at(*place, "spins" if self.spins else "decay"):
            sizes.check_helicities(particles)
        sizes.check_entries(self.states, self.terms, place)
        if self.angular == "covariant" and not particles.spinless:
            cause = "covariant tensors need a spinless parent and daughters. Use 'helicity'."
            raise InputError(cause, (*place, "angular"))
        scheme = DecayScheme(particles, self.states, self.terms, self.angular == "covariant", place)
        sizes.check_chains(scheme, place)
        for label, term in self.terms.items():
            if term.group in (*self.terms, *self.states):
                raise InputError(
                    f"'{term.group}' is taken. Give the group another name.",
                    (*place, "terms", label),
                )
            if term.is_flat and len(self.terms) > 1 and not particles.spinless:
                raise InputError(
                    "with spin, a constant amplitude is not defined beside other terms. Give it a "
                    "'pair', a 'spin' and 'couplings', or make it a model of its own.",
                    (*place, "terms", label),
                )
        return scheme

    def resolved(self, place: Place) -> Self:
        scheme = self._scheme(place)
        everyone = (scheme.particles.parent, *scheme.particles.daughters)
        table = [0.0 if x.massless else (x.species and x.species.mass) or nan for x in everyone]
        for each, mass in zip(everyone, table, strict=True):
            if not (self.masses or is_known(mass)):
                raise InputError(
                    f"the particle table has no mass for '{each.name}'. Give 'masses'.",
                    (*place, "decay"),
                )
        states, terms = dict(self.states), dict(self.terms)
        for label, state in scheme.states.items():
            with at(*state.place):
                a, b = (table[x] if isinstance(x, int) else nan for x in state.modes[0].daughters)
                filled = lineshape_spec(state).from_table(
                    state.numbers.species, Channel(nan, a, b, nan)
                )
            update = {
                "shape": state.entry.shape.model_copy(update=filled),
                "lineshape": state.entry.shape.lineshape,
            }
            if label in terms:
                terms[label] = terms[label].model_copy(
                    update=update | {"pair": written_numbers(state)}
                )
            else:
                states[label] = states[label].model_copy(update=update)
        masses = self.masses or list(map(read_value, table))
        return self.model_copy(update={"masses": masses, "states": states, "terms": terms})

    def _geometry(self, scheme: DecayScheme, scope: Scope, name: str) -> DecayGeometry:
        place, kinds = ("models", name, "masses"), scheme.particles.kinds
        masses = tuple(scope.number(mass, place) for mass in self.masses or [])
        if certainly(lambda: min(masses) < 0 or masses[0] <= sum(masses[1:])):
            raise InputError("the parent must be heavier than its daughters together.", place)
        if certainly(lambda: masses[0] > 300):
            raise InputError(f"masses are in GeV. If in MeV, write '{masses[0]:g} * MeV'.", place)
        for index, (kind, own) in enumerate(zip(kinds, scheme.particles.daughters, strict=True), 1):
            if is_known(masses[index], masses[kind]) and masses[index] != masses[kind]:
                raise InputError(
                    f"daughters {kind} and {index} are identical, so their masses must be equal.",
                    place,
                )
            if own.spin and is_known(masses[index]) and own.massless != (masses[index] == 0):
                raise InputError(
                    f"the mass of {own.name} must {'' if own.massless else 'not '}be 0.", place
                )
        narrow, names = (
            _narrow_states(scheme, scope),
            tuple(x.name for x in scheme.particles.daughters),
        )
        geometry = DecayGeometry(
            masses, kinds, tuple(sorted((s, m) for s, (m, _) in narrow.items())), names
        )
        for subset, (mass, state) in narrow.items() if is_known(*geometry.fixed.values()) else ():
            others = DecayGeometry(
                masses, kinds, tuple(x for x in geometry.narrow if x[0] != subset)
            )
            if not (limits := others.limits(subset))[0] < mass < limits[1]:
                cause = (
                    f"a narrow state must lie between {limits[0]:.5g} and {limits[1]:.5g} GeV here."
                )
                raise InputError(cause, state.place)
        return geometry

    def _space(self, scheme: DecayScheme, scope: Scope, name: str) -> NBodySpace:
        trees = (
            tree
            for term in scheme.terms.values()
            for tree in trees_of(term, scheme.particles.kinds)
        )
        topologies = tuple(dict.fromkeys(tree.topology for tree in trees))
        return NBodySpace(
            self._geometry(scheme, scope, name),
            self.points,
            topologies,
            self.polarisation != "none",
        )

    def phase_space(self, scope: Scope, name: str) -> NBodySpace:
        return self._space(self._scheme(("models", name)), scope, name)

    def waves(self) -> list[list[str]]:
        scheme = self._scheme(())
        each = (*scheme.terms.values(), *scheme.states.values())
        vertices = dict.fromkeys(
            (state.label, mode.vertex) for state in each for mode in state.modes
        )
        return [[label, vertex.text, *vertex.allowed] for label, vertex in vertices]

    def particle_names(self) -> dict[str, str | None]:
        return {n: t.resonance and particle(t.resonance).name for n, t in self.terms.items()}

    def outline(self, bound: Any, point: ParameterValues) -> ThreeBodyOutline:
        parent, daughters = self._scheme(()).particles
        if len(daughters) > 3:
            raise InputError("zemach writes this format only for three daughters.")
        if self.polarisation != "none" or bound.geometry.narrow:
            what = "a narrow state" if bound.geometry.narrow else "a 'polarisation'"
            raise InputError(f"the format cannot express {what}.")
        names, spins = zip(*((each.name, each.spin) for each in (parent, *daughters)), strict=True)
        chains = [each for chain in bound.terms for each in chains_of(chain, bound, point)]
        return ThreeBodyOutline(names, spins, bound.geometry.masses, chains)

    def bind(self, binder: Binder, name: str) -> CascadeAmplitude:
        scope, place = binder.scope, ("models", name)
        scheme = self._scheme(place)
        space, particles = self._space(scheme, scope, name), scheme.particles
        chains = ChainBinder(scheme, space.geometry, scope, name, self.barriers_at == "pole")
        each = (chain for term in scheme.terms.values() for chain in chains.chains(term))
        most = sizes.most_chains(particles)
        if len(terms := list(islice(each, most + 1))) > most:
            found = f"the couplings and the parts of the lineshapes make over {most:,} chains"
            raise sizes.too_many_chains(found, particles, (*place, "terms"))
        if all(scope.parameter_set.start()[chain.coefficient.whole] == 0 for chain in terms):
            raise InputError("every coefficient is zero.", (*place, "terms"))
        flat = all(chain.tree is None for chain in terms)
        with at(*place, "polarisation"):
            if flat and self.polarisation != "none":
                raise InputError("a constant model has no spin to polarise.")
            spin = 0 if flat else particles.parent.spin
            density = bound_polarisation(self.polarisation, spin, scope, f"{name}.polarisation")
        waves = {label: state.basis for label, state in chains.states.items() if state.basis}
        return CascadeAmplitude(
            *(name, place, space, terms, scope.fitted, waves),
            geometry=space.geometry,
            density=density,
            states=chains.states,
            parameter_set=scope.parameter_set,
            mirrored=_is_conjugate(binder),
            tabulate=self.tabulate,
        )


def _is_conjugate(binder: Binder) -> bool:
    """Tell whether a model is bound for the conjugate decay, here or in the fit that it is from."""
    fit, _, category = binder.scope.fitted.partition(".")
    if binder.scope.cp_sign or not category:
        return binder.scope.cp_sign < 0
    return any(c.conjugate for c in binder.library.fit(fit).categories if c.name == category)


def _narrow_states(scheme: DecayScheme, scope: Scope) -> dict[Subset, tuple[float, DecayingState]]:
    """Return the mass and the state for each narrow set of daughters. All terms must agree."""

    def narrow_in(tree: DecayTree) -> dict[Subset, tuple[float, DecayingState]]:
        own = (node for node in tree.walk() if node.state.narrow)
        return {
            n.subset: (scope.number(n.state.entry.shape.mass, (*n.state.place, "mass")), n.state)
            for n in own
        }

    kinds = scheme.particles.kinds
    each = [
        (term, narrow_in(tree)) for term in scheme.terms.values() for tree in trees_of(term, kinds)
    ]
    if not each:  # A constant model takes them from its states alone.
        trees = (trees_of(state, kinds)[0] for state in scheme.states.values() if state.narrow)
        return {subset: own for tree in trees for subset, own in narrow_in(tree).items()}
    first, found = each[0]
    for term, own in each:
        if {s: repr(m) for s, (m, _) in own.items()} != {s: repr(m) for s, (m, _) in found.items()}:
            raise InputError(
                f"this differs from '{first.label}' in its narrow states. Those fix masses in "
                "every event, so all terms must have the same, with the same daughters.",
                term.place,
            )
    return found
