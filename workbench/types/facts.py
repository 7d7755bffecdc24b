"""The facts that only the reports on types read; rules/diagnostics/type_report.dl declares them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from gradalog.driver.pipeline import Analysis
from gradalog.engine import Database
from gradalog.extract.facts.rows import Rows
from gradalog.ir.layout import Layout
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import Integer
from gradalog.ir.values import Literal, Local, Value, elements_of

_BLANK = re.compile(r"zeroinitializer|undef|poison|null|false|0|0\.0+e\+00|0x[HKLMR]?0+")


def _blank_parts(value: Value, layout: Layout) -> Iterator[int]:
    if isinstance(value, Literal) and _BLANK.fullmatch(value.text):
        yield from (leaf.offset for leaf in layout.leaves(value.type))
    elif elements := elements_of(value):
        for (offset, _), element in zip(layout.members(value.type), elements, strict=False):
            yield from (offset + inner for inner in _blank_parts(element, layout))


def report_facts(analysis: Analysis, module: Module, options: Iterable[str]) -> Database:
    rows = Rows()
    for option in options:
        rows.add("report_option", option)
    for clone in analysis.prepared.origins:
        function = module.function(clone)
        names = Names(function)
        used = {v for i in function.instructions() for v in i.operands if not isinstance(v, Local)}
        for constant in used:
            for offset in _blank_parts(constant, module.layout):
                rows.add("blank_part", names.value(constant), offset)
    root = module.function(analysis.prepared.root)
    for parameter, argument in zip(root.parameters, analysis.request.arguments, strict=True):
        if isinstance(parameter.type, Integer) and "int" in (argument.source.scalar or ""):
            rows.add("integer_parameter", Names(root).value(parameter.value))
    return rows.database(["report_option", "blank_part", "integer_parameter"])
