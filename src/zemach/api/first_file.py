"""Writes a first analysis file for a data file, for `zemach init`."""

import json
import os
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from zemach.config.schema import json_schema
from zemach.core.arrays import Array
from zemach.core.elements import Element, has_column
from zemach.core.errors import InputError, suggestion
from zemach.core.version import FORMAT
from zemach.expressions.parsing import name as variable
from zemach.expressions.parsing import parse
from zemach.io import atomic, files
from zemach.io.base import EventFile
from zemach.io.locations import shown
from zemach.io.root import SeveralTablesError

SCHEMA = "zemach.schema.json"
_LISTED = 300  # the most columns that the file's comment names
_LOOKED_AT = 200_000  # the events from which the start values are taken
_LEAST = 50  # the fewest events for which a fit is written
#: A column's name that suggests a mass, such as m, B_M, D0_MM, Mbc or B_DTF_mass.
_MASS = re.compile(r"(^|[_.])(mm?|mbc|mes|(inv)?mass)$|^m(ass)?_|[a-z]Mass$", re.IGNORECASE)


def write(data: str, tree: str | None, column: str | None, out: Path) -> None:
    """Write an analysis file for a data file, and the schema beside it. Replace no analysis."""
    if out.exists():
        raise InputError(f"{shown(out)} is there already. Move it away, or name another: --out.")
    paths = files.find([data], [Path.cwd()])
    try:
        opened = [file for path in paths for file in files.open_files(path, tree)]
    except SeveralTablesError as error:
        raise InputError(f"{error.fact} Choose one with --tree: {error.options}.") from None
    first = opened[0]
    relative = data if "://" in data or data[:1] in "/~" else os.path.relpath(data, out.parent)
    lines = [
        f"# yaml-language-server: $schema={SCHEMA}",
        "# With the line above, an editor completes and checks the keys.",
        f"# To run this file:  zemach run {out.name}",
        f"zemach: {FORMAT}",
        "",
        *_listing(first),
        "samples:",
        "  data:",
        f"    file: {_quoted(relative)}",
        *([f"    tree: {_quoted(first.tree)}"] if first.tree else []),
        *_vectors(first),
    ]
    if column is not None and not has_column(first.names, column):
        raise InputError(f"no column '{column}' in {first.label}.{suggestion(column, first.names)}")
    lines += _fit(opened, column)
    schema = json.dumps(json_schema(), indent=1).encode()
    atomic.write_all({out: "\n".join([*lines, ""]).encode(), out.with_name(SCHEMA): schema})


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _usable(file: EventFile) -> list[str]:
    """Return the names of the file's numbers. Of an array, that is its first element."""
    return [
        Element(name, (0,) * (column.depth or 0)).name
        for name, column in file.columns.items()
        if column.has_numbers
    ]


def _in_expression(name: str) -> str:
    """Return a column's name as an expression writes it, in backticks if it needs them."""
    with suppress(InputError):
        if parse(name) == variable(name):
            return name
    element = Element.named(name)
    return element._replace(array=f"`{element.array}`").name


def _listing(file: EventFile) -> list[str]:
    names = _usable(file)
    text = ", ".join(map(_in_expression, names[:_LISTED])) + ", ..." * (len(names) > _LISTED)
    wrapped = textwrap.wrap(text, 94, break_long_words=False, break_on_hyphens=False)
    return ["# These are the columns. 'zemach inspect' shows their types and ranges."] + [
        f"#   {line}" for line in wrapped
    ]


def _vectors(file: EventFile) -> list[str]:
    """Return, as comments, a vector for each group of columns that looks like a momentum."""
    by_lower, found = (
        {n.lower(): n for n in _usable(file) if _in_expression(n) == n},
        dict[str, str](),
    )
    momenta = []
    for keys in (("px", "py", "pz"), ("pt", "eta", "phi")):
        for lower in by_lower:
            if match := re.fullmatch(rf"(.*){keys[0]}((\[0\])?)", lower):
                names = {key: by_lower.get(match[1] + key + match[2]) for key in keys}
                label = re.sub(r"\W", "_", match[1]).strip("_") + "_p4"
                if all(names.values()):
                    parts = ", ".join(f"{k}: {_quoted(str(n))}" for k, n in names.items())
                    found.setdefault(label.lstrip("_"), parts)
                    momenta.append(by_lower[lower])
    if not found:
        return []
    sizes = np.abs(_values([file], momenta[0]))
    unit = "MeV" if len(sizes) and np.median(sizes) > 100 else "GeV"
    return [
        "    # To make four-vectors, remove the '#' from the next lines. Correct each particle's",
        "    # name under 'mass', and check the unit, which is GeV or MeV.",
        "    # vectors:",
        *(f"    #   {n}: {{{keys}, mass: pi+, unit: {unit}}}" for n, keys in [*found.items()][:12]),
    ]


