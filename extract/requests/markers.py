"""The words of a call of `__enzyme_autodiff` or its kin: the function, markers and operands."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from gradalog.base.errors import InputError
from gradalog.extract.declared import source_parameters
from gradalog.extract.requests.request import Request, checked_width
from gradalog.ir import lines, trampolines
from gradalog.ir.code import CASTS, Function, Instruction, Parameter
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module, references
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import I32, I64, PTR, Float, Integer, Pointer, Type
from gradalog.ir.values import NULL, Global, Literal, Local, Value, affixed, integer_of, symbol

ENTRY_POINTS = {
    "__enzyme_autodiff": ("reverse", "whole"),
    "__enzyme_fwddiff": ("forward", "whole"),
    "__enzyme_augmentfwd": ("split", "forward"),
    "__enzyme_reverse": ("split", "reverse"),
    "__enzyme_batch": ("batch", "whole"),
}
ACTIVITIES = {"const": "const", "dup": "dup", "dupnoneed": "dup", "out": "out"}
STRIDED = ("dupv", "dupnoneedv")
RESULT_MARKERS = {"const_return": "const", "active_return": "out", "dup_return": "dup"}
FLAGS = {"primal_return", "strong_zero", "runtime_activity", "noret", *RESULT_MARKERS}
WITH_OPERAND: dict[str, Type] = {"allocated": I64, "tape": PTR}
NOT_BUILT = {"scalar", "vector", "buffer", "nofree"}
HANDLE_BYTES = 8
"""What a buffer for `enzyme_tape` holds: the tape's address."""
_BOUND = "diff_boundI"
"""In the symbols of the entry points that <enzyme/enzyme> calls."""
_STATIC = re.compile(r"(?:_ZL\d+|_ZN12_GLOBAL__N_1\d+)?(enzyme_[a-z_]+)E?(?:\.\d+)?")
"""A marker that a header defines for each file: C++ mangles it, and a link numbers it."""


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
    operands: dict[tuple[str, int], Operand]
    """By role ("value", "shadow", "seed", "stride", "tape", "buffer") and the parameter's index, or
    -1. For later lanes, see `lane_role`."""
    flags: set[str]
    result_place: tuple[Value, Type] | None
    """The hidden pointer through which the call returns a large result, and that result's type."""


def entry_point(name: str | None) -> tuple[str, str] | None:
    """The mode and the half that a call of this function asks for."""
    return next((what for key, what in ENTRY_POINTS.items() if name and key in name), None)


def is_marker(name: str) -> bool:
    """A program's own variable may start with `enzyme_` too."""
    known = (*ACTIVITIES, *STRIDED, *FLAGS, *WITH_OPERAND, *NOT_BUILT, "width")
    return name.startswith("enzyme_") and name.removeprefix("enzyme_") in known


def lane_role(role: str, lane: int) -> str:
    return f"{role} {lane}" if lane else role


