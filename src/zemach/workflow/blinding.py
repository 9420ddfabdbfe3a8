"""Follows blinded results through the graph of steps, and takes them out of the output."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from zemach.core.errors import InputError, suggestion
from zemach.studies.blinding import Blinding
from zemach.studies.outcome import Outcome
from zemach.workflow.plan import Plan
from zemach.workflow.steps import FitStep

_COUNTS = (".yield", ".fraction")
#: Results of a fit or a toy study that say how good it is, and nothing of a value.
_HARMLESS = (
    ".pull_mean",
    ".pull_width",
    ".coverage",
    ".bias",
    ".p_value",
    ".chi2",
    ".ndf",
    ".pull",
)


def blinding_of(plan: Plan, outcomes: Mapping[str, Outcome]) -> Blinding:
    """Refuses a name that is not a result's. With no `blind` section, it hides nothing."""
    spec, owners = plan.analysis.blind, dict[str, str]()
    for step, planned in plan.steps.items():
        if step.startswith(("fits.", "measurements.")):
            owners |= dict.fromkeys(planned.step.result_names, step)
    found = Blinding(spec.phrase if spec else "", {})
    for pattern, mask in spec.results.items() if spec else ():
        names = [name for name in owners if fnmatchcase(name, pattern)]
        if not names or not all(_from_fits(plan, owners, [name]) for name in names):
            cause = "only results that come from a fit can be blinded."
            raise InputError(
                cause + suggestion(pattern, owners) * (not names), ("blind", "results", pattern)
            )
        found.masks |= dict.fromkeys(names, mask)
    if spec is None or spec.unblind:
        return Blinding("", {})
    secret = _from_fits(plan, owners, found.masks)
    for step, planned in plan.steps.items():
        section, _, label = step.partition(".")
        used = any(name in secret or found.hides(name) for name in planned.results)
        above = {
            other.partition(".")[2] for other in planned.upstream if other.startswith("samples.")
        }
        own = planned.step.result_names
        if isinstance(planned.step, FitStep):
            weighted = any(_made_from_fit(plan, sample, found) for sample in above)
            counts = [name for name in own if name.endswith(_COUNTS) and weighted]
            roots = own if used else [*(name for name in own if name in secret), *counts]
            if roots:
                found.withheld |= _tied(planned.step, roots, outcomes.get(step)) | set(roots)
                found.fits.add(label)
                found.samples |= {category.data for category in planned.step.fit.categories}
        elif section == "alternatives":
            fit = plan.analysis.alternatives[label].fit
            twins = {name: fit + name.removeprefix(label) for name in own if fit in found.fits}
            found.aliases |= {name: twin for name, twin in twins.items() if twin in found.masks}
            new = {n for n, twin in twins.items() if n.count(".") > 1 and twin not in owners}
            found.withheld |= {name for name, twin in twins.items() if twin in found.withheld}
            found.withheld |= {
                n for n in new if not n.endswith((".delta_nll", ".significance", ".delta_dof"))
            }
        elif section in ("measurements", "models") and used:
            found.withheld |= set(own)
        found.withheld = {
            n
            for n in found.withheld - set(found.masks) - set(found.aliases)
            if not n.endswith(_HARMLESS)
        }
    _spread_to_samples(plan, found)
    return found


def _from_fits(plan: Plan, owners: Mapping[str, str], names: Iterable[str]) -> set[str]:
    """The fits' results that these are, or are made from."""
    found = set()
    for name in (name for name in names if name in owners):
        step = owners[name]
        found |= (
            {name}
            if step.startswith("fits.")
            else _from_fits(plan, owners, plan.steps[step].results)
        )
    return found


def _tied(step: FitStep, roots: Iterable[str], outcome: Outcome | None) -> set[str]:
    """The results that move with any parameter that these move with. Yields add up to the number
    of events, so one of them gives away another."""
    prefix = f"{step.fit.name}."
    depends = {
        prefix + n: set(each)
        for n, each in (outcome.state.get("depends", {}) if outcome else {}).items()
    }
    moving = set().union(*(depends.get(name, ()) for name in roots))
    counts = {i for c in step.fit.categories for part in c.mix.parts for i in part.weight.free}
    moving |= counts if moving & counts else set()
    tied = {name for name, each in depends.items() if each & moving}
    return tied | {f"{name}_spread" for name in tied}


