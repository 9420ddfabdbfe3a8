"""Particles' names in Unicode, and any text in LaTeX. A user's text never becomes markup."""

import re
import unicodedata

_GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθκλμνξπρστφχψω"
}
_GREEK |= {n.title(): x.upper() for n, x in _GREEK.items() if x.upper() in "ΓΔΘΛΞΠΣΦΨΩ"} | {
    "Upsilon": "Υ"
}
_DIGITS, _LOW, _HIGH = "0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
LOWERED, RAISED = str.maketrans(_DIGITS + "sS", _LOW + "ₛₛ"), str.maketrans(_DIGITS, _HIGH)
#: The characters beyond ASCII that typesetting can put into a text, except the combining bar.
SYMBOLS = "".join(_GREEK.values()) + _LOW + _HIGH + "ₛ′→−×"
_PARTICLE = re.compile(
    r"""(?<![\w.'/])(?P<base>pi|rho|eta|omega|phi|psi|chi|Upsilon|sigma|kappa|[KDBfa])
    (?:\((?P<low>c?[0-4]|[sS])\))?(?P<marks>['*]*)(?P<mass>\(\d{3,4}\)|\(\dS\))?(?P<bar>~)?
    (?P<charge>[-+0])?(?![\w-]|\.\w)""",
    re.VERBOSE,
)


def typeset(text: str) -> str:
    """Return the text with particles in Unicode: 'D+ -> rho(770)+ pi0' as 'D⁺ → ρ(770)⁺π⁰'.

    A word with no charge and no mass is left as it is.
    """

    def particle(match: re.Match[str]) -> str:
        if not (match["charge"] or match["mass"]):
            return match[0]
        name = _GREEK.get(match["base"], match["base"]) + "\u0304" * bool(match["bar"])
        name += (match["low"] or "").translate(LOWERED) + match["marks"].replace("'", "′")
        return f"\0{name}{match['mass'] or ''}{(match['charge'] or '').translate(RAISED)}\1"

    marked = _PARTICLE.sub(particle, re.sub("[\0\1]", "", text))
    return re.sub("\1 \0|[\0\1]", "", marked).replace(" -> ", " → ")


def number(text: str) -> str:
    """Return a cell from `rounded` with real minus signs and powers of ten. Words are kept."""
    if not is_number(text):
        return text
    text = re.sub(
        r"e([-+]?)0*(\d+)", lambda m: f" × 10{(m[1].strip('+') + m[2]).translate(RAISED)}", text
    )
    return text.replace("-", "−")


def is_number(text: str) -> bool:
    """Tell whether a cell is a number, with or without errors, or a range "A to B" of two."""
    pattern = r"[-+−(]*\d[-+−±\d.,e() %]*(?:(?<=\()\w+\)[-+−±\d.e() ]*)*"
    return all(re.fullmatch(pattern, end) for end in text.split(" to ", 1))


_SPECIAL = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "`": "'"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "…": r"\ldots{}", "\u0304": "bar"},
}
_MATHS = {
    **{letter: f"\\{name}" for name, letter in _GREEK.items()},
    **{"±": r"{}\pm{}", "−": "-", "×": r"\times", "→": r"\to", "°": r"^\circ", "′": "'"},
    **{"ₛ": "_s", "≥": r"\ge", "≤": r"\le", "√": r"\surd"},
}
_ACCENTS = {"\u0301": "'", "\u0300": "`", "\u0308": '"', "\u0302": "^", "\u0303": "~"}


def latex(text: str) -> str:
    """Return the text as LaTeX in plain ASCII, which every TeX program takes.

    A character that has no known LaTeX command becomes '?'.
    """

    def piece(match: re.Match[str]) -> str:
        word = match[0]
        for marks, place in ((_HIGH, "^"), (_LOW, "_")):
            if word[0] in marks:
                digits = word.translate(str.maketrans(marks, _DIGITS))
                return f"\\ensuremath{{{{}}{place}{{{digits}}}}}"
        if word in _MATHS:
            return f"\\ensuremath{{{_MATHS[word]}}}"
        letter, *accents = list(unicodedata.normalize("NFD", word))
        if accents and letter.isascii() and accents[0] in _ACCENTS:
            return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
        return _SPECIAL.get(word) or (word if word.isascii() and word.isprintable() else "?")

    text = re.sub(r" ?± ?", "±", " ".join(text.split()))
    return re.sub(f"[{_HIGH}]+|[{_LOW}]+|.", piece, text)
