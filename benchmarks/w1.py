"""Workload W1 for zemach, laddu and a hand-written JAX script, in one run.

python benchmarks/w1.py --peers ENV/bin/python      # ENV has benchmarks/requirements.txt
"""

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import zemach
from zemach.config.document import Document
from zemach.core.progress import Progress
from zemach.fit.minima import minimise
from zemach.fit.verdict import judge
from zemach.studies.engine import Engine
from zemach.workflow.plan import Plan
from zemach.workflow.runner import Runner

HERE = Path(__file__).parent
EVENTS = {"data": 13_498, "simulation": 500_000}
SHARES = (0.55, 0.05, 0.06, 0.10, 0.04, 0.04, 0.06, 0.04, 0.02)
PHASES = (0.0, 2.5, -2.0, 0.7, -0.9, 2.2, -2.4, 0.9, -0.6)


def prepare(folder):
    """Events for everyone, and starting values 20% off the truth."""
    analysis = Document.read(HERE / "w1.yaml").data
    model = analysis["models"]["amplitude"]
    unit = copy.deepcopy(model)
    for term in unit["terms"].values():
        term.update(real=1, imag=0)
    sizes = zemach.run({"zemach": 1, "models": {"unit": unit}}, folder / "unit", report=False)
    truth = np.array(
        [
            np.sqrt(share / sizes[f"unit.{name}.fraction"].value) * np.exp(1j * phase)
            for name, share, phase in zip(model["terms"], SHARES, PHASES, strict=True)
        ]
    )
    truth /= truth[0]
    for term, c in zip(model["terms"].values(), truth, strict=True):
        term.update(real=float(c.real), imag=float(c.imag))
    flat = model | {"terms": {"one": {"lineshape": "constant", "real": 1, "imag": 0}}}
    samples = {name: {"generate": {"model": name, "events": n}} for name, n in EVENTS.items()}
    generator = {"zemach": 1, "models": {"data": model, "simulation": flat}, "samples": samples}
    zemach.run(generator, folder / "made", report=False)
    for name in EVENTS:
        table = pq.read_table(folder / f"made/samples/{name}.parquet")
        table = table.select([column for column in table.column_names if column[0] == "p"])
        pq.write_table(table, folder / f"{name}.parquet", use_dictionary=False)
        np.save(folder / f"{name}.npy", np.array(table.columns).reshape(3, 4, -1))
    rng = np.random.default_rng(1)
    for term in list(model["terms"].values())[1:]:
        for key in ("real", "imag"):
            term[key] = {"start": term[key] * float(rng.choice([0.8, 1.2]))}
    (folder / "w1.json").write_text(json.dumps(analysis))  # JSON is YAML too


def process(command, folder):
    """Wall time, peak memory in MB, and what the command printed."""
    started = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def warm_zemach(folder, repeats=31):
    plan = Plan(Document.read(folder / "w1.json"))
    plan.complete()
    runner = Runner(plan, None, Progress())
    step = runner.bound("fits.nominal")
    likelihood, start = Engine(step.fit, step.events(runner)).likelihood, step.fit.space.start()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        verdict = judge(likelihood, minimise(likelihood, start.values))
        times.append(time.perf_counter() - started)
    assert not verdict.problems
    errors = np.linalg.norm(verdict.root, axis=1)
    return {"warm": statistics.median(times), "nll": verdict.stop.nll.value, "errors": errors}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python that has the peers installed")
    parser.add_argument("--repeats", type=int, default=3, help="of each cold process")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own: a child's peak memory starts from its parent's.
        code = f"import w1, pathlib; w1.prepare(pathlib.Path({scratch!r}))"
        subprocess.run([sys.executable, "-c", code], cwd=HERE, check=True)
        commands = {
            "zemach": [sys.executable, "-m", "zemach", "run", "w1.json", "--no-report", "--out"],
            "laddu": [options.peers, HERE.resolve() / "peers/laddu_w1.py"],
            "JAX by hand": [options.peers, HERE.resolve() / "peers/jax_w1.py"],
        }
        cold = {name: [] for name in commands}
        for repeat in range(options.repeats):  # in turn, so that a busy spell hits all alike
            for name, command in commands.items():
                extra = [f"out{repeat}"] if name == "zemach" else []
                cold[name].append(process(command + extra, folder)[:2])
        rows = {
            name: json.loads(process([*command, "warm"], folder)[2])
            for name, command in commands.items()
            if name != "zemach"
        }
        rows = {"zemach": warm_zemach(folder), **rows}
    ours = rows["zemach"]
    print("| | warm fit with covariance | ratio | cold process | ratio | peak memory | NLL |")
    print("|---|---|---|---|---|---|---|")
    for name, row in rows.items():
        row["cold"], memory = np.median(cold[name], axis=0)
        print(
            f"| {name} | {1e3 * row['warm']:.1f} ms | {row['warm'] / ours['warm']:.1f} "
            f"| {row['cold']:.2f} s | {row['cold'] / ours['cold']:.1f} | {memory:.0f} MB "
            f"| {row['nll']:.3f} |"
        )
        if abs(row["nll"] - ours["nll"]) > 0.01 or not np.allclose(
            row["errors"], ours["errors"], 0.02
        ):
            sys.exit(f"{name} does not agree with zemach on the minimum or its errors")


if __name__ == "__main__":
    main()
