"""W3 in RooFit, with its default vectorised backend: one fit of the data, then toys from it."""

import json
import sys
import time

import numpy as np
import ROOT

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.WARNING)
space = ROOT.RooWorkspace()
RANGES = {
    "de": "-0.2,0.2",
    "m1": "0.5,1.1",
    "m2": "0.5,1.1",
    "c1": "-1,1",
    "c2": "-1,1",
    "nn": "0,1",
}
#: RooFit's name, its start and limits, and zemach's name.
PARAMETERS = [
    ("mu", "0.005,-0.05,0.05", "core.mean"),
    ("sigma", "0.02,0.005,0.04", "core.sigma"),
    ("slope", "-0.3,-0.95,0.95", "line.coefficients.1"),
    ("a2", "0.3,-0.9,0.9", "a2"),
    ("fl", "0.7,0,1", "angles.longitudinal.fraction"),
    ("n_signal", "400,0,5000", "whole.signal.yield"),
    ("n_peaking", "200,0,5000", "whole.peaking.yield"),
    ("n_bb", "400,0,5000", "whole.bb.yield"),
    ("n_qq", "1500,0,5000", "whole.qq.yield"),
]
MODEL = """
SUM::peak(0.6*Gaussian::p1(de,mu,sigma), 0.3*Gaussian::p2(de,mu,0.045), Gaussian::p3(de,mu,0.1))
SUM::low(0.6*Gaussian::l1(de,-0.1,0.04), 0.3*Gaussian::l2(de,-0.1,0.08), Gaussian::l3(de,-0.1,0.15))
BreitWigner::rho1(m1,0.775,0.15)
BreitWigner::rho2(m2,0.775,0.15)
BreitWigner::wide1(m1,0.75,0.5)
BreitWigner::wide2(m2,0.75,0.5)
BreitWigner::f0(m2,0.98,0.1)
Chebychev::long1(c1,{0,0.9})
PROD::longitudinal(long1, Chebychev::long2(c2,{0,0.9}))
PROD::transverse(Chebychev::trans1(c1,{0,-0.9}), Chebychev::trans2(c2,{0,-0.9}))
SUM::angles(fl*longitudinal, transverse)
PROD::signal(peak, rho1, rho2, angles, h_signal)
PROD::peaking(peak, rho1, f0, long1, Chebychev::tilt2(c2,{0.1}), h_signal)
PROD::bb(low, rho1, wide2, Chebychev::bb1(c1,{0.3}), Chebychev::bb2(c2,{-0.3}), h_bb)
Chebychev::line(de,{slope})
PROD::qq(line, wide1, wide2, Chebychev::qq1(c1,{0,a2}), Chebychev::qq2(c2,{0,a2}), h_qq)
SUM::whole(n_signal*signal, n_peaking*peaking, n_bb*bb, n_qq*qq)
"""

for name, limits in [*RANGES.items(), *(entry[:2] for entry in PARAMETERS)]:
    space.factory(f"{name}[{limits}]")
space["nn"].setBins(20)
templates = np.genfromtxt("templates.csv", delimiter=",", names=True)
for name in ("signal", "bb", "qq"):
    heights = templates[name].copy()
    histogram = ROOT.RooDataHist.from_numpy(
        heights,
        [space["nn"]],
        bins=[20],
        ranges=[(0, 1)],
        weights_squared_sum=heights,
        name=name + "_bins",
    )
    space.Import(ROOT.RooHistPdf(f"h_{name}", "", {space["nn"]}, histogram))
for line in MODEL.strip().splitlines():
    space.factory(line)
model, observables = space["whole"], [space[name] for name in RANGES]
events = np.load("data.npz")
data = ROOT.RooDataSet.from_numpy({name: events[name] for name in RANGES}, observables)
model.fitTo(data, PrintLevel=-1)
fitted = {ours: (space[own].getVal(), space[own].getError()) for own, _, ours in PARAMETERS}

times, failed = [], 0
for _ in range(int(sys.argv[1])):
    started = time.perf_counter()
    for own, _, ours in PARAMETERS:
        space[own].setVal(fitted[ours][0])
        space[own].setError(fitted[ours][1])
    toy = model.generate(set(observables), Extended=True)
    failed += model.fitTo(toy, Save=True, PrintLevel=-1).status() != 0
    times.append(time.perf_counter() - started)
print(json.dumps({"toy": float(np.median(times)), "failed": failed, "fit": fitted}))
