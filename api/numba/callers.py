"""Lets `@njit` code call a function of gradalog's, with no detour through Python."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, errors, registry, types
from numba.core.imputils import lower_constant
from numba.core.typing import templates
from numba.extending import intrinsic, lower_getattr_generic, models, overload, register_model

from gradalog.base.errors import InputError
from gradalog.calls import Call, named_tuple, require_free_layout
from gradalog.kernels.interface import Build
from gradalog.kernels.trees import Leaf, Node, Static, Tree, group, leaves, returned_and_set
from gradalog.numba.adapter import tree_of
from gradalog.numba.symbols import CALLED_KERNEL, LINKED_BODY

if TYPE_CHECKING:
    from gradalog.functions import Function, Types
    from gradalog.libraries import Library

_WORD, _STATUS = ir.IntType(64), ir.IntType(32)
_CallWriter = Callable[[Build, list[str]], Iterator[str]]
_handlers: list[object] = []
"""Numba's code has their addresses."""


def _entering(call: Call) -> Any:
    """An intrinsic that runs the kernel, and says whether it must run again with the new lengths
    that it has put into `unknown`."""
    address = ctypes.cast(call.enter, ctypes.c_void_p).value
    binding.add_symbol(name := f"{CALLED_KERNEL}{address:x}", address)

    def recover(fault: int, retried: int, unknown: int) -> None:
        lengths = call.recover(fault, bool(retried))
        ctypes.memmove(unknown, np.array(lengths, np.int64).tobytes(), 8 * len(lengths))

    _handlers.append(recover)

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def data(type_: Any, value: Any) -> Any:
            return context.make_array(type_)(context, builder, value).data

        table = cgutils.alloca_once(builder, _WORD, size=max(len(signature.args[0]), 1))
        for index, type_ in enumerate(signature.args[0]):
            word = builder.extract_value(arguments[0], index)
            if isinstance(type_, types.Array):
                word = cgutils.alloca_once_value(builder, data(type_, word))
            else:
                word = context.get_value_as_data(builder, type_, word)
            place = builder.gep(table, [_WORD(index)])
            builder.store(word, builder.bitcast(place, word.type.as_pointer()))
        kind = ir.FunctionType(_STATUS, [table.type])
        fault = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [table])
        failed = cgutils.is_not_null(builder, fault)
        with builder.if_then(failed, likely=False):
            python = context.get_python_api(builder)
            state = python.gil_ensure()
            unknown = builder.ptrtoint(data(signature.args[2], arguments[2]), _WORD)
            numbers = builder.zext(fault, _WORD), builder.zext(arguments[1], _WORD), unknown
            boxed = list(map(python.long_from_longlong, numbers))
            handler = context.add_dynamic_addr(builder, id(recover), info="gradalog")
            outcome = python.call_function_objargs(handler, boxed)
            for each in (*boxed, outcome):
                python.decref(each)
            python.gil_release(state)
            with builder.if_then(cgutils.is_null(builder, outcome)):
                context.call_conv.return_exc(builder)
        return failed

    def typed(context: Any, words: Any, retried: Any, unknown: Any) -> tuple[Any, Any]:
        return types.boolean(types.unliteral(words), types.boolean, unknown), write

    return intrinsic(typed)


def _linking(function: "Function", given: "Types", numbers: list[Leaf]) -> Any:
    """An intrinsic that calls the kernel's IR, which is linked in later. It takes the kernel's
    parameters, less the outputs that are `numbers`, and gives those."""
    results = types.Tuple([numba.from_dtype(np.dtype(leaf.dtype)) for leaf in numbers])

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = [cgutils.alloca_once(builder, context.get_data_type(each)) for each in results]
        unused, words = iter(places), []
        for index, type_ in enumerate(signature.args[0]):
            word = builder.extract_value(arguments[0], index)
            if isinstance(type_, types.Array):
                words.append(context.make_array(type_)(context, builder, word).data)
            elif isinstance(type_, types.NoneType):
                words.append(next(unused))
            else:
                words.append(context.get_value_as_data(builder, type_, word))
        linked = context.twins.linked
        name = linked.setdefault((function, given), f"{CALLED_KERNEL}{len(linked)}")
        kind = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), words)
        values = [context.unpack_value(builder, *x) for x in zip(results, places, strict=True)]
        return context.make_tuple(builder, results, values)

    def typed(context: Any, words: Any) -> tuple[Any, Any]:
        return results(types.unliteral(words)), write

    return intrinsic(typed)


