"""The base of every section of an analysis file, and the types of their fields."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from zemach.core.errors import InputError, Place, dotted, suggestion
from zemach.expressions.evaluation import Expression
from zemach.parameters.kinds import ResultKind, declared_kind
from zemach.parameters.values import DISTRIBUTIONS, Floating, Value, read_value


def invalid(cause: str, *below: str | int) -> PydanticCustomError:
    """Return the error for a validator to raise.

    `below` holds the keys that lead from the value being validated down to the fault.
    """
    return PydanticCustomError("zemach", "{cause}", {"cause": cause, "below": below})


class Spec(BaseModel):
    """An immutable piece of the file that refuses keys it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)
    #: Fields whose entries are named without the field: `amplitude.rho.mass` has no `terms`.
    transparent: ClassVar[tuple[str, ...]] = ("terms", "components", "parameters")
    #: The keys whose values are results of a special kind.
    kinds: ClassVar[dict[str, ResultKind]] = {}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            keys = _fields(cls)
            for key in given:
                if key not in keys:
                    raise invalid(f"unknown key '{key}'.{suggestion(str(key), keys)}", key)
        return given

    def entries(self) -> Iterator[tuple[str, Any]]:
        """Yield each key that holds something, as the file spells it, with its value."""
        for key, name in _fields(type(self)).items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, dict | list) or value):
                yield key, value


@cache
def _fields(kind: type[Spec]) -> dict[str, str]:
    """Return the name of each field of a spec, by its key in the file."""
    return {field.alias or name: name for name, field in kind.model_fields.items()}


def written(piece: Any) -> Any:
    """Convert a spec or a value back to plain mappings, lists and scalars, defaults included."""
    if isinstance(piece, Spec):
        return {key: written(value) for key, value in piece.entries()}
    if isinstance(piece, Value | Expression):
        return piece.written
    if isinstance(piece, Mapping):
        return {key: written(value) for key, value in piece.items()}
    return [written(item) for item in piece] if isinstance(piece, list | tuple) else piece


class Slot(NamedTuple):
    """A value of the file, and where it stands."""

    place: Place
    value: Value
    kind: ResultKind = ResultKind.VALUE

    def label(self, name: str) -> str:
        """Return the value's label in a table of errors: a parameter's name, or else its path."""
        return (
            name
            if self.place[0] in ("parameters", "tables", "measurements")
            else dotted(self.place)
        )


def slots(
    piece: Any, name: str, place: Place, kind: ResultKind = ResultKind.VALUE
) -> Iterator[tuple[str, Slot]]:
    """Yield every value in `piece`, under the name that expressions and results give it."""
    if isinstance(piece, Value):
        yield name, Slot(place, piece, kind)
    elif isinstance(piece, Spec):
        for key, value in piece.entries():
            inner = name if key in piece.transparent else joined(name, key)
            yield from slots(value, inner, (*place, key), piece.kinds.get(key, ResultKind.VALUE))
    elif isinstance(piece, dict | list):
        for label, value in piece.items() if isinstance(piece, dict) else enumerate(piece, 1):
            yield from slots(value, joined(name, label), (*place, label), declared_kind(str(label)))


def joined(*parts: str | int) -> str:
    """Return a dotted name made of these pieces, without the empty ones."""
    return ".".join(str(part) for part in parts if part != "")


def reader(read: Callable[[Any], Any], schema: dict[str, Any]) -> tuple[Any, Any]:
    """Return the annotations of a field that `read` parses. `read` may raise InputError."""

    def validate(given: Any) -> Any:
        try:
            return read(given)
        except InputError as error:
            raise invalid(error.cause) from None

    return PlainValidator(validate), WithJsonSchema(schema)


def tag_of(key: str, kind: type[Spec]) -> str:
    """Return the literal value that this spec has for `key`."""
    return get_args(kind.model_fields[key].annotation)[0]


def by_tag(key: str, union: Any) -> dict[str, type[Spec]]:
    """Return the members of a union of specs, by the literal value of their `key`."""
    return {tag_of(key, kind): kind for kind in get_args(union)}


