"""Removes debug info and other additions to a module's code."""

import re

from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.values import NAME

_DEBUG_INFO = re.compile(r'("[^"\n]*")|\n +#dbg_.*|,? !(?:dbg|DIAssignID|heapallocsite) !\d+')


def strip_debug_info(module: Module) -> None:
    module.edit(module, _DEBUG_INFO, r"\1")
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
    module.edit(module.functions, rf", !{re.escape(PLACE)} !\d+", "")


def drop_callees(module: Module) -> None:
    """Removes the optimiser's lists of where calls may lead, which name functions that may go."""

    def emptied(attachment: re.Match[str]) -> str:
        module.metadata.nodes[attachment[1]] = "!{}"
        return ""

    module.edit(module.functions, r", !callees (!\d+)", emptied)


def drop_contraction(module: Module, function: str) -> None:
    """Removes the flags `contract` and `reassoc nsz contract` where they come with no others."""
    flags = rf"(?m)^(  %{NAME} = (?:tail )?[a-z]+) (?:reassoc nsz )?contract(?= (?!afn))"
    module.edit([function], flags, r"\1")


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
