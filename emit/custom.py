"""Calls the user's own derivative functions, in Enzyme's convention."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from gradalog.emit.context import Context
from gradalog.emit.shadow_memory import Side
from gradalog.extract.errors import Refusal
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.metadata import PLACE
from gradalog.ir.parser import hidden_result
from gradalog.ir.targets import call_across, call_of, code_attributes
from gradalog.ir.types import PTR, VOID, Float, Pointer, Struct, Type
from gradalog.ir.values import NULL, Value, spell, symbol, zero

Sides = Callable[[Value], list[Side]]


def _visible(function: Function) -> list[Type]:
    return [p.type for p in function.parameters if not hidden_result(p.attributes)]


def misfit(context: Context, call: Instruction, helper: Function, role: str, what: str) -> Refusal:
    place = context.module.metadata.place(call.attached(PLACE))
    text = (
        f"{place or 'a request'}: `{symbol(helper.name)}` does not fit as the {role} rule of "
        f"`{symbol(call.callee_name or '')}`; it must {what}"
    )
    return Refusal(text, place.file, place.line) if place else Refusal(text)


class CustomCall:
    def __init__(self, context: Context, name: str, call: Instruction) -> None:
        self.context, self.call, self.layout = context, call, context.module.layout
        self.helpers = {
            role: context.module.header(spell(helper))
            for role, helper in context.decisions.rows("custom_call", name)
        }
        self.results = self.layout.leaves(call.type)

    def _misfit(self, role: str, what: str) -> Refusal:
        return misfit(self.context, self.call, self.helpers[role], role, what)

    def _run(self, builder: Builder, role: str, arguments: Sequence[Value]) -> list[Value]:
        """Gives the scalars of the helper's result."""
        helper = self.helpers[role]
        if _visible(helper) != [value.type for value in arguments]:
            raise self._misfit(role, f"take ({', '.join(str(v.type) for v in arguments)})")
        hidden = hidden_result(helper.parameters[0].attributes) if helper.parameters else None
        place = [builder.variable(hidden)] if hidden else []
        labels = self.call.labels if role != "reverse" else ()
        call = replace(call_of(helper, [*place, *arguments]), labels=labels)
        whole = call_across(builder, call, code_attributes(builder.module, helper))
        whole = builder.load(hidden, place[0]) if hidden else whole
        return [builder.extract(whole, *leaf.path) for leaf in self.layout.leaves(whole.type)]

    def _shadow(self, builder: Builder, value: Value, side: Sides) -> Value:
        """Null where there is none, so that the rule cannot take the program's memory for one."""
        (found,) = side(value)
        return builder.select(found.present, found.shadow, NULL)

    def _set_result(self, builder: Builder, role: str, scalars: list[Value]) -> None:
        if [value.type for value in scalars] != [leaf.type for leaf in self.results]:
            raise self._misfit(role, f"return the function's own result, {self.call.type}")
        if self.call.type != VOID:
            pieces = {leaf.offset: v for leaf, v in zip(self.results, scalars, strict=True)}
            whole = builder.assemble(self.call.type, pieces)
            builder.add(Instruction("freeze", self.call.type, (whole,), self.call.name))

    def _lane(self, builder: Builder, side: Sides, tangents: list[dict[int, Value]]) -> list[Value]:
        """Makes the call for one lane, given each argument's tangents by offset."""
        every = len(_visible(self.helpers["forward"])) == 2 * len(self.call.operands)
        arguments = []
        for value, pieces in zip(self.call.operands, tangents, strict=True):
            arguments.append(value)
            if isinstance(value.type, Pointer):
                arguments.append(self._shadow(builder, value, side))
            elif pieces or every:
                arguments.append(builder.assemble(value.type, pieces))
        scalars = self._run(builder, "forward", arguments)
        if len(scalars) < 2 * len(self.results):
            raise self._misfit("forward", "return a struct of the result and its tangent")
        return scalars

    def tangent(
        self, builder: Builder, side: Sides, tangent: Callable[[Value, int, Type], Value]
    ) -> dict[int, Value]:
        """Makes the call, and gives the result's tangents by offset."""
        width, count = self.context.width, len(self.results)
        given = [
            {
                leaf.offset: width.split(builder, tangent(value, leaf.offset, leaf.type))
                for leaf in self.layout.leaves(value.type)
                if isinstance(leaf.type, Float)
            }
            for value in self.call.operands
        ]
        lanes = [
            self._lane(builder, side, [{at: v[lane] for at, v in each.items()} for each in given])
            for lane in range(width.count)
        ]
        self._set_result(builder, "forward", lanes[0][:count])
        return {
            leaf.offset: width.join(builder, [scalars[index] for scalars in lanes])
            for index, leaf in enumerate(self.results, count)
        }

    def _shadowed(self) -> list[bool]:
        """Every argument that is no float has a shadow after it, or at least every pointer."""
        others = [not isinstance(value.type, Float) for value in self.call.operands]
        if len(_visible(self.helpers["augment"])) == len(others) + sum(others):
            return others
        return [isinstance(value.type, Pointer) for value in self.call.operands]

    def _arguments(
        self, builder: Builder, primal: Callable[[Value], Value], side: Sides
    ) -> list[Value]:
        arguments = []
        for value, shadowed in zip(self.call.operands, self._shadowed(), strict=True):
            arguments.append(primal(value))
            if shadowed:
                arguments.append(
                    self._shadow(builder, value, side) if value.type == PTR else zero(value.type)
                )
        return arguments

    @property
    def tape_type(self) -> Struct:
        """What the reverse function takes after the arguments and the result's adjoint."""
        before = len(self.call.operands) + sum(self._shadowed()) + isinstance(self.call.type, Float)
        return Struct(tuple(_visible(self.helpers["reverse"])[before:]))

    def record(self, builder: Builder, side: Sides) -> Value:
        """Makes the call, and gives its tape."""
        scalars = self._run(builder, "augment", self._arguments(builder, lambda value: value, side))
        taped, count = len(self.tape_type.fields), len(self.results)
        if tuple(value.type for value in scalars[:taped]) != self.tape_type.fields:
            raise self._misfit("augment", "return first the tape that the reverse function takes")
        unused_tape = not taped and len(scalars) > count and scalars[0].type == PTR
        start = taped + unused_tape
        if len(scalars) == taped and count and PTR not in self.call.signature.parameters:
            builder.add(replace(self.call, labels=()))  # the rule leaves the result to the function
        else:
            self._set_result(builder, "augment", scalars[start : start + count])
        return builder.pack(scalars[:taped])

    def reverse(
        self,
        builder: Builder,
        primal: Callable[[Value], Value],
        side: Sides,
        adjoint: Value | None,
        tape: Value,
    ) -> list[tuple[Value, Value]]:
        """Gives each float argument with its adjoint."""
        if len(self.results) > 1:
            raise self._misfit("reverse", "belong to a function that returns one scalar or nothing")
        width, kept = self.context.width, builder.unpack(tape)
        if width.count > 1 and any(value.type == PTR for value in kept):
            raise self._misfit("reverse", "keep no pointer on its tape, or run at width 1")
        given, lanes = self._arguments(builder, primal, side), []
        floats = [value for value in self.call.operands if isinstance(value.type, Float)]
        for lane in range(width.count):
            seed = width.split(builder, adjoint)[lane] if adjoint else zero(self.call.type)
            seeds = [seed] * isinstance(self.call.type, Float)
            lanes.append(self._run(builder, "reverse", [*given, *seeds, *kept]))
            if [value.type for value in lanes[-1]] != [value.type for value in floats]:
                raise self._misfit("reverse", "return the adjoints of the float parameters")
        return [(v, width.join(builder, each)) for v, *each in zip(floats, *lanes, strict=True)]
