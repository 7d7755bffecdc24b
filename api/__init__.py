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
    "Function": "functions",
    "GradalogWarning": "functions",
    "InputError": "base.errors",
    "Library": "libraries",
    "Refusal": "base.errors",
    "Signature": "workbench.types.results",
    "TypeField": "workbench.types.trees",
    "TypeOptions": "workbench.types.results",
    "TypeResults": "workbench.types.results",
    "TypeTree": "workbench.types.trees",
    "ValueTypes": "workbench.types.results",
    "check_grads": "checking",
    "grad": "transforms",
    "hessian": "transforms",
    "hvp": "products",
    "jacfwd": "transforms",
    "jacobian": "transforms",
    "jacrev": "transforms",
    "jvp": "products",
    "load": "libraries",
    "value_and_grad": "transforms",
    "vjp": "products",
    "vmap": "transforms",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'gradalog' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"gradalog.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
