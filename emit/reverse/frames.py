"""Where taped values are: the layout of each frame, and the variables that find the current ones.

A frame holds the taped values of one call or one iteration, and pointers to the frames of the calls
and loops inside it. A counted loop reserves its frames at once; any other links each to the last.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from gradalog.emit import runtime
from gradalog.emit.context import Context
from gradalog.emit.extents import written_operands
from gradalog.emit.loops import Counting
from gradalog.emit.shadows.memory import Carried, Pointers
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.layout import round_up
from gradalog.ir.names import global_at
from gradalog.ir.parser import parse_type
from gradalog.ir.types import I8, I32, I64, PTR, Array, Struct, Type
from gradalog.ir.values import Local, Value, integer

Key = tuple[str, str, int]
"""What is kept, whose, and which part."""

_SCOPED_COLUMNS = 24


@dataclass
class Frame:
    types: dict[Key, Type] = field(default_factory=dict)
    offsets: dict[Key, int] = field(default_factory=dict)
    scopes: dict[Key, str] = field(default_factory=dict)
    size: int = 0


class FrameLayout:
    """The frames of one function, by the names of the function and of its loops' headers."""

    def __init__(self, context: Context, counting: Counting) -> None:
        self.context, self.plan = context, context.plan
        self.names, self.flow = counting.names, counting.flow
        self.instructions = counting.instructions
        self.shared: dict[Key, tuple[str, Type]] = {}
        """The values that have a shared column, each with its own loop and its type."""
        self.columns_of: dict[str, list[str]] = defaultdict(list)
        """Those values by their own loops."""
        self.shared_across: dict[str, list[str]] = defaultdict(list)
        self.frames: dict[str, Frame] = defaultdict(Frame)
        self.home: dict[Key, str] = {}
        for label in self.flow.order:
            block, frame = self.names.block(label), self.frame_of(label)
            if block in self.plan.taped_edge:
                is_small = len(self.flow.predecessors[label]) < 128
                self._add(frame, ("edge", block, 0), I8 if is_small else I32)
            for name, instruction in self.names.instructions(counting.blocks[block]):
                self._add_instruction(frame, name, instruction.type)
        for loop in self.flow.loops:
            self._add_loop(self.frame_of(self.flow.preheader(loop)), self.names.block(loop.header))
        for name, each in self.frames.items():
            self._arrange(each, name in self.plan.tape_in_columns)

    def _add_instruction(self, frame: str, name: str, type_: Type) -> None:
        plan = self.plan
        if outer := plan.shared_slot.get(name):
            self.shared["value", name, 0] = frame, type_
            self.columns_of[frame].append(name)
            self.shared_across[outer].append(name)
        elif name in plan.taped or name in plan.at_hand:
            self._add(frame, ("value", name, 0), type_)
        if name in plan.restores and not self.keeps_bytes(name):
            self._add(frame, ("old", name, 0), self.instructions[name].operands[0].type)
        for part in plan.taped_shadow[name] + plan.shadow_at_hand[name]:
            self._add(frame, ("shadow", name, part), self.context.width.shadow_type(name, part))
        if plan.direct_call.get(name) in plan.framed:
            self._add(frame, ("frame", name, 0), PTR)
        for role in plan.takes_turn[name]:
            self._add(frame, (role, name, 0), I64)
        if name in plan.solves:
            self._add(frame, ("solver", name, 0), PTR)
        if name in plan.custom_call:
            members = (parse_type(member) for _, member in plan.rule_tape[name])
            self._add(frame, ("frame", name, 0), Struct(tuple(members)))
        copied = [index for index, _, _ in plan.copied_array[name]]
        for index in (*copied, *dict(plan.copied_if_overlapping[name])):
            self._add(frame, ("array", name, index), PTR)
        for row in (
            plan.operand_extent[plan.direct_call[name]] if name in plan.tapes_extents else ()
        ):
            self._add(frame, ("extent", name, row.operand), Struct((I64, I64, I64)))
        for number in range(self.kept_spans(name)):
            self._add(frame, ("kept", name, number), Struct((PTR, I64, PTR)))
        for index in plan.checks_range[name]:
            self._add(frame, ("digest", name, index), Struct((I64, I64, I64)))

    def _add_loop(self, outer: str, header: str) -> None:
        plan = self.plan
        for name in self.shared_across[header]:
            self._add(outer, ("column", name, 0), PTR)
        ranges = {(base, kind) for base, kind, _ in plan.claimed_range[header]}
        for number in range(len(ranges) * (1 + (header in plan.claims_by_halves))):
            self._add(outer, ("claim", header, number), Struct((I64, I64)))
        for role, type_, loops in (
            ("trips", I64, plan.taped_trips),
            ("tape", PTR, plan.redone),
            ("modes", I64, plan.keeps_modes),
            ("setting", I32, plan.keeps_setting),
            ("checkpoints", PTR, plan.keeps_state),
            ("registers", PTR, plan.keeps_state),
            ("log", PTR, plan.keeps_log),
            ("writes", PTR, plan.keeps_state & plan.collective),
            ("copy", PTR, plan.copies_outer_state),
            ("frame", PTR, plan.framed),
        ):
            if header in loops:
                self._add(outer, (role, header, 0), type_)
        if header in plan.framed and header not in plan.counted:
            self._add(header, ("previous", header, 0), PTR)

    def keeps_bytes(self, name: str) -> bool:
        """Whether the write copies what it overwrites, and not just to a slot."""
        is_block = name in self.plan.restores and self.instructions[name].opcode != "store"
        return is_block or name in self.plan.keeps_old_bytes

    def kept_spans(self, name: str) -> int:
        """How many runs of bytes the instruction keeps."""
        plan, lanes = self.plan, self.context.width.count
        read = [*plan.keeps_range[name], *plan.keeps_span[name], *plan.keeps_object[name]]
        is_kept = self.keeps_bytes(name)
        written = written_operands(plan, self.instructions[name]) if is_kept else []
        return len(read) + len(written) + lanes * len(plan.keeps_old_shadow[name])

    def frame_of(self, label: str) -> str:
        loop = self.flow.loop_of[label]
        return self.names.block(loop.header) if loop else self.names.function

    def _add(self, frame: str, key: Key, type_: Type) -> None:
        self.frames[frame].types[key] = type_
        self.home[key] = frame

    def alignment(self, type_: Type) -> int:
        return min(self.context.module.layout.alignment(type_), 8)

    def _arrange(self, frame: Frame, in_columns: bool) -> None:
        keys = sorted(frame.types, key=lambda key: -self.alignment(frame.types[key]))
        for key in keys:
            frame.offsets[key] = frame.size
            frame.size += self.context.module.layout.size(frame.types[key])
        if not in_columns:
            frame.size = round_up(frame.size, self.alignment(frame.types[keys[0]]))
        elif len(keys) <= _SCOPED_COLUMNS:
            frame.scopes = dict(zip(keys, self.context.scopes.new_domain(len(keys)), strict=True))


