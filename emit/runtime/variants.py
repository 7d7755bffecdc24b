"""Vector variants of mathematical functions, which a call offers to LLVM's vectoriser. Each is a
guard around one of libmvec's, by x86's vector function ABI."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce

from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import I1, Float, Vector, mangled
from gradalog.ir.values import Expression, Literal, Value, poison

PURE = "memory(none) nounwind willreturn"
_ATTRIBUTE = '"vector-function-abi-variant"'
_NAME = re.compile(r"\(gradalog\.variant\.([bd])N(\d+)(v+)_(\w+)\)")
_CLASSES = {"b": (128, ""), "d": (256, '"target-features"="+avx2"')}
"""The bits of each one's registers, and what it takes to have them."""
_LARGEST = "1073741824.0"


@dataclass(frozen=True)
class Variant:
    symbol: str
    letter: str
    lanes: int
    arguments: int

    @property
    def _mangled(self) -> str:
        return f"{self.letter}N{self.lanes}{'v' * self.arguments}_{self.symbol}"

    @property
    def name(self) -> str:
        return f"gradalog.variant.{self._mangled}"

    def define(self, module: Module) -> None:
        """At an infinity, a NaN or a huge number, libmvec raises exceptions that libm does not. So
        those go to libm."""
        bits, target = _CLASSES[self.letter]
        scalar = Float("double" if bits // self.lanes == 64 else "float")
        type_, suffix = Vector(self.lanes, scalar), f"{PURE} noinline {target}"
        builder, given = Builder.define(module, self.name, type_, [type_] * self.arguments, suffix)
        builder.function.prefix = ("linkonce_odr", "hidden")
        largest = Expression(type_, "splat", (), (Literal(scalar, _LARGEST),))
        sizes = (builder.call(f"llvm.fabs.{mangled(type_)}", type_, each) for each in given)
        beyond = (builder.compare("ugt", size, largest) for size in sizes)
        odd = reduce(partial(builder.binary, "or"), beyond)
        with builder.when(builder.call(f"llvm.vector.reduce.or.{mangled(odd.type)}", I1, odd)):
            whole: Value = poison(type_)
            for lane in range(self.lanes):
                arguments = [builder.extract(each, lane) for each in given]
                whole = builder.insert(whole, builder.call(self.symbol, scalar, *arguments), lane)
            builder.ret(whole)
        builder.ret(builder.call(f"_ZGV{self._mangled}", type_, *given, traits=PURE))


def offering(callee: str, variants: Iterable[Variant]) -> str:
    """The attribute by which a call of `callee` offers them, if there are any."""
    offers = [f"_ZGV_LLVM_N{v.lanes}{'v' * v.arguments}_{callee}({v.name})" for v in variants]
    return f'{_ATTRIBUTE}="{",".join(offers)}"' if offers else ""


def _named_in(text: str) -> list[Variant]:
    offers = "".join(re.findall(rf'{_ATTRIBUTE}="[^"]*"', text))
    return [
        Variant(symbol, letter, int(lanes), len(arguments))
        for letter, lanes, arguments, symbol in dict.fromkeys(_NAME.findall(offers))
    ]


def offered_by(call: Instruction, module: Module | None = None) -> list[Variant]:
    """An inner derivative's call has them in one of its `module`'s groups of attributes."""
    group = module.attribute_groups.get(call.suffix.strip(), "") if module else ""
    return _named_in(call.suffix + group)


def definitions(text: str) -> list[str]:
    """A module to link with this IR, if that offers any variants. They are marked as used, or they
    would be gone when the vectoriser runs."""
    if not (variants := _named_in(text)):
        return []
    module = Module("")
    for variant in variants:
        variant.define(module)
    used = f"[{len(variants)} x ptr] [{', '.join(f'ptr @{each.name}' for each in variants)}]"
    return [f'{module}@llvm.compiler.used = appending global {used}, section "llvm.metadata"\n']
