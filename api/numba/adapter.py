"""Passes values as Numba does: from a kernel to its function, and from there to the functions that
Numba would call through a bare address, which get names and bodies."""

import gc
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import chain, count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.ccallback import CFunc
from numba.np.arrayobj import populate_array

from gradalog.calls import named_tuple, tuple_of
from gradalog.kernels.interface import UNKNOWN, Fault
from gradalog.kernels.trees import DTYPES, Leaf, Node, Static, Tree, leaves
from gradalog.numba.addresses import symbol_at
from gradalog.numba.bindings import is_compiled
from gradalog.numba.scipy_symbols import exported_at
from gradalog.numba.symbols import FOREIGN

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
        kind = getattr(type_, "instance_class", tuple)
        return tuple_of(kind, type_, name, partial(tree_of, lengths=lengths))
    if isinstance(type_, types.NoneType):
        return None
    is_array = isinstance(type_, types.Array)
    dtype = str(types.unliteral(type_.dtype if is_array else type_))
    if dtype not in DTYPES:
        raise TypeError(f"{name.strip('?')} is a {type_}; use real numbers, arrays and tuples")
    leaf = Leaf.of_rank(name, dtype, type_.ndim if is_array else 0, weak=not is_array)
    return Leaf(name, dtype, tuple(next(lengths) for _ in leaf.shape)) if lengths else leaf


def fail_if(context: Any, builder: Any, test: Any, fault: Fault, text: str, *notes: Any) -> None:
    def call(name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    with builder.if_then(test, likely=False):
        for note in notes:
            call("gradalog_note", note)
        message = context.insert_const_string(builder.module, text)
        failing = call("gradalog_fail", _WORD(int(fault)), message).callee
        failing.attributes.update(("noreturn", "nounwind", "cold"))
        builder.unreachable()


def call_or_fail(context: Any, builder: Any, compiled: Any, arguments: Sequence[Any]) -> Any:
    """Calls a result of compiling. An exception ends the kernel's call."""
    status, value = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, arguments
    )
    notes = builder.sext(status.code, _WORD), builder.ptrtoint(status.excinfoptr, _WORD)
    fail_if(context, builder, status.is_error, Fault.PYTHON, "", *notes)
    return value


def lent_array(context: Any, builder: Any, type_: Any, data: Any, shape: Sequence[Any]) -> Any:
    """In C's order. It has no owner, so its references are not counted."""
    array = context.make_array(type_)(context, builder)
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(type_.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, list(shape), strides[: len(shape)], strides[-1], None)
    return array


class _Adapter:
    def __init__(self, context: Any, module: Any, inputs: list[Leaf], outputs: list[Leaf]) -> None:
        self.context = context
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
        shape = [self.lengths[axis] for axis in leaf.shape]
        return lent_array(self.context, self.builder, numba_type(leaf), data, shape)

    def argument(self, tree: Tree, wanted: Any) -> Any:
        if isinstance(tree, Node):
            items = [*map(self.argument, tree.children, wanted)]
            return self.context.make_tuple(self.builder, wanted, items)
        context, builder, type_ = self.context, self.builder, numba_type(tree)
        if isinstance(tree, Leaf) and tree.shape:
            value = self._array(tree, next(self.values))._getvalue()
        elif isinstance(tree, Leaf):
            value = context.data_model_manager[type_].from_data(builder, next(self.values))
        elif isinstance(tree, Static) and isinstance(type_, types.FunctionType):
            value = first_class(context, builder, type_, tree.value)
        else:  # Its type says all.
            value = cgutils.get_null_value(context.get_value_type(type_))
        return context.cast(builder, value, type_, wanted)

    def parts(self, tree: Tree, type_: Any, value: Any) -> Iterator[tuple[Leaf, Any, Any]]:
        if isinstance(tree, Node):
            for index, child in enumerate(tree.children):
                yield from self.parts(child, type_[index], self.builder.extract_value(value, index))
        elif isinstance(tree, Leaf):
            if isinstance(type_, types.Array):
                value = self.context.make_array(type_)(self.context, self.builder, value)
            yield tree, type_, value

    def require_room(self, label: str, parts: Sequence[tuple[Leaf, Any, Any]]) -> None:
        builder = self.builder
        room = [self.lengths[axis] for leaf, _, _ in parts for axis in leaf.shape]
        shapes = (cgutils.unpack_tuple(builder, x.shape) for leaf, _, x in parts if leaf.shape)
        found = list(chain(*shapes))
        tests = map(partial(builder.icmp_signed, "!="), found, room)
        differs = reduce(builder.or_, tests, cgutils.false_bit)
        text = f"`{label}` gives arrays of another shape than it gave before, or than is given"
        fail_if(self.context, builder, differs, Fault.SHAPES, text, *found)

    def deliver(self, leaf: Leaf, type_: Any, value: Any) -> None:
        context, builder, place = self.context, self.builder, next(self.values)
        if not isinstance(type_, types.Array):
            scalar = types.unliteral(type_)
            context.pack_value(builder, scalar, context.cast(builder, value, type_, scalar), place)
            return
        shape = [self.lengths[axis] for axis in leaf.shape]
        target = self._array(leaf, place) if shape else None
        element = partial(cgutils.get_item_pointer, context, builder)
        with cgutils.loop_nest(builder, shape, _WORD) as indices:
            place = element(numba_type(leaf), target, indices) if target else place
            builder.store(builder.load(element(type_, value, indices)), place)