class Reader(ABC):
    """Takes a call's operands from the front. The function and the width are taken at once."""

    def __init__(self, program: Module, made: Mapping[str, Instruction], call: Instruction) -> None:
        """`made` has the caller's instructions by name, or by number if they have no result."""
        self.program, self.definitions = program, made
        self.pending = list(zip(call.operands, call.attributes, strict=True))
        self.flags: set[str] = set()
        self.operands: dict[tuple[str, int], Operand] = {}
        self.spilled: list[Operand] = []
        self._chains: list[Value] = []
        """Of the internal procedures that `origin` has met, the requested function's first."""
        returned = hidden_result(self.pending[0][1]) if self.pending else None
        self.result_place = (self.pending.pop(0)[0], returned) if returned else None
        self.header = self._function()
        self.sources, self.layouts = source_parameters(program, self.header.name)
        if _BOUND in (call.callee_name or ""):
            self._bind()
        self.function, self.width = symbol(self.header.name), self._width()

    @abstractmethod
    def obey(self, marker: str, index: int) -> str | None:
        """Takes what goes with a marker before this argument. Gives the activity that it sets."""

    def described(self, index: int) -> str:
        return f"the argument `{self.sources[index].name}` of `{self.function}`"

    def origin(self, value: Value) -> Value:
        """Looks through casts, aliases and loads of constant function pointers."""
        source = self.definitions.get(value.name) if isinstance(value, Local) else None
        if source and source.opcode in CASTS:
            return self.origin(source.operands[0])
        if source and source.callee_name == trampolines.ENTER:
            for each in self.definitions.values():
                if each.callee_name == trampolines.MAKE and each.operands[0] == source.operands[0]:
                    self._chains.append(each.operands[2])
                    return each.operands[1]
        if source and self.program.has_body(source.callee_name or ""):  # as in `+lambda`
            match lines.find(self.program, source.callee_name or "", lines.with_opcode("ret")):
                case [Instruction(operands=(Global(Pointer(0), name),))]:
                    return self.origin(Global(value.type, name))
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
        own = symbol(value.name).removeprefix("gradalog.") if isinstance(value, Global) else ""
        name = static[1] if (static := _STATIC.fullmatch(own)) else own
        if isinstance(value, Literal) and value.text.startswith('!"'):
            name = value.text[2:-1]
        if not name.startswith("enzyme_") or name in self.program.functions:
            return None
        # A misspelt marker is an `int`. Any other such variable is the program's own.
        type_ = self.program.variable(own).type if own in self.program.variables else I32
        return name.removeprefix("enzyme_") if is_marker(name) or type_ == I32 else None

    def next_marker(self, skipped: int = 0) -> str | None:
        is_there = skipped < len(self.pending) and not self.spilled
        return self.marker(self.pending[skipped][0]) if is_there else None

    def markers(self, index: int = -1) -> str | None:
        """Takes those before an argument, and gives the activity that they set."""
        activity = None
        while marker := self.next_marker():
            del self.pending[0]
            if (meant := self.obey(marker, index)) and activity:
                raise InputError(f"`enzyme_{marker}` follows another marker; give an argument one")
            activity = activity or meant
        return activity

    def take(self, role: str, index: int, wanted: Parameter, what: str) -> Operand:
        if not self.spilled:
            if not self.pending or self.next_marker():
                raise InputError(f"{what} is missing; add it to the call")
            value, attributes = self.pending.pop(0)
            if (held := by_value(attributes)) and not by_value(wanted.attributes):
                words = range(0, self.program.layout.size(held), 8)
                self.spilled = [Operand(value, offset) for offset in words]
            elif self._fits(value, wanted.type):
                self.spilled = [Operand(value, by_value=held is not None)]
            else:
                raise InputError(
                    f"{what} must be of type {wanted.type}, not {value.type}; convert it"
                )
        self.operands[role, index] = self.spilled.pop(0)
        return self.operands[role, index]

    def takes_chain(self, role: str, index: int) -> bool:
        """An internal procedure's last argument leads to its host's variables. No call shows it."""
        is_chain = trampolines.CHAIN in self.header.parameters[index].attributes
        if is_chain and self._chains:
            self.operands[role, index] = Operand(self._chains[0])
        return is_chain and bool(self._chains)

    def _fits(self, value: Value, type_: Type) -> bool:
        match value.type, type_:
            case (Float(), Float()) | (Integer(), Integer()) | (Pointer(), Integer(64)):
                return True
            case Integer(bits), Pointer():
                return bits == 64 or integer_of(value) == 0
        return value.type == type_

    def _function(self) -> Function:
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

    def _bind(self) -> None:
        """Goes on with a copy of the function, in which the next operand is its first parameter."""
        if self.pending[0][0] == NULL:
            del self.pending[0]
            return
        callee, program = Global(PTR, self._function().name), self.program
        name = affixed(callee.name, f".through.{symbol(self.header.name)}")
        if name not in program:
            lines.copy_function(program, self.header.name, name)
            first = (copy := program.function(name)).parameters.pop(0).value
            for block in copy.blocks:
                block.instructions = [i.renamed({first: callee}, {}) for i in block.instructions]
        self.header, self.sources = program.header(name), self.sources[1:]

    def _width(self) -> int:
        """Takes `enzyme_width` and its number out of the operands, wherever they stand."""
        pending = self.pending
        places = [i for i, (value, _) in enumerate(pending) if self.marker(value) == "width"]
        if not places:
            return 1
        if len(places) > 1:
            raise InputError("`enzyme_width` is given twice; give it once")
        following = pending[places[0] + 1 :]
        if not following or (width := integer_of(following[0][0])) is None:
            raise InputError(
                "`enzyme_width` must be followed by a constant integer; write the number"
            )
        del pending[places[0] : places[0] + 2]
        return checked_width(width, "`enzyme_width`")


def requesting_functions(program: Module) -> list[str]:
    entries = set(filter(entry_point, program.functions))
    bodies = program.bodies() if entries else []
    return [name for name in bodies if not entries.isdisjoint(references(program.text(name))[1:])]
