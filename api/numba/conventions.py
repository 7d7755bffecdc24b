"""Gives a jitted function C's calling convention, in which rules describe functions.

A number is itself, a tuple is its members, and an array is the address of its elements. The lengths
of the arrays' axes follow the last parameter, so that a row counts arguments as Python does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.np import arrayobj

from gradalog.base.errors import Refusal
from gradalog.numba.adapter import call_or_fail, lent_array

_WORD, _POINTER = ir.IntType(64), cgutils.voidptr_t
_NUMBERS = (types.Float, types.Integer, types.Boolean)
_POINTERS = (types.CPointer, types.RawPointer)
_KNOWN = (types.NoneType, types.Omitted, types.Dispatcher, types.Function, types.StringLiteral)
"""Their types say all."""


def members(type_: Any) -> list[Any]:
    if isinstance(type_, types.BaseTuple):
        return [member for each in type_ for member in members(each)]
    is_default = isinstance(type_, types.Omitted) and isinstance(type_.value, int | float)
    plain = numba.typeof(type_.value) if is_default else type_
    return [types.unliteral(plain) if isinstance(plain, _NUMBERS) else plain]


def is_array(type_: Any) -> bool:
    is_plain = isinstance(type_, types.Array) and isinstance(type_.dtype, _NUMBERS)
    return is_plain and type_.layout == "C"


def is_address(type_: Any) -> bool:
    return is_array(type_) or (isinstance(type_, _POINTERS) and not isinstance(type_, _KNOWN))


def _is_boxed(type_: Any) -> bool:
    """C has nothing like it, so it goes by address as Numba lays it out."""
    return not (is_address(type_) or isinstance(type_, (*_NUMBERS, *_KNOWN)))


def _c_type(context: Any, type_: Any) -> Any:
    if isinstance(type_, _NUMBERS):
        return context.get_data_type(type_)
    return _WORD if isinstance(type_, _KNOWN) else _POINTER


def _results(type_: Any) -> list[Any]:
    return [] if isinstance(type_, types.NoneType) else members(type_)


def _c_result(context: Any, results: Sequence[Any]) -> Any:
    kinds = [_c_type(context, each) for each in results]
    return ir.LiteralStructType(kinds) if kinds[1:] else kinds[0] if kinds else ir.VoidType()


def _define(module: Any, name: str, kind: Any) -> Any:
    return ir.IRBuilder(ir.Function(module, kind, name).append_basic_block("start"))


def _taken_apart(context: Any, builder: Any, type_: Any, value: Any) -> Iterator[Any]:
    if isinstance(type_, types.BaseTuple):
        for index, each in enumerate(type_):
            yield from _taken_apart(context, builder, each, builder.extract_value(value, index))
    elif isinstance(type_, types.Omitted) and isinstance(own := members(type_)[0], _NUMBERS):
        yield context.get_constant(own, type_.value)
    else:
        yield value


def _put_together(context: Any, builder: Any, type_: Any, values: Iterator[Any]) -> Any:
    if isinstance(type_, types.BaseTuple):
        items = [_put_together(context, builder, each, values) for each in type_]
        return context.make_tuple(builder, type_, items)
    value = next(values)
    return context.get_value_type(type_)(None) if isinstance(type_, _KNOWN) else value


def _to_c(context: Any, builder: Any, type_: Any, value: Any, lengths: list[Any]) -> Any:
    if isinstance(type_, _NUMBERS):
        return context.get_value_as_data(builder, type_, value)
    if isinstance(type_, _KNOWN):
        return _WORD(0)
    if is_array(type_):
        array = context.make_array(type_)(context, builder, value)
        lengths += cgutils.unpack_tuple(builder, array.shape)
        value = array.data
    elif _is_boxed(type_):
        value = cgutils.alloca_once_value(builder, value)
    return builder.bitcast(value, _POINTER)


def _from_c(context: Any, builder: Any, type_: Any, value: Any, shape: Sequence[Any] = ()) -> Any:
    if isinstance(type_, _NUMBERS):
        return context.data_model_manager[type_].from_data(builder, value)
    if is_array(type_):
        data = builder.bitcast(value, context.get_data_type(type_.dtype).as_pointer())
        return lent_array(context, builder, type_, data, shape)._getvalue()
    kind = context.get_value_type(type_)
    if _is_boxed(type_):
        return builder.load(builder.bitcast(value, kind.as_pointer()))
    return kind(None) if isinstance(type_, _KNOWN) else builder.bitcast(value, kind)


def _give(context: Any, builder: Any, results: Sequence[Any], values: Sequence[Any]) -> None:
    data = [_to_c(context, builder, *pair, []) for pair in zip(results, values, strict=True)]
    if data:
        builder.ret(cgutils.make_anonymous_struct(builder, data) if data[1:] else data[0])
    else:
        builder.ret_void()


def _bytes(context: Any, builder: Any, type_: Any, shape: Sequence[Any]) -> Any:
    size = context.get_abi_sizeof(context.get_data_type(type_.dtype))
    return reduce(builder.mul, shape, _WORD(size))


@dataclass(frozen=True)
class Prototype:
    """Of a function that rules describe."""

    parameters: Sequence[Any]
    results: Sequence[Any]

    @classmethod
    def of(cls, signature: Any) -> "Prototype":
        parameters = members(types.Tuple(signature.args))
        return cls(tuple(parameters), tuple(_results(signature.return_type)))

    @property
    def ranks(self) -> list[int]:
        return [each.ndim if is_array(each) else 0 for each in self.parameters]

    def shapes(self, lengths: Iterator[Any]) -> list[list[Any]]:
        return [list(islice(lengths, rank)) for rank in self.ranks]

    def require_fit(self, name: str, is_opaque: bool) -> None:
        """If it `is_opaque`, no helper and no extent needs to understand its arguments."""
        for type_ in () if is_opaque else filter(_is_boxed, self.parameters):
            remedy = "numbers, tuples, and arrays in C's order, as np.ascontiguousarray gives"
            raise Refusal(f"rules describe `{name}`, which is given a {type_}; pass {remedy}")
        if not (self.gives_array or all(isinstance(each, _NUMBERS) for each in self.results)):
            raise Refusal(
                f"rules describe `{name}`, which returns {', '.join(map(str, self.results))}; "
                "return numbers or one array in C's order, or fill arrays that it is given"
            )

    @property
    def gives_array(self) -> bool:
        first = self.results[0] if len(self.results) == 1 else None
        return isinstance(first, types.Array) and first.layout != "F" and first.ndim > 0


def _copy_out(context: Any, builder: Any, type_: Any, value: Any, place: Any) -> Any:
    """A new block with the array's elements. Its shape goes to `place`."""
    array = context.make_array(type_)(context, builder, value)
    shape, plain = cgutils.unpack_tuple(builder, array.shape), type_.copy(layout="C")
    block = context.nrt.allocate_unchecked(builder, _bytes(context, builder, type_, shape))
    target = lent_array(context, builder, plain, builder.bitcast(block, array.data.type), shape)
    with cgutils.loop_nest(builder, shape, _WORD) as at:
        element = builder.load(cgutils.get_item_pointer(context, builder, type_, array, at))
        builder.store(element, cgutils.get_item_pointer(context, builder, plain, target, at))
    builder.store(array.shape, builder.bitcast(place, array.shape.type.as_pointer()))
    context.nrt.decref(builder, type_, value)
    return block


