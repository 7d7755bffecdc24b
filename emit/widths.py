"""The shapes of derivatives in vector mode. At width 1, each is the plain scalar.

A float's derivative is a vector. A pointer's shadow is an array of pointers, or one pointer where
the lanes are interleaved.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gradalog.emit.plan import Plan
from gradalog.ir.builder import Builder
from gradalog.ir.types import I32, I64, PTR, Array, Type, Vector
from gradalog.ir.values import Value, elements_of, poison, zero


@dataclass(frozen=True)
class Width:
    count: int
    plan: Plan

    def of(self, type_: Type) -> Type:
        """The type of the derivative of a scalar."""
        return type_ if self.count == 1 else Vector(self.count, type_)

    def is_interleaved(self, name: str, part: int = 0) -> bool:
        return self.count > 1 and (name, part) in self.plan.interleaved_pointer

    def shadow_type(self, name: str, part: int = 0) -> Type:
        return PTR if self.count == 1 or self.is_interleaved(name, part) else Array(self.count, PTR)

    def split(self, builder: Builder, whole: Value) -> list[Value]:
        """One value for each lane."""
        if self.count == 1 or whole.type == PTR:
            return [whole] * self.count
        if known := elements_of(whole):
            return list(known)
        return [builder.extract(whole, lane) for lane in range(self.count)]

    def join(self, builder: Builder, lanes: Sequence[Value], type_: Type | None = None) -> Value:
        """As a derivative, or as a shadow of this type."""
        type_ = type_ or self.of(lanes[0].type)
        if type_ == lanes[0].type:
            return lanes[0]
        whole: Value = poison(type_)
        for lane, value in enumerate(lanes):
            whole = builder.insert(whole, value, lane)
        return whole

    def splat(self, builder: Builder, scalar: Value) -> Value:
        if self.count == 1:
            return scalar
        empty = poison(self.of(scalar.type))
        first = builder.insert(empty, scalar, 0)
        return builder.emit("shufflevector", first.type, first, empty, zero(self.of(I32)))

    def fit(self, builder: Builder, shadow: Value, type_: Type) -> Value:
        """A pointer that stands in as its own shadow does so in every lane."""
        if shadow.type == type_:
            return shadow
        return self.join(builder, self.split(builder, shadow), type_)

    def moved(
        self, builder: Builder, name: str, shadow: Value, move: Callable[[Value], Value]
    ) -> Value:
        """The shadow of the pointer `name`, which `move` makes from one that has this shadow."""
        if not self.is_interleaved(name):
            moved = [move(each) for each in self.split(builder, shadow)]
            return self.join(builder, moved, self.shadow_type(name))
        start, end = (builder.reinterpret(each, I64) for each in (shadow, move(shadow)))
        distance = builder.binary("mul", builder.binary("sub", end, start), self.count)
        return builder.offset(shadow, distance)
