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
    mass: Setting
    """√s"""
    momentum: Triple = [_ZERO] * 3
    """Of both beams together."""
    spread: Setting = _ZERO
    """Of √s."""
    spot: Triple = [_ZERO] * 3
    """How well the collision's place is known, in mm along x, y and z. It is around the origin."""


class StageSpec(Spec):
    """One decay of the signal. What no column gives follows phase space, or a Breit–Wigner."""

    decay: str
    """To two particles or three, as in `D+ -> K- pi+ pi+`."""
    invariants: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    """For three: the columns with s12 and s13."""
    cos: str | None = None
    """For two: the column with the cosine of the first one's helicity angle."""
    mass: str | None = None
    """The column with the mass of the particle that decays."""


class SimulateSpec(Spec):
    process: str
    """`continuum`, or two mesons, as in `Upsilon(4S) -> B+ B-`."""
    events: Setting
    signal: list[StageSpec] = []
    """The decay of one of the mesons, then those of its daughters. Pythia decays all else."""
    kinematics: str | None = None
    """The sample that has the signal's columns, with a row for each decay."""
    branching: Setting | None = None
    """The chance of each meson to be signal. Default: just one in each event, of either charge."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = any(each.invariants or each.cos or each.mass for each in self.signal)
        if named != (self.kinematics is not None):
            raise invalid("'kinematics' goes with a signal that names columns.")
        if self.branching is not None and not self.signal:
            raise invalid("this needs a 'signal'.", "branching")
        return self


class EventsSpec(Spec):
    file: Annotated[Strings, Field(min_length=1)] | None = None
    """ROOT or Parquet, with lists of generated particles, or of tracks and showers."""
    tree: str | None = None
    simulate: SimulateSpec | None = None
    """In place of a file. It needs the extra `simulation`. With both, the file is used."""
    beam: BeamSpec
    detector: DetectorEntry | None = None
    """Makes tracks and showers of the generated particles."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.file and not self.simulate:
            raise invalid("events need a 'file', or 'simulate'.")
        if not self.file and not self.detector:
            raise invalid("simulated events need a 'detector'.")
        return self


class KinematicFitSpec(Spec):
    """Particles go by their labels, as in `charm.kaon`. The candidate is `self`."""

    mass: Strings = []
    """These have their known masses."""
    vertex: Strings = []
    """The tracks of each of these meet in a point, and it points back to its parent's."""
    beam_momentum: bool = False
    """The candidate has the four-momentum of the beams."""
    beam_spot: bool = False
    """The candidate points back to the beam spot."""

    @model_validator(mode="after")
    def _constrains(self) -> Self:
        if not (self.mass or self.vertex or self.beam_momentum):
            raise invalid("a fit needs 'mass', 'vertex' or 'beam_momentum'.")
        if self.beam_spot and "self" not in self.vertex:
            raise invalid("this needs 'self' in 'vertex'.", "beam_spot")
        return self


class ModeSpec(Spec):
    decay: str | None = None
    """A particle, then lists with their charges, as in `D+ -> kaon- pion+ pion+`."""
    define: dict[Name, Formulated] = {}
    fits: dict[Name, KinematicFitSpec] = {}
    cuts: dict[str, Formulated] = {}
    """In this order. A fit or an event shape is worked out only for candidates that reach it."""


class ListSpec(ModeSpec):
    particle: str | None = None
    """Tracks, taken for this particle or its conjugate; or showers, for `gamma`."""
    modes: dict[Name, ModeSpec] = {}
    """Several decays of one particle. The list's own keys apply to each, after the mode's."""
    from_: str | None = Field(None, alias="from")
    """Another list, to cut further."""
    mass: Setting | None = None
    """In place of the particle table's."""
    updated_by: str | None = None
    """The fit whose four-momentum other lists use."""
    rest: Strings = []
    """Lists of tracks and showers that make the rest of the event."""
    best: BestSpec | None = None
    most_combinations: Annotated[int, Field(ge=1, le=20_000_000)] = 1_000_000
    """In one event and one mode."""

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
