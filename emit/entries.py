"""The functions that a derivative is called by. docs/reference/commands.md has them in C."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from gradalog.emit import runtime
from gradalog.emit.context import Context, Interface
from gradalog.emit.forward.speculation import GUARDED, UNGUARDED, call_speculatively
from gradalog.emit.hidden_flows import forget_hits, open_files
from gradalog.emit.products import add
from gradalog.emit.shadows.overlap import stop_in_named_global
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import Names
from gradalog.ir.types import I32, PTR, VOID, Struct, Type
from gradalog.ir.unwinding import restore_invokes
from gradalog.ir.values import NULL, Value, affixed, integer, symbol, zero


@dataclass(frozen=True)
class Slot:
    """A parameter of an entry."""

    role: str
    """For an argument: its "value", its "shadow" (a pointer or a tangent), or where its "adjoint"
    is added. For the result: its "seed", where the "result" or the "result_shadow" is stored. Or
    the "tape"."""
    type: Type
    index: int = -1
    """Of the argument that it belongs to."""
    pointee: Type | None = None
    lanes: int = 1
    """Above 1, it points to an array with a `pointee` for each lane."""


@dataclass(frozen=True)
class Entry:
    name: str
    half: str
    """One of "whole", and in split mode "forward" and "reverse"."""
    slots: tuple[Slot, ...]
    result: Type

    @property
    def symbol(self) -> str:
        return symbol(self.name)


def _entry(context: Context, name: str, half: str) -> Entry:
    plan, root, names = context.plan, context.root, Names(context.root)
    slots = []
    for index, parameter in enumerate(root.parameters):
        own = names.value(parameter.value)
        activity = plan.argument_activity.get(own)
        slots.append(Slot("value", parameter.type, index))
        if activity == "dup" or own in plan.shadow_argument:
            slots.append(Slot("shadow", parameter.type, index))
        elif activity == "out" and half != "forward":
            slots.append(Slot("adjoint", PTR, index, parameter.type))
    activity = plan.result_activity
    if half == "forward" and root.result != VOID:
        slots.append(Slot("result", PTR, pointee=root.result))
    has_tangent = activity != "const" and context.mode == "forward"
    if has_tangent or (activity == "dup" and half == "forward"):
        slots.append(Slot("result_shadow", PTR, pointee=root.result))
    if activity == "out" and context.mode != "forward" and half != "forward":
        # C passes a struct in registers or in memory as a whole, where LLVM would split it.
        is_struct = isinstance(context.module.layout.resolve(root.result), Struct)
        seed = Slot("seed", PTR, pointee=root.result) if is_struct else Slot("seed", root.result)
        slots.append(seed)
    if half == "reverse":
        slots.append(Slot("tape", PTR))
    if (lanes := context.width.count) > 1:
        slots = [
            Slot(slot.role, PTR, slot.index, slot.pointee or slot.type, lanes)
            if slot.role in ("shadow", "adjoint", "seed", "result_shadow")
            else slot
            for slot in slots
        ]
    results: dict[str, Type] = {"whole": root.result, "forward": PTR, "reverse": VOID}
    return Entry(name, half, tuple(slots), results[half])


def entries(context: Context, name: str) -> list[Entry]:
    if context.mode != "split":
        return [_entry(context, name, "whole")]
    return [_entry(context, affixed(name, f"_{half}"), half) for half in ("forward", "reverse")]


class EntryWriter:
    _HANDLE = Struct((PTR, PTR, PTR))
    """What split mode hands to the caller points to this: the tape, the root's frame, and what
    tells the thread."""

    def __init__(self, context: Context, entry: Entry) -> None:
        self.context, self.entry, self.own = context, entry, Interface(context, context.root)
        types = [slot.type for slot in entry.slots]
        # Inside its caller, LLVM may see how long the arguments are.
        hints = ["inlinehint"] * bool(context.plan.notes_start)
        suffix = " ".join([*context.attributes, *hints])
        builder, values = Builder.define(context.module, entry.name, entry.result, types, suffix)
        self.builder = builder
        self.given = {(s.role, s.index): v for s, v in zip(entry.slots, values, strict=True)}
        self._slots, self.width = {(s.role, s.index): s for s in entry.slots}, context.width
        self.arguments = [self.given["value", i] for i in range(len(context.root.parameters))]
        self._endings: list[Callable[[], None]] = []
        """What releases each tape that is open."""
        extension = tuple(word for word in context.root.prefix if word.endswith("ext"))
        builder.function.prefix = extension if entry.half == "whole" else ()

    @property
    def _on_stack(self) -> bool:
        """A further derivative may need the tape for longer."""
        return self.entry.half == "whole" and not self.context.plan.nested

    def _places(self, role: str, index: int = -1) -> list[Value]:
        """Where each lane of a slot is, for one that is passed by address."""
        slot = self._slots[role, index]
        assert slot.pointee is not None
        start = self.given[role, index]
        return [self.builder.offset(start, lane, slot.pointee) for lane in range(slot.lanes)]

    def _lanes(self, role: str, index: int = -1) -> list[Value]:
        if (type_ := self._slots[role, index].pointee) is None:
            return [self.given[role, index]]
        return [self.builder.load(type_, place, 1) for place in self._places(role, index)]

    def _derivative(self, role: str, index: int, offset: int, type_: Type) -> Value:
        if (role, index) not in self.given:
            return zero(self.width.of(type_))
        pieces = [self.builder.piece(each, offset, type_) for each in self._lanes(role, index)]
        return self.width.join(self.builder, pieces)

    def _shadows(self, parts: list[tuple[int, int]]) -> list[Value]:
        shadows = []
        for index, part in parts:
            own = [self.arguments[index]] * self.width.count
            lanes = self._lanes("shadow", index) if ("shadow", index) in self.given else own
            pointers = [self.builder.piece(each, part, PTR) for each in lanes]
            type_ = self.own.shadow_types[index, part]
            shadows.append(self.width.join(self.builder, pointers, type_))
        return shadows

    def _seeds(self) -> list[Value]:
        return [self._derivative("seed", -1, *piece) for piece in self.own.result_actives]

    def _call(self, role: str, results: list[Type], arguments: list[Value]) -> list[Value]:
        name = self.context.name_of(self.context.root.name, role)
        return self.builder.unpack(self.builder.call(name, Struct(tuple(results)), *arguments))

    def _start_tape(self, on_stack: bool) -> Value:
        tape = (runtime.open_tape if on_stack else runtime.create_tape)(self.builder)
        end = runtime.close_tape if on_stack else runtime.release_tape
        self._endings.append(partial(end, self.builder, tape))
        return tape

    def _own_tape(self) -> Value:
        return self._start_tape(self._on_stack) if self.context.plan.uses_tape else NULL

    def _end_tapes_on_unwinding(self, *roles: str) -> None:
        """An exception that leaves one of these derivatives of the root releases the tapes."""
        builder, context = self.builder, self.context
        if not (self._endings and context.may_unwind and context.personality):
            return
        callees = {context.name_of(context.root.name, role) for role in roles}
        current, pad = builder.block, builder.new_block("unwinding")
        for block in builder.function.blocks:
            block.instructions = [
                replace(each, labels=(pad.name,)) if each.callee_name in callees else each
                for each in block.instructions
            ]
        builder.block = pad
        exception = builder.add(Instruction("landingpad", Struct((PTR, I32)), suffix=" cleanup"))
        for end in reversed(self._endings):
            end()
        builder.emit("resume", VOID, exception)
        builder.function.suffix += f" {context.personality}"
        builder.block = current

    def _open_tables(self) -> None:
        """They have a tape of their own, since a loop that is redone rewinds the other."""
        builder, context, half = self.builder, self.context, self.entry.half
        is_sparse = context.plan.uses_sparse_shadows and half != "forward"
        takes_notes = context.overlaps.in_use and half != "reverse"
        notes_files = context.plan.checks_file and half != "reverse"
        needs_tape = is_sparse or takes_notes or notes_files
        tape = self._start_tape(self._on_stack) if needs_tape else NULL
        forget_hits(context, builder)
        if notes_files:
            open_files(context, builder, tape)
        if is_sparse:
            builder.call("gradalog.sparse.open", VOID, context.statics.sparse_table(builder), tape)
        pointers = dict(zip(self.own.parameters, self.arguments, strict=True))
        for name in filter(pointers.get, context.plan.may_meet_global):
            stop_in_named_global(context, builder, pointers[name], None)
        if takes_notes:
            shadowed = {
                name: (pointer, self._lanes("shadow", index)[0])
                for index, (name, pointer) in enumerate(pointers.items())
                if ("shadow", index) in self.given
            }
            context.overlaps.open(builder, tape, shadowed, context.place())

    def _take_result(self, values: list[Value], tangents: list[Value]) -> Value | None:
        """Takes the result and its shadows off `values`, and stores what the caller asks for."""
        builder, type_ = self.builder, self.context.root.result
        result = values.pop(0) if type_ != VOID else None
        pieces = {part: values.pop(0) for part in self.own.result_shadows}
        pieces |= {at: t for (at, _), t in zip(self.own.result_actives, tangents, strict=False)}
        if result and (place := self.given.get(("result", -1))):
            builder.store(result, place)
        if result and ("result_shadow", -1) in self.given:
            lanes = {offset: self.width.split(builder, each) for offset, each in pieces.items()}
            for lane, place in enumerate(self._places("result_shadow")):
                own = {offset: each[lane] for offset, each in lanes.items()}
                unshadowed = type_ == PTR and not pieces
                builder.store(result if unshadowed else builder.assemble(type_, own), place)
        return result

    def _add_adjoints(self, adjoints: list[Value]) -> None:
        builder = self.builder
        for (index, offset, type_), adjoint in zip(self.own.actives, adjoints, strict=True):
            if ("adjoint", index) in self.given:
                lanes = self.width.split(builder, adjoint)
                for start, lane in zip(self._places("adjoint", index), lanes, strict=True):
                    place = builder.offset(start, offset)
                    builder.store(add(builder, builder.load(type_, place, 1), lane), place, 1)

    def write(self) -> None:
        builder, context, half = self.builder, self.context, self.entry.half
        context.statics.reset(builder)
        self._open_tables()
        result = None
        if half == "reverse":
            self._reverse()
        else:
            whole = self._tangent if context.mode == "forward" else self._gradient
            result = self._record() if half == "forward" else whole()
            if context.overlaps.in_use:
                context.overlaps.check(builder)
        for end in reversed(self._endings):
            end()
        builder.ret(result)
        restore_invokes(builder)

    def _tangent(self) -> Value | None:
        own, tape = self.own, self._own_tape()
        given = [self._derivative("shadow", *each) for each in own.actives]
        arguments = [*self.arguments, *self._shadows(own.shadows), *given, *[tape] * (tape != NULL)]
        if self.context.plan.speculates:
            values = call_speculatively(self.context, self.builder, arguments)
        else:
            values = self._call(GUARDED, [*own.primal_results, *own.result_active_types], arguments)
        self._end_tapes_on_unwinding(GUARDED, UNGUARDED)
        return self._take_result(values, values[len(own.primal_results) :])

    def _gradient(self) -> Value | None:
        own, tape = self.own, self._own_tape()
        arguments = [*self.arguments, *self._shadows(own.shadows), tape, *self._seeds()]
        values = self._call("gradient", [*own.primal_results, *own.active_types], arguments)
        self._end_tapes_on_unwinding("gradient")
        result = self._take_result(values, [])
        self._add_adjoints(values)
        return result

    def _record(self) -> Value:
        builder, own = self.builder, self.own
        tape = self._start_tape(on_stack=False)
        arguments = [*self.arguments, *self._shadows(own.shadows), tape]
        values = self._call("record", [*own.primal_results, *[PTR] * own.framed], arguments)
        self._end_tapes_on_unwinding("record")
        self._endings.pop()  # the reverse half does that
        self._take_result(values, [])
        thread = self.context.statics.thread(builder)
        handle = runtime.allocate(builder, tape, integer(builder.layout.size(self._HANDLE)))
        builder.store(builder.pack([tape, *(values or [NULL]), thread]), handle)
        return handle

    def _reverse(self) -> None:
        builder, own = self.builder, self.own
        tape, frame, thread = builder.unpack(builder.load(self._HANDLE, self.given["tape", -1]))
        if (current := self.context.statics.thread(builder)) != NULL:
            moved = builder.compare("ne", thread, current)
            self.context.stop_if(builder, None, moved, "other_thread")
        arguments = [
            *[frame] * own.framed,
            *(self.arguments[index] for index in own.passed_back),
            *self._shadows(own.shadows_passed_back),
            *self._seeds(),
        ]
        self._add_adjoints(self._call("reverse", own.active_types, arguments))
        runtime.release_tape(builder, tape)
