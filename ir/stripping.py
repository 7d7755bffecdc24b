"""Removes debug info and other additions to a module's code."""

from __future__ import annotations

import re

from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.parser import without_records
from gradalog.ir.values import NAME

_ATTACHMENT = re.compile(r'"[^"\n]*"|,? !(?:dbg|DIAssignID|heapallocsite) !\d+')


def strip_debug_info(module: Module) -> None:
    for name in [*module.variables, *module.functions]:
        text = without_records(module.text(name))
        module.set_text(name, _ATTACHMENT.sub(lambda m: m[0] if m[0][0] == '"' else "", text))
    metadata = module.metadata
    metadata.named.pop("!llvm.dbg.cu", None)
    debug = {node for node, text in metadata.nodes.items() if re.match(r"(distinct )?!DI", text)}

    def kept(item: re.Match[str]) -> str:
        return "" if item[1] in debug else item[0]

    metadata.nodes = {
        node: re.sub(r'"[^"]*"|(?:, )?(!\d+)', kept, text).replace("!{, ", "!{")
        for node, text in metadata.nodes.items()
        if node not in debug
    }


def drop_places(module: Module) -> None:
    """Removes the source lines that preparation kept for messages."""
    for name in module.functions:
        module.set_text(name, re.sub(rf", !{re.escape(PLACE)} !\d+", "", module.text(name)))


def drop_callees(module: Module) -> None:
    """Removes the optimiser's lists of where calls may lead, which name functions that may go."""
    for name in module.functions:
        text = module.text(name)
        for node in set(re.findall(r", !callees (!\d+)", text)):
            module.metadata.nodes[node] = "!{}"
        module.set_text(name, re.sub(r", !callees !\d+", "", text))


def drop_contraction(module: Module, function: str) -> None:
    """Removes the flags `contract` and `reassoc nsz contract` where they come with no others."""
    flags = rf"(?m)^(  %{NAME} = (?:tail )?[a-z]+) (?:reassoc nsz )?contract(?= (?!afn))"
    module.set_text(function, re.sub(flags, r"\1", module.text(function)))


def drop_surroundings(module: Module) -> None:
    """Leaves a part of a program with nothing that names the rest: comdats, assembly, metadata."""
    module.preamble = [line for line in module.preamble if line.startswith("target ")]
    for node, text in module.metadata.nodes.items():  # it may name a function that is gone
        if text.startswith("!DITemplateValueParameter("):
            module.metadata.nodes[node] = re.sub(rf"value: ptr @{NAME}", "value: ptr null", text)
    module.metadata.named = {
        name: nodes
        for name, nodes in module.metadata.named.items()
        if name in ("!llvm.dbg.cu", "!llvm.module.flags")
    }


def without_optnone(text: str) -> str:
    """A module's text, in which the functions that were closed to the optimiser are open to it."""
    group = r"\nattributes #.* optnone.*"
    return re.sub(group, lambda found: re.sub(" (optnone|noinline)", "", found[0]), text)
