"""Gives each call site a callee of its own, which is all the context that the rules get."""

from dataclasses import replace
from functools import partial

from gradalog.extract.passes.context import Context
from gradalog.extract.passes.promotion import DISPATCHER
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.layout import POINTER_BYTES, round_up
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.parser import by_value
from gradalog.ir.types import I8, I32, PTR, Array
from gradalog.ir.unwinding import lend_personality
from gradalog.ir.values import Global, Value, integer, symbol

SPARE_INSTRUCTIONS = 1500
"""Second and later clones may add this many instructions, or half as many as the first have."""
SPARE_FOR_ALLOCATORS, LARGEST_ALLOCATOR = 6000, 200
"""And so many more for small functions that allocate, since a clone's blocks are one object."""

_SPECIAL = ("byval(", "sret(", "nest")


def _plain(attributes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in attributes if not word.startswith(_SPECIAL))


def _copy_by_value_parameters(builder: Builder) -> None:
    """A clone takes a plain pointer and makes its own copy, so that the rules see the copy."""
    function = builder.function
    body, builder.block.instructions = builder.block.instructions, []
    for index, parameter in enumerate(function.parameters):
        if type_ := by_value(parameter.attributes):
            given = function.parameters[index] = Parameter(PTR, builder.fresh(parameter.name))
            builder.add(
                Instruction("alloca", PTR, name=parameter.name, element=type_, suffix=", align 64")
            )
            builder.copy_bytes(parameter.value, given.value, integer(builder.layout.size(type_)))
        else:
            function.parameters[index] = replace(parameter, attributes=_plain(parameter.attributes))
    builder.block.instructions += body


def _take_variadic_area(builder: Builder) -> None:
    """A variadic clone gets its extra arguments in memory, as if the registers had run out."""
    area = Parameter(PTR, builder.fresh("area"))
    builder.function.parameters.append(area)
    builder.function.variadic = False

    def visit(instruction: Instruction) -> bool:
        callee = instruction.callee_name or ""
        if callee.startswith("llvm.va_start"):
            fields = {0: integer(48, I32), 4: integer(176, I32), 8: area.value, 16: area.value}
            for offset, value in fields.items():
                builder.store(value, builder.offset(instruction.operands[0], offset))
        elif callee.startswith("llvm.va_copy"):
            builder.copy_bytes(instruction.operands[0], instruction.operands[1], integer(24))
        return callee.startswith(("llvm.va_start", "llvm.va_copy"))

    builder.rewrite(visit)


def _variadic_area(builder: Builder, call: Instruction, fixed: int) -> Value:
    layout, size, slots = builder.layout, 0, []
    for value, attributes in zip(call.operands[fixed:], call.attributes[fixed:], strict=True):
        held = by_value(attributes)
        type_ = held or value.type
        size = round_up(size, max(POINTER_BYTES, layout.alignment(type_)))
        slots.append((size, value, layout.size(type_) if held else None))
        size += layout.size(type_)
    area = builder.variable(Array(round_up(size, POINTER_BYTES), I8), "area", alignment=64)
    for offset, value, copied in slots:
        if copied is None:
            builder.store(value, builder.offset(area, offset))
        else:
            builder.copy_bytes(builder.offset(area, offset), value, integer(copied))
    return area


def _size(function: Function) -> int:
    return sum(len(block.instructions) for block in function.blocks)


class _Cloner:
    def __init__(self, context: Context, module: Module) -> None:
        self.context, self.module = context, module
        size = sum(_size(module.function(name)) for name in context.lowered)
        self._first: dict[str, Function] = {}
        self._budget = max(SPARE_INSTRUCTIONS, size // 2)
        self._allocator_budget = SPARE_FOR_ALLOCATORS
        allocators = context.rules.tables["library_allocator"]
        self._allocating = module.reaching(
            [name for name in module.functions if context.rules.stem(symbol(name)) in allocators]
        )
        self._pending: list[tuple[Function, dict[str, Function]]] = []
        self._knows_va_list = module.triple.startswith("x86_64") and "windows" not in module.triple

    def clone_from(self, root: str) -> Function:
        """Clones `root` and, breadth first, what it calls. Nothing calls the root's clone."""
        self._pending.append((clone := self._clone(root), {}))
        for function, callers in self._pending:
            builder = Builder(self.module, function)
            builder.rewrite(partial(self._redirect, builder, callers))
        return clone

    def _clone(self, name: str) -> Function:
        origin = self.module.function(name)
        clone = replace(
            origin,
            name=self.module.fresh_name(name),
            parameters=list(origin.parameters),
            prefix=("internal", *without_linkage(origin.prefix)),
            blocks=[Block(block.name, list(block.instructions)) for block in origin.blocks],
        )
        self.module.add(clone)
        self.context.origins[clone.name] = name
        builder = Builder(self.module, clone)
        _copy_by_value_parameters(builder)
        if clone.variadic:
            _take_variadic_area(builder)
        return clone

    def _callee_for(self, name: str, callers: dict[str, Function]) -> Function:
        if name in callers:
            return callers[name]
        if name in self._first:
            if name.startswith(DISPATCHER):
                return self._first[name]
            size = _size(self._first[name])
            if name in self._allocating and size <= min(self._allocator_budget, LARGEST_ALLOCATOR):
                self._allocator_budget -= size
            elif size > self._budget:
                return self._first[name]
            else:
                self._budget -= size
        clone = self._clone(name)
        self._first.setdefault(name, clone)
        self._pending.append((clone, callers | {name: clone}))
        return clone

    def _redirect(self, builder: Builder, callers: dict[str, Function], call: Instruction) -> bool:
        name = call.callee_name
        if name is None or not self.context.is_analysed(self.module, name):
            return False
        origin = self.module.function(name)
        fixed = len(origin.parameters)
        passed = [operand.type for operand in call.operands]
        fits = passed[: fixed if origin.variadic else None] == list(origin.signature.parameters)
        knows_va_list = self._knows_va_list and "win64cc" not in origin.prefix
        if not fits or call.type != origin.result or (origin.variadic and not knows_va_list):
            return False
        operands, attributes = call.operands, tuple(map(_plain, call.attributes))
        if origin.variadic:
            operands, attributes = (*operands[:fixed], _variadic_area(builder, call, fixed)), ()
        call = replace(call, operands=operands, attributes=attributes, element=None)
        builder.add(replace(call, callee=Global(PTR, self._callee_for(name, callers).name)))
        return True


def clone_callees(context: Context, module: Module) -> Module:
    lend_personality(module, _Cloner(context, module).clone_from(context.root), context.program)
    return module
