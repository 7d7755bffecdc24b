"""The adjoints of a function's registers. One that nothing has added to is None."""

from gradalog.emit.context import Context
from gradalog.emit.products import add
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.names import Names
from gradalog.ir.types import Type
from gradalog.ir.values import Value, zero


class Adjoints:
    """Within a block they are sums in registers; between blocks they wait in variables."""

    def __init__(self, context: Context, origin: Function, builder: Builder) -> None:
        self.plan, self.builder, self.names = context.plan, builder, Names(origin)
        self._start = builder.block
        self._pending: dict[tuple[str, int], Value] = {}
        self._variables: dict[tuple[str, int], Value] = {}
        home = {each.name: block.name for block in origin.blocks for each in block.instructions}
        self._travels = {
            self.names.value(operand)
            for block in origin.blocks
            for each in block.instructions
            for operand in each.operands
            if each.opcode in ("phi", "ret") or home.get(operand.text[1:]) != block.name
        }

    def _variable(self, key: tuple[str, int], type_: Type) -> Value:
        if key not in self._variables:
            self._variables[key] = self.builder.variable(type_, "adjoint")
            with self.builder.before_end_of(self._start):
                self.builder.store(zero(type_), self._variables[key])
        return self._variables[key]

    def add(self, value: Value, offset: int, adjoint: Value) -> None:
        key = self.names.value(value), offset
        if any(at == offset for at, _ in self.plan.active[key[0]]):
            self._pending[key] = add(self.builder, self._pending.get(key), adjoint)

    def take(self, name: str, offset: int, type_: Type) -> Value | None:
        """Gives the adjoint and leaves zero, for the value's definition in an earlier iteration."""
        adjoint = self._pending.pop((name, offset), None)
        if name not in self._travels:
            return adjoint
        variable = self._variable((name, offset), type_)
        waiting = self.builder.load(type_, variable)
        self.builder.store(zero(type_), variable)
        return add(self.builder, adjoint, waiting)

    def flush(self) -> None:
        """To be called before control leaves the block."""
        for key, adjoint in self._pending.items():
            variable = self._variable(key, adjoint.type)
            total = add(self.builder, self.builder.load(adjoint.type, variable), adjoint)
            self.builder.store(total, variable)
        self._pending.clear()
