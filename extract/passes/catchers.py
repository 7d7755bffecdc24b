"""Small functions that meet the unwinder, so that differentiated code need not. They are never
analysed: to the rules, a call of a catcher is a call of the function inside it."""

from dataclasses import replace

from gradalog.extract.rule_set import CATCHER
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.types import I1, I32, PTR, VOID, Type
from gradalog.ir.unwinding import Pad, catching_all, caught_types, tells_types_apart
from gradalog.ir.values import Global, Value, integer, symbol, zero

_RAISE, _KEEP, _TAKE = (f"gradalog.exception.{verb}" for verb in ("raise", "keep", "take"))
_OWN_MEMORY = "nounwind willreturn memory(inaccessiblemem: readwrite)"


def raise_again(builder: Builder, exception: Value) -> None:
    builder.call(_RAISE, VOID, exception)
    builder.emit("unreachable", VOID)


def stop(builder: Builder, at: Instruction) -> None:
    """On the way of an exception that the derivative does not follow."""
    place = builder.module.metadata.place(at.attached(PLACE) or at.attached("dbg"))
    message = (
        f"gradalog: {place or symbol(builder.function.name)}: an exception was thrown and caught "
        "inside a differentiated function, which has no derivative on that path\n"
    )
    builder.call("gradalog.stop_if", VOID, integer(1, I1), builder.string(message))
    builder.emit("unreachable", VOID)


def stop_unwinding(builder: Builder, pad: Pad) -> None:
    builder.block, pad.block.instructions = pad.block, []
    builder.add(catching_all(""))
    stop(builder, pad.landing)


def _type_id(builder: Builder, type_info: Value) -> Value:
    """What a landing pad of this function gives for an exception of the type."""
    return builder.call("llvm.eh.typeid.for.p0", I32, type_info)


class Catchers:
    def __init__(self, module: Module, personality: str) -> None:
        self._module, self._personality = module, personality
        self._known: dict[object, str] = {}

    def _define(self, key: object, result: Type, inner: Instruction, clauses: str) -> Builder:
        """A function that returns what the call does. It is left open after its landing pad."""
        name = self._known[key] = self._module.fresh_name(CATCHER)
        types = [operand.type for operand in inner.operands]
        suffix = f"nounwind {self._personality}"
        builder, given = Builder.define(self._module, name, result, types, suffix)
        returned, landed = builder.new_block("returned"), builder.new_block("landed")
        labels = returned.name, landed.name
        value = builder.add(replace(inner, opcode="invoke", operands=tuple(given), labels=labels))
        builder.block = returned
        builder.ret(value if value.type == result else zero(result))
        builder.block = landed
        builder.add(catching_all(clauses))
        return builder

    def _call(self, builder: Builder, key: object, like: Instruction) -> Value:
        callee = Global(PTR, self._known[key])
        new = Instruction("call", like.type, like.operands, callee=callee, suffix="nounwind")
        return builder.add(replace(new, metadata=like.metadata))

    def call(self, builder: Builder, call: Instruction) -> tuple[Value, Value | None]:
        """Makes the call through a catcher. Gives the exception or null, and the result."""
        key = call.callee, call.attributes, *(operand.type for operand in call.operands)
        if key not in self._known:
            inner = self._define(key, call.type, replace(call, name="", metadata=()), "")
            exception = inner.extract(inner.block.instructions[0].value, 0)
            inner.call(_KEEP, VOID, exception, traits=_OWN_MEMORY)
            inner.ret(zero(call.type) if call.type != VOID else None)
        result = self._call(builder, key, call)
        return builder.call(_TAKE, PTR, traits=_OWN_MEMORY), result if call.type != VOID else None

    def landed(self, builder: Builder, pad: Pad, exception: Value, place: str | None) -> Value:
        """What the landing pad would give. The exception is raised once more, in a catcher with
        the same clauses, which gives the number of the one that fits."""
        clauses = pad.landing.suffix
        selector: Value = integer(0, I32)
        if tells_types_apart(pad.landing):
            types = caught_types(pad.landing)
            builder.declare(_RAISE, VOID, [PTR])
            raising = Instruction("call", VOID, (exception,), callee=Global(PTR, _RAISE))
            if clauses not in self._known:
                inner = self._define(clauses, I32, raising, clauses)
                found = inner.extract(inner.block.instructions[0].value, 1)
                number = inner.call("llvm.smin.i32", I32, found, selector)  # a filter's is negative
                for index, type_info in enumerate(types, 1):
                    fits = inner.compare("eq", found, _type_id(inner, type_info))
                    number = inner.select(fits, integer(index, I32), number)
                inner.ret(number)
            located = ((PLACE, place),) if place else ()
            selector = number = self._call(
                builder, clauses, replace(raising, type=I32, metadata=located)
            )
            for index, type_info in enumerate(types, 1):
                fits = builder.compare("eq", number, index)
                selector = builder.select(fits, _type_id(builder, type_info), selector)
        return builder.pack([exception, selector])
