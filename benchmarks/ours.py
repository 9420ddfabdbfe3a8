"""zemach's warm fit of the workload in the working folder, and its NLL beside the floor."""

import json
import statistics
from pathlib import Path

import numpy as np
from peers.protocol import timed

from zemach.api import commands
from zemach.config.loading import read_document
from zemach.core.progress import Progress
from zemach.fits.problem import FitProblem
from zemach.inference.covariance import estimate_covariance
from zemach.inference.minima import minimise
from zemach.workflow.runner import Runner


def median(function, repeats):
    return statistics.median(timed(function) for _ in range(repeats))


def prepared(document):
    """The fit of a workload, with its samples read. Call it with workers open."""
    runner = Runner(commands.planned(document)[0], None, Progress())
    runner.run_all(runner.plan.selected(["fits.nominal"])[:-1])
    return FitProblem(*runner.ready("nominal"))


def warm_fit(fit_problem, repeats):
    """Gives the fit's status, and its NLL, its parameters with their errors and its time."""
    likelihood, start = fit_problem.likelihood, fit_problem.start()

    def fit():
        vars(likelihood).pop("condensed", None)  # Condensing a large sample is part of a fit.
        return estimate_covariance(likelihood, minimise(likelihood, start))

    status = fit()
    assert not status.problems, status.problems
    names = [free.name for free in status.minimisation.coordinates.parameter_set.free]
    pairs = zip(status.minimisation.x, np.linalg.norm(status.root, axis=1), strict=True)
    return status, {
        "nll": status.minimisation.nll.value,
        "parameters": dict(zip(names, pairs, strict=True)),
        "warm": median(fit, repeats),
    }


def main():
    document = read_document(Path("workload.json"))
    with commands.open_workers(1, None):
        fit_problem = prepared(document)
        for density in fit_problem.densities:  # As for toys, whatever the number of events.
            density.compiled.repeated = True
        status, found = warm_fit(fit_problem, 101)
        likelihood = fit_problem.likelihood
        box, x = status.minimisation.coordinates, status.minimisation.x
        found |= {
            "gradient": median(lambda: likelihood.sloped(box.point(x)), 501),
            "hessian": median(lambda: likelihood(box.point(x)), 501),
        }
        if terms := document.data["models"].get("amplitude", {}).get("terms"):
            # A complex number for each term and event, read once by the fastest reduction.
            cached = np.ones(2 * len(terms) * len(fit_problem.data[0].weights))
            found["floor"] = min(
                median(read, 501) for read in (cached.sum, lambda: cached @ cached)
            )
    print(json.dumps(found))


if __name__ == "__main__":
    main()
