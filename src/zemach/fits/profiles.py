"""Asymmetric intervals and scans of the likelihood, for results and for measurements."""

from collections.abc import Callable
from typing import Any

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array, wrap
from zemach.core.messages import Safe
from zemach.core.progress import Progress
from zemach.fits.problem import FitProblem
from zemach.inference.covariance import FitStatus
from zemach.inference.profile import Profile
from zemach.parameters.space import ParameterValues


class Profiles:
    """Collects, beside its answers, what the user must be told about them."""

    def __init__(self, fit_problem: FitProblem, status: FitStatus, progress: Progress) -> None:
        self._fit_problem, self._status, self._progress = fit_problem, status, progress
        self.warnings: list[str] = []
        self.problems: list[str] = []

    def _profile(
        self, name: str, function: Callable[[ParameterValues], Expansion], turns: bool
    ) -> Profile | None:
        status = self._status
        here = function(status.point)
        pinned = status.root is not None and here.gradient[list(status.pinned)].any()
        if not (status.estimate(here, "").stat or pinned):
            self.warnings.append(Safe(f"'{name}' has no error from the fit, so it has no profile."))
            return None

        def unwrapped(point: ParameterValues) -> Expansion:
            angle = function(point)
            near = wrap(here.value) + wrap(angle.value - here.value)
            return Expansion(near, angle.gradient, angle.hessian)

        return Profile(self._fit_problem.likelihood, status, unwrapped if turns else function)

    def _note_depth(self, name: str, profile: Profile) -> None:
        if profile.lowest < -0.01:
            self.problems.append(
                Safe(
                    f"The profile of '{name}' goes {-profile.lowest:.2f} below the fit's minimum "
                    "in NLL, so that is not the deepest. Use 'starts'."
                )
            )

    def interval(
        self, name: str, function: Callable[[ParameterValues], Expansion], turns: bool = False
    ) -> list[float] | None:
        if (profile := self._profile(name, function, turns)) is None:
            return None
        with self._progress.task(f"profiling {name}", None):
            ends = [profile.end(side) for side in (-1, 1)]
        for side, (end, closed) in zip(("lower", "upper"), ends, strict=True):
            if not closed:
                self.warnings.append(
                    f"The {side} end of the interval of '{name}', {end:.6g}, is only as far as the "
                    "limits and the model let it go. The NLL has not risen by ½ there."
                )
        self._note_depth(name, profile)
        return [float(end) for end, _ in ends]

    def scan(
        self,
        name: str,
        function: Callable[[ParameterValues], Expansion],
        targets: Array,
        turns: bool = False,
    ) -> dict[str, Any]:
        rests = []
        if (profile := self._profile(name, function, turns)) is not None:
            with self._progress.task(f"scanning {name}", None):
                rests = profile.scan(targets)
            self._note_depth(name, profile)
            if missed := len(targets) - len(rests):
                self.warnings.append(
                    f"The scan of '{name}' could not reach {missed} of its {len(targets)} points."
                )
        return {"values": [r.value for r in rests], "delta_nll": [r.rise for r in rests]}
