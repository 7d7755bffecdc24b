"""Writes a processor's intrinsics, and inline assembly of at most one instruction, as plain IR."""

import re
from dataclasses import replace
from functools import partial

from gradalog.extract.passes.context import Context
from gradalog.extract.passes.vector_forms import FORMS, count, resized
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import I1, PTR, VOID, Float, Integer, Vector, mangled, scalar_of
from gradalog.ir.values import Literal, Value, integer, integer_of, poison, unescape, zero

_ASSEMBLY = re.compile(r'asm (?:sideeffect )?"([^"]*)", "([^"]*)"')
_COMMENT = re.compile(r"#.*|/\*.*?\*/")
_INSTRUCTION = re.compile(r"(\w+)\s+((?:\$\d+,\s*)+\$0)")
_MEMORY = "~{memory}"


def _merged(builder: Builder, call: Instruction, index: int) -> Value | None:
    """The intrinsic in all lanes, and then a choice."""
    operands = list(call.operands)
    others, mask = operands[index : index + 2]
    if integer_of(mask) == -1:
        return None
    assert isinstance(mask.type, Integer)
    operands[index : index + 2] = zero(others.type), integer(-1, mask.type)
    every = builder.add(replace(call, operands=tuple(operands), name=""))
    switches = builder.emit("bitcast", Vector(mask.type.bits, I1), mask)
    return builder.select(resized(builder, switches, count(others)), every, others)


def _intrinsic(builder: Builder, rules: Rules, call: Instruction, stem: str) -> Value | None:
    tables, result = rules.tables, None
    if stem in tables["written_out"]:
        result = FORMS[tables["written_out"][stem][0]](builder, call.type, *call.operands)
    elif stem in tables["merges_by_mask"]:
        result = _merged(builder, call, int(tables["merges_by_mask"][stem][0]))
    if stem in tables["first_lane_only"]:
        first = builder.extract(result or builder.add(replace(call, name="")), 0)
        return builder.insert(call.operands[0], first, 0)
    return result


def _fenced(builder: Builder, value: Value) -> Value:
    """Arithmetic is not regrouped or fused across the assembly that gave this."""
    if not isinstance(scalar_of(value.type), Float):
        return value
    return builder.call(f"llvm.arithmetic.fence.{mangled(value.type)}", value.type, value)


def _barrier(builder: Builder, call: Instruction, constraints: list[str]) -> Value | None:
    """Assembly without instructions leaves in each output the input that is tied to it."""
    outputs = [each for each in constraints if each.startswith("=")]
    taking = [each for each in constraints if not re.match(r"~|=(?!\*)", each)]
    pairs = list(zip(taking, call.operands, strict=True))
    tied = {
        int(tie[1]): value for each, value in pairs if (tie := re.fullmatch(r"(\d+)(\|\1)*", each))
    }
    places = [value for each, value in pairs if each.startswith("=")]
    direct = [index for index, each in enumerate(outputs) if "*" not in each]
    types = [call.type] if len(direct) < 2 else [t for _, t in builder.layout.members(call.type)]
    if not call.operands or any(
        index not in tied or tied[index].type != type_
        for index, type_ in zip(direct, types, strict=False)
    ):
        return None
    indirect = (index for index in range(len(outputs)) if index not in direct)
    for index, place in zip(indirect, places, strict=True):
        if index in tied:
            builder.store(_fenced(builder, tied[index]), place, 1)
    if _MEMORY in constraints:
        builder.add(Instruction("call", callee=Literal(PTR, f'asm sideeffect "", "{_MEMORY}"')))
    values = [_fenced(builder, tied[index]) for index in direct]
    return values[0] if len(values) == 1 else builder.pack(values) if values else poison(VOID)


def _one_instruction(
    builder: Builder, rules: Rules, call: Instruction, text: str, constraints: list[str]
) -> Value | None:
    """AT&T's syntax has the operands in the opposite order, and so the result last."""
    found, kinds = _INSTRUCTION.fullmatch(text), [each for each in constraints if each[0] != "~"]
    if not found or not (row := rules.tables["assembly_instruction"].get(found[1])):
        return None
    kind, form, order = row
    is_alike = isinstance(call.type, Vector) and {x.type for x in call.operands} == {call.type}
    in_registers = re.fullmatch(r"=&?[xv](,[xv0])+", ",".join(kinds)) and _MEMORY not in constraints
    if not (is_alike and in_registers and str(scalar_of(call.type)) == kind):
        return None
    held = {str(number): value for number, value in enumerate(call.operands, 1)}
    held |= {"0": held[str(kinds.index("0"))]} if "0" in kinds else {}
    named = re.findall(r"\d+", found[2])[::-1]
    if len(named) != int(max(order)) or any(named[int(digit) - 1] not in held for digit in order):
        return None
    return FORMS[form](builder, call.type, *(held[named[int(digit) - 1]] for digit in order))


def _lowered(builder: Builder, rules: Rules, call: Instruction) -> Value | bool:
    start, result = len(builder.block.instructions), None
    if call.opcode != "call" or call.callee is None:
        return False
    if (call.callee_name or "").startswith("llvm.x86."):
        result = _intrinsic(builder, rules, call, rules.stem(call.callee_name or ""))
    elif assembly := _ASSEMBLY.fullmatch(call.callee.text):
        constraints = [each for each in assembly[2].split(",") if each]
        if text := _COMMENT.sub("", unescape(assembly[1])).strip():
            result = _one_instruction(builder, rules, call, text, constraints)
        else:
            result = _barrier(builder, call, constraints)
    written, place = builder.block.instructions, tuple(p for p in call.metadata if p[0] == "dbg")
    written[start:] = (replace(each, metadata=place) for each in written[start:])
    return result is not None and (call.type == VOID or result)


def lower_intrinsics(context: Context, module: Module) -> Module:
    """Before the optimiser, to which they would hide loads, stores and choices."""
    for name in module.bodies():
        if " asm " in (text := module.text(name)) or "@llvm.x86." in text:
            builder = Builder(module, module.function(name))
            builder.rewrite(partial(_lowered, builder, context.rules))
    return module
