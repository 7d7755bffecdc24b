"""Turns Enzyme's attributes and metadata in a file's IR into annotations, which survive a link."""

from __future__ import annotations

import re
import sys
from dataclasses import replace

from gradalog.base.errors import InputError
from gradalog.extract.frontends.spellings import DECLARED_INACTIVE
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID
from gradalog.ir.values import Global, Local, escape, symbol

_INACTIVE = "enzyme_inactive"
_HINTS = {
    "enzyme_active", "enzyme_LocalReadOnlyOrThrow", "enzyme_mustcache", "enzyme_nocache",
    "enzyme_no_escaping_allocation", "enzyme_preserve_primal", "enzyme_ReadOnlyOrThrow",
    "enzyme_shouldrecompute", "enzyme_ta_norecur", "enzyme_type",
}  # fmt: skip
"""Help for Enzyme's analyses, which changes no derivative."""
_MARK = re.compile(
    r'(?<![!c@%])"(?P<key>enzyme_\w+)"(?:="(?P<value>[^"]*)")?'
    rf'|!(?P<kind>enzyme_\w+) !\d+|, section "(?P<section>{_INACTIVE})\.\w+"|"[^"]*"'
)
_ANNOTATIONS = "llvm.global.annotations"
_ENTRY = "{ ptr, ptr, ptr, i32, ptr }"
_IMMOVABLE = {"alloca", "phi", "landingpad", "br", "switch", "ret", "resume", "unreachable"}


class _Marks:
    def __init__(self, module: Module, file: str) -> None:
        self.module, self.file = module, file
        self.annotations: list[tuple[str, str]] = []
        self.hints: set[str] = set()

    def fault(self, mark: str, where: str, remedy: str = "") -> InputError:
        remedy = remedy or "say what it means in a rule, and remove it"
        return InputError(f"{self.file}: `{mark}` on {where} is not supported; {remedy}")

    def found(self, text: str) -> dict[str, str]:
        """The marks in a line and in its attribute groups, each with its value."""
        groups = (self.module.attribute_groups.get(n, "") for n in re.findall(r" (#\d+)", text))
        matches = _MARK.finditer(" ".join([text, *groups]))
        marks = {m["key"] or m["kind"] or m["section"]: m["value"] or "" for m in matches}
        self.hints |= _HINTS & marks.keys()
        return {k: v for k, v in marks.items() if k and k != "enzyme_nofree" and k not in _HINTS}

    def entity(self, name: str) -> None:
        module, where = self.module, f"`{symbol(name)}`"
        if name in module.functions:
            header = module.header(name)
            parts = [*header.prefix, *(word for p in header.parameters for word in p.attributes)]
            for mark in self.found(" ".join(parts)):
                remedy = "pass the value through a function that is inactive"
                raise self.fault(mark, f"a parameter or the result of {where}", remedy)
        for mark, value in self.found(module.text(name).partition("\n")[0]).items():
            if mark == _INACTIVE:
                self.annotations.append((name, mark))
            elif mark == "enzyme_math" and name in module.functions:
                self.annotations.append((name, f"enzyme_function_like={value}"))
            else:
                raise self.fault(mark, where)
        if name in module.variables:
            module.set_text(
                name, _MARK.sub(lambda m: "" if m["section"] else m[0], module.text(name))
            )
        elif self.found(module.text(name).partition("\n")[2]):
            self.body(name)

    def body(self, name: str) -> None:
        for block in self.module.function(name).blocks:
            for index, each in enumerate(block.instructions):
                where = f"an instruction `{each.opcode}` in `{symbol(name)}`"
                for mark in self.found(" ".join(word for own in each.attributes for word in own)):
                    raise self.fault(mark, f"an argument of {where}")
                attached = " ".join(f"!{kind} {node}" for kind, node in each.metadata)
                for mark, value in self.found(f" {each.suffix} {attached}").items():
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
        value = builder.add(inner)
        builder.ret(None if result == VOID else value)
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

    def annotate(self) -> None:
        module, entries = self.module, []
        for name, text in self.annotations:
            note, data = module.fresh_name(".annotation"), text.encode() + b"\0"
            module.variables[note] = (
                f'@{note} = private constant [{len(data)} x i8] c"{escape(data)}", '
                'section "llvm.metadata"'
            )
            entries.append(f"{_ENTRY} {{ ptr @{name}, ptr @{note}, ptr null, i32 0, ptr null }}")
        count = len(entries)
        if old := re.search(r"\[(\d+) x .*?\] \[(.*)\]", module.variables.get(_ANNOTATIONS, "")):
            count, entries = count + int(old[1]), [old[2], *entries]
        module.variables[_ANNOTATIONS] = (
            f"@{_ANNOTATIONS} = appending global [{count} x {_ENTRY}] [{', '.join(entries)}], "
            'section "llvm.metadata"'
        )


def has_attributes(ir: bytes) -> bool:
    marks = rb'[ (]"enzyme_\w+"|!enzyme_\w+ !|"' + DECLARED_INACTIVE.encode()
    return b"enzyme_" in ir and bool(re.search(marks, ir))


def with_annotations(ir: str, file: str) -> str:
    """`ir` is as LLVM prints it, and has a name for each value."""
    marks = _Marks(module := Module(ir), file)
    for name in [*module.variables, *module.functions]:
        marks.entity(name)
    if marks.annotations:
        marks.annotate()
    for hint in sorted(marks.hints):
        note = f"{file}: `{hint}` is not used, since the rules find that out for themselves"
        print(f"gradalog: warning: {note}", file=sys.stderr)
    return str(module)