class Frames:
    """The current frames while one function of the derivative runs."""

    def __init__(self, layout: FrameLayout, builder: Builder) -> None:
        self.layout, self.builder, self.plan = layout, builder, layout.context.plan
        self.places: dict[Value, tuple[Key, Value | None]] = {}
        """What is kept at each address, and where its frames start if it is on the tape."""

    def set(self, role: str, frame: str, value: Value) -> None:
        """A frame has a "frame" pointer, an "iteration" number, a "final" one and a trip "count".
        A value may have a "column", and an allocation a "block", a "shadow" and a "size"."""
        self.builder.store(value, self.builder.slot(role, frame, value.type))

    def get(self, role: str, frame: str) -> Value:
        type_ = PTR if role in ("frame", "column", "block", "shadow") else I64
        return self.builder.load(type_, self.builder.slot(role, frame, type_))

    def _place(self, key: Key) -> tuple[Type, Value, int, Attachments]:
        builder = self.builder
        if key in self.layout.shared:
            loop, type_ = self.layout.shared[key]
            column, iteration = self.get("column", key[1]), self.get("iteration", loop)
            address = builder.offset(column, iteration, type_, inbounds=True)
            self.places[address] = key, column
            return type_, address, self.layout.alignment(type_), self.layout.context.scopes.tape()
        name = self.layout.home[key]
        frame = self.layout.frames[name]
        type_ = frame.types[key]
        if name in self.plan.in_registers:
            self.places[address := builder.slot("kept", key, type_)] = key, None
            return type_, address, 0, ()
        address = first = self.get("frame", name)
        offset = frame.offsets[key]
        if name in self.plan.tape_in_columns:
            start = builder.binary("mul", self.get("count", name), offset)
            address = builder.offset(address, start)
            address = builder.offset(address, self.get("iteration", name), type_, inbounds=True)
        else:
            if name in self.plan.counted:
                iteration, record = self.get("iteration", name), Array(frame.size, I8)
                address = builder.offset(address, iteration, record, inbounds=True)
            address = builder.offset(address, offset, inbounds=True)
        self.places[address] = key, first
        scopes = self.layout.context.scopes.tape(frame.scopes.get(key), list(frame.scopes.values()))
        return type_, address, self.layout.alignment(type_), scopes

    def has(self, role: str, owner: str, part: int = 0) -> bool:
        return (role, owner, part) in self.layout.home or (role, owner, part) in self.layout.shared

    def save(self, role: str, owner: str, value: Value, part: int = 0) -> None:
        self.builder.store(value, *self._place((role, owner, part))[1:])

    def fetch(self, role: str, owner: str, part: int = 0) -> Value:
        return self.builder.load(*self._place((role, owner, part)))

    def next_iteration(self, header: str) -> Value:
        iteration = self.builder.binary("add", self.get("iteration", header), 1, "nsw")
        self.set("iteration", header, iteration)
        if self.has("trips", header):
            self.save("trips", header, iteration)
        return iteration

    def extent(self, name: str) -> tuple[Value, Value]:
        """The address and the bytes of a global, or of an allocation that is measured."""
        if name in self.plan.measured:
            return self.get("block", name), self.get("size", name)
        module, address = self.builder.module, global_at(name)
        return address, integer(module.layout.size(module.variable(address.name).type))

    def reserve(self, name: str, tape: Value, count: Value | None = None) -> Value:
        """Makes room on the tape for one frame, or for `count` of them, and makes it current."""
        size: Value = integer(self.layout.frames[name].size)
        if count is not None:
            self.set("count", name, count)
            size = self.builder.binary("mul", count, size)
        frame = runtime.allocate(self.builder, tape, size)
        self.set("frame", name, frame)
        return frame


