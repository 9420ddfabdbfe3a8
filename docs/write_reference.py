"""Writes reference.md and python.md from the package. With --check, it only compares them."""

import dataclasses
import inspect
import json
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import TypeAdapter

import zemach
from zemach.config.schema import json_schema
from zemach.parameters.specs import Adjustable, Intervals, Setting

Schema: TypeAlias = dict[str, Any]

_INTRODUCTION = """\
# Keys of the file

This page lists every section and every key of an [analysis file](analysis-file.md). It is made from
the schema that `zemach schema` prints. The page of each topic says which keys go together, and
[Terms](terms.md) defines the special words. A word in capitals, as in `FIT.MODEL`, stands for a
name from your file.

| type | means |
|---|---|
| value | Any [form of value](analysis-file.md#values), so it can float. |
| fixed value | A value that cannot float. |
| expression | A number or an [expression](analysis-file.md#expressions). |
| range | A pair `[low, high]`, or a list of such pairs. |
| mapping of X | Names of your choice, each with an X. |
| list of 2 × X | A list of exactly two items, each of which is an X. |

In the formula of a [shape](models.md#shapes), x is the variable in `of`, and the normalisation is
left out. In the formula of a [lineshape](lineshapes.md), s is the squared mass of the pair of
daughters, in GeV². The *bachelor* is the third daughter. [Conventions](conventions.md#momenta)
defines the other symbols.
"""
_FORMS = {
    "value": TypeAdapter(Adjustable).json_schema(),
    "fixed value": TypeAdapter(Setting).json_schema(),
    "range": TypeAdapter(Intervals).json_schema(),
    "expression": {"type": ["number", "string"]},
}
_WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false"}
_LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
#: The keys that choose among the members of a union, and what a member is called.
_TAGS = {"type": "model", "lineshape": "term"}

#: The titles of some parts, in the words of terms.md.
_TITLES = {
    "plot": "figure",
    "limit": "upper limit",
    "limit scan": "scan of an upper limit",
    "solution": "constants of a K-matrix",
    "stage": "simulated decay",
    "mask": "blinding of a result",
    "budget": "table of systematic errors",
}
_GENERATED = "<!-- docs/write_reference.py makes this page from the source. Do not edit it. -->\n\n"


def _prose(text: str) -> str:
    """On one line, and with nothing outside backquotes that Markdown would take for markup."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([|*\[\]])", r"\\\1", p).replace("<", "&lt;") for p in parts[::2]]
    return "`".join(parts)


def _heading(level: int, text: str, anchor: str) -> str:
    """With an anchor that both the repository's viewer and the site understand."""
    return f'\n<a id="{anchor}"></a>\n\n{"#" * level} {text}\n'


def _as_written(default: Any) -> str:
    """The schema may have a value in its parsed form."""
    if isinstance(default, list):
        return f"[{', '.join(map(_as_written, default))}]"
    if isinstance(default, dict) and "written" in default:
        return _as_written(default["written"])
    if isinstance(default, dict):
        return "{" + ", ".join(f"{k}: {_as_written(v)}" for k, v in default.items()) + "}"
    return default if isinstance(default, str) else json.dumps(default)


