"""Prepares the atomic operations of a program that has teams.

A value and its derivative must change together, so each stands between two marks, for which a
derivative holds the team's lock. An addition whose result is unused needs none: it becomes a store
that is marked as adding, and its derivative is another atomic addition."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

from gradalog.extract.passes.context import Context
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.module import Module
from gradalog.ir.teams import ADDS, team_functions
from gradalog.ir.types import VOID, Float
from gradalog.ir.values import Value

_ENTER, _LEAVE = "gradalog.team.enter", "gradalog.team.exit"


def enter(builder: Builder) -> None:
    builder.call(_ENTER, VOID, traits="nounwind")


def leave(builder: Builder) -> None:
    builder.call(_LEAVE, VOID, traits="nounwind")


def _only_counts(update: Instruction) -> bool:
    """It moves no float and no pointer, and orders nothing."""
    is_arithmetic = update.opcode == "atomicrmw" and update.flags[-1] != "xchg"
    return is_arithmetic and not isinstance(update.type, Float) and "monotonic" in update.suffix


def _retried(function: Function) -> dict[Value, str]:
    """Each load that starts a loop around a compare-exchange, with the block after that loop. The
    lock is held throughout: a value that is unchanged may have another derivative."""
    loads = {each.value for each in function.instructions() if "atomic" in each.flags}
    entries = Counter(label for block in function.blocks for label in block.successors)
    found: dict[Value, str] = {}
    for block in function.blocks:
        exits = [label for label in block.successors if label != block.name]
        if len(exits) == 1 == entries[exits[0]] and len(block.successors) == 2:
            expected = {each.operands[1] for each in block.instructions if each.opcode == "cmpxchg"}
            firsts = (
                first for phi in block.phis if phi.value in expected for first in phi.operands
            )
            found |= {first: exits[0] for first in firsts if first in loads}
    before: dict[Value, Block] = {
        each.value: block
        for block in function.blocks
        for each in block.instructions
        if each.value in found
    }
    return {
        load: after for load, after in found.items() if len(before[load].terminator.labels) == 1
    }


def _mark(builder: Builder, locks: bool) -> None:
    function = builder.function
    used = {operand for each in function.instructions() for operand in each.operands}
    retried = _retried(function) if locks else {}

    def visit(each: Instruction) -> bool:
        is_atomic = each.opcode in ("atomicrmw", "cmpxchg") or "atomic" in each.flags
        if not is_atomic or _only_counts(each):
            return False
        adds = each.flags[-1:] in (("fadd",), ("fsub",)) and str(each.type) in ("double", "float")
        if adds and each.value not in used and "monotonic" in each.suffix:
            suffix = f"{ADDS} monotonic, align {each.alignment}"
            builder.add(replace(each, flags=("volatile", each.flags[-1]), suffix=suffix))
            return True
        if not locks:
            return False
        enter(builder)
        builder.add(each)
        if each.value not in retried:
            leave(builder)
        return True

    builder.rewrite(visit)
    for builder.block in [each for each in function.blocks if each.name in retried.values()]:
        leave(builder)
        instructions = builder.block.instructions
        instructions.insert(len(builder.block.phis), instructions.pop())


def mark_atomics(context: Context, module: Module) -> Module:
    """Without a team only the additions, which the threads of the request's caller may share."""
    has_team = bool(team_functions(module))
    signs = ("atomic", "cmpxchg") if has_team else ("atomicrmw fadd", "atomicrmw fsub")
    for name in module.bodies() if context.mode != "batch" else ():
        if any(sign in module.text(name) for sign in signs):
            _mark(Builder(module, module.function(name)), has_team)
    return module


def show_additions(module: Module) -> Module:
    """Once the optimiser is done, which would take such a store at its word."""
    for name in [name for name in module.bodies() if ADDS in module.text(name)]:
        _show_additions(Builder(module, module.function(name)))
    return module


def _show_additions(builder: Builder) -> None:
    def visit(update: Instruction) -> bool:
        if ADDS not in update.suffix:
            return False
        address, term = update.operands
        term = builder.emit("fneg", term.type, term) if update.flags[-1] == "fsub" else term
        store = Instruction("store", VOID, (term, address), flags=("atomic", "volatile"))
        builder.add(replace(store, suffix=update.suffix, metadata=update.metadata))
        return True

    builder.rewrite(visit)


def _addition(numbers: Iterator[int], _: Module, store: Instruction) -> list[Instruction]:
    (term, address), suffix = store.operands, store.suffix.replace(ADDS, "")
    update = Instruction(
        "atomicrmw", term.type, (address, term), f"added.{next(numbers)}", ("fadd",), suffix=suffix
    )
    return [replace(update, metadata=store.metadata)]


def drop_marks(module: Module) -> None:
    """Leaves plain atomic operations, which a further derivative marks again."""
    names = [name for name in module.functions if ADDS in module.text(name)]
    lines.rewrite(module, names, lines.with_suffix(ADDS), partial(_addition, count()))
    for mark in filter(module.__contains__, (_ENTER, _LEAVE)):
        lines.rewrite(module, module.functions, lines.calls_of(f"{mark}("), lambda *_: [])
