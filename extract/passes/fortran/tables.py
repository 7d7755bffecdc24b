"""Writes what the bodies of rules/library/bodies/fortran are told of a descriptor: a constant table
of its declaration, and the methods of the derived types that it may have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from gradalog.extract.frontends.fortran_declarations import ANY, COMPLEX, DERIVED, REAL, Declaration
from gradalog.extract.passes.fortran import derived_types
from gradalog.extract.passes.fortran.derived_types import (
    ALLOCATABLE,
    ASSIGNMENTS,
    DATA,
    FINALS,
    Component,
    DerivedType,
    DerivedTypes,
    Special,
)
from gradalog.extract.passes.library import helpers_of
from gradalog.ir import views
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import I64, PTR, VOID, Struct
from gradalog.ir.values import NULL, Aggregate, Global, Value, integer

TABLE = "gradalog.table."
"""The prefix of these constants. The optimiser folds them away."""

_METHODS = (
    "move", "clone", "initialise", "release", "finalise", "finalise_own", "assign", "redefine",
    "hide", "restore", "allocate",
)  # fmt: skip
_RANKED = ("finalise", "redefine")
_MAX_RANK = 7


def methods_for(body: str) -> frozenset[str]:
    """Those that a body may ask its tables for."""
    return frozenset(name for name in _METHODS if f"method_{name}" in helpers_of(body))


def _pointer(name: str | None) -> Value:
    return Global(PTR, name) if name else NULL


def _exactly(type_: DerivedType, rank: int = 0) -> Declaration:
    return Declaration(rank, DERIVED, polymorphic=False, type=type_.name)


def cases(builder: Builder, dynamic: Value, choices: Iterable[Sequence[str]]) -> Iterator[int]:
    """Gives the number of each choice while its code is to be written. That runs if the dynamic
    type is one of the choice's, and must return. Any other type stops the program."""
    for number, types in enumerate(choices):
        chosen = builder.new_block("type")
        for name in types:
            other = builder.new_block("other")
            builder.branch(builder.compare("eq", dynamic, _pointer(name)), chosen.name, other.name)
            builder.block = other
        rest, builder.block = builder.block, chosen
        yield number
        builder.block = rest
    builder.call("gradalog.fortran.unknown_type", VOID)
    builder.emit("unreachable", VOID)


