"""Calls the user's own derivative functions, as rules/activity/custom/signatures.dl lays out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from gradalog.base.errors import Refusal
from gradalog.emit.context import Context
from gradalog.emit.shadows.memory import Pointers
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.code import Instruction
from gradalog.ir.metadata import PLACE
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.targets import call_across, call_of, code_attributes
from gradalog.ir.types import PTR, VOID, Float, Type
from gradalog.ir.values import NULL, Value, integer, spell, symbol, zero

_DEMANDS = {
    "packed_floats": "belong to a function that passes no derivative inside a {type}; pass the "
    "floats one by one, or by pointer",
    "several_results": "belong to a function that returns one scalar or nothing",
    "allocator": "take ({arguments}) and return a pointer",
    "arguments": "take ({arguments})",
    "copied_value": "take a pointer wherever the function does",
    "copied_shadow": "take the shadow of a struct by pointer",
    "copied_tape": "take its tape as a pointer or as scalars",
    "tangent": "return a struct of the result and its tangent",
    "tape": "return first the tape that the reverse function takes",
    "result": "return the function's own result, {type}",
    "shared_tape": "keep no pointer on its tape, or run at width 1",
    "adjoints": "return the adjoints of the float parameters",
}
"""For each reason of `misfit`. One fault may entail those after it, so only the first is told."""


def refuse_misfits(context: Context) -> None:
    rows = sorted(context.plan.misfit, key=lambda row: list(_DEMANDS).index(row[3]))
    for name, role, helper, reason, type_ in rows:
        call = context.instruction(name)
        arguments = ", ".join(each for _, each in context.plan.must_take[name, role])
        place = context.module.metadata.place(call.attached(PLACE))
        text = (
            f"{place or 'a request'}: `{readable(helper)}` does not fit as the {role} rule of "
            f"`{readable(symbol(call.callee_name or ''))}`; "
            f"it must {_DEMANDS[reason].format(arguments=arguments, type=type_)}"
        )
        raise Refusal(text, place.file, place.line) if place else Refusal(text)


class CustomCall:
    def __init__(self, pointers: Pointers, name: str, call: Instruction) -> None:
        self.pointers, self.plan, self.builder = pointers, pointers.plan, pointers.builder
        self.name, self.call, self.layout = name, call, self.builder.layout
        self.results = self.layout.leaves(call.type)

    def _shadow(self, index: int) -> Value:
        """Null where there is none, so that the rule cannot take the program's memory for one."""
        builder, [(shadow, present)] = self.builder, self.pointers.sides(self.call.operands[index])
        for why in self.plan.checks_shadow[self.name, index]:
            lacks = builder.binary("xor", present, 1)
            self.pointers.stop_if(self.call, why, lacks, builder.compare("ne", shadow, NULL))
        nothing: Value = NULL
        if self.call.attributes and (copied := by_value(self.call.attributes[index])):
            nothing = builder.variable(copied, "zeros", alignment=64)
            builder.fill_zero(nothing, integer(self.layout.size(copied)))
        return builder.select(present, shadow, nothing)

    def _arguments(self, tangent: Callable[[Value], Value] = lambda x: zero(x.type)) -> list[Value]:
        arguments = []
        for index, value in enumerate(self.call.operands):
            arguments.append(self.pointers.value(value))
            if (self.name, index) in self.plan.paired:
                arguments.append(self._shadow(index) if value.type == PTR else tangent(value))
        return arguments

    def _redirected(self, call: Instruction) -> Instruction:
        return call

    def _run(self, role: str, arguments: Sequence[Value]) -> list[Value]:
        """Gives the scalars of the helper's result."""
        builder, helpers = self.builder, dict(self.plan.custom_call[self.name])
        helper = builder.module.header(spell(helpers[role]))
        hidden = hidden_result(helper.parameters[0].attributes) if helper.parameters else None
        place = [builder.variable(hidden)] if hidden else []
        labels = self.call.labels if role != "reverse" else ()
        call = self._redirected(replace(call_of(helper, [*place, *arguments]), labels=labels))
        whole = call_across(builder, call, code_attributes(builder.module, helper))
        whole = builder.load(hidden, place[0]) if hidden else whole
        return [builder.extract(whole, *leaf.path) for leaf in self.layout.leaves(whole.type)]

    def _set_result(self, scalars: list[Value]) -> None:
        if self.call.type != VOID:
            pieces = {leaf.offset: v for leaf, v in zip(self.results, scalars, strict=False)}
            whole = self.builder.assemble(self.call.type, pieces)
            self.builder.add(Instruction("freeze", self.call.type, (whole,), self.call.name))

    def tangent(self, tangent: Callable[[Value, int, Type], Value]) -> dict[int, Value]:
        """Makes the call for each lane, and gives the result's tangents by offset."""
        builder, width = self.builder, self.pointers.width

        def in_lane(lane: int, value: Value) -> Value:
            pieces = {
                leaf.offset: width.split(builder, tangent(value, leaf.offset, leaf.type))[lane]
                for leaf in self.layout.leaves(value.type)
                if isinstance(leaf.type, Float)
            }
            return builder.assemble(value.type, pieces)

        given = (self._arguments(partial(in_lane, lane)) for lane in range(width.count))
        lanes = [self._run("forward", arguments) for arguments in given]
        self._set_result(lanes[0])
        return {
            leaf.offset: width.join(builder, [scalars[index] for scalars in lanes])
            for index, leaf in enumerate(self.results, len(self.results))
            if isinstance(leaf.type, Float)
        }
