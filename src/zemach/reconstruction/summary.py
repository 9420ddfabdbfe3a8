"""What a sample of candidates reports: counts at each cut, multiplicities and efficiencies."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.errors import counted
from zemach.core.identities import IDENTITY, events_of
from zemach.core.influence import Influence
from zemach.parameters.kinds import ResultKind
from zemach.parameters.outcome import ErrorSource
from zemach.parameters.space import Estimate, input_source
from zemach.parameters.specs import joined
from zemach.reconstruction.lists import ParticleList

_SEEN = ("n_candidates", "n_events", "multiplicity")
_TRUE = ("n_matched", "n_generated", "efficiency")
#: The last part of the name of each result that a sample of candidates can have.
RESULTS = (*_SEEN, *_TRUE)


def needs(source: ParticleList) -> list[str]:
    """Return the columns that the sample's results are computed from."""
    return [IDENTITY, "event", "mode", *["matched"] * source.modes[0].contents.truth]


def result_names(sample: str, source: ParticleList) -> list[str]:
    """Return the full names of the sample's results, for all modes together and for each mode."""
    keys = RESULTS if source.modes[0].contents.truth else _SEEN
    prefixes = [sample, *(f"{sample}.{label}" for label in source.mode_labels)]
    return [f"{prefix}.{key}" for prefix in prefixes for key in keys]


def results(
    sample: str, source: ParticleList, columns: Columns, generated: list[int]
) -> dict[str, Estimate]:
    """Return the sample's counts, multiplicities and efficiencies, ignoring any weights.

    `generated` has the number of true decays in each mode. The modes' counts are independent of
    each other, and the total count is correlated with each of them.
    """
    labels, found = source.mode_labels, dict[str, Estimate]()
    for label, modes in (("", range(len(generated))), *((n, [i]) for i, n in enumerate(labels))):
        prefix = f"{sample}.{label}".rstrip(".")
        chosen = np.isin(columns["mode"], np.add(modes, 1))

        def count(among: Array, key: str) -> Estimate:
            each = np.bincount(columns["mode"][among].astype(int) - 1, minlength=len(generated))
            return Estimate(float(each.sum()), {f"samples.{sample}.{key}": np.sqrt(each).tolist()})

        events = len(np.unique(columns["event"][chosen]))
        candidates = replace(count(chosen, "candidates"), kind=ResultKind.CANDIDATES)
        own = {"n_candidates": candidates, "n_events": Estimate(float(events))}
        own["multiplicity"] = Estimate(float(chosen.sum() / events) if events else math.nan)
        if source.modes[0].contents.truth:
            own["n_matched"] = count(chosen & (columns["matched"] > 0), "matched")
            own["n_generated"] = Estimate(total := float(sum(generated[mode] for mode in modes)))
            share = own["n_matched"].value / total if total else math.nan
            error = math.sqrt(max(share * (1 - share), 0) / (total or 1))
            own["efficiency"] = Estimate(share, None, {f"{prefix}.efficiency": [error]})
        found |= {f"{prefix}.{k}": each for k, each in own.items() if not math.isnan(each.value)}
    return found


def sources(
    sample: str, source: ParticleList, datasets: Collection[str], generated: list[int]
) -> dict[str, ErrorSource]:
    """Return the entries of `Outcome.sources` for the counts and the efficiencies."""
    modes, truth = list(range(1, len(generated) + 1)), source.modes[0].contents.truth
    found = {
        f"samples.{sample}.{key}": ErrorSource(
            samples=[sample], datasets=sorted(datasets), details={"modes": modes, "count": key}
        )
        for key in ("candidates", *["matched"] * truth)
    }
    labelled = [("", modes), *((label, [i]) for i, label in enumerate(source.mode_labels, 1))]
    for label, own in labelled if truth else ():
        # Only efficiencies of the same list and modes are known to share their true decays.
        found[input_source(joined(sample, label, "efficiency"))] = ErrorSource(
            samples=[sample],
            datasets=[f"{dataset} {source.name} {own}" for dataset in sorted(datasets)],
            details={"modes": own, "generated": sum(generated[mode - 1] for mode in own)},
        )
    return found


def influence(columns: Columns, source: Mapping[str, Any]) -> Influence:
    """Return the influence of each event on one of the `sources`, given its details."""
    moves = (columns["mode"][:, None] == source["modes"]) + 0.0
    if source.get("count") != "candidates":
        moves *= columns["matched"][:, None] > 0
    events = events_of(columns[IDENTITY])
    if "count" in source:
        return Influence.summed([(events, moves)])
    found, total = Influence.summed([(events, moves.sum(axis=1)[:, None])]), source["generated"]
    return replace(found, generated=total, baseline=-moves.sum() / max(total, 1))


def flows(
    tally: Counter[tuple[str, str, int, str, str]], true: Counter[tuple[str, str]], truth: bool
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the cut flow of each list and mode, and warnings of cuts that met a NaN."""
    stages: dict[tuple[str, str], dict[int, dict[str, Any]]] = {}
    warnings = []
    for (name, mode, stage, label, key), count in tally.items():
        entry = stages.setdefault((name, mode), {}).setdefault(stage, {"name": label})
        if (
            (key == "matched" and truth)
            or (key == "undecided" and count)
            or key in ("candidates", "events")
        ):
            entry[key] = count
        if key == "undecided" and count:
            where = f"{name} {mode}".strip()
            warnings.append(
                f"Cut '{label}' of {where} met a NaN in, and removed, "
                f"{counted(count, 'candidate')}."
            )
    record = [
        {"list": name, "mode": mode, "cutflow": [each[stage] for stage in sorted(each)]}
        | ({"generated": true[name, mode]} if truth else {})
        for (name, mode), each in stages.items()
    ]
    return record, warnings
