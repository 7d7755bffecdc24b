"""Takes the reference counts off the arrays that rules/memory/reference_counts.dl names."""

from collections.abc import Callable
from dataclasses import replace

from gradalog.engine import Database, escape_symbol
from gradalog.extract.facts.rows import Rows
from gradalog.extract.passes.fixed_points import is_marked
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.names import Names
from gradalog.ir.types import I64, PTR, VOID
from gradalog.ir.values import NULL, Value, integer, symbol
from gradalog.kernels.interface import Fault, table
from gradalog.kernels.kernel import Kernel, fail_if

Owners = dict[Instruction, Callable[[Value], Value]]
"""For each call that makes an owner, what gives a block of some size in its place."""

_RELATIONS = ("array_ring", "asks_owner", "changes_count", "kept_array")
_REQUIRE_ROOM = "python.require_room"


def root_facts(function: Function, rules: Rules) -> Database:
    """Of pointers and casts alone. The usual facts take much longer, and need canonical loops."""
    rows, names, flow = Rows(), Names(function), Flow(function)
    rows.add("root", names.function)
    for index, parameter in enumerate(function.parameters):
        rows.add("parameter", names.function, index, names.value(parameter.value))
    for label, loop in flow.loop_of.items():
        frame = names.block(loop.header) if loop else names.function
        rows.add("block_frame", names.block(label), frame)
    for loop in flow.loops:
        if len(loop.entries) == 1 and len(flow.predecessors[loop.header]) == 2:
            ends = flow.preheader(loop), flow.latch(loop)
            rows.add("loop", *map(names.block, (loop.header, *ends)))
    for block in function.blocks:
        for position, (name, each) in enumerate(names.instructions(block)):
            types = each.type, *(value.type for value in each.operands)
            if PTR not in types and each.opcode not in ("fptosi", "fptoui"):
                continue
            rows.add("opcode", name, each.opcode)
            if block.name in flow.loop_of:
                rows.add("located", name, names.block(block.name), position)
            if each.callee_name:
                rows.add("direct_call", name, symbol(each.callee_name))
            for index, value in enumerate(map(names.value, each.operands)):
                if each.opcode == "phi":
                    rows.add("phi_input", name, names.block(each.labels[index]), value)
                else:
                    rows.add("operand", name, index, value)
    return rows.database(rules.program.inputs)


def _argument_bytes(builder: Builder, kernel: Kernel, name: object) -> Value:
    values: list[Value] = [parameter.value for parameter in builder.function.parameters]
    index = [Names(builder.function).value(value) for value in values].index(str(name))
    leaf = kernel.inputs[index - len(kernel.lengths)]
    size: Value = integer(leaf.itemsize)
    for axis in leaf.shape:
        size = builder.binary("mul", size, values[kernel.lengths.index(axis)])
    return size


def _define_check(kernel: Kernel) -> None:
    module = kernel.program.module
    builder, (size, room) = Builder.define(module, _REQUIRE_ROOM, VOID, [I64] * 2, "alwaysinline")
    text = (
        f"an array grows in the time loop of `{kernel.label}`, so the loop cannot have "
        "checkpoints or a fixed point; give the array its full size before the loop, or leave out "
        "tape_budget"
    )
    fail_if(builder, builder.compare("ugt", size, room), Fault.VALUE, text)
    builder.ret()


class _Rewriter:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._runtime = dict(table("numba_heap"))
        self._held: list[Value] = []
        """The variables of the blocks that are freed at the return."""

    def allocate(self, size: Value) -> Value:
        builder = self.builder
        self._held.append(place := builder.variable(PTR, "held"))
        builder.function.blocks[0].instructions.insert(1, Instruction("store", VOID, (NULL, place)))
        builder.store(block := builder.call(self._runtime["allocates"], PTR, size), place)
        return block

    def ring(self, length: int, room: Value) -> Callable[[Value], Value]:
        builder = self.builder
        places = [builder.variable(PTR, "ring") for _ in range(length)]
        for place in places:
            builder.store(self.allocate(room), place)

        def next_block(size: Value) -> Value:
            builder.call(_REQUIRE_ROOM, VOID, size, room)
            first, *others = (builder.load(PTR, place) for place in places)
            for block, place in zip((*others, first), places, strict=True):
                builder.store(block, place)
            return first

        return next_block

    def rewrite(
        self, owners: Owners, counts: set[Instruction], askers: dict[Instruction, Instruction]
    ) -> None:
        builder = self.builder
        current = {owner: builder.variable(PTR, "block") for owner in owners}

        def visit(instruction: Instruction) -> Value | bool:
            if instruction in owners:
                builder.store(owners[instruction](instruction.operands[0]), current[instruction])
                return NULL
            if instruction.callee_name and instruction in counts:
                # Without any promise that the owner is not null.
                builder.call(instruction.callee_name, VOID, *instruction.operands)
                return True
            if askers.get(instruction) not in owners:
                return False
            block = builder.load(PTR, current[askers[instruction]])
            test = replace(instruction, name="", operands=(block, NULL))
            return block if instruction.callee else builder.add(test)

        builder.rewrite(visit)
        for block in (x for x in builder.function.blocks if x.terminator.opcode == "ret"):
            with builder.before_end_of(block):
                for place in self._held:
                    builder.call(self._runtime["frees"], VOID, builder.load(PTR, place))


def drop_counts(kernel: Kernel, with_rings: bool) -> None:
    """The kernel has its callees inline, but for Numba's runtime. An array that outgrows its ring
    is an error, so rings are only for those who ask for checkpoints or mark a fixed point."""
    module, rules = kernel.program.module, kernel.program.rules
    builder = Builder(module, function := module.function(kernel.name))
    if not any(each.callee and each.type == PTR for each in function.instructions()):
        return
    rows = rules.derive(root_facts(function, rules), _RELATIONS)
    names = Names(function)
    named: dict[object, Instruction] = {
        escape_symbol(name): each
        for block in function.blocks
        for name, each in names.instructions(block)
    }
    blocks: dict[object, Block] = {escape_symbol(names.block(x.name)): x for x in function.blocks}
    rewriter = _Rewriter(builder)
    owners: Owners = {named[owner]: rewriter.allocate for (owner,) in rows["kept_array"]}
    for owner, before, length, first in rows["array_ring"]:
        if not (with_rings or is_marked(function, blocks[before].successors[0])):
            continue
        with builder.before_end_of(blocks[before]):
            start = named.get(first)
            room = start.operands[0] if start else _argument_bytes(builder, kernel, first)
            owners[named[owner]] = rewriter.ring(int(length), room)
    if owners:
        _define_check(kernel)
        askers = {named[user]: named[owner] for user, owner in rows["asks_owner"]}
        rewriter.rewrite(owners, {named[call] for (call,) in rows["changes_count"]}, askers)
