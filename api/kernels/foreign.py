"""The kernel that calls a function of C, C++, Rust or Fortran as its language passes arguments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gradalog.driver.program import Program
from gradalog.emit.bounds.loans import Loan, lend
from gradalog.extract.frontends.prototypes import Formal, Prototype
from gradalog.ir.code import Instruction
from gradalog.ir.module import without_linkage
from gradalog.ir.types import I8, I32, I64, PTR, Array, Integer
from gradalog.ir.values import Global, Value, integer
from gradalog.kernels.bounds import within_bounds
from gradalog.kernels.extents import Extents
from gradalog.kernels.kernel import Kernel, Writer, scalar_type
from gradalog.kernels.purity import with_writes_known
from gradalog.kernels.trees import Leaf, Node, Tree, leaves, mapped, returned_and_set, with_set

Shapes = Mapping[str, Sequence[str | None]]

_DESCRIPTOR_VERSION = 20240719
_TYPE_CODES = {"int8": 7, "int16": 8, "int32": 9, "int64": 10, "float32": 27, "float64": 28}
"""Those of flang's ISO_Fortran_binding.h."""


def paired(formal: Formal, tree: Tree) -> Iterator[tuple[Formal, Tree]]:
    """The members of a struct, each with its part of the argument."""
    assert isinstance(tree, Node)
    by_name = dict(zip(tree.keys, tree.children, strict=False))
    for index, member in enumerate(formal.members):
        yield member, by_name[member.name] if by_name else tree.children[index]


class _Arguments:
    def __init__(self, writer: Writer, shapes: Shapes, loans: list[Loan] | None) -> None:
        """What is passed by address is added to the `loans`, if there are any."""
        self.writer, self.builder, self.shapes = writer, writer.builder, shapes
        self.loans = loans
        self.extents = Extents(writer)
        self.turned: list[tuple[Leaf, Value]] = []
        self.places = {
            x.name: at for x, at in zip(writer.kernel.outputs, writer.outputs, strict=True)
        }

    def check(self, formal: Formal, tree: Tree) -> None:
        if formal.members:
            for member, child in paired(formal, tree):
                self.check(member, child)
        elif isinstance(tree, Leaf) and tree.shape:
            self.extents.exactly(tree, self.shapes.get(tree.name, ()))
            if formal.passing == "inline":
                self.extents.exactly(tree, formal.extents)
            else:
                written = ("1",) if formal.passing == "reference" else formal.extents
                self.extents.as_written(tree, written, formal.in_columns)

    def _lent(self, loan: Loan, address: Value, size: Value, is_own: bool = False) -> Value:
        if self.loans is None:
            return address
        self.loans.append(loan)
        return lend(self.builder, address, size, len(self.loans) - 1, is_own)

    def _descriptor(self, leaf: Leaf, data: Value) -> Value:
        """It has the strides of C's order, so nothing is copied."""
        builder, rank = self.builder, len(leaf.shape)
        step: Value = integer(builder.layout.size(scalar_type(leaf.dtype)))
        fields = [data, step, integer(_DESCRIPTOR_VERSION, I32)]
        fields += [integer(each, I8) for each in (rank, _TYPE_CODES.get(leaf.dtype, 0), 0, 0)]
        axes: list[Value] = []
        for length in (self.writer.lengths[axis] for axis in reversed(leaf.shape)):
            axes[:0] = [integer(1), length, step]
            step = builder.binary("mul", step, length, "nsw")
        place, offset = builder.variable(Array(3 + 3 * rank, I64), "descriptor"), 0
        for value in (*fields, *axes):
            builder.store(value, builder.offset(place, offset))
            offset += builder.layout.size(value.type)
        return place

    def _fill(self, formal: Formal, tree: Tree, place: Value) -> None:
        for member, child in paired(formal, tree):
            own = self.builder.offset(place, member.offset)
            if member.members:
                self._fill(member, child, own)
            elif member.passing == "inline":
                assert isinstance(child, Leaf)
                self.writer.copy(child, own, self.writer.inputs[child.name])
            else:
                self.builder.store(self.passed(member, child)[0], own, 1)

    def passed(self, formal: Formal, tree: Tree) -> list[Value]:
        writer = self.writer
        if formal.members:
            # With a byte more, so that no other variable starts at its end.
            room = self.builder.variable(Array(formal.size + 1, I8), "record", 64)
            loan = Loan(formal.name, formal.size, "struct")
            place = self._lent(loan, room, integer(formal.size), is_own=True)
            self._fill(formal, tree, place)
            return [place]
        assert isinstance(tree, Leaf)
        value = writer.inputs[tree.name]
        is_matrix = formal.extents[1:] and tree.shape[1:]
        if is_matrix and formal.in_columns and formal.passing == "pointer":
            value = writer.transpose(tree, writer.scratch(tree), value, _reversal(tree))
            self.turned.append((tree, value))
        if tree.shape:
            unit = self.builder.layout.size(scalar_type(tree.dtype))
            value = self._lent(Loan(tree.name, unit), value, writer.bytes(tree))
        if formal.passing == "descriptor":
            return [self._descriptor(tree, value)]
        if formal.passing == "slice":
            return [value, writer.lengths[tree.shape[0]]]
        if formal.passing == "vector":  # as libstdc++ and libc++ both lay it out
            place, end = self.builder.variable(Array(3, PTR), "vector"), writer.count(tree)
            for index, pointer in enumerate((value, *[writer.at(tree, value, end)] * 2)):
                self.builder.store(pointer, self.builder.offset(place, index, PTR))
            return [place]
        if formal.passing == "reference" and not tree.shape:
            return [writer.copy(tree, self.places.get(tree.name) or writer.scratch(tree), value)]
        return [value]

    def turn_back(self) -> None:
        for leaf, copy in self.turned:
            if leaf.written:
                turned = replace(leaf, shape=leaf.shape[::-1])
                self.writer.transpose(turned, self.writer.inputs[leaf.name], copy, _reversal(leaf))


