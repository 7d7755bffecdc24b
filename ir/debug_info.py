"""What debug info says about a function's source."""

import re
from collections.abc import Iterator

from gradalog.ir.module import Module
from gradalog.ir.values import NAME

_RECORD = re.compile(rf"#dbg_(value|declare)\([^,%]*%({NAME}), (!\d+), !DIExpression\((.*?)\)")


def subprogram(module: Module, name: str) -> str:
    """The debug-info node of a function, or nothing."""
    found = re.search(r" !dbg (!\d+)", module.first_line(name))
    return found[1] if found else ""


def source_named(module: Module, written: str) -> list[str]:
    """The functions with a body that the source calls `f`, or `space::f` to say which."""
    wanted, found = written.split("::"), []
    for name in module.bodies():
        fields, path = module.metadata.fields(subprogram(module, name)), list[str]()
        while "name" in fields and len(path) < len(wanted):
            path.insert(0, fields["name"])
            fields = module.metadata.fields(fields.get("scope", ""))
        if path == wanted:
            found.append(name)
    return found


def own_variables(module: Module, name: str) -> Iterator[tuple[str, str, str, str]]:
    """The kind, value, variable and expression of each debug record, less those of inlined code."""
    scope = subprogram(module, name)
    for record in _RECORD.findall(module.text(name)):
        if module.metadata.fields(record[2]).get("scope") == scope:
            yield record
