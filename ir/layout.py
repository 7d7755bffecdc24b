"""Sizes, alignments and byte offsets under a module's data layout, and the scalars of values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gradalog.ir.code import Instruction, IRError
from gradalog.ir.parser import parse_type
from gradalog.ir.types import Array, Float, Integer, Named, Pointer, Struct, Type, Vector
from gradalog.ir.values import Expression, Global, Value, elements_of, integer_of

POINTER_BYTES = 8
MOST_NESTING, MOST_SCALARS = 256, 65_536
_KEEP_ADDRESS = ("getelementptr", "add", "ptrtoint", "inttoptr", "bitcast", "addrspacecast")


def within_limits(depth: int, scalars: int) -> None:
    """Of a type whose scalars are about to be listed one by one."""
    if depth > MOST_NESTING:
        raise IRError(f"a type is nested more than {MOST_NESTING} deep; flatten it")
    if scalars > MOST_SCALARS:
        raise IRError(f"a type has more than {MOST_SCALARS:,} separate scalars; use arrays")


@dataclass(frozen=True, slots=True)
class Leaf:
    """A scalar inside a type: `path` leads to it through structs, arrays and vectors."""

    offset: int
    type: Type
    path: tuple[int, ...]


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class Layout:
    """For little-endian targets with 64-bit pointers; `supported` says whether this is one."""

    def __init__(self, description: str, named: Mapping[str, str]) -> None:
        self._named = named
        self._alignments = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 4}
        self._leaves: dict[Type, list[Leaf]] = {}
        self._extents: dict[Type, tuple[int, int]] = {}
        self.supported = True
        for name, *numbers in (entry.split(":") for entry in description.split("-")):
            if name == "E" or (name in ("p", "p0") and numbers[0] != "64"):
                self.supported = False
            elif name[:1] in ("i", "f", "v") and numbers:
                self._alignments[name] = int(numbers[0]) // 8

    def resolve(self, type_: Type) -> Type:
        if not isinstance(type_, Named):
            return type_
        text = self._named[type_.name]
        return Struct(()) if text == "opaque" else parse_type(text)

    def size(self, type_: Type) -> int:
        """The distance between neighbours in an array."""
        return round_up(*self._extent(type_))

    def stored_size(self, type_: Type) -> int:
        """The bytes that a store writes."""
        return self._extent(type_)[0]

    def alignment(self, type_: Type) -> int:
        return self._extent(type_)[1]

    def _extent(self, type_: Type) -> tuple[int, int]:
        if type_ not in self._extents:
            self._extents[type_] = self._measure(self.resolve(type_))
        return self._extents[type_]

    def _measure(self, type_: Type) -> tuple[int, int]:
        match type_:
            case Pointer():
                return POINTER_BYTES, POINTER_BYTES
            case Integer(bits):
                known = sorted((int(n[1:]), a) for n, a in self._alignments.items() if n[0] == "i")
                return (bits + 7) // 8, next((a for n, a in known if n >= bits), known[-1][1])
            case Float():
                return self._naturally_aligned("f", type_.bits)
            case Vector(count, element):
                bits = element.bits if isinstance(element, Integer | Float) else 8 * POINTER_BYTES
                return self._naturally_aligned("v", count * bits)
            case Array(count, element):
                return count * self.size(element), self.alignment(element)
            case Struct(fields, packed) if fields:
                alignment = 1 if packed else max(map(self.alignment, fields))
                end = self.members(type_)[-1][0] + self.size(fields[-1])
                return round_up(end, alignment), alignment
        return 0, 1

    def _naturally_aligned(self, letter: str, bits: int) -> tuple[int, int]:
        size = (bits + 7) // 8
        return size, self._alignments.get(f"{letter}{bits}", 1 << (size - 1).bit_length())

    def members(self, type_: Type) -> list[tuple[int, Type]]:
        """The offset and type of each direct member; none for a scalar or a vector of bits."""
        match self.resolve(type_):
            case Struct(fields, packed):
                members, offset = [], 0
                for field in fields:
                    offset = offset if packed else round_up(offset, self.alignment(field))
                    members.append((offset, field))
                    offset += self.size(field)
                return members
            case Vector(_, Integer(bits)) if bits % 8:
                return []
            case Vector(count, element):
                return [(i * self.stored_size(element), element) for i in range(count)]
            case Array(count, element):
                return [(i * self.size(element), element) for i in range(count)]
        return []

    def member(self, type_: Type, path: Sequence[int]) -> tuple[int, Type]:
        total = 0
        for index in path:
            offset, type_ = self.members(type_)[index]
            total += offset
        return total, type_

    def leaves(self, type_: Type, depth: int = 0) -> list[Leaf]:
        if type_ not in self._leaves:
            is_scalar = isinstance(type_, Integer | Float | Pointer)
            found = [Leaf(0, type_, ())] if is_scalar else []
            within_limits(depth, getattr(type_, "count", 0))
            for index, (offset, member) in enumerate(self.members(type_)):
                inner = self.leaves(member, depth + 1)
                within_limits(depth, len(found) + len(inner))
                found += (Leaf(offset + x.offset, x.type, (index, *x.path)) for x in inner)
            self._leaves[type_] = found
        return self._leaves[type_]

    def leaf_at(self, type_: Type, offset: int) -> Leaf:
        return next(leaf for leaf in reversed(self.leaves(type_)) if leaf.offset <= offset)

    def displacement(self, element: Type, indices: Sequence[Value]) -> tuple[int, list[int]]:
        """A GEP's constant bytes, and the bytes per unit of each index that is not constant."""
        constant, strides = 0, []
        current: Type = Array(0, element)
        for index in indices:
            number, current = integer_of(index), self.resolve(current)
            if isinstance(current, Array | Vector):
                current = current.element
                if number is None:
                    strides.append(self.size(current))
                else:
                    constant += number * self.size(current)
            else:
                offset, current = self.members(current)[number or 0]
                constant += offset
        return constant, strides

    def addresses(self, constant: Value) -> Iterator[tuple[int, str, int]]:
        """Each address in a constant: where it stands, its global, and the offset into that."""
        match constant:
            case Global(_, name):
                yield 0, name, 0
            case Expression(_, opcode, _, (base, *rest), detail) if opcode in _KEEP_ADDRESS:
                shift = (integer_of(rest[0]) or 0) if opcode == "add" else 0
                if opcode == "getelementptr" and detail:
                    shift = self.displacement(detail, rest)[0]
                yield from ((at, name, to + shift) for at, name, to in self.addresses(base))
            case _ if "@" in constant.text:
                pairs = zip(self.members(constant.type), elements_of(constant) or (), strict=False)
                for (offset, _), member in pairs:
                    yield from ((offset + at, name, to) for at, name, to in self.addresses(member))


@dataclass(frozen=True)
class Lane:
    inputs: list[tuple[Value, Leaf]]
    outputs: list[Leaf]


def lanes(instruction: Instruction, layout: Layout) -> list[Lane]:
    """Operators and intrinsics have a lane per element. Other calls have one, of all scalars."""
    inputs = [(v, leaf) for v in instruction.operands for leaf in layout.leaves(v.type)]
    outputs = layout.leaves(instruction.type)
    shape = instruction.type
    shape = shape.fields[0] if isinstance(shape, Struct) and shape.fields else shape
    is_built_in = (instruction.callee_name or "").startswith(("llvm.", "gradalog."))
    elementwise = instruction.callee is None or is_built_in
    if not (elementwise and isinstance(shape, Vector)):
        return [Lane(inputs, outputs)]
    return [
        Lane(
            [(value, leaf) for value, leaf in inputs if leaf.path in ((), (lane,))],
            [leaf for leaf in outputs if leaf.path[-1] == lane],
        )
        for lane in range(shape.count)
    ]
