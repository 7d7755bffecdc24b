"""The function that a batch is called by. docs/guide/batching.md has it in C."""

from dataclasses import replace

from gradalog.emit.batch.control import write_form
from gradalog.emit.batch.functions import Batch, Signature
from gradalog.emit.batch.lanes import Operand, Varying, is_packed
from gradalog.emit.batch.no_alias import may_overlap
from gradalog.emit.entries import Entry, Slot
from gradalog.emit.plan import BatchPlan
from gradalog.engine import Database
from gradalog.ir.code import Instruction, IRError
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.names import Names
from gradalog.ir.types import PTR, VOID, Type, Vector
from gradalog.ir.values import Global, Value, integer, poison


def _entry(batch: Batch, name: str) -> Entry:
    root, names = batch.root, Names(batch.root)
    slots = [
        Slot("value", parameter.type, index)
        if batch.plan.argument_activity.get(names.value(parameter.value)) == "scalar"
        else Slot("lanes", PTR, index, parameter.type)
        for index, parameter in enumerate(root.parameters)
    ]
    if root.result != VOID:
        slots.append(Slot("results", PTR, pointee=root.result))
    return Entry(name, "whole", tuple(slots), VOID)


class _EntryWriter:
    def __init__(self, batch: Batch, entry: Entry) -> None:
        self.batch, self.root = batch, batch.root
        self.lanes, given = batch.define(entry.name, VOID, [slot.type for slot in entry.slots])
        self.builder = self.lanes.builder
        self.builder.function.prefix = ()
        self.arguments = list(zip(entry.slots, given, strict=True))[: len(self.root.parameters)]
        self.results = given[-1] if self.root.result != VOID else None

    def _element(self, array: Value, type_: Type, lane: int) -> Value:
        return self.builder.load(type_, self.builder.offset(array, lane, type_), 1)

    def _lanes_of(self, array: Value, type_: Type) -> Varying:
        builder, lanes = self.builder, self.lanes
        if is_packed(type_):
            return Varying(type_, (builder.load(Vector(lanes.width, type_), array, 1),))
        columns: list[Value] = list(map(poison, lanes.column_types(type_)))
        for lane in range(lanes.width):
            parts = lanes.parts(self._element(array, type_, lane))
            columns = [builder.insert(c, p, lane) for c, p in zip(columns, parts, strict=True)]
        return Varying(type_, tuple(columns))

    def _store(self, array: Value, result: Operand) -> None:
        builder, lanes = self.builder, self.lanes
        if is_packed(result.type):
            return builder.store(lanes.column(result), array, 1)
        for lane in range(lanes.width):
            value = lanes.lane(result, integer(lane))
            builder.store(value, builder.offset(array, lane, result.type), 1)

    def _side_by_side(self, otherwise: str) -> None:
        batch, builder = self.batch, self.builder

        def unless(condition: Value) -> None:
            onward = builder.new_block("together")
            builder.branch(condition, otherwise, onward.name)
            builder.block = onward

        arguments: list[Operand] = [
            self._lanes_of(value, slot.pointee) if slot.pointee else value
            for slot, value in self.arguments
        ]
        if batch.plan.checked_apart:
            unless(may_overlap(batch, self.lanes, arguments))
        write_form(batch, self.root)
        gave_up, result = Signature(batch, self.root).call(self.lanes, None, arguments)
        if Names(self.root).function in batch.plan.may_give_up:
            unless(gave_up)
        if self.results:
            self._store(self.results, result)
        builder.ret()

    def _in_turn(self, attributes: str) -> None:
        """Plain calls without a loop or a vector, which a derivative can follow lane by lane."""
        builder, root = self.builder, self.root
        call = Instruction(
            "call",
            root.result,
            flags=without_linkage(root.prefix),
            callee=Global(PTR, root.name),
            attributes=tuple(parameter.attributes for parameter in root.parameters),
            suffix=attributes,
        )
        for lane in range(self.lanes.width):
            operands = tuple(
                self._element(value, slot.pointee, lane) if slot.pointee else value
                for slot, value in self.arguments
            )
            result = builder.add(replace(call, operands=operands))
            if self.results:
                builder.store(result, builder.offset(self.results, lane, root.result), 1)
        builder.ret()

    def write(self) -> None:
        if self.batch.plan.obstacle:
            return self._in_turn("")
        otherwise = self.builder.new_block("in_turn")
        self._side_by_side(otherwise.name)
        self.builder.block = otherwise
        self._in_turn("noinline")


def add_batch(module: Module, relations: Database, name: str) -> list[Entry]:
    """`relations` has the facts and the derived rows."""
    batch = Batch(module, BatchPlan(relations))
    entry = _entry(batch, name)
    if name in module:
        raise IRError(f"the program already has a `{entry.symbol}`; choose another --name")
    _EntryWriter(batch, entry).write()
    return [entry]
