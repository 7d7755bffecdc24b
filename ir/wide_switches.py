"""Keeps in memory the variables that belong to single cases of a wide switch.

In registers each would have a phi where the cases meet, with an input for every case. LLVM's time
would grow with the cube of their number, and each case would end by moving all of them."""

from collections import defaultdict
from dataclasses import replace

from gradalog.base.graphs import Graph, components, postorder, transposed
from gradalog.ir.code import Block, Function
from gradalog.ir.values import Local, Value

WIDE = 64
"""Up to this many inputs, LLVM finds the phis that are constant."""
_FEW_STORES = 8


def _in_cases(graph: Graph, entry: str) -> set[str]:
    """The blocks that only one way out of a wide switch leads to, less those in loops there."""
    predecessors, case_of = transposed(graph), dict[str, str | None]()
    for block in reversed(postorder([entry], graph)):
        earlier = [each for each in predecessors[block] if each in case_of]
        cases = {block if len(graph[each]) > WIDE else case_of[each] for each in earlier}
        case_of[block] = cases.pop() if len(cases) == 1 else None
    inner = {b: [s for s in graph[b] if case_of[s]] for b, case in case_of.items() if case}
    return {first for first, *more in components(inner) if not more and first not in inner[first]}


def keep_cases_in_memory(function: Function) -> None:
    graph = {block.name: block.successors for block in function.blocks}
    if max(map(len, graph.values())) <= WIDE:
        return
    in_cases = _in_cases(graph, function.blocks[0].name)
    stores = defaultdict[Value, list[tuple[Block, int]]](list)
    for block in function.blocks:
        for index, each in enumerate(block.instructions):
            if each.opcode == "store" and isinstance(each.operands[0], Local):
                stores[each.operands[1]].append((block, index))
    for variable in (each for each in function.blocks[0].instructions if each.opcode == "alloca"):
        places = stores[variable.value]
        if len(places) <= _FEW_STORES and all(block.name in in_cases for block, _ in places):
            for block, index in places:
                store = block.instructions[index]
                block.instructions[index] = replace(store, flags=store.flags or ("volatile",))
