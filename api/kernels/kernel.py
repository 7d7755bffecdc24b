"""A kernel is a function in IR with one plain signature, so that kernels can be built on kernels.

It takes each distinct axis length as an `i64`; then its inputs, numbers by value and arrays by
address; then the address of each output. It returns nothing, and overwrites its outputs whole. It
does not write its inputs, unless it is a plain call. If it fails, it does not return.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import reduce

from gradalog.driver.program import Program
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Parameter
from gradalog.ir.types import DOUBLE, I8, I64, PTR, VOID, Array, Float, Integer, Type
from gradalog.ir.values import Value, integer
from gradalog.kernels.interface import Fault
from gradalog.kernels.trees import Leaf, Tree, leaves

_TAKE = 'nounwind willreturn allockind("alloc,uninitialized") allocsize(0)'
_GIVE = 'nounwind willreturn allockind("free")'
_ALLOCATOR = '"alloc-family"="gradalog" memory(argmem: readwrite, inaccessiblemem: readwrite)'


def scalar_type(dtype: str) -> Type:
    named: dict[str, Type] = {"float64": DOUBLE, "float32": Float("float"), "bool": I8}
    return named.get(dtype) or Integer(int(dtype.rpartition("t")[2]))


def input_type(leaf: Leaf) -> Type:
    return PTR if leaf.shape else scalar_type(leaf.dtype)


def allocator_declarations() -> list[Function]:
    """Of guard.c's allocator, with what LLVM knows of `malloc` and `free`."""
    size, block = Parameter(I64), Parameter(PTR, "", ("allocptr", "captures(none)"))
    fresh = ("noalias", "nonnull")
    return [
        Function("gradalog_take", PTR, [size], prefix=fresh, suffix=f"{_TAKE} {_ALLOCATOR}"),
        Function("gradalog_give", VOID, [block], suffix=f"{_GIVE} {_ALLOCATOR}"),
    ]


def call_failure(builder: Builder, fault: Fault, text: str | Value) -> None:
    """It does not return."""
    builder.declare("gradalog_fail", VOID, [I64, PTR], "noreturn nounwind cold")
    message = builder.string(text) if isinstance(text, str) else text
    builder.call("gradalog_fail", VOID, integer(fault), message)


@dataclass(frozen=True)
class Kernel:
    program: Program
    label: str
    """The user's function, for messages."""
    arguments: tuple[Tree, ...]
    result: Tree
    name: str = ""

    @property
    def inputs(self) -> list[Leaf]:
        return leaves(*self.arguments)

    @property
    def outputs(self) -> list[Leaf]:
        return leaves(self.result)

    @property
    def lengths(self) -> list[str]:
        return list(dict.fromkeys(a for leaf in (*self.inputs, *self.outputs) for a in leaf.shape))

    @property
    def parameters(self) -> list[Type]:
        inputs = map(input_type, self.inputs)
        return [*[I64] * len(self.lengths), *inputs, *[PTR] * len(self.outputs)]


