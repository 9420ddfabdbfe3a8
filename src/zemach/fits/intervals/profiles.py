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
    """The intervals and scans from the profile likelihood of one fit.

    Whatever the user must be told about them is collected in `warnings` and `problems`.
    """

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
        """Return the lower and upper value of a result at which the profile NLL has risen by ½.

        Return None if the fit gives the result no error. `turns` says that the result is an angle.
        """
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
        """Return the `values` of a result near the targets, and the profile's `delta_nll` at each.

        Targets that cannot be reached are left out. `turns` says that the result is an angle.
        """
        profile_points = []
        if (profile := self._profile(name, function, turns)) is not None:
            with self._progress.task(f"scanning {name}", None):
                profile_points = profile.scan(targets)
            self._note_depth(name, profile)
            if missed := len(targets) - len(profile_points):
                self.warnings.append(
                    f"The scan of '{name}' could not reach {missed} of its {len(targets)} points."
                )
        return {
            "values": [r.value for r in profile_points],
            "delta_nll": [r.rise for r in profile_points],
        }
