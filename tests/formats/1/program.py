"""A program that uses each public name of format 1. That release printed `program.json`."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import zemach

STORED = Path(__file__).parent
masses, plot = (
    {name: table[name].to_numpy() for name in table.column_names}
    for table in (pq.read_table(STORED / f"output/samples/{n}.parquet") for n in ("masses", "plot"))
)
plot = {name: plot[name] for name in ("s12", "s13")}


@zemach.shape
def bell(x, centre, size):
    return np.exp(-(((x - centre) / size) ** 2) / 2)


@zemach.lineshape
def pole(s, mass, width):
    return 1 / (mass**2 - s - 1j * mass * width)


peak = {"centre": {"start": 1.87}, "size": "width"}
parts = {"signal": {"model": "peak", "fraction": {"start": 0.6}}, "background": {"model": "slope"}}
spectrum = zemach.Model(
    model={"type": "sum", "components": parts},
    models={
        "peak": {"type": "plugin", "function": "bell", "of": "m", "parameters": peak},
        "slope": {"type": "exponential", "of": "m", "slope": -8},
    },
    parameters={"width": {"start": 0.008}},
    samples={},
    ranges={"m": [1.81, 1.95]},
    plugins=[bell],
)
weighted = {"m": masses["m"], "w": 0.5 + np.arange(len(masses["m"])) % 2}
mass = spectrum.fit(data=weighted, weight="w", seed=1, intervals=["model.signal.fraction"])

kstar = {"pair": [1, 2], "spin": 1, "mass": 0.896, "width": 0.047, "magnitude": 1, "phase": 0}
flat = {"lineshape": "constant", "magnitude": {"start": 4}, "phase": {"start": 0.5}}
decay = zemach.Model(
    {
        "type": "dalitz",
        "decay": "D+ -> K- pi+ pi+",
        "masses": [1.86966, 0.493677, 0.13957, 0.13957],
        "terms": {"kstar": kstar | {"lineshape": "plugin", "function": "pole"}, "flat": flat},
    },
    plugins=[pole],
)
fit, nll = decay.fit(plot), decay.likelihood(data=plot, weight=None)
point = {"s12": [0.8], "s13": [1.3]}

files = {n: {"file": str(STORED / f"output/samples/{n}.parquet")} for n in ("masses", "plot")}
results = zemach.run(
    analysis=STORED / "analysis.yaml",
    out="out",
    patch={f"samples.{name}": entry for name, entry in files.items()},
    only=["measurements", "systematics"],
    report=False,
    workers=1,
    scheduler=None,
    plugins=[],
)
produced = zemach.load(folder="out")["produced"]
try:
    zemach.run({"zemach": 1, "fits": {"a": {"data": "none", "model": "none"}}}, "refused")
except zemach.InputError as error:
    refused = isinstance(error.cause, str) and list(error.place[:2])

numbers = {
    "fraction": [mass["signal.fraction"].value, mass["signal.fraction"].stat],
    "interval": mass["signal.fraction"].interval,
    "fit": [fit["flat.magnitude"].value, fit["kstar.fraction"].stat],
    "fractions": decay.fractions["kstar.fraction"].value,
    "density": decay.density(data=point).tolist(),
    "amplitude": abs(decay.amplitudes(data=point)["kstar"]).tolist(),
    "nll": [nll(nll.start), *nll.gradient(values=nll.start), *nll.hessian(values=nll.start)[0]],
    "produced": [produced.value, produced.stat, produced.syst["shape"], produced.groups["syst"]],
    "covariance": results.fits["mass"]["covariance"][0][0],
}
facts = {
    "ok": [mass.ok, fit.ok, results.ok],
    "types": [isinstance(fit, zemach.Fit), isinstance(nll, zemach.Likelihood)],
    "results": [isinstance(results, zemach.Results), isinstance(produced, zemach.Result)],
    "names": [list(nll.names), "produced" in results.values, "values" in results.to_dict()],
    "likelihood": [nll.errordef, bool(nll.accuracy(values=nll.start) < 1e-4)],
    "events": [results.samples["masses"]["events"], len(decay.generate(events=50, seed=2)["s12"])],
    "plot": ["m23" in fit.plots, hasattr(fit.plot(name="m23"), "savefig")],
    "texts": [isinstance(results.warnings, list), isinstance(zemach.__version__, str)],
    "refused": refused,
}
print(json.dumps({"numbers": numbers, "facts": facts}, indent=1))
