"""Has Numba lower functions to IR on which no pass has run.

Numba's own IR will not do: it is vectorised, and has lost slopes, as when `if x == 1: return x * y`
became `return y`. So each dispatcher gets a twin, which types and lowers alike but makes no machine
code. A twin's library is still whole, and harmless if Numba should link it into other code. Some of
Numba's idioms give way to ones with the same values that hide less.
"""

import copy
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numba
from llvmlite import binding
from numba.core import cgutils, codegen, cpu, errors, lowering, registry, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.runtime.context import NRTContext
from numba.core.typing import templates
from numba.extending import is_jitted
from numba.np import arrayobj, npyimpl

from gradalog.base.errors import Refusal
from gradalog.ir import lines
from gradalog.numba.adapter import first_class, native, special_at
from gradalog.numba.bindings import python_function
from gradalog.numba.linear_algebra import replacement
from gradalog.numba.parallel import lowering_to_teams
from gradalog.numba.scipy_symbols import special_name
from gradalog.numba.symbols import LINKED_BODY, foreign

_FIRST_CLASS_CALL = "_Lower__call_first_class_function_pointer"
_call_first_class = getattr(lowering.Lower, _FIRST_CLASS_CALL)
_copy_source = arrayobj.maybe_copy_source
_NUMBA_FOLDER = os.path.dirname(numba.__file__) + os.sep
_EQUALITY = lines.with_opcode("fcmp", flags=("oeq", "one", "ueq", "une"))

_lasting: dict[Any, Any] = {}
"""The twins of Numba's own functions. Those of the user's see each new value of a global."""
_all_twins: set[Any] = set()
"""They are kept for good, since Numba's templates may still name them."""


def _update_indices(helper: Any, loop_indices: Any, name: str) -> None:
    """Numba leaves a broadcast index as it was, which makes it state that a loop carries."""
    builder = helper.array.builder
    indices = loop_indices[len(loop_indices) - len(helper.indices) :]
    for index, place, length in zip(indices, helper.indices, helper.array.shape, strict=False):
        is_long = builder.icmp_unsigned(">", length, length.type(1))
        builder.store(builder.select(is_long, index, index.type(0)), place)


def _maybe_copy_source(context: Any, builder: Any, use_copy: Any, *rest: Any) -> tuple[Any, Any]:
    """For `a[i:j] = b`. Numba frees its copy of `b` through a variable that may also hold `b`."""
    place, noting = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None)), copy.copy(context)

    def allocate(builder: Any, size: Any) -> Any:
        builder.store(block := context.nrt.allocate(builder, size), place)
        return block

    noting.nrt = SimpleNamespace(allocate=allocate)
    item, _ = _copy_source(noting, builder, use_copy, *rest)

    def clean_up() -> None:
        with builder.if_then(use_copy, likely=False):
            context.nrt.free(builder, builder.load(place))

    return item, clean_up


def _call_by_address(lower: Any, prototype: Any, name: str, signature: Any, arguments: Any) -> Any:
    """For a twin each function has an address, so no call needs a way round by Python."""
    context, builder, convention = lower.context, lower.builder, lower.context.call_conv
    if not hasattr(context, "twins"):
        return _call_first_class(lower, prototype, name, signature, arguments)
    record = cgutils.create_struct_proxy(lower.typeof(name))(context, builder, lower.loadvar(name))
    result, kinds = signature.return_type, signature.args
    kind = convention.get_function_type(result, kinds).as_pointer()
    callee = builder.bitcast(record.jit_addr, kind)
    status, value = convention.call_function(builder, callee, result, kinds, arguments)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return value


class _PatientRuntime(NRTContext):  # type: ignore[misc]
    """A record is an address in its array, and holds no reference. Numba may release the array
    and then read the record, which an optimiser that sees the `free` does not let pass."""

    def decref(self, builder: Any, type_: Any, value: Any) -> None:
        """An array of records stays until this release comes round again, or the call ends."""
        for kind, owner in self.get_meminfos(builder, type_, value):
            if isinstance(getattr(kind, "dtype", None), types.Record):
                place = cgutils.alloca_once(builder, owner.type)  # null on entry
                earlier = builder.load(place)
                builder.store(owner, place)
                owner = earlier
            super().decref(builder, types.MemInfoPointer(types.voidptr), owner)


def _is_numbas(function: Any) -> bool:
    file = function.__code__.co_filename
    return bool(file.startswith(_NUMBA_FOLDER) or (function.__module__ or "").startswith("numba."))


def _is_ours(function: Any) -> bool:
    return bool((function.__module__ or "").startswith("gradalog."))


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


