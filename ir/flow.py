"""The shape of a function's control flow: order, dominators and loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from gradalog.ir.code import Function

Graph = Mapping[str, list[str]]
Node = TypeVar("Node")


def breadth_first(roots: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> list[Node]:
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        for other in following(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def postorder(roots: Iterable[str], graph: Graph, seen: set[str] | None = None) -> list[str]:
    seen = set() if seen is None else seen
    order: list[str] = []
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(roots))]
    while stack:
        node, pending = stack[-1]
        following = next((other for other in pending if other not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, reversed(graph[following])))
            continue
        stack.pop()
        if node is not None:
            order.append(node)
    return order


def transposed(graph: Graph) -> dict[str, list[str]]:
    result: dict[str, list[str]] = {node: [] for node in graph}
    for node, successors in graph.items():
        for successor in successors:
            result[successor].append(node)
    return result


def components(graph: Graph) -> list[list[str]]:
    """The strongly connected components, each before those that it leads to."""
    backwards = transposed(graph)
    seen: set[str] = set()
    found = (postorder([node], backwards, seen) for node in reversed(postorder(graph, graph)))
    return [component for component in found if component]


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
    parent: Loop | None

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

    @cached_property
    def _position(self) -> dict[str, int]:
        return {block: index for index, block in enumerate(self.order)}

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
