"""Finds and replaces instructions of one kind, without parsing the rest of their function."""

import re
from collections.abc import Callable, Iterable, Sequence

from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.parser import parse_instruction
from gradalog.ir.printer import instruction_text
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


def redirect_calls(module: Module, callees: dict[str, str]) -> None:
    """Other uses of the old callees stay."""
    call = rf"\A.*|@({NAME})\("  # the header is passed over
    module.edit(module.bodies(), call, lambda m: f"@{callees[m[1]]}(" if m[1] in callees else m[0])
