"""Writes the kernel that calls a Numba function, with Numba's own means of passing values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from gradalog.arguments import named_tuple, remember
from gradalog.kernels.interface import UNKNOWN, Fault
from gradalog.kernels.trees import DTYPES, Leaf, Node, Static, Tree, leaves
from gradalog.numba.failing import fail, fail_if_raised
from gradalog.numba.lowering import raw_context

KERNEL = "python.call"
_WORD = ir.IntType(64)


def numba_type(tree: Tree) -> Any:
    if isinstance(tree, Leaf):
        scalar = numba.from_dtype(np.dtype(tree.dtype))
        return types.Array(scalar, len(tree.shape), "C") if tree.shape else scalar
    if isinstance(tree, Node):
        kind = None if tree.kind == "tuple" else named_tuple(tree)
        return types.BaseTuple.from_types([*map(numba_type, tree.children)], kind)
    if isinstance(tree, Static):
        return (types.literal if isinstance(tree.value, str) else numba.typeof)(tree.value)
    return types.none


def tree_of(type_: Any, name: str, lengths: Iterator[str] | None = None) -> Tree:
    """An array's axes get the next of `lengths`, or else names of their own."""
    if isinstance(type_, types.BaseTuple):
        keys = getattr(type_, "fields", ())
        names = [f"{name}.{key}" for key in keys] or [f"{name}[{i}]" for i in range(len(type_))]
        children = tuple(tree_of(t, n, lengths) for t, n in zip(type_, names, strict=True))
        if not keys:
            return Node("tuple", children)
        kind = f"{type_.instance_class.__module__}.{type_.instance_class.__qualname__}"
        remember(kind, type_.instance_class)
        return Node(kind, children, tuple(keys))
    if isinstance(type_, types.NoneType):
        return None
    is_array = isinstance(type_, types.Array)
    dtype = str(types.unliteral(type_.dtype if is_array else type_))
    if dtype not in DTYPES:
        raise TypeError(f"{name.strip('?')} is a {type_}; use real numbers, arrays and tuples")
    leaf = Leaf.of_rank(name, dtype, type_.ndim if is_array else 0, weak=not is_array)
    return Leaf(name, dtype, tuple(next(lengths) for _ in leaf.shape)) if lengths else leaf


class _Adapter:
    def __init__(self, module: Any, arguments: Sequence[Tree], result: Tree) -> None:
        self.context, inputs, outputs = raw_context(), leaves(*arguments), leaves(result)
        names = list(dict.fromkeys(axis for leaf in (*inputs, *outputs) for axis in leaf.shape))
        kinds = [self._stored(x).as_pointer() if x.shape else self._stored(x) for x in inputs]
        kinds = [*[_WORD] * len(names), *kinds, *(self._stored(x).as_pointer() for x in outputs)]
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), kinds), KERNEL)
        self.builder = ir.IRBuilder(function.append_basic_block("start"))
        self.values = iter(function.args)
        self.lengths = {name: next(self.values) for name in names}

    def _stored(self, leaf: Leaf) -> Any:
        return self.context.get_data_type(numba.from_dtype(np.dtype(leaf.dtype)))

    def _array(self, leaf: Leaf, data: Any) -> Any:
        """It has no owner, so its references are not counted."""
        context, builder = self.context, self.builder
        array = context.make_array(numba_type(leaf))(context, builder)
        shape = [self.lengths[axis] for axis in leaf.shape]
        strides = [_WORD(np.dtype(leaf.dtype).itemsize)]
        for length in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        populate_array(array, data, shape, strides, strides[-1], None)
        return array

    def argument(self, tree: Tree, wanted: Any) -> Any:
        if isinstance(tree, Node):
            items = [*map(self.argument, tree.children, wanted)]
            return self.context.make_tuple(self.builder, wanted, items)
        type_ = numba_type(tree)
        return self.context.cast(self.builder, self._single(tree, type_), type_, wanted)

    def _single(self, tree: Leaf | Static | None, type_: Any) -> Any:
        if isinstance(tree, Static) and isinstance(type_, types.FunctionType):
            return self.context.get_constant_generic(self.builder, type_, tree.value)
        if not isinstance(tree, Leaf):
            return cgutils.get_null_value(self.context.get_value_type(type_))
        if tree.shape:
            return self._array(tree, next(self.values))._getvalue()
        return self.context.data_model_manager[type_].from_data(self.builder, next(self.values))

    def parts(self, tree: Tree, type_: Any, value: Any) -> Iterator[tuple[Leaf, Any, Any]]:
        if isinstance(tree, Node):
            for index, child in enumerate(tree.children):
                yield from self.parts(child, type_[index], self.builder.extract_value(value, index))
        elif isinstance(tree, Leaf):
            if isinstance(type_, types.Array):
                value = self.context.make_array(type_)(self.context, self.builder, value)
            yield tree, type_, value

    def require_room(self, label: str, parts: Sequence[tuple[Leaf, Any, Any]]) -> None:
        builder, differs, found = self.builder, cgutils.false_bit, []
        for leaf, _, array in parts:
            shape = cgutils.unpack_tuple(builder, array.shape) if leaf.shape else []
            for axis, length in zip(leaf.shape, shape, strict=True):
                differs = builder.or_(
                    differs, builder.icmp_signed("!=", length, self.lengths[axis])
                )
                found.append(length)
        with builder.if_then(differs, likely=False):
            text = f"`{label}` gives arrays of another shape than it gave before, or than is given"
            fail(self.context, builder, Fault.SHAPES, text, found)

    def deliver(self, leaf: Leaf, type_: Any, value: Any) -> None:
        context, builder, place = self.context, self.builder, next(self.values)
        if not isinstance(type_, types.Array):
            scalar = types.unliteral(type_)
            context.pack_value(builder, scalar, context.cast(builder, value, type_, scalar), place)
            return
        shape = [self.lengths[axis] for axis in leaf.shape]
        target = self._array(leaf, place) if shape else None
        with cgutils.loop_nest(builder, shape, _WORD) as indices:
            source = cgutils.get_item_pointer(context, builder, type_, value, indices)
            if target:
                place = cgutils.get_item_pointer(
                    context, builder, numba_type(leaf), target, indices
                )
            builder.store(builder.load(source), place)


def adapted(compiled: Any, label: str, arguments: Sequence[Tree]) -> tuple[Any, Tree]:
    """An llvmlite module with `KERNEL` and all that it calls, and the type of its result."""
    context, signature = raw_context(), compiled.signature
    lengths = (f"{UNKNOWN}{number}" for number in count())
    result = tree_of(signature.return_type, f"{UNKNOWN}the result", lengths)
    library = context.codegen().create_library(label)
    adapter = _Adapter(module := library.create_ir_module(label), arguments, result)
    builder = adapter.builder
    with context.push_code_library(library):
        given = list(map(adapter.argument, arguments, signature.args))
        callee = context.declare_function(module, compiled.fndesc)
        status, value = context.call_conv.call_function(
            builder, callee, signature.return_type, signature.args, given
        )
        fail_if_raised(context, builder, status)
        parts = list(adapter.parts(result, signature.return_type, value))
        adapter.require_room(label, parts)
        for part in parts:
            adapter.deliver(*part)
        context.nrt.decref(builder, signature.return_type, value)
        builder.ret_void()
    library.add_ir_module(module)
    library.add_linking_library(compiled.library)
    library.finalize()
    return library._final_module, result
