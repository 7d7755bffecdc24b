"""The shape of a function's control flow: order, dominators and loops."""

from collections.abc import Iterable
from dataclasses import dataclass

from gradalog.base.graphs import Graph, components, postorder, transposed
from gradalog.ir.code import Function


def _dominators(order: list[str], predecessors: Graph) -> dict[str, str]:
    """By the method of Cooper, Harvey and Kennedy. `order` is topological but for back edges."""
    position = {block: index for index, block in enumerate(order)}
    dominator, before = {root: root for root in order[:1]}, dict[str, str]()
    while dominator != before:
        before = dict(dominator)
        for block in order[1:]:
            common, *others = (p for p in predecessors[block] if p in dominator)
            for other in others:
                while common != other:
                    if position[common] > position[other]:
                        common = dominator[common]
                    else:
                        other = dominator[other]
            dominator[block] = common
    return {block: dominator[block] for block in order[1:]}


@dataclass
class Loop:
    entries: list[str]
    """The blocks that can be entered from outside. A natural loop has one: its header."""
    blocks: set[str]
    parent: "Loop | None"

    @property
    def header(self) -> str:
        return self.entries[0]


class Flow:
    """Covers the live blocks alone: those on a path from the entry to a return."""

    def __init__(self, function: Function) -> None:
        whole = {block.name: block.successors for block in function.blocks}
        self.entry = function.blocks[0].name
        returns = [block.name for block in function.blocks if block.terminator.opcode == "ret"]
        live = set(postorder([self.entry], whole)) & set(postorder(returns, transposed(whole)))
        self.successors = {b: [s for s in whole[b] if s in live] for b in whole if b in live}
        self.predecessors = transposed(self.successors)
        self.order: list[str] = []
        """A topological order but for back edges, in which each loop is contiguous."""
        self.loops: list[Loop] = []
        """Outer loops before inner ones."""
        self.loop_of: dict[str, Loop | None] = {}
        self._nest(self.successors, None)
        self._position = {block: index for index, block in enumerate(self.order)}

    def _nest(self, graph: Graph, parent: Loop | None) -> None:
        for component in components(graph):
            first = component[0]
            if len(component) == 1 and first not in graph[first]:
                self.order.append(first)
                self.loop_of[first] = parent
                continue
            blocks = set(component)
            members = component[::-1]
            entries = [b for b in members if not blocks.issuperset(self.predecessors[b])]
            loop = Loop(entries, blocks, parent)
            self.loops.append(loop)
            inner = blocks - set(entries)
            self._nest({b: [s for s in graph[b] if s in inner] for b in members}, loop)

    def in_order(self, blocks: Iterable[str]) -> list[str]:
        return sorted(blocks, key=self._position.__getitem__)

    def preheader(self, loop: Loop) -> str:
        """The one block that enters a loop in canonical form."""
        (block,) = (p for p in self.predecessors[loop.header] if p not in loop.blocks)
        return block

    def latch(self, loop: Loop) -> str:
        (block,) = (p for p in self.predecessors[loop.header] if p in loop.blocks)
        return block

    def dominators(self) -> dict[str, str]:
        """The immediate dominator of each block but the entry. All loops must be natural."""
        return _dominators(self.order, self.predecessors)

    def post_dominators(self) -> dict[str, str]:
        """The immediate post-dominator of each block but the one that returns."""
        ends = [block for block in self.order if not self.successors[block]]
        return _dominators(postorder(ends[:1], self.predecessors)[::-1], self.successors)
