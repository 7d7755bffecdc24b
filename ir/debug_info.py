"""Removes a module's debug info, or all of it but the lines. In C++ it is most of the text."""

import re

from gradalog.ir.module import Module

_OUTSIDE_STRINGS = r'(?=[^"\n]*(?:"[^"\n]*"[^"\n]*)*(?:\n|$))'
_RECORD = re.compile(r"\n    +#dbg_.*")
_ATTACHED = re.compile(rf",? !(?:dbg|DIAssignID|heapallocsite) !\d+{_OUTSIDE_STRINGS}")
_ABOUT_VARIABLES = re.compile(rf", !(?:DIAssignID|heapallocsite) !\d+{_OUTSIDE_STRINGS}")
_FIELD = re.compile(r'(\w+): (?:"[^"]*"|[^,()]+)')
_ITEM = re.compile(r'"[^"]*"|(?:, )?(!\d+)')
_FIELDS_FOR_LINES = {
    "!DISubprogram": ("name", "file", "line", "type", "spFlags", "unit", "keyInstructions"),
    "!DICompileUnit": ("language", "file", "emissionKind"),
    "!DISubroutineType": (),
}


def strip_debug_info(module: Module) -> None:
    module.edit(module.functions, _RECORD, "")
    module.edit(module, _ATTACHED, "")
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
    bodies = module.bodies()
    module.edit(bodies, _RECORD, "")
    module.edit(bodies, _ABOUT_VARIABLES, "")
    module.edit([name for name in module if not module.has_body(name)], _ATTACHED, "")
    module.metadata.keep_named_in(map(module.text, module), _for_lines)
