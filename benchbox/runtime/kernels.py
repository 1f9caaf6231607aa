"""Numba options for the loops that a first run has to compile."""

from collections.abc import Callable
from typing import cast

from numba import njit


def compile_loop[F: Callable[..., object]](function: F) -> F:
    """Compile a function that allocates nothing. Numba compiles each allocation separately."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast("F", njit(function, cache=True, nogil=True, **options))  # type: ignore[call-overload]
