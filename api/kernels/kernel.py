"""A kernel is a function in IR with one plain signature, so that kernels can be built on kernels.

It takes each distinct axis length as an `i64`; then its inputs, numbers by value and arrays by
address; then the address of each output. It returns nothing, and overwrites its outputs whole. It
does not write its inputs, unless it is a plain call. If it fails, it does not return.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

from gradalog.driver.program import Program
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Parameter
from gradalog.ir.module import Module
from gradalog.ir.types import DOUBLE, I8, I64, PTR, VOID, Array, Float, Integer, Type
from gradalog.ir.values import Value, integer
from gradalog.kernels.interface import Fault, Linkage
from gradalog.kernels.trees import Leaf, Tree, group, leaves, mapped_all, returned_and_set

Named = Mapping[str, Value]
"""By the names of leaves."""

_TAKE = 'nounwind willreturn allockind("alloc,uninitialized") allocsize(0)'
_GIVE = 'nounwind willreturn allockind("free")'
_ALLOCATOR = '"alloc-family"="gradalog" memory(argmem: readwrite, inaccessiblemem: readwrite)'
_ENDS = "noreturn nounwind cold"


def scalar_type(leaf: Leaf) -> Type:
    named: dict[str, Type] = {"float64": DOUBLE, "float32": Float("float"), "bool": I8}
    return named.get(leaf.dtype) or Integer(8 * leaf.itemsize)


def declare_guard(module: Module) -> None:
    """The functions of guard.c that stand in for others, with what LLVM knows of those."""
    size, block = Parameter(I64), Parameter(PTR, "", ("allocptr", "captures(none)"))
    fresh = ("noalias", "nonnull")
    module.add(Function("gradalog_take", PTR, [size], prefix=fresh, suffix=f"{_TAKE} {_ALLOCATOR}"))
    module.add(Function("gradalog_take_zeroed", PTR, [size, size], prefix=fresh))
    module.add(Function("gradalog_give", VOID, [block], suffix=f"{_GIVE} {_ALLOCATOR}"))
    module.add(Function("gradalog_trap", VOID, [], suffix=_ENDS))


def fail_if(builder: Builder, test: Value, fault: Fault, text: str | Value, *notes: Value) -> None:
    """Ends the call. Each `{}` in the text stands for one of the `notes`."""
    builder.declare("gradalog_fail", VOID, [I64, PTR], _ENDS)
    with builder.when(test):
        for number in notes:
            builder.call("gradalog_note", VOID, number)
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
    linkage: Linkage = Linkage()  # noqa: RUF009
    users: "Kernel | None" = None
    """The plain call of the user's function, if this is built on that."""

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
        inputs = (PTR if leaf.shape else scalar_type(leaf) for leaf in self.inputs)
        return [*[I64] * len(self.lengths), *inputs, *[PTR] * len(self.outputs)]

    def with_inputs(self, change: Callable[[Leaf], Leaf]) -> Self:
        return replace(self, arguments=mapped_all(change, self.arguments))

    def chosen(self, outputs: Sequence[str] | None) -> Tree:
        """Among the inputs that a plain call writes, and "return" for what it returns. The default
        is that, or if it is nothing, all the others."""
        returned, numbers = returned_and_set(self.result)
        written: dict[str, Tree] = {x.name: x for x in self.inputs if x.written or x in numbers}
        own = {"return": returned} if leaves(returned) else {}
        known, label = written | own, self.label
        for name in (name for name in outputs or () if name not in known):
            names = ", ".join(known) or "none"
            raise ValueError(f"`{name}` is no output of `{label}`; its outputs are: {names}")
        if not known:
            raise TypeError(f"`{label}` returns nothing and writes no argument, so has no result")
        chosen = [known[name] for name in outputs or own or written]
        return chosen[0] if len(chosen) == 1 else group(*chosen)


