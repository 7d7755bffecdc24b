"""Versions of a custom rule's functions that note which bytes they touch through each argument."""

from dataclasses import replace

from gradalog.emit.context import Context
from gradalog.emit.nests import access_size
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.names import Names
from gradalog.ir.targets import convention
from gradalog.ir.types import I64, PTR, Array
from gradalog.ir.values import Global, Value, integer, symbol


def _bounds(builder: Builder, table: Value, index: int) -> tuple[Value, Value]:
    """Where the least and the greatest address of an argument are noted."""
    return builder.offset(table, 2 * index, I64), builder.offset(table, 2 * index + 1, I64)


def _note(builder: Builder, access: Instruction, place: int, bounds: tuple[Value, Value]) -> None:
    start, length = builder.reinterpret(access.operands[place], I64), access_size(builder, access)
    is_empty, end = builder.compare("eq", length, 0), builder.binary("add", start, length)
    for bound, choice, address in zip(bounds, ("umin", "umax"), (start, end), strict=True):
        old = builder.load(I64, bound)
        new = builder.call(f"llvm.{choice}.i64", I64, old, address)
        builder.store(builder.select(is_empty, old, new), bound)


class Ranges:
    """Of one run of a call's augmented or reverse function."""

    def __init__(self, context: Context, builder: Builder, name: str, role: str) -> None:
        self.context, self.plan, self.builder = context, context.plan, builder
        self.name, self.role = name, role
        self.indices: list[int] = self.plan.keeps_range[name]
        noted = [*self.indices, *self.plan.checks_range[name]]
        self.table: list[Value] = []
        """The argument that the version takes last, if there is a version."""
        if noted:
            self.table = [builder.variable(Array(2 * max(noted) + 2, I64), "ranges")]
        for index in noted:
            least, greatest = _bounds(builder, self.table[0], index)
            builder.store(integer(-1), least)
            builder.store(integer(0), greatest)
        self._versions: dict[str, Function] = {}

    def is_noting(self, function: str) -> bool:
        return (self.name, self.role, symbol(function)) in self.plan.notes_ranges

    def touched(self, index: int) -> tuple[Value, Value]:
        """The address of the first byte as an integer, and the number of bytes."""
        builder = self.builder
        start, end = (builder.load(I64, at) for at in _bounds(builder, self.table[0], index))
        return start, builder.call("llvm.usub.sat.i64", I64, end, start)

    def strays(self, index: int, place: Value, size: Value) -> Value:
        """Whether a byte was touched that is not among these."""
        builder, (first, length) = self.builder, self.touched(index)
        start = builder.reinterpret(place, I64)
        end, last = builder.binary("add", start, size), builder.binary("add", first, length)
        beyond = builder.compare("ult", first, start), builder.compare("ugt", last, end)
        is_used = builder.compare("ne", length, 0)
        return builder.binary("and", is_used, builder.binary("or", *beyond))

    def version(self, name: str) -> Function:
        if name in self._versions:
            return self._versions[name]
        module, origin = self.context.module, self.context.module.function(name)
        function = self._versions[name] = Function(
            module.fresh_name("gradalog.noting"),
            origin.result,
            list(origin.parameters),
            prefix=("internal", *convention(origin)),
            suffix=self.context.suffix_for(origin),
            blocks=[Block(block.name) for block in origin.blocks],
        )
        module.add(function)
        builder, names = Builder(module, function, taken=origin), Names(origin)
        function.parameters.append(table := Parameter(PTR, builder.fresh("ranges"), ("noalias",)))
        for block, builder.block in zip(origin.blocks, function.blocks, strict=True):
            for own, instruction in names.instructions(block):
                for place, index in self.plan.notes_range[self.name, self.role, own]:
                    _note(builder, instruction, place, _bounds(builder, table.value, index))
                builder.add(self._redirected(instruction, table.value))
        return function

    def _redirected(self, call: Instruction, table: Value) -> Instruction:
        if call.callee_name is None or not self.is_noting(call.callee_name):
            return call
        return replace(
            call,
            callee=Global(PTR, self.version(call.callee_name).name),
            operands=(*call.operands, table),
            attributes=(*(call.attributes or ((),) * len(call.operands)), ()),
            suffix="",
        )
