"""Finds the symbols behind the addresses that ctypes and cffi give, so that rules can name them."""

import ctypes
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

from gradalog.extract.rule_set import Rules
from gradalog.ir.module import Module
from gradalog.ir.values import spell, symbol
from gradalog.kernels.interface import LAYER, table
from gradalog.numba.symbols import FOREIGN, address_of, foreign

_LIBM = ctypes.CDLL("libm.so.6")
"""A search of it goes on into libc."""
_UNNAMED = "?"


class _Found(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("start", ctypes.c_void_p),
    )


def _found(address: int) -> tuple[str, str]:
    """The file that holds the address, and the symbol that is just there. Either may be empty."""
    found = _Found()
    _LIBM.dladdr(ctypes.c_void_p(address), ctypes.byref(found))
    name = found.symbol if found.start == address else None
    return (found.file or b"").decode(errors="surrogateescape"), (name or b"").decode("latin-1")


def _address_in(library: ctypes.CDLL, name: str) -> int | None:
    try:
        return ctypes.cast(library[name], ctypes.c_void_p).value
    except AttributeError:
        return None


def symbol_at(address: int, value: object) -> str:
    """The rules' name for the function there, or else one by which the loader knows it."""
    for (name,) in table("layer_function"):
        if binding.address_of_symbol(name) == address:
            return LAYER + str(name)
    (file, exported), hint = _found(address), getattr(value, "__name__", "")
    # In its API mode, cffi gives a static function that passes the call on.
    is_passed_on = type(getattr(value, "__self__", None)).__module__ == "_cffi_backend"
    target = _address_in(ctypes.CDLL(file), hint) if is_passed_on else address
    hint = hint if hint.isidentifier() else ""
    formulas = Rules().formulas
    for name in sorted(formulas, key=lambda each: each != hint) if target else ():
        if _address_in(_LIBM, name) == target:
            return name
    return foreign(hint or exported or _UNNAMED, address)


class Symbols(NamedTuple):
    imports: dict[str, str]
    """The loader's name for each function."""
    files: dict[str, str]
    """The library of each function that has kept its own symbol."""


def name_functions(module: Module, taken: Collection[str]) -> Symbols:
    """Each function that is known by its address gets its symbol. Where that is `taken`, or means
    another function too, the name of its library goes first, as in `libfit.gamma`."""
    known = [name for name in module.functions if FOREIGN in name]
    parts = {name: symbol(name).rpartition(FOREIGN) for name in known}
    counts, found, new = Counter(own for own, _, _ in parts.values()), Symbols({}, {}), {}
    for name, (own, _, digits) in parts.items():
        file, _ = _found(address := int(digits, 16))
        is_free = spell(own) not in module and spell(own) not in taken and counts[own] == 1
        is_usual = _address_in(_LIBM, own) or address_of(own) not in (None, address)
        if own == _UNNAMED:
            label = f"function{FOREIGN}{digits}"
        elif is_free and not is_usual and not own.startswith("gradalog"):
            found.files[label := own] = file
        else:
            label = f"{Path(file).name.partition('.')[0] or 'library'}.{own}"
        new[name] = spell(label) if spell(label) not in found.imports else name
        found.imports[new[name]] = name
    module.rename_in(list(module), new)
    module.functions = {new.get(name, name): text for name, text in module.functions.items()}
    return found
