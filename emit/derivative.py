"""Adds a derivative to a prepared module, with the entries that it is called by.
docs/reference/commands.md has those in C."""

from dataclasses import replace
from itertools import starmap

from gradalog.emit import runtime
from gradalog.emit.arithmetic import add
from gradalog.emit.checks import Notebook
from gradalog.emit.context import Context, Interface
from gradalog.emit.custom import refuse_misfits
from gradalog.emit.entries import Entry, Slot
from gradalog.emit.forward.speculation import GUARDED, UNGUARDED, call_speculatively
from gradalog.emit.forward.tangents import write_tangent
from gradalog.emit.plan import Plan
from gradalog.emit.reverse.printing import mark_printing, set_silent, silence_marked
from gradalog.emit.reverse.sweep import write_reverse
from gradalog.emit.rounding import relax_functions
from gradalog.emit.runtime import FOUND_DERIVATIVE
from gradalog.emit.transport import complete_marked, mark_transfers, tell, use_log
from gradalog.engine import Database
from gradalog.extract.passes.atomics import drop_stand_ins
from gradalog.extract.passes.team_atomics import drop_marks
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction, IRError
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import I8, I32, PTR, VOID, Struct, Type
from gradalog.ir.unwinding import PERSONALITY, as_calls, restore_invokes
from gradalog.ir.values import NULL, Global, Value, affixed, integer, spell, zero

_RUNNING_ROLES = (GUARDED, UNGUARDED, "gradient", "record")
"""The derivatives that run the function's own code."""


def _entry(context: Context, name: str, half: str, lends_tape: bool) -> Entry:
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
    has_tangent = activity != "const" and plan.mode == "forward"
    if has_tangent or (activity == "dup" and half == "forward"):
        slots.append(Slot("result_shadow", PTR, pointee=root.result))
    if activity == "out" and plan.mode != "forward" and half != "forward":
        # C passes a struct in registers or in memory as a whole, where LLVM would split it.
        is_struct = isinstance(context.module.layout.resolve(root.result), Struct)
        seed = Slot("seed", PTR, pointee=root.result) if is_struct else Slot("seed", root.result)
        slots.append(seed)
    if half == "reverse" or lends_tape:
        slots.append(Slot("tape", PTR))
    if (lanes := context.width.count) > 1:
        slots = [
            Slot(slot.role, PTR, slot.index, slot.pointee or slot.type, lanes)
            if slot.role in ("shadow", "adjoint", "seed", "result_shadow")
            else slot
            for slot in slots
        ]
    results: dict[str, Type] = {"whole": root.result, "forward": PTR, "reverse": VOID}
    return Entry(name, half, tuple(slots), results[half], bool(plan.notes_start))


