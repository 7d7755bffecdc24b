"""The batched forms of a request's functions, and how they are called."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gradalog.emit.batch.lanes import Lanes, Mask, Operand, Varying, column_types
from gradalog.emit.plan import BatchPlan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.printer import function_text
from gradalog.ir.targets import code_attributes
from gradalog.ir.types import I1, I8, VOID, Struct, Type, Vector
from gradalog.ir.values import Value, affixed, integer, poison, spell


class Batch:
    """What all the functions of one batch share."""

    def __init__(self, module: Module, plan: BatchPlan) -> None:
        self.module, self.plan = module, plan
        self.width: int = plan.width
        self.root = module.function(spell(plan.root))
        self.forms: dict[str, str] = {}
        """For each clone that is done, the name of its batched form."""
        self._by_text: dict[str, str] = {}

    def define(self, name: str, result: Type, types: Sequence[Type]) -> tuple[Lanes, list[Value]]:
        """A new function for the root's target. Promises about its memory would not hold."""
        kept = code_attributes(self.module, self.root)
        kept += ["nounwind"] * ("nounwind" in self.module.attributes(self.root.suffix))
        builder, given = Builder.define(self.module, name, result, types, " ".join(kept))
        return Lanes(builder, self.width), given

    def keep(self, clone: str, form: Function) -> None:
        """Clones of one function with one signature come out alike, and share a form."""
        text = function_text(replace(form, name=""))
        self.forms[clone] = self._by_text.setdefault(text, form.name)
        if self.forms[clone] != form.name:
            del self.module.functions[form.name]


class Signature:
    """A batched form takes a mask if it needs one, then each parameter: as it is if uniform, or as
    its columns. It returns whether it gave up, then its result in the same way.

    A column of bits travels as bytes: with AVX-512, LLVM may abort on a call that passes bits."""

    def __init__(self, batch: Batch, origin: Function) -> None:
        names, plan = Names(origin), batch.plan
        self.batch, self.origin = batch, origin
        self.masked = names.function in plan.masked_function
        self.varying = [names.value(p.value) in plan.varying for p in origin.parameters]
        self.result_varies = names.result in plan.varying

    def _travelling(self, column: Type) -> Type:
        width = self.batch.width
        return Vector(width, I8) if column == Vector(width, I1) else column

    def _types(self, type_: Type, varying: bool) -> list[Type]:
        if varying:
            columns = column_types(type_, self.batch.width, self.batch.module.layout)
            return list(map(self._travelling, columns))
        return [type_] * (type_ != VOID)

    @property
    def result(self) -> Type:
        return Struct((I1, *self._types(self.origin.result, self.result_varies)))

    def define(self) -> tuple[Lanes, Mask, list[Operand]]:
        batch, parameters = self.batch, self.origin.parameters
        pairs = list(zip(parameters, self.varying, strict=True))
        types = [each for p, varying in pairs for each in self._types(p.type, varying)]
        name = batch.module.fresh_name(affixed(self.origin.name, ".lanes"))
        lanes, given = batch.define(name, self.result, self._types(I1, True) * self.masked + types)
        if "noinline" in batch.module.attributes(self.origin.suffix):
            lanes.builder.function.suffix += " noinline"
        values = iter(given)
        mask = lanes.column(self._received(lanes, I1, values)) if self.masked else None
        operands: list[Operand] = [
            self._received(lanes, p.type, values) if varying else next(values)
            for p, varying in pairs
        ]
        return lanes, mask, operands

    @staticmethod
    def _received(lanes: Lanes, type_: Type, registers: Iterator[Value]) -> Varying:
        columns = (lanes.builder.convert(next(registers), c) for c in lanes.column_types(type_))
        return Varying(type_, tuple(columns))

    def _registers(self, lanes: Lanes, operand: Operand, varying: bool) -> Sequence[Value]:
        if varying:
            columns = lanes.columns(operand)
            return [lanes.builder.convert(c, self._travelling(c.type)) for c in columns]
        assert isinstance(operand, Value)
        return [operand]

    def give(self, lanes: Lanes, result: Operand | None) -> None:
        registers = self._registers(lanes, result, self.result_varies) if result else ()
        lanes.builder.ret(lanes.builder.pack([integer(0, I1), *registers]))

    def give_up(self, builder: Builder) -> None:
        builder.ret(builder.insert(poison(self.result), integer(1, I1), 0))

    def call(self, lanes: Lanes, mask: Mask, given: Sequence[Operand]) -> tuple[Value, Operand]:
        """Gives whether the callee gave up, and its result."""
        arguments: list[Value] = []
        if self.masked:
            arguments += self._registers(lanes, Varying(I1, (mask or lanes.all,)), True)
        for operand, varying in zip(given, self.varying, strict=True):
            arguments += self._registers(lanes, operand, varying)
        builder, type_ = lanes.builder, self.origin.result
        form = self.batch.forms[self.origin.name]
        gave_up, *registers = builder.unpack(builder.call(form, self.result, *arguments))
        if registers and not self.result_varies:
            return gave_up, registers[0]
        return gave_up, self._received(lanes, type_, iter(registers))
