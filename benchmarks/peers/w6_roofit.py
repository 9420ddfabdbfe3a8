"""W6 in RooFit: SCRIPT DATA.parquet [--backend cpu] [--strategy 0] [--repeats 3].

It needs ROOT, numpy and pyarrow, and uses only RooFit's own classes. RooFit has no analytic
integral of a spline times a decay, and would integrate numerically for each event. So the density
is normalised by hand: the integrals are taken at a few time errors, and a polynomial joins them.
"""

import argparse
import json
import math
import resource
import statistics
import time
from itertools import count
from pathlib import Path

import numpy as np
import ROOT
from pyarrow import parquet

LIFETIME, DELTA_GAMMA = 1.472, 0.2 / 1.472
MEAN, SIGMA, SCALE = -0.003, 0.012, 0.9
KNOTS = [0.3] * 3 + [0.3, 0.6, 1.0, 1.5, 2.5, 5.0, 12.0] + [12.0] * 3
SPLINE, FIXED = [0.3, 0.45, 0.6, 0.8, 0.9, 1, 1, 1, 1], "acceptance.coefficients.6"
#: Each tagger's mean eta, delta_p0 and delta_p1.
TAGGERS = {"os": (0.34, 0.012, 0.04), "ss": (0.38, -0.015, 0.0)}
CONSTRAINTS = {
    "os.p0": (0.345, 0.003),
    "os.p1": (0.95, 0.03),
    "ss.p0": (0.385, 0.005),
    "ss.p1": (0.9, 0.08),
}
COEFFICIENTS = {f"acceptance.coefficients.{i}": value for i, value in enumerate(SPLINE, 1)}
START = {
    "kk.lambda.magnitude": 0.9,
    "kk.lambda.phase": 0.5,
    "kk.delta_m": 17.75,
    "kk.production_asymmetry": 0.0,
    **{name: centre for name, (centre, _) in CONSTRAINTS.items()},
    **COEFFICIENTS,
}
STEP = 0.01
#: RooGaussModel recognises a function of time by this exact text, which is also its title.
BASES = (
    "exp(-@0/@1)*cosh(@0*@2/2)",
    "exp(-@0/@1)*sinh(@0*@2/2)",
    "exp(-@0/@1)*cos(@0*@2)",
    "exp(-@0/@1)*sin(@0*@2)",
)
NODES = 6  # the time errors at which the integrals are taken
#: RooFit's constraints are normalised Gaussians, which adds this to the NLL.
CONSTANT = sum(math.log(width * math.sqrt(2 * math.pi)) for _, width in CONSTRAINTS.values())

constant = ROOT.RooFit.RooConst
_numbers = count()


def kept(node):
    """RooFit's nodes do not own their inputs, so Python must not delete them."""
    ROOT.SetOwnership(node, False)
    return node


def made(kind, *arguments, title=""):
    return kept(kind(f"node{next(_numbers)}", title, *arguments))


def formula(text, *inputs):
    return made(ROOT.RooFormulaVar, text, list(inputs), title=text)


def product(*factors):
    return made(ROOT.RooProduct, list(factors))


def dot(left, right):
    return made(ROOT.RooAddition, ROOT.RooArgList(*left), ROOT.RooArgList(*right))


def b_spline(index, degree=3):
    """One basis function of the acceptance as a formula's text, by the Cox-de Boor recursion."""
    knots = KNOTS[index : index + degree + 2]
    if degree == 0:
        return f"(@0>={knots[0]} && @0<{knots[1]})"
    ramps = (index, knots[0], knots[-2]), (index + 1, knots[-1], knots[1])
    terms = [
        f"(@0-{zero})*({1 / (one - zero)})*{b_spline(lower, degree - 1)}"
        for lower, zero, one in ramps
        if zero != one
    ]
    return f"({'+'.join(terms)})"


def smeared(t, sigma, delta_m):
    """The four terms of RooBDecay, kept apart because that class adds them one event at a time."""
    resolution = made(ROOT.RooGaussModel, t, constant(MEAN), sigma)
    rates = [constant(DELTA_GAMMA)] * 2 + [delta_m] * 2
    return [
        kept(resolution.convolution(formula(text, t, constant(LIFETIME), rate), resolution))
        for text, rate in zip(BASES, rates, strict=True)
    ]


def integrals(index, error, delta_m):
    """The integrals of one B-spline times the four terms. They change only with delta_m."""
    # Each step of an integrator marks all that depends on its variable, so the variable is new.
    t = made(ROOT.RooRealVar, KNOTS[index], KNOTS[index + 4])
    spline = formula(b_spline(index), t)
    terms = smeared(t, constant(SIGMA + SCALE * error), delta_m)
    return [kept(product(spline, term).createIntegral({t})) for term in terms]


def normalisation(t_err, weights, coefficients, delta_m):
    """The integral over time and the sum over decisions, as a polynomial in the time error."""
    low, high = t_err.getMin(), t_err.getMax()
    errors = (low + high + (high - low) * np.polynomial.chebyshev.chebpts1(NODES)) / 2
    values = []
    for error in errors:
        table = [integrals(index, error, delta_m) for index in range(len(coefficients))]
        values.append(dot(weights, [dot(coefficients, row) for row in zip(*table, strict=True)]))
    to_powers = np.linalg.inv(np.vander(errors, increasing=True))
    return made(ROOT.RooPolyVar, t_err, [dot(map(constant, row), values) for row in to_powers])


