"""Searches of directed graphs."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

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
    stack = [("", iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, reversed(graph[node])))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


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
