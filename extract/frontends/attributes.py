"""Turns Enzyme's attributes and metadata in a file's IR into annotations, which survive a link."""

import sys
from dataclasses import replace
from itertools import chain

from gradalog.base.errors import InputError
from gradalog.extract.frontends.spellings import DECLARED_INACTIVE
from gradalog.ir.annotations import Marks, annotate
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID
from gradalog.ir.values import Global, Local, symbol

_INACTIVE = "enzyme_inactive"
_HINTS = {
    "enzyme_active", "enzyme_LocalReadOnlyOrThrow", "enzyme_mustcache", "enzyme_nocache",
    "enzyme_no_escaping_allocation", "enzyme_preserve_primal", "enzyme_ReadOnlyOrThrow",
    "enzyme_shouldrecompute", "enzyme_ta_norecur", "enzyme_type",
}  # fmt: skip
"""Help for Enzyme's analyses, which changes no derivative."""
MARKS = Marks("enzyme_", section=DECLARED_INACTIVE.removesuffix("."))
_IMMOVABLE = {"alloca", "phi", "landingpad", "br", "switch", "ret", "resume", "unreachable"}


class _Translation:
    def __init__(self, module: Module, file: str) -> None:
        self.module, self.file = module, file
        self.annotations: list[tuple[str, str]] = []
        self.hints: set[str] = set()

    def fault(self, mark: str, where: str, remedy: str = "") -> InputError:
        remedy = remedy or "say what it means in a rule, and remove it"
        return InputError(f"{self.file}: `{mark}` on {where} is not supported; {remedy}")

    def meant(self, marks: dict[str, str]) -> dict[str, str]:
        """Less the hints, which are noted."""
        self.hints |= _HINTS & marks.keys()
        return {k: v for k, v in marks.items() if k != "enzyme_nofree" and k not in _HINTS}

    def entity(self, name: str) -> None:
        module, where = self.module, f"`{symbol(name)}`"
        if name in module.functions:
            header = module.header(name)
            parts = [*header.prefix, *(word for p in header.parameters for word in p.attributes)]
            for mark in self.meant(MARKS.among(module, *parts)):
                remedy = "pass the value through a function that is inactive"
                raise self.fault(mark, f"a parameter or the result of {where}", remedy)
        for mark, value in self.meant(MARKS.on_global(module, name)).items():
            if mark == _INACTIVE:
                self.annotations.append((name, mark))
            elif mark == "enzyme_math" and name in module.functions:
                self.annotations.append((name, f"enzyme_function_like={value}"))
            else:
                raise self.fault(mark, where)
        if name in module.variables:
            MARKS.drop_section(module, name)
        elif self.meant(MARKS.in_body(module, name)):
            self.body(name)

    def body(self, name: str) -> None:
        for block in self.module.function(name).blocks:
            for index, each in enumerate(block.instructions):
                where = f"an instruction `{each.opcode}` in `{symbol(name)}`"
                for mark in self.meant(MARKS.among(self.module, *chain(*each.attributes))):
                    raise self.fault(mark, f"an argument of {where}")
                for mark, value in self.meant(MARKS.on_instruction(self.module, each)).items():
                    if mark == _INACTIVE and each.opcode not in _IMMOVABLE:
                        block.instructions[index] = self.outlined(each, mark)
                    elif mark == "enzyme_math" and each.callee is not None:
                        like = f"enzyme_function_like={value}"
                        block.instructions[index] = self.outlined(each, like)
                    else:
                        raise self.fault(mark, where)

    def outlined(self, instruction: Instruction, annotation: str) -> Instruction:
        """A call of a new function that holds just this instruction, and has the annotation."""
        is_call = instruction.callee is not None
        is_intrinsic = (instruction.callee_name or "").startswith("llvm.")
        values = [*instruction.operands, *filter(None, [instruction.callee])]
        passed = [
            index
            for index, value in enumerate(values)
            if isinstance(value, Local)
            or (is_call and not is_intrinsic and index < len(values) - 1)
        ]
        given = tuple(values[index] for index in passed)
        result = VOID if instruction.opcode == "store" else instruction.type
        name = self.module.fresh_name("marked")
        builder, own = Builder.define(self.module, name, result, [value.type for value in given])
        for index, parameter in zip(passed, own, strict=True):
            values[index] = parameter
        inner = replace(instruction, name="", labels=(), metadata=(), operands=tuple(values))
        if is_call:
            inner = replace(inner, opcode="call", operands=tuple(values[:-1]), callee=values[-1])
        builder.ret(builder.add(inner))
        self.module.set_linkage(name, "internal")
        self.annotations.append((name, annotation))
        return Instruction(
            "invoke" if instruction.opcode == "invoke" else "call",
            result,
            given,
            instruction.name,
            labels=instruction.labels,
            callee=Global(PTR, name),
            metadata=tuple(each for each in instruction.metadata if each[0] == "dbg"),
        )


def with_annotations(ir: str, file: str) -> str:
    """`ir` is as LLVM prints it, and has a name for each value."""
    translation = _Translation(module := Module(ir), file)
    for name in [*module.variables, *module.functions]:
        translation.entity(name)
    if translation.annotations:
        annotate(module, translation.annotations)
    for hint in sorted(translation.hints):
        note = f"{file}: `{hint}` is not used, since the rules find that out for themselves"
        print(f"gradalog: warning: {note}", file=sys.stderr)
    return str(module)
