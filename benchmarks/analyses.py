"""The benchmarks' analysis files. Each function writes `workload.json` into its folder."""

import json

import decay_time
import limit
import numpy as np
import pyarrow.parquet as pq
from large import prepare_fit
from workloads import HERE, prepare

import zemach
from zemach.config.loading import read_document

RANGES = {"m": [5.0, 5.6]}
PLUGIN = """
import numpy as np
import zemach

@zemach.shape
def cruijff(m, mean, sigma_low, sigma_high, tail_low, tail_high):
    square, low = (m - mean) ** 2, m < mean
    sigma, tail = np.where(low, sigma_low, sigma_high), np.where(low, tail_low, tail_high)
    return np.exp(-square / (2 * sigma**2 + tail * square))
"""


def _write(folder, **sections):
    (folder / "workload.json").write_text(json.dumps({"zemach": 1, **sections}))


def _starts(values, factor=1.0):
    return {key: {"start": value * factor} for key, value in values.items()}


def _mass_fit(folder, events, peak, widths):
    """A peak on an exponential. `peak` makes the model of its values. `widths` start 15% off."""
    slope, own = {"type": "exponential", "of": "m"}, sorted(folder.glob("*.py"))
    parts = {"signal": {"model": "peak", "fraction": 0.5}, "background": {"model": "slope"}}
    models = {"peak": peak({"mean": 5.28, **widths}), "slope": slope | {"slope": -3}}
    generator = {
        "zemach": 1,
        "models": models | {"whole": {"type": "sum", "components": parts}},
        "samples": {"data": {"generate": {"model": "whole", "events": events, "ranges": RANGES}}},
    }
    zemach.run(generator, folder / "made", report=False, plugins=own)
    components = {
        "signal": {"model": "peak", "yield": {"start": 0.4 * events}},
        "background": {"model": "slope", "yield": {"start": 0.6 * events}},
    }
    _write(
        folder,
        samples={"data": {"file": "made/samples/data.parquet"}},
        models={
            "peak": peak({"mean": {"start": 5.275}, **_starts(widths, 1.15)}),
            "slope": slope | {"slope": {"start": -2}},
        },
        fits={"nominal": {"data": "data", "ranges": RANGES, "components": components}},
    )


def million(folder, events=10**6):
    widths = {"sigma": 0.018, "alpha_low": 1.5, "n_low": 3, "alpha_high": 2, "n_high": 5}
    _mass_fit(folder, events, lambda p: {"type": "double_crystal_ball", "of": "m", **p}, widths)


def plugin(folder):
    (folder / "own.py").write_text(PLUGIN)
    widths = {"sigma_low": 0.02, "sigma_high": 0.016, "tail_low": 0.15, "tail_high": 0.1}
    shape = {"type": "plugin", "function": "cruijff", "of": "m"}
    _mass_fit(folder, 200_000, lambda p: shape | {"parameters": p}, widths)


def small(folder, events):
    """The model of MoreFit's benchmark, arXiv:2505.12414."""
    peak = {
        "mean": {"start": 5.28, "min": 5, "max": 6},
        "sigma": {"start": 0.06, "min": 0.005, "max": 0.13},
    }
    parts = {
        "signal": {"model": "peak", "fraction": {"start": 0.3, "min": 0, "max": 1}},
        "background": {"model": "slope"},
    }
    slope, ranges = {"start": -1, "min": -10, "max": 10}, {"m": [5, 7]}
    _write(
        folder,
        samples={"data": {"generate": {"model": "whole", "events": events, "ranges": ranges}}},
        models={
            "peak": {"type": "gaussian", "of": "m", **peak},
            "slope": {"type": "exponential", "of": "m", "slope": slope},
            "whole": {"type": "sum", "components": parts},
        },
        fits={"nominal": {"data": "data", "model": "whole", "ranges": ranges}},
    )


def _generated_and_fitted(folder, decay, terms, events):
    model = {"type": "dalitz", "decay": decay, "normalise": True, "terms": terms}
    _write(
        folder,
        samples={"data": {"generate": {"model": "amplitude", "events": events}}},
        models={"amplitude": model},
        fits={"nominal": {"data": "data", "model": "amplitude"}},
    )


def phi(folder):
    terms = {
        "kstar": {"pair": [2, 3], "spin": 1, "mass": 0.896, "width": 0.047, "real": 1, "imag": 0},
        "phi": {"resonance": "phi(1020)", **_starts({"magnitude": 1.05, "phase": 2.9})},
        "scalar": {"pair": [2, 3], "spin": 0, "mass": 1.43, "width": 0.27}
        | _starts({"magnitude": 0.85, "phase": 1.2}),
        "flat": {"lineshape": "constant", **_starts({"magnitude": 0.5, "phase": -1})},
    }
    _generated_and_fitted(folder, "D+ -> K+ K- pi+", terms, 50_000)