class _Reference:
    def __init__(self) -> None:
        self.schema = json_schema()
        self.definitions: dict[str, Schema] = self.schema["$defs"]
        #: Definitions that a table has linked to, and those of them that have yet to be written.
        self.linked: set[str] = set()
        self.waiting: list[str] = []

    def tag(self, name: str) -> tuple[str, str] | None:
        keys = self.definitions[name]["properties"]
        return next(((t, keys[t]["const"]) for t in _TAGS if "const" in keys.get(t, {})), None)

    def title(self, name: str) -> str:
        words = re.findall("[A-Z][a-z]*", self.definitions[name]["title"].removesuffix("Spec"))
        return _TITLES.get(title := " ".join(words).lower(), title)

    def link(self, name: str) -> str:
        if tag := self.tag(name):
            return f"[{_TAGS[tag[0]]}](#any-{_TAGS[tag[0]]})"
        if name not in self.linked:
            self.linked.add(name)
            self.waiting.append(name)
        return f"[{self.title(name)}](#keys-{name.lower()})"

    def kind(self, schema: Schema) -> str:
        for word, form in _FORMS.items():
            if form.items() <= schema.items():
                return word
        if "$ref" in schema:
            return self.link(schema["$ref"].rpartition("/")[2])
        if "anyOf" in schema:
            options = schema["anyOf"]
            for word in ("value", "fixed value"):  # a union takes in the options of its members
                if all(option in options for option in _FORMS[word]["anyOf"]):
                    rest = [option for option in options if option not in _FORMS[word]["anyOf"]]
                    options = [_FORMS[word], *rest]
            return " or ".join(dict.fromkeys(map(self.kind, options)))
        if "enum" in schema or "const" in schema:
            return " or ".join(f"`{each}`" for each in schema.get("enum") or [schema["const"]])
        if schema.get("type") == "array":
            size = schema.get("minItems")
            count = f"{size} × " if size and size == schema.get("maxItems") else ""
            return f"list of {count}{self.inner(schema.get('items'))}"
        if schema.get("type") == "object":
            values = schema.get("additionalProperties")
            return f"mapping of {self.inner(values)}" if isinstance(values, dict) else "mapping"
        limits = ", ".join(f"{sign} {schema[k]}" for k, sign in _LIMITS.items() if k in schema)
        word = str(schema.get("type", "anything"))
        return f"{_WORDS.get(word, word)} {limits}".strip()

    def inner(self, schema: Schema | None) -> str:
        kind = self.kind(schema or {})
        return f"({kind})" if " or " in kind else kind

    def table(self, definition: Schema, without: set[str]) -> Iterator[str]:
        yield _prose(definition.get("description", "")) + "\n"
        keys = {k: v for k, v in definition["properties"].items() if k not in without}
        if keys:
            yield "| key | type | default | meaning |\n|---|---|---|---|"
        for key, schema in keys.items():
            default = "required" if key in definition.get("required", ()) else ""
            if (given := schema.get("default")) not in (None, "", [], {}):
                default = f"`{_as_written(given)}`"
            meaning = _prose(schema.get("description", ""))
            yield f"| `{key}` | {self.kind(schema)} | {default} | {meaning} |"
        yield ""

    def parts(self) -> Iterator[str]:
        """The definitions that are waiting, each followed by those that it brings in."""
        waiting, self.waiting = self.waiting, []
        for name in waiting:
            yield _heading(
                3, (title := self.title(name))[0].upper() + title[1:], f"keys-{name.lower()}"
            )
            yield from self.table(self.definitions[name], set())
            yield from self.parts()

    def union(self, tag: str) -> Iterator[str]:
        members = {
            found[1]: definition
            for name, definition in self.definitions.items()
            if (found := self.tag(name)) and found[0] == tag
        }
        first, *others = (definition["properties"] for definition in members.values())
        shared = {k: v for k, v in first.items() if all(o.get(k) == v for o in others)}
        links = ", ".join(f"[`{kind}`](#{tag}-{kind})" for kind in sorted(members))
        yield _heading(2, f"{_TAGS[tag].capitalize()}s", f"any-{_TAGS[tag]}")
        yield f"`{tag}` is one of {links}." + " All take these keys." * bool(shared)
        yield from self.table({"properties": shared}, set())
        for kind in sorted(members):
            yield f"### `{tag}: {kind}`\n"
            yield from self.table(members[kind], {tag, *shared})
            yield from self.parts()

    def lines(self) -> Iterator[str]:
        yield _INTRODUCTION
        yield "## Sections"
        yield from self.table(self.schema | {"description": ""}, set())
        own, self.waiting = self.waiting, []
        for section, schema in self.schema["properties"].items():
            for name in (name for name in own if f'/{name}"' in json.dumps(schema)):
                yield _heading(2, f"`{section}`", f"keys-{name.lower()}")
                yield from self.table(self.definitions[name], set())
                yield from self.parts()
        for tag in _TAGS:
            yield from self.union(tag)


def file_reference() -> str:
    return "\n".join(_Reference().lines())


def _signature(name: str, function: Any) -> str:
    """Annotations are shown as the source has them."""
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    signature = signature.replace(parameters=parameters)
    if inspect.isclass(function):
        signature = signature.replace(return_annotation=signature.empty)
    text = name + re.sub(r"(: |-> )(['\"])(.*?)\2", r"\1\3", str(signature)).replace("~", "")
    if len(text) > 88:
        start, _, rest = text.partition("(")
        inside, _, end = rest.rpartition(")")
        each = re.split(r", (?![^\[]*\])", inside)
        text = f"{start}(\n" + "".join(f"    {one},\n" for one in each) + f"){end}"
    return f"```python\n{text}\n```\n"


def _described(thing: Any) -> str:
    return "".join(f"{_prose(each)}\n\n" for each in (thing.__doc__ or "").split("\n\n"))


def _attributes(kind: type) -> Iterator[str]:
    """The fields of a dataclass, and whatever has a `#:` comment."""
    pattern = r"#: (.+)\n\s*(?:self\.)?+([a-z]\w*)"
    notes = {name: text for text, name in re.findall(pattern, inspect.getsource(kind))}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    if names := dict.fromkeys([*(field.name for field in fields), *notes]):
        yield "| attribute | meaning |\n|---|---|"
        yield from (f"| `{name}` | {_prose(notes.get(name, ''))} |" for name in names)
        yield ""


def _members(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        if (is_property or callable(member)) and (name[0] != "_" or name == "__call__"):
            yield f"### `{kind.__name__}.{name}`\n"
            yield "A property.\n" if is_property else _signature(name, member)
            yield _described(member)


def python_reference() -> str:
    lines = [
        "# Reference of the Python interface\n",
        "These names are the whole interface. The sub-packages are private and may change. "
        "[Notebooks](notebooks.md) and [Running](running.md) show them in use.\n",
    ]
    public = {name: getattr(zemach, name) for name in zemach.__all__}
    for name in sorted(public, key=lambda n: (not inspect.isfunction(public[n]), n)):
        thing = public[name]
        lines.append(f"## `zemach.{name}`\n")
        if not callable(thing):
            lines.append(f"`{thing!r}`\n")
            continue
        # The other classes are made by zemach, not by its users.
        if not inspect.isclass(thing) or thing in (zemach.Analysis, zemach.Model):
            lines.append(_signature(f"zemach.{name}", thing))
        lines.append(_described(thing))
        if inspect.isclass(thing):
            bases = [each.__name__ for each in thing.__bases__ if each.__name__ in public]
            lines += [f"It has all that `{base}` has.\n" for base in bases]
            lines += [*_attributes(thing), *_members(thing)]
    return "\n".join(lines)


def main() -> None:
    for name, page in (("reference.md", file_reference()), ("python.md", python_reference())):
        path, text = Path(__file__).with_name(name), _GENERATED + re.sub(r"\n{3,}", "\n\n", page)
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{name} is out of date. Run: python docs/write_reference.py")


if __name__ == "__main__":
    main()
