"""Facts that tie loops and instructions to the source lines which a user's policy names."""

from __future__ import annotations

from collections.abc import Collection

from gradalog.extract.facts.control_flow import FlowFacts
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module


def source_facts(module: Module, flow: FlowFacts, functions: Collection[str]) -> None:
    rows, names = flow.rows, flow.names
    for label in flow.start:
        for name, instruction in names.instructions(flow.blocks[label]):
            place = module.metadata.place(instruction.attached(PLACE))
            for each in (place, *place.callers) if place else ():
                if each.function in functions or "*" in functions:
                    rows.add("instruction_source", name, each.function, each.line)
    for loop in flow.flow.loops:
        for label in (flow.flow.latch(loop), loop.header):
            branch = flow.blocks[label].terminator
            place = module.metadata.place(branch.attached(PLACE))
            is_named = place and (place.function in functions or "*" in functions)
            if place and is_named and not loop.blocks.issuperset(branch.labels):
                rows.add("loop_source", names.block(loop.header), place.function, place.line)
