"""Has Numba lower functions to IR on which no pass has run.

Numba's own IR will not do: it is vectorised, and has lost slopes, as when `if x == 1: return x * y`
became `return y`. So each dispatcher gets a twin, which types and lowers alike but makes no machine
code. A twin's library is still whole, and harmless if Numba should link it into other code.
"""

from __future__ import annotations

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numba
from numba.core import cgutils, codegen, cpu, errors, registry, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.extending import is_jitted

from gradalog.base.errors import Refusal
from gradalog.numba.callees import Callees, direct_first_class_calls
from gradalog.numba.replacements import PatientRuntime, plainer_idioms, stand_in
from gradalog.numba.symbols import foreign

_NUMBA_FOLDER = os.path.dirname(numba.__file__) + os.sep
_EQUALITY = re.compile(r" = fcmp (?:[a-z]+ )*?[ou](?:eq|ne) ")

_lasting: dict[Any, Any] = {}
"""The twins of Numba's own functions. Those of the user's see each new value of a global."""
_retired: list[Any] = []
"""Numba's templates may still name them."""


def _is_numbas(function: Any) -> bool:
    file = function.__code__.co_filename
    return bool(file.startswith(_NUMBA_FOLDER) or (function.__module__ or "").startswith("numba."))


class RawLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            if library is rtsys.library:
                continue
            module = library._get_module_for_linking()
            if not isinstance(library, RawLibrary) and _EQUALITY.search(str(module)):
                raise Refusal(
                    f"`{library.name}` compares floats with == or !=, and Numba has optimised it "
                    "already, which may lose a slope; write it with @njit and not @vectorize"
                )
            self._final_module.link_in(module, preserve=True)
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _RawCodegen:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def create_library(self, name: str) -> RawLibrary:
        return RawLibrary(self, name)

    def set_env(self, name: str, environment: object) -> None:
        """There is no machine code to put it in."""


class _RawContext(cpu.CPUContext):  # type: ignore[misc]
    twins: Twins
    """Those of the lowering that is under way."""

    @cached_property
    def nrt(self) -> Any:
        return PatientRuntime(self, self.enable_nrt)

    def add_dynamic_addr(self, builder: Any, address: int, info: str) -> Any:
        """From a variable that the loader sets, so that the rules see memory from outside."""
        name, module = foreign("data", address), builder.module
        if name not in module.globals:
            cgutils.add_global_variable(module, cgutils.voidptr_t, name).global_constant = True
        return builder.load(module.globals[name])

    def get_constant_generic(self, builder: Any, type_: Any, value: Any) -> Any:
        if isinstance(type_, types.ExternalFunctionPointer):
            return Callees(self, builder).pointer(type_, value)
        if isinstance(type_, types.FunctionType):
            return Callees(self, builder).first_class(type_, value)
        if isinstance(type_, types.Dispatcher):  # its type says all
            return self.get_dummy_value()
        return super().get_constant_generic(builder, type_, value)

    def cast(self, builder: Any, value: Any, source: Any, target: Any) -> Any:
        if isinstance(source, types.Dispatcher) and isinstance(target, types.FunctionType):
            return Callees(self, builder).first_class(target, source.dispatcher)
        return super().cast(builder, value, source, target)

    def _compile_subroutine_no_cache(
        self, builder: Any, impl: Any, sig: Any, locals: Any = None, flags: Any = None
    ) -> Any:
        """Without lines, so that messages name the user's."""
        plain = self.subtarget(enable_debuginfo=False)
        if flags is not None:
            flags = flags.copy()
            flags.debuginfo = False
        return cpu.CPUContext._compile_subroutine_no_cache(plain, builder, impl, sig, locals, flags)


@cache
def raw_context() -> Any:
    real = registry.cpu_target.target_context
    real.refresh()
    context = real.subtarget(
        _internal_codegen=_RawCodegen(real.codegen()), cached_internal_func={}, enable_nrt=True
    )
    context.__class__ = _RawContext
    vars(context).pop("nrt", None)  # a cached property, which knows its context
    return context


def _twin(original: Any) -> Any:
    has_lines = not _is_numbas(original.py_func)

    class Pipeline(original._compiler.pipeline_class):  # type: ignore[misc]
        def __init__(self, typing: Any, _: Any, library: Any, *rest: Any) -> None:
            arguments, result, flags, variables = rest
            flags = flags.copy()
            flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.auto_parallel = cpu.ParallelOptions(False)
            flags.debuginfo = flags.dbg_directives_only = has_lines
            flags.dbg_optnone = flags.dbg_extend_lifetimes = False
            super().__init__(typing, raw_context(), library, arguments, result, flags, variables)

    options = original.targetoptions | {"nopython": True}
    twin = registry.CPUDispatcher(stand_in(original.py_func), original.locals, options, Pipeline)
    twin.is_twin = True
    return twin


class Twins:
    def __init__(self) -> None:
        self._users: dict[Any, Any] = {}

    @property
    def originals(self) -> list[Any]:
        """The user's. An `@overload` has one for each set of flags, and ours are not Numba's."""
        codes = {each.py_func.__code__ for each in self._users if is_jitted(each)}
        caches = (x._impl_cache for x in templates._OverloadFunctionTemplate.__subclasses__())
        overloads = (each for cache in caches for each, _ in cache.values() if is_jitted(each))
        return [*self._users, *(each for each in overloads if each.py_func.__code__ in codes)]

    def of(self, original: Any) -> Any:
        if isinstance(original, CFunc):
            if original not in self._users:
                own = original._compiler
                plain = registry.CPUDispatcher(own.py_func, own.locals, own.targetoptions)
                self._users[original] = self.free(plain)
                self._users[original].compile(original._sig)
            return self._users[original]
        if not isinstance(original, registry.CPUDispatcher) or hasattr(original, "is_twin"):
            return original
        known = _lasting if _is_numbas(original.py_func) else self._users
        if original not in known:
            known[original] = twin = self.free(original)
            if not original._can_compile:
                for signature in original.nopython_signatures:
                    twin.compile(signature)
                twin.disable_compile()
        return known[original]

    def free(self, original: Any) -> Any:
        """A new one, which is not bound to the signatures that the original may declare."""
        _retired.append(_twin(original))
        return _retired[-1]


@contextmanager
def lowering_raw() -> Iterator[Twins]:
    """Inside, each call that this thread has Numba compile goes to a twin."""
    with (
        global_compiler_lock,
        plainer_idioms(),
        direct_first_class_calls(_RawContext),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", errors.NumbaDebugInfoWarning)  # of code that has no file
        warnings.simplefilter("ignore", errors.NumbaExperimentalFeatureWarning)
        usual, thread, twins = types.Dispatcher.dispatcher, threading.get_ident(), Twins()

        def dispatcher(type_: Any) -> Any:
            original = type_._get_object()
            return twins.of(original) if threading.get_ident() == thread else original

        raw_context().refresh()
        _RawContext.twins = twins
        types.Dispatcher.dispatcher = property(dispatcher)
        try:
            yield twins
        finally:
            types.Dispatcher.dispatcher = usual
