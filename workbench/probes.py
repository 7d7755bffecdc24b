"""Builds a library in which one function, and its derivative by the user's rules, can be called."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gradalog.driver.flags import CommandLine
from gradalog.driver.grad import build_code
from gradalog.driver.native.linker import link_library
from gradalog.driver.program import Program
from gradalog.emit.entries import Entry
from gradalog.extract.declared import Source, source_parameters
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction, attribute_argument
from gradalog.ir.module import Module
from gradalog.ir.types import DOUBLE, PTR, VOID, Float, Integer, Pointer
from gradalog.ir.values import Global, spell

PROBE = "gradalog_probe"
_SCALARS = {"double": "double", "float": "float", "integer": "int32_t"}


class Untestable(Exception):
    """Why a rule cannot be tried. That is no fault of the rule."""


@dataclass(frozen=True)
class Claim:
    """What some rows say of a function's derivative."""

    function: str
    relation: str
    mode: str
    indices: Collection[int] | None = None
    """The arguments that it covers. None is all of them, and the memory behind them."""


@dataclass(frozen=True)
class Probe:
    path: Path
    entry: Entry
    request: Request
    header: Function
    """Of the function itself. The probe returns its result as a double, or else zero."""


def _sources(module: Module, name: str, kinds: Mapping[int, str]) -> list[Source]:
    header = module.header(name)
    sources = [Source(f"x{index}") for index in range(len(header.parameters))]
    if module.has_body(name):
        sources = source_parameters(module, name)[0]
    for index, (parameter, source) in enumerate(zip(header.parameters, sources, strict=True)):
        kind = kinds.get(index) if isinstance(parameter.type, Pointer) else None
        is_struct = source.layout is not None and source.scalar is None and kind is None
        is_hidden = any(attribute_argument(parameter.attributes, a) for a in ("sret", "byval"))
        is_plain = isinstance(parameter.type, Float | Integer | Pointer) and kind != "pointer"
        if is_struct or is_hidden or not is_plain:
            raise Untestable(f"`{source.name}` is not a plain number or an array of those")
        sources[index] = Source(source.name, scalar=_SCALARS.get(kind or "", source.scalar))
    if header.variadic or not (isinstance(header.result, Float | Integer) or header.result == VOID):
        raise Untestable("it takes any number of arguments, or does not return a plain number")
    return sources


def _add_probe(module: Module, header: Function) -> None:
    builder, values = Builder.define(module, PROBE, DOUBLE, header.signature.parameters)
    attributes = tuple(parameter.attributes for parameter in header.parameters)
    callee = Global(PTR, header.name)
    call = Instruction("call", header.result, tuple(values), callee=callee, attributes=attributes)
    result = builder.add(call)
    is_float = isinstance(header.result, Float)
    builder.ret(builder.convert(result, DOUBLE) if is_float else builder.real(0, DOUBLE))
    builder.function.prefix = ()


def build_probe(
    program: Module,
    rules: Rules,
    claim: Claim,
    kinds: Mapping[int, str],
    line: CommandLine,
    path: Path,
) -> Probe:
    """`kinds` says what the pointer arguments lead to, where the user's rows do."""
    module, name = program.copy(), spell(claim.function)
    header, arguments = module.header(name), []
    for index, source in enumerate(_sources(module, name, kinds)):
        type_ = header.parameters[index].type
        if isinstance(type_, Pointer):
            is_active = claim.indices is None and "int" not in (source.scalar or "")
        else:
            is_active = isinstance(type_, Float) and (
                claim.indices is None or index in claim.indices
            )
        is_dup = isinstance(type_, Pointer) or claim.mode == "forward"
        activity = "const" if not is_active else "dup" if is_dup else "out"
        arguments.append(Argument(source, activity, apart=isinstance(type_, Pointer)))
    if all(argument.activity == "const" for argument in arguments):
        raise Untestable("none of the arguments that its rows cover holds a float")
    _add_probe(module, header)
    request = Request(PROBE, claim.mode, tuple(arguments), "out")
    opened = Program(Module(str(module)), rules)
    entry, code = build_code(opened, request, f"a call of `{claim.function}`", line.cpu)
    link_library(code, path, line.linker_flags)
    return Probe(path, entry, replace(request, function=claim.function), header)
