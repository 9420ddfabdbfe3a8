"""The names of the results for which a fit is asked for intervals, scans and contours."""

from collections.abc import Callable, Collection

from zemach.core.errors import InputError, Place, suggestion
from zemach.fits.spec import FitSpec


def with_names(spec: FitSpec, renamed: Callable[[str], str]) -> FitSpec:
    """Return the fit's spec with each of those names passed through a function."""
    profiled = {
        "intervals": list(map(renamed, spec.intervals)),
        "scans": {renamed(name): scan for name, scan in spec.scans.items()},
        "contours": {
            key: each.model_copy(update={"of": list(map(renamed, each.of))})
            for key, each in spec.contours.items()
        },
    }
    return spec.model_copy(update=profiled)


def check_names(spec: FitSpec, known: Collection[str], place: Place) -> None:
    """Refuse any of those names that is not a result of the fit."""
    asked: list[tuple[str, Place]] = [
        *((name, ("intervals", i)) for i, name in enumerate(spec.intervals, 1)),
        *((name, ("scans", name)) for name in spec.scans),
        *(
            (name, ("contours", key, "of"))
            for key, each in spec.contours.items()
            for name in each.of
        ),
    ]
    for name, below in asked:
        if name not in known:
            cause = f"the fit has no result '{name}'.{suggestion(name, known)}"
            raise InputError(cause, (*place, *below))
