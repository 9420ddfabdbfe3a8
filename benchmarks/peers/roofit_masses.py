"""The mass fit of a million events in RooFit, with its default vectorised backend."""

import numpy as np
import ROOT
from masses import PARAMETERS, RANGE
from protocol import answer

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.WARNING)
space = ROOT.RooWorkspace()
for name, numbers in ({"m": RANGE} | PARAMETERS).items():
    space.factory(f"{name}[{','.join(map(str, numbers[:3]))}]")
space.factory("CrystalBall::peak(m, mean, sigma, alpha_low, n_low, alpha_high, n_high)")
space.factory("SUM::whole(n_signal*peak, n_background*Exponential::tail(m, slope))")
data = ROOT.RooDataSet.from_numpy({"m": np.load("data.npz")["m"]}, [space["m"]])
steps = dict.fromkeys(PARAMETERS, 0.0)


def fit():
    for name, (start, *_) in PARAMETERS.items():
        space[name].setVal(start)
        space[name].setError(steps[name])
    # Without the offset, Minuit stops 0.1 above the minimum of so large an NLL.
    space["whole"].fitTo(data, PrintLevel=-1, Offset=True)
    nll = space["whole"].createNLL(data).getVal()
    # Later fits take their first steps from these errors, as they would in a user's script.
    steps.update({name: space[name].getError() for name in steps})
    return nll, {ours: (space[n].getVal(), steps[n]) for n, (*_, ours) in PARAMETERS.items()}


answer(fit, None)