def adapted(context: Any, compiled: Any, label: str, arguments: Sequence[Tree]) -> tuple[Any, Tree]:
    """An llvmlite module with `KERNEL` and all that it calls, and the type of its result."""
    signature, lengths = compiled.signature, (f"{UNKNOWN}{number}" for number in count())
    result = tree_of(signature.return_type, f"{UNKNOWN}the result", lengths)
    library = context.codegen().create_library(label)
    module = library.create_ir_module(label)
    adapter = _Adapter(context, module, leaves(*arguments), leaves(result))
    builder = adapter.builder
    with context.push_code_library(library):
        given = list(map(adapter.argument, arguments, signature.args))
        value = call_or_fail(context, builder, compiled, given)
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


def _cfunc_at(address: int) -> Any:
    """Numba keeps no list of them, and the pointer that one gives does not lead back to it."""
    found = (each for each in gc.get_objects() if type(each) is CFunc)
    return next((each for each in found if each.address == address), None)


def _new(module: Any, kind: Any) -> Any:
    """The builder of a new function."""
    function = ir.Function(module, kind, module.get_unique_name("gradalog.callee"))
    function.linkage = "internal"
    return ir.IRBuilder(function.append_basic_block("start"))


def _twin(context: Any, compiled: Any, signature: Any) -> Any:
    result = context.twins.of(compiled).get_compile_result(signature)
    context.add_linking_libs([result.library])
    return result


def _agrees(signature: Any, codes: str) -> bool:
    """With a function of Cython's. That takes one more integer, which it ignores."""
    real = types.float32 if "f" in codes else types.float64
    kinds = ("l" if isinstance(x, types.Integer) else x == real for x in signature.args)
    wanted = ["l" if code == "l" else True for code in codes]
    return signature.return_type == real and list(kinds) in (wanted, [*wanted, "l"])


def _c_type(context: Any, signature: Any) -> Any:
    return context.get_function_pointer_type(types.ExternalFunctionPointer(signature, id)).pointee


def special_at(context: Any, module: Any, signature: Any, address: int) -> Any:
    """A function that calls SciPy's by its symbol, if one of those is at the address."""
    if not ((special := exported_at(address)) and _agrees(signature, special[1])):
        return None
    from gradalog.numba.scipy_special import call_special

    (name, codes), inside = special, _new(module, _c_type(context, signature))
    inside.ret(call_special(context, inside, name, signature, inside.function.args, f"{codes}d"))
    return inside.function


def native(context: Any, builder: Any, signature: Any, address: int, value: Any) -> Any:
    """The function at an address, in C's convention."""
    if special := special_at(context, builder.module, signature, address):
        return special
    kind = _c_type(context, signature)
    if (compiled := _cfunc_at(address)) is None:
        name = symbol_at(address, value)
        context.twins.foreign[name.partition(FOREIGN)[0]] = signature
        declared = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.bitcast(declared, kind.as_pointer())
    inside, kinds = _new(builder.module, kind), map(context.get_value_type, compiled._sig.args)
    given = list(map(inside.bitcast, inside.function.args, kinds))  # pointers may differ in type
    result = call_or_fail(context, inside, _twin(context, compiled, compiled._sig), given)
    if isinstance(kind.return_type, ir.VoidType):
        inside.ret_void()
    else:
        inside.ret(inside.bitcast(result, kind.return_type))
    return inside.function


def first_class(context: Any, builder: Any, type_: Any, value: Any) -> Any:
    """A value of Numba's `FunctionType`, whose address is of a function in Numba's convention."""
    type_, convention = type_.get_precise(), context.call_conv
    result, kinds = type_.signature.return_type, type_.signature.args
    inside = _new(builder.module, convention.get_function_type(result, kinds))
    given = convention.decode_arguments(inside, kinds, inside.function)
    if is_compiled(value):
        twin = _twin(context, value, type_.signature)
        own = context.call_internal(inside, twin.fndesc, twin.signature, given)
        returned = context.cast(inside, own, twin.signature.return_type, result)
    else:  # It gives an address by Numba's protocol.
        address = value.__wrapper_address__()
        returned = inside.call(native(context, inside, type_.signature, address, value), given)
    convention.return_value(inside, context.get_return_value(inside, result, returned))
    record = cgutils.create_struct_proxy(type_)(context, builder)
    record.jit_addr = builder.bitcast(inside.function, cgutils.voidptr_t)
    return record._getvalue()
