"""gradalog: automatic differentiation of compiled code, decided by Datalog rules."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradalog.base.errors import InputError as InputError, Refusal as Refusal
    from gradalog.checking import check_grads as check_grads
    from gradalog.functions import Function as Function, GradalogWarning as GradalogWarning
    from gradalog.libraries import Library as Library, load as load
    from gradalog.products import hvp as hvp, jvp as jvp, vjp as vjp
    from gradalog.transforms import (
        grad as grad,
        hessian as hessian,
        jacfwd as jacfwd,
        jacobian as jacobian,
        jacrev as jacrev,
        value_and_grad as value_and_grad,
        vmap as vmap,
    )
    from gradalog.workbench.types.results import (
        Signature as Signature,
        TypeOptions as TypeOptions,
        TypeResults as TypeResults,
        ValueTypes as ValueTypes,
    )
    from gradalog.workbench.types.trees import TypeField as TypeField, TypeTree as TypeTree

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
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"gradalog.{home}"), name))
    raise AttributeError(f"module 'gradalog' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
