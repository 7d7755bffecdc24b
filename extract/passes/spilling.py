"""Moves registers to memory, where their bytes may have one type at one time and another later.

The optimiser makes a short copy into a load and a store of integers. This makes it a copy again."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import Integer, Type
from gradalog.ir.values import Value, integer, integer_of


class _Spilling:
    def __init__(self, module: Module, function: Function, spilled: list[Instruction]) -> None:
        self._builder = builder = Builder(module, function)
        self._phis = [each for each in spilled if each.opcode == "phi"]
        self._slots: dict[Value, Value] = {each.value: self._slot(each.type) for each in spilled}
        self._arriving = {phi.value: self._slot(phi.type) for phi in self._phis}
        """All phis of a block take their values at once, so each has a second slot."""
        self._shifted: dict[Value, tuple[Value, int]] = {}
        """The slot and the offset from which the low bytes of a shift's result come."""
        self._blocks = {block.name: block for block in builder.function.blocks}

    def _slot(self, type_: Type) -> Value:
        return self._builder.variable(type_, "spilled", alignment=8)

    def _put(self, value: Value, address: Value) -> None:
        size = integer(self._builder.layout.stored_size(value.type))
        self._builder.copy_bytes(address, self._slots[value], size)

    def _address_of(self, value: Value) -> Value:
        if value not in self._slots:
            self._builder.store(value, slot := self._slot(value.type))
        return self._slots.get(value) or slot

    def _reloaded(self, value: Value) -> Value:
        slot = self._slots.get(value)
        return self._builder.load(value.type, slot) if slot else value

    def _visit(self, each: Instruction) -> Value | bool:
        builder, operands = self._builder, each.operands
        if slot := self._slots.get(each.value):
            if each.opcode == "select":
                source = builder.select(operands[0], *map(self._address_of, operands[1:]))
            elif each.opcode in ("ptrtoint", "inttoptr", "bitcast", "freeze"):
                source = self._address_of(operands[0])
            else:
                source = self._arriving.get(each.value) or self._reloaded(operands[0])
            builder.copy_bytes(slot, source, integer(builder.layout.stored_size(each.type)))
            return True
        held = self._slots.get(operands[0]) if operands else None
        match each.opcode:
            case "store" if held:
                self._put(operands[0], self._reloaded(operands[1]))
                return True
            case "bitcast" | "trunc" | "inttoptr" if held and _fills_bytes(each.type):
                return builder.load(each.type, held, 4)
            case "trunc" if operands[0] in self._shifted and _fills_bytes(each.type):
                return builder.load(each.type, builder.offset(*self._shifted[operands[0]]), 4)
            case "lshr" if held and integer_of(operands[1]) == 32 and each.type == Integer(64):
                self._shifted[each.value] = held, 4
        if each.opcode == "phi" or self._slots.keys().isdisjoint(operands):
            return False
        builder.add(each.mapped(self._reloaded))
        return True

    def _visit_in_place(self, each: Instruction) -> Value | bool:
        """What stands for an instruction keeps its line."""
        written = self._builder.block.instructions
        first, outcome = len(written), self._visit(each)
        place = tuple(pair for pair in each.metadata if pair[0] == PLACE)
        written[first:] = [replace(new, metadata=new.metadata or place) for new in written[first:]]
        return outcome

    def rewrite(self) -> None:
        builder = self._builder
        for block in self._blocks.values():  # The copies for spilled phis follow the others.
            block.instructions.sort(key=lambda each: each.opcode != "phi" or each in self._phis)
        for phi in self._phis:
            for label, value in dict(zip(phi.labels, phi.operands, strict=True)).items():
                with builder.before_end_of(self._blocks[label]):
                    builder.store(value, self._arriving[phi.value])
        for block in self._blocks.values():
            for index, phi in enumerate(block.phis):
                if phi.value not in self._slots:
                    block.instructions[index] = self._with_inputs_reloaded(phi)
        builder.rewrite(self._visit_in_place)

    def _with_inputs_reloaded(self, phi: Instruction) -> Instruction:
        inputs = dict(zip(phi.labels, phi.operands, strict=True))
        for label, value in inputs.items():
            with self._builder.before_end_of(self._blocks[label]):
                inputs[label] = self._reloaded(value)
        return replace(phi, operands=tuple(map(inputs.__getitem__, phi.labels)))


def _fills_bytes(type_: Type) -> bool:
    return not isinstance(type_, Integer) or type_.bits in (8, 16, 32, 64)


def spill(module: Module, functions: Iterable[str], values: Collection[str]) -> Native:
    """`values` are loads, phis, selects and casts, named as in the facts."""
    for function in map(module.function, functions):
        named = (pair for block in function.blocks for pair in Names(function).instructions(block))
        if spilled := [instruction for name, instruction in named if name in values]:
            _Spilling(module, function, spilled).rewrite()
    return Native(str(module))
