"""Amplitude fits and yield fits of hadron decays, from one analysis file.

The names below are the whole Python interface. The sub-packages are private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zemach.core.decorators import lineshape, shape
from zemach.core.errors import InputError
from zemach.core.version import __version__

if TYPE_CHECKING:
    from zemach.api.analysis import Analysis, run
    from zemach.api.fit import Fit
    from zemach.api.likelihood import Likelihood
    from zemach.api.model import Model
    from zemach.workflow.output.results import Result, Results, load

__all__ = [
    "Analysis",
    "Fit",
    "InputError",
    "Likelihood",
    "Model",
    "Result",
    "Results",
    "__version__",
    "lineshape",
    "load",
    "run",
    "shape",
]

# Imported on first use, so that `zemach --help` does not wait for numpy.
_HOMES = {
    **dict.fromkeys(("Analysis", "run"), "api.analysis"),
    **dict.fromkeys(("load", "Result", "Results"), "workflow.output.results"),
    **{name: f"api.{name.lower()}" for name in ("Fit", "Likelihood", "Model")},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zemach' has no attribute '{name}'")
    return getattr(import_module(f"zemach.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
