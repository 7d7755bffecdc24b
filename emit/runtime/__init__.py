"""Calls into the runtime, and its bodies. They stay calls until no request is left, so that a
further derivative sees what they mean and not how they work.

The file `x.c` defines the functions `gradalog.x.*`, and tape.c also those that all of them use."""

from collections.abc import Sequence
from functools import partial, reduce
from pathlib import Path

from gradalog.extract.frontends.c_sources import portable_ir
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import I1, I8, I64, PTR, VOID, Array, Struct, Type
from gradalog.ir.values import Global, Value, affixed, integer, zero

FLAGS = ("reassoc", "nsz", "contract")
"""Derivatives may be reassociated and contracted, but may well be infinite or NaN."""

HAS_DERIVATIVE, FOUND_DERIVATIVE = "gradalog.has_derivative", "gradalog.found_derivative"
_ANSWERS = {HAS_DERIVATIVE: 0, "gradalog.gets_adjoints": 0, FOUND_DERIVATIVE: 1}
"""To what a body may ask about derivatives, once no request is left."""

TAKING_ROOM = ("gradalog.tape.allocate", "gradalog.tape.take_once")
"""They take a tape, and then a size."""

_STACK_TAPE_BYTES, _TAPE_FIELD_BYTES = 2048, 48
_STRONG_ZEROS: dict[str, list[list[int]]] = {
    "gradalog.scale": [[], [0]],
    "gradalog.product": [[1], [0]],
    "gradalog.triple_product": [[0, 1, 2]] * 3,
}
"""For each factor of such a product, the factors that clear it when they are zero."""
_UNLESS_LOST = "gradalog.unless_lost"


def open_tape(builder: Builder) -> Value:
    """One that starts on the stack, so that a small derivative touches neither heap nor pool.
    Closing and releasing it come to the same."""
    tape = builder.variable(Array(_STACK_TAPE_BYTES, I8), "tape", alignment=16)
    builder.call("gradalog.tape.open", VOID, tape, integer(_STACK_TAPE_BYTES))
    return tape


def create_tape(builder: Builder) -> Value:
    """On the heap. LLVM makes no copies of a convergent call, so a further request finds this one
    and its release as a pair."""
    return builder.call("gradalog.tape.create", PTR, traits="convergent")


def release_tape(builder: Builder, tape: Value) -> None:
    builder.call("gradalog.tape.release", VOID, tape, traits="convergent")


def allocate(builder: Builder, tape: Value, size: Value, alignment: Value | None = None) -> Value:
    wanted = builder.convert(alignment or integer(8), I64, signed=False)
    return builder.call("gradalog.tape.allocate", PTR, tape, size, wanted)


def stop_if(builder: Builder, condition: Value, message: str) -> None:
    builder.call("gradalog.stop_if", VOID, condition, builder.string(f"gradalog: {message}\n"))


class Mark:
    """A state of a tape, to go back to."""

    def __init__(self, builder: Builder, is_nested: bool = False) -> None:
        """A further derivative must not see a tape's fields, so for that a call copies them."""
        self._builder, self._is_nested = builder, is_nested
        held = PTR if is_nested else Array(_TAPE_FIELD_BYTES, I8)
        self._slot = builder.variable(held, "mark", alignment=8)

    def set(self, tape: Value) -> None:
        if self._is_nested:
            self._builder.store(self._builder.call("gradalog.tape.mark", PTR, tape), self._slot)
        else:
            self._builder.copy_bytes(self._slot, tape, integer(_TAPE_FIELD_BYTES))

    def rewind(self, tape: Value) -> None:
        fields = self._builder.load(PTR, self._slot) if self._is_nested else self._slot
        self._builder.call("gradalog.tape.rewind", VOID, tape, fields)


