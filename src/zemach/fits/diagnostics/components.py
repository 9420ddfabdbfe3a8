"""Checks, from a fit's yields and fractions, of how well its components are determined."""

from collections.abc import Callable, Mapping

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.errors import listed
from zemach.core.messages import Safe
from zemach.fits.problem import FitProblem
from zemach.inference.covariance import FitStatus
from zemach.parameters.space import ParameterValues
from zemach.parameters.specs import joined

#: The errors of a fraction (1 is 100%) above which the user is warned, and the fit has failed.
POORLY_KNOWN, UNKNOWN = 1.0, 10.0
#: A component with less than this share of the events is empty.
_EMPTY = 1e-6


class FractionErrors:
    """The errors of the fraction of each component of a sum, and of each wave's fit fraction.

    Two components of nearly the same shape leave the Hessian positive definite, as the strongly
    correlated coefficients of a polynomial do. But a fraction has a natural size, so an error far
    above 1 shows that the data cannot tell the components apart. The terms inside a group or a
    K-matrix may cancel freely.
    """

    def __init__(self, fit_problem: FitProblem) -> None:
        #: Each fraction as a function of the parameters, by its name.
        self.functions = dict[str, Callable[[ParameterValues], Expansion]]()
        for category, density in zip(
            fit_problem.fit.categories, fit_problem.densities, strict=True
        ):
            labels = [part for model in category.decay_models for part in model.parts]
            mixtures = [
                sum_pdf.mixture for sum_pdf in density.sum_pdfs() if len(sum_pdf.children) > 1
            ]
            labels += [
                joined(mixture.name, part.name)
                for mixture in mixtures
                for part in mixture.components
            ]
            for label in labels:
                name = joined(category.name, label)
                if function := fit_problem.results.get(f"{name}.fraction"):
                    self.functions[name] = function

    def errors(self, status: FitStatus, point: ParameterValues) -> dict[str, float]:
        """Return the error of each fraction by its name, or nothing if the fit has no errors.

        `point` is `status.point`, or a copy of it that holds work already done.
        """
        if status.root is None or not self.functions:
            return {}
        with np.errstate(all="ignore"):
            slopes = np.array([function(point).gradient for function in self.functions.values()])
        sizes = np.linalg.norm(slopes @ status.root, axis=1)
        return dict(zip(self.functions, sizes.tolist(), strict=True))


def explain_large_errors(errors: Mapping[str, float], limit: float) -> list[str]:
    """Return a message that names the components whose fraction has an error above the limit."""
    if not (names := [name for name, error in errors.items() if error > limit]):
        return []
    others = "from each other or " if len(names) > 1 else ""
    return [
        Safe(
            f"The data cannot tell {listed(names, 6)} {others}from the rest of the model: the "
            f"error of the fraction is above {limit:.0%}. Remove one of the parts that are alike, "
            "or fix or constrain it."
        )
    ]


def explain_empty_components(fit_problem: FitProblem, point: ParameterValues) -> list[str]:
    """Return a message for each component that has no events, but has parameters of its own."""
    needed, empty = set[int](), dict[str, frozenset[int]]()
    for density in fit_problem.densities:
        members = zip(
            density.mixture.components, density.children, density.fractions(point), strict=True
        )
        for part, child, fraction in members:
            if abs(fraction) < _EMPTY:
                empty[part.name] = empty.get(part.name, frozenset()) | child.free
            else:
                needed |= child.free
    names = [parameter.name for parameter in fit_problem.fit.parameter_set.free]
    return [
        f"The fit gives the component '{name}' no events, so nothing determines its shape. Fix "
        f"{listed(names[index] for index in sorted(free - needed))}, or leave the component out."
        for name, free in empty.items()
        if free - needed
    ]