class Tables:
    def __init__(self, module: Module, types: DerivedTypes) -> None:
        self._module, self._types, self._within = module, types, cache(types.within)
        self._names: dict[object, str] = {}

    def _name(self, key: object, stem: str) -> tuple[str, bool]:
        """And whether it is new. It is given out before it is defined, since types may recur."""
        if is_new := key not in self._names:
            self._names[key] = self._module.fresh_name(f"{stem}{len(self._names)}")
        return self._names[key], is_new

    def _define(self, name: str, fields: Sequence[int | Value]) -> None:
        values = tuple(each if isinstance(each, Value) else integer(int(each)) for each in fields)
        whole = Aggregate(Struct(tuple(each.type for each in values)), values, "{}")
        self._module.define(name, "private unnamed_addr constant", whole)

    def declared(self, declared: Declaration, methods: frozenset[str]) -> Value:
        """C's `Declared`."""
        if declared.category == DERIVED and declared.type not in self._types:
            declared = Declaration(declared.rank, allocatable=declared.allocatable)
        possible = self._types.possible(declared) if methods or declared.type else []
        methods = methods if possible else frozenset()
        name, is_new = self._name((declared, methods), TABLE)
        if is_new:
            size = self._types.read(declared.type).size if declared.type else 0
            fields = [declared.rank, declared.category, declared.kind, size]
            fields += [declared.polymorphic, declared.allocatable, *self._defined_io(possible)]
            written = (self._dispatch(m, declared) if m in methods else None for m in _METHODS)
            self._define(name, [*fields, *map(_pointer, [declared.type, *written])])
        return _pointer(name)

    def _defined_io(self, possible: list[DerivedType]) -> tuple[bool, bool]:
        """Whether input, and output, may run a procedure that the rules must know of. One for
        output can change nothing that they follow if it has no way to a variable."""
        parts = [part for type_ in possible for part in self._within(type_)]
        specials = [each for part in parts for each in part.specials]
        writers = [each.procedure for each in specials if each.which in derived_types.OUTPUTS]
        program = self._types.program
        named = filter(program.variables.__contains__, program.reachable(writers))
        has_way = not all(map(program.has_body, writers))
        has_way |= any(program.variable(name).keyword != "constant" for name in named)
        has_way |= any(not each.is_owned for part in parts for each in part.components)
        return any(s.which in derived_types.INPUTS for s in specials), bool(writers) and has_way

    def _is_needed(self, method: str, type_: DerivedType) -> bool:
        parts = self._within(type_)
        components = [each for part in parts for each in part.components]
        match method:
            case "initialise":
                return type_.is_initialised
            case "release":
                return any(each.genre == ALLOCATABLE for each in components)
            case "finalise":
                return any(each.which in FINALS for part in parts for each in part.specials)
            case "redefine":
                return any(each.which in ASSIGNMENTS for part in parts for each in part.specials)
            case "finalise_own" | "assign":
                inner = "redefine" if method == "assign" else "finalise"
                owned = (each.declared for each in self._visited(method, type_) if each.is_owned)
                return any(
                    self._is_needed(inner, x) for y in owned for x in self._types.possible(y)
                )
            case "hide" | "restore":
                has_reals = any(each.declared.category in (REAL, COMPLEX) for each in components)
                return has_reals and all(each.genre == DATA for each in components)
        return True

    def _dispatch(self, method: str, declared: Declaration) -> str | None:
        """The method for an object with this declaration."""
        possible, rank = self._types.possible(declared), declared.rank if method in _RANKED else 0
        if not any(self._is_needed(method, each) for each in possible):
            return None
        if method == "allocate":
            return self._allocator(declared, possible)
        if not declared.polymorphic:
            return self._method(method, possible[0], rank)
        name, is_new = self._name((method, declared.type, rank), f"gradalog.class.{method}.")
        if is_new:
            builder, given = Builder.define(self._module, name, VOID, [PTR] * 3)
            for number in cases(builder, given[2], ([each.name] for each in possible)):
                if chosen := self._method(method, type_ := possible[number], rank):
                    shape, places = self._types.shape(type_), given[:2]
                    if method != "finalise":
                        places = [builder.add(views.view(self._module, x, shape)) for x in places]
                    builder.call(chosen, VOID, *places, given[2])
                builder.ret()
        return name

    def _allocator(self, declared: Declaration, possible: list[DerivedType]) -> str:
        """Each type gets blocks of its own, whose shape the rules are told."""
        name, is_new = self._name((declared.type, declared.polymorphic), "gradalog.allocate.")
        if is_new:
            builder, (size, type_) = Builder.define(
                self._module, name, PTR, [I64, PTR], "alwaysinline"
            )
            builder.declare("malloc", PTR, [I64])
            call = Instruction("call", PTR, (size,), callee=Global(PTR, "malloc"))
            if declared.category == ANY:
                with builder.when(builder.compare("eq", type_, NULL)):  # an intrinsic type
                    builder.ret(builder.add(views.with_shape(call, views.shape(0, ()))))
            for number in cases(builder, type_, ([each.name] for each in possible)):
                builder.ret(
                    builder.add(views.with_shape(call, self._types.shape(possible[number])))
                )
        return name

    def _assignment(self, type_: DerivedType, rank: int) -> Special | None:
        fitting = (each for each in type_.specials if each.which in ASSIGNMENTS[rank > 0 :])
        return min(fitting, key=lambda each: each.which, default=None)

    def _method(self, method: str, type_: DerivedType, rank: int) -> str | None:
        assignment = self._assignment(type_, rank) if method == "redefine" else None
        if method == "redefine" and not assignment:
            return self._method("assign", type_, 0)
        if not self._is_needed(method, type_):
            return self._method("clone", type_, 0) if method == "assign" else None
        name, is_new = self._name((method, type_, rank), f"gradalog.type.{method}.")
        if not is_new:
            return name
        builder, (at, other, _) = Builder.define(self._module, name, VOID, [PTR] * 3)
        if assignment:
            table, procedure = self.declared(_exactly(type_), frozenset()), assignment.procedure
            given = at, other, table, _pointer(procedure), integer(assignment.by_descriptor)
            builder.call("gradalog.fortran.call_assignment", VOID, *given)
        elif method == "finalise":
            self._finalise(builder, at, type_, rank)
        else:
            visitor = f"gradalog.fortran.{method}_component"
            for each in self._visited(method, type_):
                places = (builder.offset(base, each.offset) for base in (at, other))
                builder.call(visitor, VOID, *places, self._component(each, methods_for(visitor)))
        builder.ret()
        return name

    def _visited(self, method: str, type_: DerivedType) -> Sequence[Component]:
        return type_.components[method == "finalise_own" and bool(type_.parent) :]

    def _finalise(self, builder: Builder, array: Value, type_: DerivedType, rank: int) -> None:
        """In the standard's order: the type's own procedure, its components, and its parent."""
        table = self.declared(_exactly(type_, rank), frozenset())
        for owner in self._types.lineage(type_):
            own = self.declared(_exactly(owner), frozenset({"move", "finalise_own"}))
            finals = [each for each in owner.specials if each.which in FINALS]
            present = sum(1 << each.which for each in finals)
            for final in finals:
                numbers = final.which, present, final.by_descriptor & 1, final.needs_contiguous
                given = array, table, own, _pointer(final.procedure), *map(integer, numbers)
                builder.call("gradalog.fortran.call_final", VOID, *given)
            builder.call("gradalog.fortran.finalise_components", VOID, array, table, own)

    def _component(self, component: Component, methods: frozenset[str]) -> Value:
        """C's `Component`."""
        name, is_new = self._name((replace(component, offset=0), methods), TABLE)
        if is_new:
            table = self.declared(
                component.declared, methods if component.is_owned else frozenset()
            )
            extents = [*component.extents, *[1] * _MAX_RANK][:_MAX_RANK]
            numbers = component.genre, component.count, component.length
            self._define(name, [*numbers, _pointer(component.initial), table, *extents])
        return _pointer(name)