class Twins:
    def __init__(self) -> None:
        self.users: dict[Any, Any] = {}
        self.foreign: dict[str, Any] = {}
        """The signatures of the functions that are called by address."""
        self.linked: dict[Any, str] = {}
        """For each of gradalog's functions that is called, with its types, the symbol called."""

    @property
    def originals(self) -> list[Any]:
        """The user's. An `@overload` has one for each set of flags, and ours are not Numba's."""
        users = [each for each in self.users if not _is_ours(python_function(each))]
        codes = {each.py_func.__code__ for each in users if is_jitted(each)}
        caches = (x._impl_cache for x in templates._OverloadFunctionTemplate.__subclasses__())
        overloads = (each for cache in caches for each, _ in cache.values() if is_jitted(each))
        return [*users, *(each for each in overloads if each.py_func.__code__ in codes)]

    def of(self, original: Any) -> Any:
        if isinstance(original, CFunc):
            if original not in self.users:
                own = original._compiler
                plain = registry.CPUDispatcher(own.py_func, own.locals, own.targetoptions)
                self.users[original] = new_twin(plain)
                self.users[original].compile(original._sig)
            return self.users[original]
        if not isinstance(original, registry.CPUDispatcher) or original in _all_twins:
            return original
        known = _lasting if _is_numbas(original.py_func) else self.users
        if original not in known:
            known[original] = twin = new_twin(original)
            if not original._can_compile:
                for signature in original.nopython_signatures:
                    twin.compile(signature)
                twin.disable_compile()
        return known[original]


class _RawContext(cpu.CPUContext):  # type: ignore[misc]
    twins: Twins
    """Those of the lowering that is under way."""

    @cached_property
    def nrt(self) -> Any:
        return _PatientRuntime(self, self.enable_nrt)

    def add_dynamic_addr(self, builder: Any, address: int, info: str) -> Any:
        """From a variable that the loader sets, so that the rules see memory from outside."""
        name, module = foreign("data", address), builder.module
        if name not in module.globals:
            cgutils.add_global_variable(module, cgutils.voidptr_t, name).global_constant = True
        return builder.load(module.globals[name])

    def get_constant_generic(self, builder: Any, type_: Any, value: Any) -> Any:
        if isinstance(type_, types.ExternalFunctionPointer):
            return native(self, builder, type_.sig, type_.get_pointer(value), value)
        if isinstance(type_, types.FunctionType):
            return first_class(self, builder, type_, value)
        if isinstance(type_, types.Dispatcher):  # its type says all
            return self.get_dummy_value()
        return super().get_constant_generic(builder, type_, value)

    def declare_external_function(self, module: Any, described: Any) -> Any:
        """Numba's users give SciPy's functions symbols of their own, so that it can cache them."""
        signature = described.restype(*described.argtypes)
        address = binding.address_of_symbol(described.mangled_name)
        special = address and special_at(self, module, signature, address)
        return special or super().declare_external_function(module, described)

    def cast(self, builder: Any, value: Any, source: Any, target: Any) -> Any:
        if isinstance(source, types.Dispatcher) and isinstance(target, types.FunctionType):
            return first_class(self, builder, target, source.dispatcher)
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
    raw = copy.copy(real.codegen())
    raw._library_class = RawLibrary
    raw.set_env = lambda name, environment: None  # There is no machine code to put it in.
    context = real.subtarget(_internal_codegen=raw, cached_internal_func={}, enable_nrt=True)
    context.__class__ = _RawContext
    vars(context).pop("nrt", None)  # a cached property, which knows its context
    return context


def new_twin(original: Any) -> Any:
    """It is not bound to the signatures that the original may declare."""
    function = replacement(vars(original).get(LINKED_BODY, original.py_func))
    has_lines = not (_is_numbas(function) or _is_ours(function))

    class Pipeline(original._compiler.pipeline_class):  # type: ignore[misc]
        def __init__(self, typing: Any, _: Any, library: Any, *rest: Any) -> None:
            arguments, result, flags, variables = rest
            flags = flags.copy()
            flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.debuginfo = flags.dbg_directives_only = has_lines
            flags.dbg_optnone = flags.dbg_extend_lifetimes = False
            super().__init__(typing, raw_context(), library, arguments, result, flags, variables)

    options = original.targetoptions | {"nopython": True}
    twin = registry.CPUDispatcher(function, original.locals, options, Pipeline)
    _all_twins.add(twin)
    return twin


@contextmanager
def lowering_raw() -> Iterator[Twins]:
    """Inside, each call that this thread has Numba compile goes to a twin."""
    thread, twins, typing = threading.get_ident(), Twins(), registry.cpu_target.typing_context

    def dispatcher(type_: Any) -> Any:
        original = type_._get_object()
        return twins.of(original) if threading.get_ident() == thread else original

    def global_type(value: Any) -> Any:
        if threading.get_ident() == thread and (name := special_name(value)):
            from gradalog.numba.scipy_special import special_type

            return special_type(name)
        return type(typing)._get_global_type(typing, value)

    with (
        global_compiler_lock,
        patch.object(typing, "_get_global_type", global_type),
        warnings.catch_warnings(),
        patch.object(types.Dispatcher, "dispatcher", property(dispatcher)),
        patch.object(lowering.Lower, _FIRST_CLASS_CALL, _call_by_address),
        patch.object(npyimpl._ArrayIndexingHelper, "update_indices", _update_indices),
        patch.object(arrayobj, "maybe_copy_source", _maybe_copy_source),
        lowering_to_teams(),
    ):
        warnings.simplefilter("ignore", errors.NumbaDebugInfoWarning)  # of code that has no file
        warnings.simplefilter("ignore", errors.NumbaExperimentalFeatureWarning)
        warnings.simplefilter("ignore", errors.NumbaPerformanceWarning)
        raw_context().refresh()
        _RawContext.twins = twins
        yield twins
