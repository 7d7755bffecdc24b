"""The copies that iterations in lockstep have of one iteration's variables and memory. Each scalar
becomes one for each lane, side by side."""

from collections.abc import Iterator

from gradalog.emit import runtime
from gradalog.emit.arithmetic import add
from gradalog.emit.loops import distance
from gradalog.emit.reverse.adjoint_rules import Adjoints
from gradalog.emit.reverse.widening import Wide, Widening
from gradalog.ir.code import Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import PTR, Array, Float, Integer, Type
from gradalog.ir.values import Value, integer, zero

_ALIGNMENT = 32
_STORE = Instruction("store")

Memory = tuple[str, int | None]
"""An object, or for a part its shadow."""


class LaneMemory:
    def __init__(self, adjoints: Adjoints, loop: Loop, wide: Widening) -> None:
        self.lookup, self.frames, self.plan = adjoints.lookup, adjoints.frames, adjoints.plan
        self.builder, self.wide, names = adjoints.builder, wide, adjoints.lookup.names
        self.header = names.block(loop.header)
        blocks = (self.lookup.counting.labelled[label] for label in loop.blocks)
        self.inside = {name for block in blocks for name, _ in names.instructions(block)}
        self.pointers: dict[Value, Memory] = {}
        """Those into such memory that are no values of the function."""
        self._adjoints = {place: name for (name, _), place in adjoints.variables.items()}
        self._variables: dict[Value, tuple[Type, Value]] = {}

    def behind(self, pointer: Value) -> Memory | None:
        name, part = self.lookup.origins.get(pointer, ("", None))
        row = self.plan.lane_memory.get((name, self.header))
        return (row[0], part) if row else self.pointers.get(pointer)

    def element(self, name: str) -> Type:
        _, kind, size = self.plan.lane_memory[name, self.header]
        return Integer(8 * size) if kind == "integer" else Float(kind)

    def has_copies(self, address: Value) -> bool:
        if place := self.frames.places.get(address):
            role, name, _ = place[0]
            is_inside = name in self.inside and name in self.plan.lane_value
            return is_inside and role in ("value", "shadow", "old")
        return address in self._adjoints or self.behind(address) is not None

    def place(self, memory: Memory, start: Value, wide_start: Value) -> None:
        """Says where one iteration has the memory, and where the lanes have."""
        self.builder.store(start, self.builder.slot("start", memory, PTR))
        self.builder.store(wide_start, self.builder.slot("lanes", memory, PTR))

    def placed(self, memory: Memory) -> list[Value]:
        slots = (self.builder.slot(role, memory, PTR) for role in ("start", "lanes"))
        return [self.builder.load(PTR, slot) for slot in slots]

    def spread(self, address: Value, start: Value, wide_start: Value) -> Value:
        """Where the lanes have what one iteration has at the address."""
        if isinstance(address, Wide):
            each = (self.spread(own, start, wide_start) for own in self.wide.scalars(address))
            return Wide(PTR, tuple(each))
        offset = distance(self.builder, address, start)
        return self.builder.offset(wide_start, self.builder.binary("mul", offset, self.wide.width))

    def variable(self, own: Value, type_: Type) -> Value:
        if own not in self._variables:
            room = self.builder.variable(Array(self.wide.width, type_), "lanes", _ALIGNMENT)
            self._variables[own] = type_, room
        return self._variables[own][1]

    def _each_element(self, name: str, part: int | None) -> Iterator[tuple[Type, Value, Value]]:
        """What is written meanwhile runs for each, with its address and that of the lanes'."""
        builder, type_ = self.builder, self.element(name)
        start, wide_start = self.placed((name, part))
        count = builder.binary("udiv", self.frames.get("size", name), builder.layout.size(type_))
        with builder.repeat(count) as index:
            row = builder.offset(wide_start, index, Array(self.wide.width, type_))
            yield type_, builder.offset(start, index, type_), row

    def fill(self) -> None:
        """A sum's adjoint goes to all lanes. Those of values from before the loop start at zero."""
        builder, wide = self.builder, self.wide
        for name in self.plan.lane_scratch[self.header]:
            tape, (start, size) = self.frames.fetch("tape", self.header), self.frames.extent(name)
            size, alignment = builder.binary("mul", size, wide.width), integer(_ALIGNMENT)
            self.place((name, None), start, runtime.allocate(builder, tape, size, alignment))
            for type_, own, row in self._each_element(name, None):
                wide.store(_STORE, builder.load(type_, own), row)
            if self.plan.has_shadow[name]:
                builder.fill_zero(shadow := runtime.allocate(builder, tape, size, alignment), size)
                self.place((name, 0), self.frames.get("shadow", name), shadow)
        for own, (type_, row) in self._variables.items():
            if own in self._adjoints:
                is_inside = self._adjoints[own] in self.inside
                wide.store(_STORE, builder.load(type_, own) if is_inside else zero(type_), row)

    def _add_up(self, type_: Type, own: Value, row: Value) -> None:
        total = self.wide.total(self.wide.load(Instruction("load", type_), row))
        self.builder.store(add(self.builder, self.builder.load(type_, own), total), own)

    def hand_back(self) -> None:
        """The adjoints of what was there before the loop."""
        for name in filter(self.plan.has_shadow.get, self.plan.lane_scratch[self.header]):
            for element in self._each_element(name, 0):
                self._add_up(*element)
        for own, (type_, row) in self._variables.items():
            if own in self._adjoints and self._adjoints[own] not in self.inside:
                self._add_up(type_, own, row)
