"""For each transformation, the kernel that it builds on another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from gradalog.ir.types import VOID, mangled
from gradalog.ir.values import Value, integer
from gradalog.kernels.interface import REORDERING, Fault, Settings
from gradalog.kernels.kernel import Kernel, Named, Writer, fail_if, scalar_type
from gradalog.kernels.requests import Derivative, batch
from gradalog.kernels.trees import (
    Leaf,
    Node,
    Tree,
    floats,
    group,
    leaves,
    mapped,
    matched,
    over_floats,
)
from gradalog.kernels.workers import Worker, starts_teams

_LANES = 4
"""For arrays, whose lengths are not known when compiling."""
_MOST_LANES = 8
_FORWARD_ADVANTAGE = 2
"""A forward pass is taken to be this many times as fast as a reverse one."""
_ROWS = 8
"""Of a batch."""


def pure(kernel: Kernel, outputs: Sequence[str] | None) -> Kernel:
    """It leaves its arrays alone. Its result is the chosen `outputs`."""
    result, kernel = kernel.chosen(outputs), replace(kernel, users=kernel.users or kernel)
    changed = [leaf for leaf in kernel.inputs if leaf.is_stored_to or leaf.exposed]
    if result == kernel.result and not changed:
        return kernel
    # The function's own result keeps its lengths, since it needs room even if it is not wanted.
    writer = Writer(replace(kernel, result=result), "pure")
    if not set(kernel.lengths) <= set(writer.lengths):
        raise ValueError(f"`{kernel.label}` returns an array, so `return` must be an output")
    writer.call(kernel, {leaf.name: writer.copy(leaf, writer.place(leaf)) for leaf in changed})
    return writer.finish()


def _slope(inner: Kernel, leaf: Leaf) -> Leaf:
    """Its name differs from those of the derivatives that `inner` gives itself."""
    return Leaf(f"d{leaf.name}/{inner.name}", leaf.dtype, leaf.shape)


def _cleared_slopes(writer: Writer, inner: Kernel, tree: Tree) -> Named:
    return {x.name: writer.clear(x, writer.place(_slope(inner, x))) for x in floats(tree)}


def _main_and_rest(inner: Kernel, has_aux: bool) -> tuple[Tree, Tree]:
    if not has_aux:
        return inner.result, None
    if not isinstance(inner.result, Node) or len(inner.result.children) != 2:
        raise TypeError(f"with has_aux, `{inner.label}` must give a pair: a result and the rest")
    return inner.result.children[0], inner.result.children[1]


def _require_floats(inner: Kernel, result: Tree) -> None:
    if not floats(result):
        raise TypeError(f"`{inner.label}` gives no floats, so it has no derivative")


def _returning(inner: Kernel, loss: Tree, rest: Tree) -> tuple[Kernel, Leaf]:
    """As a returned float, the loss lets the rules leave out work that only it would need."""
    problem = (
        f"a gradient is of a single float, and `{inner.label}` gives {{}}; "
        "use jacobian or vjp, or for a tuple has_aux or outputs"
    )
    if not isinstance(loss, Leaf) or (loss.shape and not loss.written) or not loss.is_float:
        raise TypeError(problem.replace("{}", loss.kind if isinstance(loss, Leaf) else "a tuple"))
    writer = Writer(replace(inner, result=rest), "loss", scalar_type(loss))
    if loss.shape:  # as when C gives its result through a pointer
        is_long = writer.builder.compare("ne", count := writer.count(loss), 1)
        fail_if(writer.builder, is_long, Fault.TYPE, problem.replace("{}", "an array of {}"), count)
    writer.call(inner, {})
    return writer.finish(writer.load(loss, writer.place(loss))), Leaf(loss.name, loss.dtype)


def gradient(
    inner: Kernel, wrt: Tree, with_value: bool, has_aux: bool, settings: Settings
) -> Kernel:
    main, rest = _main_and_rest(inner, has_aux)
    returning, loss = _returning(inner, main, rest)
    derivative = Derivative(
        returning, floats(wrt), "reverse", settings, result="out", result_used=with_value
    )
    result = over_floats(lambda leaf: _slope(inner, leaf), wrt)
    if with_value:
        result = group(group(loss, rest) if has_aux else loss, result)
    elif has_aux:
        result = group(result, rest)
    writer = Writer(replace(inner, result=result), "gradient")
    zeros = {leaf.name: writer.clear(leaf, writer.scratch(leaf)) for leaf in floats(rest)}
    value = derivative.call(writer, _cleared_slopes(writer, inner, wrt), zeros)
    if with_value:
        writer.builder.store(value, writer.place(loss))
    return writer.finish()


def product(inner: Kernel, wrt: Tree, vector: Tree, forward: bool, settings: Settings) -> Kernel:
    """Its last argument is the `vector`: the tangents of `wrt`, or else the result's cotangent.
    It gives the result, and the derivatives on the other side."""
    _require_floats(inner, inner.result)
    seeded, found = (wrt, inner.result) if forward else (inner.result, wrt)
    pairs = list(matched(seeded, vector, "the tangent" if forward else "the cotangent"))
    derivative = Derivative(inner, floats(wrt), "forward" if forward else "reverse", settings)
    # Derivatives that are given take the types and the lengths of their values.
    given = {seed.name: Leaf(seed.name, leaf.dtype, leaf.shape) for leaf, seed in pairs}
    arguments = (*inner.arguments, mapped(lambda leaf: given.get(leaf.name, leaf), vector))
    result = group(inner.result, over_floats(lambda leaf: _slope(inner, leaf), found))
    writer, seeds = Writer(replace(inner, arguments=arguments, result=result), "product"), {}
    for leaf, seed in pairs:
        if forward and leaf.shape:
            seeds[leaf.name] = writer.inputs[seed.name]
        else:  # The reverse sweep consumes its seeds.
            seeds[leaf.name] = writer.copy(given[seed.name], writer.scratch(leaf))
    slopes = _cleared_slopes(writer, inner, found)
    derivative.call(writer, *((seeds, slopes) if forward else (slopes, seeds)))
    return writer.finish()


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
    return Derivative(inner, active, mode, settings, width=width)


def _block(inner: Kernel, result: Leaf, argument: Leaf) -> Leaf:
    name = f"d{result.name}/d{argument.name}/{inner.name}"
    return Leaf(name, max(result.dtype, argument.dtype), (*result.shape, *argument.shape))


def _kept(inner: Kernel, leaf: Leaf) -> Leaf:
    """Each worker has its own room for a result, and one copies it here."""
    return Leaf(f"kept {leaf.name}/{inner.name}", leaf.dtype, leaf.shape)


def _total(writer: Writer, counted: list[Leaf]) -> Value:
    return reduce(partial(writer.builder.binary, "add"), map(writer.count, counted))


class _Passes:
    """Of vector mode, each with some unit vectors as its seeds."""

    def __init__(
        self, writer: Worker, derivative: Derivative, results: list[Leaf], rest: Tree
    ) -> None:
        self.rest = leaves(rest)
        self.writer, self.builder, self.derivative = writer, writer.builder, derivative
        self.inner, width = derivative.kernel, derivative.width
        for leaf in self.inner.outputs:
            writer.place(leaf)
        self.first_values = {leaf: writer.scratch(leaf) for leaf in results}
        self.of_inputs = {x.name: writer.scratch(x, width) for x in derivative.active}
        self.of_outputs = {x.name: writer.scratch(x, width) for x in floats(self.inner.result)}
        sides = [(derivative.active, self.of_inputs), (results, self.of_outputs)]
        self.seeded, self.seeds = sides.pop(0 if derivative.is_forward else 1)
        self.found, self.slopes = sides.pop()

    def _units(self, start: Value) -> Iterator[tuple[Leaf, Value, Value]]:
        """Each lane with the leaf and the element of its unit vector. For lane l that is element
        `start` + l, counted through all seeded leaves."""
        builder, writer = self.builder, self.writer
        with builder.repeat(integer(self.derivative.width)) as lane:
            element = builder.binary("add", start, lane)
            for leaf in self.seeded:
                with builder.when(builder.compare("ult", element, writer.count(leaf))):
                    yield leaf, lane, element
                element = builder.binary("sub", element, writer.count(leaf))

    def _collect(self, seeded: Leaf, lane: Value, element: Value) -> None:
        builder, writer, forward = self.builder, self.writer, self.derivative.is_forward
        for leaf in self.found:
            result, argument = (leaf, seeded) if forward else (seeded, leaf)
            block = _block(self.inner, result, argument)
            slopes = writer.row(leaf, self.slopes[leaf.name], lane)
            with builder.repeat(writer.count(leaf)) as other:
                row, column = (other, element) if forward else (element, other)
                start = writer.row(replace(argument, dtype=block.dtype), writer.place(block), row)
                slope = writer.load(leaf, writer.at(leaf, slopes, other))
                entry = builder.convert(slope, scalar_type(block))
                builder.store(entry, writer.at(block, start, column))

    def _require_same_values(self, is_first: Value) -> None:
        """Else the columns would be those of different functions."""
        builder, writer = self.builder, self.writer
        text = f"`{self.inner.label}` gives another result each time, so it has no Jacobian"
        text += "; seed its random numbers inside it"
        for leaf, first in self.first_values.items():
            now = writer.place(leaf)
            with builder.when(is_first):
                builder.copy_bytes(first, now, writer.bytes(leaf))
            with builder.repeat(writer.count(leaf)) as index:
                old, new = (writer.load(leaf, writer.at(leaf, x, index)) for x in (first, now))
                fail_if(builder, self._differ(leaf, old, new), Fault.STOP, text)

    def _differ(self, leaf: Leaf, old: Value, new: Value) -> Value:
        builder, type_ = self.builder, old.type
        if not starts_teams(replace(self.inner, name=self.derivative.name)):
            return builder.compare("one", old, new)
        size = partial(builder.call, f"llvm.fabs.{mangled(type_)}", type_)
        scale = builder.binary("fadd", size(old), builder.real(1, type_))
        allowed = builder.binary("fmul", scale, builder.real(REORDERING[leaf.dtype], type_))
        return builder.compare("ogt", size(builder.binary("fsub", old, new)), allowed)

    def count(self, writer: Writer) -> Value:
        """One pass at least, since only a run tells the lengths of a result."""
        builder, width = writer.builder, self.derivative.width
        total = builder.binary("add", _total(writer, self.seeded), width - 1)
        passes = builder.binary("udiv", total, width)
        return builder.select(builder.compare("eq", passes, 0), integer(1), passes)

    def write(self) -> None:
        builder, writer, width = self.builder, self.writer, self.derivative.width
        with writer.share(self.count(writer)) as (number, is_first):
            for leaf in self.derivative.active:
                writer.clear(leaf, self.of_inputs[leaf.name], width)
            for leaf in floats(self.inner.result):
                writer.clear(leaf, self.of_outputs[leaf.name], width)
            start = builder.binary("mul", number, width)
            for leaf, lane, element in self._units(start):
                seeds = writer.row(leaf, self.seeds[leaf.name], lane)
                builder.store(builder.real(1, scalar_type(leaf)), writer.at(leaf, seeds, element))
            self.derivative.call(writer, self.of_inputs, self.of_outputs)
            self._require_same_values(is_first)
            for leaf in self.rest:
                with builder.when(builder.compare("eq", number, 0)):
                    kept = writer.place(_kept(self.inner, leaf))
                    builder.copy_bytes(kept, writer.place(leaf), writer.bytes(leaf))
            for unit in self._units(start):
                self._collect(*unit)


def _suits(writer: Writer, inputs: list[Leaf], outputs: list[Leaf], is_forward: bool) -> Value:
    """Whether that mode is the faster."""
    limit = writer.builder.binary("mul", _total(writer, outputs), _FORWARD_ADVANTAGE)
    return writer.builder.compare("ule" if is_forward else "ugt", _total(writer, inputs), limit)


def jacobian(
    inner: Kernel, wrt: Tree, mode: str | None, has_aux: bool, workers: int, settings: Settings
) -> Kernel:
    """For each float result, a tree like `wrt`, with the result's axes before the argument's."""
    main, rest = _main_and_rest(inner, has_aux)
    active, results = floats(wrt), floats(main)
    _require_floats(inner, main)
    modes = (mode,) if mode else _modes(active, results)
    derivatives = [_derivative(inner, active, each, settings) for each in modes]
    slopes = over_floats(lambda result: over_floats(partial(_block, inner, result), wrt), main)
    writer = Writer(replace(inner, result=group(slopes, rest) if has_aux else slopes), "jacobian")
    if not set(inner.lengths) <= set(writer.lengths):
        raise TypeError(f"`{inner.label}` also returns an array of integers; leave that out")
    outline = replace(inner, result=group(slopes, mapped(partial(_kept, inner), rest)))
    worker = Worker(outline, inner, [each.name for each in derivatives], workers, settings)
    builder, passes = worker.builder, [_Passes(worker, x, results, rest) for x in derivatives]
    if len(passes) == 1:
        passes[0].write()
        tasks = passes[0].count(writer)
    else:
        for each, is_forward in zip(passes, (True, False), strict=True):
            with builder.when(_suits(worker, active, results, is_forward)):
                each.write()
        counts = (each.count(writer) for each in passes)
        tasks = writer.builder.select(_suits(writer, active, results, True), *counts)
    worker.run_from(writer, tasks, {}, list(map(writer.place, writer.kernel.outputs)))
    return writer.finish()


def over_rows(
    inner: Kernel,
    axes: Mapping[str, int],
    out_axis: int,
    rows: str,
    workers: int,
    settings: Settings,
) -> Kernel:
    """Maps it in batches, and then one by one for the rest. `axes` has the mapped axis of each
    input that has one, and `rows` names their length."""

    def position(leaf: Leaf) -> int:
        rank = len(leaf.shape) + 1
        if not -rank <= out_axis < rank:
            raise ValueError(f"out_axes is {out_axis}, but a result has {rank} dimension(s)")
        return out_axis % rank

    def stacked(leaf: Leaf, axis: int | None) -> Leaf:
        shape = leaf.shape if axis is None else (*leaf.shape[:axis], rows, *leaf.shape[axis:])
        return replace(leaf, shape=shape)

    def rows_first(leaf: Leaf) -> Value:
        start, axis = writer.inputs[leaf.name], axes[leaf.name]
        order = [axis, *(each for each in range(len(leaf.shape)) if each != axis)]
        return writer.transpose(leaf, writer.scratch(leaf), start, order) if axis else start

    def call_at(row: Value, callee: str) -> None:
        """For one row, or for a batch from there on."""

        def passed(leaf: Leaf, base: Value, by_address: bool = True) -> Value:
            first = worker.row(leaf, base, row)
            if callee == inner.name:
                return first if by_address else worker.load(leaf, first)
            return worker.row_addresses(leaf, first, _ROWS) if by_address else first

        varying = (leaf for leaf in inner.inputs if leaf.name in axes)
        inputs = {
            leaf.name: passed(leaf, worker.inputs[leaf.name], bool(leaf.shape)) for leaf in varying
        }
        outputs = [passed(leaf, worker.place(leaf)) for leaf in inner.outputs]
        builder.call(callee, VOID, *worker.operands(inner, inputs, outputs))

    result = mapped(lambda leaf: stacked(leaf, position(leaf)), inner.result)
    # Each launch of a team needs the size that was chosen just before it.
    entry = None if settings.nested or starts_teams(inner) else batch(inner, axes, _ROWS, settings)
    outline = inner.with_inputs(lambda leaf: stacked(leaf, axes.get(leaf.name)))
    writer = Writer(replace(outline, result=result), "rows")
    starts = {leaf.name: rows_first(leaf) for leaf in outline.inputs if leaf.name in axes}
    ends = [(writer.scratch if position(x) else writer.place)(stacked(x, 0)) for x in inner.outputs]
    in_rows = inner.with_inputs(lambda leaf: stacked(leaf, 0 if leaf.name in axes else None))
    in_rows = replace(in_rows, result=mapped(lambda leaf: stacked(leaf, 0), inner.result))
    worker = Worker(in_rows, inner, [inner.name], workers, settings)
    builder, count = worker.builder, worker.lengths[rows]
    done = builder.binary("and", count, -_ROWS) if entry else integer(0)
    if entry:
        with worker.share(builder.binary("udiv", count, _ROWS)) as (number, _):
            call_at(builder.binary("mul", number, _ROWS), entry.name)
    with worker.share(builder.binary("sub", count, done)) as (number, _):
        call_at(builder.binary("add", done, number), inner.name)
    worker.run_from(writer, writer.lengths[rows], starts, ends)
    for leaf, end in zip(inner.outputs, ends, strict=True):
        if axis := position(leaf):
            order = [*range(1, axis + 1), 0, *range(axis + 1, len(leaf.shape) + 1)]
            writer.transpose(stacked(leaf, 0), writer.place(leaf), end, order)
    return writer.finish()
