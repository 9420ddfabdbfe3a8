"""The sections of a report, in order. The page and the paper's files are made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from zemach.report import figure_list, limit_figures, limits, selection, studies, tables
from zemach.report.figure_list import FigureEntry
from zemach.report.style import Style
from zemach.report.tables import TextTable


class Extras(NamedTuple):
    """What a report needs beyond results.json. Each mapping goes by the name of a step."""

    projections: Mapping[str, Any]
    closures: Mapping[str, Any]
    comparisons: Mapping[str, Any]
    toys: Mapping[str, Any]
    classifiers: Mapping[str, Any]
    resolved: str


@dataclass
class Section:
    """One section of the report, with its tables and figures."""

    title: str
    tables: list[TextTable]
    pictures: list[FigureEntry] = field(default_factory=list)
    #: Tables that come after the pictures.
    details: list[TextTable] = field(default_factory=list)
    text: str = ""
    #: Whether the section is marked as not trustworthy.
    flagged: bool = False


def sections(content: Mapping[str, Any], extras: Extras) -> list[Section]:
    """Return the sections of the report in their order, without those that would be empty."""
    style, headline = Style.of(content), tables.headline(content)
    others = tables.measurements(content) if headline != content["measurements"]["names"] else []
    found = [
        Section(
            "Results",
            [
                *tables.listing("", headline, content["values"], "headline"),
                *limits.limits(content),
                *limits.intervals(content),
                *studies.published(content),
            ],
            limit_figures.limits(content) + figure_list.scans(content["measurements"]["scans"]),
            others,
        ),
        _samples(content),
        Section(
            "Classifiers and cuts",
            [*selection.classifiers(content), *selection.optimisations(content)],
            [
                p
                for name, drawn in extras.classifiers.items()
                for p in figure_list.classifier(name, drawn)
            ]
            + [
                p
                for name, each in content["optimisations"].items()
                for p in figure_list.optimisation(name, each)
            ],
            [
                t
                for name, each in content["classifiers"].items()
                for t in selection.classifier_details(name, each)
            ],
        ),
        *(_fit(name, content, extras, style) for name in content["fits"]),
        Section(
            "Comparisons of samples",
            studies.comparisons(content),
            [
                picture
                for name, views in extras.comparisons.items()
                for picture in figure_list.comparison(name, content["comparisons"][name], views)
            ],
        ),
        Section("Alternatives", studies.alternatives(content) + studies.side_by_side(content)),
        Section(
            "Toys",
            studies.toys(content),
            [
                p
                for name, table in extras.toys.items()
                for p in figure_list.toys(name, content, table)
            ],
        ),
        Section(
            "Systematic errors",
            studies.systematics(content),
            figure_list.rankings(content, headline),
        ),
        Section("Models as written", tables.as_written(content)),
    ]
    _drop_repeats(found)
    return [each for each in found if each.tables or each.pictures or each.text]


def _drop_repeats(found: list[Section]) -> None:
    """Keep a learned map's figures only in their first section, as fits may share a map."""
    seen: dict[str, Any] = {}
    for section in found:
        section.pictures = [
            p
            for p in section.pictures
            if not p.name.startswith("map ")
            or seen.setdefault(p.name + p.caption, section) is section
        ]


def _samples(content: Mapping[str, Any]) -> Section:
    """Return the section with the cut flows of the samples."""
    samples = content["samples"]
    whole = {name: each for name, each in samples.items() if each.get("lists")}
    simulated = any(each.get("parametrised") for each in samples.values())
    return Section(
        "Cut flows",
        [tables.cut_flow(samples), *selection.candidates(content)] * bool(samples),
        details=[selection.lists(name, each) for name, each in whole.items()],
        text="Tracks and showers here come from a parametrised simulation of a detector."
        * simulated,
    )


def _fit(name: str, content: Mapping[str, Any], extras: Extras, style: Style) -> Section:
    """Return the section with the results, figures and tests of one fit."""
    fit, values = content["fits"][name], content["values"]
    models = [model for model in tables.amplitudes(values) if model.startswith(f"{name}.")]
    matrices = [
        tables.interference(model, values, f"Fit and interference fractions of {model}, in %")
        for model in models
    ]

    def own(found: list[TextTable]) -> list[TextTable]:
        return [table._replace(name=f"{name} {table.title}") for table in found]

    return Section(
        f"Fit {name}: {'ok' if fit['ok'] else 'NOT TRUSTWORTHY'}",
        tables.of_fit(name, content) + own(studies.tests(fit)),
        [
            p
            for view in extras.projections.get(name, [])
            for p in figure_list.projections(name, view, style)
        ]
        + figure_list.waves(name, fit)
        + figure_list.tests(name, fit, extras.closures.get(name, []))
        + figure_list.scans(fit.get("scans", {}))
        + limit_figures.contours(name, fit)
        + figure_list.correlations(name, fit),
        [
            table._replace(name=f"{model} interference")
            for model, table in zip(models, matrices, strict=True)
        ]
        + own(
            [tables.minima(fit)] * tables.restarted(fit)
            + [t for t in studies.worst_cells(fit) if t.rows]
        ),
        f"{tables.summary(fit)}.",
        not fit["ok"],
    )
