"""Calls the user's own derivative functions, in Enzyme's convention."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gradalog.base.errors import Refusal
from gradalog.emit.context import Context
from gradalog.emit.noting import Ranges
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.code import Function, Instruction
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.targets import call_across, call_of, code_attributes
from gradalog.ir.types import PTR, VOID, Float, Pointer, Struct, Type
from gradalog.ir.values import NULL, Value, integer, spell, zero


def _visible(function: Function) -> list[Type]:
    return [p.type for p in function.parameters if not hidden_result(p.attributes)]


def _helpers(context: Context, name: str) -> dict[str, Function]:
    rows = context.plan.custom_call[name]
    return {role: context.module.header(spell(helper)) for role, helper in rows}


def _shadowed(call: Instruction, augment: Function) -> list[bool]:
    """Every argument that is no float has a shadow after it, or at least every pointer."""
    others = [not isinstance(value.type, Float) for value in call.operands]
    if len(_visible(augment)) == len(others) + sum(others):
        return others
    return [isinstance(value.type, Pointer) for value in call.operands]


def tape_type(context: Context, name: str, call: Instruction) -> Struct:
    """What the reverse function takes after the arguments and the result's adjoint."""
    helpers = _helpers(context, name)
    before = len(call.operands) + sum(_shadowed(call, helpers["augment"]))
    return Struct(tuple(_visible(helpers["reverse"])[before + isinstance(call.type, Float) :]))


