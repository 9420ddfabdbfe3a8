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
from zemach.samples.momenta import MomentaSpec

_CARTESIAN, _CYLINDRICAL = ("px", "py", "pz"), ("pt", "eta", "phi")


class VectorSpec(Spec):
    """A four-vector, made from three columns of momentum and either an energy or a mass.

    The momentum is `px`, `py` and `pz`, or `pt`, `eta` and `phi`.
    """

    px: Formulated | None = None
    """The x component of the momentum, in the `unit`."""
    py: Formulated | None = None
    """The y component of the momentum, in the `unit`."""
    pz: Formulated | None = None
    """The z component of the momentum, in the `unit`."""
    pt: Formulated | None = None
    """The transverse momentum, in the `unit`."""
    eta: Formulated | None = None
    """The pseudorapidity."""
    phi: Formulated | None = None
    """The azimuth, in radians."""
    e: Formulated | None = None
    """The energy, in the `unit`. Give this or `mass`."""
    mass: Mass | None = None
    """The name of a particle, or a mass in GeV. It is in GeV even if the `unit` is MeV."""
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
    """The files of the friend. Without this key, `tree` is another tree in the sample's own
    files."""
    tree: str | None = None
    """The tree of the friend. You can leave it out if `file` has only one."""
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
    """One expression or several. zemach keeps the row with the lowest value of the first. A later
    expression decides a tie, and any tie that remains is decided at random."""
    per: Formulas = []
    """Rows with the same values of these expressions form a group. A sample needs this key. In a
    list of particles, zemach forms the groups within each event."""


class GenerateSpec(Observed):
    """Events that are drawn from a model, as pseudo-data."""

    model: Annotated[Strings, Field(min_length=1)]
    """The model to generate from, by its name or as `FIT.MODEL`. A list means their product."""
    events: Setting | None = None
    """The number of events before any cuts. You can leave it out for a sum with yields. The number
    is then drawn from a Poisson distribution."""
    ranges: dict[str, Intervals] = {}
    """The ranges of the observables that the model itself does not bound. They also bound later
    fits of the sample."""
    conditions: str | None = None
    """A sample from which each event takes the columns that the model has no density for, such as
    a time error or a mistag rate. If it has a tagger's decision, it also tells if that fires."""
    both_charges: bool = False
    """With `true`, zemach generates the decay and its conjugate, in the proportion that the model
    gives. It adds the column `flavour`, which is −1 for the conjugate and otherwise 1."""
    asimov: bool = False
    """With `true`, zemach makes Asimov data, which follow the model with no fluctuation. A fit of
    them gives the expected errors."""


def _parents(given: Any) -> Any:
    """Turn a name or a list of names under `from` into a mapping with weights of 1."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        if len(set(names)) < len(names):
            raise invalid("a sample is listed twice.")
        return dict.fromkeys(names, 1)
    return given


class SampleSpec(Spec):
    """A table of events, with the place that they come from, and new columns, cuts and weights.

    Give exactly one of `file`, `from`, `generate` and `events`.
    """

    file: Annotated[Strings, Field(min_length=1)] | None = None
    """The ROOT, Parquet or CSV files to read. Give a path, a pattern with `*`, or a list of them,
    relative to the analysis file. You can also give a folder of Parquet files, or an address with
    root:// or https://."""
    tree: str | None = None
    """The tree or the histogram to read. It may be left out if the ROOT file has only one."""
    friends: dict[Name, FriendSpec] = {}
    """Other trees or files with more columns for the same rows. Their columns are called
    `FRIEND.COLUMN`."""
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
    """The samples from which the events are taken. Give one name, a list of names, or a mapping
    from names to weights."""
    generate: GenerateSpec | None = None
    """The settings with which zemach generates the events from a model, as pseudo-data."""
    events: str | None = None
    """The entry of `events` in which zemach builds the `candidates`."""
    candidates: str | None = None
    """An entry of `particles`. Each candidate is a row, and its variables are the columns."""
    generated: bool = False
    """With `true`, the rows are the true decays that the list in `candidates` looks for. The
    detector and the cuts of the list do not apply."""
    sweights: str | None = None
    """A fit of the sample in `from`. zemach adds a column `sweight_COMPONENT` for each component of
    that fit."""
    smear: dict[str, Formulated] = {}
    """Columns to which zemach adds Gaussian noise, each with the width of that noise. The incoming
    events must already have these columns."""
    random: dict[Name, Literal["uniform", "normal"]] = {}
    """New columns of random numbers, each with its distribution."""
    vectors: dict[Name, VectorSpec] = {}
    """Four-vectors that are made from columns, by their names."""
    dalitz: InvariantsSpec | None = None
    """The four-vectors from which zemach computes the columns `s12`, `s13` and `s23`."""
    decay: MomentaSpec | None = None
    """The four-vectors from which zemach makes the columns `p1_px`, `p1_py`, `p1_pz`, `p1_e`,
    `p2_px` and so on, which a model of type `cascade` reads."""
    square: SquareSpec | None = None
    """This adds the columns `m_prime`, `theta_prime` and `jacobian` of the square Dalitz plot."""
    define: dict[Name, Formulated] = {}
    """New columns, each given by an expression. They may use each other, in any order."""
    lookups: dict[Name, LookupSpec] = {}
    """New columns whose values come from binned tables."""
    classifiers: Strings = []
    """Entries of `classifiers`. Each adds its score, from 0 to 1, as the column `NAME`. It also
    adds `NAME_flat`, which is the score transformed to be uniform."""
    cuts: dict[str, Formulated] = {}
    """Conditions that an event must meet. They are applied, and shown in the cut flow, in this
    order."""
    best: BestSpec | None = None
    """The rule that keeps one row of each group, after the cuts."""
    weight: Formulated | None = None
    """An expression for each event's weight. It multiplies any weight that the event has
    already."""
    generated_with: str | None = None
    """The amplitude model with which the events were generated. zemach weights each event by the
    inverse of the model's density, so that the sample represents phase space."""
    generated_flavour: Literal[1, -1] | str | None = None
    """For `generated_with`: 1 if the events were generated as the model writes the decay, and −1 if
    as its conjugate. For a sample of both, name the column that has these numbers."""
    reweight: ReweightSpec | None = None
    """This weights the events so that they have the same distribution as another sample."""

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
        if self.dalitz and self.decay:
            raise invalid("give 'dalitz' or 'decay'. For both, use a second sample 'from' this.")
        if self.generated_flavour and not self.generated_with:
            raise invalid("it goes with 'generated_with'.", "generated_flavour")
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
        decay = self.decay and self.decay.resolved((*place, "decay"), parameters)
        return self.model_copy(update=update | {"decay": decay})