def entry_arguments(context: Any, builder: Any, signature: Any, given: Sequence[Any]) -> list[Any]:
    """Numba's values, from those that an entry is given."""
    own = Prototype.of(signature)
    parts = zip(own.parameters, given, own.shapes(iter(given[len(own.parameters) :])), strict=False)
    values = iter([_from_c(context, builder, *each) for each in parts])
    return [_put_together(context, builder, each, values) for each in signature.args]


def add_entry(context: Any, module: Any, name: str, compiled: Any) -> Any:
    """Defines the function that calls a result of compiling, in C's convention."""
    signature, own = compiled.signature, Prototype.of(compiled.signature)
    kinds = [*(_c_type(context, each) for each in own.parameters), *[_WORD] * sum(own.ranks)]
    kind = ir.FunctionType(_c_result(context, own.results), kinds + [_POINTER] * own.gives_array)
    builder = _define(module, name, kind)
    given = builder.function.args
    arguments = entry_arguments(context, builder, signature, given)
    result = call_or_fail(context, builder, compiled, arguments)
    if own.gives_array:
        builder.ret(_copy_out(context, builder, signature.return_type, result, given[-1]))
    else:
        found = list(_taken_apart(context, builder, signature.return_type, result))
        _give(context, builder, own.results, found[: len(own.results)])
    return builder.function