class PrimalLookup(Pointers):
    """Gets a value of the forward sweep for the reverse sweep, from where the rules say it is."""

    def __init__(self, context: Context, frames: Frames, counting: Counting) -> None:
        super().__init__(context, counting, frames.builder)
        self.frames = frames
        self.given: Carried = {}
        """The parameters."""
        self.origins: dict[Value, tuple[str, int | None]] = {}
        """Which value of the function, or which of its shadows, each of the derivative's is."""
        self._known: Carried = {}

    def forget(self) -> None:
        """What was got so far may not be defined in the block that is written next."""
        self._known = dict(self.given)

    def value(self, value: Value) -> Value:
        return self._get(self.names.value(value), None) if isinstance(value, Local) else value

    def shadow(self, value: Value, part: int = 0) -> Value:
        name = self.names.value(value)
        if part not in self.plan.has_shadow[name]:
            return self.builder.piece(self.value(value), part, PTR)
        if not isinstance(value, Local):
            return self.constant_shadow(value, part)
        return self._get(name, part)

    def _get(self, name: str, part: int | None) -> Value:
        if (name, part) not in self._known:
            found = self._find(name, part)
            assert found, f"no source for {name}"
            self._known[name, part], self.origins[found] = found, (name, part)
        return self._known[name, part]

    def _find(self, name: str, part: int | None) -> Value | None:
        key = ("value", name, 0) if part is None else ("shadow", name, part)
        if self.frames.has(*key):
            return self.frames.fetch(*key)
        instruction = self.counting.instructions[name]
        if part is None and name in self.plan.reread:
            address, scopes = self.value(instruction.operands[0]), self.context.scopes.primal()
            return self.builder.load(instruction.type, address, instruction.alignment, scopes)
        if part is None and name not in self.plan.recomputed:
            return None
        if instruction.opcode == "phi":
            iteration = self.frames.get("iteration", self.plan.located[name].block)
            return self.induction(name, iteration, part)
        if part is None:
            return self.builder.add(replace(instruction.mapped(self.value), name="", metadata=()))
        return self.derive_shadow(name, instruction, part)
