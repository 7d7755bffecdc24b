"""The arithmetic of the stretch of memory that a library's call uses."""

import ast
from collections.abc import Mapping, Sequence
from functools import partial

from gradalog.emit.nests import Span
from gradalog.ir.builder import Builder
from gradalog.ir.types import I8, I32, I64, PTR
from gradalog.ir.values import Value, integer


def _term(builder: Builder, arguments: Mapping[str, Value], node: ast.expr) -> Value:
    term = partial(_term, builder, arguments)
    match node:
        case ast.Constant(int() | str() as written):
            return integer(ord(written) if isinstance(written, str) else written)
        case ast.Name(name):
            value = arguments[name]
            return builder.convert(builder.load(I32, value) if value.type == PTR else value, I64)
        case ast.Call(ast.Name("letter"), [ast.Name(name)]):
            return builder.convert(builder.binary("or", builder.load(I8, arguments[name]), 32), I64)
        case ast.BinOp(left, ast.Mult(), right):
            return builder.binary("mul", term(left), term(right))
        case ast.Compare(left, [ast.Eq()], [right]):
            return builder.compare("eq", term(left), term(right))
        case ast.IfExp(test, chosen, other):
            return builder.select(term(test), term(chosen), term(other))
    raise ValueError(f"`{ast.unparse(node)}` has no meaning in a row of `call_extent`")


def block_bytes(
    builder: Builder, operands: Sequence[Value], unit: int, formulas: Sequence[str]
) -> Value:
    """By a row of `call_extent`."""
    arguments = {f"a{index}": value for index, value in enumerate(operands)}
    trees = (ast.parse(text, mode="eval").body for text in formulas)
    lines, stride, length = (_term(builder, arguments, tree) for tree in trees)
    span = Span(builder)
    span.add(builder.binary("mul", builder.binary("sub", lines, 1), stride))
    elements = builder.binary("add", builder.binary("sub", span.high, span.low), length)
    size = builder.select(builder.compare("eq", length, 0), length, elements)
    size = builder.select(builder.compare("slt", lines, 1), integer(0), size)
    return builder.binary("mul", size, unit)


def described(builder: Builder, descriptor: Value, rank: int) -> tuple[Value, Value, Value]:
    """The first element of a descriptor of Fortran's, and the start and the bytes of them all."""

    def word(index: int) -> Value:
        return builder.load(I64, builder.offset(descriptor, index, I64))

    first, span = builder.load(PTR, descriptor), Span(builder)
    is_empty = builder.compare("eq", builder.reinterpret(first, I64), 0)
    for axis in range(rank):
        length, stride = word(4 + 3 * axis), word(5 + 3 * axis)
        span.add(builder.binary("mul", builder.binary("sub", length, 1), stride))
        is_empty = builder.select(is_empty, is_empty, builder.compare("slt", length, 1))
    start, size = span.around(first, word(1))
    return first, builder.select(is_empty, first, start), builder.select(is_empty, integer(0), size)
