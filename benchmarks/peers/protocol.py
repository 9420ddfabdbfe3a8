"""How a program answers `compare.py`: SCRIPT [warm | toys COUNT]."""

import json
import resource
import statistics
import sys
import time

import numpy as np

_PATIENCE = 3.0  # seconds of warm fits, after which no other is started


def timed(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def answer(fit, toy):
    """`fit()` gives the NLL, and each parameter's value and error by its name. `toy(values, rng)`
    draws events at those values, and fits them with errors from there."""
    nll, parameters = fit()
    found = {
        "finished": time.time(),
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "nll": float(nll),
        "parameters": {name: list(map(float, pair)) for name, pair in parameters.items()},
    }
    if "warm" in sys.argv:
        times = []
        while sum(times) < _PATIENCE:
            times.append(timed(fit))
        found["warm"] = statistics.median(times)
    if "toys" in sys.argv:
        values, rng = {name: pair[0] for name, pair in parameters.items()}, np.random.default_rng()
        found["toys"] = [timed(toy, values, rng) for _ in range(int(sys.argv[-1]))]
    print(json.dumps(found))
