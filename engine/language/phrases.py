"""Rows and conditions as a rule file would spell them, with values in place of variables."""

from collections.abc import Callable, Mapping, Sequence

from gradalog.engine.language import syntax
from gradalog.engine.language.syntax import Node, Value


class Phrases:
    """Casts are left out, since they matter to the checks alone."""

    def __init__(self, shorten: Callable[[str], str] = str) -> None:
        self._shorten = shorten

    def value(self, value: Value | None) -> str:
        if isinstance(value, str):
            return f'"{self._shorten(value)}"'
        return "_" if value is None else str(value)

    def fact(self, fact: tuple[str, Sequence[Value | None]]) -> str:
        relation, row = fact
        return f"{relation}({', '.join(map(self.value, row))})"

    def body(self, owner: syntax.Clause | syntax.Aggregate, bindings: Mapping[str, Value]) -> str:
        return ", ".join(self.condition(literal, bindings) for literal in owner.body)

    def condition(self, node: Node, bindings: Mapping[str, Value], nested: bool = False) -> str:
        def inner(child: Node) -> str:
            return self.condition(child, bindings, isinstance(node, syntax.Operation))

        match node:
            case syntax.Atom(relation, arguments):
                return f"{'!' * node.negated}{relation}({', '.join(map(inner, arguments))})"
            case syntax.Variable(name):
                return self.value(bindings[name]) if name in bindings else name
            case syntax.Wildcard():
                return "_"
            case syntax.Constant(value):
                return self.value(value)
            case syntax.Cast(operand):
                return self.condition(operand, bindings, nested)
            case syntax.Operation("min" | "max"):
                return f"{node.operator}({inner(node.left)}, {inner(node.right)})"
            case syntax.Operation() | syntax.Comparison():
                text = f"{inner(node.left)} {node.operator} {inner(node.right)}"
            case syntax.Aggregate():
                target = f" {inner(node.target)}" if node.target else ""
                # Soufflé would read `min (` as the start of the functor.
                target = f" 0 +{target}" if target.startswith(" (") else target
                text = f"{node.function}{target} : {{ {self.body(node, bindings)} }}"
        return f"({text})" if nested else text
