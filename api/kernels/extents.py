"""Checks the lengths of arrays against what their declarations say."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from gradalog.ir.types import I64
from gradalog.ir.values import Value, integer
from gradalog.kernels.interface import Fault
from gradalog.kernels.kernel import Writer
from gradalog.kernels.trees import Leaf

_OPERATIONS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}


def _is_halving(node: ast.BinOp) -> bool:
    divisor = node.right.value if isinstance(node.right, ast.Constant) else None
    return isinstance(node.op, ast.Div | ast.FloorDiv) and type(divisor) is int and divisor > 0


def _names(node: ast.expr) -> set[str] | None:
    match node:
        case ast.Constant(int(number)) if abs(number) < 1 << 62:
            return set()
        case ast.Name() | ast.Attribute(ast.Name()):
            return {ast.unparse(node)}
        case ast.BinOp(left, op, right) if type(op) in _OPERATIONS or _is_halving(node):
            first, second = _names(left), _names(right)
            return None if first is None or second is None else first | second
    return None


def is_extent(text: str, known: Collection[str]) -> bool:
    """It is made of whole numbers, the `known` names, `+`, `-`, `*`, and `/` by a number."""
    try:
        names = _names(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        return False
    return names is not None and names <= set(known)


class Extents:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.builder = writer, writer.builder
        self.known = {
            leaf.name: self.builder.convert(writer.inputs[leaf.name], I64, leaf.dtype[0] == "i")
            for leaf in writer.kernel.inputs
            if not leaf.shape and not leaf.is_float
        }

    def _value(self, node: ast.expr) -> Value:
        if isinstance(node, ast.BinOp):
            opcode = _OPERATIONS.get(type(node.op), "sdiv")
            return self.builder.binary(opcode, self._value(node.left), self._value(node.right))
        if isinstance(node, ast.Constant):
            assert isinstance(node.value, int)
            return integer(node.value)
        return self.known[ast.unparse(node)]

    def _require(self, have: Value, text: str, exact: bool, what: str) -> None:
        if text.isidentifier() and text not in self.known:  # the first array with it sets it
            self.known[text] = have
            return
        wanted = self._value(ast.parse(text.strip(), mode="eval").body)
        with self.writer.failing_if(self.builder.compare("ne" if exact else "slt", have, wanted)):
            needs = f"{'' if exact else 'at least '}{'' if text.isdigit() else f'{text} = '}"
            self.writer.fail(Fault.VALUE, f"{what}, and must have {needs}{{}}", have, wanted)

    def _require_axis(self, leaf: Leaf, axis: int, text: str, exact: bool) -> None:
        along = f" along axis {axis}" if len(leaf.shape) > 1 else ""
        have = self.writer.lengths[leaf.shape[axis]]
        self._require(have, text, exact, f"`{leaf.name}` has {{}} element(s){along}")

    def exactly(self, leaf: Leaf, extents: Sequence[str | None]) -> None:
        for axis, text in enumerate(extents):
            if text is not None:
                self._require_axis(leaf, axis, text, True)

    def as_written(self, leaf: Leaf, extents: Sequence[str | None], in_columns: bool) -> None:
        """As the source has them. There an array may go on further, and may be given flat."""
        usable = [text if text and is_extent(text, self.known) else None for text in extents]
        if len(usable) == len(leaf.shape):
            slowest = len(usable) - 1 if in_columns else 0
            for axis, text in enumerate(usable):
                if text is not None:
                    self._require_axis(leaf, axis, text, axis != slowest)
        elif usable and None not in usable:
            whole = " * ".join(x if x.isalnum() else f"({x})" for x in filter(None, usable))
            self._require(
                self.writer.count(leaf), whole, False, f"`{leaf.name}` has {{}} element(s)"
            )