def _reversal(leaf: Leaf) -> range:
    return range(len(leaf.shape) - 1, -1, -1)


def _write(
    outline: Kernel, prototype: Prototype, shapes: Shapes, loans: list[Loan] | None
) -> Kernel:
    """Without `loans` it is a draft, which checks and transposes nothing."""
    writer, turns = Writer(outline, "call"), loans is not None
    builder, arguments = writer.builder, _Arguments(writer, shapes, loans)
    formals = [f if turns else replace(f, in_columns=False) for f in prototype.parameters]
    pairs = list(zip(formals, outline.arguments, strict=True))
    for formal, tree in pairs if turns else ():
        arguments.check(formal, tree)
    values = [value for formal, tree in pairs for value in arguments.passed(formal, tree)]
    header = outline.program.module.header(prototype.symbol)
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
        # In a draft it goes inline, or an array in a descriptor would seem to escape.
        suffix="" if turns else "alwaysinline",
    )
    result = builder.add(call)
    for leaf in leaves(returned_and_set(outline.result)[0]):
        converted = builder.convert(result, scalar_type(leaf.dtype), signed=False)
        builder.store(converted, arguments.places[leaf.name])
    arguments.turn_back()
    return writer.finish()


def _marked(formal: Formal, tree: Tree) -> Tree:
    """With all that is not const taken as written, and so a number by reference as an array."""
    if formal.members:
        assert isinstance(tree, Node)
        marked = {id(child): _marked(member, child) for member, child in paired(formal, tree)}
        return replace(tree, children=tuple(marked[id(child)] for child in tree.children))
    assert isinstance(tree, Leaf)
    if formal.read_only or formal.passing == "value":
        return tree
    return replace(tree if tree.shape else Leaf.of_rank(tree.name, tree.dtype, 1), written=True)


def plain_call(
    program: Program,
    prototype: Prototype,
    types: Sequence[Tree],
    shapes: Shapes,
    is_transformed: bool,
) -> Kernel:
    """It writes the arrays that the function writes, and gives the numbers that it sets."""
    marked = tuple(map(_marked, prototype.parameters, types))
    result = Leaf("?result", prototype.result) if prototype.result else None
    # A transposed copy would hide which arrays are written, so that is asked of a draft without.
    draft = _write(Kernel(program, prototype.name, marked, result), prototype, shapes, None)
    written = {leaf.name for leaf in with_writes_known(draft).inputs if leaf.written}

    def known(leaf: Leaf) -> Leaf:
        return replace(leaf, written=bool(leaf.shape) and leaf.name in written)

    numbers = [leaf for leaf in leaves(*types) if leaf.name in written and not leaf.shape]
    arguments = tuple(mapped(known, tree) for tree in types)
    outline = Kernel(program, prototype.name, arguments, with_set(result, numbers))
    loans: list[Loan] = []
    return within_bounds(_write(outline, prototype, shapes, loans), loans, is_transformed)
