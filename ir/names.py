"""The names by which relations refer to a module's functions, blocks and values."""

from collections.abc import Iterator

from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.types import PTR
from gradalog.ir.values import Global, Local, Value, spell, symbol


def global_name(name: str) -> str:
    return f"@{symbol(name)}"


def global_at(name: str) -> Global:
    """The address that the relations call `name`."""
    return Global(PTR, spell(name[1:]))


class Names:
    """Of one function. They keep the IR's spelling of locals, so no two are alike."""

    def __init__(self, function: Function) -> None:
        self.function = symbol(function.name)
        self.result = f"{self.function}:(result)"

    def block(self, name: str) -> str:
        return f"{self.function}:{name}"

    def value(self, value: Value) -> str:
        if isinstance(value, Local):
            return f"{self.function}:%{value.name}"
        return global_name(value.name) if isinstance(value, Global) else str(value)

    def instructions(self, block: Block) -> Iterator[tuple[str, Instruction]]:
        for index, instruction in enumerate(block.instructions):
            own = f"%{instruction.name}" if instruction.name else f"{block.name}#{index}"
            yield f"{self.function}:{own}", instruction
