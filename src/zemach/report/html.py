"""report.html, one file that works offline; and the tables that a notebook shows."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import jinja2

from zemach.report import limits, studies, tables
from zemach.report.style import Style
from zemach.report.tables import TextTable
from zemach.report.typography import typeset

if TYPE_CHECKING:
    from zemach.report.contents import Section


@cache
def _template(name: str) -> jinja2.Template:
    files = resources.files(__package__)
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda n: files.joinpath("templates", n).read_text(encoding="utf-8")
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["typeset"] = typeset
    return environment.get_template(name)


def page(content: Mapping[str, Any], sections: list["Section"], resolved: str) -> str:
    """Return the text of report.html. `resolved` is the text of the resolved analysis file."""
    provenance = content["provenance"]
    made = [["zemach", provenance["version"]], *map(list, provenance["libraries"].items())]
    inputs = [
        [
            path,
            "" if each["bytes"] is None else f"{each['bytes']:,}",
            ""
            if each["modified_ns"] is None
            else f"{datetime.fromtimestamp(each['modified_ns'] / 1e9, UTC):%Y-%m-%d %H:%M:%S} UTC",
        ]
        for path, each in provenance["inputs"].items()
    ]
    origins = [
        TextTable("Software", ["name", "version"], [*made, ["seed", str(provenance["seed"])]]),
        *[TextTable("Input files", ["path", "bytes", "modified"], inputs)] * bool(inputs),
    ]
    return _template("report.html.jinja").render(
        content=content,
        sections=sections,
        problems=studies.problems(content),
        blind=tables.blind_notice(content),
        origins=origins,
        resolved=resolved,
    )


def fragment(content: Mapping[str, Any]) -> str:
    """Return the main tables, the warnings and the problems as HTML for a notebook."""
    content = content.get("whole", content)
    found = [] if content["fits"] else tables.as_written(content)
    for name, fit in content["fits"].items():
        title = f"Fit {name}: {'ok' if fit['ok'] else 'NOT TRUSTWORTHY'}. {tables.summary(fit)}"
        own = tables.of_fit(name, content)
        found += [table._replace(title=title) for table in own[:1]] + own[1:]
    found += [*tables.measurements(content), *limits.intervals(content), *limits.limits(content)]
    notes = [tables.blind_notice(content), *studies.problems(content), *content["warnings"]]
    return _template("fragment.html.jinja").render(
        tables=map(Style.of(content).table, found), notes=filter(None, notes)
    )
