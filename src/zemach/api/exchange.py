"""Imports and exports three-body models in the amplitude-serialization format, and checks them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zemach.amplitudes.cascade.chains import VertexMasses
from zemach.amplitudes.cascade.placed import CascadeSum
from zemach.api.commands import open_workers, planned
from zemach.config import yaml
from zemach.config.document import Document
from zemach.config.loading import document_of
from zemach.core.arrays import Array, Columns
from zemach.core.errors import InputError, at
from zemach.core.progress import Progress
from zemach.core.version import FORMAT
from zemach.exchange.checkpoints import checkpoints, momenta_at, some_points, with_checkpoints
from zemach.exchange.reading import Entry, ImportedModel, complex_number, distribution_of
from zemach.exchange.writing import complex_text, unweighted_file
from zemach.io import atomic
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Binder, Placement, decay_model
from zemach.pdfs.results import ComputesResults
from zemach.phasespace.nbody.domain import random_points
from zemach.phasespace.nbody.geometry import mass_squared
from zemach.physics.particles import using_edition
from zemach.workflow.cache import Cache
from zemach.workflow.context.models import StepContext
from zemach.workflow.context.planned import PlannedStep
from zemach.workflow.output.blinding import blinding_of
from zemach.workflow.output.redaction import refusals_redacted
from zemach.workflow.plan import Plan
from zemach.workflow.runner import Runner

#: The relative difference up to which two evaluations of a model agree.
AGREED = 1e-8


class Imported(NamedTuple):
    """A model that has been read, with the relative difference at each of its checkpoints."""

    model: Entry
    differences: list[float]


def _placed(runner: Runner, reference: str) -> tuple[ComputesResults, Scope]:
    """Return a model on its whole phase space, and the scope that its values are bound in."""
    context = StepContext(runner.plan, PlannedStep(""), runner)
    scope = Scope(context)
    with using_edition(runner.plan.analysis.particle_table):
        model, space = decay_model(Binder(context, scope), reference, ())
    factor = model.placed(Placement(space.domain(), [scope.parameter_set.start()], runner.events()))
    assert isinstance(factor, ComputesResults)
    return factor, scope


def _alone(model: Entry) -> CascadeSum:
    """Return a cascade that has no free parameter."""
    plan = Plan(document_of({"zemach": FORMAT, "models": {"imported": model}}))
    factor = _placed(Runner(plan, None, Progress()), "imported")[0]
    assert isinstance(factor, CascadeSum)
    return factor


def _summed_intensity(factor: CascadeSum, momenta: Array) -> float:
    """Return the intensity at one event, summed over the parent's spin as the format does."""
    values = factor.values(factor.model.geometry.as_columns(momenta), ParameterValues(()))
    return float(values[0]) * factor.model.density.rows.shape[1]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn any fault in the content of this file into one message."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), origin=str(path)) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        StopIteration,
        ArithmeticError,
    ) as error:
        cause = (
            f"{error} is missing"
            if isinstance(error, KeyError)
            else str(error) or "a vertex is missing"
        )
        raise InputError(
            f"this is not an amplitude-serialization file: {cause}.", origin=str(path)
        ) from None


def imported(path: Path, name: str | None) -> Imported:
    """Read one distribution of a file, and compare it with the values that the file records."""
    with _reading(path):
        file = json.loads(path.read_bytes())
        read = ImportedModel(file, distribution := distribution_of(file, name))
        factor, differences = _alone(read.model), []
        for subject, point, recorded in checkpoints(file):
            if subject == distribution["name"]:
                ours = _summed_intensity(
                    factor, momenta_at(distribution, read.model["masses"], point)
                )
            elif label := read.states_of.get(subject):
                a, b = (read.model["masses"][n] for n in read.model["states"][label]["into"])
                ((_, line),) = factor.model.states[label].pieces
                assert line is not None
                ours = line.function(
                    VertexMasses(np.array([*point.values()]), a, b), ParameterValues(())
                )[0]
            else:
                continue
            differences.append(float(abs(ours / complex_number(recorded) - 1)))
    return Imported(read.model, differences)


