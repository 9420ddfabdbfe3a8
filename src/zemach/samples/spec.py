"""A sample's entry in the analysis file."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from zemach.core.errors import InputError, Place, at, listed, suggestion
from zemach.parameters.specs import (
    Formulas,
    Formulated,
    Intervals,
    Name,
    Setting,
    Spec,
    Strings,
    invalid,
)
from zemach.pdfs.sum_spec import Observed
from zemach.phasespace.binning import BinsForEach
from zemach.samples.dalitz import InvariantsSpec, SquareSpec
from zemach.samples.lookups import LookupSpec
from zemach.samples.masses import Mass, resolved_mass

_CARTESIAN, _CYLINDRICAL = ("px", "py", "pz"), ("pt", "eta", "phi")


class VectorSpec(Spec):
    """A four-vector, made from three columns of momentum and either an energy or a mass.

    The momentum is `px`, `py` and `pz`, or `pt`, `eta` and `phi`.
    """

    px: Formulated | None = None
    py: Formulated | None = None
    pz: Formulated | None = None
    pt: Formulated | None = None
    eta: Formulated | None = None
    """The pseudorapidity."""
    phi: Formulated | None = None
    """The azimuth, in radians."""
    e: Formulated | None = None
    """The column that holds the energy. Give this or `mass`."""
    mass: Mass | None = None
    """A particle's name, or a mass in GeV whatever the `unit`."""
    unit: Literal["GeV", "MeV"] = "GeV"
    """The unit of the columns of momentum and energy."""

    @property
    def momentum_keys(self) -> tuple[str, ...]:
        """The three keys that give its momentum."""
        return _CYLINDRICAL if any(getattr(self, key) for key in _CYLINDRICAL) else _CARTESIAN

    @model_validator(mode="after")
    def _energy_or_mass(self) -> Self:
        given = tuple(key for key in (*_CARTESIAN, *_CYLINDRICAL) if getattr(self, key))
        if given != self.momentum_keys:
            missing = [key for key in self.momentum_keys if key not in given]
            if set(given) < set(self.momentum_keys):
                raise invalid(f"'{missing[0]}' is missing.")
            raise invalid("give 'px', 'py' and 'pz', or 'pt', 'eta' and 'phi'.")
        if (self.e is None) == (self.mass is None):
            raise invalid("give either 'e' (a column) or 'mass' (a particle or a value).")
        columns = [part.tree for part in (*(getattr(self, k) for k in given), self.e) if part]
        named = [tree for tree in columns if tree.names]
        if len(set(named)) < len(named):
            raise invalid("two components of this vector read the same column.")
        return self


class FriendSpec(Spec):
    """Files or trees with more columns for the sample's rows, in the same order."""

    file: Annotated[Strings, Field(min_length=1)] | None = None
    """The friend's files. Without it, `tree` is another tree in the sample's own files."""
    tree: str | None = None
    match: Strings = []
    """Columns that the sample and the friend both have, such as the event number. They must agree
    in each row."""

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if not self.file and not self.tree:
            raise invalid("a friend needs a 'file', a 'tree', or both.")
        return self


class ReweightSpec(Spec):
    """Weights that make a sample's histogram match that of another sample."""

    to: str
    """The sample to match."""
    of: Annotated[Strings, Field(min_length=1, max_length=3)]
    """The columns in which the histograms are made. Both samples must have them."""
    bins: BinsForEach = 20
    """A number of equal bins, or for each column a number or a list of edges."""


class BestSpec(Spec):
    """The rule that keeps one row, or one candidate, of each group."""

    by: Formulas = []
    """The row with the lowest value is kept. A later expression decides a tie, and any tie that
    remains is decided at random."""
    per: Formulas = []
    """One row is kept for each combination of these values. In a list of particles, this is done
    within each event."""


class GenerateSpec(Observed):
    """Events that are drawn from a model, as pseudo-data."""

    model: Annotated[Strings, Field(min_length=1)]
    events: Setting | None = None
    """The number of events before any cuts. Without it, a model with yields draws a Poisson
    number."""
    ranges: dict[str, Intervals] = {}
    both_charges: bool = False
    """Draw the decay and its conjugate, in the model's proportion. Adds the column `flavour`."""
    asimov: bool = False
    """Make weighted events that follow the model exactly. Their fit gives the expected errors."""


