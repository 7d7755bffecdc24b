"""Keeps the globals that gradalog compiles in the same as those that Numba has compiled in.

Numba takes a function's globals as they are when it compiles that function. Until it has, a call
would see today's, and so a transformation follows them. From then on it keeps what it has too.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import filterfalse
from types import ModuleType
from typing import Any
from weakref import WeakSet

from numba.core import errors, ir
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

from gradalog.base.errors import Refusal
from gradalog.ir.likeness import likeness
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module
from gradalog.ir.values import spell, symbol
from gradalog.numba.bindings import Binding, bindings_of, is_compiled, is_known, python_function

_MESSAGES = (".const.missing Environment", ".const.pickle")
"""Constants for errors, which differ between two builds of one function."""


def refusal_at(place: Place, text: str) -> Refusal:
    return Refusal(f"{place}: in `{place.function}`: {text}", place.file, place.line)


def _is_fixed(value: object) -> bool:
    """Part of a library that nobody rebinds."""
    if isinstance(value, ModuleType):
        return True  # its attributes are bindings of their own
    return callable(value) and not is_compiled(value) and is_known(getattr(value, "__module__", ""))


def _shape(library: Any, entry: str) -> Counter[int]:
    module = Module(str(library._get_module_for_linking()))
    for name in module.variables:
        if symbol(name).startswith(_MESSAGES):
            module.declare(name)
    return likeness(module, spell(entry))


class Watch:
    """Of one jitted function or `@cfunc`, from the moment at which this is made."""

    def __init__(self, compiled: Any) -> None:
        self.compiled = compiled
        self.is_bypassed = False
        """Numba has compiled the function since, with other values than those here."""
        self.function = python_function(compiled)
        self.bindings = bindings_of(self.function)
        self.callees = [callee for each in self.bindings for callee in each.callees]
        self.agreeing: list[Any] = []
        """The libraries of Numba's that are known to have these values."""

    def holds(self) -> bool:
        return all(map(Binding.holds, self.bindings))

    def _suspects(self, result: Any) -> Iterator[tuple[Binding, bool]]:
        """Each that may have changed since this result of compiling, and whether it surely has."""
        blocks = getattr(getattr(result, "type_annotation", None), "blocks", None)
        values = (x.value for block in (blocks or {}).values() for x in block.find_insts(ir.Assign))
        old = {x.name: x.value for x in values if isinstance(x, ir.Global | ir.FreeVar)}
        linked = result.library._linking_libraries if blocks else []
        for each in self.bindings:
            is_kept = each.is_direct and old.get(each.name, each) is each.value
            if each.is_direct and each.name in old and not is_kept:
                yield each, True
            elif each.contents or not (is_kept or _is_fixed(each.value)):
                yield each, False
            for callee in filter(is_jitted, each.callees):
                own = [other.library for other in callee.overloads.values()]
                if any(x.name == callee.py_func.__qualname__ and x not in own for x in linked):
                    yield each, True

    def _is_like_new(self, library: Any, entry: str, signature: Any) -> bool:
        """Numba keeps no record of arrays' contents or modules' attributes but its code."""
        compiling = getattr(self.compiled, "_compiling_counter", nullcontext())  # for recursion
        try:
            with global_compiler_lock, compiling, warnings.catch_warnings():
                warnings.simplefilter("ignore", errors.NumbaWarning)
                new = self.compiled._compiler.compile(signature.args, signature.return_type)
        except errors.NumbaError:
            return False
        return _shape(library, entry) == _shape(new.library, new.fndesc.mangled_name)

    def _builds(self) -> Iterator[tuple[Any, Any, str, Any]]:
        """Numba's result if it keeps that, the library, the function's symbol and signature."""
        compiled = self.compiled
        if isinstance(compiled, CFunc):
            entry = compiled.native_name.removeprefix("cfunc.")
            yield None, compiled._library, entry, compiled._sig
            return
        for result in list(compiled.overloads.values()):
            yield result, result.library, result.fndesc.mangled_name, result.signature

    def refuse_if_stale(self) -> None:
        for result, library, entry, signature in self._builds():
            suspects = [] if library in self.agreeing else list(self._suspects(result))
            if suspects and not self._is_like_new(library, entry, signature):
                sure = [each for each, is_sure in suspects if is_sure][:1]
                raise self._refusal(sure or [each for each, _ in suspects])
            self.agreeing += [library] * bool(suspects)

    def _refusal(self, suspects: list[Binding]) -> Refusal:
        data = [each for each in suspects if not callable(each.value)] or suspects
        name = self.function.__name__
        names = " or ".join(dict.fromkeys(f"`{each.name}`" for each in data))
        remedy = f"call {name}.recompile()" if is_jitted(self.compiled) else f"define {name} again"
        text = f"{names} has changed since Numba compiled this; make it an argument, or {remedy}"
        return refusal_at(Place(self.function.__code__.co_filename, data[0].line, name), text)


class Watches:
    """Of the functions that one function's kernels are made of."""

    def __init__(self) -> None:
        self._watches: dict[Any, Watch] = {}
        self._roots: list[Any] = []

    def _watch(self, compiled: Any) -> Watch:
        if compiled not in self._watches:
            self._watches[compiled] = watch = Watch(compiled)
            if is_jitted(compiled):
                _watchers(compiled).add(self)
            for callee in watch.callees:
                self._watch(callee)
        return self._watches[compiled]

    def add(self, values: Iterable[object]) -> None:
        """Refuses a function that Numba has compiled with other values than today's."""
        for each in filter(is_compiled, values):
            if each not in self._watches:
                self._roots.append(self._watch(each).compiled)
        for compiled, watch in reversed(list(self._watches.items())):
            # If Numba has it frozen, the kernels so far are right, and so must a new one be.
            now = watch if watch.holds() else Watch(compiled)
            now.refuse_if_stale()
            self._watches[compiled] = now

    def _would_differ(self, functions: list[Any]) -> bool:
        pending = functions.copy()
        for function in pending:
            watch = self._watches.get(function) or self._watch(function)
            if watch.is_bypassed:
                return True
            if not getattr(function, "overloads", True):  # a `@cfunc` is frozen from the start
                if not watch.holds():
                    return True
                pending += filterfalse(pending.__contains__, watch.callees)
        return False

    def note_compilation(self, dispatcher: Any) -> None:
        watch = self._watches[dispatcher]
        watch.is_bypassed |= not watch.holds() or self._would_differ(watch.callees)

    def are_outdated(self) -> bool:
        """A plain call would now run with other values than those that are watched."""
        return self._would_differ(self._roots)


def _watchers(dispatcher: Any) -> WeakSet[Watches]:
    """Those in the set are told whenever Numba has compiled the function."""
    if "_gradalog_watchers" not in vars(dispatcher):

        def add_overload(result: Any) -> None:
            type(dispatcher).add_overload(dispatcher, result)
            for each in list(dispatcher._gradalog_watchers):
                each.note_compilation(dispatcher)

        dispatcher._gradalog_watchers, dispatcher.add_overload = WeakSet(), add_overload
    watchers: WeakSet[Watches] = dispatcher._gradalog_watchers
    return watchers
