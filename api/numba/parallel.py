"""Lowers each of Numba's parallel loops to a call of a team function.

Numba still finds the loops, fuses them and writes their reductions. Its own call of a loop's body
passes all arguments through tables of bytes, which would hide from the rules what they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from llvmlite import ir
from numba.core import cgutils, compiler, types
from numba.parfors import parfor_lowering

from gradalog.ir.module import Module
from gradalog.ir.teams import team_attributes
from gradalog.ir.values import symbol
from gradalog.kernels.finishing import rename_declared
from gradalog.kernels.interface import MEMBER_COUNT, MEMBER_INDEX, table
from gradalog.numba.adapter import call_or_fail, lent_array

_TEAM = "gradalog.prange"
_LAUNCH, _CHOOSE_SIZE = "gradalog.numba.launch", "gradalog.numba.choose_size"
_WORD = ir.IntType(64)
_create_body = parfor_lowering._create_gufunc_for_parfor_body
_call_body = parfor_lowering.call_parallel_gufunc
_compile_ir = compiler.compile_ir

_Range = tuple[Any, Any]
"""The first index, and the count."""


def _call(builder: Any, name: str, result: Any) -> Any:
    kind = ir.FunctionType(result, [])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])


def _body_of(lowerer: Any, loop: Any, *rest: Any) -> Any:
    """Numba writes it as text, so it would have no file, and a name that nobody knows."""
    outer = lowerer.func_ir

    def compile_body(typing: Any, target: Any, body: Any, *more: Any, **options: Any) -> Any:
        body.func_id.func_qualname = outer.func_id.func_qualname
        place = body.loc = loop.loc if loop.loc.filename == outer.loc.filename else outer.loc
        for block in body.blocks.values():
            block.loc = place
            for each in block.body:
                each.loc = each.loc if each.loc.filename == place.filename else place
        more[2].noalias = False  # Numba promises this even of arguments, which may overlap.
        return _compile_ir(typing, target, body, *more, **options)

    if not hasattr(lowerer.context, "twins"):
        return _create_body(lowerer, loop, *rest)
    with patch.object(compiler, "compile_ir", compile_body):
        return _create_body(lowerer, loop, *rest)


def _unowned(context: Any, builder: Any, type_: Any, value: Any) -> Any:
    """The members count no references to the arrays that they share."""
    if isinstance(type_, types.BaseTuple):
        items = zip(type_, cgutils.unpack_tuple(builder, value, len(type_)), strict=True)
        return context.make_tuple(builder, type_, [_unowned(context, builder, *x) for x in items])
    if not isinstance(type_, types.Array):
        return value
    array = context.make_array(type_)(context, builder, value)
    array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
    return array._getvalue()


def _stays_counted(context: Any, type_: Any) -> bool:
    if isinstance(type_, types.BaseTuple):
        return any(_stays_counted(context, each) for each in type_)
    model = context.data_model_manager[type_]
    return not isinstance(type_, types.Array) and bool(model.contains_nrt_meminfo())


def _shares(builder: Any, ranges: Sequence[_Range]) -> Iterator[_Range]:
    """The member's part. The first axis with an index for each member is split, or the last."""
    index, size = (_call(builder, name, _WORD) for name in (MEMBER_INDEX, MEMBER_COUNT))
    is_whole = cgutils.true_bit
    for axis, (first, count) in enumerate(ranges, 1):
        is_short = builder.icmp_signed("<", count, size if axis < len(ranges) else _WORD(0))
        splits = builder.and_(is_whole, builder.not_(is_short))
        is_whole = builder.and_(is_whole, is_short)
        start = builder.udiv(builder.mul(count, index), size)
        end = builder.udiv(builder.mul(count, builder.add(index, _WORD(1))), size)
        own = builder.select(splits, builder.sub(end, start), count)
        yield builder.add(first, builder.select(splits, start, _WORD(0))), own


def _schedule(context: Any, builder: Any, body: Any, ranges: Sequence[_Range]) -> Any:
    """The body's first argument: the first index of each axis, and then the last of each."""
    lasts = [builder.add(first, builder.sub(count, _WORD(1))) for first, count in ranges]
    words, type_ = [*(first for first, _ in ranges), *lasts], body.signature.args[0]
    place = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, words))
    data = builder.bitcast(place, _WORD.as_pointer())
    return lent_array(context, builder, type_, data, [_WORD(len(words))])._getvalue()


