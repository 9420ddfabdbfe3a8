"""The mass fit of a million events in zfit, with Minuit on zfit's own gradient."""

import math
import os

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "2", "ZFIT_DISABLE_TF_WARNINGS": "1"}

import numpy as np
import zfit
from masses import PARAMETERS, RANGE
from protocol import answer

axis, events = zfit.Space("m", *RANGE), np.load("data.npz")["m"]
free = {
    name: zfit.Parameter(name, start, low, high, stepsize=0.01 * (high - low))
    for name, (start, low, high, _) in PARAMETERS.items()
}
peak = zfit.pdf.DoubleCB(*list(free.values())[:6], obs=axis, extended=free["n_signal"])
tail = zfit.pdf.Exponential(free["slope"], obs=axis, extended=free["n_background"])
loss = zfit.loss.ExtendedUnbinnedNLL(zfit.pdf.SumPDF([peak, tail]), zfit.Data(events, obs=axis))


def fit():
    zfit.param.set_values(list(free.values()), [start for start, *_ in PARAMETERS.values()])
    result = zfit.minimize.Minuit(gradient="zfit").minimize(loss)
    errors = result.hesse(method="minuit_hesse", name="hesse")
    found = {
        PARAMETERS[n][3]: (result.params[p]["value"], errors[p]["error"]) for n, p in free.items()
    }
    # zfit alone keeps the Poisson's log N!
    return float(loss.value(full=True)) - math.lgamma(len(events) + 1), found


answer(fit, None)
