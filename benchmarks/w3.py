"""Workload W3: the time to generate and fit one toy, for zemach and RooFit, on one core each.

python benchmarks/w3.py --root ENV/bin/python      # ENV has ROOT and numpy
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import zemach

HERE = Path(__file__).parent.resolve()
TOYS = 200


def prepare(folder):
    shutil.copy(HERE / "w3.yaml", folder)
    x = (np.arange(20) + 0.5) / 20
    table = np.column_stack([x, 0.1 + 3 * x**3, 0.5 + x, 0.1 + 3 * (1 - x) ** 2])
    np.savetxt(
        folder / "templates.csv", table, delimiter=",", header="nn,signal,bb,qq", comments=""
    )
    results = zemach.run(folder / "w3.yaml", report=False)
    data = pq.read_table(folder / "results/samples/data.parquet")
    np.savez(folder / "data.npz", **{name: data[name].to_numpy() for name in data.column_names})
    return results


def zemach_toy(folder, label):
    """The whole step, with its set-up, its summaries and its table, over the number of toys."""
    toys = {label: {"fit": "nominal", "count": TOYS}}
    started = time.perf_counter()
    results = zemach.run(folder / "w3.yaml", patch={"toys": toys}, report=False)
    return (time.perf_counter() - started) / TOYS, results.to_dict()["toys"][label]["failed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", required=True, help="a Python that can import ROOT")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # RooFit inherits it
    with tempfile.TemporaryDirectory() as scratch:
        folder, ours, theirs = Path(scratch), [], []
        results = prepare(folder)
        for repeat in range(options.repeats):
            ours.append(zemach_toy(folder, f"toys{repeat}"))
            command = [options.root, HERE / "peers/roofit_w3.py", str(TOYS)]
            answer = json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1])
            theirs.append((answer["toy"], answer["failed"]))
    for name, (value, error) in answer["fit"].items():
        result = results[f"nominal.{name}"]
        if abs(result.value - value) > 0.05 * error or abs(result.stat / error - 1) > 0.02:
            sys.exit(f"RooFit has {name} = {value} ± {error}, and zemach {result}")
    print("| | one toy, generated and fitted | ratio | failed fits |\n|---|---|---|---|")
    unit = statistics.median(seconds for seconds, _ in ours)
    for name, runs in (("zemach", ours), ("RooFit", theirs)):
        seconds, failed = statistics.median(s for s, _ in runs), sum(f for _, f in runs)
        share = f"{failed} of {len(runs) * TOYS}"
        print(f"| {name} | {1e3 * seconds:.1f} ms | {seconds / unit:.1f} | {share} |")


if __name__ == "__main__":
    main()
