"""Has the threads do flang's `copyin` in turn.

The first thread copies its variable onto itself while the others read it. That race leaves the
value as it is, but not the derivative."""

from collections.abc import Callable, Iterable

from gradalog.base.graphs import breadth_first
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.team_atomics import enter, leave
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.teams import team_functions
from gradalog.ir.values import Value, symbol

Test = Callable[[Instruction], bool]


def _lends_own(function: Function, finds_own: Test) -> bool:
    """It stores the address of a threadprivate variable, for a region to read."""
    own = set[Value]()
    for each in function.instructions():
        if finds_own(each) or (each.opcode == "getelementptr" and each.operands[0] in own):
            own.add(each.value)
    return any(
        each.opcode == "store" and each.operands[0] in own for each in function.instructions()
    )


def _reached(region: Function, start: Block, stops: Test) -> list[Block]:
    """The blocks that follow `start`, up to those that stop."""
    blocks = {each.name: each for each in region.blocks}

    def following(label: str) -> Iterable[str]:
        return () if any(map(stops, blocks[label].instructions)) else blocks[label].successors

    return [blocks[label] for label in breadth_first(start.successors, following)]


def _next(region: Function, block: Block, at: int, stops: Test) -> tuple[Block, int] | None:
    """Where all paths from this place first stop, if that is one place outside loops."""
    if not any(map(stops, block.instructions[at:])):
        met = [
            each for each in _reached(region, block, stops) if any(map(stops, each.instructions))
        ]
        if len(met) != 1 or any(
            each is met[0] for each in _reached(region, met[0], lambda _: False)
        ):
            return None
        block, at = met[0], 0
    return block, next(n for n, each in enumerate(block.instructions) if n >= at and stops(each))


def _copying(region: Function, finds_own: Test, waits: Test) -> list[Instruction]:
    """Its first instruction and the barrier that ends it, or nothing."""

    def ends(each: Instruction) -> bool:
        return waits(each) or each.opcode == "ret"

    start = _next(region, region.blocks[0], 0, lambda each: finds_own(each) or ends(each))
    if not (start and (end := _next(region, *start, ends))):
        return []
    first, last = (block.instructions[at] for block, at in (start, end))
    return [first, last] if finds_own(first) and waits(last) else []


def _lock(builder: Builder, first: Instruction, barrier: Instruction) -> None:
    def visit(each: Instruction) -> bool:
        if each is first or each is barrier:
            (enter if each is first else leave)(builder)
        return False

    builder.rewrite(visit)


def order_copyin(context: Context, module: Module) -> Module:
    (finder,), (barrier,) = (context.rules.tables["copies_in"][role] for role in ("finds", "ends"))
    if finder not in module:
        return module

    def finds_own(each: Instruction) -> bool:
        return symbol(each.callee_name or "") == finder

    def waits(each: Instruction) -> bool:
        return bool(each.callee_name) and barrier in module.reachable([each.callee_name or ""])

    teams, regions = {*team_functions(module)}, set[str]()
    for name in module.bodies():
        named = references(module.text(name))
        if finder in named and _lends_own(module.function(name), finds_own):
            regions.update(n for team in teams & {*named} for n in references(module.text(team)))
    for name in filter(module.has_body, sorted(regions - teams)):
        if ends := _copying(region := module.function(name), finds_own, waits):
            _lock(Builder(module, region), *ends)
    return module
