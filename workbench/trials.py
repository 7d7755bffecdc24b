"""Compares a function's derivative by the user's rules with finite differences, by argument.

What is compared is the slope, in a random direction, of a random sum of all that the function
leaves: its result and its arrays. Almost any wrong entry of the Jacobian changes that.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder
from gradalog.driver.differences import Array, estimate, rounding_of
from gradalog.driver.flags import CommandLine
from gradalog.driver.grad import GRADIENT, VALUE, Library, build_code, read_point, scalar_type
from gradalog.driver.native.linker import link_library
from gradalog.driver.program import Program
from gradalog.emit.entries import Entry
from gradalog.extract.declared import Source, source_parameters
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, IRError, attribute_argument
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of
from gradalog.ir.types import DOUBLE, VOID, Float, Integer, Pointer
from gradalog.ir.values import spell
from gradalog.workbench.child import REMEDY, Crash, Note, in_child

_PROBE = "gradalog_probe"
_SCALARS = {"double": "double", "float": "float", "integer": "int32_t"}
_ARRAY_LENGTH, _INTEGER = 256, 3
_RANGES = ((0.2, 0.9), (1.1, 2.6), (-0.9, -0.2), (-2.5, 2.5), (-2.5, 2.5), (3, 9))
_MARGIN = 4096
"""Zeros behind each array, so that a function that reads a little further does no harm."""


class Claim(NamedTuple):
    """What some rows say of a function's derivative."""

    function: str
    relation: str
    mode: str
    formulas: dict[int, str]
    """By argument. A custom rule has none, and covers all arguments and the memory behind them."""
    kinds: dict[int, str]
    """What the pointer arguments lead to, where the user's rows say."""


class Verdict(NamedTuple):
    """Its text goes on from the function's name, and its `topic` leads up to that."""

    text: str
    is_failure: bool = False
    topic: str = ""
    argument: int | None = None


class Untestable(Exception):
    """Why a rule cannot be tried. That is no fault of the rule."""


def _arguments(module: Module, header: Function, claim: Claim) -> Iterator[Argument]:
    sources = [Source(f"x{index}") for index in range(len(header.parameters))]
    if module.has_body(header.name):
        sources = source_parameters(module, header.name)[0]
    for index, (parameter, source) in enumerate(zip(header.parameters, sources, strict=True)):
        is_array = isinstance(parameter.type, Pointer)
        kind = claim.kinds.get(index, "") if is_array else ""
        is_struct = source.layout is not None and source.scalar is None and not kind
        is_hidden = any(attribute_argument(parameter.attributes, a) for a in ("sret", "byval"))
        is_plain = isinstance(parameter.type, Float | Integer | Pointer) and kind != "pointer"
        if is_struct or is_hidden or not is_plain:
            raise Untestable(f"`{source.name}` is not a plain number or an array of those")
        scalar, activity = _SCALARS.get(kind, source.scalar), "const"
        if is_array and not claim.formulas and "int" not in (scalar or ""):
            activity = "dup"
        elif isinstance(parameter.type, Float) and (index in claim.formulas or not claim.formulas):
            activity = "dup" if claim.mode == "forward" else "out"
        yield Argument(Source(source.name, scalar=scalar), activity, apart=is_array)
    if header.variadic or not (isinstance(header.result, Float | Integer) or header.result == VOID):
        raise Untestable("it takes any number of arguments, or does not return a plain number")


def _with_probe(program: Module, header: Function) -> Module:
    """The probe calls the function, and returns its result as a double, or else zero."""
    module = program.copy()
    builder, values = Builder.define(module, _PROBE, DOUBLE, header.signature.parameters)
    result = builder.add(call_of(header, values))
    is_float = isinstance(header.result, Float)
    builder.ret(builder.convert(result, DOUBLE) if is_float else builder.real(0, DOUBLE))
    builder.function.prefix = ()
    return Module(str(module))


def _copy(values: Array) -> Array:
    return np.concatenate([values, np.zeros(_MARGIN, values.dtype)])[: len(values)]


