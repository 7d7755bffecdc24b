"""Finds the smallest part of a function that has one entry and one exit and holds some calls, and
makes a function of it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from gradalog.base.graphs import postorder
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.module import Module
from gradalog.ir.targets import code_attributes
from gradalog.ir.types import VOID
from gradalog.ir.unwinding import PERSONALITY, drop_unreachable, prune_phis
from gradalog.ir.values import Local, Value, affixed


@dataclass(frozen=True)
class Span:
    """It goes from the terminator of `entry` to the phis of `exit`."""

    entry: str
    exit: str
    inside: frozenset[str]
    """The live blocks between the two."""
    repeats: bool


def _calls(instruction: Instruction, prefix: str) -> bool:
    return (instruction.callee_name or "").startswith(prefix)


def _split(builder: Builder, block: Block, index: int) -> Block:
    rest = builder.new_block("rest")
    rest.instructions, builder.block = block.instructions[index:], block
    del block.instructions[index:]
    builder.jump(rest.name)
    for later in (each for each in builder.function.blocks if each.name in rest.successors):
        later.instructions[: len(later.phis)] = [
            phi.retargeted({block.name: rest.name}) for phi in later.phis
        ]
    return rest


def isolate(builder: Builder, is_wanted: Callable[[Instruction], bool]) -> None:
    """Gives each such call a block of its own, and the function one block that only returns."""
    function = builder.function
    returning = [block for block in function.blocks if block.terminator.opcode == "ret"]
    results = [(v, block.name) for block in returning for v in block.terminator.operands]
    builder.block = end = builder.new_block("return")
    builder.ret(builder.phi(function.result, *results) if results else None)
    for block in returning:
        block.instructions[-1] = Instruction("br", labels=(end.name,))
    for block in list(function.blocks):
        for index, each in reversed(list(enumerate(block.instructions))):
            if is_wanted(each):
                if each.opcode == "call":
                    _split(builder, block, index + 1)
                _split(builder, block, index)


def _chain(block: str, following: Mapping[str, str]) -> list[str]:
    found = [block]
    while found[-1] in following:
        found.append(following[found[-1]])
    return found


class SpanFinder:
    """Of a function whose calls have been isolated."""

    def __init__(self, function: Function) -> None:
        self._flow, self._blocks = Flow(function), {each.name: each for each in function.blocks}
        self._before, self._after = self._flow.dominators(), self._flow.post_dominators()

    def _loops(self, block: str) -> Iterator[Loop]:
        loop = self._flow.loop_of[block]
        while loop:
            yield loop
            loop = loop.parent

    def _closes(self, loop: Loop, opener: str, closer: str) -> bool:
        """Each iteration that passes the opener goes on to the closer, or to a loop around that."""
        inner = [each.header for each in self._loops(closer) if each.parent is loop]
        place = inner[0] if inner else closer
        is_later = self._flow.in_order([opener, place])[0] == opener
        return is_later and place in _chain(opener, self._after)

    def _keeps_stack(self, inside: Collection[str]) -> bool:
        """What is allocated on the stack inside is not needed after."""
        code = [each for name in inside for each in self._blocks[name].instructions]
        saved = {each.value for each in code if _calls(each, "llvm.stacksave")}
        outside = (self._blocks[name] for name in self._flow.order if name not in inside)
        used = {v for block in outside for each in block.instructions for v in each.operands}
        return saved.isdisjoint(used) if saved else all(i.opcode != "alloca" for i in code)

    def _between(self, entry: str, exit_: str) -> Span | None:
        flow = self._flow
        inside = set(postorder(flow.successors[entry], {**flow.successors, exit_: []}))
        sources = {source for name in inside for source in flow.predecessors[name]}
        if entry in inside or exit_ not in inside or not sources <= {entry, *inside} - {exit_}:
            return None
        inside.remove(exit_)
        is_pad = any(each.opcode == "landingpad" for each in self._blocks[exit_].instructions)
        if is_pad or (flow.successors[exit_] and not self._keeps_stack(inside)):
            return None
        return Span(entry, exit_, frozenset(inside), flow.loop_of[entry] is not None)

    def around(self, openers: Collection[str], closers: Collection[str]) -> Span:
        """It lies within an iteration of a loop only if that closes what it opens."""
        flow, held = self._flow, {*openers, *closers}
        first = flow.in_order(held)[0]
        entries, exits = (
            [name for name in _chain(first, links) if name not in held and name in common]
            for links in (self._before, self._after)
            for common in [set.intersection(*(set(_chain(each, links)) for each in held))]
        )
        for entry, exit_ in product(entries, exits):
            if (loop := flow.loop_of[entry]) is not flow.loop_of[exit_] or (
                loop and not all(any(self._closes(loop, o, c) for c in closers) for o in openers)
            ):
                continue
            if (span := self._between(entry, exit_)) and held <= span.inside:
                return span
        whole = frozenset(flow.order[1:-1])
        return Span(flow.entry, flow.order[-1], whole, repeats=False)


def _copy_blocks(origin: Function, span: Span) -> Function:
    """With the dead ends that the span leads to. An exception that is not caught in it leaves."""
    blocks = {block.name: Block(block.name, list(block.instructions)) for block in origin.blocks}
    entry, end = blocks[span.entry], blocks[span.exit]
    entry.instructions, end.instructions = [entry.terminator], [*end.phis, Instruction("ret")]
    for block in map(blocks.__getitem__, [span.entry, *span.inside]):
        if (last := block.terminator).opcode == "invoke" and last.labels[1] not in span.inside:
            jump = Instruction("br", labels=last.labels[:1])
            block.instructions[-1:] = [replace(last, opcode="call", labels=()), jump]
    others = (block for block in blocks.values() if block is not entry)
    function = Function("", VOID, [], prefix=("internal",), blocks=[entry, *others])
    drop_unreachable(function)
    return function


def _operands(function: Function) -> list[Local]:
    used = (v for each in function.instructions() for v in (*each.operands, each.callee))
    return [value for value in dict.fromkeys(used) if isinstance(value, Local)]


def _drop(function: Function, is_dropped: Callable[[Instruction], bool]) -> None:
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if not is_dropped(each)]


def _move_locals(origin: Function, part: Function, span: Span) -> None:
    """Those that only the part uses go there, unless they may carry something to its next run."""
    marks = [each for each in part.instructions() if _calls(each, "llvm.lifetime")]
    marked = {each.operands[-1] for each in marks}
    begun = {each.operands[-1] for each in marks if _calls(each, "llvm.lifetime.start")}
    others = (each for each in origin.instructions() if not _calls(each, "llvm.lifetime"))
    own = {*_operands(part)} - {operand for each in others for operand in each.operands}
    moved = {
        each.value: each
        for each in origin.blocks[0].instructions
        if each.opcode == "alloca" and not each.operands and each.value in own
        if each.value in begun or not span.repeats
    }
    part.blocks[0].instructions[:0] = moved.values()
    defined = {each.value for each in part.instructions()}
    unmarked = marked | moved.keys()
    _drop(origin, lambda each: each.value in moved)
    _drop(origin, lambda each: _calls(each, "llvm.lifetime") and each.operands[-1] in unmarked)
    _drop(part, lambda each: _calls(each, "llvm.lifetime") and each.operands[-1] not in defined)
    _drop(part, lambda each: _calls(each, "llvm.stackrestore") and each.operands[0] not in defined)


def outline(
    module: Module,
    origin: Function,
    span: Span,
    calls: Callable[[Function, list[Value]], list[Instruction]],
) -> Function:
    """`calls` gives what stands in the span's place, from its new function and the arguments."""
    builder, part = Builder(module, origin), _copy_blocks(origin, span)
    part.name = module.fresh_name(affixed(origin.name, ".span"))
    part.suffix = " ".join([*code_attributes(module, origin), *PERSONALITY.findall(origin.suffix)])
    module.add(part)
    inner = Builder(module, part, taken=origin)

    blocks = {block.name: block for block in origin.blocks}
    entry, end = blocks[span.entry], blocks[span.exit]
    entry.instructions[-1] = Instruction("br", labels=(end.name,))
    end.instructions = end.instructions[len(end.phis) :]
    drop_unreachable(origin)
    _move_locals(origin, part, span)

    made = {each.value for each in part.instructions()}
    kept = {each.value for each in origin.instructions()}
    results = [value for value in _operands(origin) if value in made and value not in kept]
    given: list[Value] = [value for value in _operands(part) if value not in made]
    part.parameters = [Parameter(each.type, each.text[1:]) for each in given]
    places = [builder.variable(value.type, "result") for value in results]
    with inner.before_end_of(next(block for block in part.blocks if block.name == span.exit)):
        for value in results:
            inner.store(value, inner.new_parameter(places[0].type, "place"))
    with builder.before_end_of(entry):
        entry.instructions += calls(part, [*given, *places])
        for value, place in zip(results, places, strict=True):
            builder.add(Instruction("load", value.type, (place,), value.name))
    prune_phis(origin)
    return part
