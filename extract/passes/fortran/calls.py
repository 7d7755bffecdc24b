"""Sends the calls of flang's runtime to their substitutes, and those of type-bound procedures to
each procedure that the object's declared type allows."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial

from gradalog.extract.frontends.fortran_declarations import (
    DERIVED,
    FORTRAN,
    Declaration,
    declarations,
    description_of,
)
from gradalog.extract.passes.fortran.derived_types import BINDING_BYTES, DerivedTypes
from gradalog.extract.passes.fortran.tables import Tables, cases, methods_for
from gradalog.extract.passes.library import declare_body
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines, views
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR, VOID, Named
from gradalog.ir.values import NULL, Global, Local, Value, symbol


def substitute_bodies(module: Module, rules: Rules) -> dict[str, str]:
    """For each function of the runtime that the module declares, ours."""
    rows, bodies = rules.tables["fortran_substitute"], {}
    for name in module.functions:
        row = rows.get(rules.stem(symbol(name)))
        if row and not module.has_body(name) and name not in rules.shielded:
            kind = "".join(re.findall(r"\d+", name)[-1:])
            bodies[name] = f"gradalog.{row[0]}.{row[1].replace('*', kind)}"
    return bodies


class FortranCalls:
    """Rewrites the functions of `module`, a copy of `program`, as they are reached."""

    def __init__(self, module: Module, program: Module, rules: Rules) -> None:
        self._module, self._program, self._done = module, program, set[str]()
        self._bodies = {} if rules.is_batch else substitute_bodies(module, rules)
        self._adapters: dict[object, str] = {}
        groups = module.attribute_groups.values()
        self._has_declarations = not rules.is_batch and any(FORTRAN in each for each in groups)
        if self._has_declarations:
            self._hide_descriptions()

    @cached_property
    def _types(self) -> DerivedTypes:
        return DerivedTypes(self._program)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self._module, self._types)

    def _hide_descriptions(self) -> None:
        """Only their addresses count from here on. Their tables would bring in each procedure of
        each type, as one that any call through a pointer may reach."""
        module, types = self._module, self._types
        if not any(map(module.is_static, types.names)):
            module.variables |= {name: f"@{name} = external constant i8" for name in types.names}
            for name in types.procedure_tables:
                del module.variables[name]

    def rewrite(self, name: str) -> bool:
        """Gives true, so that `reachable` then looks inside."""
        module = self._module
        is_wanted = self._bodies or self._has_declarations
        if is_wanted and name not in self._done and module.has_body(name):
            self._done.add(name)
            if self._has_declarations:
                lines.rewrite(module, [name], lines.THROUGH_POINTER, partial(self._bound, name))
                self._add_views(name)
            for callee in sorted(self._bodies.keys() & references(module.text(name))):
                lines.rewrite(module, [name], lines.calls_of(f"{callee}("), self._substituted)
        return True

    def _add_views(self, function: str) -> None:
        """Before each member of an extended type is picked, unless the object is at hand."""
        module, types = self._module, self._types
        exact = lines.result_names(module, function, lines.with_opcode("alloca"))
        exact |= lines.result_names(module, function, lines.picking_from("_Q"))

        def viewed(_: Module, pick: Instruction) -> list[Instruction]:
            base, *path = pick.operands
            if not isinstance(base, Local) or base.name in exact or not pick.element:
                return [pick]
            shape = views.shape_of(pick.element, module.layout) or ""
            seen = views.view(module, base, shape, f"view.{pick.name}")
            return [seen, replace(pick, operands=(seen.value, *path))]

        for name in module.types:
            described = description_of(name)
            if (
                described in types
                and f"%{name}," in module.text(function)
                and types.read(described).parent
            ):
                lines.rewrite(module, [function], lines.picking_from(f"{name},"), viewed)

    def _declarations(self, call: Instruction) -> list[Declaration]:
        return declarations(self._module.attributes(call.suffix))

    def _substituted(self, module: Module, call: Instruction) -> list[Instruction]:
        """A call of a function that adds the tables, and has the runtime's type."""
        body, given = self._bodies[call.callee_name or ""], self._declarations(call)
        header, tables, index = declare_body(module, body), dict[int, Value](), -1
        for place, parameter in enumerate(header.parameters):
            if not parameter.name.endswith("_is"):
                index += 1
                continue
            operand = call.operands[index]
            declared = given[index] if index < len(given) else Declaration()
            if isinstance(operand, Global) and operand.name in self._types:
                declared = Declaration(0, DERIVED, polymorphic=False, type=operand.name)
            methods = methods_for(body) if operand != NULL else frozenset()
            tables[place] = self._tables.declared(declared, methods)
        if (key := (body, call.signature, *tables.values())) not in self._adapters:
            name = self._adapters[key] = module.fresh_name(
                f"gradalog.declared.{len(self._adapters)}"
            )
            taken = call.signature.parameters
            builder, values = Builder.define(module, name, call.type, taken, "alwaysinline")
            arguments = [
                tables.get(place) or builder.convert(values.pop(0), parameter.type)
                for place, parameter in enumerate(header.parameters)
            ]
            result = builder.add(call_of(header, arguments))
            builder.ret(builder.convert(result, call.type) if call.type != VOID else None)
        adapter = Global(PTR, self._adapters[key])
        return [replace(call, callee=adapter, attributes=(), flags=(), suffix="")]

    def _bound(self, function: str, module: Module, call: Instruction) -> list[Instruction]:
        """Follows the callee back through two loads, to the dynamic type and its table."""
        value, offsets = call.callee, list[int]()
        while isinstance(value, Local) and self._declarations(call):
            match lines.find(module, function, lines.giving(value.name)):
                case [Instruction("load", _, (address,))] if len(offsets) < 2:
                    value, offsets = address, [*offsets, 0]
                case [Instruction("getelementptr", _, (base, *path), element=Named() as type_)]:
                    added, strides = module.layout.displacement(type_, path)
                    if strides or not offsets:
                        return [call]
                    value, offsets[-1] = base, offsets[-1] + added
                case [Instruction("inttoptr", _, (value,))]:
                    pass
                case _:
                    break
        if value and offsets[1:] == [0]:
            return [self._dispatch(call, value, offsets[0] // BINDING_BYTES)]
        return [call]

    def _dispatch(self, call: Instruction, dynamic: Value, slot: int) -> Instruction:
        """A call of a new function that does the comparing."""
        targets = defaultdict[str, list[str]](list)
        for type_ in self._types.possible(self._declarations(call)[0]):
            if slot < len(type_.bindings) and (procedure := type_.bindings[slot]):
                targets[procedure].append(type_.name)
        name, operands = self._module.fresh_name("gradalog.bound"), (dynamic, *call.operands)
        types = [each.type for each in operands]
        builder, given = Builder.define(self._module, name, call.type, types, "alwaysinline")
        inner = replace(call, name="", operands=tuple(given[1:]), suffix="", metadata=())
        for number in cases(builder, given[0], targets.values()):
            builder.ret(builder.add(replace(inner, callee=Global(PTR, list(targets)[number]))))
        outer = Instruction("call", call.type, operands, call.name, metadata=call.metadata)
        return replace(outer, callee=Global(PTR, name))
