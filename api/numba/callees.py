"""Gives names and bodies to the functions that Numba would call through a bare address."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.util import find_library
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils, lowering
from numba.core.ccallback import CFunc
from numba.extending import is_jitted

from gradalog.extract.rule_set import Rules
from gradalog.numba.failing import fail_if_raised
from gradalog.numba.symbols import foreign

_FIRST_CLASS_CALL = "_Lower__call_first_class_function_pointer"


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(find_library("m"))


def _symbol(address: int, hint: str) -> str:
    """libm's name for the function there, or else one by which the loader knows the address."""
    for name in (hint, *sorted(Rules().formulas)):
        if ctypes.cast(getattr(_libm(), name, 0), ctypes.c_void_p).value == address:
            return name
    return foreign(hint, address)


def _cfunc_at(address: int) -> Any:
    """Numba keeps no list of them, and the pointer that one gives does not lead back to it."""
    found = (each for each in gc.get_objects() if type(each) is CFunc)
    return next((each for each in found if each.address == address), None)


class Callees:
    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder, self.module = context, builder, builder.module

    def _new(self, kind: Any) -> tuple[Any, Any]:
        function = ir.Function(self.module, kind, self.module.get_unique_name("gradalog.callee"))
        function.linkage = "internal"
        return function, ir.IRBuilder(function.append_basic_block("start"))

    def _twin(self, compiled: Any, signature: Any) -> Any:
        """Its function in Numba's own calling convention."""
        result = self.context.twins.of(compiled).get_compile_result(signature)
        self.context.add_linking_libs([result.library])
        declared = self.context.declare_function(self.module, result.fndesc)
        if result.signature.return_type == signature.return_type:
            return declared
        convention, own = self.context.call_conv, result.signature.return_type
        function, builder = self._new(
            convention.get_function_type(signature.return_type, signature.args)
        )
        given = convention.decode_arguments(builder, signature.args, function)
        status, value = convention.call_function(builder, declared, own, signature.args, given)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        self._give(
            builder, signature, self.context.cast(builder, value, own, signature.return_type)
        )
        return function

    def _give(self, builder: Any, signature: Any, value: Any) -> None:
        returned = self.context.get_return_value(builder, signature.return_type, value)
        self.context.call_conv.return_value(builder, returned)

    def _native(self, kind: Any, address: int, value: Any) -> Any:
        """A function in C's convention."""
        compiled = _cfunc_at(address)
        if compiled is None:
            name = _symbol(address, getattr(value, "__name__", "function"))
            declared = cgutils.get_or_insert_function(self.module, kind, name)
            return self.builder.bitcast(declared, kind.as_pointer())
        signature, (function, builder) = compiled._sig, self._new(kind)
        kinds = map(self.context.get_value_type, signature.args)
        given = list(map(builder.bitcast, function.args, kinds))  # pointers may differ in type
        status, result = self.context.call_conv.call_function(
            builder, self._twin(compiled, signature), signature.return_type, signature.args, given
        )
        fail_if_raised(self.context, builder, status)
        if isinstance(kind.return_type, ir.VoidType):
            builder.ret_void()
        else:
            builder.ret(builder.bitcast(result, kind.return_type))
        return function

    def pointer(self, type_: Any, value: Any) -> Any:
        """Of ctypes or cffi."""
        kind = self.context.get_function_pointer_type(type_).pointee
        return self._native(kind, type_.get_pointer(value), value)

    def _wrapped(self, type_: Any, value: Any) -> Any:
        """Of an object that gives an address by Numba's protocol."""
        convention, signature = self.context.call_conv, type_.signature
        kind = self.context.get_value_type(type_.ftype).pointee
        function, builder = self._new(
            convention.get_function_type(signature.return_type, signature.args)
        )
        native = Callees(self.context, builder)._native(kind, value.__wrapper_address__(), value)
        given = convention.decode_arguments(builder, signature.args, function)
        self._give(builder, signature, builder.call(native, given))
        return function

    def first_class(self, type_: Any, value: Any) -> Any:
        type_ = type_.get_precise()
        has_body = is_jitted(value) or isinstance(value, CFunc)
        function = self._twin(value, type_.signature) if has_body else self._wrapped(type_, value)
        record = cgutils.create_struct_proxy(type_)(self.context, self.builder)
        record.jit_addr = self.builder.bitcast(function, cgutils.voidptr_t)
        return record._getvalue()


@contextmanager
def direct_first_class_calls(context_class: Any) -> Iterator[None]:
    """In such a context each function has an address, so no call needs a way round by Python."""
    usual = getattr(lowering.Lower, _FIRST_CLASS_CALL)

    def call(lower: Any, prototype: Any, name: str, signature: Any, arguments: Any) -> Any:
        context, builder = lower.context, lower.builder
        if not isinstance(lower.context, context_class):
            return usual(lower, prototype, name, signature, arguments)
        record = cgutils.create_struct_proxy(lower.typeof(name))(
            context, builder, lower.loadvar(name)
        )
        result, kinds = signature.return_type, signature.args
        kind = context.call_conv.get_function_type(result, kinds).as_pointer()
        callee = builder.bitcast(record.jit_addr, kind)
        status, value = context.call_conv.call_function(builder, callee, result, kinds, arguments)
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)
        return value

    setattr(lowering.Lower, _FIRST_CLASS_CALL, call)
    try:
        yield
    finally:
        setattr(lowering.Lower, _FIRST_CLASS_CALL, usual)
