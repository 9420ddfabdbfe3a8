"""The workloads W4 and W5: their events, and analysis files that start 20% from the truth."""

import copy
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import zemach
from zemach.config.loading import read_document

HERE = Path(__file__).parent
SIMULATED = 500_000
#: For each workload: the number of events, and the states whose masses and widths float.
WORKLOADS = {
    "w4a": (20_000, ()),
    "w4b": (20_000, ("a1", "rho")),
    "w5a": (100_000, ()),
    "w5b": (100_000, ("lambda_1520", "lambda_2000")),
}


def truth_of(workload):
    """The model, in which each floating value starts at its true value."""
    (model,) = read_document(HERE / f"{workload[:2]}.yaml").data["models"].values()
    for label in WORKLOADS[workload][1]:
        state = (model.get("states", {}) | model["terms"])[label]
        state |= {key: {"start": state[key]} for key in ("mass", "width")}
    return model


def started_off(entry, rng):
    """Moves each start by 20%, and a mass by 20% of its width."""
    if isinstance(entry.get("mass"), dict):
        entry["mass"]["start"] += 0.2 * entry["width"]["start"]
        entry["width"]["start"] *= 1.2
    for key, value in entry.items():
        if isinstance(value, dict) and "start" not in value:
            started_off(value, rng)
        elif isinstance(value, dict) and key not in ("mass", "width"):
            value["start"] *= float(rng.choice([0.8, 1.2]))


def prepare(workload, folder):
    """Writes workload.json, and the events as Parquet files and (events, daughters, 4) arrays."""
    model = truth_of(workload)
    flat = {key: model[key] for key in ("type", "decay", "masses")}
    flat["terms"] = {"one": {"lineshape": "constant", "real": 1, "imag": 0}}
    events = {"data": WORKLOADS[workload][0], "simulation": SIMULATED}
    samples = {name: {"generate": {"model": name, "events": n}} for name, n in events.items()}
    models = {"data": truth_of(f"{workload[:2]}a"), "simulation": flat}
    zemach.run({"zemach": 1, "models": models, "samples": samples}, folder / "made", report=False)
    for name, count in events.items():
        table = pq.read_table(folder / f"made/samples/{name}.parquet")
        table = table.select([column for column in table.column_names if column[0] == "p"])
        pq.write_table(table, folder / f"{name}.parquet", use_dictionary=False)
        np.save(folder / f"{name}_rows.npy", np.array(table.columns).T.reshape(count, -1, 4))
    started_off(model := copy.deepcopy(model), np.random.default_rng(1))
    analysis = {
        "zemach": 1,
        "samples": {name: {"file": f"{name}.parquet"} for name in events},
        "models": {"amplitude": model},
        "fits": {"nominal": {"data": "data", "model": "amplitude", "accepted": "simulation"}},
    }
    (folder / "workload.json").write_text(json.dumps(analysis))  # JSON is YAML too
