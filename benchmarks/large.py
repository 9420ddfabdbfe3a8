"""The events and analysis files of `scale.py`."""

import copy
import json

import numpy as np
import pyarrow.parquet as pq
import uproot
from workloads import started_off, with_truth

import zemach

PION, KAON, D = 0.13957, 0.493677, 1.86484
FLOATING = ("r1", "r12")


def model():
    """D⁰ → K⁻π⁺π⁰ with ten made-up resonances in each pair."""
    terms = {}
    for pair, low, high in (([1, 2], 0.75, 1.65), ([2, 3], 0.45, 1.3), ([1, 3], 0.75, 1.65)):
        for index, mass in enumerate(np.linspace(low, high, 10).round(3).tolist()):
            spin, width = index % 3, 0.04 + 0.015 * (index % 4)
            terms[f"r{len(terms)}"] = {"pair": pair, "spin": spin, "mass": mass, "width": width}
    return {
        "type": "dalitz",
        "decay": "D0 -> K- pi+ pi0",
        "masses": [D, KAON, PION, PION],
        "angular": "helicity",
        "radius": 3,
        "parent_radius": 3,
        "terms": terms,
    }


def prepare_fit(folder, data, simulation):
    rng, amplitude = np.random.default_rng(1), model()
    shares = np.append(0.2, rng.uniform(0.01, 0.05, 29))
    with_truth(amplitude, folder, shares, rng.uniform(-np.pi, np.pi, 30))
    (folder / "truth.json").write_text(json.dumps(amplitude["terms"]))
    flat = amplitude | {"terms": {"one": {"lineshape": "constant", "real": 1, "imag": 0}}}
    counts = {"data": data, "simulation": simulation}
    samples = {name: {"generate": {"model": name, "events": n}} for name, n in counts.items()}
    generator = {"zemach": 1, "models": {"data": amplitude, "simulation": flat}, "samples": samples}
    zemach.run(generator, folder / "made", report=False)
    for name, count in counts.items():
        momenta = [f"p{i}_p{axis}" for i in (1, 2, 3) for axis in "xyz"]
        table = pq.read_table(folder / f"made/samples/{name}.parquet", columns=momenta)
        for size, part in (("whole", table), ("tenth", table.slice(0, count // 10))):
            pq.write_table(part, folder / f"{name}_{size}.parquet", use_dictionary=False)
    fitted = copy.deepcopy(amplitude)
    for term in map(fitted["terms"].get, FLOATING):
        term.update(mass={"start": term["mass"]}, width={"start": term["width"]})
    started_off(fitted)
    vectors = {
        f"p{i}": {**{f"p{axis}": f"p{i}_p{axis}" for axis in "xyz"}, "mass": mass}
        for i, mass in enumerate(amplitude["masses"][1:], 1)
    }
    kinematics = {"vectors": vectors, "dalitz": {"daughters": list(vectors), "parent": D}}
    analysis = {
        "zemach": 1,
        "samples": {name: {"file": f"{name}_whole.parquet", **kinematics} for name in counts},
        "models": {"amplitude": fitted},
        "fits": {"nominal": {"data": "data", "model": "amplitude", "accepted": "simulation"}},
    }
    (folder / "large.json").write_text(json.dumps(analysis))


def check_fit(folder, out):
    results, pulls = zemach.load(folder / out), []
    for name, term in list(json.loads((folder / "truth.json").read_text()).items())[1:]:
        for key in ("real", "imag", *("mass", "width") * (name in FLOATING)):
            found = results[f"nominal.amplitude.{name}.{key}"]
            pulls.append((found.value - term[key]) / np.hypot(found.stat, found.groups["syst"]))
    assert results.ok and np.abs(pulls).max() < 5, pulls
    spread = np.mean(np.square(pulls)) ** 0.5
    print(f"\nThe {len(pulls)} pulls of the last have an RMS of {spread:.2f}.")


def prepare_ntuples(folder, columns, used, rows):
    """Two files that agree in the columns that the analysis reads."""
    for count in (used, columns):
        with uproot.recreate(folder / f"{count}.root", compression=None) as file:
            names = [f"x{i}" for i in range(count)]
            tree = file.mktree("events", dict.fromkeys(names, "float32"))
            for basket in range(20):
                rng = np.random.default_rng(basket)
                tree.extend({n: rng.standard_normal(rows // 20, "float32") for n in names})
        peak = {"type": "gaussian", "of": "x0", "mean": {"start": 0.1}, "sigma": {"start": 1.2}}
        cuts = {f"cut{i}": f"x{i} > -1" for i in range(1, used)}
        analysis = {
            "zemach": 1,
            "samples": {"data": {"file": f"{count}.root", "cuts": cuts}},
            "models": {"peak": peak},
            "fits": {"nominal": {"data": "data", "model": "peak", "ranges": {"x0": [-5, 5]}}},
        }
        (folder / f"{count}.json").write_text(json.dumps(analysis))
