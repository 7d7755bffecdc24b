"""Finds the branches by which a loop decides to end, and makes a copy of them go on instead."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.types import I8, Integer
from gradalog.ir.values import Value, integer_of

FAILS = "gradalog.fixed.fails"
"""A front end may put a call of it before each return of an error. That is never passed over."""

Known = dict[Value, int]
"""Integers whose values a path has settled."""

_BY_LIMIT, _BY_TOLERANCE = 1, 2
"""Why a loop would have ended, as in the runtime."""

_MOST_STEPS, _MOST_FORKS = 100, 3
"""A way out is short. One that is missed is forced at a later branch."""


def _number(value: Value, known: Known) -> int | None:
    if (
        not isinstance(value.type, Integer)
        or (number := known.get(value, integer_of(value))) is None
    ):
        return None
    return number % (1 << value.type.bits)


def _folded(instruction: Instruction, known: Known) -> int | None:
    """As far as flags need it."""
    match instruction.opcode, [_number(each, known) for each in instruction.operands]:
        case (("zext" | "trunc"), [only]):
            return only
        case "xor", [int(left), int(right)]:
            return left ^ right
        case "icmp", [int(left), int(right)] if instruction.flags[-1] in ("eq", "ne"):
            return int((left == right) == (instruction.flags[-1] == "eq"))
    return None


def _ways(jump: Instruction, known: Known) -> Iterator[tuple[str, Known]]:
    """Where control may go, and what is known then."""
    if jump.opcode not in ("br", "switch") or not jump.operands:
        yield from ((label, known) for label in jump.labels[: 1 if jump.callee else None])
        return
    tested, *cases = jump.operands
    numbers = [1, 0] if jump.opcode == "br" else [None, *(_number(each, {}) for each in cases)]
    if (settled := _number(tested, known)) is not None:
        yield jump.labels[numbers.index(settled) if settled in numbers else 0], known
        return
    for label, number in zip(jump.labels, numbers, strict=True):
        yield label, known if number is None else known | {tested: number}


def succeeding(function: Function) -> Collection[str]:
    """The blocks on a path to a return that reports no error."""
    ending = [Instruction("unreachable")]
    blocks = [
        Block(b.name, ending) if any(x.callee_name == FAILS for x in b.instructions) else b
        for b in function.blocks
    ]
    return Flow(replace(function, blocks=blocks)).loop_of


class Exits:
    """A `break` may pass through destructors, or set a flag that the next iteration tests. So an
    edge counts as an exit if every path from it leaves the loop."""

    def __init__(self, blocks: dict[str, Block], loop: Loop, live: Collection[str]) -> None:
        self._blocks, self._loop, self._live = blocks, loop, live

    def _after(self, source: str, target: str, known: Known) -> Known:
        after = dict(known)
        for each in (x for x in self._blocks[target].instructions if isinstance(x.type, Integer)):
            is_phi = each.opcode == "phi"
            number = _number(each.incoming(source), known) if is_phi else _folded(each, after)
            after.pop(each.value, None)
            after |= {} if number is None else {each.value: number}
        return after

    def _live_ways(self, label: str, known: Known) -> list[tuple[str, Known]]:
        return [way for way in _ways(self._blocks[label].terminator, known) if way[0] in self._live]

    def _leaves(self, source: str, target: str, known: Known) -> bool:
        waiting = [(source, target, known, 0)]
        for _ in range(_MOST_STEPS):
            source, target, known, forks = waiting.pop()
            if target in self._loop.blocks:
                ways = self._live_ways(target, self._after(source, target, known))
                if (forks := forks + (len(ways) > 1)) > _MOST_FORKS:
                    return False
                waiting += [(target, label, more, forks) for label, more in ways]
            if not waiting:
                return target not in self._loop.blocks
        return False

    def of(self, label: str) -> tuple[set[str], list[str]]:
        """The successors of a block that end the loop, and those that go on."""
        ways = self._live_ways(label, {})
        staying = [to for to, known in ways if len(ways) > 1 and not self._leaves(label, to, known)]
        return ({to for to, _ in ways} - set(staying) if staying else set()), staying


def _reason(function: Function, jump: Instruction) -> int:
    """By the comparisons that the condition is made of. Errs towards a limit."""
    integers = (each for each in function.instructions() if isinstance(each.type, Integer))
    made: dict[Value, Instruction] = {each.value: each for each in integers}
    waiting, reason = [jump.operands[0]], _BY_LIMIT
    while waiting:
        if not (each := made.pop(waiting.pop(), None)):
            continue
        if each.opcode == "fcmp":
            reason = _BY_TOLERANCE
        elif each.opcode == "icmp" and each.flags[-1] not in ("eq", "ne"):
            return _BY_LIMIT
        elif each.opcode not in ("load", "call"):
            waiting += each.operands
    return reason


def force(builder: Builder, block: Block, leaving: set[str], onward: Block, flag: Value) -> None:
    """Where the block would end its loop, it adds its reason to the flag and goes on."""
    reason = _reason(builder.function, block.terminator)
    builder.block = builder.new_block("forced")
    builder.store(builder.binary("or", builder.load(I8, flag), reason), flag)
    builder.jump(onward.name)
    block.instructions[-1] = block.terminator.retargeted(dict.fromkeys(leaving, builder.block.name))
    for index, phi in enumerate(onward.phis):
        operands = (*phi.operands, phi.incoming(block.name))
        labels = (*phi.labels, builder.block.name)
        onward.instructions[index] = replace(phi, operands=operands, labels=labels)
