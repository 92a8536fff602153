"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numpy.typing import NDArray

Array = NDArray[Any]


def _compile(function: Callable[..., Any], flags: set[str]) -> Any:
    compiled = numba.njit(
        function, nogil=True, fastmath=flags, error_model="numpy", no_cfunc_wrapper=True
    )
    # numba raises where no folder is writable; the kernel is then compiled in each process.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, free to reorder sums. NaN and infinity keep their meaning.

    A kernel calls only kernels of its own file, as numba's cache misses edits to other files.
    Hot loops index with unsigned integers: the test for negative indices blocks vectorisation.
    """
    return _compile(function, {"reassoc", "contract", "nsz"})


def exact_kernel(function: Callable[..., Any]) -> Any:
    """Compile like `kernel`, but keep the arithmetic exactly as written."""
    return _compile(function, set())
