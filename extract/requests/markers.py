"""Reads the requests that a program makes by calling `__enzyme_autodiff` and its kin."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from gradalog.base.errors import InputError
from gradalog.extract.declared import source_parameters
from gradalog.extract.requests.batch_markers import BatchReader, take_width
from gradalog.extract.requests.request import Argument, Request, has_floats
from gradalog.ir.code import CASTS, Function, Instruction, Parameter, attribute_argument
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module, references
from gradalog.ir.parser import hidden_result, parse_type
from gradalog.ir.types import I32, I64, PTR, VOID, Float, Integer, Pointer, Type
from gradalog.ir.values import Global, Literal, Local, Value, integer_of, symbol

ENTRY_POINTS = {
    "__enzyme_autodiff": ("reverse", "whole"),
    "__enzyme_fwddiff": ("forward", "whole"),
    "__enzyme_augmentfwd": ("split", "forward"),
    "__enzyme_reverse": ("split", "reverse"),
    "__enzyme_batch": ("batch", "whole"),
}
_ACTIVITIES = {"const": "const", "dup": "dup", "dupnoneed": "dup", "out": "out"}
_STRIDED = ("dupv", "dupnoneedv")
_RESULT_MARKERS = {"const_return": "const", "active_return": "out", "dup_return": "dup"}
_FLAGS = {"primal_return", "strong_zero", "runtime_activity", "noret", *_RESULT_MARKERS}
_WITH_OPERAND: dict[str, Type] = {"allocated": I64, "tape": PTR}
_NOT_BUILT = {"scalar", "vector", "buffer", "nofree"}


class UnknownFunction(InputError):
    """The function of a request may become known once its caller is inlined."""


@dataclass(frozen=True)
class Operand:
    value: Value
    in_memory: int | None = None
    """Where in `value`'s memory it is, if `...` passed a struct there and not in registers."""
    by_value: bool = False


@dataclass
class Site:
    """One call that asks for a derivative."""

    caller: str
    call: Instruction
    half: str
    place: Place
    request: Request
    operands: dict[tuple[str, int], Operand] = field(default_factory=dict)
    """By role ("value", "shadow", "seed", "stride", "tape", "buffer") and the parameter's index, or
    -1. For later lanes, see `lane_role`."""
    flags: set[str] = field(default_factory=set)
    result_place: tuple[Value, Type] | None = None
    """The hidden pointer through which the call returns a large result, and that result's type."""


def entry_point(name: str | None) -> tuple[str, str] | None:
    """The mode and the half that a call of this function asks for."""
    return next((what for key, what in ENTRY_POINTS.items() if name and key in name), None)


def is_marker(name: str) -> bool:
    """A program's own variable may start with `enzyme_` too."""
    known = (*_ACTIVITIES, *_STRIDED, *_FLAGS, *_WITH_OPERAND, *_NOT_BUILT, "width")
    return name.startswith("enzyme_") and name.removeprefix("enzyme_") in known


def lane_role(role: str, lane: int) -> str:
    return f"{role} {lane}" if lane else role