@numba.njit  # type: ignore[untyped-decorator]
def _overlap(first: Any, second: Any) -> bool:
    """Whether the stretches of memory that two arrays lie in meet."""
    low = high = np.int64(first.ctypes.data) - np.int64(second.ctypes.data)
    for axis in range(first.ndim):
        span = (first.shape[axis] - 1) * first.strides[axis]
        low, high = low + min(span, 0), high + max(span, 0)
    for axis in range(second.ndim):
        span = (second.shape[axis] - 1) * second.strides[axis]
        low, high = low - max(span, 0), high - min(span, 0)
    return bool(first.size and second.size and low < second.itemsize and high > -first.itemsize)


def _parts(type_: Any, path: str) -> Iterator[tuple[Any, str]]:
    """Numba's type of each number and array, and the expression for it."""
    if isinstance(type_, types.BaseTuple):
        for index, each in enumerate(type_):
            yield from _parts(each, f"{path}[{index}]")
    elif isinstance(type_, types.Array | types.Number | types.Boolean):
        yield type_, path


def _tree(type_: Any, name: str) -> Tree:
    if isinstance(type_, types.Dispatcher):
        return Static(type_._get_object())
    if isinstance(type_, types.StringLiteral):
        return Static(type_.literal_value)
    return tree_of(type_, name if any(_parts(type_, name)) else f"`{name}`")


# What follows writes Python for Numba to compile. The user's text goes into it only by `repr`.


def _dtype(leaf: Leaf) -> str:
    return f"np.{leaf.dtype.replace('bool', 'bool_')}"


def _tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _conversion(leaf: Leaf, given: Any, path: str, own: str, in_place: bool) -> Iterator[str]:
    is_same = str(types.unliteral(getattr(given, "dtype", given))) == leaf.dtype
    if in_place and leaf.written and not (is_same and given.mutable):
        raise TypeError(f"`{leaf.name}` must be a writable array of {leaf.dtype}")
    if leaf.shape:
        if given.layout != "C":
            require_free_layout(leaf)
        is_spared = in_place and leaf.miswritten and not given.mutable
        converted = path if is_same and not is_spared else f"{path}.astype({_dtype(leaf)})"
        yield f"{own} = np.ascontiguousarray({converted})"
    else:
        yield f"{own} = {_dtype(leaf)}({path})"
    if not (is_same or leaf.is_float):
        problem = f"`{leaf.name}` does not fit {leaf.dtype}"
        fits = f"np.all({own} == {path})" if leaf.shape else f"{own} == {path}"
        yield f"if not ({fits}): raise ValueError({problem!r})"


def _result(tree: Tree, outputs: list[Leaf], scope: dict[str, Any]) -> str:
    returned, numbers = returned_and_set(tree)
    if numbers:
        return _result(returned or (group(*numbers) if numbers[1:] else numbers[0]), outputs, scope)
    if isinstance(tree, Leaf):
        return f"out{outputs.index(tree)}{'' if tree.shape else '[0]'}"
    if not isinstance(tree, Node):
        return "None"
    if kind := "" if tree.kind == "tuple" else f"kind{len(scope)}":
        scope[kind] = named_tuple(tree)
    return kind + _tuple(_result(child, outputs, scope) for child in tree.children)


def _native_call(build: Build, axes: list[str]) -> Iterator[str]:
    """It leaves each output in an array. `axes` are those of the inputs."""
    words = [*axes, *(f"unknown[{index}]" for index in range(len(build.unknown)))]
    words += [f"in{index}" for index in range(len(build.inputs))]
    yield f"unknown, retried = np.zeros({len(build.unknown)}, np.int64), False"
    yield "while True:"
    for index, leaf in enumerate(leaves(build.result)):
        shape = _tuple(words[build.lengths.index(axis)] for axis in leaf.shape) if leaf.shape else 1
        yield f"    out{index} = np.empty({shape}, {_dtype(leaf)})"
        words.append(f"out{index}")
    yield f"    if not enter({_tuple(words)}, retried, unknown): break"
    yield "    retried = True"


