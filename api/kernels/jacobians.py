"""The kernel of a Jacobian: passes of vector mode, each with some unit vectors as its seeds."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from itertools import product

from gradalog.ir.values import Value, integer
from gradalog.kernels.derivatives import main_and_rest, require_floats
from gradalog.kernels.interface import Fault, Settings
from gradalog.kernels.kernel import Kernel, Writer, scalar_type
from gradalog.kernels.requests import Derivative
from gradalog.kernels.trees import Leaf, Tree, floats, group, leaves, over_floats

_LANES = 4
"""For arrays, whose lengths are not known when compiling."""
_MOST_LANES = 8
_FORWARD_ADVANTAGE = 2
"""A forward pass is taken to be this many times as fast as a reverse one."""


def _modes(inputs: list[Leaf], outputs: list[Leaf]) -> tuple[str, ...]:
    """Both, if only the lengths at run time can tell which is better."""
    if not any(leaf.shape for leaf in outputs):
        many = any(leaf.shape for leaf in inputs) or len(inputs) > _FORWARD_ADVANTAGE * len(outputs)
        return ("reverse",) if many else ("forward",)
    is_square = [leaf.shape for leaf in inputs] == [leaf.shape for leaf in outputs]
    if is_square or not any(leaf.shape for leaf in inputs):
        return ("forward",)
    return ("forward", "reverse")


def _derivative(inner: Kernel, active: list[Leaf], mode: str, settings: Settings) -> Derivative:
    seeded = active if mode == "forward" else floats(inner.result)
    width = _LANES if any(leaf.shape for leaf in seeded) else min(len(seeded), _MOST_LANES)
    return Derivative.of(inner, active, mode, settings, width)


class _Passes:
    def __init__(
        self, writer: Writer, derivative: Derivative, active: list[Leaf], rest: list[Leaf]
    ) -> None:
        """The `rest` are the last outputs of both kernels, and get no derivatives."""
        self.writer, self.builder, self.derivative = writer, writer.builder, derivative
        self.active, self.width = active, derivative.width
        outputs, self.rest = derivative.kernel.outputs, floats(*rest)
        count = len(outputs) - len(rest)
        self.results = floats(*outputs[:count])
        blocks = zip(writer.kernel.outputs, writer.outputs, strict=True)
        pairs = product(range(len(self.results)), range(len(active)))
        self.blocks = dict(zip(pairs, blocks, strict=False))
        self.values = [*map(writer.scratch, outputs[:count]), *writer.outputs[len(self.blocks) :]]
        self.first_values = list(map(writer.scratch, self.results))
        self.of_inputs = [writer.scratch(leaf, self.width) for leaf in active]
        self.of_outputs = [writer.scratch(leaf, self.width) for leaf in (*self.results, *self.rest)]

    def total(self, seeded: list[Leaf]) -> Value:
        return reduce(partial(self.builder.binary, "add"), map(self.writer.count, seeded))

    def _index(self, major: Value, leaf: Leaf, minor: Value) -> Value:
        whole = self.builder.binary("mul", major, self.writer.count(leaf), "nsw")
        return self.builder.binary("add", whole, minor, "nsw")

    def _each_lane(self, forward: bool, start: Value, before_call: bool) -> None:
        """Lane l has the unit vector of element `start` + l, counted through all seeded leaves."""
        builder, writer = self.builder, self.writer
        seeded = self.active if forward else self.results
        with builder.repeat(integer(self.width)) as lane:
            element = builder.binary("add", start, lane)
            for number, leaf in enumerate(seeded):
                with builder.when(builder.compare("ult", element, writer.count(leaf))):
                    if before_call:
                        seeds = (self.of_inputs if forward else self.of_outputs)[number]
                        place = writer.at(leaf, seeds, self._index(lane, leaf, element))
                        builder.store(builder.real(1, scalar_type(leaf.dtype)), place)
                    else:
                        self._collect(forward, number, lane, element)
                element = builder.binary("sub", element, writer.count(leaf))

    def _collect(self, forward: bool, seeded: int, lane: Value, element: Value) -> None:
        builder, writer = self.builder, self.writer
        for number, leaf in enumerate(self.results if forward else self.active):
            block, place = self.blocks[(number, seeded) if forward else (seeded, number)]
            found = writer.row(leaf, (self.of_outputs if forward else self.of_inputs)[number], lane)
            with builder.repeat(writer.count(leaf)) as other:
                value = writer.load(leaf, writer.at(leaf, found, other))
                if forward:
                    index = self._index(other, self.active[seeded], element)
                else:
                    index = self._index(element, leaf, other)
                converted = builder.convert(value, scalar_type(block.dtype))
                builder.store(converted, writer.at(block, place, index))

    def _require_same_values(self, is_first: Value) -> None:
        """Else the columns would be those of different functions."""
        builder, writer, kernel = self.builder, self.writer, self.derivative.kernel
        values = [v for leaf, v in zip(kernel.outputs, self.values, strict=True) if leaf.is_float]
        for leaf, now, first in zip(self.results, values, self.first_values, strict=False):
            with builder.when(is_first):
                builder.copy_bytes(first, now, writer.bytes(leaf))
            with builder.repeat(writer.count(leaf)) as index:
                old, new = (writer.load(leaf, writer.at(leaf, x, index)) for x in (first, now))
                with writer.failing_if(builder.compare("one", old, new)):
                    text = f"`{kernel.label}` gives another result each time, so it has no Jacobian"
                    writer.fail(Fault.STOP, f"{text}; seed its random numbers inside it")

    def write(self, forward: bool) -> None:
        builder, writer, width = self.builder, self.writer, self.width
        total = self.total(self.active if forward else self.results)
        passes = builder.binary("udiv", builder.binary("add", total, width - 1), width)
        # One pass at least, since only a run tells the lengths of a result.
        passes = builder.select(builder.compare("eq", passes, 0), integer(1), passes)
        with builder.repeat(passes) as number:
            shadowed = (*self.active, *self.results, *self.rest)
            for leaf, shadow in zip(shadowed, (*self.of_inputs, *self.of_outputs), strict=True):
                writer.clear(leaf, shadow, width)
            start = builder.binary("mul", number, width)
            self._each_lane(forward, start, before_call=True)
            named = {x.name: shadow for x, shadow in zip(self.active, self.of_inputs, strict=True)}
            self.derivative.call(writer, self.values, named, self.of_outputs)
            self._require_same_values(builder.compare("eq", number, 0))
            self._each_lane(forward, start, before_call=False)


def jacobian(
    inner: Kernel, wrt: Tree, mode: str | None, has_aux: bool, settings: Settings
) -> Kernel:
    """For each float result, a tree like `wrt`, with the result's axes before the argument's."""
    main, rest = main_and_rest(inner, has_aux)
    active, results = floats(wrt), floats(main)
    require_floats(inner, main)
    modes = (mode,) if mode else _modes(active, results)
    derivatives = [_derivative(inner, active, each, settings) for each in modes]

    def blocks(result: Leaf) -> Tree:
        def block(leaf: Leaf) -> Leaf:
            dtype = max(result.dtype, leaf.dtype)
            return Leaf(f"d{result.name}/d{leaf.name}", dtype, (*result.shape, *leaf.shape))

        return over_floats(block, wrt)

    slopes = over_floats(blocks, main)
    writer = Writer(replace(inner, result=group(slopes, rest) if has_aux else slopes), "jacobian")
    if not set(inner.lengths) <= set(writer.lengths):
        raise TypeError(f"`{inner.label}` also returns an array of integers; leave that out")
    builder = writer.builder
    passes = [_Passes(writer, derivative, active, leaves(rest)) for derivative in derivatives]
    if len(modes) == 1:
        passes[0].write(modes[0] == "forward")
        return writer.finish()
    limit = builder.binary("mul", passes[0].total(results), _FORWARD_ADVANTAGE)
    for each, predicate in zip(passes, ("ule", "ugt"), strict=True):
        with builder.when(builder.compare(predicate, each.total(active), limit)):
            each.write(predicate == "ule")
    return writer.finish()