class Reader:
    def __init__(self, program: Module, caller: Function, call: Instruction) -> None:
        self.program, self.caller, self.call = program, caller, call
        self.definitions = {each.name: each for each in caller.instructions()}
        self.pending = list(zip(call.operands, call.attributes, strict=True))
        self.flags: set[str] = set()
        self.operands: dict[tuple[str, int], Operand] = {}
        self.spilled: list[Operand] = []
        self.width = 1
        self._stride: Operand | None = None

    def origin(self, value: Value) -> Value:
        """Looks through casts, aliases and loads of constant function pointers."""
        source = self.definitions.get(value.name) if isinstance(value, Local) else None
        if source and source.opcode in CASTS:
            return self.origin(source.operands[0])
        if source and self.program.has_body(source.callee_name or ""):  # as in `+lambda`
            returned = re.findall(r"\n  ret (.*)", self.program.text(source.callee_name or ""))
            if len(returned) == 1 and returned[0].startswith("ptr @"):
                return self.origin(Global(value.type, references(returned[0])[0]))
        held = source.operands[0] if source and source.opcode == "load" else value
        if isinstance(held, Global) and held.name in self.program.variables:
            variable = self.program.variable(held.name)
            through = variable.keyword == ("alias" if held is value else "constant")
            if through and len(named := references(variable.rest)) == 1 and variable.is_defined:
                return self.origin(Global(value.type, named[0]))
        return value

    def marker(self, value: Value) -> str | None:
        value = self.origin(value)
        source = self.definitions.get(value.name) if isinstance(value, Local) else None
        if source and source.opcode in ("phi", "select"):
            loads = (self.definitions.get(each.text[1:]) for each in source.operands)
            if any(x and x.opcode == "load" and self.marker(x.value) for x in loads):
                raise InputError("a marker is chosen at run time; make one call for each choice")
        if source and source.opcode == "load":
            value = source.operands[0]
        name = symbol(value.name) if isinstance(value, Global) else ""
        if isinstance(value, Literal) and value.text.startswith('!"'):
            name = value.text[2:-1]
        if not name.startswith("enzyme_") or name in self.program.functions:
            return None
        # A misspelt marker is an `int`. Any other such variable is the program's own.
        type_ = self.program.variable(name).type if name in self.program.variables else I32
        return name.removeprefix("enzyme_") if is_marker(name) or type_ == I32 else None

    def markers(self) -> str | None:
        """Reads the markers before an argument, and gives the activity that they set."""
        activity = None
        while self.pending and not self.spilled and (marker := self.marker(self.pending[0][0])):
            del self.pending[0]
            if marker in _NOT_BUILT:
                raise InputError(f"the marker `enzyme_{marker}` is not supported; leave it out")
            if marker in _FLAGS:
                self.flags.add(marker)
            elif marker in _WITH_OPERAND:
                wanted = Parameter(_WITH_OPERAND[marker])
                self.operands[marker, -1] = self.operand(wanted, f"the value of `enzyme_{marker}`")
            elif marker not in (*_ACTIVITIES, *_STRIDED):
                known = ", ".join(f"enzyme_{name}" for name in _ACTIVITIES)
                raise InputError(f"`enzyme_{marker}` is not a marker; use one of {known}")
            elif activity:
                raise InputError(f"`enzyme_{marker}` follows another marker; give an argument one")
            elif marker in _STRIDED:
                self._stride = self.operand(Parameter(I64), f"the stride of `enzyme_{marker}`")
                activity = "dup"
            else:
                activity = _ACTIVITIES[marker]
        return activity

    def operand(self, wanted: Parameter, what: str) -> Operand:
        if self.spilled:
            return self.spilled.pop(0)
        if not self.pending or self.marker(self.pending[0][0]):
            raise InputError(f"{what} is missing; add it to the call")
        value, attributes = self.pending.pop(0)
        held = attribute_argument(attributes, "byval")
        if held and attribute_argument(wanted.attributes, "byval") is None:
            words = range(0, self.program.layout.size(parse_type(held)), 8)
            self.spilled = [Operand(value, offset) for offset in words]
            return self.spilled.pop(0)
        if not self._fits(value, wanted.type):
            raise InputError(f"{what} must be of type {wanted.type}, not {value.type}; convert it")
        return Operand(value, by_value=held is not None)

    def _fits(self, value: Value, type_: Type) -> bool:
        match value.type, type_:
            case (Float(), Float()) | (Integer(), Integer()) | (Pointer(), Integer(64)):
                return True
            case Integer(bits), Pointer():
                return bits == 64 or integer_of(value) == 0
        return value.type == type_

    def base(self, operand: Operand) -> Value | None:
        """The variable or the fresh allocation that a pointer leads into."""
        value = operand.value
        while isinstance(value, Local) and (source := self.definitions.get(value.name)):
            if source.opcode == "alloca" or (source.callee and "noalias" in source.flags):
                return value
            if source.opcode != "getelementptr":
                return None
            value = source.operands[0]
        named = [name for _, name, _ in self.program.layout.addresses(value)]
        return (
            Global(value.type, named[0]) if named and named[0] in self.program.variables else None
        )

    def function(self) -> Function:
        target = self.origin(self.pending.pop(0)[0]) if self.pending else None
        if not isinstance(target, Global) or target.name not in self.program.functions:
            raise UnknownFunction(
                "the function to differentiate is not known when compiling; "
                "name it as the first argument"
            )
        header = self.program.header(target.name)
        if header.variadic:
            raise InputError(
                f"`{symbol(header.name)}` is variadic; call it from a function that is not"
            )
        return header

    def activity(self, parameter: Parameter, mode: str, what: str) -> str:
        marked, type_ = self.markers(), parameter.type
        floats = has_floats(type_, self.program.layout)
        if marked == "out" and (mode == "forward" or isinstance(type_, Pointer)):
            raise InputError(f"{what} cannot be `enzyme_out` here; use `enzyme_dup` and a shadow")
        if marked == "dup" and mode != "forward" and floats:
            raise InputError(f"{what} is passed by value, so it has no shadow; use `enzyme_out`")
        if isinstance(type_, Pointer) or (floats and mode == "forward"):
            return marked or "dup"
        return marked or ("out" if floats else "const")

    def read(self, mode: str, half: str, place: Place) -> Site:
        returned = hidden_result(self.pending[0][1]) if self.pending else None
        result_place = (self.pending.pop(0)[0], returned) if returned else None
        header = self.function()
        if mode == "batch":
            batch = BatchReader(self, header).read()
            return Site(
                self.caller.name, self.call, half, place, batch, self.operands, set(), result_place
            )
        function, self.width = symbol(header.name), take_width(self)
        sources, layouts = source_parameters(self.program, header.name)
        operands, arguments = self.operands, []
        for index, (parameter, source) in enumerate(zip(header.parameters, sources, strict=True)):
            what = f"the argument `{source.name}` of `{function}`"
            if hidden_result(parameter.attributes) and mode != "split":
                if mode == "reverse":
                    seed = f"the pointer to the seed of the result of `{function}`"
                    operands["seed", index] = self.operand(Parameter(parameter.type), seed)
                arguments.append(Argument(source, "dup", apart=True))
                continue
            activity = self.activity(parameter, mode, what)
            operands["value", index] = self.operand(parameter, what)
            if activity == "dup":
                self._shadows(index, parameter, mode, what)
            arguments.append(Argument(source, activity))
        self._tell_apart(arguments, operands)
        result = self._result(header, mode, half, operands)
        if self.markers() or self.pending or self.spilled:
            count = len(header.parameters)
            raise InputError(
                f"the call has too many arguments for `{function}`, which takes {count}"
            )
        request = Request(
            function,
            mode,
            tuple(arguments),
            result,
            layouts,
            runtime_activity="runtime_activity" in self.flags,
            result_used=mode != "reverse" or "primal_return" in self.flags,
            width=self.width,
        )
        return Site(
            self.caller.name, self.call, half, place, request, operands, self.flags, result_place
        )

    def _shadows(self, index: int, parameter: Parameter, mode: str, what: str) -> None:
        stride, self._stride = self._stride, None
        if stride and not isinstance(parameter.type, Pointer):
            raise InputError(f"`enzyme_dupv` is for a pointer, which {what} is not; use enzyme_dup")
        if stride:
            self.operands["stride", index] = stride
        for lane in range(1 if stride else self.width):
            which = f"shadow {lane + 1} of {self.width}" if self.width > 1 else "the shadow"
            shadow = self.operand(parameter, f"{which} of {what}")
            self.operands[lane_role("shadow", lane), index] = shadow
            if shadow.by_value and mode != "forward":
                raise InputError(f"{which} of {what} is a copy; pass its address")

    def _tell_apart(
        self, arguments: list[Argument], operands: dict[tuple[str, int], Operand]
    ) -> None:
        bases = {
            index: self.base(each) for (role, index), each in operands.items() if role == "value"
        }
        uses = Counter(bases.values())
        for index, base in bases.items():
            if isinstance(base, Global):
                arguments[index] = replace(arguments[index], global_name=symbol(base.name))
            elif base and uses[base] == 1:
                arguments[index] = replace(arguments[index], apart=True)

    def _result(
        self, header: Function, mode: str, half: str, operands: dict[tuple[str, int], Operand]
    ) -> str:
        if self.markers():
            raise InputError(
                f"a marker is left over after the arguments of `{symbol(header.name)}`"
            )
        type_, floats = header.result, has_floats(header.result, self.program.layout)
        activity = "out" if floats or (mode == "forward" and type_ != VOID) else "const"
        if isinstance(type_, Pointer):
            activity = "const" if mode == "reverse" else "dup"
        for marker in sorted(self.flags & set(_RESULT_MARKERS)) if type_ != VOID else ():
            activity = _RESULT_MARKERS[marker]
        seeded = half == "reverse" or (mode == "reverse" and not isinstance(type_, Float))
        if activity == "out" and seeded:
            what = f"the seed of the result of `{symbol(header.name)}`"
            leaves = self.program.layout.leaves(type_)
            for lane in range(self.width):
                whole = not self.pending or self.pending[0][0].type == type_
                for index, each in enumerate([type_] if whole else [x.type for x in leaves]):
                    operands[lane_role("seed", lane), -1 - index] = self.operand(
                        Parameter(each), what
                    )
        self.markers()
        if ("tape", -1) in operands:
            operands["buffer", -1] = operands.pop(("tape", -1))
        elif half == "reverse":
            operands["tape", -1] = self.operand(Parameter(PTR), "the tape")
        return activity


def requesting_functions(program: Module) -> list[str]:
    if not any(map(entry_point, program.functions)):
        return []
    return [
        name
        for name in program.functions
        if program.has_body(name) and any(map(entry_point, references(program.text(name))[1:]))
    ]


def read_sites(program: Module, name: str) -> list[Site | InputError]:
    """The requests in one function. One that cannot be read is an error with its place."""
    caller, sites = program.function(name), list[Site | InputError]()
    for call in caller.instructions():
        what = entry_point(call.callee_name)
        passed = any(isinstance(v, Global) and entry_point(v.name) for v in call.operands)
        if not (what or passed):
            continue
        place = program.metadata.place(call.attached("dbg")) or Place(symbol(name), 0, symbol(name))
        try:
            if not what:
                raise InputError("the address of an entry point is taken; call it directly")
            sites.append(Reader(program, caller, call).read(*what, place))
        except InputError as error:
            sites.append(type(error)(f"{place}: {error}"))
    return sites