def _linked_call(build: Build, axes: list[str]) -> Iterator[str]:
    """It leaves an output that is a number in a tuple."""
    lengths: dict[str, str] = {}
    for name, own in zip(build.lengths, [*axes, *"0" * len(build.unknown)], strict=True):
        if (first := lengths.setdefault(name, own)) != own:
            problem = f"the arrays that share the axis `{name}` differ in its length"
            yield f"if {own} != {first}: raise ValueError({problem!r})"
    words, numbers = [*lengths.values(), *(f"in{i}" for i in range(len(build.inputs)))], []
    for index, leaf in enumerate(leaves(build.result)):
        words.append(f"out{index}" if leaf.shape else "None")
        if leaf.shape:
            yield f"out{index} = np.empty({_tuple(lengths[x] for x in leaf.shape)}, {_dtype(leaf)})"
        else:
            numbers.append(index)
    yield f"numbers = linked({_tuple(words)})"
    yield from (f"out{index} = (numbers[{at}],)" for at, index in enumerate(numbers))


def _body(
    call: Call, given: Any, in_place: bool, scope: dict[str, Any], write_call: _CallWriter
) -> Iterator[str]:
    """Of a function of the tuple of arguments, whose type is `given`."""
    build, parts = call.build, list(_parts(given, "given"))
    for i, j, problem in call.overlaps:
        yield f"if overlap({parts[i][1]}, {parts[j][1]}): raise ValueError({problem!r})"
    axes = []
    for index, leaf in enumerate(build.inputs):
        yield from _conversion(leaf, *parts[index], f"in{index}", in_place)
        axes += [f"in{index}.shape[{axis}]" for axis in range(len(leaf.shape))]
    yield from write_call(build, axes)
    for index, (leaf, (type_, path)) in enumerate(zip(build.inputs, parts, strict=True)):
        if in_place and leaf.written and type_.layout != "C":
            # Numba takes seconds to compile an assignment to a slice.
            yield f"for at{index} in np.ndindex(in{index}.shape):"
            yield f"    {path}[at{index}] = in{index}[at{index}]"
    yield f"return {_result(build.result, leaves(build.result), scope)}"


def _implementation(function: "Function", /, *arguments: Any, **named: Any) -> Any:
    try:
        (bound := function.__signature__.bind(*arguments, **named)).apply_defaults()
        kinds = [x.value if isinstance(x, types.Omitted) else x for x in bound.arguments.values()]
        kinds = [each if isinstance(each, types.Type) else numba.typeof(each) for each in kinds]
        call = function._compiled(given := tuple(map(_tree, kinds, function._names)))
        numbers = [leaf for leaf in leaves(call.build.result) if not leaf.shape]
        scope = {"__name__": __name__, "np": np, "overlap": _overlap, "enter": _entering(call)}
        scope["linked"] = _linking(function, given, numbers)
        write = partial(_body, call, types.Tuple(kinds), function._works_in_place, scope)
        bodies = {"body": list(write(_native_call)), "linked_body": list(write(_linked_call))}
    except (TypeError, ValueError, InputError) as error:
        raise errors.TypingError(str(error)) from None
    # The body is a function of its own, so that no parameter's name can hide one of its names.
    for name, lines in bodies.items():
        exec("\n    ".join([f"def {name}(given):", *lines]), scope)
    names, body = _tuple(bound.arguments), numba.njit(scope["body"])
    setattr(body, LINKED_BODY, scope["linked_body"])
    outer = {"__name__": __name__, "_gradalog": body}
    implementation = eval(f"lambda {names[1:-1]}: _gradalog({names})", outer)
    implementation.__defaults__ = tuple(function._defaults.values())
    return implementation


@cache
def numba_type(function: "Function") -> Any:
    def stand_in() -> None:
        """Numba knows the function by this."""

    overload(stand_in, strict=False)(lambda *x, **named: _implementation(function, *x, **named))
    context = registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(stand_in)


class _LibraryType(types.Opaque):  # type: ignore[misc]
    """It says all about its value, as a module's type does."""

    def __init__(self, library: "Library") -> None:
        self.library = library
        super().__init__(f"gradalog.Library({id(library):#x})")


register_model(_LibraryType)(models.OpaqueModel)


@templates.infer_getattr
class _LibraryAttributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = _LibraryType

    def generic_resolve(self, type_: Any, name: str) -> Any:
        try:
            return numba_type(type_.library[name])
        except (KeyError, TypeError) as error:
            remedy = "In jitted code a library has only its functions; pass a variable's value in."
            raise errors.TypingError(f"{error.args[0]}. {remedy}") from None


lower_getattr_generic(_LibraryType)(lambda context, *_: context.get_dummy_value())
lower_constant(_LibraryType)(lambda context, *_: context.get_dummy_value())


@cache
def library_type(library: "Library") -> Any:
    registry.cpu_target.target_context.refresh()
    return _LibraryType(library)
