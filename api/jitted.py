"""A Numba function at the bottom of transformations."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

from numba.core import types as numba_types
from numba.core.compiler_lock import global_compiler_lock

from gradalog.driver.builds import kept
from gradalog.functions import Function, Origin, Types, compiling
from gradalog.kernels.interface import Build, Linkage, Settings, import_symbol
from gradalog.kernels.loading import load_code
from gradalog.kernels.trees import Leaf, Node, Static, Tree, floats, leaves, mapped
from gradalog.numba import symbols
from gradalog.numba.bindings import layout_users
from gradalog.numba.fingerprint import fingerprint
from gradalog.numba.frozen import Watches, is_compiled

if TYPE_CHECKING:
    from gradalog.kernels.kernel import Kernel
    from gradalog.numba.frontend import Lowered

_ADVICE = {
    symbols.FOREIGN: "Of the functions that come by address, those of libm and each @cfunc have "
    "derivatives; write the others with @njit.",
    "`numba_list_": "A typed List cannot hold derivatives; use an array, or a plain list.",
    "`numba_dict_": "A dict cannot hold derivatives; keep indices into an array in it.",
    "`numba_complex_": "Complex linear algebra has no derivatives; write it as loops.",
    "`numba_ez_": "Of np.linalg, cholesky, det, inv, slogdet, solve and the norm of a vector have "
    "derivatives; write the others as loops.",
}


def _constants(tree: Tree, name: str) -> Iterator[object]:
    if isinstance(tree, Node):
        if tree.kind == "dict":
            raise TypeError(f"`{name}` holds a dict, which Numba does not take; use a named tuple")
        for child in tree.children:
            yield from _constants(child, name)
    elif isinstance(tree, Static):
        if not (isinstance(tree.value, str) or is_compiled(tree.value)):
            raise TypeError(f"`{name}` holds a function that is not compiled; add numba.njit")
        yield tree.value


def _inferred(tree: Tree, wanted: bool) -> Tree:
    """Integers that are to have a derivative become floats, unless floats stand beside them."""
    converts = wanted and not floats(tree)
    return mapped(lambda x: x.fixed("float64" if converts and x.dtype != "bool" else None), tree)


def _misfit(given: Leaf, declared: Leaf) -> bool:
    if len(given.shape) != len(declared.shape):
        return True
    return (
        given.is_float and given.dtype != declared.dtype and not (given.weak and declared.is_float)
    )


class Jitted(Function, Origin):
    def __init__(self, dispatcher: Any) -> None:
        function = dispatcher.py_func
        parameters = inspect.signature(function).parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            raise TypeError(f"`{function.__name__}` has a starred parameter; pass a tuple instead")
        defaults = {x.name: x.default for x in parameters if x.default is not x.empty}
        super().__init__(function.__name__, [x.name for x in parameters], defaults, self)
        self._dispatcher = dispatcher
        self._results: dict[Types, Any] = {}
        self._watches = Watches()

    def _declared(self, given: Types) -> Types:
        """By the signature that fits best, of those that the function is bound to."""
        from gradalog.numba.adapter import tree_of

        options = []
        for signature in self._dispatcher.nopython_signatures:
            pairs: list[tuple[Leaf, Leaf]] = []
            misfits = []
            for tree, type_, name in zip(given, signature.args, self._names, strict=True):
                is_fixed = not leaves(tree) or isinstance(type_, numba_types.Omitted)
                own = leaves(tree if is_fixed else tree_of(getattr(type_, "type", type_), name))
                pairs += zip(leaves(tree), own, strict=False)
                misfits += [(name, type_)] * (
                    len(own) != len(leaves(tree)) or any(map(_misfit, leaves(tree), own))
                )
            changes = sum(leaf.dtype != declared.dtype for leaf, declared in pairs)
            options.append((misfits, changes, pairs, signature.return_type))
        misfits, _, pairs, result = min(options, key=lambda each: (len(each[0]), each[1]))
        for name, type_ in misfits:
            raise TypeError(f"`{name}` does not fit the signature of `{self.__name__}`: {type_}")
        dtypes = {leaf.name: declared.dtype for leaf, declared in pairs}
        types = tuple(mapped(lambda leaf: leaf.fixed(dtypes[leaf.name]), tree) for tree in given)
        self._results[types] = result
        return types

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        self._watches.add([self._dispatcher, *self._constants(given)])
        if not self._dispatcher._can_compile:
            return self._declared(given)
        types = tuple(_inferred(tree, position in wanted) for position, tree in enumerate(given))
        for leaf, taken in zip(leaves(*given), leaves(*types), strict=True):
            is_converted = taken.is_float and not leaf.is_float and not leaf.shape
            if is_converted and leaf.name in self._lowered(types).truncated:
                raise TypeError(
                    f"`{leaf.name}` is an integer, and `{self.__name__}` uses it as one, so it has "
                    "no derivative; name another parameter in wrt, or pass a float"
                )
        return types

    def _constants(self, types: Types) -> list[object]:
        return [
            x for tree, name in zip(types, self._names, strict=True) for x in _constants(tree, name)
        ]

    def _key(self, types: Types) -> object | None:
        return fingerprint(self._dispatcher, *self._constants(types))

    def _lowered(self, types: Types, budgeted: bool = False) -> Lowered:
        # Here, so that a process that finds its kernels cached does not import the compiler.
        from gradalog.numba.frontend import lowered

        result = self._results.get(types)
        lower = partial(lowered, self._dispatcher, types, result, budgeted, self._watches.add)
        with self.lock(), compiling:
            key = self._key(types)
            return kept(("numba", key, types, budgeted), lower) if key else lower()

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        return self._lowered(types, bool(settings.tape_budget)).kernel(self.__name__, said)

    def lock(self) -> AbstractContextManager[object]:
        lock: AbstractContextManager[object] = global_compiler_lock
        return lock

    def edition(self) -> object:
        if self._watches.are_outdated():
            self._watches = Watches()
        return self._watches

    def linkage(self, kernel: Kernel) -> Linkage:
        module = kernel.program.module
        absent = filterfalse(module.is_defined, (*module.variables, *module.functions))
        imports = list(filter(symbols.address_of, absent))
        return Linkage(imports=imports, owns_heap=True, generators=symbols.generators())

    def load(self, build: Build) -> ctypes.CDLL:
        library = load_code(build.code, ())
        for name in build.imports:
            ctypes.c_void_p.in_dll(library, import_symbol(name)).value = symbols.address_of(name)
        return library

    def exception_of(self, notes: Sequence[int]) -> BaseException:
        return symbols.exception_of(notes)

    def layout_users(self, leaf: Leaf) -> list[str]:
        return layout_users(self._dispatcher, leaf.written)

    def advice(self, refusal: str) -> str:
        return next((text for sign, text in _ADVICE.items() if sign in refusal), "")

    def __reduce__(self) -> tuple[Any, ...]:
        return jitted, (self._dispatcher,)


def jitted(dispatcher: Any) -> Function:
    """One for each dispatcher, which keeps it."""
    found: Function = vars(dispatcher).get("_gradalog") or Jitted(dispatcher)
    dispatcher._gradalog = found
    return found
