"""The kernel that calls a function of C, C++, Rust or Fortran. It checks the lengths that the
declarations state, and passes the arguments as the language does."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from gradalog.emit.bounds import Loan
from gradalog.extract.frontends.prototypes import Formal, Prototype
from gradalog.ir.code import Instruction
from gradalog.ir.module import without_linkage
from gradalog.ir.types import I8, I32, I64, PTR, Array, Integer
from gradalog.ir.values import Global, Value, integer
from gradalog.kernels.bounds import Lender
from gradalog.kernels.interface import Fault
from gradalog.kernels.kernel import Kernel, Writer, fail_if, scalar_type
from gradalog.kernels.trees import Leaf, with_set

_OPERATIONS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
Shapes = Mapping[str, Sequence[str | None]]

_DESCRIPTOR_VERSION = 20240719
_TYPE_CODES = {"int8": 7, "int16": 8, "int32": 9, "int64": 10, "float32": 27, "float64": 28}
"""Those of flang's ISO_Fortran_binding.h."""
_ONE = "1"
"""The length of the array that holds a number which the function may set."""


def _is_length(node: ast.expr, known: Collection[str]) -> bool:
    match node:
        case ast.Constant(int(number)):
            return abs(number) < 1 << 62
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), ast.Constant(int(divisor))):
            return 0 < divisor < 1 << 62 and _is_length(left, known)
        case ast.BinOp(left, op, right) if type(op) in _OPERATIONS:
            return _is_length(left, known) and _is_length(right, known)
    return ast.unparse(node) in known


def is_extent(text: str, known: Collection[str]) -> bool:
    """It is made of whole numbers, the `known` names, `+`, `-`, `*`, and `/` by a number."""
    try:
        return _is_length(ast.parse(text.strip(), mode="eval").body, known)
    except (SyntaxError, ValueError):
        return False


class Extents:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.builder = writer, writer.builder
        self.known = {
            leaf.name: self.builder.convert(writer.inputs[leaf.name], I64, leaf.dtype[0] == "i")
            for leaf in writer.kernel.inputs
            if not leaf.shape and not leaf.is_float
        }

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)):
                return integer(number)
            case ast.BinOp(left, op, right):
                opcode = _OPERATIONS.get(type(op), "sdiv")
                return self.builder.binary(opcode, self._value(left), self._value(right))
        return self.known[ast.unparse(node)]

    def _require(self, leaf: Leaf, axis: int | None, text: str, exact: bool) -> None:
        """Of one axis, or of all elements."""
        have = self.writer.count(leaf) if axis is None else self.writer.lengths[leaf.shape[axis]]
        if text.isidentifier():  # The first array with a new name sets it.
            self.known.setdefault(text, have)
        wanted = self._value(ast.parse(text.strip(), mode="eval").body)
        along = f" along axis {axis}" if axis is not None and leaf.shape[1:] else ""
        needs = f"{'' if exact else 'at least '}{'' if text.isdigit() else f'{text} = '}"
        problem = f"`{leaf.name}` has {{}} element(s){along}, and must have {needs}{{}}"
        differs = self.builder.compare("ne" if exact else "slt", have, wanted)
        fail_if(self.builder, differs, Fault.VALUE, problem, have, wanted)

    def _require_axes(self, leaf: Leaf, texts: Sequence[str | None], loose: int = -1) -> None:
        for axis, text in enumerate(texts):
            if text is not None:
                self._require(leaf, axis, text, exact=axis != loose)

    def check(self, leaf: Leaf, formal: Formal, declared: Sequence[str | None]) -> None:
        """As the source has it, an array outside a struct may go on further, or be given flat."""
        self._require_axes(leaf, declared)
        written = ("1",) if formal.passing == "reference" else formal.extents
        usable = [text if text and is_extent(text, self.known) else None for text in written]
        if formal.passing == "inline":
            self._require_axes(leaf, written)
        elif len(usable) == len(leaf.shape):
            self._require_axes(leaf, usable, loose=len(usable) - 1 if formal.in_columns else 0)
        elif usable and None not in usable:
            whole = " * ".join(x if x.isalnum() else f"({x})" for x in filter(None, usable))
            self._require(leaf, None, whole, exact=False)


def named(formals: Sequence[Formal], prefix: str = "") -> Iterator[tuple[str, Formal]]:
    """The parameters and all their members, by the names that their leaves have."""
    for formal in formals:
        yield prefix + formal.name, formal
        yield from named(formal.members, f"{prefix}{formal.name}.")


