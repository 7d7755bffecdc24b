"""Puts a copy before a loop that is a fixed-point iteration:

    while (more()) { iteration, whatever its tests say; ends(why they would have ended it) }
    while (mark(), test) iteration

`more()` is false unless a derivative says otherwise. This must precede the optimiser, which would
move the first test to before the loop. Afterwards the copy becomes a function: the loop's pass.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial, reduce

from gradalog.base.errors import InputError
from gradalog.extract.facts.module import FIXED_POINT
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.forcing import Exits, force
from gradalog.extract.passes.outlining import LoopCopy
from gradalog.ir import lines
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.types import I1, I8, I32, PTR, VOID, Type
from gradalog.ir.unwinding import drop_unreachable
from gradalog.ir.values import NULL, Global, Local, Value, escape, integer, unescape

_MORE, _PERIOD = "gradalog.fixed.more", "gradalog.fixed.period"
_ENDS, _MARK = "gradalog.fixed.ends", "gradalog.fixed.mark"
_ENTERS, _PURE = "gradalog.fixed.enters", "memory(none) nounwind willreturn"


def _marker(
    builder: Builder, name: str, type_: Type, given: tuple[Value, ...], at: Attachments
) -> Instruction:
    """A call that the optimiser does not drop, copy or merge, so its loop stays one loop."""
    traits = "memory(inaccessiblemem: readwrite) nounwind willreturn"
    builder.declare(name, type_, [each.type for each in given], traits)
    callee, suffix = Global(PTR, name), "convergent noduplicate nomerge"
    return Instruction("call", type_, given, callee=callee, suffix=suffix, metadata=at)


def is_marked(function: Function, header: str) -> bool:
    block = next(each for each in function.blocks if each.name == header)
    return any(each.callee_name in (_MARK, _MORE) for each in block.instructions)


def open_guard(module: Module, function: Function, block: Block, inward: str) -> None:
    """In a derivative, the block's branch then always goes into the loop."""
    builder, branch = Builder(module, function), block.terminator
    with builder.before_end_of(block):
        enters = builder.call(_ENTERS, I1, traits=_PURE)
        chosen = integer(int(inward == branch.labels[0]), I1)
        condition = builder.select(enters, chosen, branch.operands[0])
    block.instructions[-1] = replace(branch, operands=(condition,))


def enter_loops(context: Context, module: Module) -> Module:
    if context.mode != "batch" and _ENTERS in module:
        Builder.define(module, _ENTERS, I1, [], "alwaysinline")[0].ret(integer(1, I1))
    return module


def mark_loop(module: Module, function: Function, label: str, origin: str, at: Attachments) -> None:
    """`origin` says, for messages, where the loop and its row are."""
    copy = LoopCopy(module, function, label, "alwaysinline")
    builder, exits = copy.builder, Exits(copy.blocks, copy.loop, copy.live)
    builder.store(no := integer(0, I8), flag := builder.variable(I8, "ended"))
    builder.add(_marker(builder, _ENDS, VOID, (no,), at))  # keeps it apart from a loop around it
    found = [(each, *exits.of(each)) for each in copy.flow.in_order(copy.loop.blocks)]
    for each, leaving, staying in found:
        if leaving:
            force(builder, copy.blocks[each], leaving, copy.blocks[staying[0]], flag)

    def goes_on() -> Value:
        more = _marker(builder, _MORE, I1, (), at)
        note = f'{FIXED_POINT}="{escape(origin.encode())}"'
        return builder.add(replace(more, suffix=f"{more.suffix} {note}"))

    def at_end() -> None:
        builder.add(_marker(builder, _ENDS, VOID, (builder.load(I8, flag),), at))
        builder.store(no, flag)

    copy.close(goes_on, at_end)
    header = copy.call_before_loop(())
    header.instructions.insert(len(header.phis), _marker(builder, _MARK, VOID, (), at))


