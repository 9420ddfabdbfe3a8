"""Converts YAML to plain data with line numbers, and plain data back to YAML.

The data are built here from the parser's events, so that tags, repeated keys and other ways in
which YAML changes a meaning quietly can be refused.
"""

import copy
import io
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from zemach.core.errors import InputError, Place

_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]{3})*")
_REAL = re.compile(r"[-+]?([0-9]+(_[0-9]{3})*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_MOST_VALUES = 200_000  # nested aliases can expand to a huge number of values
DEEPEST = 40
_HINTS = {
    "\\t": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Check the indentation, and quote text that has ': ' in it.",
    "expected ',' or": "Check the brackets, and quote an expression that has brackets of its own.",
    "<block end>": "Check the indentation.",
    "alias": "Quote text that starts with '*'.",
    "anchor": "Quote text that starts with '&'.",
    "tag": "Quote an expression that starts with '!', or write 'not'.",
}


def load(text: str, source: str) -> tuple[Any, dict[Place, int]]:
    """Return the data of a YAML text, and the line number of each place in them.

    `source` names the text in messages.
    """
    # Spaces that a word processor or a web page left would become part of a key.
    text = re.sub("[\u00a0\u202f\u2009]", " ", re.sub("[\u200b\ufeff\x1a]", "", text))
    try:
        builder = _Builder(YAML(typ="safe", pure=True).parse(text), source)
        return builder.document(), builder.lines
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        whole = f"{getattr(error, 'context', '')} {problem}"
        hint = next((f" {hint}" for sign, hint in _HINTS.items() if sign in whole), "")
        origin = f"{source}:{mark.line + 1}" if mark else source
        raise InputError(f"this is not valid YAML: {problem}.{hint}", origin=origin) from None
    except (OverflowError, ValueError, AssertionError):  # the parser does not wrap these
        raise InputError(
            "this is not valid YAML. Check its '%' lines, and any '\\' within double quotes.",
            origin=source,
        ) from None


class _Builder:
    """A reader of the YAML parser's events, which builds plain data and notes each place's line."""

    def __init__(self, stream: Iterator[Any], source: str) -> None:
        self.stream, self.source = stream, source
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def refuse(self, cause: str, event: Any, place: Place = ()) -> NoReturn:
        raise InputError(cause, place, f"{self.source}:{event.start_mark.line + 1}")

    def document(self) -> Any:
        found = None
        for event in self.stream:
            if isinstance(event, events.DocumentStartEvent):
                value = self.value(next(self.stream), ())
                if found is not None and value is not None:
                    self.refuse("a second document starts here. Remove the '---'.", event)
                found = value if found is None else found
        return found

    def value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, event.start_mark.line + 1)
        before = self.count
        self.count += 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                self.refuse(f"no '&{event.anchor}' is complete before this alias.", event, place)
            value, size = self.anchors[event.anchor]
            self.count += size
            if self.count > _MOST_VALUES:
                self.refuse(f"the aliases expand to over {_MOST_VALUES:,} values.", event, place)
            self.refuse_depth(len(place) + _depth(value), event)
            return copy.deepcopy(value)
        self.refuse_depth(len(place), event)
        self.refuse_tag(event, place)
        if isinstance(event, events.MappingStartEvent):
            value = self.mapping(place)
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.stream), events.SequenceEndEvent):
                value.append(self.value(item, (*place, len(value) + 1)))
        else:
            value = self.text(event) if event.style else _scalar(event.value)
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def text(self, event: Any) -> str:
        if re.search("[\0\ud800-\udfff]", event.value):
            self.refuse("an escape here gives no character. Use single quotes.", event)
        return event.value

    def refuse_depth(self, depth: int, event: Any) -> None:
        if depth > DEEPEST:
            self.refuse(f"this is nested more than {DEEPEST} deep.", event)

    def refuse_tag(self, event: Any, place: Place) -> None:
        if event.tag is not None:
            self.refuse(
                "to YAML an unquoted '!' starts a tag, which would vanish from the expression. "
                "Put the expression in quotes, or write 'not'.",
                event,
                place,
            )

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self.stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                self.refuse("a key must be plain text.", event, place)
            self.refuse_tag(event, place)
            key = self.text(event)
            if key in own:
                first = self.lines[(*place, key)]
                self.refuse(f"'{key}' is given twice; first on line {first}.", event, place)
            self.lines[(*place, key)] = event.start_mark.line + 1
            value = self.value(next(self.stream), (*place, key))
            if key != "<<":
                own[key] = value
                continue
            for each in value if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    self.refuse("'<<' merges mappings only.", event, place)
                merged |= {k: v for k, v in each.items() if k not in merged}
        return merged | own


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    signed = text.replace("−", "-")
    if _INTEGER.fullmatch(signed) and len(text) < 30:
        return int(signed)
    return float(signed) if _REAL.fullmatch(signed) else text


def dump(data: Any) -> str:
    """Return plain data as YAML text, with the keys in their order and without aliases."""
    writer, stream = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width, writer.allow_unicode = None, 100, True
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.representer.ignore_aliases = lambda *_: True
    writer.dump(data, stream)
    return stream.getvalue()