def _start_team(context: Any, builder: Any, body: Any, ranges: list[_Range], given: Any) -> None:
    kinds, module = body.signature.args[1:], builder.module
    packer, bounds = context.get_arg_packer(kinds), [x for pair in ranges for x in pair]
    kind = ir.FunctionType(ir.VoidType(), [*[_WORD] * len(bounds), *packer.argument_types])
    team = ir.Function(module, kind, module.get_unique_name(_TEAM))
    team.linkage = "internal"
    team.attributes.add("noinline")
    inside = ir.IRBuilder(team.append_basic_block("start"))
    words, packed = team.args[: len(bounds)], team.args[len(bounds) :]
    own = list(_shares(inside, list(zip(words[::2], words[1::2], strict=True))))
    values = zip(kinds, packer.from_arguments(inside, packed), strict=True)
    arguments = [_unowned(context, inside, *each) for each in values]
    call_or_fail(context, inside, body, [_schedule(context, inside, body, own), *arguments])
    inside.ret_void()
    _call(builder, _CHOOSE_SIZE, ir.VoidType())
    builder.call(team, [*bounds, *packer.as_arguments(builder, given)])


def _range(lowerer: Any, ends: Sequence[Any]) -> _Range:
    def word(end: Any) -> Any:
        if isinstance(end, int):
            return _WORD(end)
        value, type_ = lowerer.loadvar(end.name), lowerer.typeof(end.name)
        return lowerer.context.cast(builder, value, type_, types.int64)

    builder = lowerer.builder
    start, stop = map(word, ends[:2])
    is_empty = builder.icmp_signed("<", stop, start)
    return start, builder.select(is_empty, _WORD(0), builder.sub(stop, start))


def _run_body(lowerer: Any, body: Any, *details: Any) -> None:
    context, builder = lowerer.context, lowerer.builder
    if not hasattr(context, "twins"):
        _call_body(lowerer, body, *details)
        return
    _, _, (_, *names), kinds, loops, reduced, _, parts, _, _, raced, items = details
    names[len(names) - len(reduced) :] = [parts[name].name for name in reduced]

    def argument(name: str, type_: Any, wanted: Any) -> Any:
        if name in raced:  # The body takes such a variable as an array.
            pointer = context.get_data_type(type_.dtype).as_pointer()
            data = builder.bitcast(lowerer.getvar(name), pointer)
            return lent_array(context, builder, type_, data, [_WORD(1)])._getvalue()
        whole, index = items.get(name, (name, None))
        value = lowerer.loadvar(whole)
        value = value if index is None else builder.extract_value(value, index)
        if isinstance(type_, types.Array) and not isinstance(wanted, types.Array):
            data = context.make_array(type_)(context, builder, value).data
            return context.unpack_value(builder, wanted, data)
        return _unowned(context, builder, wanted, context.cast(builder, value, type_, wanted))

    given = list(map(argument, names, kinds, body.signature.args[1:]))
    ranges = [_range(lowerer, each) for each in loops]
    context.add_linking_libs([body.library])
    # Our reference counts are not atomic, and a race would give a derivative of no one value.
    if set(raced) & set(names) or any(_stays_counted(context, each) for each in kinds):
        arguments = [_schedule(context, builder, body, ranges), *given]
        context.call_internal(builder, body.fndesc, body.signature, arguments)
    else:
        _start_team(context, builder, body, ranges, given)


@contextmanager
def lowering_to_teams() -> Iterator[None]:
    with (
        patch.object(parfor_lowering, "_create_gufunc_for_parfor_body", _body_of),
        patch.object(parfor_lowering, "call_parallel_gufunc", _run_body),
    ):
        yield


def mark_teams(module: Module) -> None:
    """llvmlite cannot write the attribute. The code also learns to ask our teams about threads."""
    for name in module.bodies():
        if symbol(name).startswith(_TEAM):
            module.change_attributes(name, add=team_attributes(_LAUNCH))
    rename_declared(module, table("asks_threads"))
