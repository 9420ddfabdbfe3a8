"""W3 in RooFit, with its default vectorised backend."""

import numpy as np
import ROOT
from protocol import answer
from yields import PARAMETERS, RANGES

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.WARNING)
space = ROOT.RooWorkspace()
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

for name, numbers in (RANGES | PARAMETERS).items():
    space.factory(f"{name}[{','.join(map(str, numbers[:3]))}]")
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
NAMES = {own: entry[3] for own, entry in PARAMETERS.items()}
START = {ours: start for start, _, _, ours in PARAMETERS.values()}
steps = dict.fromkeys(PARAMETERS, 0.0)


def place(values):
    for own, ours in NAMES.items():
        space[own].setVal(values[ours])
        space[own].setError(steps[own])


def fit():
    place(START)
    nll = model.fitTo(data, Save=True, PrintLevel=-1).minNll()
    # Later fits take their first steps from these errors, as they would in a user's script.
    steps.update({own: space[own].getError() for own in steps})
    return nll, {ours: (space[own].getVal(), steps[own]) for own, ours in NAMES.items()}


def toy(values, rng):
    place(values)
    model.fitTo(model.generate(set(observables), Extended=True), Save=True, PrintLevel=-1)


answer(fit, toy)