def _parents(given: Any) -> Any:
    """Turn a name or a list of names under `from` into a mapping with weights of 1."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        if len(set(names)) < len(names):
            raise invalid("a sample is listed twice.")
        return dict.fromkeys(names, 1)
    return given


class SampleSpec(Spec):
    """A table of events: where they come from, and their new columns, cuts and weights.

    Give exactly one of `file`, `from`, `generate` and `events`.
    """

    file: Annotated[Strings, Field(min_length=1)] | None = None
    """A path, a glob or a list of them, relative to the analysis file: ROOT, Parquet or CSV. It may
    also be a folder of Parquet files, or an address with root:// or https://."""
    tree: str | None = None
    """The tree or the histogram to read. It may be left out if the ROOT file has only one."""
    friends: dict[Name, FriendSpec] = {}
    """More columns from other trees or files. They are called FRIEND.COLUMN."""
    from_: (
        Annotated[
            dict[str, Formulated],
            Field(min_length=1),
            BeforeValidator(
                _parents, json_schema_input_type=str | list[str] | dict[str, str | float]
            ),
        ]
        | None
    ) = Field(None, alias="from")
    """Another sample, a list of them, or a mapping from each to its weight."""
    generate: GenerateSpec | None = None
    events: str | None = None
    """An entry of `events`, in which to find the `candidates`."""
    candidates: str | None = None
    """An entry of `particles`. Each candidate is a row, and its variables are the columns."""
    generated: bool = False
    """Take the true decays that the list looks for, with no detector and none of its cuts."""
    sweights: str | None = None
    """A fit of the sample that this one is `from`. It adds a column sweight_COMPONENT for each
    component of that fit."""
    smear: dict[str, Formulated] = {}
    """Columns of the incoming events, each with the width of the Gaussian noise to add to it."""
    random: dict[Name, Literal["uniform", "normal"]] = {}
    """New columns of random numbers."""
    vectors: dict[Name, VectorSpec] = {}
    dalitz: InvariantsSpec | None = None
    """Adds the columns s12, s13 and s23."""
    square: SquareSpec | None = None
    """Defines the square Dalitz plot's `m_prime`, `theta_prime` and `jacobian`."""
    define: dict[Name, Formulated] = {}
    """New columns, each given by an expression. They may use each other, in any order."""
    lookups: dict[Name, LookupSpec] = {}
    """New columns, from binned tables."""
    classifiers: Strings = []
    """Entries of `classifiers`. Each adds its score, from 0 to 1, as the columns NAME and
    NAME_flat."""
    cuts: dict[str, Formulated] = {}
    """Conditions that an event must meet. They are applied, and shown in the cut flow, in this
    order."""
    best: BestSpec | None = None
    """Keeps one row of each group, after the cuts."""
    weight: Formulated | None = None
    """An expression for each event's weight. It multiplies any weight that the event has
    already."""
    generated_with: str | None = None
    """The Dalitz model that the events were generated with. Each event is weighted by the inverse
    of its density."""
    reweight: ReweightSpec | None = None
    """Weights the events so that they are distributed as another sample is."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [key for key, _ in self.entries() if key in ("file", "from", "generate", "events")]
        if len(given) != 1:
            both = f", not {listed(given)} together" if given else ""
            raise invalid(f"a sample needs one of 'file', 'from', 'generate' and 'events'{both}.")
        if (self.events is None) != (self.candidates is None) or (
            self.generated and not self.events
        ):
            raise invalid("'events' and 'candidates' go together, and 'generated' goes with them.")
        if self.best and not self.best.per:
            raise invalid("'per' is missing: name the columns that tell the events apart.", "best")
        for key in ("tree", "friends"):
            if getattr(self, key) and not self.file:
                raise invalid(f"'{key}' goes with 'file'.", key)
        return self

    def resolved(self, place: Place, parameters: list[str], amplitudes: list[str]) -> Self:
        """Return a copy with masses for particles' names, and with `square` put into `define`."""
        vectors, dalitz = dict(self.vectors), self.dalitz
        for name, vector in vectors.items():
            if vector.mass is not None:
                with at(*place, "vectors", name, "mass"):
                    mass = resolved_mass(vector.mass, parameters)
                vectors[name] = vector.model_copy(update={"mass": mass})
        if dalitz is not None:
            with at(*place, "dalitz", "parent"):
                parent = resolved_mass(dalitz.parent, parameters)
            dalitz = dalitz.model_copy(update={"parent": parent})
        define = self.define
        if self.square is not None:
            with at(*place, "square"):
                if self.square.model not in amplitudes:
                    hint = suggestion(self.square.model, amplitudes)
                    raise InputError(f"there is no Dalitz model '{self.square.model}'.{hint}")
                made = self.square.definitions()
                if both := made.keys() & define:
                    raise InputError(f"{listed(sorted(both))} is under 'define' too.")
            define = made | define
        update = {"vectors": vectors, "dalitz": dalitz, "define": define, "square": None}
        return self.model_copy(update=update)
