"""gradalog: automatic differentiation of compiled code, decided by Datalog rules."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradalog.base.errors import InputError, Refusal
    from gradalog.checking import check_grads
    from gradalog.functions import Function, GradalogWarning
    from gradalog.libraries import Library, load
    from gradalog.products import hvp, jvp, vjp
    from gradalog.transforms import grad, hessian, jacfwd, jacobian, jacrev, value_and_grad, vmap
    from gradalog.workbench.types.results import Signature, TypeOptions, TypeResults, ValueTypes
    from gradalog.workbench.types.trees import TypeField, TypeTree

__all__ = [
    "Function",
    "GradalogWarning",
    "InputError",
    "Library",
    "Refusal",
    "Signature",
    "TypeField",
    "TypeOptions",
    "TypeResults",
    "TypeTree",
    "ValueTypes",
    "check_grads",
    "grad",
    "hessian",
    "hvp",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jvp",
    "load",
    "value_and_grad",
    "vjp",
    "vmap",
]

# Each is loaded on first use, so that importing gradalog loads neither LLVM nor the engine.
_HOMES = {
    "base.errors": ("InputError", "Refusal"),
    "checking": ("check_grads",),
    "functions": ("Function", "GradalogWarning"),
    "libraries": ("Library", "load"),
    "products": ("hvp", "jvp", "vjp"),
    "transforms": ("grad", "hessian", "jacfwd", "jacobian", "jacrev", "value_and_grad", "vmap"),
    "workbench.types.results": ("Signature", "TypeOptions", "TypeResults", "ValueTypes"),
    "workbench.types.trees": ("TypeField", "TypeTree"),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"gradalog.{home}"), name))
    raise AttributeError(f"module 'gradalog' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