def define_deep_call(
    module: Module, name: str, callee: str, result: Type, types: Sequence[Type], attributes: str
) -> None:
    """Defines `name` as a call of `callee` that goes to a second stack if the first runs low."""
    record = Struct((result, Struct(tuple(types))))
    arguments_at = module.layout.member(record, [1])[0]
    moved, moving = (module.fresh_name(affixed(name, each)) for each in (".moved", ".moving"))

    builder, (place,) = Builder.define(module, moved, VOID, [PTR], attributes)
    arguments = builder.unpack(builder.load(record.fields[1], builder.offset(place, arguments_at)))
    builder.store(builder.call(callee, result, *arguments), place)
    builder.ret()

    builder, given = Builder.define(module, moving, result, types, f"cold noinline {attributes}")
    place = builder.variable(record, "record")
    builder.store(builder.pack(given), builder.offset(place, arguments_at))
    builder.call("gradalog.deep.run", VOID, Global(PTR, moved), place)
    builder.ret(builder.load(result, place))

    builder, given = Builder.define(module, name, result, types, attributes)
    near, far = builder.new_block("near"), builder.new_block("far")
    builder.branch(builder.call("gradalog.deep.is_near", I1), near.name, far.name)
    for builder.block, target in ((near, moving), (far, callee)):
        builder.ret(builder.call(target, result, *given))


def _multiplied(builder: Builder, factors: Sequence[Value]) -> Value:
    flags = FLAGS if len(factors) == 2 else ()  # three must be multiplied from the left
    return reduce(lambda left, right: builder.binary("fmul", left, right, *flags), factors)


def _define_product(module: Module, name: str, clearers: list[list[int]]) -> None:
    """A factor is cleared, and not the product: zero times infinity would raise an exception.
    The choice stays a select: behind a branch, a cosine is parted from its sine, and one call of
    `sincos` becomes two."""
    type_, hint = module.header(name).result, (("unpredictable", "!{}"),)
    builder, factors = Builder.define(module, name, type_, [type_] * len(clearers), "alwaysinline")
    vanish = [builder.compare("oeq", each, zero(type_)) for each in factors]
    for index, others in enumerate(clearers):
        if others:
            cleared = reduce(partial(builder.binary, "or"), (vanish[each] for each in others))
            operands = cleared, zero(type_), factors[index]
            factors[index] = builder.add(Instruction("select", type_, operands, metadata=hint))
    builder.ret(_multiplied(builder, factors))


def _define_unless_lost(module: Module, name: str) -> None:
    type_ = module.header(name).result
    builder, (derivative, slope) = Builder.define(module, name, type_, [type_] * 2, "alwaysinline")
    flat = builder.compare("oeq", slope, zero(type_))
    lost = builder.binary("and", flat, builder.is_not_finite(derivative))
    builder.ret(builder.select(lost, zero(type_), derivative))


def unguarded(builder: Builder, instruction: Instruction) -> Value | None:
    """Plain arithmetic for a call of a product with a guard, or None for anything else. It is not
    finite where the guard would have acted."""
    stem, factors = (instruction.callee_name or "").rpartition(".")[0], instruction.operands
    if stem == _UNLESS_LOST:
        return builder.binary("fmul", factors[0], builder.real(1, instruction.type))
    return _multiplied(builder, factors) if stem in _STRONG_ZEROS else None


def define_products(module: Module) -> None:
    """The library's bodies, which are linked later, may call them too."""
    for name in [name for name in module.functions if not module.has_body(name)]:
        if name in _ANSWERS:
            types = module.header(name).signature.parameters
            builder, _ = Builder.define(module, name, I1, types, "alwaysinline")
            builder.ret(integer(_ANSWERS[name], I1))
        elif clearers := _STRONG_ZEROS.get(name.rpartition(".")[0]):
            _define_product(module, name, clearers)
        elif name.startswith(f"{_UNLESS_LOST}."):
            _define_unless_lost(module, name)
        else:
            continue
        module.function(name).prefix = ("linkonce_odr", "hidden")


def sources(module: Module) -> list[str]:
    """The rest of the runtime, as modules to link with in this order."""
    stems = {name.split(".")[1] for name in module.functions if name.startswith("gradalog.")}
    called_by_others = [*sorted(stems & {"checkpoints"}), "tape"]
    order = *sorted(stems - {*called_by_others}), *called_by_others
    files = (Path(__file__).with_name(f"{stem}.c") for stem in order)
    return [portable_ir(file, is_runtime=True) for file in files if file.exists()]
