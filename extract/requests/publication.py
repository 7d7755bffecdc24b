"""Slices the program around what a request uses, to list who else is told its address."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from gradalog.extract.requests.markers import Site, entry_point
from gradalog.extract.requests.request import Request
from gradalog.ir.code import Function, Instruction
from gradalog.ir.flow import breadth_first
from gradalog.ir.module import Module, references
from gradalog.ir.names import global_name
from gradalog.ir.types import PTR
from gradalog.ir.values import Local, Value, symbol

Node = tuple[str, str]
"""A function and one of its values, or "" and a global."""

_DERIVING = ("getelementptr", "phi", "select", "load")


class _Slicer:
    """A pointer stands for the memory that it leads to, and for that which holds it."""

    def __init__(self, program: Module) -> None:
        self.program = program
        self._mentions: dict[str, list[str]] = defaultdict(list)
        for function in program.bodies():
            for name in dict.fromkeys(references(program.text(function))[1:]):
                self._mentions[name].append(function)

    def nodes(self, function: Function, value: Value) -> list[Node]:
        if isinstance(value, Local):
            return [(function.name, value.name)] if value.type == PTR else []
        named = (name for _, name, _ in self.program.layout.addresses(value))
        return [("", name) for name in named if name in self.program.variables]

    def _calls(self, callee: str) -> Iterator[tuple[Function, Instruction]]:
        for caller in map(self.program.function, self._mentions[callee]):
            yield from ((caller, i) for i in caller.instructions() if i.callee_name == callee)

    def _uses(self, node: Node) -> Iterator[tuple[Function, Instruction, int]]:
        users = [node[0]] if node[0] else self._mentions[node[1]]
        for function in map(self.program.function, users):
            for each in function.instructions():
                for index, operand in enumerate(each.operands):
                    if node in self.nodes(function, operand):
                        yield function, each, index

    def sources(self, node: Node) -> Iterator[Node | str]:
        """Where the pointer comes from: other nodes, or a function without a body."""
        for function, user, index in self._uses(node):
            if user.opcode == "store" and index == 1:
                yield from self.nodes(function, user.operands[0])
            elif user.opcode == "getelementptr":  # a member, where a pointer may be stored
                yield from self.nodes(function, user.value)
        if not node[0]:
            return
        function = self.program.function(node[0])
        for index in (i for i, each in enumerate(function.parameters) if each.name == node[1]):
            for caller, call in self._calls(function.name):
                yield from (n for v in call.operands[index:][:1] for n in self.nodes(caller, v))
        for source in (each for each in function.instructions() if each.name == node[1]):
            if source.callee_name and not self.program.has_body(source.callee_name):
                yield source.callee_name
            elif source.callee_name or source.opcode in _DERIVING:
                yield from (n for value in source.operands for n in self.nodes(function, value))

    def sinks(self, node: Node) -> Iterator[Node | str]:
        """Where it goes."""
        for function, user, index in self._uses(node):
            callee = user.callee_name
            if callee and not self.program.has_body(callee):
                yield callee
            elif callee:
                parameters = self.program.header(callee).parameters
                yield from ((callee, each.name) for each in parameters[index:][:1])
                yield from self.nodes(function, user.value)
            elif user.opcode in _DERIVING:
                yield from self.nodes(function, user.value)
            elif user.opcode == "store" and index == 0:
                yield from self.nodes(function, user.operands[1])

    def receivers(self, starts: list[Node]) -> tuple[str, ...]:
        found: list[Node | str] = [*starts]
        found = breadth_first(found, lambda n: self.sources(n) if isinstance(n, tuple) else ())
        found = breadth_first(found, lambda n: self.sinks(n) if isinstance(n, tuple) else ())
        functions = [symbol(n) for n in found if isinstance(n, str) and not entry_point(n)]
        variables = [n[1] for n in found if isinstance(n, tuple) and not n[0]]
        exported = [global_name(name) for name in variables if not self.program.is_static(name)]
        return tuple(sorted([*functions, *exported]))


def with_receivers(program: Module, site: Site, reached: Collection[str]) -> Request:
    """The site's request, with the receivers of its pointers and of the statics that it reaches."""
    slicer, arguments = _Slicer(program), list(site.request.arguments)
    for (role, index), operand in site.operands.items():
        if role == "value":
            starts = slicer.nodes(program.function(site.caller), operand.value)
            arguments[index] = replace(arguments[index], receivers=slicer.receivers(starts))
    statics = tuple(
        (global_name(name), receiver)
        for name in sorted(reached)
        if name in program.variables
        and program.is_static(name)
        and program.variable(name).keyword == "global"
        for receiver in slicer.receivers([("", name)])
    )
    return replace(site.request, arguments=tuple(arguments), static_receivers=statics)
