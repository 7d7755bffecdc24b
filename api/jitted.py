"""A Numba function at the bottom of transformations."""

import ctypes
import inspect
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from numba.core import types as numba_types
from numba.core.compiler_lock import global_compiler_lock

from gradalog.calls import Call
from gradalog.driver.builds import kept
from gradalog.functions import AddedRules, Function, Origin, Types, compiling
from gradalog.kernels.interface import IMPORT, Build, Settings, load_build, table
from gradalog.kernels.trees import Leaf, Node, Static, Tree, floats, leaves, mapped, mapped_all
from gradalog.numba import symbols
from gradalog.numba.adapter import tree_of
from gradalog.numba.bindings import fingerprint, is_compiled
from gradalog.numba.frozen import Watches

if TYPE_CHECKING:
    from gradalog.kernels.kernel import Kernel
    from gradalog.numba.frontend import Lowered

_ADVICE = {
    "address": "This function has no symbol. Write it with @njit, or call it in a jitted function "
    "of its own and describe that in rules=.",
    "rules": "From Python, give those rows as rules= to the transformation, or get the function "
    "from gradalog.load, which differentiates its source.",
    "list": "A typed List cannot hold derivatives; use an array, or a plain list.",
    "dict": "A dict cannot hold derivatives; keep indices into an array in it.",
    "complex": "Complex factorisations have no derivatives; use the real matrix [[a, -b], [b, a]].",
    "lapack": "eig and eigvals have no derivatives; for a symmetric matrix, use eigh or eigvalsh.",
}


def _constants(tree: Tree, name: str) -> Iterator[object]:
    if isinstance(tree, Node):
        if tree.kind == "dict":
            raise TypeError(f"`{name}` holds a dict, which Numba does not take; use a named tuple")
        for child in tree.children:
            yield from _constants(child, name)
    elif isinstance(tree, Static):
        if not (isinstance(tree.value, str | Function) or is_compiled(tree.value)):
            raise TypeError(f"`{name}` holds a function that is not compiled; add numba.njit")
        yield tree.value


def _inferred(tree: Tree, wanted: bool) -> Tree:
    """Integers that are to have a derivative become floats, unless floats stand beside them."""
    converts = wanted and not floats(tree)
    return mapped(lambda x: x.fixed("float64" if converts and x.dtype != "bool" else x.dtype), tree)


def _as_declared(tree: Tree, type_: Any, name: str) -> list[Leaf] | None:
    """Its leaves with the dtypes of Numba's type, if they fit that."""
    given = leaves(tree)
    is_free = not given or isinstance(type_, numba_types.Omitted)
    own = given if is_free else leaves(tree_of(getattr(type_, "type", type_), name))
    pairs = list(zip(given, own, strict=False))
    fits = all(len(x.shape) == len(y.shape) and x.fits(y.dtype) for x, y in pairs)
    return [x.fixed(y.dtype) for x, y in pairs] if fits and len(own) == len(given) else None


class Jitted(Function, Origin):
    lock = global_compiler_lock

    def __init__(self, dispatcher: Any, added: AddedRules) -> None:
        function = dispatcher.py_func
        parameters = inspect.signature(function).parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            raise TypeError(f"`{function.__name__}` has a starred parameter; pass a tuple instead")
        super().__init__(function.__name__, [each.name for each in parameters], self)
        self._defaults = {x.name: x.default for x in parameters if x.default is not x.empty}
        self._dispatcher, self._added = dispatcher, added
        self._results: dict[Types, Any] = {}
        self._watches = Watches()

    def _declared(self, given: Types) -> Types:
        """By the signature that fits best, of those that the function is bound to."""
        options = []
        for signature in self._dispatcher.nopython_signatures:
            fitted = list(map(_as_declared, given, signature.args, self._names))
            misfits = [position for position, each in enumerate(fitted) if each is None]
            taken = {leaf.name: leaf for each in fitted for leaf in each or ()}
            changes = sum(taken.get(x.name, x).dtype != x.dtype for x in leaves(*given))
            options.append((misfits, changes, taken, signature))
        misfits, _, taken, signature = min(options, key=lambda each: (len(each[0]), each[1]))
        for name, type_ in ((self._names[at], signature.args[at]) for at in misfits):
            raise TypeError(f"`{name}` does not fit the signature of `{self.__name__}`: {type_}")
        types = mapped_all(lambda leaf: taken[leaf.name], given)
        self._results[types] = signature.return_type
        return types

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        self._watches.add([self._dispatcher, *self._constants(given), *self._added.jitted])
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
        return list(chain(*map(_constants, types, self._names)))

    def _key(self, types: Types) -> object | None:
        own = fingerprint(self._dispatcher, *self._constants(types), self._added.jitted)
        return own and (own, self._added.key)

    def _with_rules(self, added: AddedRules) -> Function:
        return self._remembered(added, partial(Jitted, self._dispatcher, self._added | added))

    def _lowered(self, types: Types, budgeted: bool = False) -> "Lowered":
        # Here, so that a process that finds its kernels cached does not import the compiler.
        from gradalog.numba.frontend import lowered

        result = self._results.get(types)
        options = result, budgeted, self._watches, self._added
        lower = partial(lowered, self._dispatcher, types, *options)
        with self.lock, compiling:
            key = self._key(types)
            return kept(("numba", key, types, budgeted), lower) if key else lower()

    def _kernel(self, types: Types, settings: Settings) -> "Kernel":
        return self._lowered(types, bool(settings.tape_budget)).kernel(self.__name__, settings.warn)

    def edition(self) -> object:
        if self._watches.are_outdated():
            self._watches = Watches()
        return self._watches

    def load(self, build: Build) -> Call:
        library = load_build(build)
        for index, name in enumerate(build.imports):
            ctypes.c_void_p.in_dll(library, f"{IMPORT}{index}").value = symbols.address_of(name)
        return Call(build, library, symbols.exception_of)

    def advice(self, refusal: str) -> str:
        families = {f"`{start}": kind for start, kind in table("numba_family")}
        signs = {symbols.FOREIGN: "address"} | families | {"--rules": "rules"}
        return next((_ADVICE[kind] for sign, kind in signs.items() if sign in refusal), "")

    def __reduce__(self) -> tuple[Any, ...]:
        if self._added != AddedRules():
            return jitted(self._dispatcher)._with_rules, (self._added,)
        return jitted, (self._dispatcher,)


def jitted(dispatcher: Any) -> Function:
    """One for each dispatcher, which keeps it."""
    found: Function = vars(dispatcher).setdefault("_gradalog", Jitted(dispatcher, AddedRules()))
    return found
