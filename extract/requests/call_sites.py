"""Finds the requests in a function, and what its code shows about their arguments' memory."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from gradalog.base.errors import InputError
from gradalog.extract.requests.batch_markers import BatchReader
from gradalog.extract.requests.derivative_markers import DerivativeReader
from gradalog.extract.requests.markers import Reader, Site, entry_point
from gradalog.extract.requests.request import Request
from gradalog.ir.code import Function, Instruction
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, Pointer
from gradalog.ir.values import NULL, Global, Local, Value, symbol


def _base(reader: Reader, value: Value) -> Value | None:
    """The variable or the fresh allocation that a pointer leads into."""
    while isinstance(value, Local) and (source := reader.definitions.get(value.name)):
        if source.opcode == "alloca" or (source.callee and "noalias" in source.flags):
            return value
        if source.opcode != "getelementptr":
            return None
        value = source.operands[0]
    named = [name for _, name, _ in reader.program.layout.addresses(value)]
    return Global(value.type, named[0]) if named and named[0] in reader.program.variables else None


def _may_be_another(program: Module, base: Value) -> bool:
    variable = program.variable(base.name) if isinstance(base, Global) else None
    return variable is not None and (variable.keyword == "alias" or not variable.is_defined)


def _bases(reader: Reader) -> dict[int, list[Value]]:
    """What each parameter's operands lead into. A batch has none unless all of them are known."""
    bases = defaultdict[int, list[Value]](list)
    for (role, index), operand in reader.operands.items():
        base = _base(reader, operand.value)
        if reader.mode != "batch":
            bases[index] += [base] if base and role == "value" else []
            continue
        is_pointer = isinstance(reader.header.parameters[index].type, Pointer)
        if role == "stride" or not is_pointer or operand.value == NULL:
            continue
        if base is None or operand.in_memory is not None or _may_be_another(reader.program, base):
            return {}
        bases[index].append(base)
    return bases


def _with_aliasing(reader: Reader, request: Request) -> Request:
    """The rules know which globals a derivative uses. For a batch, that is settled here."""
    bases, arguments, is_batch = _bases(reader), list(request.arguments), reader.mode == "batch"
    reached = reader.program.reachable([reader.header.name]) if is_batch else []
    named: set[Value] = {Global(PTR, name) for name in reached}
    for index, own in ((index, own) for index, own in bases.items() if own):
        if isinstance(own[0], Global) and not is_batch:
            arguments[index] = replace(arguments[index], global_name=symbol(own[0].name))
            continue
        others = named.union(*(each for other, each in bases.items() if other != index))
        is_listed = ("lane 0", index) in reader.operands
        arguments[index] = replace(
            arguments[index],
            apart=others.isdisjoint(own),
            lanes_apart=is_listed and len(own) == len(set(own)),
        )
    return replace(request, arguments=tuple(arguments))


def _read_site(program: Module, caller: Function, call: Instruction, place: Place) -> Site:
    if not (what := entry_point(call.callee_name)):
        raise InputError("the address of an entry point is taken; call it directly")
    mode, half = what
    kind = BatchReader if mode == "batch" else DerivativeReader
    reader = kind(program, caller, call, mode, half)
    request = _with_aliasing(reader, reader.read())
    return Site(
        caller.name, call, half, place, request, reader.operands, reader.flags, reader.result_place
    )


def read_sites(program: Module, name: str) -> list[Site | InputError]:
    """The requests in one function. One that cannot be read is an error with its place."""
    caller, sites = program.function(name), list[Site | InputError]()
    for call in caller.instructions():
        named = (value.name for value in (call.callee, *call.operands) if isinstance(value, Global))
        if not any(map(entry_point, named)):
            continue
        place = program.metadata.place(call.attached("dbg")) or Place(symbol(name), 0, symbol(name))
        try:
            sites.append(_read_site(program, caller, call, place))
        except InputError as error:
            sites.append(type(error)(f"{place}: {error}"))
    return sites
