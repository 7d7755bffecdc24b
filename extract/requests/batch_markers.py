"""Reads the operands of a call of `__enzyme_batch`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gradalog.base.errors import InputError
from gradalog.extract.declared import source_parameters
from gradalog.extract.requests.request import Argument, Request, checked_width
from gradalog.ir.code import Function, Parameter
from gradalog.ir.parser import hidden_result
from gradalog.ir.types import I64, PTR, Pointer
from gradalog.ir.values import NULL, Global, Value, integer_of, symbol

if TYPE_CHECKING:
    from gradalog.extract.requests.markers import Reader


def take_width(reader: Reader) -> int:
    """Takes `enzyme_width` and its number out of the operands, wherever they stand."""
    pending = reader.pending
    places = [i for i, (value, _) in enumerate(pending) if reader.marker(value) == "width"]
    if not places:
        return 1
    if len(places) > 1:
        raise InputError("`enzyme_width` is given twice; give it once")
    given = [value for value, _ in pending[places[0] + 1 :][:1]]
    width = integer_of(given[0]) if given else None
    if width is None:
        raise InputError("`enzyme_width` must be followed by a constant integer; write the number")
    del pending[places[0] : places[0] + 2]
    return checked_width(width, "`enzyme_width`")


def _whole_arguments(header: Function) -> list[list[int]]:
    """The parameters by index. Two stand together where clang split one struct into registers."""
    groups: list[list[int]] = []
    for index, parameter in enumerate(header.parameters):
        before = header.parameters[index - 1].name if index else ""
        if before.endswith(".coerce0") and parameter.name == f"{before[:-1]}1":
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


class BatchReader:
    """It leaves the reader's `operands` by the roles "scalar", "stride", "lane 0", "lane 1"..."""

    def __init__(self, reader: Reader, header: Function) -> None:
        self.reader, self.header, self.function = reader, header, symbol(header.name)
        if not reader.program.has_body(header.name):
            raise InputError(
                f"`{self.function}` has no body, so it cannot be batched; add the file that "
                "defines it, or call it from a function that has one"
            )
        self.width = take_width(reader)
        self.sources, self.layouts = source_parameters(reader.program, header.name)
        self.activities: dict[int, str] = {}

    def _next_marker(self, skipped: int = 0) -> str | None:
        pending = self.reader.pending
        is_there = skipped < len(pending) and not self.reader.spilled
        return self.reader.marker(pending[skipped][0]) if is_there else None

    def _markers(self, index: int, what: str) -> str:
        """Reads those before an argument, and gives its activity."""
        reader, activity = self.reader, None
        while marker := self._next_marker():
            del reader.pending[0]
            if marker not in ("scalar", "vector", "buffer"):
                raise InputError(
                    f"`enzyme_{marker}` is not a marker of a batch; "
                    "use enzyme_scalar, enzyme_vector or enzyme_buffer"
                )
            if marker == "buffer":
                reader.operands["stride", index] = reader.operand(
                    Parameter(I64), f"the stride of {what}"
                )
            elif activity:
                raise InputError(f"`enzyme_{marker}` follows another marker; give an argument one")
            else:
                activity = marker
        is_pointer = isinstance(self.header.parameters[index].type, Pointer)
        if ("stride", index) in reader.operands and (activity == "scalar" or not is_pointer):
            raise InputError(
                f"`enzyme_buffer` is for a pointer that differs by lane, which {what} is not; "
                "leave it out"
            )
        return activity or "vector"

    def _argument(self, group: list[int]) -> None:
        reader, first = self.reader, group[0]
        what = f"the argument `{self.sources[first].name}` of `{self.function}`"
        activity = self._markers(first, what)
        roles = {f"lane {n}": f"lane {n + 1} of {self.width} of {what}" for n in range(self.width)}
        if activity == "scalar" or ("stride", first) in reader.operands:
            roles = {"scalar": what}
        # Each register of a split struct may have a marker and lanes of its own.
        in_a_row = not any(map(self._next_marker, range(len(roles))))
        marked_apart = len(group) > 1 and in_a_row and self._next_marker(len(roles))
        if marked_apart and not any(w.startswith("byval(") for w in self._attributes(len(roles))):
            group, rest = group[:1], group[1:]
        else:
            rest = []
        for role, described in roles.items():
            for index in group:
                self.activities[index] = activity
                parameter = self.header.parameters[index]
                reader.operands[role, index] = reader.operand(parameter, described)
        if rest:
            self._argument(rest)

    def _attributes(self, count: int) -> list[str]:
        return [word for _, words in self.reader.pending[:count] for word in words]

    def _bases(self) -> dict[int, list[Value]]:
        """What the operands of each pointer parameter lead into; nothing unless all are known."""
        reader, bases = self.reader, defaultdict[int, list[Value]](list)
        for (role, index), operand in reader.operands.items():
            is_pointer = isinstance(self.header.parameters[index].type, Pointer)
            if role == "stride" or not is_pointer or operand.value == NULL:
                continue
            base = reader.base(operand) if operand.in_memory is None else None
            variable = reader.program.variable(base.name) if isinstance(base, Global) else None
            if base is None or (
                variable and (variable.keyword == "alias" or not variable.is_defined)
            ):
                return {}
            bases[index].append(base)
        return bases

    def _arguments(self) -> Iterator[Argument]:
        bases = self._bases()
        named = {Global(PTR, name) for name in self.reader.program.reachable([self.header.name])}
        for index, source in enumerate(self.sources):
            own = bases.get(index, [])
            others = named.union(*(each for other, each in bases.items() if other != index))
            is_listed = ("lane 0", index) in self.reader.operands
            yield Argument(
                source,
                self.activities[index],
                apart=bool(own) and others.isdisjoint(own),
                lanes_apart=is_listed and 0 < len(own) == len(set(own)),
            )

    def read(self) -> Request:
        reader = self.reader
        for group in _whole_arguments(self.header):
            if hidden_result(self.header.parameters[group[0]].attributes):
                self.activities[group[0]] = "result"
            else:
                self._argument(group)
        if reader.pending or reader.spilled:
            raise InputError(
                f"the call has too many arguments for `{self.function}` at width {self.width}; "
                "give each one a value for each lane, or one value after enzyme_scalar"
            )
        arguments = tuple(self._arguments())
        return Request(self.function, "batch", arguments, "const", self.layouts, width=self.width)