def import_file(path: Path, name: str | None, out: Path) -> list[float]:
    """Write an analysis file with the model, and return its differences at the checkpoints."""
    model, differences = imported(path, name)
    content = {
        "zemach": FORMAT,
        "title": f"The model of {path.name}",
        "models": {"amplitude": model},
    }
    _write_new(out, yaml.dump(content))
    return differences


def _write_new(path: Path, text: str) -> None:
    if path.exists() and (path.is_dir() or path.read_bytes() != text.encode()):
        raise InputError(f"{path} is there already. Move it away, or name another file.")
    atomic.write(path, text.encode())


def export_file(
    document: Document, reference: str, results: Path, out: Path, progress: Progress
) -> None:
    """Write MODEL as the file has it, or FIT.MODEL at the result of that fit, run if need be."""
    with document.located():
        plan, (fit, dot, _) = planned(document)[0], reference.partition(".")
        runner = Runner(plan, None, progress)
        if dot and fit in plan.analysis.fits:
            cache = Cache(results)
            with open_workers(None, None) as pool, cache.locked():
                runner = Runner(plan, cache, progress, pool)
                with refusals_redacted(runner):
                    runner.run_all(plan.selected([f"fits.{fit}"]))
            if not ((outcome := runner.outcomes.get(f"fits.{fit}")) and outcome.trusted):
                raise InputError(
                    f"the fit '{fit}' has no result to trust. Run the file to see why."
                )
        if (
            plan.analysis.blind
            and dot
            and blinding_of(plan, runner.outcomes, runner.correlations).fits
        ):
            raise InputError("the model's values could give a blinded result away.")
        _write_new(
            out, json.dumps(_exported(runner, reference), indent=1, ensure_ascii=False) + "\n"
        )


def _exported(runner: Runner, reference: str) -> Entry:
    (ours, scope), (fitted, _, name) = _placed(runner, reference), reference.rpartition(".")
    point, values = scope.parameter_set.start(), Scope(scope.names, fitted=fitted)
    with at("models", name):
        outline = runner.plan.analysis.models[name].outline(ours.model, point)
        file = unweighted_file(outline, name, lambda slot: values.start(values.value(slot)))
        distribution = file["distributions"][0]
        theirs = _alone(ImportedModel(file, distribution, apart=True).model)
        chains = distribution["decay_description"]["chains"]
        events = random_points(theirs.model.geometry, 50 + 4 * len(chains)).columns
        each = [own.ravel() for own in theirs.amplitudes(events, ParameterValues(())).values()]
        for term, wanted in ours.amplitudes(_with_invariants(theirs, events), point).items():
            rows = [row for row, chain in enumerate(chains) if chain["name"] == term]
            for row, weight in zip(
                rows, _weights(np.array([each[r] for r in rows]), wanted.ravel(), term), strict=True
            ):
                chains[row]["weight"] = complex_text(weight)
    read, points = _alone(ImportedModel(file, distribution).model), some_points(outline.masses)
    found = [
        _summed_intensity(read, momenta_at(distribution, list(outline.masses), p)) for p in points
    ]
    return with_checkpoints(file, points, found)


def _with_invariants(factor: CascadeSum, events: Columns) -> Columns:
    """Return the events with the columns of a Dalitz plot too."""
    vectors = factor.model.geometry.vectors(events)
    return {
        **events,
        **{f"s{a}{b}": mass_squared(vectors, (a, b)) for a, b in ((1, 2), (1, 3), (2, 3))},
    }


def _weights(chains: Array, wanted: Array, term: str) -> Array:
    """Return the weights with which some (chains, values) add up to a term, or refuse the term."""
    sizes = np.linalg.norm(chains, axis=1)
    if chains.shape[1] == len(wanted):
        found = np.linalg.lstsq(chains.T / sizes, wanted)[0]
        if np.linalg.norm(found / sizes @ chains - wanted) <= AGREED * np.linalg.norm(wanted):
            # What is only rounding is written as zero.
            parts = found.view(float)
            parts[np.abs(parts) < 1e-13 * np.abs(found).max()] = 0
            return found / sizes
    raise InputError(f"the format cannot express the term '{term}'.")
