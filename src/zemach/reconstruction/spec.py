"""The sections `events` and `particles` of the analysis file."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, model_validator

from zemach.core.errors import listed
from zemach.parameters.specs import Formulated, Name, Setting, Spec, Strings, invalid
from zemach.parameters.values import read_value
from zemach.reconstruction.detector import DetectorEntry
from zemach.samples.spec import BestSpec

Triple = Annotated[list[Setting], Field(min_length=3, max_length=3)]
_ZERO = read_value(0.0)


class BeamSpec(Spec):
    """The two colliding beams, taken together."""

    mass: Setting
    """The centre-of-mass energy √s, in GeV."""
    momentum: Triple = [_ZERO] * 3
    """The total momentum [px, py, pz] of both beams, in GeV."""
    spread: Setting = _ZERO
    """The Gaussian width of √s, in GeV."""
    spot: Triple = [_ZERO] * 3
    """The widths of the beam spot along x, y and z, in mm. Its centre is the origin."""


class StageSpec(Spec):
    """One decay of the signal. What no column gives follows phase space, or a Breit–Wigner."""

    decay: str
    """A decay to two or three particles, as in `D+ -> K- pi+ pi+`."""
    invariants: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    """The columns that hold s12 and s13 in GeV², for a decay to three particles."""
    cos: str | None = None
    """The column that holds the cosine of the first daughter's helicity angle, for a decay to two
    particles."""
    mass: str | None = None
    """The column that holds the mass of the particle that decays, in GeV."""


class SimulateSpec(Spec):
    """Whole e⁺e⁻ events that are simulated with Pythia, with or without a signal decay."""

    process: str
    """`continuum`, or two mesons, as in `Upsilon(4S) -> B+ B-`."""
    events: Setting
    signal: list[StageSpec] = []
    """The decay of one of the mesons, then those of its daughters. Pythia decays all else."""
    kinematics: str | None = None
    """The sample that has the signal's columns, with a row for each decay."""
    branching: Setting | None = None
    """The probability that each meson decays as the signal. By default exactly one meson in each
    event does, of either charge."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = any(each.invariants or each.cos or each.mass for each in self.signal)
        if named != (self.kinematics is not None):
            raise invalid("'kinematics' goes with a signal that names columns.")
        if self.branching is not None and not self.signal:
            raise invalid("this needs a 'signal'.", "branching")
        return self


class EventsSpec(Spec):
    """Whole events, from files or from a simulation, in which candidates are reconstructed."""

    file: Annotated[Strings, Field(min_length=1)] | None = None
    """ROOT or Parquet files, with lists of generated particles, or of tracks and showers."""
    tree: str | None = None
    simulate: SimulateSpec | None = None
    """Simulates the events, in place of a file. It needs the extra `simulation`. If `file` is given
    too, the file is used."""
    beam: BeamSpec
    detector: DetectorEntry | None = None
    """A parametrised detector, which turns the generated particles into tracks and showers."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.file and not self.simulate:
            raise invalid("events need a 'file', or 'simulate'.")
        if not self.file and not self.detector:
            raise invalid("simulated events need a 'detector'.")
        return self


class KinematicFitSpec(Spec):
    """A kinematic fit of each candidate, with constraints on masses, vertices or the beams.

    Particles are named by their labels, as in `charm.kaon`. The candidate itself is `self`.
    """

    mass: Strings = []
    """The particles that are constrained to their known masses."""
    vertex: Strings = []
    """The particles whose tracks must meet in a point. Each points back to its parent's vertex."""
    beam_momentum: bool = False
    """Constrains the candidate to have the four-momentum of the beams."""
    beam_spot: bool = False
    """Constrains the candidate to point back to the beam spot."""

    @model_validator(mode="after")
    def _constrains(self) -> Self:
        if not (self.mass or self.vertex or self.beam_momentum):
            raise invalid("a fit needs 'mass', 'vertex' or 'beam_momentum'.")
        if self.beam_spot and "self" not in self.vertex:
            raise invalid("this needs 'self' in 'vertex'.", "beam_spot")
        return self


class ModeSpec(Spec):
    """One decay mode of a list's particle, with its own variables, kinematic fits and cuts."""

    decay: str | None = None
    """A particle, then lists with their charges, as in `D+ -> kaon- pion+ pion+`."""
    define: dict[Name, Formulated] = {}
    fits: dict[Name, KinematicFitSpec] = {}
    cuts: dict[str, Formulated] = {}
    """Conditions that a candidate must meet, applied in this order. A fit or an event shape is
    computed only for the candidates that reach the cut that needs it."""


class ListSpec(ModeSpec):
    """A list of candidates for one particle, made from tracks, showers or other lists.

    Give exactly one of `particle`, `decay`, `modes` and `from`.
    """

    particle: str | None = None
    """Takes every track as this particle or its conjugate. With `gamma` it takes every shower."""
    modes: dict[Name, ModeSpec] = {}
    """Several decays of one particle. The list's own keys apply to each, after the mode's."""
    from_: str | None = Field(None, alias="from")
    """Another list, to cut further."""
    mass: Setting | None = None
    """The particle's mass in GeV, in place of the value in the particle table."""
    updated_by: str | None = None
    """The fit whose four-momentum other lists use."""
    rest: Strings = []
    """Lists of tracks and showers that make the rest of the event."""
    best: BestSpec | None = None
    most_combinations: Annotated[int, Field(ge=1, le=20_000_000)] = 1_000_000
    """The greatest number of combinations that one mode may have in one event. More is an error."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [key for key, _ in self.entries() if key in ("particle", "decay", "modes", "from")]
        if len(given) != 1:
            both = f", not {listed(given)} together" if given else ""
            raise invalid(f"a list needs one of 'particle', 'decay', 'modes' and 'from'{both}.")
        for name, mode in self.modes.items():
            if mode.decay is None:
                raise invalid("'decay' is missing.", "modes", name)
        return self
