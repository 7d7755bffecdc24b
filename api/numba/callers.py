"""Lets `@njit` code call a function of gradalog's, with no detour through Python."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, errors, registry, types
from numba.extending import intrinsic, overload

from gradalog.arguments import named_tuple
from gradalog.base.errors import InputError
from gradalog.calls import Call
from gradalog.kernels.trees import Leaf, Node, Static, Tree, group, leaves, returned_and_set
from gradalog.numba.adapter import tree_of
from gradalog.numba.symbols import CALLED_KERNEL

if TYPE_CHECKING:
    from gradalog.functions import Function

_WORD, _STATUS = ir.IntType(64), ir.IntType(32)
_types: dict[Function, Any] = {}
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
        def plain(type_: Any, value: Any) -> Any:
            if isinstance(type_, types.Array):
                return context.make_array(type_)(context, builder, value).data
            return context.get_value_as_data(builder, type_, value)

        kinds = signature.args
        table = cgutils.alloca_once(builder, _WORD, size=max(len(kinds[0]), 1))
        for index, type_ in enumerate(kinds[0]):
            word = plain(type_, builder.extract_value(arguments[0], index))
            builder.store(
                word, builder.bitcast(builder.gep(table, [_WORD(index)]), word.type.as_pointer())
            )
        kind = ir.FunctionType(_STATUS, [table.type, _STATUS])
        enter = cgutils.get_or_insert_function(builder.module, kind, name)
        fault = builder.call(enter, [table, _STATUS(0)])
        failed = cgutils.is_not_null(builder, fault)
        with builder.if_then(failed, likely=False):
            python = context.get_python_api(builder)
            state = python.gil_ensure()
            unknown = builder.ptrtoint(plain(kinds[2], arguments[2]), _WORD)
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


def _paths(tree: Tree, path: str) -> Iterator[str]:
    if isinstance(tree, Node):
        for index, child in enumerate(tree.children):
            yield from _paths(child, f"{path}[{index}]")
    elif isinstance(tree, Leaf):
        yield path


def _dtype(leaf: Leaf) -> str:
    return f"np.{leaf.dtype.replace('bool', 'bool_')}"


class _Body:
    """Python source for Numba to compile. No text of the user's goes into it but through `repr`."""

    def __init__(self, call: Call, paths: list[str], kinds: list[Any], in_place: bool) -> None:
        self.call, self.build, self.paths, self.kinds = call, call.build, paths, kinds
        self.scope = {"np": np, "enter": _entering(call), "overlap": _overlap}
        self.lines: list[str] = []
        self.lengths = {name: f"unknown[{i}]" for i, name in enumerate(call.unknown)}
        self.in_place = in_place

    def _require(self, condition: str, problem: str) -> None:
        self.lines += [f"if not ({condition}):", f"    raise ValueError({problem!r})"]

    def _input(self, index: int, leaf: Leaf, path: str) -> None:
        own, dtype = f"in{index}", _dtype(leaf)
        given = self.kinds[index]
        is_same = str(types.unliteral(getattr(given, "dtype", given))) == leaf.dtype
        if self.in_place and leaf.written and not (is_same and given.mutable):
            raise TypeError(f"`{leaf.name}` must be a writable array of {leaf.dtype}")
        if not leaf.shape:
            self.lines.append(f"{own} = {dtype}({path})")
        else:
            if given.layout != "C":
                self.call.require_free_layout(leaf)
            is_spared = self.in_place and leaf.miswritten and not given.mutable
            converted = path if is_same and not is_spared else f"{path}.astype({dtype})"
            self.lines.append(f"{own} = np.ascontiguousarray({converted})")
        if not (is_same or leaf.is_float):
            fits = f"np.all({own} == {path})" if leaf.shape else f"{own} == {path}"
            self._require(fits, f"`{leaf.name}` does not fit {leaf.dtype}")
        for axis, name in enumerate(leaf.shape):
            if name in self.lengths:
                problem = f"`{leaf.name}` has another length along axis {axis} than those before it"
                self._require(f"{own}.shape[{axis}] == {self.lengths[name]}", problem)
            self.lengths.setdefault(name, f"{own}.shape[{axis}]")

    def _result(self, tree: Tree, numbers: Iterator[int]) -> str:
        returned, changed = returned_and_set(tree)
        if changed:
            return self._result(
                returned or (group(*changed) if changed[1:] else changed[0]), numbers
            )
        if isinstance(tree, Node):
            items = "".join(f"{self._result(child, numbers)}, " for child in tree.children)
            if tree.kind == "tuple":
                return f"({items})"
            self.scope[name := f"kind{len(self.scope)}"] = named_tuple(tree)
            return f"{name}({items})"
        return (
            f"out{next(numbers)}{'' if tree.shape else '[0]'}" if isinstance(tree, Leaf) else "None"
        )

    def write(self) -> None:
        inputs, outputs, lines = self.build.inputs, leaves(self.build.result), self.lines
        for i, j in self.call.overlaps:
            apart = f"not overlap({self.paths[i]}, {self.paths[j]})"
            self._require(apart, str(self.call.overlap_error(i, j)))
        for index, (leaf, path) in enumerate(zip(inputs, self.paths, strict=True)):
            self._input(index, leaf, path)
        lines += [f"unknown, retried = np.zeros({len(self.call.unknown)}, np.int64), False"]
        lines.append("while True:")
        for index, leaf in enumerate(outputs):
            shape = "".join(f"{self.lengths[axis]}, " for axis in leaf.shape) or "1"
            lines.append(f"    out{index} = np.empty(({shape}), {_dtype(leaf)})")
        words = [self.lengths[name] for name in self.build.lengths]
        words += [f"in{i}" for i in range(len(inputs))]
        words += [f"out{i}" for i in range(len(outputs))]
        lines.append(f"    if not enter(({''.join(f'{x}, ' for x in words)}), retried, unknown):")
        for index, leaf in enumerate(inputs if self.in_place else ()):
            if leaf.written and self.kinds[index].layout != "C":
                lines.append(f"        {self.paths[index]}[...] = in{index}")
        lines.append(f"        return {self._result(self.build.result, iter(range(len(outputs))))}")
        lines.append("    retried = True")


