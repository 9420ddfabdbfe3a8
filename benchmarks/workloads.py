"""The events and starting values of the workloads, in a form for each program."""

import copy
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import zemach
from zemach.config.loading import read_document

HERE = Path(__file__).parent
#: The number of events, and each term's share and phase in the truth.
TRUTHS = {
    "w1": (
        13_498,
        (0.55, 0.05, 0.06, 0.10, 0.04, 0.04, 0.06, 0.04, 0.02),
        (0.0, 2.5, -2.0, 0.7, -0.9, 2.2, -2.4, 0.9, -0.6),
    ),
    "w2": (4_900, (0.35, 0.40, 0.08, 0.04, 0.10), (0.0, -2.2, 0.8, 2.4, -0.7)),
}


def prepare(workload, folder):
    analysis = read_document(HERE / f"{workload}.yaml").data
    if workload in TRUTHS:
        count, shares, phases = TRUTHS[workload]
        dalitz(analysis, folder, {"data": count, "simulation": 500_000}, shares, phases)
        for name in ("data", "simulation"):
            vectors = np.array(pq.read_table(folder / f"{name}.parquet").columns).reshape(3, 4, -1)
            np.save(folder / f"{name}.npy", vectors)
            np.save(folder / f"{name}_rows.npy", vectors.transpose(2, 0, 1))
    else:
        yields(analysis, folder)
    (folder / "workload.json").write_text(json.dumps(analysis))  # JSON is YAML too


def yields(analysis, folder):
    x = (np.arange(20) + 0.5) / 20
    table = np.column_stack([x, 0.1 + 3 * x**3, 0.5 + x, 0.1 + 3 * (1 - x) ** 2])
    names = "nn,signal,bb,qq"
    np.savetxt(folder / "templates.csv", table, delimiter=",", header=names, comments="")
    (folder / "made.json").write_text(json.dumps(analysis))
    zemach.run(folder / "made.json", folder / "made", only="samples.data", report=False)
    data = pq.read_table(folder / "made/samples/data.parquet")
    np.savez(folder / "data.npz", **{name: data[name].to_numpy() for name in data.column_names})
    analysis["fits"]["nominal"]["ranges"] = analysis["samples"]["data"]["generate"]["ranges"]
    analysis["samples"]["data"] = {"file": "made/samples/data.parquet"}


def dalitz(analysis, folder, events, shares, phases):
    """Writes the events, and gives the model starting values 20% off the truth."""
    model = analysis["models"]["amplitude"]
    with_truth(model, folder, shares, phases)
    flat = model | {"terms": {"one": {"lineshape": "constant", "real": 1, "imag": 0}}}
    samples = {name: {"generate": {"model": name, "events": n}} for name, n in events.items()}
    generator = {"zemach": 1, "models": {"data": model, "simulation": flat}, "samples": samples}
    zemach.run(generator, folder / "made", report=False)
    for name in events:
        table = pq.read_table(folder / f"made/samples/{name}.parquet")
        table = table.select([column for column in table.column_names if column[0] == "p"])
        pq.write_table(table, folder / f"{name}.parquet", use_dictionary=False)
    started_off(model)


def with_truth(model, folder, shares, phases):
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


def started_off(model):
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
