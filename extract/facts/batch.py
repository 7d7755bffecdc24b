"""The facts of rules/batch/schema.dl."""

from __future__ import annotations

from collections.abc import Collection

from gradalog.extract.facts.rows import Rows
from gradalog.extract.requests.request import Request
from gradalog.ir.code import Function
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.targets import features_of, target_of


def _dead_ends(rows: Rows, function: Function) -> None:
    names, live = Names(function), Flow(function).successors
    impossible = {b.name for b in function.blocks if b.instructions[0].opcode == "unreachable"}
    for block in (each for each in function.blocks if each.name in live):
        *_, (name, last) = names.instructions(block)
        targets = last.labels
        if last.opcode == "invoke":
            rows.add("unwinds", name)
            targets = targets[:1]
        if any(label not in live and label not in impossible for label in targets):
            rows.add("dead_end", names.block(block.name), name)


def add_batch_facts(
    rows: Rows, module: Module, root: str, analysed: Collection[str], request: Request
) -> None:
    for function in map(module.function, analysed):
        _dead_ends(rows, function)
        rows.add("function_target", Names(function).function, target_of(module, function.suffix))
    for feature in features_of(module, module.function(root).suffix):
        rows.add("target_feature", feature)
    function = module.function(root)
    for parameter, argument in zip(function.parameters, request.arguments, strict=True):
        if argument.lanes_apart:
            rows.add("lanes_apart", Names(function).value(parameter.value))
    if request.tuning.vector_math:
        rows.add("vector_math")
