"""Integers that have too many digits for a float64, as event numbers can.

Such a column is held as two: the rounded numbers, and their remainders. A remainder is the integer
minus its rounded value. It is NaN where the last digits are not known.
"""

import numpy as np

from zemach.core.arrays import Array

#: From this size on, a float64 does not tell an integer from the next one.
EXACT = 2**53
_SUFFIX = " (remainder)"


def remainder_name(column: str) -> str:
    """Return the name of the hidden column that holds a column's remainders."""
    return column + _SUFFIX


def rounded_name(name: str) -> str:
    """Return the column whose remainders have this name. Any other name is returned as it is."""
    return name.removesuffix(_SUFFIX)


def rounded(values: Array) -> Array:
    """Return numbers of any type as float64, with NaN for those that are masked."""
    floats = values.astype(np.float64, copy=False)
    return np.asarray(floats.filled(np.nan) if hasattr(floats, "filled") else floats)


def remainders(values: Array) -> Array:
    """Return the remainders of floats, of integers, or of an array of Python's ints and floats."""
    floats = rounded(values)
    large, found = np.abs(floats) >= EXACT, np.zeros(floats.shape)
    if large.any():
        found[large] = [
            x - int(float(x)) if isinstance(x, int) else np.nan for x in values[large].tolist()
        ]
    return found


def exact(floats: Array, remainder: Array) -> Array:
    """Return an array of Python's numbers: an int for each exact integer, and else a float."""
    whole = (floats == np.rint(floats)) & np.isfinite(floats) & np.isfinite(remainder)
    found = floats.astype(object)
    found[whole] = [
        int(x) + int(rest)
        for x, rest in zip(floats[whole].tolist(), remainder[whole].tolist(), strict=True)
    ]
    return found
