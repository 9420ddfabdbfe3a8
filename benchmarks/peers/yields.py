"""The observables and parameters of W3, for the peers' scripts."""

RANGES = {
    "de": (-0.2, 0.2),
    "m1": (0.5, 1.1),
    "m2": (0.5, 1.1),
    "c1": (-1, 1),
    "c2": (-1, 1),
    "nn": (0, 1),
}
#: Each one's start, its limits, and its name in w3.yaml.
PARAMETERS = {
    "mu": (0.005, -0.05, 0.05, "core.mean"),
    "sigma": (0.02, 0.005, 0.04, "core.sigma"),
    "slope": (-0.3, -0.95, 0.95, "line.coefficients.1"),
    "a2": (0.3, -0.9, 0.9, "a2"),
    "fl": (0.7, 0, 1, "angles.longitudinal.fraction"),
    "n_signal": (400, 0, 5000, "whole.signal.yield"),
    "n_peaking": (200, 0, 5000, "whole.peaking.yield"),
    "n_bb": (400, 0, 5000, "whole.bb.yield"),
    "n_qq": (1500, 0, 5000, "whole.qq.yield"),
}
