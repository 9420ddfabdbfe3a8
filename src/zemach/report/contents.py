"""The sections of a report, in order. The page and the paper's files are made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from zemach.report.figures import entries
from zemach.report.figures import limits as limit_figures
from zemach.report.figures.entries import FigureEntry
from zemach.report.tables import amplitudes, limits, results, selection, studies
from zemach.report.tables.table import TextTable, named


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
    #: The steps, or whole sections of the analysis file, whose warnings link to it.
    steps: list[str]
    tables: list[TextTable]
    pictures: list[FigureEntry] = field(default_factory=list)
    #: Tables that come after the pictures.
    details: list[TextTable] = field(default_factory=list)
    text: str = ""
    #: Whether the section is marked as not trustworthy.
    flagged: bool = False


def sections(content: Mapping[str, Any], extras: Extras) -> list[Section]:
    """Return the sections of the report in their order, without those that would be empty."""
    headline = results.headline(content)
    others = results.measurements(content) if headline != content["measurements"]["names"] else []
    found = [
        Section(
            "Results",
            ["measurements", "limits"],
            [
                *results.listing("Main results", headline, content, "headline"),
                *limits.limits(content),
                *limits.intervals(content),
                *studies.published(content),
            ],
            limit_figures.limits(content)
            + entries.scans(content["measurements"]["scans"], content["values"]),
            others,
        ),
        _samples(content),
        Section(
            "Classifiers and cuts",
            ["classifiers", "optimisations"],
            [*selection.classifiers(content), *selection.optimisations(content)],
            [
                p
                for name, drawn in extras.classifiers.items()
                for p in entries.classifier(name, drawn)
            ]
            + [
                p
                for name, each in content["optimisations"].items()
                for p in entries.optimisation(name, each)
            ],
            [
                t
                for name, each in content["classifiers"].items()
                for t in selection.classifier_details(name, each)
            ],
        ),
        *(_fit(name, content, extras) for name in content["fits"]),
        Section(
            "Comparisons of samples",
            ["comparisons"],
            studies.comparisons(content),
            [
                picture
                for name, views in extras.comparisons.items()
                for picture in entries.comparison(name, content["comparisons"][name], views)
            ],
        ),
        Section(
            "Alternatives",
            ["alternatives"],
            studies.alternatives(content) + studies.side_by_side(content),
        ),
        Section(
            "Toys",
            ["toys"],
            studies.toys(content),
            [p for name, table in extras.toys.items() for p in entries.toys(name, content, table)],
        ),
        Section(
            "Systematic errors",
            ["systematics"],
            studies.systematics(content),
            entries.rankings(content, headline),
        ),
        Section("Models as written", [], amplitudes.as_written(content)),
    ]
    _drop_repeats(found)
    return [each for each in found if each.tables or each.pictures or each.text]


def _drop_repeats(found: list[Section]) -> None:
    """Keep a learned model's figures only in their first section, as fits may share one."""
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
        ["samples"],
        [results.cut_flow(samples), *selection.candidates(content)] * bool(samples),
        details=[selection.lists(name, each) for name, each in whole.items()],
        text="Tracks and showers here come from a parametrised simulation of a detector."
        * simulated,
    )


def _fit(name: str, content: Mapping[str, Any], extras: Extras) -> Section:
    """Return the section with the results, figures and tests of one fit."""
    fit = content["fits"][name]
    views = sorted(extras.projections.get(name, []), key=lambda view: not view.get("summed"))

    def own(found: list[TextTable]) -> list[TextTable]:
        return [
            table._replace(
                name=f"{name} {table.title}", title=f"{table.title} of fit {named(name)}"
            )
            for table in found
        ]

    return Section(
        results.status(name, fit),
        [f"fits.{name}"],
        results.of_fit(name, content) + results.solutions(name, content) + own(studies.tests(fit)),
        [
            picture
            for view in views
            for picture in entries.projections(name, view, content["report"]["labels"])
        ]
        + entries.waves(name, content)
        + entries.tests(name, fit, extras.closures.get(name, []))
        + entries.scans(fit.get("scans", {}), content["values"], name)
        + limit_figures.contours(name, fit)
        + entries.correlations(name, fit),
        amplitudes.interference(name, content)
        + own([results.minima(fit)] * results.restarted(fit))
        + own([table for table in studies.worst_cells(fit) if table.rows]),
        " ".join([f"{results.summary(fit)}.", *fit.get("equivalent", ())]),
        not fit["ok"],
    )
