"""Reads the IR text that LLVM prints, a line at a time, so that lines of one shape cost little."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from lark import Lark, LarkError, Token, Transformer, v_args

from gradalog.ir import types
from gradalog.ir.code import Block, Function, Instruction, IRError, Parameter, attribute_argument
from gradalog.ir.grammars import build_parser
from gradalog.ir.types import I1, PTR, VOID, Signature, Struct, Type, Vector, scalar_of
from gradalog.ir.values import NAME, Aggregate, Expression, Global, Literal, Local, Value

Words = tuple[str, ...]
Untyped = Callable[[Type], Value]
"""A value as written, which waits for the type that stands elsewhere in its line."""

_LINE = re.compile(
    rf"(?:%(?P<name>{NAME}) = )?(?P<body>.*?)(?=,|$)"
    r"(?P<suffix>(?:, align \d+)?(?:, addrspace\(\d+\))?)"
)
_ATTACHMENT = re.compile(r", !([-\w.]+) (!\d+)(?=(?:, ![-\w.]+ !\d+)*$)")
_BLANKABLE = re.compile(r"%(?!struct\.|class\.|union\.)([-\w$.]+)")
_LABEL = re.compile(rf"({NAME}):")
_TARGET = re.compile(rf"label %({NAME})")


def _shaped_like(element: Type, *models: Value) -> Type:
    counts = [model.type.count for model in models if isinstance(model.type, Vector)]
    return Vector(counts[0], element) if counts else element


def _plain_result(opcode: str, operands: tuple[Value, ...]) -> Type:
    first, last = operands[0].type, operands[-1].type
    match opcode:
        case "store" | "resume":
            return VOID
        case "select" | "atomicrmw":
            return last
        case "cmpxchg":
            return Struct((last, I1))
        case "extractelement":
            return scalar_of(first)
        case "shufflevector":
            return _shaped_like(scalar_of(first), operands[-1])
    return first


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    def scalar(self, token: Token) -> Type:
        text = str(token)
        if text.startswith("ptr"):
            return types.Pointer(int(text[14:-1] or 0))
        if text in types.FLOAT_BITS:
            return types.Float(text)
        return types.Integer(int(text[1:])) if text[0] == "i" else types.Sizeless(text)

    def named(self, token: Token) -> Type:
        return types.Named(token[1:])

    def vector(self, count: Token, element: Type) -> Type:
        return Vector(int(count), element)

    def array(self, count: Token, element: Type) -> Type:
        return types.Array(int(count), element)

    def struct(self, *fields: Type) -> Type:
        return Struct(fields)

    def packed_struct(self, *fields: Type) -> Type:
        return Struct(fields, packed=True)

    def signature(self, result: Type, parameters: tuple[list[Parameter], bool]) -> Type:
        return Signature(result, tuple(p.type for p in parameters[0]), parameters[1])

    def local(self, token: Token) -> Untyped:
        return lambda type_: Local(type_, token[1:])

    def global_(self, token: Token) -> Untyped:
        return lambda type_: Global(type_, token[1:])

    def literal(self, token: Token) -> Untyped:
        return lambda type_: Literal(type_, str(token))

    def vector_constant(self, *members: Value) -> Untyped:
        return lambda type_: Aggregate(type_, members, "<>")

    def array_constant(self, members: tuple[Value, ...]) -> Untyped:
        return lambda type_: Aggregate(type_, members, "[]")

    def struct_constant(self, members: tuple[Value, ...]) -> Untyped:
        return lambda type_: Aggregate(type_, members, "{}")

    def packed_constant(self, members: tuple[Value, ...]) -> Untyped:
        return lambda type_: Aggregate(type_, members, "<{}>")

    def offset_constant(
        self, opcode: Token, flags: Words, element: Type, members: tuple[Value, ...]
    ) -> Untyped:
        return self.folded_constant(opcode, flags, members, element)

    def folded_constant(
        self, opcode: Token, flags: Words, members: tuple[Value, ...], detail: Type | None
    ) -> Untyped:
        return lambda type_: Expression(type_, str(opcode), flags, members, detail)

    def typed(self, type_: Type, value: Untyped) -> Value:
        return value(type_)

    def words(self, *tokens: Token) -> Words:
        return tuple(map(str, tokens))

    def members(self, *items: object) -> tuple[object, ...]:
        return items

    arguments = incoming = argument = members

    def label(self, token: Token) -> str:
        return token[1:]

    def parameter(self, type_: Type, attributes: Words, name: Token | None) -> Parameter:
        return Parameter(type_, name[1:] if name else "", attributes)

    def parameters(self, *items: Parameter | Token) -> tuple[list[Parameter], bool]:
        return [item for item in items if isinstance(item, Parameter)], "..." in items

    def header(
        self,
        prefix: Words,
        result: Type,
        name: Token,
        parameters: tuple[list[Parameter], bool],
        rest: Token | None,
    ) -> Function:
        return Function(name[1:], result, *parameters, prefix, str(rest or ""))

    def binary(self, opcode: Token, flags: Words, left: Value, right: Untyped) -> Instruction:
        return Instruction(str(opcode), left.type, (left, right(left.type)), flags=flags)

    def compare(self, opcode: Token, flags: Words, left: Value, right: Untyped) -> Instruction:
        operands = (left, right(left.type))
        return Instruction(str(opcode), _shaped_like(I1, left), operands, flags=flags)

    def cast(self, opcode: Token, flags: Words, operand: Value, target: Type) -> Instruction:
        return Instruction(str(opcode), target, (operand,), flags=flags)

    def plain(self, opcode: Token, flags: Words, *rest: Any) -> Instruction:
        operands, suffix = rest[:-1], f" {rest[-1]}" if rest[-1] else ""
        result = _plain_result(opcode, operands)
        return Instruction(str(opcode), result, operands, flags=flags, suffix=suffix)

    def member(self, opcode: Token, *rest: Value | Token) -> Instruction:
        # An extractvalue's own type may hide behind a name, so `parse_function` fills it in.
        operands = tuple(item for item in rest if isinstance(item, Value))
        indices = tuple(int(item) for item in rest if isinstance(item, Token))
        return Instruction(str(opcode), operands[0].type, operands, indices=indices)

    def indexed(self, opcode: Token, flags: Words, element: Type, *operands: Value) -> Instruction:
        result = PTR if opcode == "alloca" else _shaped_like(scalar_of(operands[0].type), *operands)
        return Instruction(str(opcode), result, operands, flags=flags, element=element)

    def load(self, flags: Words, type_: Type, address: Value, order: Token | None) -> Instruction:
        suffix = f" {order}" if order else ""
        return Instruction("load", type_, (address,), flags=flags, suffix=suffix)

    def phi(self, flags: Words, type_: Type, *incoming: tuple[Untyped, Token]) -> Instruction:
        operands = tuple(value(type_) for value, _ in incoming)
        labels = tuple(block[1:] for _, block in incoming)
        return Instruction("phi", type_, operands, flags=flags, labels=labels)

    def ret(self, type_: Type, value: Untyped | None) -> Instruction:
        return Instruction("ret", operands=(value(type_),) if value else ())

    def branch(self, *items: Value | str) -> Instruction:
        operands = tuple(item for item in items if isinstance(item, Value))
        labels = tuple(item for item in items if isinstance(item, str))
        return Instruction("br", operands=operands, labels=labels)

    def switch(self, *items: Value | str) -> Instruction:
        return replace(self.branch(*items), opcode="switch")

    def indirect_branch(self, *items: Value | str) -> Instruction:
        return replace(self.branch(*items), opcode="indirectbr")

    def va_arg(self, arguments: Value, type_: Type) -> Instruction:
        return Instruction("va_arg", type_, (arguments,))

    def landing_pad(self, type_: Type, rest: Token) -> Instruction:
        return Instruction("landingpad", type_, suffix=f" {rest}")

    def bare(self, opcode: Token, rest: Token | None) -> Instruction:
        return Instruction(str(opcode), suffix=str(rest or ""))

    def call(
        self,
        opcode: Token,
        flags: Words,
        written: Type,
        callee: Untyped,
        arguments: tuple[tuple[Type, Words, Untyped], ...],
        rest: Token | None,
    ) -> Instruction:
        suffix, marker, targets = f" {rest or ''}".partition(" to label ")
        return Instruction(
            opcode.split()[-1],  # `tail` is only a hint, and a rewritten caller may belie it
            written.result if isinstance(written, Signature) else written,
            tuple(value(type_) for type_, _, value in arguments),
            flags=flags,
            element=written if isinstance(written, Signature) else None,
            labels=tuple(_TARGET.findall(marker + targets)),
            callee=callee(PTR),
            attributes=tuple(words for _, words, _ in arguments),
            suffix=suffix.strip(),
        )


@cache
def _parser() -> Lark:
    return build_parser("llvm", ["instruction", "header", "type", "typed"], _Build())


def _parse(text: str, start: str) -> Any:
    try:
        return _parser().parse(text, start=start)
    except LarkError:
        raise IRError(f"this IR is not supported: {text[:200]}") from None


@cache
def parse_type(text: str) -> Type:
    type_: Type = _parse(text, "type")
    return type_


def hidden_result(attributes: tuple[str, ...]) -> Type | None:
    """The type of the result that a parameter with these attributes points to."""
    text = attribute_argument(attributes, "sret")
    return parse_type(text) if text else None


def by_value(attributes: tuple[str, ...]) -> Type | None:
    """The type of which a pointer with these attributes passes a copy."""
    text = attribute_argument(attributes, "byval")
    return parse_type(text) if text else None


def parse_value(text: str) -> Value:
    value: Value = _parse(text, "typed")
    return value


@lru_cache(maxsize=1 << 16)
def _parse_shape(shape: str) -> Instruction | None:
    """The line whose locals and labels are all `%_`, unless one of those is something else."""
    instruction: Instruction = _parse(shape, "instruction")
    values = (*instruction.operands, instruction.callee)
    blanks = sum(isinstance(value, Local) and value.name == "_" for value in values)
    return instruction if blanks + instruction.labels.count("_") == shape.count("%_") else None


def _parse_body(text: str) -> tuple[Instruction, list[str]]:
    """Most lines differ from an earlier one only in their names, which this gives apart."""
    names = _BLANKABLE.findall(text)
    shape = _parse_shape(_BLANKABLE.sub("%_", text))
    return (shape, names) if shape else (_parse(text, "instruction"), [])


@lru_cache(maxsize=1 << 17)
def parse_instruction(line: str) -> Instruction:
    body, *attached = _ATTACHMENT.split(line)
    parts = _LINE.fullmatch(body)
    assert parts is not None
    shape, names = _parse_body(parts["body"])
    callee, operands, labels = shape.callee, shape.operands, shape.labels
    if names:
        pending = iter(names)

        def value(each: Value) -> Value:
            blank = isinstance(each, Local) and each.name == "_"
            return Local(each.type, next(pending)) if blank else each

        def label(each: str) -> str:
            return next(pending) if each == "_" else each

        if shape.opcode == "phi":
            pairs = [(value(v), label(b)) for v, b in zip(operands, labels, strict=True)]
            operands, labels = zip(*pairs, strict=True)
        else:
            callee = callee and value(callee)
            operands, labels = tuple(map(value, operands)), tuple(map(label, labels))
    return Instruction(
        shape.opcode,
        shape.type,
        operands,
        parts["name"] or "",
        shape.flags,
        shape.element,
        labels,
        shape.indices,
        callee,
        shape.attributes,
        shape.suffix + parts["suffix"],
        tuple(zip(attached[::3], attached[1::3], strict=True)),
    )


def parse_header(text: str) -> Function:
    """A `define` or `declare` without its body."""
    line = text.partition("\n")[0].removesuffix(" {")
    function: Function = _parse(re.sub(r"^\w+( ![\w.]+ !\d+)* ", "", line), "header")
    return function


def without_records(text: str) -> str:
    """A function's text less the records that follow its variables."""
    return re.sub(r"\n +#dbg_.*", "", text)


def parse_function(text: str, member_type: Callable[[Type, tuple[int, ...]], Type]) -> Function:
    """A function whose blocks and values all have names. Debug records are dropped."""
    function = parse_header(text)
    text = without_records(text)
    for line in re.sub(r"\n(?:    +|  (?=\]))", " ", text).split("\n")[1:-1]:
        if line.startswith("  "):
            instruction = parse_instruction(line[2:])
            if instruction.opcode == "extractvalue":
                type_ = member_type(instruction.type, instruction.indices)
                instruction = replace(instruction, type=type_)
            function.blocks[-1].instructions.append(instruction)
        elif label := _LABEL.match(line):
            function.blocks.append(Block(label[1]))
    return function
