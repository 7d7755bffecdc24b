"""Gives a jitted root finder the residual and the rows that fit it in C's convention."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types

from gradalog.base.errors import Refusal
from gradalog.engine import Row
from gradalog.engine.language.sources import from_line
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.root_finders import LENGTH, OUTPUT, RETURNED, ROOT
from gradalog.extract.rule_set import Rules
from gradalog.kernels.interface import Fault
from gradalog.numba.adapter import call_or_fail, fail_if, lent_array
from gradalog.numba.bindings import python_function
from gradalog.numba.conventions import Prototype, entry_arguments, is_array, members

_WORD, _POINTER = ir.IntType(64), cgutils.voidptr_t
_KINDS = {types.float64: "double", types.float32: "float"}


def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(python_function(function)).parameters)


def _shape_behind(builder: Any, place: Any, rank: int) -> list[Any]:
    shape = builder.load(builder.bitcast(place, ir.ArrayType(_WORD, rank).as_pointer()))
    return list(cgutils.unpack_tuple(builder, shape))


def _add_length(module: Any, name: str, rank: int) -> None:
    """Of an array whose shape is behind the only argument."""
    function = ir.Function(module, ir.FunctionType(_WORD, [_POINTER]), name)
    builder = ir.IRBuilder(function.append_basic_block("start"))
    builder.ret(reduce(builder.mul, _shape_behind(builder, function.args[0], rank)))


class JittedFinder:
    def __init__(
        self,
        context: Any,
        rules: Rules,
        own: Sequence[tuple[str, Row]],
        solver: Any,
        residuals: Sequence[Any],
    ) -> None:
        """The `residuals` are all that have the name which the solver's `own` rows give."""
        rows, self._context, self._functions = dict(own), context, residuals
        self._rules, self._rows, self._names = rules, rows, _parameters(solver)
        self._solver, self._residual = map(str, rows["root_finder"])
        for relation in (relation for relation, row in own if rows[relation] != row):
            raise self._fault(relation, f"it has several `{relation}` rows; keep one of them")
        if len({python_function(each) for each in residuals}) != 1:
            fault = "ambiguous; add its module" if residuals else "not called; add it to `rules`"
            raise self._fault("root_finder", f"its residual `{self._residual}` is {fault}")
        self._array = int(rows["root_array"][1]) if "root_array" in rows else RETURNED
        if not RETURNED <= self._array < len(self._names):
            raise self._fault("root_array", f"it has no argument {self._array}; they count from 0")
        self._words = self._arguments(_parameters(residuals[0]))

    def _fault(self, relation: str, text: str) -> Refusal:
        place = self._rules.place_of_row(
            relation if relation in self._rows else "root_finder", self._solver
        )
        return Refusal(f"{place}: the root finder `{self._solver}`: {text}")

    def _misfit(self, words: Sequence[int | str], cause: str) -> Refusal:
        written = ", ".join(f"x{each}" if isinstance(each, int) else each for each in words)
        return self._fault(
            "residual_arguments",
            f"`{self._residual}` cannot be called with ({written}): {cause}; say what it takes in "
            "a `residual_arguments` row",
        )

    def _arguments(self, taken: list[str]) -> list[int | str]:
        """Usually the root, then the solver's arguments by their names, and perhaps the output."""
        words: list[int | str] = [ROOT]
        words += [self._names.index(name) if name in self._names else OUTPUT for name in taken[1:]]
        if row := self._rows.get("residual_arguments"):
            written = map(str.strip, str(row[1]).split(","))
            words = [int(each[1:]) if re.fullmatch(r"x\d{1,3}", each) else each for each in written]
        known = (ROOT, LENGTH, OUTPUT, *range(len(self._names)))
        if len(words) != len(taken):
            raise self._misfit(words, f"it takes {len(taken)} argument(s)")
        if any(each not in known for each in words):
            raise self._misfit(words, f"there are only y, n, r and {len(self._names)} from x0 on")
        if words.count(ROOT) != 1 or words.count(OUTPUT) > 1:
            raise self._misfit(words, "it must get the root y once, and its output r at most once")
        return words

    def _root_type(self, signature: Any) -> Any:
        """As the residual gets it."""
        is_returned = self._array == RETURNED
        type_ = signature.return_type if is_returned else signature.args[self._array]
        if is_returned and type_ in _KINDS:
            return type_
        if (is_returned or is_array(type_)) and getattr(type_, "dtype", None) in _KINDS:
            return type_.copy(layout="C", readonly=False)
        raise self._fault(
            "root_array",
            f"its root would be {type_}; return a float or an array of floats, or name an "
            "argument that is such an array, in C's order, in a `root_array` row",
        )

    def _residual_types(self, signature: Any) -> list[Any]:
        root = self._root_type(signature)
        if OUTPUT in self._words and root in _KINDS:
            raise self._misfit(self._words, "the residual of a number is returned")
        own: dict[int | str, Any] = dict(enumerate(signature.args))
        own |= {ROOT: root, OUTPUT: root, LENGTH: types.int64}
        return [
            members(own[x])[0] if isinstance(own[x], types.Omitted) else own[x] for x in self._words
        ]

    def compile_residual(self, signature: Any) -> Any:
        """For a call of the solver that has this signature."""
        kinds, twin = (
            tuple(self._residual_types(signature)),
            self._context.twins.of(self._functions[0]),
        )
        try:
            if twin._can_compile:
                twin.compile(kinds)
        except errors.NumbaError as error:
            taken = ", ".join(map(str, kinds))
            raise TypeError(
                f"Numba cannot compile `{self._residual}` for ({taken}):\n{error}"
            ) from None
        compiled = twin.overloads.get(kinds) or next(iter(twin.overloads.values()))
        self._context.add_linking_libs([compiled.library])
        return compiled

    def _check_result(self, root: Any, returned: Any) -> None:
        if OUTPUT in self._words:
            fits = isinstance(returned, types.NoneType)
        else:
            fits = isinstance(returned, types.Float if root in _KINDS else types.Array)
        if not fits:
            raise self._misfit(self._words, f"it then returns {returned} for a root of {root}")

    def _keep(
        self, context: Any, builder: Any, returned: Any, value: Any, dtype: Any, output: Any
    ) -> None:
        """Copies the array that the residual returned to the `output`, in C's order."""
        array = context.make_array(returned)(context, builder, value)
        differs = builder.icmp_signed("!=", array.nitems, output.nitems)
        text = "the residual of a root finder has {} element(s), and the root has {}"
        fail_if(context, builder, differs, Fault.VALUE, text, array.nitems, output.nitems)
        shape, plain = (
            cgutils.unpack_tuple(builder, array.shape),
            types.Array(dtype, returned.ndim, "C"),
        )
        target = lent_array(context, builder, plain, output.data, shape)
        with cgutils.loop_nest(builder, shape, _WORD) as at:
            element = builder.load(cgutils.get_item_pointer(context, builder, returned, array, at))
            place = cgutils.get_item_pointer(context, builder, plain, target, at)
            builder.store(context.cast(builder, element, returned.dtype, dtype), place)
        context.nrt.decref(builder, returned, value)

    def _add_residual(
        self, context: Any, module: Any, name: str, entry: Any, signature: Any, compiled: Any
    ) -> None:
        """It takes what the solver's entry does, then the root, and then any output."""
        root, returned = self._root_type(signature), compiled.signature.return_type
        is_number, count = root in _KINDS, len(entry.args)
        element = context.get_data_type(root if is_number else root.dtype)
        more = [element] if is_number else [element.as_pointer()] * 2
        kind = ir.FunctionType(element if is_number else ir.VoidType(), [*entry.ftype.args, *more])
        builder = ir.IRBuilder(ir.Function(module, kind, name).append_basic_block("start"))
        given, (unknown, *rest) = builder.function.args[:count], builder.function.args[count:]
        arguments = entry_arguments(context, builder, signature, given)
        values: dict[int | str, tuple[Any, Any]] = dict(
            enumerate(zip(arguments, signature.args, strict=True))
        )
        for index, type_ in enumerate(signature.args):
            if isinstance(type_, types.Omitted) and (own := members(type_)[0]) != type_:
                values[index] = context.get_constant(own, type_.value), own
        values |= {ROOT: (unknown, root), LENGTH: (_WORD(1), types.int64)}
        if not is_number:
            if self._array == RETURNED:
                shape = _shape_behind(builder, given[-1], root.ndim)
            else:
                own = context.make_array(root)(context, builder, arguments[self._array])
                shape = cgutils.unpack_tuple(builder, own.shape)
            unknown, output = (
                lent_array(context, builder, root, x, shape) for x in (unknown, *rest)
            )
            values |= {ROOT: (unknown._getvalue(), root), OUTPUT: (output._getvalue(), root)}
            values[LENGTH] = output.nitems, types.int64
        pairs = zip(self._words, compiled.signature.args, strict=True)
        passed = [context.cast(builder, *values[word], wanted) for word, wanted in pairs]
        result = call_or_fail(context, builder, compiled, passed)
        if is_number:
            builder.ret(context.cast(builder, result, returned, root))
            return
        if OUTPUT not in self._words:
            self._keep(context, builder, returned, result, root.dtype, output)
        builder.ret_void()

    def placed(self, rows: Iterable[str]) -> str:
        """They count as standing where the user's row does."""
        at, text = self._rules.location_of_row("root_finder", self._solver), " ".join(rows)
        return from_line(text, at.file, at.line) if at else text

    def define(
        self, module: Any, solver: str, signature: Any, compiled: Any, residual: str, length: str
    ) -> Iterator[str]:
        """Adds the functions `residual` and `length` for the entry `solver`, and gives its rows."""
        context, entry = self._context, module.globals[solver]
        root = self._root_type(signature)
        self._check_result(root, compiled.signature.return_type)
        self._add_residual(context, module, residual, entry, signature, compiled)
        _add_length(module, length, getattr(root, "ndim", 1))
        words = [*(f"x{index}" for index in range(len(entry.args))), ROOT]
        yield row_text("root_finder", solver, residual)
        yield row_text(
            "residual_arguments", solver, ", ".join(words + [OUTPUT] * (root not in _KINDS))
        )
        if tolerance := self._rows.get("root_tolerance"):
            yield row_text("root_tolerance", solver, tolerance[1])
        if root in _KINDS:
            return
        if self._array == RETURNED:
            yield row_text("root_array", solver, RETURNED, f"{length}(x{len(entry.args) - 1})")
            yield row_text("result_type", solver, _KINDS[root.dtype])
            return
        own, index = (
            Prototype.of(signature),
            len(members(types.Tuple(signature.args[: self._array]))),
        )
        axes = own.shapes(iter(words[len(own.parameters) :]))[index]
        yield row_text("root_array", solver, index, " * ".join(axes) or "1")
        yield row_text("argument_type", solver, index, _KINDS[root.dtype])