def tag_weight(flavour, columns, parameters):
    """The share of one true flavour, times the probability of the decisions."""
    factors = [formula(f"(1-({flavour})*@0)/2", parameters["kk.production_asymmetry"])]
    for name, (mean, delta_p0, delta_p1) in TAGGERS.items():
        omega = f"@2+({flavour * delta_p0 / 2})+(@3+({flavour * delta_p1 / 2}))*(@1-{mean})"
        inputs = [columns[f"tag_{name}"], columns[f"eta_{name}"]]
        inputs += [parameters[f"{name}.p0"], parameters[f"{name}.p1"]]
        factors.append(formula(f"(1+({flavour})*@0*(1-2*({omega})))/(1+@0*@0)", *inputs))
    return product(*factors)


def model(columns, parameters):
    """Gives the density, and the CP observables by their names."""
    t, t_err, delta_m = columns["t"], columns["t_err"], parameters["kk.delta_m"]
    polar = parameters["kk.lambda.magnitude"], parameters["kk.lambda.phase"]
    s = formula("2*@0*sin(@1)/(1+@0*@0)", *polar)
    c = formula("(1-@0*@0)/(1+@0*@0)", polar[0])
    a = formula("-2*@0*cos(@1)/(1+@0*@0)", *polar)
    one, minus = constant(1.0), constant(-1.0)
    even, odd = [one, a], [c, product(minus, s)]

    terms = smeared(t, made(ROOT.RooPolyVar, t_err, [constant(SIGMA), constant(SCALE)]), delta_m)
    tags = [tag_weight(flavour, columns, parameters) for flavour in (1, -1)]
    rate = dot(
        [made(ROOT.RooAddition, tags), dot([one, minus], tags)],
        [dot(even, terms[:2]), dot(odd, terms[2:])],
    )
    coefficients = [parameters[name] for name in COEFFICIENTS]
    acceptance = dot(coefficients, [formula(b_spline(i), t) for i in range(len(coefficients))])
    untagged = even + [product(minus, parameters["kk.production_asymmetry"], x) for x in odd]
    whole = normalisation(t_err, untagged, coefficients, delta_m)
    density = product(rate, made(ROOT.RooRatio, acceptance, whole))
    return made(ROOT.RooWrapperPdf, density, True), {"kk.s": s, "kk.c": c, "kk.a_delta_gamma": a}


class Fitter:
    def __init__(self, events, backend):
        # The default integrator moves the NLL by more than 0.1.
        integrators = ROOT.RooAbsReal.defaultIntegratorConfig()
        integrators.method1D().setLabel("RooAdaptiveGaussKronrodIntegrator1D")
        section = integrators.getConfigSection("RooAdaptiveGaussKronrodIntegrator1D")
        section.setCatLabel("method", "61Points")

        columns = {name: kept(ROOT.RooRealVar(name, "", x.min(), x.max())) for name, x in events}
        self.data = ROOT.RooDataSet.from_numpy(dict(events), list(columns.values()))
        self.parameters = {name: made(ROOT.RooRealVar, value) for name, value in START.items()}
        for name, parameter in self.parameters.items():
            parameter.setConstant(name == FIXED)
        density, self.derived = model(columns, self.parameters)
        del self.parameters[FIXED]
        constraints = {
            made(ROOT.RooGaussian, self.parameters[name], constant(centre), constant(width))
            for name, (centre, width) in CONSTRAINTS.items()
        }
        self.nll = density.createNLL(
            self.data,
            ConditionalObservables={column for name, column in columns.items() if name != "t"},
            ExternalConstraints=constraints,
            EvalBackend=backend,
        )

    def fit(self, strategy):
        """Migrad and Hesse from the start values."""
        for name, parameter in self.parameters.items():
            parameter.setVal(START[name])
            parameter.setError(STEP)
        started = time.perf_counter()
        minimiser = ROOT.RooMinimizer(self.nll)
        minimiser.setPrintLevel(-1)
        minimiser.setStrategy(strategy)
        statuses = minimiser.minimize("Minuit2", "Migrad"), minimiser.hesse()
        result = minimiser.save()
        seconds = time.perf_counter() - started
        pairs = {name: (x.getVal(), x.getError()) for name, x in self.parameters.items()}
        for name, x in self.derived.items():
            pairs[name] = x.getVal(), x.getPropagatedError(result)
        return {
            "warm": seconds,
            "evaluations": minimiser.evalCounter(),
            "valid": not any(statuses) and result.covQual() == 3,
            "nll": result.minNll() - CONSTANT,
            "parameters": pairs,
        }


def read(path):
    names = ["t", "t_err", *(f"{kind}_{name}" for name in TAGGERS for kind in ("tag", "eta"))]
    table = parquet.read_table(path, columns=names)
    return [(name, table[name].to_numpy().astype(float)) for name in names]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--strategy", type=int, default=0, help="Minuit's, of which 0 is fastest")
    parser.add_argument("--repeats", type=int, default=3, help="warm fits after the first")
    options = parser.parse_args()
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.WARNING)
    # RooFit's own choice can be its generic library on a processor that has AVX2.
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" in flags and "avx512f" not in flags:
        ROOT.RooFit.setBatchCompute("avx2")
    fitter = Fitter(read(options.data), options.backend)
    found = fitter.fit(options.strategy) | {"finished": time.time()}
    found["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    times = [fitter.fit(options.strategy)["warm"] for _ in range(options.repeats)]
    found["warm"] = statistics.median(times or [found["warm"]])
    print(json.dumps(found | {"version": ROOT.__version__}))


if __name__ == "__main__":
    main()
