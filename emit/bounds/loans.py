"""The arrays that a kernel lends to the user's function, and how their bounds cross calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from gradalog.emit.plan import BoundsPlan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.names import Names
from gradalog.ir.parser import by_value
from gradalog.ir.types import I1, I64, PTR, VOID
from gradalog.ir.values import NULL, Global, Value, affixed, integer, integer_of, spell

LEND, _OVERRUN = "gradalog.lend", "gradalog_overrun"
_BELIED = ("memory(", "willreturn", "speculatable", "nosync", "nofree")
"""What LLVM may have found to hold of a function before it had checks."""


@dataclass(frozen=True)
class Loan:
    """An array or a struct that the user's function is given."""

    name: str
    unit: int
    """The bytes of one element."""
    noun: str = "element"


def lend(builder: Builder, address: Value, size: Value, number: int, is_own: bool) -> Value:
    """The same address, known as that of loan `number`. If it `is_own`, no other leads there."""
    traits = "nounwind willreturn noduplicate nomerge memory(inaccessiblemem: readwrite)"
    builder.declare(LEND, PTR, [PTR, I64, I64], traits)
    operands, flags = (address, size, integer(number)), ("noalias",) * is_own
    return builder.add(Instruction("call", PTR, operands, flags=flags, callee=Global(PTR, LEND)))


class Bounds(NamedTuple):
    start: Value
    size: Value
    loan: Value


UNBOUNDED = Bounds(NULL, integer(-1), integer(0))


class Lending:
    """Of a whole module. A function with checks is given the bounds of all loans, and then those
    of each parameter that may point into one."""

    def __init__(self, module: Module, plan: BoundsPlan, root: str, loans: list[Loan]) -> None:
        self.module, self.plan, self.root, self.loans = module, plan, root, loans
        function = module.function(root)
        self.calls = {
            Names(function).value(each.value): each
            for each in function.instructions()
            if each.callee_name == LEND
        }
        self.functions = {name: module.function(spell(name)) for name in plan.takes_bounds}
        self.failure = self._define_failure()

    def named(self, calls: Iterable[str]) -> set[str]:
        """The loans that these calls make."""
        numbers = (self.calls[name].operands[2] for name in calls)
        return {self.loans[integer_of(number) or 0].name for number in numbers}

    def bounded(self, function: Function) -> dict[int, str]:
        """The index and the name of each parameter that comes with bounds."""
        names = Names(function)
        return {
            index: name
            for index, each in enumerate(function.parameters)
            if (name := names.value(each.value)) in self.plan.may_be_lent
            if each.type == PTR and by_value(each.attributes) is None
        }

    def _define_failure(self) -> str:
        """`(failed, what the function does, the loan's bytes, its number)`"""
        report, name = map(self.module.fresh_name, ("gradalog.overrun", "gradalog.overrun_if"))
        define, rare = partial(Builder.define, self.module), "noreturn nounwind cold"
        builder, (text, size, number) = define(report, VOID, [PTR, I64, I64], f"noinline {rare}")
        builder.declare(_OVERRUN, VOID, [PTR, PTR, I64], rare)
        for index, loan in enumerate(self.loans):
            with builder.when(builder.compare("eq", number, index)):
                about = builder.string(
                    f"`{loan.name}`, which has {{}} {loan.noun}(s); "
                    "pass enough of them, or correct the count or the index"
                )
                builder.call(_OVERRUN, VOID, text, about, builder.binary("udiv", size, loan.unit))
        builder.emit("unreachable", VOID)
        builder, (failed, *more) = define(name, VOID, [I1, PTR, I64, I64], "alwaysinline nounwind")
        with builder.when(failed):
            builder.call(report, VOID, *more)
        builder.ret()
        return name

    def dispatched(self, call: Instruction, direct: dict[str, Instruction]) -> Instruction:
        """Goes through a function that makes the `direct` call of the pointer's target, if any."""
        assert call.callee is not None
        used = (value for each in direct.values() for value in each.operands)
        name = self.module.fresh_name("gradalog.dispatch")
        operands = tuple(dict.fromkeys([call.callee, *used]))
        types = [each.type for each in operands]
        builder, given = Builder.define(self.module, name, call.type, types, "alwaysinline")
        own = dict(zip(operands, given, strict=True))

        def finish(chosen: Instruction) -> None:
            inner = chosen.mapped(lambda value: own.get(value, value))
            builder.ret(builder.add(replace(inner, opcode="call", name="", labels=(), metadata=())))

        for callee, chosen in direct.items():
            found, other = builder.new_block("found"), builder.new_block("other")
            is_it = builder.compare("eq", given[0], Global(PTR, callee))
            builder.branch(is_it, found.name, other.name)
            builder.block = found
            finish(chosen)
            builder.block = other
        finish(call)
        outer = Instruction(call.opcode, call.type, operands, call.name, labels=call.labels)
        return replace(outer, callee=Global(PTR, name))

    def redirected(self, call: Instruction, to: Function, given: Sequence[Bounds]) -> Instruction:
        return replace(
            call,
            callee=Global(PTR, affixed(to.name, ".checked")),
            operands=(*call.operands, *chain(*given)),
            attributes=call.attributes and (*call.attributes, *[()] * (3 * len(given))),
            element=None,
            flags=tuple(flag for flag in call.flags if flag not in ("tail", "musttail")),
            suffix=self.module.changed_suffix(call.suffix, drop=_BELIED),
        )

    def install(self, copies: Sequence[Function], name: str) -> None:
        """The root's copy gets this name. The functions that were copied lose their bodies."""
        for function in copies:
            self.module.declare(function.name)
            is_root = function.name == self.root
            own = name if is_root else affixed(function.name, ".checked")
            prefix = ("internal",) * (not is_root) + without_linkage(function.prefix)
            suffix = self.module.changed_suffix(function.suffix, drop=_BELIED)
            self.module.add(replace(function, name=own, prefix=prefix, suffix=suffix))
