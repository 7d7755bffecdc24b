"""Writes an instruction of a derivative again, for several iterations at once.

Floats that differ by lane are vectors. Integers and addresses stay a scalar for each lane, among
which LLVM finds the neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gradalog.emit.arithmetic import add
from gradalog.emit.batch.lanes import Lanes
from gradalog.emit.plan import Plan
from gradalog.emit.runtime import FLAGS
from gradalog.emit.runtime.variants import PURE, offered_by
from gradalog.ir.builder import Builder
from gradalog.ir.code import BINARY, CASTS, Instruction
from gradalog.ir.types import I1, Integer, Type, Vector, mangled
from gradalog.ir.values import Value, poison

_ELEMENTWISE = BINARY | CASTS | {"fneg", "fcmp", "select", "freeze"}
_SCOPES = ("alias.scope", "noalias")


def is_packed(type_: Type) -> bool:
    return str(type_) in ("double", "float", "i1")


@dataclass(frozen=True)
class Wide(Value):
    """A value of `type` in each lane: one vector, or a register for each. Any other `Value` is the
    same in all lanes."""

    registers: tuple[Value, ...]


class Widening:
    def __init__(self, builder: Builder, plan: Plan, width: int) -> None:
        self.builder, self.plan, self.width = builder, plan, width
        self._vectors = Lanes(builder, width)
        self.shuffle = self._vectors.shuffle

    def scalars(self, value: Value) -> Sequence[Value]:
        if not isinstance(value, Wide):
            return [value] * self.width
        if len(value.registers) > 1:
            return value.registers
        return [self.builder.extract(value.registers[0], lane) for lane in range(self.width)]

    def first(self, value: Value) -> Value:
        if not isinstance(value, Wide):
            return value
        first, *others = value.registers
        return first if others else self.builder.extract(first, 0)

    def vector(self, value: Value) -> Value:
        if not isinstance(value, Wide):
            return self._vectors.splat(value)
        if len(value.registers) == 1:
            return value.registers[0]
        whole: Value = poison(Vector(self.width, value.type))
        for lane, scalar in enumerate(value.registers):
            whole = self.builder.insert(whole, scalar, lane)
        return whole

    def in_order(self, value: Value, direction: int) -> Value:
        """With the lanes reversed if the direction is negative."""
        if direction > 0:
            return value
        vector = self.vector(value)
        return Wide(value.type, (self.shuffle(vector, vector, range(self.width)[::-1]),))

    def register_types(self, type_: Type) -> list[Type]:
        return [Vector(self.width, type_)] if is_packed(type_) else [type_] * self.width

    def registers(self, value: Value) -> Sequence[Value]:
        """Those of `register_types`."""
        return [self.vector(value)] if is_packed(value.type) else self.scalars(value)

    def total(self, value: Value) -> Value:
        """The sum over the lanes."""
        vector, nothing = self.vector(value), self.builder.real(-0.0, value.type)
        name = f"llvm.vector.reduce.fadd.{mangled(vector.type)}"
        return self.builder.call(name, value.type, nothing, vector, flags=FLAGS)

    def disagree(self, value: Value) -> Value:
        builder, vector = self.builder, self.vector(value)
        if value.type != I1:
            vector = builder.compare("eq", vector, self.vector(self.first(value)))
        bits = builder.emit("bitcast", Integer(self.width), vector)
        some, not_all = builder.compare("ne", bits, 0), builder.compare("ne", bits, -1)
        return builder.binary("and", some, not_all)

    # Arithmetic and calls

    def run(self, instruction: Instruction) -> Value:
        """Its operands are those of the lanes."""
        own, operands = replace(instruction, name=""), instruction.operands
        if not any(isinstance(each, Wide) for each in operands):
            return self.builder.add(own)
        types = [own.type, *(each.type for each in operands)]
        if own.opcode in _ELEMENTWISE and all(map(is_packed, types)):
            vectors = tuple(map(self.vector, operands))
            own = replace(own, type=Vector(self.width, own.type), operands=vectors)
            return Wide(instruction.type, (self.builder.add(own),))
        if own.callee_name and is_packed(own.type) and (vector := self._vector_call(own)):
            return Wide(own.type, (vector,))
        rows = zip(*map(self.scalars, operands), strict=True)
        return Wide(own.type, tuple(self.builder.add(replace(own, operands=row)) for row in rows))

    def _vector_call(self, call: Instruction) -> Value | None:
        builder, stem = self.builder, (call.callee_name or "").rpartition(".")[0]
        type_, shuffle = Vector(self.width, call.type), self.shuffle
        if self.plan.lanewise.get(stem) == "result":
            vectors = map(self.vector, call.operands)
            flags = tuple(flag for flag in call.flags if flag in (*FLAGS, "fast"))
            return builder.call(f"{stem}.{mangled(type_)}", type_, *vectors, flags=flags)
        fitting = [each for each in offered_by(call) if each.lanes <= self.width]
        if not fitting:
            return None
        variant, given = max(fitting, key=lambda v: v.lanes), [*map(self.vector, call.operands)]
        parts = []
        for start in range(0, self.width, variant.lanes):
            chosen = [shuffle(each, each, range(start, start + variant.lanes)) for each in given]
            parts.append(builder.call(variant.name, chosen[0].type, *chosen, traits=PURE))
        while (count := len(parts)) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(*pair, range(2 * self.width // count)) for pair in pairs]
        return parts[0]

    # Memory in which the lanes' scalars lie side by side

    def _places(self, access: Instruction, address: Value, type_: Type) -> list[Instruction]:
        """A load of each register."""
        builder, size = self.builder, self.builder.layout.size(type_)
        is_vector = is_packed(type_) and not isinstance(address, Wide)
        starts = [address] if is_vector else self.scalars(address)
        return [
            Instruction(
                "load",
                Vector(self.width, type_) if is_vector else type_,
                (builder.offset(start, lane * size, inbounds=True),),
                suffix=f", align {min(access.alignment, 8)}",
                metadata=tuple(each for each in access.metadata if each[0] in _SCOPES),
            )
            for lane, start in enumerate(starts)
        ]

    def load(self, load: Instruction, address: Value) -> Value:
        loads = self._places(load, address, load.type)
        return Wide(load.type, tuple(map(self.builder.add, loads)))

    def store(self, store: Instruction, value: Value, address: Value) -> None:
        loads = self._places(store, address, value.type)
        parts = self.scalars(value) if len(loads) > 1 else [self.vector(value)]
        for load, part in zip(loads, parts, strict=True):
            self.builder.store(part, load.operands[0], load.alignment, load.metadata)

    def add_to(self, load: Instruction, adjoint: Value) -> None:
        """Adds a scalar or a vector to the shadow that the load reads."""
        builder, (place,) = self.builder, load.operands
        old = builder.load(adjoint.type, place, load.alignment, load.metadata)
        builder.store(add(builder, old, adjoint), place, load.alignment, load.metadata)
