"""Functions over arrays as native code that Python can call, and their transformations."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradalog.kernels import derivatives, finishing, foreign, jacobians, purity, rows, traps

__all__ = ["derivatives", "finishing", "foreign", "jacobians", "purity", "rows", "traps"]


def __getattr__(name: str) -> object:
    """These import the whole compiler, which a process that finds its kernels cached can spare."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