class CustomCall:
    def __init__(self, pointers: Pointers, name: str, call: Instruction) -> None:
        self.pointers, self.context, self.builder = pointers, pointers.context, pointers.builder
        self.name, self.call, self.layout = name, call, self.builder.layout
        self.helpers = _helpers(self.context, name)
        self.results = self.layout.leaves(call.type)

    def _misfit(self, role: str, what: str) -> Refusal:
        return self.context.misfit(self.call, self.helpers[role], role, what)

    def _run(
        self, role: str, arguments: Sequence[Value], ranges: Ranges | None = None
    ) -> list[Value]:
        """Gives the scalars of the helper's result."""
        builder, helper = self.builder, self.helpers[role]
        if _visible(helper) != [value.type for value in arguments] or helper.variadic:
            raise self._misfit(role, f"take ({', '.join(str(v.type) for v in arguments)})")
        self._check_copies(role)
        hidden = hidden_result(helper.parameters[0].attributes) if helper.parameters else None
        place = [builder.variable(hidden)] if hidden else []
        if ranges and ranges.is_noting(helper.name):
            helper, arguments = ranges.version(helper.name), [*arguments, *ranges.table]
        labels = self.call.labels if role != "reverse" else ()
        call = replace(call_of(helper, [*place, *arguments]), labels=labels)
        whole = call_across(builder, call, code_attributes(builder.module, helper))
        whole = builder.load(hidden, place[0]) if hidden else whole
        return [builder.extract(whole, *leaf.path) for leaf in self.layout.leaves(whole.type)]

    def _check_copies(self, role: str) -> None:
        """A struct that is passed by value in memory looks like a pointer, but is a copy."""
        pointers = [
            by_value(p.attributes)
            for p in self.helpers[role].parameters
            if p.type == PTR and not hidden_result(p.attributes)
        ]
        words = self.call.attributes or ((),) * len(self.call.operands)
        own = [by_value(w) for v, w in zip(self.call.operands, words, strict=True) if v.type == PTR]
        for copied, value, shadow in zip(own, pointers[::2], pointers[1::2], strict=False):
            if value and value != copied:
                raise self._misfit(role, "take a pointer wherever the function does")
            if shadow and (role == "reverse" or shadow != copied):
                raise self._misfit(role, "take the shadow of a struct by pointer")
        if any(pointers[2 * len(own) :]):
            raise self._misfit(role, "take its tape as a pointer or as scalars")

    def _shadow(self, index: int) -> Value:
        """Null where there is none, so that the rule cannot take the program's memory for one."""
        builder = self.builder
        (found,) = self.pointers.sides(self.call.operands[index])
        for why in self.context.plan.checks_shadow[self.name, index]:
            lacks = builder.binary("xor", found.present, 1)
            lacks = builder.binary("and", lacks, builder.compare("ne", found.shadow, NULL))
            self.context.stop_if(builder, self.call, lacks, why)
        nothing: Value = NULL
        if self.call.attributes and (copied := by_value(self.call.attributes[index])):
            nothing = builder.variable(copied, "zeros", alignment=64)
            builder.fill_zero(nothing, integer(self.layout.size(copied)))
        return builder.select(found.present, found.shadow, nothing)

    def _check_floats(self, role: str) -> None:
        """Forward mode passes the tangent of each float in a register, and reverse mode only the
        adjoints of lone floats."""
        own = [(self.pointers.names.value(value), value) for value in self.call.operands]
        for name, value in [*own, (self.name, self.call.value)]:
            for offset, type_ in self.context.pieces(name):
                holder = self.layout.leaf_at(value.type, offset) if role == "forward" else value
                if holder.type != type_:
                    raise self._misfit(
                        role,
                        f"belong to a function that passes no derivative inside a {value.type}; "
                        "pass the floats one by one, or by pointer",
                    )

    def _set_result(self, role: str, scalars: list[Value]) -> None:
        if [value.type for value in scalars] != [leaf.type for leaf in self.results]:
            raise self._misfit(role, f"return the function's own result, {self.call.type}")
        if self.call.type != VOID:
            pieces = {leaf.offset: v for leaf, v in zip(self.results, scalars, strict=True)}
            whole = self.builder.assemble(self.call.type, pieces)
            self.builder.add(Instruction("freeze", self.call.type, (whole,), self.call.name))

    def _lane(self, tangents: list[dict[int, Value]]) -> list[Value]:
        """Makes the call for one lane, given each argument's tangents by offset."""
        every = len(_visible(self.helpers["forward"])) == 2 * len(self.call.operands)
        arguments = []
        for index, (value, pieces) in enumerate(zip(self.call.operands, tangents, strict=True)):
            arguments.append(value)
            if isinstance(value.type, Pointer):
                arguments.append(self._shadow(index))
            elif pieces or every:
                arguments.append(self.builder.assemble(value.type, pieces))
        scalars = self._run("forward", arguments)
        types, count = [leaf.type for leaf in self.results], len(self.results)
        floats = [at for at in range(count) if isinstance(types[at], Float)]
        if len(scalars) < 2 * count or any(scalars[count + at].type != types[at] for at in floats):
            raise self._misfit("forward", "return a struct of the result and its tangent")
        return scalars

    def tangent(self, tangent: Callable[[Value, int, Type], Value]) -> dict[int, Value]:
        """Makes the call, and gives the result's tangents by offset."""
        self._check_floats("forward")
        builder, width, count = self.builder, self.context.width, len(self.results)
        given = [
            {
                leaf.offset: width.split(builder, tangent(value, leaf.offset, leaf.type))
                for leaf in self.layout.leaves(value.type)
                if isinstance(leaf.type, Float)
            }
            for value in self.call.operands
        ]
        lanes = [
            self._lane([{at: v[lane] for at, v in each.items()} for each in given])
            for lane in range(width.count)
        ]
        self._set_result("forward", lanes[0][:count])
        return {
            leaf.offset: width.join(builder, [scalars[index] for scalars in lanes])
            for index, leaf in enumerate(self.results, count)
            if isinstance(leaf.type, Float)
        }

    def _arguments(self) -> list[Value]:
        arguments = []
        for index, shadowed in enumerate(_shadowed(self.call, self.helpers["augment"])):
            value = self.call.operands[index]
            arguments.append(self.pointers.value(value))
            if shadowed:
                arguments.append(self._shadow(index) if value.type == PTR else zero(value.type))
        return arguments

    def record(self, ranges: Ranges) -> Value:
        """Makes the call, and gives its tape."""
        self._check_floats("reverse")
        scalars = self._run("augment", self._arguments(), ranges)
        builder, fields = self.builder, tape_type(self.context, self.name, self.call).fields
        taped, count = len(fields), len(self.results)
        if tuple(value.type for value in scalars[:taped]) != fields:
            raise self._misfit("augment", "return first the tape that the reverse function takes")
        unused_tape = not taped and len(scalars) > count and scalars[0].type == PTR
        start = taped + unused_tape
        if len(scalars) == taped and count and PTR not in self.call.signature.parameters:
            builder.add(replace(self.call, labels=()))  # the rule leaves the result to the function
        else:
            self._set_result("augment", scalars[start : start + count])
        return builder.pack(scalars[:taped])

    def reverse(
        self, adjoint: Value | None, tape: Value, kept: Sequence[tuple[Value, Value]]
    ) -> list[tuple[Value, Value]]:
        """Gives each float argument with its adjoint. `kept` has the bytes that were put back."""
        if len(self.results) > 1:
            raise self._misfit("reverse", "belong to a function that returns one scalar or nothing")
        builder, width, taped = self.builder, self.context.width, self.builder.unpack(tape)
        if width.count > 1 and any(value.type == PTR for value in taped):
            raise self._misfit("reverse", "keep no pointer on its tape, or run at width 1")
        given, lanes = self._arguments(), []
        floats = [value for value in self.call.operands if isinstance(value.type, Float)]
        ranges = Ranges(self.context, builder, self.name, "reverse")
        for lane in range(width.count):
            seed = width.split(builder, adjoint)[lane] if adjoint else zero(self.call.type)
            seeds = [seed] * isinstance(self.call.type, Float)
            lanes.append(self._run("reverse", [*given, *seeds, *taped], ranges))
            if [value.type for value in lanes[-1]] != [value.type for value in floats]:
                raise self._misfit("reverse", "return the adjoints of the float parameters")
        for index, span in zip(ranges.indices, kept, strict=False):
            self.context.stop_if(builder, self.call, ranges.strays(index, *span), "rule_strays")
        return [(v, width.join(builder, each)) for v, *each in zip(floats, *lanes, strict=True)]
