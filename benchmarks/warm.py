"""The warm fit of the workload in the working folder, in this version or in the first release.

python warm.py [WORKERS DEVICE]

The fit is prepared and has run once, as it has for a toy or for a point of a scan.
"""

import json
import statistics
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from peers.protocol import timed

from zemach.config import plugins
from zemach.core.progress import Progress
from zemach.workflow.runner import Runner

SECONDS = 2.0  # No further fit is started after this time.

if RELEASE := find_spec("zemach.inference") is None:
    from zemach.fit.minima import minimise
    from zemach.fit.verdict import judge as estimate_covariance
    from zemach.studies.engine import Engine as FitProblem
    from zemach.workflow.commands import hired as open_workers
    from zemach.workflow.commands import planned

    from zemach.config.document import Document

    read_document = Document.read
else:
    from zemach.api.commands import open_workers, planned
    from zemach.config.loading import read_document
    from zemach.fits.problem import FitProblem
    from zemach.inference.covariance import estimate_covariance
    from zemach.inference.minima import minimise


def prepared():
    """The likelihood of the fit `nominal`, and its start."""
    document = read_document(Path("workload.json"))
    document = replace(document, plugins=plugins.loaded(sorted(Path().glob("*.py"))))
    runner = Runner(planned(document)[0], None, Progress())
    runner.run_all(runner.plan.selected(["fits.nominal"])[:-1])
    problem = FitProblem(*runner.ready("nominal"))
    for density in () if RELEASE else problem.densities:
        density.compiled.repeated = True
    return problem.likelihood, problem.start()


def main():
    workers, *device = sys.argv[1:] or [1]
    with open_workers(int(workers), None, *device), np.errstate(all="ignore"):
        likelihood, start = prepared()

        def fit():
            vars(likelihood).pop("condensed", None)  # Condensing the sample is part of a fit.
            assert not estimate_covariance(likelihood, minimise(likelihood, start)).problems

        fit()
        times = []
        while sum(times) < SECONDS:
            times.append(timed(fit))
    print(json.dumps(statistics.median(times)))


if __name__ == "__main__":
    main()
