"""Ends a kernel's call from code that is written with Numba's builder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from gradalog.kernels.interface import Fault

_WORD = ir.IntType(64)


def fail(context: Any, builder: Any, fault: Fault, text: str, notes: Sequence[Any]) -> None:
    def called(name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        builder.call(function, arguments)
        return function

    for note in notes:
        called("gradalog_note", note)
    message = context.insert_const_string(builder.module, text)
    failing = called("gradalog_fail", _WORD(int(fault)), message)
    for attribute in ("noreturn", "nounwind", "cold"):
        failing.attributes.add(attribute)
    builder.unreachable()


def fail_if_raised(context: Any, builder: Any, status: Any) -> None:
    with builder.if_then(status.is_error, likely=False):
        notes = builder.sext(status.code, _WORD), builder.ptrtoint(status.excinfoptr, _WORD)
        fail(context, builder, Fault.PYTHON, "", notes)
