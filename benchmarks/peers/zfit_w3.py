"""W3 in zfit, with Minuit on zfit's own gradient, and its sampler for toys."""

import math
import os

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "2", "ZFIT_DISABLE_TF_WARNINGS": "1"}

from functools import cache

import numpy as np
import zfit
from protocol import answer
from yields import PARAMETERS, RANGES
from zfit import pdf

axes = {name: zfit.Space(name, *ends) for name, ends in RANGES.items()}
space = zfit.dimension.combine_spaces(*axes.values())
free = {
    name: zfit.Parameter(name, start, low, high, stepsize=0.1 * abs(start))
    for name, (start, low, high, _) in PARAMETERS.items()
}
heights = np.genfromtxt("templates.csv", delimiter=",", names=True)


def gaussians(mean, sigmas):
    return pdf.SumPDF([pdf.Gauss(mean, sigma, axes["de"]) for sigma in sigmas], [0.6, 0.3])


def series(axis, *coefficients):
    return pdf.Chebyshev(axes[axis], list(coefficients))


def template(name):
    bins = zfit.Space("nn", binning=zfit.binned.RegularBinning(20, 0, 1, name="nn"))
    counts = zfit.data.BinnedData.from_tensor(bins, heights[name].copy())
    return pdf.UnbinnedFromBinnedPDF(pdf.HistogramPDF(counts, extended=False), axes["nn"])


rho1, rho2 = (pdf.Cauchy(0.775, 0.15 / 2, axes[m]) for m in ("m1", "m2"))
wide1, wide2 = (pdf.Cauchy(0.75, 0.5 / 2, axes[m]) for m in ("m1", "m2"))
f0, peak = pdf.Cauchy(0.98, 0.1 / 2, axes["m2"]), gaussians(free["mu"], [free["sigma"], 0.045, 0.1])
polarised = [pdf.ProductPDF([series(c, 0.0, a) for c in ("c1", "c2")]) for a in (0.9, -0.9)]
low, network = gaussians(-0.1, [0.04, 0.08, 0.15]), template("signal")
bowls = [series(c, 0.0, free["a2"]) for c in ("c1", "c2")]
factors = {
    "n_signal": [peak, rho1, rho2, pdf.SumPDF(polarised, free["fl"]), network],
    "n_peaking": [peak, rho1, f0, series("c1", 0.0, 0.9), series("c2", 0.1), network],
    "n_bb": [low, rho1, wide2, series("c1", 0.3), series("c2", -0.3), template("bb")],
    "n_qq": [series("de", free["slope"]), wide1, wide2, *bowls, template("qq")],
}
model = pdf.SumPDF([pdf.ProductPDF(f, obs=space, extended=free[n]) for n, f in factors.items()])
events = np.load("data.npz")
data = zfit.Data(np.column_stack([events[name] for name in RANGES]), obs=space)
nominal, minuit = zfit.loss.ExtendedUnbinnedNLL(model, data), zfit.minimize.Minuit(gradient="zfit")


def minimised(loss):
    result = minuit.minimize(loss)
    errors = result.hesse(method="minuit_hesse", name="hesse")
    found = {
        PARAMETERS[n][3]: (result.params[p]["value"], errors[p]["error"]) for n, p in free.items()
    }
    return float(loss.value(full=True)), found


def fit():
    zfit.param.set_values(list(free.values()), [start for start, *_ in PARAMETERS.values()])
    nll, found = minimised(nominal)
    return nll - math.lgamma(len(events["de"]) + 1), found  # zfit alone keeps the Poisson's log N!


@cache
def resampled():
    sampler = model.create_sampler()
    return sampler, zfit.loss.ExtendedUnbinnedNLL(model, sampler)


def toy(values, rng):
    zfit.param.set_values(list(free.values()), [values[ours] for *_, ours in PARAMETERS.values()])
    sampler, loss = resampled()
    sampler.resample()
    minimised(loss)


answer(fit, toy)