def chosen_by(
    key: str, union: Any, default: str = "", whole: Callable[[], Any] | None = None
) -> GetPydanticSchema:
    """Return an annotation that validates a mapping as the union's member that its `key` names.

    Only the members that a file uses get their validators built. The validation's context may hold
    more members, as a list under the same key. `whole` returns a larger union, with members that
    are slow to import. It is called only if the mapping names none of the others.
    """
    built_in = by_tag(key, union)

    def validate(given: Any, info: ValidationInfo) -> Spec:
        kinds = built_in | {tag_of(key, kind): kind for kind in (info.context or {}).get(key, ())}
        if not isinstance(given, dict):
            raise invalid("expected a mapping of keys to values.")
        if whole and str(given.get(key)) not in kinds:
            kinds = by_tag(key, whole()) | kinds
        if key not in given and not default:
            for near in difflib.get_close_matches(key, map(str, given), n=1):
                raise invalid(f"unknown key '{near}'. Did you mean '{key}'?", near)
            raise invalid(f"'{key}' is missing.{suggestion('', kinds)}")
        kind = given.get(key, default)
        if not isinstance(kind, str) or kind not in kinds:
            raise invalid(f"unknown {key} '{kind}'.{suggestion(str(kind), kinds)}", key)
        return kinds[kind].model_validate(given)

    return GetPydanticSchema(
        lambda *_: core_schema.with_info_plain_validator_function(validate),
        lambda _, handler: handler(TypeAdapter(whole() if whole else union).core_schema),
    )


def _setting(given: Any) -> Value:
    value = read_value(given)
    if isinstance(value, Floating):
        raise InputError("this number cannot float. Write a number or an expression.")
    return value


def _name(text: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", text) or text in ("and", "or", "not"):
        raise invalid(
            f"'{text}' cannot be a name, as expressions must be able to use it. Take letters, "
            "digits and '_', and do not start with a digit."
        )
    return text


def _intervals(given: Any) -> Any:
    nested = isinstance(given, list) and bool(given) and isinstance(given[0], list)
    pairs = given if nested else [given]
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise invalid("a range is [low, high], or a list of such pairs.")
    return pairs


SCALAR: dict[str, Any] = {"type": ["number", "string"]}
_FLOATING = {
    "type": "object",
    "properties": dict.fromkeys(("start", "min", "max", "constraint", "stat"), SCALAR)
    | {"distribution": {"enum": list(DISTRIBUTIONS)}},
    "additionalProperties": False,
    "anyOf": [{"required": [key]} for key in ("start", "constraint", "stat")],
}
_STATISTICAL = {**_FLOATING, "properties": {"stat": SCALAR}, "anyOf": [{"required": ["stat"]}]}

Name = Annotated[str, AfterValidator(_name)]
Formulated = Annotated[Expression, *reader(Expression.read, SCALAR)]
#: One expression, or a list of them.
Formulas = Annotated[
    list[Formulated],
    BeforeValidator(
        lambda given: given if isinstance(given, list) else [given],
        json_schema_input_type=str | list[str],
    ),
]
#: A value in any form: a number, an expression, an input, or floating with or without a constraint.
Adjustable = Annotated[Value, *reader(read_value, {"anyOf": [SCALAR, _FLOATING]})]
#: A number that sets up the calculation, and so cannot float.
Setting = Annotated[Value, *reader(_setting, {"anyOf": [SCALAR, _STATISTICAL]})]
Intervals = Annotated[
    list[list[Setting]],
    BeforeValidator(_intervals, json_schema_input_type=list[Setting] | list[list[Setting]]),
]
#: One string, or a list of them.
Strings = Annotated[
    list[str],
    BeforeValidator(
        lambda given: given if isinstance(given, list) else [given],
        json_schema_input_type=str | list[str],
    ),
]


def one_or_each(kind: Any) -> Any:
    """Return the annotations of a field with one value, or a list with one for each variable."""
    single, several = TypeAdapter(kind), TypeAdapter(list[kind])

    def validate(given: Any) -> Any:
        return (several if isinstance(given, list) else single).validate_python(given)

    schema = {"anyOf": [single.json_schema(), several.json_schema()]}
    return PlainValidator(validate), WithJsonSchema(schema)


Adjustables = Annotated[Value | list[Value], *one_or_each(Adjustable)]
Settings = Annotated[Value | list[Value], *one_or_each(Setting)]
Bounds = Annotated[list[Setting], Field(min_length=2, max_length=2)]
