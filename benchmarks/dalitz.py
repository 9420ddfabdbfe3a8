"""Workload W1 or W2 for zemach, the fastest packaged peer and a JAX script, in one run.

python benchmarks/dalitz.py w1 --peers ENV/bin/python      # ENV has benchmarks/requirements.txt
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
#: The number of events, each term's share and phase in the truth, and the packaged peer.
WORKLOADS = {
    "w1": (
        13_498,
        (0.55, 0.05, 0.06, 0.10, 0.04, 0.04, 0.06, 0.04, 0.02),
        (0.0, 2.5, -2.0, 0.7, -0.9, 2.2, -2.4, 0.9, -0.6),
        "laddu",
    ),
    "w2": (4_900, (0.35, 0.40, 0.08, 0.04, 0.10), (0.0, -2.2, 0.8, 2.4, -0.7), "tensorwaves"),
}


def prepare(workload, folder):
    """Events for everyone, and starting values 20% off the truth."""
    count, shares, phases, _ = WORKLOADS[workload]
    events = {"data": count, "simulation": 500_000}
    analysis = Document.read(HERE / f"{workload}.yaml").data
    model = analysis["models"]["amplitude"]
    unit = copy.deepcopy(model)
    for term in unit["terms"].values():
        term.update(real=1, imag=0)
    sizes = zemach.run({"zemach": 1, "models": {"unit": unit}}, folder / "unit", report=False)
    truth = np.array(
        [
            np.sqrt(share / sizes[f"unit.{name}.fraction"].value) * np.exp(1j * phase)
            for name, share, phase in zip(model["terms"], shares, phases, strict=True)
        ]
    )
    truth /= truth[0]
    for term, c in zip(model["terms"].values(), truth, strict=True):
        term.update(real=float(c.real), imag=float(c.imag))
    flat = model | {"terms": {"one": {"lineshape": "constant", "real": 1, "imag": 0}}}
    samples = {name: {"generate": {"model": name, "events": n}} for name, n in events.items()}
    generator = {"zemach": 1, "models": {"data": model, "simulation": flat}, "samples": samples}
    zemach.run(generator, folder / "made", report=False)
    for name in events:
        table = pq.read_table(folder / f"made/samples/{name}.parquet")
        table = table.select([column for column in table.column_names if column[0] == "p"])
        pq.write_table(table, folder / f"{name}.parquet", use_dictionary=False)
        np.save(folder / f"{name}.npy", np.array(table.columns).reshape(3, 4, -1))
    rng = np.random.default_rng(1)
    for term in list(model["terms"].values())[1:]:
        for key in ("real", "imag"):
            term[key] = {"start": term[key] * float(rng.choice([0.8, 1.2]))}
    for term in model["terms"].values():
        if isinstance(term.get("mass"), dict):  # a mass starts off by 20% of its width
            width = term["width"]["start"]
            term["mass"]["start"], term["width"]["start"] = (
                term["mass"]["start"] + 0.2 * width,
                1.2 * width,
            )
    (folder / "workload.json").write_text(json.dumps(analysis))  # JSON is YAML too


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
    plan = Plan(Document.read(folder / "workload.json"))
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
    names = [free.name.partition(".")[2].replace(".", "_") for free in step.fit.space.free]
    errors = dict(zip(names, np.linalg.norm(verdict.root, axis=1), strict=True))
    return {"warm": statistics.median(times), "nll": verdict.stop.nll.value, "errors": errors}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--peers", required=True, help="a Python that has the peers installed")
    parser.add_argument("--repeats", type=int, default=3, help="of each cold process")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own: a child's peak memory starts from its parent's.
        workload, peer = options.workload, WORKLOADS[options.workload][3]
        code = f"import dalitz, pathlib; dalitz.prepare({workload!r}, pathlib.Path({scratch!r}))"
        subprocess.run([sys.executable, "-c", code], cwd=HERE, check=True)
        commands = {
            "zemach": [
                sys.executable,
                "-m",
                "zemach",
                "run",
                "workload.json",
                "--no-report",
                "--out",
            ],
            peer: [options.peers, HERE.resolve() / f"peers/{peer}_{workload}.py"],
            "JAX by hand": [options.peers, HERE.resolve() / f"peers/jax_{workload}.py"],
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
        ratios = [row["errors"][key] / error for key, error in ours["errors"].items()]
        if abs(row["nll"] - ours["nll"]) > 0.01 or not np.allclose(ratios, 1, 0.02):
            sys.exit(f"{name} does not agree with zemach on the minimum or its errors")


if __name__ == "__main__":
    main()
