"""Stops the program where a derivative is lost out of the rules' sight: in a cache, in a file, or
with a pointer that an inactive function moves."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.context import Context
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I1, I32, I64, VOID
from gradalog.ir.values import NULL, Value, integer


def _files(context: Context, builder: Builder) -> Value:
    return context.statics.table(builder, "files", 3)


def _tests(context: Context) -> list[str]:
    return [test for test, outcomes in context.plan.notes_hit.items() for _ in outcomes]


def _hit(context: Context, builder: Builder, test: str) -> Value:
    """The word that says whether the test has found its key in this call."""
    tests = sorted(_tests(context))
    return builder.offset(context.statics.table(builder, "hits", len(tests)), 8 * tests.index(test))


def open_files(context: Context, builder: Builder, tape: Value) -> None:
    builder.call("gradalog.files.open", VOID, _files(context, builder), tape)


def forget_hits(context: Context, builder: Builder) -> None:
    for test in _tests(context):
        builder.store(integer(0), _hit(context, builder, test))


def check_file(context: Context, builder: Builder, name: str, call: Instruction) -> None:
    for effect, index, handle in context.plan.checks_file[name]:
        files, writes = _files(context, builder), integer(int(effect == "writes"), I32)
        returns = builder.call(f"gradalog.files.{handle}", I32, files, call.operands[index], writes)
        context.stop_if(builder, call, builder.compare("ne", returns, 0), "same_file")


def note_hit(context: Context, builder: Builder, name: str, test: Instruction) -> None:
    """To stand after the test."""
    for unequal in context.plan.notes_hit[name]:
        place = _hit(context, builder, name)
        is_hit = builder.compare("eq" if unequal else "ne", test.value, 0)
        builder.store(builder.select(is_hit, integer(1), builder.load(I64, place)), place)


def check_hit(context: Context, builder: Builder, name: str, instruction: Instruction) -> None:
    for test, outcome in context.plan.takes_kept[name]:
        hit = builder.compare("ne", builder.load(I64, _hit(context, builder, test)), 0)
        if outcome >= 0:
            takes = builder.compare("eq", instruction.operands[0], integer(outcome, I1))
            hit = builder.binary("and", hit, takes)
        context.stop_if(builder, instruction, hit, "remembered_result")


@contextmanager
def pinned_pointers(pointers: Pointers, name: str, call: Instruction) -> Iterator[None]:
    """To stand around the call."""
    builder, pinned = pointers.builder, list[tuple[Value, Value]]()
    for base_name, offset in pointers.plan.pinned_pointer[name]:
        operands = {pointers.names.value(each): each for each in call.operands}
        base = operands.get(base_name) or global_at(base_name)
        is_null = builder.compare("eq", base, NULL)
        place = builder.select(is_null, builder.sink(I64), builder.offset(base, offset))
        pinned.append((place, builder.emit("freeze", I64, builder.load(I64, place, 1))))
    yield
    for place, old in pinned:
        new = builder.emit("freeze", I64, builder.load(I64, place, 1))
        pointers.context.stop_if(builder, call, builder.compare("ne", new, old), "moved_pointer")
