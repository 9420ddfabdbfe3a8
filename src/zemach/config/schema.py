"""The JSON Schema of the analysis file, for editors and for the manual."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from zemach.config.analysis import AnalysisSpec
from zemach.parameters.specs import Spec
from zemach.reconstruction.detector import DetectorSpec


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of the analysis file, with the descriptions of its keys."""
    schema = AnalysisSpec.model_json_schema(schema_generator=_Described)
    # A preset fills in the keys of a detector, so none is required.
    definitions, detector = (
        schema["$defs"],
        DetectorSpec.model_json_schema(schema_generator=_Described),
    )
    definitions["DetectorSpec"] = {key: each for key, each in detector.items() if key != "required"}
    options = [{"type": "string"}, {"$ref": "#/$defs/DetectorSpec"}]
    definitions["EventsSpec"]["properties"]["detector"]["anyOf"] = options
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_without_nulls(schema)}


class _Described(GenerateJsonSchema):
    """A schema generator that describes each key by the string below it in its spec.

    pydantic can read those strings itself, but does so on import, which would slow every run.
    """

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found, spec = super().model_schema(schema), schema["cls"]
        texts: dict[str, str] = {}
        for base in (base for base in reversed(spec.__mro__) if issubclass(base, Spec)):
            texts |= _descriptions(base)
        for name, field in spec.model_fields.items():
            if texts.get(name):
                found["properties"][field.alias or name]["description"] = texts[name]
        return found


@cache
def _descriptions(spec: type) -> dict[str, str]:
    """Return the string below each field of a class, read from its source; empty if it has none."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(spec))).body
    found = {}
    for line, below in pairwise([*getattr(definition, "body", ()), None]):
        match line, below:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(id=name)), _:
                found[name] = ""
    return found


def _without_nulls(schema: Any) -> Any:
    """Return the schema without its nulls, because a key may be left out but never be null."""
    if isinstance(schema, list):
        return [_without_nulls(item) for item in schema if item != {"type": "null"}]
    if isinstance(schema, dict):
        return {key: _without_nulls(value) for key, value in schema.items() if value is not None}
    return schema