class _Trial:
    def __init__(self, library: Library, entry: Entry, request: Request, header: Function) -> None:
        self._library, self._entry, self._request, self._header = library, entry, request, header
        self._random = np.random.default_rng(0)
        self._active = [i for i, each in enumerate(request.arguments) if each.activity != "const"]
        self._arrays = [i for i in self._active if isinstance(header.parameters[i].type, Pointer)]

    def _point(self, low: float, high: float) -> Iterator[Array]:
        for argument, each in zip(self._request.arguments, self._header.parameters, strict=True):
            scalar = scalar_type(each.type, argument.source.scalar)
            length = _ARRAY_LENGTH if isinstance(each.type, Pointer) else 1
            if scalar.kind == "f":
                yield np.round(self._random.uniform(low, high, length), 3).astype(scalar)
            else:
                yield np.array(np.arange(length) % _INTEGER if length > 1 else [_INTEGER], scalar)

    def _outputs(self, point: list[Array]) -> Array:
        copies = list(map(_copy, point))
        result = self._library.call(VALUE, copies)
        return np.concatenate([[result], *(copies[index] for index in self._arrays)])

    def _by_rule(
        self, point: list[Array], index: int, direction: Array, weights: Array
    ) -> tuple[float, float]:
        """The function's result, and the slope."""
        shadows = [_copy(np.zeros_like(each)) for each in point]
        results = {"seed": weights[:1].copy(), "result_shadow": np.zeros(1)}
        is_forward, start = self._request.mode == "forward", 1
        for each in () if is_forward else self._arrays:
            shadows[each][:] = weights[start : start + len(point[each])]
            start += len(point[each])
        if is_forward:
            shadows[index][:] = direction
        arguments = [
            _copy(point[s.index]) if s.role == "value" else results.get(s.role, shadows[s.index])
            for s in self._entry.slots
        ]
        value = self._library.call(GRADIENT, arguments)
        if not is_forward:
            return value, float(shadows[index].astype(float) @ direction)
        tangents = [results["result_shadow"], *(shadows[each] for each in self._arrays)]
        return value, float(np.concatenate(tangents) @ weights)

    def _compare(self, point: list[Array], index: int) -> Verdict | None:
        """None where the function is not finite and smooth, so that differences say nothing."""
        is_array, result = index in self._arrays, self._header.result
        direction = self._random.uniform(0.5, 1, len(point[index])) if is_array else np.ones(1)
        own = [scalar_type(result, None)] if isinstance(result, Float) else []
        centre, rounding = self._outputs(point), rounding_of(*own, *(x.dtype for x in point))
        weights = self._random.uniform(0.5, 0.9, len(centre))  # a seed of 1 would hide its loss

        def moved(distance: float) -> Array:
            values = (point[index] + distance * direction).astype(point[index].dtype)
            return self._outputs([*point[:index], values, *point[index + 1 :]])

        size = float(np.abs(point[index]).max(initial=0)) or 1.0
        expected = estimate(moved, size, rounding, weights, centre)
        if not expected.is_smooth:
            return None
        value, slope = self._by_rule(point, index, direction, weights)
        where = " ".join(
            f"{argument.source.name}={values[0]:.6g}" + ",..." * (len(values) > 1)
            for argument, values in zip(self._request.arguments, point, strict=True)
            if len(values)
        )
        close = rounding**0.5
        if not math.isclose(value, centre[0], rel_tol=close, abs_tol=close * expected.scale):
            text = f"DIFFERS; at {where} it is {value:.9g}, and not {centre[0]:.9g}"
            return Verdict(text, True, "the result of ")
        ours, theirs = slope / weights[0], expected.slope / weights[0]
        text = f"at {where} it is {ours:.9g}, and finite differences give {theirs:.9g}"
        return Verdict(text, not expected.roughly_agrees(slope), argument=index)

    def verdicts(self, given: list[list[Array]]) -> Iterator[Verdict]:
        """One for each active argument, unless the rule changes the function's result."""
        points = given or (list(self._point(*bounds)) for bounds in _RANGES)
        found = list(filter(None, (self._compare(p, i) for p in points for i in self._active)))
        if of_result := [each for each in found if each.argument is None]:
            yield of_result[0]
            return
        for index in self._active:
            own = [each for each in found if each.argument == index]
            if wrong := [each.text for each in own if each.is_failure]:
                text = f"DIFFERS at {len(wrong)} of {len(own)} points; {wrong[0]}"
            elif own:
                text = f"agrees with finite differences at {len(own)} point(s)"
            else:
                text = "is not tested: it is not smooth at any point tried; use --at"
            name = self._request.arguments[index].source.name
            yield Verdict(f"in {name} {text}", bool(wrong), "the slope of ", index)


def try_claim(
    claim: Claim, program: Module, rules: Rules, line: CommandLine, at: Sequence[str]
) -> list[Verdict]:
    header = program.header(spell(claim.function))
    request = Request(claim.function, claim.mode, tuple(_arguments(program, header, claim)), "out")
    if all(argument.activity == "const" for argument in request.arguments):
        raise Untestable("none of the arguments that its rows cover holds a float")

    def work(_: Note) -> list[Verdict]:
        try:
            library = Library(path, np.dtype(np.float64))
        except InputError as error:
            return [Verdict(f"is not tested: {error}")]
        with np.errstate(all="ignore"):
            return list(_Trial(library, entry, request, header).verdicts(given))

    try:
        given = [read_point(at, request, header)] if at else []
        probed = Program(_with_probe(program, header), rules)
        place = f"a call of `{claim.function}`"
        entry, code = build_code(probed, replace(request, function=_PROBE), place, line.cpu)
        with scratch_folder() as folder:
            link_library(code, path := Path(folder, "probe.so"), line.linker_flags)
            if isinstance(found := in_child(work), Crash):
                raise InputError(f"it {found.cause}; {REMEDY}\n{found.complaint}")
            return found
    except (InputError, IRError) as error:
        cause = re.sub(rf"a request: |in `{_PROBE}`: ", "", str(error))
        return [Verdict(f"fails: {cause}", True)]
