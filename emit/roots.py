"""Writes the function that differentiated code calls in a root finder's place.

    y = constant(solver(p))
    y -= inverse(J) (R(y, p) - the value of that)

The second line changes no value. J, the residual's Jacobian in the root, is a constant there, so
the line gives y the first derivative of the root. Each repetition makes one more order right.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradalog.emit.extents import integer_formula
from gradalog.emit.runtime import HAS_DERIVATIVE
from gradalog.emit.runtime.variants import PURE
from gradalog.extract.frontends.source_names import readable
from gradalog.extract.passes.root_orders import ORDER
from gradalog.extract.root_finders import LENGTH, OUTPUT, RETURNED, ROOT, Counter, RootFinder
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.formula import parse_formula
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.types import DOUBLE, I1, I32, I64, PTR, VOID, Array, Float, Struct, Type
from gradalog.ir.values import NULL, Global, Value, double, integer, spell, symbol

PASSIVE = "gradalog.passive."
"""The prefix of a solver's own copies of the functions that it calls."""

_FAULTS = (
    "`{solver}` gave no root of `{residual}`, so there is no derivative; let it converge, check "
    "the rule at {place}, or accept a rougher root in a `root_tolerance` row",
    "the Jacobian of `{residual}` is singular or not finite at the root that `{solver}` gave, so "
    "the root has no derivative",
    "the linear solve for the derivative of `{solver}` does not converge; the Jacobian of "
    "`{residual}` is singular or ill-conditioned, so scale or precondition that residual",
    "this derivative of `{solver}` needs the factors of the Jacobian of `{residual}`, and they are "
    "too large; use forward mode for it, or order the unknowns so that its band is narrower",
)
"""In the order of `Fault` in runtime/root.c."""


class Linearisation(NamedTuple):
    """The entries of a residual's derivatives in the root."""

    tangent: str
    halves: tuple[str, ...]
    """Of split mode, if there are any."""


def _define(
    module: Module, name: str, like: Function, attribute: str
) -> tuple[Builder, list[Value]]:
    """A function that is called just as `like` is."""
    parameters = [
        replace(each, name=f"p{index}", attributes=_passing(each.attributes))
        for index, each in enumerate(like.parameters)
    ]
    prefix = ("internal", *_passing(without_linkage(like.prefix)))
    suffix = " ".join([attribute, *code_attributes(module, like)])
    module.add(
        function := Function(
            module.fresh_name(spell(name)), like.result, parameters, prefix=prefix, suffix=suffix
        )
    )
    return Builder(module, function), [each.value for each in parameters]


def _passing(words: Sequence[str]) -> tuple[str, ...]:
    """Less the promises, which are about the solver alone."""
    kept = ("byval(", "sret(", "align", "signext", "zeroext", "inreg")
    return tuple(word for word in words if word.startswith(kept) or word.endswith("cc"))


def _call(builder: Builder, name: str, arguments: Sequence[Value]) -> Value:
    """It stands at the callee's first line, for messages."""
    module = builder.module
    body = module.function(name).instructions()
    places = (module.metadata.place(each.attached("dbg")) for each in body)
    place = next((each for each in places if each and each.line), None)
    located = ((PLACE, module.metadata.add_place(place)),) if place else ()
    return builder.add(replace(call_of(module.header(name), arguments), metadata=located))


def _constant(builder: Builder, value: Value) -> Value:
    """The same without a derivative."""
    for leaf in builder.layout.leaves(value.type):
        if isinstance(leaf.type, Float) and leaf.type.bits <= DOUBLE.bits:
            wide = builder.convert(builder.extract(value, *leaf.path), DOUBLE)
            same = builder.call("gradalog.root.constant", DOUBLE, wide, traits=PURE)
            value = builder.insert(value, builder.convert(same, leaf.type), *leaf.path)
    return value


def _frame_type(module: Module, finder: RootFinder) -> Struct:
    """The number of unknowns, and the solver's arguments that the residual gets."""
    types = module.header(finder.solver).signature.parameters
    return Struct((I64, *(types[each] for each in finder.arguments if isinstance(each, int))))


def _frame_places(builder: Builder, type_: Struct, frame: Value) -> list[tuple[Type, Value]]:
    return [(member, builder.offset(frame, at)) for at, member in builder.layout.members(type_)]