class Writer:
    """Writes the body of a new kernel, or of a function that also returns a number."""

    def __init__(self, outline: Kernel, stem: str, result: Type = VOID) -> None:
        module = outline.program.module
        self.kernel = kernel = replace(outline, name=module.fresh_name(f"python.{stem}"))
        self.builder, values = Builder.define(module, kernel.name, result, kernel.parameters)
        self.builder.function.prefix = ()  # so that no link drops it before it is called
        given = iter(values)
        self.lengths = {name: next(given) for name in kernel.lengths}
        self.inputs = {leaf.name: next(given) for leaf in kernel.inputs}
        self.outputs = list(given)
        self._taken: list[Value] = []
        for declaration in allocator_declarations():
            module.functions.setdefault(declaration.name, declaration)

    def count(self, leaf: Leaf, lanes: int = 1) -> Value:
        factors = (self.lengths[axis] for axis in leaf.shape)
        first: Value = integer(lanes)
        return reduce(lambda a, b: self.builder.binary("mul", a, b, "nuw", "nsw"), factors, first)

    def bytes(self, leaf: Leaf, lanes: int = 1) -> Value:
        return self.count(leaf, lanes * self.builder.layout.size(scalar_type(leaf.dtype)))

    def at(self, leaf: Leaf, base: Value, index: Value | int) -> Value:
        return self.builder.offset(base, index, scalar_type(leaf.dtype), inbounds=True)

    def row(self, leaf: Leaf, base: Value, index: Value) -> Value:
        """In an array of such leaves."""
        return self.at(leaf, base, self.builder.binary("mul", index, self.count(leaf), "nsw"))

    def row_addresses(self, leaf: Leaf, base: Value, count: int) -> Value:
        """An array with the address of each of the first `count` rows."""
        lanes = self.builder.variable(Array(count, PTR), "lanes")
        for lane in range(count):
            place = self.row(leaf, base, integer(lane))
            self.builder.store(place, self.builder.offset(lanes, lane, PTR))
        return lanes

    def load(self, leaf: Leaf, address: Value) -> Value:
        return self.builder.load(scalar_type(leaf.dtype), address)

    def scratch(self, leaf: Leaf, lanes: int = 1) -> Value:
        """Room for `lanes` such leaves, until the kernel returns."""
        if not leaf.shape:
            return self.builder.variable(Array(lanes, scalar_type(leaf.dtype)), "scratch")
        self._taken.append(self.builder.call("gradalog_take", PTR, self.bytes(leaf, lanes)))
        return self._taken[-1]

    def clear(self, leaf: Leaf, address: Value, lanes: int = 1) -> Value:
        self.builder.fill_zero(address, self.bytes(leaf, lanes))
        return address

    def zeros(self, leaf: Leaf, lanes: int = 1) -> Value:
        return self.clear(leaf, self.scratch(leaf, lanes), lanes)

    def copy(self, leaf: Leaf, target: Value, source: Value) -> Value:
        """`source` is as an input is passed."""
        if leaf.shape:
            self.builder.copy_bytes(target, source, self.bytes(leaf))
        else:
            self.builder.store(source, target)
        return target

    def transpose(self, leaf: Leaf, target: Value, source: Value, order: Sequence[int]) -> Value:
        """`leaf` is the source's, and the target's axis i is the source's axis `order[i]`."""
        builder, lengths = self.builder, [self.lengths[axis] for axis in leaf.shape]

        def flat(axes: Sequence[int]) -> Value:
            index: Value = integer(0)
            for axis in axes:
                whole = builder.binary("mul", index, lengths[axis], "nsw")
                index = builder.binary("add", whole, indices[axis], "nsw")
            return index

        with ExitStack() as loops:
            indices = [loops.enter_context(builder.repeat(length)) for length in lengths]
            value = self.load(leaf, self.at(leaf, source, flat(range(len(order)))))
            builder.store(value, self.at(leaf, target, flat(order)))
        return target

    def operands(
        self, callee: Kernel, outputs: Sequence[Value], inputs: Mapping[str, Value] | None = None
    ) -> list[Value]:
        """For a call. The callee's inputs are our own of the same names, but for those given."""
        values = self.inputs | dict(inputs or {})
        lengths = (self.lengths[name] for name in callee.lengths)
        return [*lengths, *(values[leaf.name] for leaf in callee.inputs), *outputs]

    def call(
        self, callee: Kernel, outputs: Sequence[Value], inputs: Mapping[str, Value] | None = None
    ) -> None:
        self.builder.call(callee.name, VOID, *self.operands(callee, outputs, inputs))

    def fail(self, fault: Fault, text: str, *numbers: Value) -> None:
        """Each `{}` in the text stands for one of the numbers."""
        builder = self.builder
        for number in numbers:
            builder.call("gradalog_note", VOID, number)
        call_failure(builder, fault, text)
        builder.emit("unreachable", VOID)

    @contextmanager
    def failing_if(self, condition: Value) -> Iterator[None]:
        """What is written inside must end in `fail`."""
        builder = self.builder
        failed, fine = builder.new_block("failed"), builder.new_block("fine")
        builder.branch(condition, failed.name, fine.name)
        builder.block = failed
        yield
        builder.block = fine

    def finish(self, result: Value | None = None) -> Kernel:
        for block in self._taken:
            self.builder.call("gradalog_give", VOID, block)
        self.builder.ret(result)
        return self.kernel