def _values(opened: Sequence[EventFile], column: str) -> Array:
    """Return the finite values of a column in the first events."""
    found = np.empty(0)
    for chunk in (chunk for file in opened for chunk in file.chunks([column])):
        found = np.append(found, chunk.columns[column][np.isfinite(chunk.columns[column])])
        if len(found) >= _LOOKED_AT:
            break
    return found


def _fit(opened: Sequence[EventFile], asked: str | None) -> list[str]:
    """Return the cuts, and a fit of a peak in the column that is asked for, or in a mass."""
    masses = [name for name in _usable(opened[0]) if _MASS.search(re.split(r"\s*[\[(]", name)[0])]
    cuts = "    # Cuts are applied in this order. Each is a name, and a condition on the columns."
    found = {name: _values(opened, name) for name in ([asked] if asked else masses[:20])}
    found = {name: x for name, x in found.items() if len(np.unique(x)) >= _LEAST}
    if not found:
        if asked:
            raise InputError(f"'{asked}' has fewer than {_LEAST} different values, too few to fit.")
        example = _in_expression(next(iter(_usable(opened[0])), "x"))
        return [
            *(cuts, "    # cuts:", f"    #   example: {_quoted(f'{example} > 0')}", ""),
            "# No column looks like a mass. For a first fit, run 'zemach init' with --column NAME.",
        ]
    column = max(found, key=lambda name: np.median(found[name]))  # The parent is the heaviest.
    values = found[column]
    low, high, peak, width = _peak(values)
    name, of, events = _quoted(column), _in_expression(column), len(values)
    models = ["  peak:", "    type: gaussian", f"    of: {_quoted(of)}"]
    models += [f"    mean: {{start: {peak}}}", f"    sigma: {{start: {width}}}"]
    components = {"signal": "peak"}
    # Simulated signal has nothing beside its peak: its tails are both thin and short.
    outer = np.mean(np.abs(values - (low + high) / 2) > 0.4 * (high - low))
    if outer > 0.03 or high - low > 6 * np.ptp(np.quantile(values, [0.25, 0.75])):
        models += ["  smooth:", "    type: exponential", f"    of: {_quoted(of)}"]
        models.append("    slope: {start: 0}")
        components["background"] = "smooth"
    start = events // len(components)
    return [
        *(cuts, "    cuts:", f"      has_value: {_quoted(f'isfinite({of})')}", ""),
        "# The column, the shapes, the range and the start values are guesses from the data: check",
        "# them. A value with 'start' floats, and a plain number is fixed.",
        *("models:", *models, ""),
        *("fits:", "  first:", "    data: data", f"    ranges: {{{name}: [{low}, {high}]}}"),
        "    components:",
        *(f"      {n}: {{model: {m}, yield: {{start: {start}}}}}" for n, m in components.items()),
    ]


def _peak(values: Array) -> list[float]:
    """Return a range with nearly all values, and the position and σ of the highest peak in it."""
    quarter, three_quarters = np.quantile(np.unique(values), [0.25, 0.75])
    # Files mark a failed fit by a value such as −1000, which must not widen the range.
    near = values[np.abs(values - quarter) < 30 * (three_quarters - quarter)]
    low, high = np.quantile(near, [0.001, 0.999])
    counts, edges = np.histogram(near, 200, (low, high))

    def significance(half: int) -> Array:
        """Compare the window of this half-width around each bin with a window on each side."""
        size = 2 * half + 1
        padded = np.pad(counts * 1.0, 3 * half + 1, "mean", stat_length=5)
        sums = np.convolve(padded, np.ones(size), "valid")
        centre, sides = sums[size:-size], (sums[: -2 * size] + sums[2 * size :]) / 2
        return (centre - sides) / np.sqrt(centre + sides / 2 + 1)

    half = max(range(60), key=lambda each: significance(each).max())
    top, step = int(significance(half).argmax()), edges[1] - edges[0]
    width = (half + 0.5) * step / 1.4  # The best window reaches about 1.4σ to each side.
    digits = 1 - int(np.floor(np.log10(step)))
    found = (low + 10.0**-digits / 2, high - 10.0**-digits / 2, edges[top] + step / 2, width)
    return [round(float(each), digits) for each in found]
