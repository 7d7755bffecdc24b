"""Follows shadow pointers, and reads and writes what is behind them: derivatives in all lanes, and
words that are told to be pointers or doubles only at run time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from gradalog.emit.arithmetic import Width, add
from gradalog.emit.context import Context
from gradalog.emit.loops import Counting
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, PTR, VOID, Type, Vector
from gradalog.ir.values import NULL, Local, Value, integer, zero

ADDRESS_LIMIT = 1 << 48
"""A double with bits below this is smaller than 1.4e-309."""

LOW_ADDRESSES = 1 << 32
"""An address below this has the bits of a `float` beside a zero."""

Carried = dict[tuple[str, int | None], Value]
"""Values by their names, under the part None, and their shadows."""


class Side(NamedTuple):
    """An address in a shadow, and whether it really is one: a constant, or a run-time test."""

    shadow: Value
    present: Value = integer(1, I1)


class Sharing(NamedTuple):
    """How an adjoint is added where other threads may be adding too."""

    moved: Callable[[Value, Type], Value] = lambda place, _: place
    """Gives the place to add a derivative of this type to."""
    is_atomic: bool = False


UNSHARED, ATOMIC = Sharing(), Sharing(is_atomic=True)


def is_between(builder: Builder, word: Value, least: int, limit: int) -> Value:
    bits = builder.reinterpret(word, I64)
    above, below = builder.compare("uge", bits, least), builder.compare("ult", bits, limit)
    return builder.binary("and", above, below)


def is_pointer(builder: Builder, word: Value) -> Value:
    """Null counts as a double."""
    return is_between(builder, word, 1, ADDRESS_LIMIT)


def _is_derivative(builder: Builder, word: Value) -> Value:
    """Zero counts as a pointer."""
    return builder.compare("uge", builder.reinterpret(word, I64), ADDRESS_LIMIT)


def pointer_in(builder: Builder, word: Value) -> Value:
    return builder.select(_is_derivative(builder, word), NULL, word)


def store_beside_seed(
    context: Context, builder: Builder, at: Instruction, pointer: Value, place: Side
) -> None:
    """Stores a shadow pointer, but leaves a seed alone, for which null is no rival."""
    old = builder.load(PTR, place.shadow, 1)
    is_seed = builder.binary("and", _is_derivative(builder, old), place.present)
    context.stop_if(builder, at, "retyped", is_seed, is_pointer(builder, pointer))
    builder.store(builder.select(is_seed, old, pointer), place.shadow, 1)


def unless_pointer(builder: Builder, side: Side, offset: int) -> Side:
    """The side counts as absent if it has a pointer at `offset`."""
    word = builder.load(PTR, builder.offset(side.shadow, offset), 1)
    is_double = builder.binary("xor", is_pointer(builder, word), 1)
    return Side(side.shadow, builder.binary("and", side.present, is_double))


def tag_adjoint(builder: Builder, table: Value, place: Value, adjoint: Value) -> None:
    """Before it is added there."""
    size = integer(builder.layout.stored_size(adjoint.type))
    is_zero = builder.compare("oeq", adjoint, zero(adjoint.type))
    builder.call("gradalog.tags.mark", VOID, table, place, size, is_zero)


def alignment_at(alignment: int, offset: int) -> int:
    """A shadow need not be aligned for vectors."""
    return min(alignment, offset & -offset or 8, 8)


@dataclass(frozen=True)
class ShadowMemory:
    builder: Builder
    width: Width
    sides: list[Side]
    """One for each lane, or just one where the lanes are interleaved."""
    alignment: int = 1
    scopes: Attachments = ()
    sparse: tuple[Value, Value] | None = None
    """A table, and the program's address, by which a shadow is looked up there if it has none."""
    tags: Value | None = None
    """The table in which each adjoint that is added leaves its type."""
    sharing: Sharing = UNSHARED

    def _places(self, offset: Value | int) -> Iterator[tuple[Side, int]]:
        """Each with its alignment."""
        builder, scale = self.builder, self.width.count // len(self.sides)
        distance: Value
        if isinstance(offset, int):
            alignment, distance = alignment_at(self.alignment, offset), integer(offset * scale)
        else:
            alignment, distance = 1, builder.binary("mul", offset, scale)
        for lane, (shadow, present) in enumerate(self.sides):
            if not self.sparse:
                yield Side(builder.offset(shadow, distance), present), alignment
                continue
            table, address = self.sparse
            address = builder.offset(builder.reinterpret(address, PTR), distance)
            wanted = builder.select(present, NULL, address)
            found = builder.call("gradalog.sparse.find", PTR, table, wanted, integer(lane))
            yield Side(builder.select(present, builder.offset(shadow, distance), found)), alignment

    def lanes(self, offset: Value | int, type_: Type) -> Iterator[Side]:
        """Where each lane has the derivative of a scalar of this type."""
        for (place, present), _ in self._places(offset):
            for lane in range(self.width.count // len(self.sides)):
                yield Side(self.builder.offset(place, lane, type_), present)

    def _parts(self, value: Value) -> list[Value]:
        return [value] if len(self.sides) == 1 else self.width.split(self.builder, value)

    def read(self, offset: Value | int, type_: Type) -> Value:
        """The derivative of a scalar of this type. It is zero where there is no shadow."""
        builder, parts = self.builder, []
        held = self.width.of(type_) if len(self.sides) == 1 else type_
        for (place, present), alignment in self._places(offset):
            if isinstance(present, Local):
                loaded = builder.load(held, place, alignment)
                parts.append(builder.select(present, loaded, zero(held)))
            else:
                parts.append(builder.load(held, place, alignment, self.scopes))
        return self.width.join(builder, parts, self.width.of(type_))

    def write(self, offset: Value | int, value: Value) -> None:
        """Only where there is a shadow, and without a branch."""
        builder, parts = self.builder, self._parts(value)
        for ((place, present), alignment), part in zip(self._places(offset), parts, strict=True):
            if isinstance(present, Local):
                place = builder.select(present, place, builder.sink(part.type))
            builder.store(part, place, alignment, self.scopes)

    def clear(self, offset: Value | int, type_: Type) -> None:
        self.write(offset, zero(self.width.of(type_)))

    def accumulate(self, offset: Value | int, adjoint: Value) -> None:
        builder, parts = self.builder, self._parts(adjoint)
        for ((place, present), alignment), part in zip(self._places(offset), parts, strict=True):
            with builder.when(present) if isinstance(present, Local) else nullcontext():
                if self.tags:
                    tag_adjoint(builder, self.tags, place, part)
                if self.sharing.is_atomic:
                    self._add_atomically(place, part)
                    continue
                place = self.sharing.moved(place, part.type)
                total = add(builder, builder.load(part.type, place, alignment, self.scopes), part)
                builder.store(total, place, alignment, self.scopes)

    def _add_atomically(self, place: Value, part: Value) -> None:
        builder = self.builder
        lanes = self.width.split(builder, part) if isinstance(part.type, Vector) else [part]
        for index, lane in enumerate(lanes):
            operands = builder.offset(place, index, lane.type), lane
            suffix = f" monotonic, align {builder.layout.size(lane.type)}"
            builder.add(Instruction("atomicrmw", lane.type, operands, "", ("fadd",), suffix=suffix))


class Pointers(ABC):
    def __init__(self, context: Context, counting: Counting, builder: Builder) -> None:
        self.context, self.plan, self.width = context, context.plan, context.width
        self.builder, self.counting, self.names = builder, counting, counting.names
        self.sharing = UNSHARED
        """For the instruction that is being reversed."""

    @abstractmethod
    def value(self, value: Value) -> Value:
        """A value of the original function, at the current place in the derivative."""

    @abstractmethod
    def shadow(self, value: Value, part: int = 0) -> Value:
        """The shadow of the pointer at byte `part` of such a value."""

    def stop_if(self, at: Instruction, why: str, *signs: Value) -> None:
        self.context.stop_if(self.builder, at, why, *signs)

    def constant_shadow(self, constant: Value, part: int) -> Value:
        builder, statics = self.builder, self.context.statics
        _, name, offset = next(a for a in builder.layout.addresses(constant) if a[0] == part)
        shadows = (statics.shadow(builder, name, lane) for lane in range(self.width.count))
        lanes = [builder.offset(each, offset) for each in shadows]
        return self.width.join(builder, lanes, self.width.shadow_type(self.names.value(constant)))

    def shadow_as(self, type_: Type, value: Value, part: int = 0) -> Value:
        """A pointer that stands in as its own shadow does so in every lane."""
        if (shadow := self.shadow(value, part)).type == type_:
            return shadow
        return self.width.join(self.builder, self.width.split(self.builder, shadow), type_)

    def address(self, value: Value) -> Value:
        """The shadow of a pointer that is about to be followed or moved."""
        builder, shadow = self.builder, self.shadow(value)
        if self.names.value(value) not in self.plan.null_means_none:
            return shadow
        own = builder.reinterpret(self.value(value), PTR)
        lanes = [
            builder.select(builder.compare("eq", each, NULL), own, each)
            for each in self.width.split(builder, shadow)
        ]
        return self.width.join(builder, lanes, shadow.type)

    def sides(self, address: Value) -> list[Side]:
        """One for each lane, or just one where the lanes are interleaved."""
        builder, name = self.builder, self.names.value(address)
        if 0 not in self.plan.has_shadow[name]:
            return [Side(NULL, integer(0, I1))] * self.width.count
        shadow = self.address(address)
        lanes = [shadow] if self.width.is_interleaved(name) else self.width.split(builder, shadow)
        if name not in self.plan.checked:
            return [Side(each) for each in lanes]
        return [Side(each, builder.compare("ne", each, self.value(address))) for each in lanes]

    def is_retyping(self, address: Value) -> bool:
        return self.names.value(address) in self.plan.retyping_address

    def keeps_derivatives(self, address: Value) -> bool:
        name = self.names.value(address)
        return 0 in self.plan.has_shadow[name] or name in self.plan.sparse_address

    def behind(self, address: Value) -> ShadowMemory:
        sides, sparse = self.sides(address), None
        if self.names.value(address) in self.plan.sparse_address:
            sparse = self.context.statics.sparse_table(self.builder), self.value(address)
        is_tagged = self.names.value(address) in self.plan.tagged_address
        tags = self.context.statics.sparse_table(self.builder) if is_tagged else None
        return ShadowMemory(
            self.builder, self.width, sides, sparse=sparse, tags=tags, sharing=self.sharing
        )

    def memory(self, access: Instruction) -> ShadowMemory:
        """Behind the address of a load or a store."""
        found = self.behind(address := access.operands[-1])
        scopes = (
            ()
            if found.sparse or found.tags
            else self.context.scopes.shadow(self.names.value(address))
        )
        return replace(found, alignment=access.alignment, scopes=scopes)

    def derive_shadow(self, name: str, instruction: Instruction, part: int) -> Value | None:
        """The shadow of the pointer at byte `part` of a result, from those of the operands."""
        if instruction.opcode == "load":
            return self._load_shadow(name, instruction, part)
        if name in self.plan.shadow_repeats:
            return self._repeat_on_shadow(name, instruction)
        if (name, part) not in self.plan.shadow_passes:
            return None
        source, source_part = self.plan.shadow_passes[name, part]
        type_ = self.width.shadow_type(name, part)
        return self.shadow_as(type_, self.counting.named(source), source_part)

    def _repeat_on_shadow(self, name: str, instruction: Instruction) -> Value:
        base, *rest = instruction.operands
        if instruction.callee:  # it finds the thread's own variable, as that of a shadow is already
            return self.address(base)
        indices = [self.value(each) for each in rest]
        flags = () if self.width.is_interleaved(name) else instruction.flags
        repeated = replace(instruction, name="", flags=flags, metadata=())

        def move(lane: Value) -> Value:
            return self.builder.add(replace(repeated, operands=(lane, *indices)))

        return self.width.moved(self.builder, name, self.address(base), move)

    def induction(self, name: str, iteration: Value, part: int | None = None) -> Value:
        """An induction variable in this iteration, or for a `part` its shadow."""
        variable = self.counting.induction(name)
        start = self.value(variable.start) if part is None else self.address(variable.start)
        at = partial(variable.at, self.builder, step=self.value(variable.step), iteration=iteration)
        return at(start) if part is None else self.width.moved(self.builder, name, start, at)

    def expect_high_address(self, at: Instruction, pointer: Value, place: Side) -> None:
        is_low = is_between(self.builder, pointer, 1, LOW_ADDRESSES)
        self.stop_if(at, "retyped", is_low, place.present)

    def _load_shadow(self, name: str, load: Instruction, part: int) -> Value:
        builder, type_ = self.builder, self.width.shadow_type(name, part)
        holders = self.width.split(builder, self.address(load.operands[0]))
        lanes = [
            builder.load(PTR, builder.offset(holder, part), alignment_at(load.alignment, part))
            for holder in (holders[:1] if type_ == PTR else holders)
        ]
        if (part, 0) in self.plan.expects_high_address[name]:
            for pointer, side in zip(lanes, self.sides(load.operands[0]), strict=False):
                self.expect_high_address(load, pointer, side)
        if (name, part) in self.plan.sorted_load:
            lanes = [pointer_in(builder, lane) for lane in lanes]
        return self.width.join(builder, lanes, type_)