def _made_from_fit(plan: Plan, sample: str, found: Blinding) -> bool:
    """Whether its events or weights come of a blinded fit, as sWeights do."""
    return any(
        step.startswith("fits.") and step.partition(".")[2] in found.fits
        for step in plan.needed([f"samples.{sample}"])
    )


def _spread_to_samples(plan: Plan, found: Blinding) -> None:
    """The counts of a fit's own data are withheld, and so are those of every sample that shares
    its events by cuts: the rest of a total would give them away."""
    parents = {name: set(spec.from_ or ()) for name, spec in plan.analysis.samples.items()}
    found.samples |= {name for name in parents if _made_from_fit(plan, name, found)}
    for _ in parents:
        above = {parent for name in found.samples for parent in parents[name]}
        found.samples |= {name for name, own in parents.items() if own & (found.samples | above)}
    for name in found.samples:
        found.withheld |= set(plan.steps[f"samples.{name}"].step.result_names)


def scrubbed(content: dict[str, Any], blinding: Blinding) -> dict[str, Any]:
    """The records of results.json, without what could give a hidden value away."""
    if not blinding.masks:
        return content
    hides = blinding.hides
    blind = {
        "results": sorted(n for n in content["values"] if hides(n)),
        "withheld": sorted(blinding.withheld),
    }
    content = content | {"blind": blind | {"fits": sorted(blinding.fits)}}
    content["samples"] = {n: s for n, s in content["samples"].items() if n not in blinding.samples}
    content["comparisons"] = {
        n: each
        for n, each in content["comparisons"].items()
        if not blinding.samples & set(each["samples"])
    }
    content["fits"] = {
        n: _fit(fit, blinding) if n in blinding.fits else fit for n, fit in content["fits"].items()
    }
    content["alternatives"] = {
        name: _fit(each, blinding) if each["fit"] in blinding.fits else each
        for name, each in content["alternatives"].items()
    }
    content["toys"] = {
        name: study | {"truths": dict.fromkeys(study["truths"])}
        if study["fit"] in blinding.fits
        else study
        for name, study in content["toys"].items()
    }
    sources = {
        label: line
        | {"shifts": {n: shifts for n, shifts in line["shifts"].items() if not hides(n)}}
        for label, line in content["systematics"]["sources"].items()
    }
    content["systematics"] = content["systematics"] | {"sources": sources}
    scans = {
        name: scan for name, scan in content["measurements"]["scans"].items() if not hides(name)
    }
    content["measurements"] = content["measurements"] | {"scans": scans}
    hidden = tuple(f"samples.{name}:" for name in blinding.samples)
    content["warnings"] = [
        w.partition(":")[0] + ": A warning is withheld." if w.startswith(hidden) else w
        for w in content["warnings"]
    ]
    return content


def _fit(record: dict[str, Any], blinding: Blinding) -> dict[str, Any]:
    """The NLL goes too: that of an extended fit is set by its number of events."""
    kept = {k: v for k, v in record.items() if k not in ("syst_covariance", "waves", "scans")}
    if "minima" in record:
        lowest = min((each["nll"] for each in record["minima"]), default=0)
        kept["minima"] = [
            each | {"nll": each["nll"] - lowest, "values": {}} for each in record["minima"]
        ]
    if "goodness" in record:
        kept["goodness"] = {
            name: test | {"maps": [view | {"worst": []} for view in test.get("maps", ())]}
            for name, test in record["goodness"].items()
        }
    return kept | {
        key: empty
        for key, empty in (("covariance", None), ("nll", None), ("data", []))
        if key in record
    }


def pulls_only(views: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A blinded fit's projections. They still show how well it fits."""
    keys = ("variable", "label", "labels", "edges", "order", "pulls", "chi2", "bins", "outline")

    def bare(view: dict[str, Any]) -> dict[str, Any]:
        return {key: view[key] for key in keys if key in view}

    return [
        view
        | {
            "projections": list(map(bare, view["projections"])),
            "planes": list(map(bare, view["planes"])),
        }
        for view in views
    ]


def toy_columns(table: Mapping[str, Any]) -> dict[str, Any]:
    """Of toys around a blinded fit."""
    return {
        k: v
        for k, v in table.items()
        if k in ("toy", "ok", "problems", "negative", "gain") or k.endswith(_HARMLESS)
    }
