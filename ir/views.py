"""A polymorphic pointer leads to objects of many types, but where code takes it for one type, it
leads to no object of another. A view is a call that returns such a pointer, and tells the rules."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.layout import Layout
from gradalog.ir.module import Module
from gradalog.ir.types import I64, PTR, Array, Float, Named, Pointer, Type
from gradalog.ir.values import Global, Value, integer

VIEW = "gradalog.fortran.view"
RECORD = '"gradalog.record"'
"""The attribute that gives the `shape` of a view, or of the elements of an allocation."""
FIRST_BYTES = 512
"""Types are told apart by so many."""

Scalar = tuple[int, int, str]
"""Its offset, its size, and `p` for a pointer, `i` for an integer or text, or a float's size."""


def shape(size: int, scalars: Iterable[Scalar]) -> str:
    """The size, and a sign for each four bytes: that of a scalar, or `-` if none is known."""
    words = ["-"] * min(-(-size // 4), FIRST_BYTES // 4)
    for offset, length, sign in scalars:
        for word in range(offset // 4, min(-(-(offset + length) // 4), len(words))):
            words[word] = sign
    return f"{size} {''.join(words).rstrip('-')}"


def float_sign(size: int) -> str:
    return {4: "4", 8: "8"}.get(size, "-")


def _scalars(type_: Type, layout: Layout, start: int) -> Iterator[Scalar]:
    size = layout.size(type_)
    if start >= FIRST_BYTES:
        return
    if isinstance(type_, Array):
        type_ = replace(type_, count=min(type_.count, FIRST_BYTES))
    if members := layout.members(type_):
        for offset, member in members:
            yield from _scalars(member, layout, start + offset)
    elif isinstance(type_, Float):
        yield start, size, float_sign(size)
    elif size:
        yield start, size, "p" if isinstance(type_, Pointer) else "i"


def shape_of(type_: Type, layout: Layout) -> str | None:
    """Of a derived type, or of the elements of an array of one."""
    while isinstance(type_, Array):
        type_ = type_.element
    if not (isinstance(type_, Named) and type_.name.startswith("_Q")):
        return None
    return shape(layout.size(type_), _scalars(type_, layout, 0))


def with_shape(call: Instruction, shape: str) -> Instruction:
    return replace(call, suffix=f' {RECORD}="{shape}"')


def shape_in(module: Module, view: Instruction) -> str:
    """One that has lost its attribute fits anything."""
    given = (x.split('"')[3] for x in module.attributes(view.suffix) if x.startswith(RECORD))
    return next(given, shape(0, ()))


def view(module: Module, pointer: Value, shape: str, name: str = "") -> Instruction:
    """The number keeps the optimiser from taking one view for another."""
    if VIEW not in module:
        traits = "memory(none) nounwind willreturn speculatable"
        module.add(Function(VIEW, PTR, [Parameter(PTR), Parameter(I64)], suffix=traits))
    operands = pointer, integer(zlib.crc32(shape.encode()))
    return with_shape(Instruction("call", PTR, operands, name, callee=Global(PTR, VIEW)), shape)
