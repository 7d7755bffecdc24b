"""Removes a module's debug info, or all of it but the lines. In C++ it is most of the text."""

import re
from collections.abc import Iterable
from functools import reduce

from gradalog.ir.module import Module

_OUTSIDE_STRINGS = r'(?=[^"\n]*(?:"[^"\n]*"[^"\n]*)*(?:\n|$))'
_RECORD = re.compile(r"\n    +#dbg_.*")
_LOCATION = re.compile(rf", !dbg !\d+{_OUTSIDE_STRINGS}")
_SUBPROGRAM = re.compile(rf" !dbg !\d+{_OUTSIDE_STRINGS}")
_ABOUT_VARIABLES = re.compile(rf", !(?:DIAssignID|heapallocsite) !\d+{_OUTSIDE_STRINGS}")
_FIELD = re.compile(r'(\w+): (?:"[^"]*"|[^,()]+)')
_ITEM = re.compile(r'"[^"]*"|(?:, )?(!\d+)')
_FIELDS_FOR_LINES = {
    "!DISubprogram": ("name", "file", "line", "type", "spFlags", "unit", "keyInstructions"),
    "!DICompileUnit": ("language", "file", "emissionKind"),
    "!DISubroutineType": (),
}


def _remove(module: Module, names: Iterable[str], *patterns: re.Pattern[str]) -> None:
    """One at a time, since a pattern with a fixed start is found much faster."""
    for name in names:
        module.set_text(
            name, reduce(lambda text, each: each.sub("", text), patterns, module.text(name))
        )


def strip_debug_info(module: Module) -> None:
    _remove(module, module, _RECORD, _ABOUT_VARIABLES, _LOCATION, _SUBPROGRAM)
    metadata = module.metadata
    metadata.named.pop("!llvm.dbg.cu", None)

    def unless_debug_info(item: re.Match[str]) -> str:
        return (
            "" if metadata.nodes.get(item[1], "").startswith(("!DI", "distinct !DI")) else item[0]
        )

    metadata.keep_named_in(
        map(module.text, module),
        lambda node: _ITEM.sub(unless_debug_info, node).replace("!{, ", "!{"),
    )


def _for_lines(node: str) -> str:
    kind, _, fields = node.partition("(")
    if (wanted := _FIELDS_FOR_LINES.get(kind.removeprefix("distinct "))) is None:
        return node
    kept = ", ".join(field[0] for field in _FIELD.finditer(fields) if field[1] in wanted)
    return f"{kind}({kept or 'types: null'})"


def keep_only_lines(module: Module) -> None:
    """Each instruction keeps its file, line and function. Types and variables go."""
    _remove(module, module.bodies(), _RECORD, _ABOUT_VARIABLES)
    _remove(module, (name for name in module if not module.has_body(name)), _LOCATION, _SUBPROGRAM)
    module.metadata.keep_named_in(map(module.text, module), _for_lines)
