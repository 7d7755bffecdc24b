"""Rows and conditions as a rule file would spell them, with values in place of variables."""

from __future__ import annotations

from collections.abc import Callable

from gradalog.engine.language.syntax import (
    Aggregate,
    Atom,
    Cast,
    Comparison,
    Constant,
    Node,
    Operation,
    Variable,
)
from gradalog.engine.provenance.matching import Bindings
from gradalog.engine.provenance.model import Fact, Value


class Phrases:
    def __init__(self, shorten: Callable[[str], str] = str) -> None:
        self._shorten = shorten

    def value(self, value: Value | None) -> str:
        if isinstance(value, str):
            return f'"{self._shorten(value)}"'
        return "_" if value is None else str(value)

    def fact(self, fact: Fact) -> str:
        return f"{fact.relation}({', '.join(map(self.value, fact.row))})"

    def condition(self, node: Node, bindings: Bindings, nested: bool = False) -> str:
        def inner(child: Node) -> str:
            return self.condition(child, bindings, isinstance(node, Operation))

        match node:
            case Atom():
                arguments = ", ".join(map(inner, node.arguments))
                return f"{'!' * node.negated}{node.relation}({arguments})"
            case Variable():
                return self.value(bindings[node.name]) if node.name in bindings else node.name
            case Constant():
                return self.value(node.value)
            case Cast():
                return self.condition(node.operand, bindings, nested)
            case Operation(operator="min" | "max"):
                return f"{node.operator}({inner(node.left)}, {inner(node.right)})"
            case Operation() | Comparison():
                text = f"{inner(node.left)} {node.operator} {inner(node.right)}"
            case Aggregate():
                target = f" {inner(node.target)}" if node.target else ""
                text = f"{node.function}{target} : {{ {', '.join(map(inner, node.body))} }}"
            case _:
                return "_"
        return f"({text})" if nested else text