def _descriptor(writer: Writer, leaf: Leaf, data: Value) -> Value:
    """It has the strides of C's order, so nothing is copied."""
    step: Value = integer(leaf.itemsize)
    fields = [data, step, integer(_DESCRIPTOR_VERSION, I32)]
    fields += [integer(x, I8) for x in (len(leaf.shape), _TYPE_CODES.get(leaf.dtype, 0), 0, 0)]
    axes: list[Value] = []
    for length in (writer.lengths[axis] for axis in reversed(leaf.shape)):
        axes[:0] = [integer(1), length, step]
        step = writer.builder.binary("mul", step, length, "nsw")
    return writer.record([*fields, *axes])


def _fill(writer: Lender, formal: Formal, name: str, place: Value) -> None:
    for member in formal.members:
        own, at = f"{name}.{member.name}", writer.builder.offset(place, member.offset)
        if member.members:
            _fill(writer, member, own, at)
        elif member.passing == "inline":
            writer.copy(writer.leaves[own], at)
        else:
            writer.builder.store(_passed(writer, member, own)[0], at, 1)


def _passed(writer: Lender, formal: Formal, name: str) -> list[Value]:
    if formal.members:
        # With a byte more, so that no other variable starts at its end.
        room = writer.builder.variable(Array(formal.size + 1, I8), "record", 64)
        place = writer.lend(Loan(name, formal.size, "struct"), room, integer(formal.size), True)
        _fill(writer, formal, name, place)
        return [place]
    leaf = writer.leaves[name]
    if not leaf.shape and formal.passing == "reference":
        return [writer.copy(leaf, writer.scratch(leaf))]
    if leaf.shape in ((), (_ONE,)):
        return [writer.inputs[name]]
    data = writer.lend_array(leaf)
    match formal.passing:
        case "descriptor":
            return [_descriptor(writer, leaf, data)]
        case "slice":
            return [data, writer.lengths[leaf.shape[0]]]
        case "vector":  # as libstdc++ and libc++ both lay it out
            end = writer.at(leaf, data, writer.count(leaf))
            return [writer.record([data, end, end])]
    return [data]


def _bare_call(outline: Kernel, prototype: Prototype, is_transformed: bool) -> Kernel:
    """It takes arrays in the function's own order, and all that is not const by address."""
    formals = dict(named(prototype.parameters))

    def writable(leaf: Leaf) -> Leaf:
        is_fixed = formals[leaf.name].read_only or formals[leaf.name].passing == "value"
        return leaf if is_fixed else replace(leaf, shape=leaf.shape or (_ONE,), written=True)

    writer = Lender(outline.with_inputs(writable))
    builder, header = writer.builder, outline.program.module.header(prototype.symbol)
    values = [value for x in prototype.parameters for value in _passed(writer, x, x.name)]
    operands = (
        builder.convert(value, each.type) if isinstance(each.type, Integer) else value
        for value, each in zip(values, header.parameters, strict=True)
    )
    call = Instruction(
        "call",
        header.result,
        tuple(operands),
        flags=without_linkage(header.prefix),
        callee=Global(PTR, prototype.symbol),
        attributes=tuple(parameter.attributes for parameter in header.parameters),
    )
    result = builder.add(call)
    for leaf in outline.outputs:
        builder.store(builder.convert(result, scalar_type(leaf), signed=False), writer.place(leaf))
    return writer.finish_checked(is_transformed)


def plain_call(
    outline: Kernel, prototype: Prototype, shapes: Shapes, is_transformed: bool
) -> Kernel:
    """It writes the arrays that the function writes, and gives the numbers that it sets."""
    inner = _bare_call(outline, prototype, is_transformed)
    formals, known = dict(named(prototype.parameters)), {x.name: x for x in inner.inputs}
    numbers = [leaf for leaf in outline.inputs if not leaf.shape and known[leaf.name].written]
    outline = outline.with_inputs(lambda leaf: known[leaf.name] if leaf.shape else leaf)
    writer = Writer(replace(outline, result=with_set(outline.result, numbers)), "call")
    writer.lengths[_ONE] = integer(1)
    extents, given, turned = Extents(writer), {}, []
    for leaf in outline.inputs:
        formal, source = formals[leaf.name], writer.inputs[leaf.name]
        if leaf.shape:
            extents.check(leaf, formal, shapes.get(leaf.name, ()))
        elif known[leaf.name].shape:
            given[leaf.name] = writer.copy(leaf, writer.place(leaf))
        is_matrix = formal.extents[1:] and leaf.shape[1:]
        if is_matrix and formal.in_columns and formal.passing == "pointer":
            order = range(len(leaf.shape))[::-1]
            given[leaf.name] = writer.transpose(leaf, writer.scratch(leaf), source, order)
            turned += [(replace(leaf, shape=leaf.shape[::-1]), order)] * leaf.written
    writer.call(inner, given)
    for leaf, order in turned:
        writer.transpose(leaf, writer.inputs[leaf.name], given[leaf.name], order)
    return writer.finish()