class _EntryWriter:
    _HANDLE = Struct((PTR, PTR, PTR))
    """What split mode hands to the caller points to this: the tape, the root's frame, and what
    tells the thread."""

    def __init__(self, context: Context, entry: Entry, lends_tape: bool) -> None:
        self._is_lent = lends_tape
        self.context, self.entry, self.own = context, entry, Interface(context, context.root)
        types = [slot.type for slot in entry.slots]
        suffix = " ".join(context.attributes)
        builder, values = Builder.define(context.module, entry.name, entry.result, types, suffix)
        self.builder, self.width = builder, context.width
        self._given = list(zip(entry.slots, values, strict=True))
        self.arguments = [value for slot, value in self._given if slot.role == "value"]
        self.notebook = Notebook(context, builder)
        self._tapes: list[Value] = []
        """Those that are open."""
        # A further derivative may need a tape for longer.
        self._on_stack = entry.half == "whole" and not context.plan.nested
        extension = tuple(word for word in context.root.prefix if word.endswith("ext"))
        builder.function.prefix = extension if entry.half == "whole" else ()

    def _places(self, role: str, index: int = -1) -> list[tuple[Type | None, Value]]:
        """Each lane of a slot, if the entry has it: its type and address, or None and itself."""
        return [
            (slot.pointee, self.builder.offset(value, lane, slot.pointee or I8))
            for slot, value in self._given
            if (slot.role, slot.index) == (role, index)
            for lane in range(slot.lanes)
        ]

    def _lanes(self, role: str, index: int = -1) -> list[Value]:
        places = self._places(role, index)
        return [self.builder.load(type_, place, 1) if type_ else place for type_, place in places]

    def _derivative(self, role: str, index: int, offset: int, type_: Type) -> Value:
        pieces = [self.builder.piece(each, offset, type_) for each in self._lanes(role, index)]
        return self.width.join(self.builder, pieces) if pieces else zero(self.width.of(type_))

    def _shadow(self, index: int, part: int) -> Value:
        lanes = self._lanes("shadow", index) or [self.arguments[index]] * self.width.count
        pointers = [self.builder.piece(each, part, PTR) for each in lanes]
        return self.width.join(self.builder, pointers, self.own.shadows[index, part])

    def _seeds(self) -> list[Value]:
        return [self._derivative("seed", -1, *piece) for piece in self.own.result_actives]

    def _call(self, role: str, *arguments: Value) -> list[Value]:
        name = self.context.name_of(self.context.root.name, role)
        result = self.context.module.header(name).result
        return self.builder.unpack(self.builder.call(name, result, *arguments))

    def _start_tape(self) -> Value:
        builder, on_stack = self.builder, self._on_stack
        tape = runtime.open_tape(builder) if on_stack else runtime.create_tape(builder)
        self._tapes.append(tape)
        return tape

    def _end_tapes(self) -> None:
        for tape in reversed(self._tapes):
            if self._on_stack:
                self.builder.call("gradalog.tape.close", VOID, tape)
            else:
                runtime.release_tape(self.builder, tape)

    def _end_tapes_on_unwinding(self) -> None:
        """An exception that leaves a derivative of the root releases the tapes."""
        builder, context, root = self.builder, self.context, self.context.root
        may_unwind = "nounwind" not in builder.module.attributes(root.suffix)
        personality = PERSONALITY.search(root.suffix)
        if not (self._tapes and may_unwind and personality):
            return
        callees = {context.name_of(root.name, role) for role in _RUNNING_ROLES}
        current, pad = builder.block, builder.new_block("unwinding")
        for block in builder.function.blocks:
            block.instructions = [
                replace(each, labels=(pad.name,)) if each.callee_name in callees else each
                for each in block.instructions
            ]
        builder.block = pad
        exception = builder.add(Instruction("landingpad", Struct((PTR, I32)), suffix=" cleanup"))
        self._end_tapes()
        builder.emit("resume", VOID, exception)
        builder.function.suffix += f" {personality[0]}"
        builder.block = current

    def _open_tables(self) -> None:
        """They have a tape of their own, since a loop that is redone rewinds the other."""
        builder, context, plan = self.builder, self.context, self.context.plan
        is_sparse = plan.uses_sparse_shadows and self.entry.half != "forward"
        is_checked = self.entry.half != "reverse"
        needs_tape = is_sparse or (is_checked and (plan.notes or plan.checks_file))
        tape = self._start_tape() if needs_tape else NULL
        if is_sparse:
            builder.call("gradalog.sparse.open", VOID, context.statics.sparse_table(builder), tape)
        pointers = dict(zip(self.own.parameters, self.arguments, strict=True))
        for name in filter(pointers.get, plan.may_meet_global):
            self.notebook.stop_in_named_global(pointers[name], None)
        self.notebook.open(tape)
        if is_checked and plan.notes:
            starts = [self.own.parameters.index(name) for name in plan.notes_start]
            shadows = {self.arguments[i]: self._lanes("shadow", i)[0] for i in starts}
            self.notebook.open_ranges(tape, shadows)

    def _take_result(self, values: list[Value]) -> Value | None:
        """Takes the result, its shadows and its tangents off `values`, and stores what the caller
        asks for."""
        builder, type_ = self.builder, self.context.root.result
        if type_ == VOID:
            return None
        result, offsets = values.pop(0), list(self.own.result_shadows)
        if self.context.plan.mode == "forward":
            offsets += [offset for offset, _ in self.own.result_actives]
        pieces = {offset: values.pop(0) for offset in offsets}
        for _, place in self._places("result"):
            builder.store(result, place)
        for lane, (_, place) in enumerate(self._places("result_shadow")):
            own = {at: self.width.split(builder, each)[lane] for at, each in pieces.items()}
            unshadowed = type_ == PTR and not pieces
            builder.store(result if unshadowed else builder.assemble(type_, own), place)
        return result

    def _add_adjoints(self, adjoints: list[Value]) -> None:
        builder = self.builder
        for (index, offset, type_), adjoint in zip(self.own.actives, adjoints, strict=True):
            lanes = self.width.split(builder, adjoint)
            for (_, start), lane in zip(self._places("adjoint", index), lanes, strict=False):
                place = builder.offset(start, offset)
                builder.store(add(builder, builder.load(type_, place, 1), lane), place, 1)

    def write(self) -> None:
        self.context.statics.reset(self.builder)
        set_silent(self.context, self.builder, False)
        self._open_tables()
        use_log(self.context, self.builder)
        half, sweeps = self.entry.half, int(self.context.plan.mode != "forward")
        tell(self.context, self.builder, "enter", integer(sweeps * (half != "reverse")))
        result = (self._reverse if half == "reverse" else self._run)()
        may_run_again = half == "forward" or (half == "reverse" and self._is_lent)
        tell(self.context, self.builder, "leave", integer(sweeps * (not may_run_again)))
        self._end_tapes()
        self.builder.ret(result)
        restore_invokes(self.builder)

    def _run(self) -> Value | None:
        """The whole derivative, or its forward half."""
        own, plan, is_half = self.own, self.context.plan, self.entry.half == "forward"
        if self._is_lent:
            (tape,) = self._lanes("tape")
        else:
            tape = self._start_tape() if plan.uses_tape or is_half else NULL
        if plan.mode == "forward":
            values = self._tangent([tape] * plan.uses_tape)
        else:
            arguments = [*self.arguments, *starmap(self._shadow, own.shadows), tape]
            role, seeds = ("record", []) if is_half else ("gradient", self._seeds())
            values = self._call(role, *arguments, *seeds)
        self._end_tapes_on_unwinding()
        result = self._take_result(values)
        if is_half:
            self._tapes = [each for each in self._tapes if each != tape]  # it outlives this half
            result = self._handle(tape, *values)
        elif plan.mode != "forward":
            self._add_adjoints(values)
        if plan.notes:
            self.notebook.compare_ranges()
        return result

    def _tangent(self, tape: list[Value]) -> list[Value]:
        tangents = [self._derivative("shadow", *each) for each in self.own.actives]
        arguments = [*self.arguments, *starmap(self._shadow, self.own.shadows), *tangents, *tape]
        if self.context.plan.speculates:
            return call_speculatively(self.context, self.builder, arguments)
        return self._call(GUARDED, *arguments)

    def _handle(self, tape: Value, frame: Value = NULL) -> Value:
        builder, thread = self.builder, self.context.statics.thread(self.builder)
        handle = runtime.allocate(builder, tape, integer(builder.layout.size(self._HANDLE)))
        builder.store(builder.pack([tape, frame, thread]), handle)
        return handle

    def _reverse(self) -> None:
        builder, own = self.builder, self.own
        tape, frame, thread = builder.unpack(builder.load(self._HANDLE, self._lanes("tape")[0]))
        if (current := self.context.statics.thread(builder)) != NULL:
            moved = builder.compare("ne", thread, current)
            self.context.stop_if(builder, None, "other_thread", moved)
        arguments = [
            *[frame] * own.framed,
            *(self.arguments[index] for index in own.passed_back),
            *starmap(self._shadow, own.shadows_passed_back),
            *self._seeds(),
        ]
        self._add_adjoints(self._call("reverse", *arguments))
        self._tapes += [] if self._is_lent else [tape]