def _evaluate(
    builder: Builder, finder: RootFinder, frame: Sequence[Value], root: Value, output: Value
) -> None:
    """The output starts at zero, since a residual may add to it."""
    (count, *given), arguments = frame, []
    types = builder.module.header(finder.residual).signature.parameters
    for argument, type_ in zip(finder.arguments, types, strict=True):
        if argument == ROOT:
            arguments.append(root if type_ == PTR else builder.load(type_, root))
        elif argument == LENGTH:
            arguments.append(builder.convert(count, type_))
        elif argument == OUTPUT:
            builder.fill_zero(output, builder.binary("mul", count, finder.element.bits // 8))
            arguments.append(output)
        else:
            arguments.append(given.pop(0))
    result = _call(builder, finder.residual, arguments)
    if OUTPUT not in finder.arguments:
        builder.store(result, output)


def add_residual(module: Module, finder: RootFinder) -> str:
    """A function of a frame, the root and the output, whose derivatives the runtime can call."""
    name = module.fresh_name(spell(f"gradalog.residual.{symbol(finder.solver)}"))
    attributes = " ".join(code_attributes(module, module.header(finder.residual)))
    builder, (frame, root, output) = Builder.define(module, name, VOID, [PTR] * 3, attributes)
    places = _frame_places(builder, _frame_type(module, finder), frame)
    _evaluate(builder, finder, [builder.load(*each) for each in places], root, output)
    builder.ret()
    return name


def add_passive_copies(
    module: Module, solvers: Collection[str], closed: Collection[str]
) -> dict[str, str]:
    """Of the solvers and all that they call, but for the `closed` functions. The rules then find
    that no derivative needs these. Gives the copy of each function."""

    def is_open(name: str) -> bool:
        return module.has_body(name) and (name in solvers or name not in closed)

    originals = filter(is_open, module.reachable(solvers, is_open))
    copies = {name: module.fresh_name(spell(PASSIVE + symbol(name))) for name in originals}
    for name, copy in copies.items():
        lines.copy_function(module, name, copy)
    lines.redirect_calls(module, copies, copies.values())
    return copies


class _Wrapper:
    def __init__(self, module: Module, finder: RootFinder) -> None:
        self.module, self.finder, self.solver = module, finder, module.header(finder.solver)
        # Inlined into a loop, its locals would count as that loop's state.
        name = f"gradalog.rooted.{symbol(finder.solver)}"
        self.builder, self.given = _define(module, name, self.solver, "noinline")
        self._blocks: list[Value] = []
        self.count: Value = integer(0)
        """Of the unknowns, once that is known."""

    def _count(self) -> Value:
        return self.builder.call("llvm.smax.i64", I64, self._length(), integer(0))

    def _length(self) -> Value:
        builder, length, types = self.builder, self.finder.length, self.finder.counts
        if isinstance(length, Counter):
            arguments = [self.given[index] for index in length.arguments]
            return builder.convert(_call(builder, length.function, arguments), I64)

        def argument(index: int) -> Value:
            value, own = self.given[index], builder.module.header(self.finder.solver).parameters
            value = builder.load(types[index], value) if index in types else value
            return builder.convert(value, I64, signed="zeroext" not in own[index].attributes)

        return integer_formula(builder, parse_formula(length), argument)

    def _array(self, element: Float) -> Value:
        builder, size = self.builder, element.bits // 8
        if count := self.finder.small_count:
            return builder.variable(Array(count, element), "unknowns", alignment=16)
        bytes_ = builder.binary("mul", self.count, size)
        self._blocks.append(builder.call("gradalog.buffer.allocate", PTR, bytes_))
        return self._blocks[-1]

    def _free(self, kept: int) -> None:
        while len(self._blocks) > kept:
            self.builder.call("gradalog.buffer.free", VOID, self._blocks.pop())

    def _copy(self, source: Value, target: Value, is_constant: bool = False) -> None:
        builder, element = self.builder, self.finder.element
        with builder.repeat(self.count) as index:
            value = builder.load(element, builder.offset(source, index, element))
            value = _constant(builder, value) if is_constant else value
            builder.store(value, builder.offset(target, index, element))

    def _solve(self, body: str) -> Value:
        name = f"{PASSIVE}call.{symbol(self.solver.name)}"
        builder, given = _define(self.module, name, self.solver, "noinline")
        builder.call("gradalog.root.passive", VOID, traits="nounwind")
        builder.ret(_call(builder, body, given))
        arguments = [_constant(self.builder, each) for each in self.given]
        call = call_of(builder.function, arguments)
        located = builder.block.instructions[-2].metadata
        return self.builder.add(replace(call, metadata=located))

    def _open(
        self, frame: list[Value], root: Value, output: Value, linear: Linearisation, outlasts: bool
    ) -> Value:
        builder, finder = self.builder, self.finder
        type_ = _frame_type(self.module, finder)
        record = builder.variable(type_, "frame")
        for value, (_, place) in zip(frame, _frame_places(builder, type_, record), strict=True):
            builder.store(value, place)
        solver, residual = (readable(symbol(name)) for name in (finder.solver, finder.residual))
        texts = (
            each.format(solver=solver, residual=residual, place=finder.place) for each in _FAULTS
        )
        return builder.call(
            "gradalog.root.open",
            PTR,
            *(self.count, integer(finder.element.bits // 8), record, root, output),
            double(finder.tolerance),
            builder.string("\0".join(f"gradalog: {text}\n" for text in texts)),
            Global(PTR, linear.tangent),
            *(Global(PTR, half) for half in linear.halves),
            *[NULL] * (2 - len(linear.halves)),
            integer(int(outlasts), I32),
        )

    def _step(self, handle: Value, root: Value, output: Value, step: Value) -> None:
        builder, element = self.builder, self.finder.element
        with builder.repeat(self.count) as index:
            value = builder.load(element, builder.offset(output, index, element))
            builder.store(builder.convert(value, DOUBLE), builder.offset(step, index, DOUBLE))
        number = builder.reinterpret(handle, I64)
        builder.call("gradalog.root.solve", VOID, number, integer(0, I32), self.count, step)
        with builder.repeat(self.count) as index:
            change = builder.load(DOUBLE, builder.offset(step, index, DOUBLE))
            place = builder.offset(root, index, element)
            old = builder.load(element, place)
            builder.store(builder.binary("fsub", old, builder.convert(change, element)), place)

    def _correct(
        self, frame: list[Value], root: Value, linear: Linearisation, outlasts: bool, nested: bool
    ) -> None:
        builder, finder, element = self.builder, self.finder, self.finder.element
        kept = len(self._blocks)
        output, step, spare = self._array(element), self._array(DOUBLE), self._array(element)
        _evaluate(builder, finder, frame, root, output)
        first = builder.convert(builder.load(element, output), DOUBLE)
        with builder.when(builder.call(HAS_DERIVATIVE, I1, first, traits=PURE)):
            handle = self._open(frame, root, output, linear, outlasts)
            self._step(handle, root, output, step)
            if nested:
                order = builder.call(ORDER, I64, integer(0), traits=PURE)
                with builder.repeat(builder.binary("sub", order, 1)):
                    _evaluate(builder, finder, frame, root, output)
                    self._step(handle, root, output, step)
            builder.call("gradalog.root.close", VOID, handle)
        # What else the residual leaves in memory must have its whole derivative too.
        _evaluate(builder, finder, frame, root, spare)
        self._free(kept)

    def write(self, body: str, linear: Linearisation, outlasts: bool, nested: bool) -> str:
        builder, finder, given = self.builder, self.finder, list(self.given)
        if finder.array == RETURNED:  # Its length may be among the solver's outputs.
            array = result = self._solve(body)
            is_null = builder.compare("eq", array, NULL)
            self.count = builder.select(is_null, integer(0), self._count())
        else:
            array, self.count = NULL if finder.array is None else given[finder.array], self._count()
            if finder.array is not None and finder.array in finder.arguments:
                given[finder.array] = self._array(finder.element)
                self._copy(array, given[finder.array])
            result = self._solve(body)
        frame = [self.count, *(given[each] for each in finder.arguments if isinstance(each, int))]
        root = self._array(finder.element)
        if finder.array is None:
            builder.store(_constant(builder, result), root)
            self._correct(frame, root, linear, outlasts, nested)
            result = builder.load(finder.element, root)
        else:
            with builder.when(builder.compare("sgt", self.count, 0)):
                self._copy(array, root, is_constant=True)
                self._correct(frame, root, linear, outlasts, nested)
                self._copy(root, array)
        self._free(0)
        builder.ret(result)
        return builder.function.name


def add_wrapper(
    module: Module,
    finder: RootFinder,
    body: str,
    linear: Linearisation,
    outlasts: bool,
    nested: bool,
) -> str:
    """`body` does the solver's work. The Jacobian `outlasts` the call for a reverse sweep."""
    return _Wrapper(module, finder).write(body, linear, outlasts, nested)
