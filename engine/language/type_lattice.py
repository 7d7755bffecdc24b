"""The declared types and their subtype order, as Soufflé defines it."""

from collections.abc import Iterable

from gradalog.engine.language.errors import Location, Problems, suggest
from gradalog.engine.language.syntax import TypeDeclaration

PRIMITIVES = ("symbol", "number")


class TypeLattice:
    """A type that is faulty is reported once, and is unknown from then on."""

    def __init__(self, declarations: Iterable[TypeDeclaration], problems: Problems) -> None:
        self._problems = problems
        self._declared: dict[str, TypeDeclaration] = {}
        for declared in declarations:
            if declared.name in (*PRIMITIVES, "float", "unsigned"):
                problems.add(declared.location, f"type `{declared.name}` is built in; rename this")
            elif (first := self._declared.setdefault(declared.name, declared)) is not declared:
                message = f"type `{first.name}` is already declared at {first.location}; remove one"
                problems.add(declared.location, message)
        self._primitive: dict[str, str | None] = {name: name for name in PRIMITIVES}
        for name in self._declared:
            self._resolve(name, ())
        known = [name for name, primitive in self._primitive.items() if primitive]
        self._subtypes = {
            upper: frozenset(lower for lower in known if self._is_subtype(lower, upper))
            for upper in known
        }

    def primitive(self, name: str) -> str | None:
        """`symbol` or `number`, or None for an unknown type."""
        return self._primitive.get(name)

    def subtypes(self, name: str) -> frozenset[str]:
        """The types that fit where the known type `name` is asked for, itself included."""
        return self._subtypes[name]

    def widest(self, types: frozenset[str]) -> str:
        """A name for a set of types, for messages."""
        return min(types, key=lambda t: (-len(self._subtypes[t]), t not in PRIMITIVES, t))

    def require(self, name: str, location: Location) -> None:
        if name in ("float", "unsigned"):
            self._problems.add(location, f"type `{name}` is unsupported; use `number` or `symbol`")
        elif name not in self._declared and name not in PRIMITIVES:
            remedy = suggest(name, (*self._declared, *PRIMITIVES), "declare it with `.type`")
            self._problems.add(location, f"unknown type `{name}`; {remedy}")

    def _resolve(self, name: str, path: tuple[str, ...]) -> str | None:
        if name in self._primitive or name not in self._declared:
            return self._primitive.get(name)
        declared = self._declared[name]
        at = declared.location
        if name in path:
            self._problems.add(at, f"type `{name}` is defined by itself; base it on another type")
            return None
        for part in declared.parts:
            self.require(part, at)
        found = {self._resolve(part, (*path, name)) for part in declared.parts}
        if found >= set(PRIMITIVES):
            self._problems.add(at, f"union `{name}` mixes symbols and numbers; keep to one kind")
        primitive = found.pop() if len(found) == 1 else None
        if primitive and declared.is_subtype and self._is_union(declared.parts[0]):
            self._problems.add(at, f"`{name}` is a subtype of a union; make it a member instead")
        self._primitive[name] = primitive
        return primitive

    def _is_union(self, name: str) -> bool:
        declared = self._declared.get(name)
        if declared is None or declared.is_subtype:
            return False
        return len(declared.parts) > 1 or self._is_union(declared.parts[0])

    def _is_subtype(self, lower: str, upper: str) -> bool:
        if lower == upper:
            return True
        below, above = self._declared.get(lower), self._declared.get(upper)
        if below and all(self._is_subtype(part, upper) for part in below.parts):
            return True
        if above and not above.is_subtype:
            return any(self._is_subtype(lower, part) for part in above.parts)
        return False
