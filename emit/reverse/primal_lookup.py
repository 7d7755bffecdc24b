"""Gets a value of the forward sweep for the reverse sweep, from where the rules say it is."""

from dataclasses import replace

from gradalog.emit.context import Context
from gradalog.emit.counting import Counting
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.types import PTR
from gradalog.ir.values import Local, Value


class PrimalLookup(Pointers):
    def __init__(self, context: Context, frames: Frames, counting: Counting) -> None:
        super().__init__(context, counting, frames.builder)
        self.frames = frames
        self.given: dict[tuple[str, int | None], Value] = {}
        """Parameters, under the part None, and their shadows."""
        self._known: dict[tuple[str, int | None], Value] = {}

    def forget(self) -> None:
        """What was got so far may not be defined in the block that is written next."""
        self._known = dict(self.given)

    def value(self, value: Value) -> Value:
        if not isinstance(value, Local):
            return value
        name = self.names.value(value)
        if (name, None) not in self._known:
            self._known[name, None] = self._value(name)
        return self._known[name, None]

    def _iteration(self, phi: str) -> Value:
        return self.frames.get("iteration", self.plan.located[phi].block)

    def _value(self, name: str) -> Value:
        if self.frames.has("value", name):
            return self.frames.fetch("value", name)
        instruction = self.counting.instructions[name]
        if name in self.plan.reread:
            address, scopes = self.value(instruction.operands[0]), self.context.scopes.primal()
            return self.builder.load(instruction.type, address, instruction.alignment, scopes)
        assert name in self.plan.recomputed, f"no source for {name}"
        if instruction.opcode == "phi":
            induction = self.counting.induction(name)
            start, step = self.value(induction.start), self.value(induction.step)
            return induction.at(self.builder, start, step, self._iteration(name))
        return self.builder.add(replace(instruction.mapped(self.value), name="", metadata=()))

    def shadow(self, value: Value, part: int = 0) -> Value:
        name = self.names.value(value)
        if part not in self.plan.has_shadow[name]:
            return self.builder.piece(self.value(value), part, PTR)
        if not isinstance(value, Local):
            return self.constant_shadow(value, part)
        if (name, part) not in self._known:
            self._known[name, part] = self._shadow(name, part)
        return self._known[name, part]

    def _shadow(self, name: str, part: int) -> Value:
        if self.frames.has("shadow", name, part):
            return self.frames.fetch("shadow", name, part)
        instruction = self.counting.instructions[name]
        if instruction.opcode == "phi":
            return self.induction_shadow(name, self._iteration(name))
        if instruction.opcode == "load":
            return self.load_shadow(name, instruction, part)
        if name in self.plan.shadow_repeats:
            return self.repeat_on_shadow(name, instruction)
        source, source_part = self.plan.shadow_passes[name, part]
        type_ = self.width.shadow_type(name, part)
        return self.shadow_as(type_, self.counting.operand(instruction, source), source_part)
