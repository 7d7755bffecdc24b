"""Instructions, blocks and functions, and their IR text."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from gradalog.ir.types import VOID, Signature, Type
from gradalog.ir.values import Global, Local, Value

CASTS = frozenset({
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
    "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast",
})  # fmt: skip
BINARY = frozenset({
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem",
})  # fmt: skip


class IRError(Exception):
    """IR that this package cannot read."""


@dataclass(frozen=True, slots=True)
class Instruction:
    opcode: str
    type: Type = VOID
    operands: tuple[Value, ...] = ()
    """In written order. A call's operands are its arguments."""
    name: str = ""
    flags: tuple[str, ...] = ()
    """The words after the opcode: `nsw`, a predicate, a calling convention."""
    element: Type | None = None
    """What a GEP indexes or an alloca holds; a call's signature, where it is written out."""
    labels: tuple[str, ...] = ()
    """A terminator's targets, the default first; a phi's incoming blocks."""
    indices: tuple[int, ...] = ()
    callee: Value | None = None
    attributes: tuple[tuple[str, ...], ...] = ()
    """Of each argument of a call."""
    suffix: str = ""
    """What follows the operands: an ordering, an alignment, a call's attributes."""
    metadata: tuple[tuple[str, str], ...] = ()

    @property
    def value(self) -> Local:
        return Local(self.type, self.name)

    @property
    def callee_name(self) -> str | None:
        return self.callee.name if isinstance(self.callee, Global) else None

    @property
    def alignment(self) -> int:
        written = re.search(r", align (\d+)", self.suffix)
        return int(written[1]) if written else 1

    @property
    def signature(self) -> Signature:
        """The function type at which a call is made."""
        if isinstance(self.element, Signature):
            return self.element
        return Signature(self.type, tuple(operand.type for operand in self.operands))

    def mapped(self, change: Callable[[Value], Value]) -> "Instruction":
        """The same instruction on other operands."""
        callee = change(self.callee) if self.callee else None
        return replace(self, operands=tuple(map(change, self.operands)), callee=callee)

    def retargeted(self, labels: Mapping[str, str]) -> "Instruction":
        return replace(self, labels=tuple(labels.get(label, label) for label in self.labels))

    def renamed(self, values: Mapping[Value, Value], labels: Mapping[str, str]) -> "Instruction":
        """As it stands in a copy of its code, in which values and blocks have other names."""
        result = values.get(self.value)
        copy = self.mapped(lambda value: values.get(value, value)).retargeted(labels)
        return replace(copy, name=result.name) if isinstance(result, Local) else copy

    def incoming(self, label: str) -> Value:
        """What a phi gives when control comes from this block."""
        return self.operands[self.labels.index(label)]

    def attached(self, kind: str) -> str | None:
        return next((node for name, node in self.metadata if name == kind), None)


@dataclass(slots=True)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list[str]:
        return list(dict.fromkeys(self.terminator.labels))

    @property
    def phis(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.opcode == "phi"]


@dataclass(frozen=True, slots=True)
class Parameter:
    type: Type
    name: str = ""
    attributes: tuple[str, ...] = ()

    @property
    def value(self) -> Local:
        return Local(self.type, self.name)


@dataclass(slots=True)
class Function:
    name: str
    result: Type
    parameters: list[Parameter]
    variadic: bool = False
    prefix: tuple[str, ...] = ()
    """Linkage, calling convention and the result's attributes."""
    suffix: str = ""
    """Attributes, section, personality and metadata."""
    blocks: list[Block] = field(default_factory=list)

    @property
    def signature(self) -> Signature:
        return Signature(self.result, tuple(p.type for p in self.parameters), self.variadic)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions


def attribute_argument(attributes: tuple[str, ...], name: str) -> str | None:
    """The text inside `name(...)` among `attributes`."""
    return next((a[len(name) + 1 : -1] for a in attributes if a.startswith(f"{name}(")), None)


def _words(*words: object) -> str:
    return " ".join(text for text in map(str, words) if text)


def _call(instruction: Instruction) -> str:
    assert instruction.callee is not None
    attributes = instruction.attributes or ((),) * len(instruction.operands)
    arguments = ", ".join(
        _words(operand.type, *words, operand.text)
        for operand, words in zip(instruction.operands, attributes, strict=True)
    )
    text = f"{instruction.element or instruction.type} {instruction.callee.text}({arguments})"
    labels = [f"label %{label}" for label in instruction.labels]
    targets = {
        "invoke": "to " + " unwind ".join(labels),
        "callbr": f"to {''.join(labels[:1])} [{', '.join(labels[1:])}]",
    }
    return _words(text, instruction.suffix, targets.get(instruction.opcode, ""))


def _operands(instruction: Instruction) -> str:
    operands = instruction.operands
    typed = [str(operand) for operand in operands]
    labels = [f"label %{label}" for label in instruction.labels]
    match instruction.opcode:
        case opcode if opcode in BINARY or opcode in ("icmp", "fcmp"):
            return f"{typed[0]}, {operands[1].text}"
        case opcode if opcode in CASTS:
            return f"{typed[0]} to {instruction.type}"
        case "phi":
            pairs = zip(operands, instruction.labels, strict=True)
            return f"{instruction.type} " + ", ".join(f"[ {v.text}, %{b} ]" for v, b in pairs)
        case "switch":
            cases = " ".join(f"{v}, {b}" for v, b in zip(typed[1:], labels[1:], strict=True))
            return f"{typed[0]}, {labels[0]} [ {cases} ]"
        case "indirectbr":
            return f"{typed[0]}, [{', '.join(labels)}]"
        case "getelementptr" | "alloca" | "load" | "landingpad":
            return ", ".join([str(instruction.element or instruction.type), *typed])
        case "va_arg":
            return f"{typed[0]}, {instruction.type}"
        case "ret" if not operands:
            return "void"
    return ", ".join([*typed, *labels, *map(str, instruction.indices)])


def instruction_text(instruction: Instruction) -> str:
    if instruction.callee is not None:
        body = _call(instruction)
    else:
        body = _operands(instruction) + instruction.suffix
    text = " ".join((instruction.opcode, *instruction.flags, body)).rstrip()
    for kind, node in instruction.metadata:
        text += f", !{kind} {node}"
    return f"%{instruction.name} = {text}" if instruction.name else text


def function_text(function: Function) -> str:
    parameters = [
        _words(p.type, *p.attributes, f"%{p.name}" if p.name else "") for p in function.parameters
    ]
    if function.variadic:
        parameters.append("...")
    name = f"@{function.name}({', '.join(parameters)})"
    header = _words(*function.prefix, function.result, name, function.suffix)
    if not function.blocks:
        return f"declare {header}"
    lines = [f"define {header} {{"]
    for block in function.blocks:
        lines.append(f"{block.name}:")
        lines += [f"  {instruction_text(instruction)}" for instruction in block.instructions]
    return "\n".join([*lines, "}"])