def _flat(type_: Any) -> list[Any]:
    if isinstance(type_, types.BaseTuple):
        return [leaf for each in type_ for leaf in _flat(each)]
    return [type_] if isinstance(type_, types.Array | types.Number | types.Boolean) else []


def _given(type_: Any, name: str) -> Tree:
    if isinstance(type_, types.Dispatcher):
        return Static(type_._get_object())
    if isinstance(type_, types.StringLiteral):
        return Static(type_.literal_value)
    return tree_of(type_, f"`{name}`" if not _flat(type_) else name)


def _defined(function: Function, body: list[str], scope: dict[str, Any]) -> Callable[..., Any]:
    """With the function's own parameters."""
    parameters = []
    for number, parameter in enumerate(function.__signature__.parameters.values()):
        scope[f"default{number}"] = parameter.default
        has_default = parameter.default is not parameter.empty
        parameters.append(parameter.name + f"=default{number}" * has_default)
    arguments = "".join(f"{name}, " for name in function.__signature__.parameters)
    lines = "".join(f"    {line}\n" for line in body)
    exec(f"def call({', '.join(parameters)}):\n{lines}".replace("ARGUMENTS", arguments), scope)
    defined: Callable[..., Any] = scope["call"]
    return defined


def _implementation(function: Function, *given: Any) -> Callable[..., Any]:
    kinds = [each.value if isinstance(each, types.Omitted) else each for each in given]
    kinds = [each if isinstance(each, types.Type) else numba.typeof(each) for each in kinds]
    try:
        trees = tuple(map(_given, kinds, function._names))
        paths = [path for i, tree in enumerate(trees) for path in _paths(tree, f"given[{i}]")]
        flat = [leaf for kind in kinds for leaf in _flat(kind)]
        body = _Body(function._compiled(trees), paths, flat, function._works_in_place)
        body.write()
    except (TypeError, ValueError, InputError) as error:
        raise errors.TypingError(str(error)) from None
    # The body is a function of its own, so that no parameter's name can hide one of its names.
    exec("def body(given):\n" + "".join(f"    {line}\n" for line in body.lines), body.scope)
    inner = {"_gradalog_body": numba.njit(body.scope["body"])}
    return _defined(function, ["return _gradalog_body((ARGUMENTS))"], inner)


def numba_type(function: Function) -> Any:
    if function not in _types:

        def stand_in() -> None:
            """Numba knows the function by this."""

        scope = {"_gradalog_typed": lambda *given: _implementation(function, *given)}
        overload(stand_in)(_defined(function, ["return _gradalog_typed(ARGUMENTS)"], scope))
        context = registry.cpu_target.typing_context
        context.refresh()
        _types[function] = context.resolve_value_type(stand_in)
    return _types[function]
