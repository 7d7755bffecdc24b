"""Calls into the runtime, and its bodies. They stay calls until no request is left, so that a
further derivative sees what they mean and not how they work."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from pathlib import Path

from gradalog.emit.formulas import PURE
from gradalog.extract.frontends.c_sources import portable_ir
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import DOUBLE, I1, I8, I64, PTR, VOID, Array, mangled
from gradalog.ir.values import NULL, Global, Value, integer, zero

FLAGS = ("reassoc", "nsz", "contract")
"""Derivatives may be reassociated and contracted, but may well be infinite or NaN."""

_STACK_TAPE_BYTES, _TAPE_FIELD_BYTES = 2048, 48
_ASKED, _FOUND = "gradalog.has_derivative", "gradalog.found_derivative"
_PARTS = {
    "journal.c": ["journal.note"],
    "deep.c": ["deep.run"],
    "kept.c": ["kept.make"],
    "digest.c": ["digest"],
    "lanes.c": ["lanes.allocate", "lanes.free"],
    "checkpoints.c": ["checkpoints.create"],
    "files.c": ["files.open"],
    "overlap.c": ["overlap.open"],
    "sparse.c": ["sparse.open"],
    "thread_blocks.c": ["thread.block"],
}
"""Each file of the runtime, with the functions that call for it."""
_GUARDED = {"derivative": "gradalog.scale", "either": "gradalog.product"}
_TRIPLE = "gradalog.triple_product"


def multiply(builder: Builder, derivative: Value, partial: Value, guard: str | None) -> Value:
    if guard is None:
        return builder.binary("fmul", derivative, partial, *FLAGS)
    if guard == "partial":
        return multiply(builder, partial, derivative, "derivative")
    type_ = derivative.type
    name = f"{_GUARDED[guard]}.{mangled(type_)}"
    builder.declare(name, type_, [type_, type_], f"{PURE} speculatable")
    return builder.call(name, type_, derivative, partial)


def multiply_in_turn(builder: Builder, *factors: Value) -> Value:
    """Three factors, from the left. The product is zero when any of them is."""
    type_ = factors[0].type
    name = f"{_TRIPLE}.{mangled(type_)}"
    builder.declare(name, type_, [type_] * 3, f"{PURE} speculatable")
    return builder.call(name, type_, *factors)


def create_tape(builder: Builder) -> Value:
    return builder.call("gradalog.tape.create", PTR)


def release_tape(builder: Builder, tape: Value) -> None:
    builder.call("gradalog.tape.release", VOID, tape)


def open_tape(builder: Builder) -> Value:
    """One that starts on the stack, so that a small derivative touches neither heap nor pool."""
    tape = builder.variable(Array(_STACK_TAPE_BYTES, I8), "tape", alignment=16)
    builder.call("gradalog.tape.open", VOID, tape, integer(_STACK_TAPE_BYTES))
    return tape


def close_tape(builder: Builder, tape: Value) -> None:
    builder.call("gradalog.tape.close", VOID, tape)


def new_mark(builder: Builder) -> Value:
    return builder.variable(Array(_TAPE_FIELD_BYTES, I8), "mark", alignment=8)


def set_mark(builder: Builder, tape: Value, mark: Value) -> None:
    builder.copy_bytes(mark, tape, integer(_TAPE_FIELD_BYTES))


def rewind(builder: Builder, tape: Value, mark: Value) -> None:
    builder.call("gradalog.tape.rewind", VOID, tape, mark)


def allocate_once(builder: Builder, tape: Value, size: Value, block: Value) -> Value:
    """Gives `block`, unless that is null."""
    return builder.call("gradalog.tape.take_once", PTR, tape, size, block)


def allocate(builder: Builder, tape: Value, size: Value, alignment: Value | None = None) -> Value:
    wanted = builder.convert(alignment or integer(8), I64, signed=False)
    return builder.call("gradalog.tape.allocate", PTR, tape, size, wanted)


def defer(builder: Builder, block: Value, tape: Value, action: Value, detail: Value) -> None:
    """Has `action(block, detail)` called when the tape is released, unless `block` is null."""
    builder.call("gradalog.defer", VOID, block, tape, action, detail)


def note(builder: Builder, journal: Sequence[Value], place: Value, size: Value) -> None:
    """Keeps the bytes at `place`. A journal is a tape, and where its last note is kept."""
    builder.call("gradalog.journal.note", VOID, *journal, place, size)


def take_back(builder: Builder, journal: Sequence[Value]) -> None:
    builder.call("gradalog.journal.take_back", VOID, journal[1])


def allocate_lanes(builder: Builder, size: Value) -> Value:
    """Room for an interleaved shadow."""
    return builder.call("gradalog.lanes.allocate", PTR, size)


def freeing_of_lanes(builder: Builder) -> Instruction:
    """The call that frees such room, less its argument."""
    builder.declare("gradalog.lanes.free", VOID, [PTR])
    return Instruction("call", VOID, (NULL,), callee=Global(PTR, "gradalog.lanes.free"))


def stop_if(builder: Builder, condition: Value, message: str) -> None:
    builder.call("gradalog.stop_if", VOID, condition, builder.string(f"gradalog: {message}\n"))


def _cleared(builder: Builder, factor: Value, condition: Value) -> Value:
    """Zero if the condition holds. It stays a select: behind a branch, a cosine is parted from its
    sine, and one call of `sincos` becomes two."""
    operands, hint = (condition, zero(factor.type), factor), (("unpredictable", "!{}"),)
    return builder.add(Instruction("select", factor.type, operands, metadata=hint))


def _define_triple_product(module: Module, name: str) -> None:
    type_ = module.header(name).result
    builder, factors = Builder.define(module, name, type_, [type_] * 3, "alwaysinline")
    zeros = (builder.compare("oeq", each, zero(type_)) for each in factors)
    vanishes = reduce(partial(builder.binary, "or"), zeros)
    cleared = (_cleared(builder, each, vanishes) for each in factors)
    builder.ret(reduce(partial(builder.binary, "fmul"), cleared))


def define_products(module: Module) -> None:
    for name, answer in (_ASKED, 0), (_FOUND, 1):
        if name in module and not module.has_body(name):
            Builder.define(module, name, I1, [DOUBLE], "alwaysinline")[0].ret(integer(answer, I1))
    for name in list(module.functions):
        stem = name.rpartition(".")[0]
        if stem == _TRIPLE and not module.has_body(name):
            _define_triple_product(module, name)
        if stem not in _GUARDED.values() or module.has_body(name):
            continue
        type_ = module.header(name).result
        builder, (left, right) = Builder.define(module, name, type_, [type_] * 2, "alwaysinline")
        # A factor is cleared, and not the product: zero times infinity would raise an exception.
        nothing = zero(type_)
        second = _cleared(builder, right, builder.compare("oeq", left, nothing))
        if stem == _GUARDED["either"]:
            left = _cleared(builder, left, builder.compare("oeq", right, nothing))
        builder.ret(builder.binary("fmul", left, second, *FLAGS))


def sources(module: Module) -> list[str]:
    """The rest of the runtime, as modules to link with in this order."""
    names = [
        file for file, calls in _PARTS.items() if any(f"gradalog.{c}" in module for c in calls)
    ]
    return [portable_ir(Path(__file__).with_name(n), is_runtime=True) for n in (*names, "tape.c")]