def add_detour(context: Any, module: Any, name: str, compiled: Any, entry: Any) -> None:
    """Defines what Numba's code calls in the function's place. It goes through the `entry`."""
    signature, convention = compiled.signature, context.call_conv
    own, returned, lengths = Prototype.of(signature), signature.return_type, list[Any]()
    builder = _define(module, name, convention.get_function_type(returned, signature.args))
    given = convention.decode_arguments(builder, signature.args, builder.function)
    pairs = zip(signature.args, given, strict=True)
    values = [value for pair in pairs for value in _taken_apart(context, builder, *pair)]
    words = [_to_c(context, builder, *x, lengths) for x in zip(own.parameters, values, strict=True)]
    if own.gives_array:
        place = cgutils.alloca_once(builder, ir.ArrayType(_WORD, returned.ndim))
        block = builder.call(entry, [*words, *lengths, builder.bitcast(place, _POINTER)])
        shape = cgutils.unpack_tuple(builder, builder.load(place))
        array = arrayobj._empty_nd_impl(context, builder, returned.copy(layout="C"), shape)
        cgutils.memcpy(builder, array.data, builder.bitcast(block, array.data.type), array.nitems)
        context.nrt.free(builder, block)
        result = array._getvalue()
    else:
        whole = builder.call(entry, [*words, *lengths])
        data = cgutils.unpack_tuple(builder, whole) if own.results[1:] else [whole]
        found = [_from_c(context, builder, *x) for x in zip(own.results, data, strict=False)]
        result = _put_together(context, builder, returned, iter([*found, None]))
    convention.return_value(builder, context.get_return_value(builder, returned, result))


@dataclass(frozen=True)
class Slot:
    """A parameter of a helper."""

    type: Any
    subject: int | None = None
    """The parameter of the described function that it belongs to."""
    is_shadow: bool = False


def _or_zeros(context: Any, builder: Any, type_: Any, data: Any, shape: Any) -> tuple[Any, Any]:
    """A shadow in the place of a null, and the block to free."""
    size, place = _bytes(context, builder, type_, shape), cgutils.alloca_once(builder, _POINTER)
    with builder.if_then(is_null := cgutils.is_null(builder, data)):
        builder.store(block := context.nrt.allocate_unchecked(builder, size), place)
        cgutils.memset(builder, block, size, 0)
    return builder.select(is_null, builder.load(place), data), builder.load(place)


def add_helper(
    context: Any,
    module: Any,
    name: str,
    compiled: Any,
    subject: Prototype,
    slots: Sequence[Slot],
    results: Sequence[Any],
) -> None:
    """Defines the function that a derivative calls. The lengths of the subject's arrays follow the
    slots that belong to its parameters. The numbers that it returns become these `results`."""
    first = sum(slot.subject is not None for slot in slots)
    kinds, count = [_c_type(context, slot.type) for slot in slots], sum(subject.ranks)
    kinds[first:first] = [_WORD] * count
    builder = _define(module, name, ir.FunctionType(_c_result(context, results), kinds))
    given, signature, blocks, arguments = builder.function.args, compiled.signature, [], []
    shapes, words = subject.shapes(iter(given[first:])), given[:first] + given[first + count :]
    for slot, word, wanted in zip(slots, words, signature.args, strict=True):
        shape = [] if slot.subject is None else shapes[slot.subject]
        if slot.is_shadow and is_array(slot.type):
            word, block = _or_zeros(context, builder, slot.type, word, shape)
            blocks.append(block)
        own = wanted if is_address(slot.type) and isinstance(wanted, _POINTERS) else slot.type
        arguments.append(
            context.cast(builder, _from_c(context, builder, own, word, shape), own, wanted)
        )
    value, returned = call_or_fail(context, builder, compiled, arguments), signature.return_type
    for block in blocks:
        context.nrt.free(builder, block)
    found = zip(
        _taken_apart(context, builder, returned, value), members(returned), results, strict=False
    )
    _give(context, builder, results, [context.cast(builder, *each) for each in found])
