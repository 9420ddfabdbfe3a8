"""Parses text into expression trees. Nothing that a user writes is ever passed to `eval`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, NoReturn

from zemach.core.elements import Element
from zemach.core.errors import InputError, suggestion
from zemach.core.integers import EXACT
from zemach.expressions.functions import ALIASES, FUNCTIONS


class Node(NamedTuple):
    """A node of an expression tree.

    `op` is "number", "name", an operator or a function. `leaf` holds the number or the name.
    """

    op: str
    args: tuple[Node, ...] = ()
    leaf: float | str = 0.0

    def walk(self) -> Iterator[Node]:
        """Yield this node and all nodes below it, each before its arguments."""
        yield self
        for arg in self.args:
            yield from arg.walk()

    @property
    def names(self) -> tuple[str, ...]:
        """The names that the tree uses, each once, in the order in which they appear."""
        found, waiting = dict[str, None](), [self]
        while waiting:
            op, args, leaf = waiting.pop()
            if args:
                waiting += args[::-1]
            elif op == "name":
                found[str(leaf)] = None
        return tuple(found)

    def rewritten(self, rule: Callable[[Node], Node | None]) -> Node:
        """Return the tree with each outermost subtree replaced for which `rule` gives a node."""
        if (found := rule(self)) or not self.args:
            return found or self
        return Node(self.op, tuple([arg.rewritten(rule) for arg in self.args]), self.leaf)

    def substituted(self, meanings: dict[str, Node]) -> Node:
        """Return the tree with these names replaced by their trees. Refuse it if too large."""
        if not meanings:
            return self.bounded()
        whole = self.rewritten(lambda n: meanings.get(str(n.leaf)) if n.op == "name" else None)
        return whole.bounded()

    def bounded(self) -> Node:
        """Return the tree, or refuse it if it is too large or too deep to walk.

        Shared subtrees multiply when they are written out, so they count once for each use.
        """
        level, size = [self], 0
        for _ in range(2 * _DEEPEST):
            size += len(level)
            if size > _MOST_NODES or not (level := [a for node in level for a in node.args]):
                break
        if level:
            raise InputError(
                f"with all that it refers to written out, this has more than {_MOST_NODES:,} terms "
                f"or {2 * _DEEPEST} levels. Simplify it, or store a part as a column of the file."
            )
        return self


def number(value: float) -> Node:
    """Return the node for a literal number."""
    return Node("number", leaf=float(value))


def name(text: str) -> Node:
    """Return the node that refers to a name, such as that of a column or a parameter."""
    return Node("name", leaf=text)


def apply(op: str, *args: Node) -> Node:
    """Return the node that applies an operator or a function to these arguments."""
    return Node(op, args)


def chained(op: str, nodes: Sequence[Node]) -> Node:
    """Join the nodes by a binary operator. The tree is balanced, so a long list is not deep."""
    half = len(nodes) // 2
    return apply(op, chained(op, nodes[:half]), chained(op, nodes[half:])) if half else nodes[0]


COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"or": 1, "and": 2, "+": 5, "-": 5, "*": 6, "/": 6, "//": 6, "%": 6, "**": 8}
_BINDING |= dict.fromkeys(COMPARISONS, 4)
_SPELLINGS = {"&&": "and", "||": "or"}
_TRUTH = {"true": 1.0, "True": 1.0, "kTRUE": 1.0, "false": 0.0, "False": 0.0, "kFALSE": 0.0}
_PASTED = str.maketrans({"−": "-", "–": "-", "×": "*", "≤": "<=", "≥": ">=", "±": "+-"})
_DEEPEST, _MOST_NODES, _MOST_CHARACTERS = 150, 50_000, 20_000
_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>[^\W\d]\w*(?:(?:\.|::)\w+)*)
    | `(?P<quoted>[^`]+)`
    | (?P<symbol>\+-|\+/-|\*\*|//|&&|\|\||[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_UNCERTAINTY = "'+-' stands only as a whole value: 'A +- B' or '(A +- B) * UNIT'."
_HINTS = {
    "^": "'^' is a power to ROOT but not to Python. Write '**'.",
    "&": "write 'and' (or '&&') in place of '&'.",
    "|": "write 'or' (or '||') in place of '|', and abs(x) for |x|.",
    "~": "write 'not' in place of '~'.",
    "=": "write '==' to compare.",
    "?": "write where(condition, a, b) in place of 'condition ? a : b'.",
    "if": "write where(condition, a, b) in place of 'a if condition else b'.",
    "[": "an index stands right after the name of an array, as in 'B_DTF_M[0]'.",
    ".": "an index comes last, as in 'tracks.pt[0]'. A length is written 'length(tracks.pt)'.",
    "@": "write 'length(x)' for the size of an array.",
    "$": "write 'length(x)' for the size of an array. ROOT's other $ functions are not known.",
    ",": "a comma stands only between a function's arguments. The decimal mark is a point.",
    "+-": _UNCERTAINTY,
    "+/-": _UNCERTAINTY,
}


def plain(text: str) -> str:
    """Replace the symbols that come with text pasted from a paper, such as ±, by typed ones."""
    return text.translate(_PASTED)


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """Return the tree of an expression. Refuse text that cannot be read, or that is too long."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(
            f"an expression may have {_MOST_CHARACTERS:,} characters, and this has {len(text):,}. "
            "Give names to its parts."
        )
    return _Parser(text).whole().bounded()


