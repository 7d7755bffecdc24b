"""Finds, replaces and removes pieces of a module's text, without parsing the rest."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from gradalog.ir.code import Function, Instruction, instruction_text
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module, renamed
from gradalog.ir.parser import parse_instruction, without_records
from gradalog.ir.values import NAME

Kind = re.Pattern[str]
"""Which instructions are meant. Those that are to be parsed must each take one line."""

_INDIRECT_CALL = re.compile(rf"\b(?:call|invoke) [^@\n]* %{NAME}\(")


def _kind(start: str) -> Kind:
    return re.compile(rf"\n  (?P<line>(?:%(?P<name>{NAME}) = )?(?:tail )?{start}.*)")


def with_opcode(*opcodes: str, flags: Sequence[str] = ()) -> Kind:
    """If `flags` are given, the instruction has one of them."""
    flagged = f"(?:[a-z]+ )*?(?:{'|'.join(flags)}) " if flags else ""
    return _kind(f"(?:{'|'.join(opcodes)}) {flagged}")


def calls_of(prefix: str) -> Kind:
    return _kind(f"call .* @{re.escape(prefix)}")


def with_suffix(words: str) -> Kind:
    """`words` are a part of the instruction's `suffix`."""
    return _kind(f".*{re.escape(words)}")


def with_group(group: str) -> Kind:
    """Calls that have this group of attributes."""
    return _kind(rf"call .*\) {group}\b")


def picking_from(prefix: str) -> Kind:
    """GEPs into a named struct."""
    return _kind(f"getelementptr (?:[a-z]+ )*%{re.escape(prefix)}")


def giving(name: str) -> Kind:
    """The instruction whose result has this name."""
    return re.compile(rf"\n  (?P<line>%(?P<name>{re.escape(name)}) = .*)")


THROUGH_POINTER = _kind(rf"call [^@\n]* %{NAME}\(")


def find(module: Module, function: str, kind: Kind) -> list[Instruction]:
    return [parse_instruction(each["line"]) for each in kind.finditer(module.text(function))]


def result_names(module: Module, function: str, kind: Kind) -> set[str]:
    return {each["name"] for each in kind.finditer(module.text(function)) if each["name"]}


def rewrite(
    module: Module,
    functions: Iterable[str],
    kind: Kind,
    change: Callable[[Module, Instruction], list[Instruction]],
) -> None:
    """`change` gives the instructions that take the place of one, and may add functions."""

    def changed(found: re.Match[str]) -> str:
        instructions = change(module, parse_instruction(found["line"]))
        return "".join(f"\n  {instruction_text(each)}" for each in instructions)

    for name in list(functions):
        text, changes = kind.subn(changed, module.text(name))
        if changes:
            module.set_text(name, text)


def count(module: Module, function: str) -> int:
    """About as many as the function has instructions."""
    return module.text(function).count("\n  ")


def calls_through_pointer(module: Module, function: str) -> bool:
    return bool(_INDIRECT_CALL.search(module.text(function)))


def first_arguments(module: Module, function: str, callees: Iterable[str]) -> list[str]:
    """The global that each use of these gets first, past a hidden result, or else nothing."""
    named = "|".join(map(re.escape, callees))
    passed = rf"\((?:ptr [^,]*sret\(.*?\)[^,]*, )?ptr (?:\w+ )*@({NAME})"
    body = module.text(function).partition("\n")[2]
    return re.findall(rf"@(?:{named})(?![\w.$])(?:{passed})?", body)


def branching_functions(module: Module, function: str) -> set[str]:
    """The functions of the source whose conditional branches stand in it."""
    nodes = re.findall(r"\n  br i1 .* !dbg (!\d+)", module.text(function))
    return {place.function for place in map(module.metadata.place, nodes) if place}


@contextmanager
def keeping_records(module: Module, name: str) -> Iterator[Function]:
    """The parsed function, to change. Its debug records then come back, at their blocks' ends."""
    _, *parts = re.split(rf"\n({NAME}):", module.text(name))
    texts = dict(zip(parts[::2], parts[1::2], strict=True))
    yield (function := module.function(name))
    for block in function.blocks:
        records = re.findall(r"\n  ( +#dbg_.*)", texts.get(block.name, ""))
        block.instructions[-1:-1] = map(Instruction, records)
    module.set_text(name, module.text(name))


def redirect_calls(
    module: Module, callees: dict[str, str], callers: Iterable[str] | None = None
) -> None:
    """In the `callers`, or in all functions. Other uses of the old callees stay."""
    callers = module.bodies() if callers is None else callers
    call = rf"\A.*|@({NAME})\("  # the header is passed over
    module.edit(callers, call, lambda m: f"@{callees[m[1]]}(" if m[1] in callees else m[0])


def copy_function(module: Module, name: str, copy: str) -> None:
    """The copy is static. Its instructions keep their lines, but only one function may own a node
    of debug info."""
    header, _, body = module.text(name).partition("\n")
    header = re.sub(r" !dbg !\d+", "", renamed(header, {name: copy}))
    module.functions[copy] = f"{header}\n{without_records(body)}"
    module.set_linkage(copy, "internal")


def drop_places(module: Module) -> None:
    """Removes the source lines that preparation kept for messages."""
    module.edit(module.functions, rf", !{re.escape(PLACE)} !\d+", "")


def drop_callees(module: Module) -> None:
    """Removes the optimiser's lists of where calls may lead, which name functions that may go."""

    def emptied(attachment: re.Match[str]) -> str:
        module.metadata.nodes[attachment[1]] = "!{}"
        return ""

    module.edit(module.functions, r", !callees (!\d+)", emptied)


def drop_format_flags(module: Module) -> None:
    """Lets the module be linked with one that merges its version of DWARF in another way."""
    flags, metadata = "!llvm.module.flags", module.metadata
    nodes = re.findall(r"!\d+", metadata.named.get(flags, ""))
    kept = (node for node in nodes if '"Dwarf Version"' not in metadata.nodes[node])
    metadata.named[flags] = "!{" + ", ".join(kept) + "}"


def drop_contraction(module: Module, function: str) -> None:
    """Removes the flags `contract`, `reassoc`, both, and `reassoc nsz contract`, where they come
    with no others."""
    freedom = "(?:(?:reassoc (?:nsz )?)?contract|reassoc)(?= (?!nnan|ninf|nsz|arcp|contract|afn))"
    module.edit([function], rf"(?m)^(  %{NAME} = (?:tail )?[a-z]+) {freedom}", r"\1")


def drop_surroundings(module: Module) -> None:
    """Leaves a part of a program with nothing that names the rest: comdats, assembly, metadata."""
    module.preamble = [line for line in module.preamble if line.startswith("target ")]
    for node, text in module.metadata.nodes.items():  # it may name a function that is gone
        if text.startswith("!DITemplateValueParameter("):
            module.metadata.nodes[node] = re.sub(rf"value: ptr @{NAME}", "value: ptr null", text)
    for name in module.metadata.named.keys() - {"!llvm.dbg.cu", "!llvm.module.flags"}:
        del module.metadata.named[name]


def without_optnone(text: str) -> str:
    """A module's text, in which the functions that were closed to the optimiser are open to it."""
    group = r"\nattributes #.* optnone.*"
    return re.sub(group, lambda found: re.sub(" (optnone|noinline)", "", found[0]), text)
