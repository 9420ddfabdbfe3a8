"""The parameters of the mass fit of a million events, for the peers' scripts."""

RANGE = (5.0, 5.6)
#: Each one's start, its limits, and its name in the analysis file.
PARAMETERS = {
    "mean": (5.275, 5.2, 5.4, "peak.mean"),
    "sigma": (0.0207, 0.005, 0.05, "peak.sigma"),
    "alpha_low": (1.725, 0.5, 5, "peak.alpha_low"),
    "n_low": (3.45, 1.1, 20, "peak.n_low"),
    "alpha_high": (2.3, 0.5, 5, "peak.alpha_high"),
    "n_high": (5.75, 1.1, 20, "peak.n_high"),
    "slope": (-2, -10, 10, "slope.slope"),
    "n_signal": (4e5, 0, 2e6, "signal.yield"),
    "n_background": (6e5, 0, 2e6, "background.yield"),
}
