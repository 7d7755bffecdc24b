"""gradalog: automatic differentiation of compiled code, decided by Datalog rules."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradalog.driver.type_results import Signature, TypeOptions, TypeResults, ValueTypes
    from gradalog.driver.type_trees import TypeField, TypeTree
    from gradalog.extract.errors import InputError

__all__ = [
    "InputError",
    "Signature",
    "TypeField",
    "TypeOptions",
    "TypeResults",
    "TypeTree",
    "ValueTypes",
]

# Each is loaded on first use, so that importing gradalog loads neither LLVM nor the engine.
_HOMES = {
    "InputError": "extract.errors",
    "Signature": "driver.type_results",
    "TypeField": "driver.type_trees",
    "TypeOptions": "driver.type_results",
    "TypeResults": "driver.type_results",
    "TypeTree": "driver.type_trees",
    "ValueTypes": "driver.type_results",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'gradalog' has no attribute {name!r}")
    return getattr(import_module(f"gradalog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
