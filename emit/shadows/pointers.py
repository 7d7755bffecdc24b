"""What both sweeps do with a shadow pointer, once they have it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

from gradalog.emit.context import Context
from gradalog.emit.counting import Counting
from gradalog.emit.shadows.memory import ShadowMemory, Side, SparseAddress
from gradalog.emit.shadows.words import expect_high_address, pointer_in, store_beside_seed
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, PTR, Type
from gradalog.ir.values import NULL, Value, integer


class Pointers(ABC):
    def __init__(self, context: Context, counting: Counting, builder: Builder) -> None:
        self.context, self.plan, self.width = context, context.plan, context.width
        self.builder, self.counting, self.names = builder, counting, counting.names

    @abstractmethod
    def value(self, value: Value) -> Value:
        """A value of the original function, at the current place in the derivative."""

    @abstractmethod
    def shadow(self, value: Value, part: int = 0) -> Value:
        """The shadow of the pointer at byte `part` of such a value."""

    def constant_shadow(self, constant: Value, part: int) -> Value:
        builder, statics = self.builder, self.context.statics
        _, name, offset = next(a for a in builder.layout.addresses(constant) if a[0] == part)
        shadows = (statics.shadow(builder, name, lane) for lane in range(self.width.count))
        lanes = [builder.offset(each, offset) for each in shadows]
        return self.width.join(builder, lanes, self.width.shadow_type(self.names.value(constant)))

    def shadow_as(self, type_: Type, value: Value, part: int = 0) -> Value:
        return self.width.fit(self.builder, self.shadow(value, part), type_)

    def address(self, value: Value) -> Value:
        """The shadow of a pointer that is about to be followed or moved."""
        builder, shadow = self.builder, self.shadow(value)
        if self.names.value(value) not in self.plan.null_means_none:
            return shadow
        own = builder.reinterpret(self.value(value), PTR)
        lanes = [
            builder.select(builder.compare("eq", each, NULL), own, each)
            for each in self.width.split(builder, shadow)
        ]
        return self.width.join(builder, lanes, shadow.type)

    def sides(self, address: Value) -> list[Side]:
        """One for each lane, or just one where the lanes are interleaved."""
        builder, name = self.builder, self.names.value(address)
        if 0 not in self.plan.has_shadow[name]:
            return [Side.absent(NULL)] * self.width.count
        shadow = self.address(address)
        lanes = [shadow] if self.width.is_interleaved(name) else self.width.split(builder, shadow)
        if name not in self.plan.checked:
            return [Side(each, integer(1, I1)) for each in lanes]
        return [Side(each, builder.compare("ne", each, self.value(address))) for each in lanes]

    def sparse(self, address: Value) -> SparseAddress | None:
        if self.names.value(address) not in self.plan.sparse_address:
            return None
        return SparseAddress(self.context.statics.sparse_table(self.builder), self.value(address))

    def is_retyping(self, address: Value) -> bool:
        return self.names.value(address) in self.plan.retyping_address

    def keeps_derivatives(self, address: Value) -> bool:
        name = self.names.value(address)
        return 0 in self.plan.has_shadow[name] or name in self.plan.sparse_address

    def memory(self, access: Instruction) -> ShadowMemory:
        """Behind the address of a load or a store."""
        address = access.operands[-1]
        sides, sparse = self.sides(address), self.sparse(address)
        scopes = () if sparse else self.context.scopes.shadow(self.names.value(address))
        return ShadowMemory(self.builder, self.width, sides, access.alignment, scopes, sparse)

    def repeat_on_shadow(self, name: str, instruction: Instruction) -> Value:
        base, *rest = instruction.operands
        if instruction.callee:  # it finds the thread's own variable, as that of a shadow is already
            return self.address(base)
        indices = [self.value(each) for each in rest]
        flags = () if self.width.is_interleaved(name) else instruction.flags
        repeated = replace(instruction, name="", flags=flags, metadata=())

        def move(lane: Value) -> Value:
            return self.builder.add(replace(repeated, operands=(lane, *indices)))

        return self.width.moved(self.builder, name, self.address(base), move)

    def induction_shadow(self, name: str, iteration: Value) -> Value:
        induction = self.counting.induction(name)
        at = partial(
            induction.at, self.builder, step=self.value(induction.step), iteration=iteration
        )
        return self.width.moved(self.builder, name, self.address(induction.start), at)

    def load_shadow(self, name: str, load: Instruction, part: int) -> Value:
        builder, type_ = self.builder, self.width.shadow_type(name, part)
        holders = self.width.split(builder, self.address(load.operands[0]))
        lanes = [
            builder.load(PTR, builder.offset(holder, part), alignment_at(load, part))
            for holder in (holders[:1] if type_ == PTR else holders)
        ]
        if (part, 0) in self.plan.expects_high_address[name]:
            for pointer, side in zip(lanes, self.sides(load.operands[0]), strict=False):
                expect_high_address(self.context, builder, load, pointer, side)
        if (name, part) in self.plan.sorted_load:
            lanes = [pointer_in(builder, lane) for lane in lanes]
        return self.width.join(builder, lanes, type_)

    def store_sorted(self, name: str, store: Instruction, part: int) -> None:
        """The shadow pointer at byte `part` of what is stored, where a seed may stand."""
        builder, (value, address) = self.builder, store.operands
        lanes = self.width.split(builder, self.shadow(value, part))
        for side, pointer in zip(self.sides(address), lanes, strict=True):
            place = Side(builder.offset(side.shadow, part), side.present)
            if (part, 0) in self.plan.expects_high_address[name]:
                expect_high_address(self.context, builder, store, pointer, place)
            store_beside_seed(self.context, builder, store, pointer, place)


def alignment_at(access: Instruction, offset: int) -> int:
    return min(access.alignment, offset & -offset or 8, 8)
