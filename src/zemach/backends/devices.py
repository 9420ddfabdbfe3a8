"""The devices that can hold events, and the one that a run uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from zemach.backends.kernels import mapped
from zemach.core.arrays import Array
from zemach.core.errors import InputError

T = TypeVar("T")
CPU = "cpu"


class Device(NamedTuple):
    """A library of the array API, with the ways to and from the memory that it works in."""

    xp: Any
    put: Callable[[Array], Any]
    get: Callable[[Any], Array]
    #: Returns the bytes that are free there.
    free: Callable[[], float]

    def loaded(self, arrays: T) -> T:
        """Return nested lists and named tuples with each numpy array moved to the device."""
        return mapped(lambda a: self.put(a) if isinstance(a, np.ndarray) else a, arrays)

    def fetched(self, arrays: T) -> T:
        """Return nested lists and named tuples of the device's arrays as numpy arrays."""
        return mapped(self.get, arrays)


def size_of(arrays: object) -> int:
    """Return the bytes of the numpy arrays in nested lists and tuples."""
    if isinstance(arrays, list | tuple):
        return sum(map(size_of, arrays))
    return arrays.nbytes if isinstance(arrays, np.ndarray) else 0


def _cuda() -> Device:
    try:
        import cupy
    except ImportError as error:
        raise InputError(
            f"the device 'cuda' needs CuPy, which cannot be imported: {_reason(error)}. Install "
            "zemach with its extra 'cuda'."
        ) from None
    try:
        # This needs a driver, a GPU, the compiler of kernels and cuBLAS.
        float((cupy.ones((2, 2)) @ cupy.ones((2, 2))).sum())
    except Exception as error:
        raise InputError(
            f"CuPy finds no GPU that it can use: {_reason(error)}. Check that nvidia-smi lists "
            "one, or use the device 'cpu'."
        ) from None

    def free() -> float:
        return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    return Device(cupy, cupy.asarray, cupy.asnumpy, free)


def _reason(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if any(map(str.isalpha, line))]
    return (lines[0] if lines else type(error).__name__).rstrip(".")


#: For each name, the function that opens that device. The CPU needs none.
DEVICES: dict[str, Callable[[], Device | None]] = {CPU: lambda: None, "cuda": _cuda}
_DEVICE = ContextVar[Device | None]("device", default=None)


@contextmanager
def using_device(name: str) -> Iterator[None]:
    """Make the device of this name the `current_device` inside the block, or refuse it."""
    if name not in DEVICES:
        raise InputError(f"there is no device '{name}'. Choose 'cpu' or 'cuda'.")
    token = _DEVICE.set(DEVICES[name]())
    try:
        yield
    finally:
        _DEVICE.reset(token)


def current_device() -> Device | None:
    """Return the device of this run, or None for the CPU."""
    return _DEVICE.get()
