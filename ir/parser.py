"""Reads the IR text that LLVM prints, a line at a time, so that lines of one shape cost little."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

from lark import Lark, LarkError, Token, Transformer, v_args

from gradalog.base.grammars import build_parser
from gradalog.ir import code, types
from gradalog.ir.code import Block, Function, Instruction, IRError, Parameter, attribute_argument
from gradalog.ir.types import I1, PTR, VOID, Signature, Struct, Type, Vector, scalar_of
from gradalog.ir.values import NAME, Aggregate, Expression, Global, Literal, Local, Value

Words = tuple[str, ...]

_LINE = re.compile(
    rf"(?:%(?P<name>{NAME}) = )?(?P<body>.*?)(?=,|$)"
    r"(?P<suffix>(?:, align \d+)?(?:, addrspace\(\d+\))?)"
)
_ATTACHMENT = re.compile(r", !([-\w.]+) (!\d+)(?=(?:, ![-\w.]+ !\d+)*$)")
_BLANKABLE = re.compile(r"%(?!struct\.|class\.|union\.)([-\w$.]+)")
_LABEL = re.compile(rf"({NAME}):")
_TARGET = re.compile(rf"label %({NAME})")


def _shaped_like(element: Type, *models: Type) -> Type:
    counts = [model.count for model in models if isinstance(model, Vector)]
    return Vector(counts[0], element) if counts else element


def _result(opcode: str, written: list[Type]) -> Type:
    """From the types that are written in the instruction. That of an extractvalue may hide behind
    a name, so `parse_function` fills it in."""
    match opcode:
        case "store" | "fence" | "ret" | "br" | "switch" | "indirectbr" | "resume" | "unreachable":
            return VOID
        case "icmp" | "fcmp":
            return _shaped_like(I1, *written)
        case "cmpxchg":
            return Struct((written[-1], I1))
        case "extractelement":
            return scalar_of(written[0])
        case "shufflevector":
            return _shaped_like(scalar_of(written[0]), written[-1])
        case "getelementptr":
            return _shaped_like(scalar_of(written[1]), *written[1:])
        case "alloca":
            return PTR
    return written[-1 if opcode in code.CASTS or opcode in ("select", "atomicrmw", "va_arg") else 0]


def _tokens(items: Iterable[object], *kinds: str) -> Words:
    return tuple(str(item) for item in items if isinstance(item, Token) and item.type in kinds)


def _values(items: Iterable[object]) -> tuple[Value, ...]:
    return tuple(item for item in items if isinstance(item, Value))


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    """A value is void at first, since its type stands elsewhere in its line."""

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

    def signature(self, result: Type, *items: Parameter | Token) -> Type:
        parameters = tuple(item.type for item in items if isinstance(item, Parameter))
        return Signature(result, parameters, "..." in items)

    def local(self, token: Token) -> Value:
        return Local(VOID, token[1:])

    def global_(self, token: Token) -> Value:
        return Global(VOID, token[1:])

    def literal(self, token: Token) -> Value:
        return Literal(VOID, str(token))

    def aggregate(self, *items: Token | Value) -> Value:
        return Aggregate(VOID, _values(items), "".join(i for i in items if isinstance(i, Token)))

    def expression(self, opcode: Token, *items: Token | Type | Value) -> Value:
        detail = next((item for item in items if isinstance(item, Type)), None)
        return Expression(VOID, str(opcode), _tokens(items, "WORD"), _values(items), detail)

    def typed(self, type_: Type, value: Value) -> Value:
        return replace(value, type=type_)

    def words(self, *tokens: Token) -> Words:
        return tuple(map(str, tokens))

    def argument(self, type_: Type, attributes: Words, value: Value) -> tuple[Value, Words]:
        return self.typed(type_, value), attributes

    def parameter(self, type_: Type, attributes: Words, name: Token | None) -> Parameter:
        return Parameter(type_, name[1:] if name else "", attributes)

    def header(self, prefix: Words, result: Type, name: Token, *items: Any) -> Function:
        *listed, rest = items
        parameters = [item for item in listed if isinstance(item, Parameter)]
        return Function(name[1:], result, parameters, "..." in listed, prefix, str(rest or ""))

    def instruction(self, opcode: Token, *items: Token | Type | Value) -> Instruction:
        """Each operand has the type that was last written before it."""
        written, operands = list[Type](), list[Value]()
        for item in items:
            if isinstance(item, Value):
                operands.append(self.typed(written[-1], item))
            elif not isinstance(item, Token):
                written.append(item)
        endings = (f" {words}" for words in _tokens(items, "ORDERING", "CLAUSES"))
        return Instruction(
            str(opcode),
            _result(opcode, written),
            tuple(operands),
            flags=_tokens(items, "WORD"),
            element=written[0] if opcode in ("getelementptr", "alloca") else None,
            labels=tuple(label[1:] for label in _tokens(items, "LOCAL")),
            indices=tuple(map(int, _tokens(items, "NUMBER"))),
            suffix="".join([*endings, *_tokens(items, "REST")]),
        )

    def call(self, opcode: Token, flags: Words, written: Type, *items: Any) -> Instruction:
        callee, *arguments, rest = items
        suffix, marker, targets = f" {rest or ''}".partition(" to label ")
        return Instruction(
            opcode.split()[-1],  # `tail` is only a hint, and a rewritten caller may belie it
            written.result if isinstance(written, Signature) else written,
            tuple(value for value, _ in arguments),
            flags=flags,
            element=written if isinstance(written, Signature) else None,
            labels=tuple(_TARGET.findall(marker + targets)),
            callee=self.typed(PTR, callee),
            attributes=tuple(words for _, words in arguments),
            suffix=suffix.strip(),
        )


@cache
def _parser() -> Lark:
    starts = ["line", "header", "type", "typed"]
    return build_parser(Path(__file__).with_name("llvm.lark"), start=starts, transformer=_Build())


def _parse(text: str, start: str) -> Any:
    try:
        return _parser().parse(text, start=start)
    except LarkError:
        raise IRError(f"this IR is not supported: {text[:200]}") from None


@cache
def parse_type(text: str) -> Type:
    return cast(Type, _parse(text, "type"))


def hidden_result(attributes: Words) -> Type | None:
    """The type of the result that a parameter with these attributes points to."""
    return parse_type(text) if (text := attribute_argument(attributes, "sret")) else None


def by_value(attributes: Words) -> Type | None:
    """The type of which a pointer with these attributes passes a copy."""
    return parse_type(text) if (text := attribute_argument(attributes, "byval")) else None


def parse_value(text: str) -> Value:
    return cast(Value, _parse(text, "typed"))


@lru_cache(maxsize=1 << 16)
def _parse_shape(shape: str) -> Instruction | None:
    """The line whose locals and labels are all `%_`, unless one of those is something else."""
    instruction: Instruction = _parse(shape, "line")
    values = (*instruction.operands, instruction.callee)
    blanks = sum(isinstance(value, Local) and value.name == "_" for value in values)
    return instruction if blanks + instruction.labels.count("_") == shape.count("%_") else None


@lru_cache(maxsize=1 << 17)
def parse_instruction(line: str) -> Instruction:
    """Most lines differ from an earlier one only in their names, which are filled in afterwards."""
    body, *attached = _ATTACHMENT.split(line)
    parts = _LINE.fullmatch(body)
    assert parts is not None
    blanked = _parse_shape(_BLANKABLE.sub("%_", parts["body"]))
    shape: Instruction = blanked or _parse(parts["body"], "line")
    names = iter(_BLANKABLE.findall(parts["body"]) if blanked else ())

    def label(each: str) -> str:
        return next(names, each) if each == "_" else each

    def value(each: Value) -> Value:
        return Local(each.type, label(each.name)) if isinstance(each, Local) else each

    callee = shape.callee and value(shape.callee)
    if shape.opcode == "phi":
        pairs = [(value(v), label(b)) for v, b in zip(shape.operands, shape.labels, strict=True)]
        operands, labels = zip(*pairs, strict=True)
    else:
        operands, labels = tuple(map(value, shape.operands)), tuple(map(label, shape.labels))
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
    parts = re.fullmatch(r"\w+(?: ![\w.]+ !\d+)* (.*?)((?: ![\w.]+ !\d+)*)", line)
    assert parts is not None
    function = cast(Function, _parse(parts[1], "header"))
    function.suffix = (function.suffix + parts[2]).strip()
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
