"""Stops the program where a derivative would be lost in a way that only a run can show."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.context import Context
from gradalog.emit.shadows.memory import ADDRESS_LIMIT, LOW_ADDRESSES, is_between
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I32, I64, PTR, VOID
from gradalog.ir.values import NULL, Value, integer


def _files(context: Context, builder: Builder) -> Value:
    return context.statics.table(builder, "files", 3)


def _hit(context: Context, builder: Builder, test: str) -> Value:
    """The word that says whether the test has found its key in this call."""
    return context.statics.table(builder, f"hit.{list(context.plan.notes_hit).index(test)}", 1)


def open_checks(context: Context, builder: Builder, tape: Value) -> None:
    """As a call of the derivative starts."""
    for test in context.plan.notes_hit:
        builder.store(integer(0), _hit(context, builder, test))
    if context.plan.checks_file:
        builder.call("gradalog.files.open", VOID, _files(context, builder), tape)


def _signs(pointers: Pointers, name: str, at: Instruction, why: str) -> Iterator[list[Value]]:
    """Each way in which a row of `stops` comes true."""
    context, builder, operands = pointers.context, pointers.builder, at.operands
    if why == "same_file":
        for effect, index, handle in context.plan.checks_file[name]:
            files, writes = _files(context, builder), integer(int(effect == "writes"), I32)
            returns = builder.call(f"gradalog.files.{handle}", I32, files, operands[index], writes)
            yield [builder.compare("ne", returns, 0)]
    elif why == "remembered_result":
        for test, outcome in context.plan.takes_kept[name]:
            hit = builder.compare("ne", builder.load(I64, _hit(context, builder, test)), 0)
            yield [hit] if outcome < 0 else [hit, builder.compare("eq", operands[0], outcome)]
    elif why == "no_shadow":
        address = operands[at.opcode == "store"]
        for lane in pointers.width.split(builder, pointers.address(address)):
            yield [builder.compare("eq", lane, address)]
    else:
        yield []


def check_before(pointers: Pointers, name: str, at: Instruction) -> None:
    builder = pointers.builder
    for why in pointers.plan.stops[name]:
        for signs in _signs(pointers, name, at, why):
            pointers.stop_if(at, why, *signs)
    for offset, size in pointers.plan.checks_store[name]:
        address = builder.reinterpret(builder.offset(at.operands[1], offset), I64)
        astray = builder.compare("ne", builder.binary("and", address, size - 1), 0)
        pointers.stop_if(at, "unaligned_float", astray)


@contextmanager
def checked(pointers: Pointers, name: str, at: Instruction) -> Iterator[None]:
    """To stand around an instruction of the function."""
    builder, pinned = pointers.builder, list[tuple[Value, Value]]()
    check_before(pointers, name, at)
    for holder, offset in pointers.plan.pinned_pointer[name]:
        is_null = builder.compare("eq", base := pointers.counting.named(holder), NULL)
        place = builder.select(is_null, builder.sink(I64), builder.offset(base, offset))
        pinned.append((place, builder.emit("freeze", I64, builder.load(I64, place, 1))))
    yield
    for place, old in pinned:
        new = builder.emit("freeze", I64, builder.load(I64, place, 1))
        pointers.stop_if(at, "moved_pointer", builder.compare("ne", new, old))
    for unequal in pointers.plan.notes_hit[name]:
        place = _hit(pointers.context, builder, name)
        is_hit = builder.compare("eq" if unequal else "ne", at.value, 0)
        builder.store(builder.select(is_hit, integer(1), builder.load(I64, place)), place)


def check_types(pointers: Pointers, name: str, access: Instruction) -> None:
    """In the reverse sweep: an array must not have run over a scalar of another type, and the
    aligned word around a `float` must not be a pointer."""
    builder = pointers.builder
    for start, distance, period, span in pointers.plan.must_not_reach[name]:
        ends = access.operands[-1], pointers.counting.named(start)
        place, origin = (builder.reinterpret(pointers.sides(end)[0].shadow, I64) for end in ends)
        beyond = builder.binary("sub", place, builder.binary("add", origin, distance))
        if period:
            beyond = builder.binary("add", builder.binary("srem", beyond, period), period)
            beyond = builder.binary("urem", beyond, period)
        pointers.stop_if(access, "retyped", builder.compare("ult", beyond, span))
    for offset in pointers.plan.meets_no_pointer[name]:
        for shadow, present in pointers.sides(access.operands[-1]):
            place = builder.offset(shadow, offset)
            astray = builder.binary("and", builder.reinterpret(place, I64), 7)
            word = builder.load(I64, builder.offset(place, builder.binary("mul", astray, -1)), 8)
            found = is_between(builder, word, LOW_ADDRESSES, ADDRESS_LIMIT)
            pointers.stop_if(access, "retyped", found, present)


def check_ways_apart(pointers: Pointers) -> None:
    """As the requested function starts: what a custom rule reads is not written by another way."""
    builder, plan = pointers.builder, pointers.plan

    def bounds(way: str, depth: int) -> tuple[Value, Value]:
        place = pointers.counting.named(way)
        start = builder.reinterpret(builder.load(PTR, place, 1) if depth else place, I64)
        return start, builder.binary("add", start, plan.way_size[way, depth])

    for call, read, depth, written, beyond in plan.must_differ:
        (start, end), (first, last) = bounds(read, depth), bounds(written, beyond)
        meet = builder.compare("ult", start, last), builder.compare("ult", first, end)
        is_given = builder.compare("ne", start, 0)
        pointers.stop_if(pointers.context.instruction(call), "rule_aliased", *meet, is_given)