class Writer:
    """Writes the body of a new kernel, or of a function that also returns a number."""

    def __init__(self, outline: Kernel, stem: str, result: Type = VOID) -> None:
        declare_guard(module := outline.program.module)
        self.kernel = kernel = replace(outline, name=module.fresh_name(f"python.{stem}"))
        self.builder, values = Builder.define(module, kernel.name, result, kernel.parameters)
        self.builder.function.prefix = ()  # so that no link drops it before it is called
        given = iter(values)
        self.lengths = {name: next(given) for name in kernel.lengths}
        self.inputs = {leaf.name: next(given) for leaf in kernel.inputs}
        self._places = {leaf.name: next(given) for leaf in kernel.outputs}
        assert len(self._places) == len(kernel.outputs), "each output has a name of its own"
        self._taken: list[Value] = []

    def count(self, leaf: Leaf, lanes: int = 1) -> Value:
        factors = (self.lengths[axis] for axis in leaf.shape)
        first: Value = integer(lanes)
        return reduce(lambda a, b: self.builder.binary("mul", a, b, "nuw", "nsw"), factors, first)

    def bytes(self, leaf: Leaf, lanes: int = 1) -> Value:
        return self.count(leaf, lanes * leaf.itemsize)

    def at(self, leaf: Leaf, base: Value, index: Value) -> Value:
        return self.builder.offset(base, index, scalar_type(leaf), inbounds=True)

    def row(self, leaf: Leaf, base: Value, index: Value) -> Value:
        """In an array of such leaves."""
        return self.at(leaf, base, self.builder.binary("mul", index, self.count(leaf), "nsw"))

    def row_addresses(self, leaf: Leaf, base: Value, count: int) -> Value:
        """An array with the address of each of the first `count` rows."""
        return self.record([self.row(leaf, base, integer(lane)) for lane in range(count)])

    def record(self, fields: Sequence[Value]) -> Value:
        """The address of a struct of these, which need no padding."""
        sizes = [self.builder.layout.size(value.type) for value in fields]
        place = self.builder.variable(Array(sum(sizes) // 8, I64), "record")
        for index, value in enumerate(fields):
            self.builder.store(value, self.builder.offset(place, sum(sizes[:index])))
        return place

    def load(self, leaf: Leaf, address: Value) -> Value:
        return self.builder.load(scalar_type(leaf), address)

    def scratch(self, leaf: Leaf, lanes: int = 1) -> Value:
        """Room for `lanes` such leaves, until the kernel returns."""
        if not leaf.shape:
            return self.builder.variable(Array(lanes, scalar_type(leaf)), "scratch")
        self._taken.append(self.builder.call("gradalog_take", PTR, self.bytes(leaf, lanes)))
        return self._taken[-1]

    def place(self, leaf: Leaf) -> Value:
        """Our output of that name. If there is none, it is scratch, made at the first asking."""
        if leaf.name not in self._places:
            self._places[leaf.name] = self.scratch(leaf)
        return self._places[leaf.name]

    def clear(self, leaf: Leaf, address: Value, lanes: int = 1) -> Value:
        self.builder.fill_zero(address, self.bytes(leaf, lanes))
        return address

    def copy(self, leaf: Leaf, target: Value) -> Value:
        """Of our input."""
        if leaf.shape:
            self.builder.copy_bytes(target, self.inputs[leaf.name], self.bytes(leaf))
        else:
            self.builder.store(self.inputs[leaf.name], target)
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

    def operands(self, callee: Kernel, inputs: Named, outputs: Sequence[Value] = ()) -> list[Value]:
        """For a call. But for those given, the callee gets our own of the same names."""
        values = {**self.inputs, **inputs}
        lengths = (self.lengths[name] for name in callee.lengths)
        places = outputs or map(self.place, callee.outputs)
        return [*lengths, *(values[leaf.name] for leaf in callee.inputs), *places]

    def call(self, callee: Kernel, inputs: Named) -> None:
        self.builder.call(callee.name, VOID, *self.operands(callee, inputs))

    def finish(self, result: Value | None = None) -> Kernel:
        for block in self._taken:
            self.builder.call("gradalog_give", VOID, block)
        self.builder.ret(result)
        return self.kernel
