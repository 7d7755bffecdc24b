"""The function that a batch is called by, which docs/guide/batching.md has in C."""

from dataclasses import replace

from gradalog.emit.batch.control import Batch
from gradalog.emit.batch.lanes import Lanes, Varying, is_packed
from gradalog.emit.batch.no_alias import may_overlap
from gradalog.emit.batch.operations import by_lane, spread
from gradalog.emit.entries import Entry, Slot
from gradalog.emit.plan import BatchPlan
from gradalog.engine import Database
from gradalog.ir.code import Instruction, IRError
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.names import Names
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR, VOID, Type, Vector
from gradalog.ir.values import Value

Arguments = list[tuple[Value, Type | None]]
"""Each as it is given, with the type of its elements if it is an array of one for each lane."""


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


def _read(lanes: Lanes, array: Value, type_: Type) -> Value:
    if is_packed(type_):
        return Varying(type_, (lanes.builder.load(Vector(lanes.width, type_), array, 1),))
    load = Instruction("load", type_, (array,), suffix=", align 1")
    return by_lane(lanes, [load], lambda _: spread(lanes, array, lanes.layout.size(type_)))[0]


def _write(lanes: Lanes, array: Value, value: Value) -> None:
    if is_packed(value.type):
        return lanes.builder.store(lanes.column(value), array, 1)
    places = spread(lanes, array, lanes.layout.size(value.type))
    lanes.visit([value, places], lambda _, own: lanes.builder.store(own[0], own[1], 1))


def _side_by_side(batch: Batch, lanes: Lanes, arguments: Arguments, results: list[Value]) -> None:
    """What is written next runs where this does not."""
    otherwise = lanes.builder.new_block("in_turn")
    given = [_read(lanes, value, type_) if type_ else value for value, type_ in arguments]
    if batch.plan.checked_apart:
        lanes.leave_if(may_overlap(batch, lanes, given), otherwise.name)
    gave_up, result = batch.call(lanes, batch.root, given)
    if Names(batch.root).function in batch.plan.may_give_up:
        lanes.leave_if(gave_up, otherwise.name)
    for array in results:
        _write(lanes, array, result)
    lanes.builder.ret()
    lanes.builder.block = otherwise


def _in_turn(batch: Batch, lanes: Lanes, arguments: Arguments, results: list[Value]) -> None:
    """Plain calls without a loop or a vector, which a derivative can follow lane by lane."""
    builder, root = lanes.builder, batch.root
    flags, suffix = without_linkage(root.prefix), "" if batch.plan.obstacle else "noinline"
    for lane in range(lanes.width):
        operands = tuple(
            builder.load(type_, builder.offset(value, lane, type_), 1) if type_ else value
            for value, type_ in arguments
        )
        result = builder.add(replace(call_of(root, operands), flags=flags, suffix=suffix))
        for array in results:
            builder.store(result, builder.offset(array, lane, root.result), 1)
    builder.ret()


def add_batch(module: Module, relations: Database, name: str) -> list[Entry]:
    """`relations` has the facts and the derived rows."""
    batch = Batch(module, BatchPlan(relations))
    entry, count = _entry(batch, name), len(batch.root.parameters)
    if name in module:
        raise IRError(f"the program already has a `{entry.symbol}`; choose another --name")
    lanes, given = batch.define(name, [slot.type for slot in entry.slots])
    lanes.builder.function.prefix = ()
    arguments = [(given[index], entry.slots[index].pointee) for index in range(count)]
    if not batch.plan.obstacle:
        _side_by_side(batch, lanes, arguments, given[count:])
    _in_turn(batch, lanes, arguments, given[count:])
    return [entry]