def _settle_tests(module: Module, plan: Plan) -> None:
    """A call that asks for a derivative which this request has says yes from now on, the
    program's own caches miss, and a redone team is told to repeat itself. Each keeps its name and
    its place, by which the relations know it."""
    asking = {call for _, call in plan.finds_derivative}
    outcomes = dict(plan.forced_miss) | dict.fromkeys(plan.must_repeat, 1)
    for owner in {plan.function_of(name) for name in (*asking, *outcomes)}:
        names = Names(function := module.function(spell(owner)))
        for block in function.blocks:
            for index, (name, test) in enumerate(names.instructions(block)):
                if name in asking:
                    found = replace(test, operands=(), attributes=(), element=None)
                    block.instructions[index] = replace(found, callee=Global(PTR, FOUND_DERIVATIVE))
                    asked = module.header(test.callee_name or "")
                    module.add(replace(asked, name=FOUND_DERIVATIVE, parameters=[]))
                elif name in outcomes:
                    outcome = (integer(outcomes[name], test.type),)
                    block.instructions[index] = Instruction("freeze", test.type, outcome, test.name)


def add_derivative(
    module: Module, relations: Database, name: str, lends_tape: bool = False
) -> list[Entry]:
    """`relations` has the facts and the derived rows, and no refusal. The entries are named after
    `name`. The runtime is only declared."""
    plan = Plan(relations)
    _settle_tests(module, plan)
    relax_functions(module, plan)
    context = Context(module, plan)
    refuse_misfits(context)
    mark_printing(context)
    mark_transfers(context)
    write = write_tangent if plan.mode == "forward" else write_reverse
    for function in context.plan.differentiated:
        write(context, as_calls(module.function(spell(function))))
    halves = {half: affixed(name, f"_{half}") for half in ("forward", "reverse")}
    names = halves if plan.mode == "split" else {"whole": name}
    written = [_entry(context, own, half, lends_tape) for half, own in names.items()]
    for entry in written:
        if entry.name in module:
            raise IRError(f"the program already has a `{entry.symbol}`; choose another --name")
        _EntryWriter(context, entry, lends_tape).write()
    silence_marked(context)
    complete_marked(context)
    drop_stand_ins(module)
    drop_marks(module)
    return written