def terms(folder, count):
    """Made-up resonances in all three pairs, with 20,000 events."""
    rng, found = np.random.default_rng(1), {}
    for pair, low, high in (([1, 2], 0.75, 1.65), ([2, 3], 0.45, 1.3), ([1, 3], 0.75, 1.65)):
        for index, mass in enumerate(np.linspace(low, high, count // 3).round(3).tolist()):
            shape = {"pair": pair, "spin": index % 3, "mass": mass, "width": 0.04 + index % 4 / 60}
            value = {"magnitude": rng.uniform(0.7, 1.3), "phase": rng.uniform(-3, 3)}
            found[f"r{len(found)}"] = shape | (_starts(value) if found else value)
    _generated_and_fitted(folder, "D0 -> K- pi+ pi0", found, 20_000)


def bins(folder, across, along):
    """A D decay with a veto, and an efficiency map on its square plot."""
    phi(folder)
    analysis = json.loads((folder / "workload.json").read_text())
    model, square = analysis["models"]["amplitude"], {"model": "amplitude", "pair": [2, 3]}
    flat = model | {"terms": {"one": {"lineshape": "constant", "real": 1, "imag": 0}}}
    samples = {
        "data": analysis["samples"]["data"],
        "simulation": {"generate": {"model": "flat", "events": 500_000}},
    }
    made = {"zemach": 1, "models": {"amplitude": model, "flat": flat}, "samples": samples}
    zemach.run(made, folder / "made", report=False)
    read = {"square": square, "cuts": {"veto": "not (1.40 < s13 < 1.45)"}}
    efficiency = {"type": "histogram", "of": ["m_prime", "theta_prime"], "sample": "simulation"}
    _write(
        folder,
        samples={name: {"file": f"made/samples/{name}.parquet", **read} for name in samples},
        models={"amplitude": model, "map": efficiency | {"bins": [across, along], "smooth": True}},
        fits={"nominal": {"data": "data", "model": "amplitude", "efficiency": "map"}},
    )


def large(folder, events=10**6):
    prepare_fit(folder, events, 10_000_000)
    (folder / "large.json").rename(folder / "workload.json")


def baryon(folder, events=10**6, simulated=2 * 10**6, count=50):
    """A polarised Λb → pK⁻π⁰ with `count` made-up resonances, each with two couplings."""
    rng, terms = np.random.default_rng(1), {}
    for index, mass in enumerate(np.linspace(1.6, 4.5, count).round(3).tolist()):
        pair, spin = ([1, 2], [1, 3], [2, 3])[index % 3], index // 3 % 2
        state = {"spin": spin + 1 / 2, "parity": (-1) ** (index // 6)}
        sides = {"up": ["1/2", 0], "down": ["-1/2", 0]}
        if 1 not in pair:
            state = {"spin": spin, "parity": (-1) ** spin}
            sides = {"up": [0, "1/2"], "down": [0, "-1/2"]}
        couplings = {k: {"helicity": h, "real": 1, "imag": 0} for k, h in sides.items()}
        terms[f"r{index}"] = {"pair": pair, "mass": mass, "width": 0.15, "couplings": couplings}
        terms[f"r{index}"] |= state
    flat = {"type": "cascade", "decay": "Lambda_b0 -> p K- pi0"}
    model = flat | {"polarisation": {"x": 0, "y": 0, "z": -0.65}, "terms": terms}
    flat["terms"] = {"one": {"lineshape": "constant", "real": 1, "imag": 0}}
    sizes = zemach.run({"zemach": 1, "models": {"unit": model}}, folder / "unit", report=False)
    for name, term in terms.items():
        for coupling in term["couplings"].values():
            size = rng.uniform(0.7, 1.3) / np.sqrt(sizes[f"unit.{name}.fraction"].value)
            value = size * np.exp(1j * rng.uniform(-np.pi, np.pi))
            coupling.update(real=value.real, imag=value.imag)
    counts = {"data": events, "simulation": simulated}
    samples = {name: {"generate": {"model": name, "events": n}} for name, n in counts.items()}
    made = {"zemach": 1, "models": {"data": model, "simulation": flat}, "samples": samples}
    zemach.run(made, folder / "made", report=False)
    for coupling in [each for term in terms.values() for each in term["couplings"].values()][1:]:
        coupling |= _starts({k: coupling[k] for k in ("real", "imag")}, rng.choice([0.8, 1.2]))
    _write(
        folder,
        samples={name: {"file": f"made/samples/{name}.parquet"} for name in counts},
        models={"amplitude": model},
        fits={"nominal": {"data": "data", "model": "amplitude", "accepted": "simulation"}},
    )


def decay_times(folder, events):
    decay_time.prepare(folder / "w6.parquet", events)
    _write(folder, **read_document(HERE / "w6.yaml").data)


def upper_limit(folder, toys):
    np.savetxt(folder / "data.csv", limit.masses(), header="m", comments="")
    (folder / "analysis.yaml").write_text(limit.ANALYSIS % (limit.LEVEL, toys))
    _write(folder, **read_document(folder / "analysis.yaml").data)


def peer_workload(folder, name):
    if name != "million":
        return prepare(name, folder)
    million(folder)
    masses = pq.read_table(folder / "made/samples/data.parquet")["m"]
    np.savez(folder / "data.npz", m=masses.to_numpy())


def texts(folder):
    """Text tables of a million rows."""
    import pandas as pd

    values = np.random.default_rng(1).normal(1000, 300, (1_000_000, 30))
    wide = pd.DataFrame(values).add_prefix("c")
    narrow, options = wide.iloc[:, :5], {"index": False, "float_format": "%.7g"}
    narrow.to_csv(folder / "digits.csv", index=False)
    narrow.to_csv(folder / "narrow.csv", **options)
    narrow.to_csv(folder / "semicolons.csv", sep=";", decimal=",", **options)
    narrow.to_csv(folder / "spaces.txt", sep=" ", **options)
    wide.round(3).to_csv(folder / "wide.csv", index=False)