class _Parser:
    """A parser for one expression, which works by precedence climbing."""

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self.tokens: list[tuple[str, str]] = []
        for match in _TOKEN.finditer(plain(text)):
            kind = str(match.lastgroup)
            word = _SPELLINGS.get(match[kind], match[kind])
            keyword = kind == "name" and word in ("and", "or", "not")
            self.tokens.append(("symbol" if keyword else kind, word))
        self.tokens.append(("end", ""))
        self.position = self.depth = 0

    def refuse(self, cause: str) -> NoReturn:
        shown = self.text if len(self.text) < 300 else f"{self.text[:200]}..."
        raise InputError(f"cannot read '{shown}': {cause}")

    def unexpected(self) -> NoReturn:
        kind, word = self.tokens[self.position]
        if kind == "end":
            if self.text.count("(") > self.text.count(")"):
                self.refuse(
                    "a '(' is not closed. Inside {...} or [...], put an expression with a comma "
                    "in quotes."
                )
            self.refuse("it ends too early.")
        missing = " Is an operator such as '*' missing before it?" if kind != "symbol" else ""
        self.refuse(_HINTS.get(word, f"unexpected '{word}'.{missing}"))

    def symbol(self) -> str:
        kind, word = self.tokens[self.position]
        return word if kind == "symbol" else ""

    def skip(self, symbol: str) -> bool:
        found = self.symbol() == symbol
        self.position += found
        return found

    def whole(self) -> Node:
        node = self.expression(0)
        if self.tokens[self.position][0] != "end":
            self.unexpected()
        return node

    def expression(self, least: int) -> Node:
        """Read an expression, as far as its operators bind more tightly than `least`."""
        outer, compared = self.depth, None
        self.descend()
        left = self.operand()
        while _BINDING.get(op := self.symbol(), 0) > least:
            self.position += 1
            self.descend()
            right = self.expression(6 if op == "**" else _BINDING[op])
            if op in COMPARISONS and compared is not None:
                left = apply("and", left, apply(op, compared, right))
            else:
                left = apply(op, left, right)
            compared = right if op in COMPARISONS else None
        self.depth = outer
        return left

    def descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.refuse(f"it has over {_DEEPEST} operations in a row or nested. Name its parts.")

    def operand(self) -> Node:
        # ROOT's '!' binds as tightly as a sign does; Python's 'not' takes a whole comparison.
        for symbol, op, binding in (("not", "not", 3), ("!", "not", 7), ("-", "negative", 7)):
            if self.skip(symbol):
                return apply(op, self.expression(binding))
        if self.skip("+"):
            return self.expression(7)
        if self.skip("("):
            return self.closed(self.expression(0))
        kind, word = self.tokens[self.position]
        if kind in ("symbol", "end"):
            self.unexpected()
        self.position += 1
        if kind == "number":
            # An event number may have more digits than a float keeps.
            long = word.isdecimal() and len(word) <= 20 and int(word) >= EXACT
            return Node("number", leaf=int(word)) if long else number(float(word))
        if kind == "name" and self.skip("("):
            return self.call(word)
        return number(_TRUTH[word]) if kind == "name" and word in _TRUTH else self.indexed(word)

    def indexed(self, word: str) -> Node:
        """Read any indices after a name. An element of an array counts as a column of its own."""
        indices = []
        while self.skip("["):
            index, after = (
                self.tokens[min(self.position + i, len(self.tokens) - 1)] for i in (0, 1)
            )
            if not re.fullmatch("[0-9]{1,9}", index[1]) or after != ("symbol", "]"):
                self.refuse("an index is a whole number, counted from 0, as in 'B_DTF_M[0]'.")
            self.position += 2
            indices.append(int(index[1]))
        return name(Element(word, tuple(indices)).name)

    def closed(self, node: Node) -> Node:
        """Read the ')' that must follow the node, and return the node."""
        if not self.skip(")"):
            self.unexpected()
        return node

    def call(self, word: str) -> Node:
        if word == "length":
            array = self.closed(self.expression(0))
            if array.op != "name" or Element.named(str(array.leaf)).length:
                self.refuse("length() takes the name of an array.")
            return name(Element(str(array.leaf), length=True).name)
        function = ALIASES.get(word, word)
        if function not in FUNCTIONS:
            hint = suggestion(word, [*FUNCTIONS, *ALIASES, "length"])
            self.refuse(f"there is no function '{word}'.{hint}")
        args = [] if self.symbol() == ")" else [self.expression(0)]
        while self.skip(","):
            args.append(self.expression(0))
        node = self.closed(apply(function, *args))
        if function in ("min", "max") and len(args) > 2:
            node = chained(function, args)
        elif len(args) != (wanted := len(FUNCTIONS[function].takes)):
            self.refuse(f"{word}() takes {wanted} argument{'s' * (wanted != 1)}, not {len(args)}.")
        return node
