"""Removes debug info from a module."""

from __future__ import annotations

import re

from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module

_ATTACHMENT = re.compile(r'"[^"\n]*"|,? !(?:dbg|DIAssignID|heapallocsite) !\d+')


def without_records(text: str) -> str:
    """A function's text less the records that follow its variables."""
    return re.sub(r"\n +#dbg_.*", "", text)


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