def _outline(module: Module, function: Function, label: str, more: Instruction) -> None:
    """The pass runs `period()` iterations. That is none, except in a derivative."""
    copy = LoopCopy(module, function, label, "noinline")
    builder = copy.builder
    builder.declare(_PERIOD, I32, [], _PURE)
    note = " ".join(a for a in module.attributes(more.suffix) if a.startswith(FIXED_POINT))
    period = replace(more, type=I32, name="", callee=Global(PTR, _PERIOD), suffix=note)
    count, left = builder.add(period), Local(I32, builder.fresh("left"))
    latch: list[tuple[Value, str]] = []

    def at_end() -> None:
        latch.append((builder.binary("add", left, -1), builder.block.name))

    def goes_on() -> Value:
        builder.phi(I32, (count, copy.entry.name), *latch, name=left.name)
        return builder.compare("ne", left, 0)

    def settle(code: list[Instruction], answer: bool) -> None:
        code[code.index(more)] = Instruction("freeze", I1, (integer(int(answer), I1),), more.name)
        code[-1] = Instruction("br", labels=(code[-1].labels[not answer],))

    settle(copy.blocks[label].instructions, True)
    copy.close(goes_on, at_end)
    drop_unreachable(builder.function)
    settle(copy.call_before_loop(more.metadata).instructions, False)
    drop_unreachable(function)


def _has_one_exit(function: Function, header: str) -> bool:
    """But for exceptions, only the header leaves its loop."""
    flow = Flow(function)
    inside = next(each.blocks for each in flow.loops if each.header == header)
    jumps = (b.terminator for b in function.blocks if b.name in inside - {header})
    targets = {label for each in jumps for label in each.labels[: 1 if each.callee else None]}
    return inside >= targets & flow.loop_of.keys()


def _show_zeros(context: Context, module: Module) -> None:
    """A pass is reversed many times, so the adjoints that collect in a block of zeros must be
    cleared each time. The reverse of a fill does that."""
    tables, sizes = context.rules.tables, defaultdict(list)
    for stem, index in context.rules.ask({}, ["library_allocator"])["library_allocator"]:
        sizes[stem].append(int(index))

    def visit(builder: Builder, call: Instruction) -> bool:
        if call.opcode != "call" or call.callee_name not in tables["zeroing_allocator"]:
            return False
        block, factors = builder.add(call), (call.operands[i] for i in sizes[call.callee_name])
        size = reduce(partial(builder.binary, "mul"), factors)
        builder.fill_zero(
            block, builder.select(builder.compare("eq", block, NULL), integer(0), size)
        )
        return True

    passes = [name for name in module.bodies() if lines.find(module, name, lines.calls_of(_PERIOD))]
    for name in context.called_from(module, passes):
        builder = Builder(module, module.function(name))
        builder.rewrite(partial(visit, builder))


def outline_passes(context: Context, module: Module) -> Module:
    """Only now, so that the optimiser has seen the copies among the variables that they use."""
    for name in module.bodies() if _MORE in module else ():
        if not lines.find(module, name, lines.calls_of(_MORE)):
            continue
        function = module.function(name)
        flow, blocks = Flow(function), {block.name: block for block in function.blocks}
        for loop in reversed(flow.loops):
            code = blocks[loop.header].instructions
            more = next((each for each in code if each.callee_name == _MORE), None)
            if more and code[-1].operands == (more.value,) and _has_one_exit(function, loop.header):
                _outline(module, function, loop.header, more)
        live = Flow(function).loop_of
        for more in (each for b in function.blocks if b.name in live for each in b.instructions):
            if more.callee_name == _MORE:
                note = next(a for a in module.attributes(more.suffix) if FIXED_POINT in a)
                origin = unescape(note.split('"')[3])
                raise InputError(
                    f"the fixed-point loop at {origin}, does not stay one "
                    "loop under the optimiser; give the solver a `root_finder` rule"
                )
    if _PERIOD in module:
        _show_zeros(context, module)
    return module
