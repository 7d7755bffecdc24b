"""Reads the operands of a call of `__enzyme_batch`."""

from __future__ import annotations

from gradalog.base.errors import InputError
from gradalog.extract.declared import source_parameters
from gradalog.extract.requests.markers import Reader
from gradalog.extract.requests.request import Argument, Request
from gradalog.ir.code import Function, Parameter
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import I64, Pointer
from gradalog.ir.values import symbol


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


class BatchReader(Reader):
    """It leaves the `operands` by the roles "scalar", "stride", "lane 0", "lane 1"..."""

    def _markers(self, index: int, what: str) -> str:
        """Reads those before an argument, and gives its activity."""
        activity = None
        while marker := self.next_marker():
            del self.pending[0]
            if marker not in ("scalar", "vector", "buffer"):
                raise InputError(
                    f"`enzyme_{marker}` is not a marker of a batch; "
                    "use enzyme_scalar, enzyme_vector or enzyme_buffer"
                )
            if marker == "buffer":
                self.operands["stride", index] = self.operand(
                    Parameter(I64), f"the stride of {what}"
                )
            elif activity:
                raise InputError(f"`enzyme_{marker}` follows another marker; give an argument one")
            else:
                activity = marker
        is_pointer = isinstance(self.header.parameters[index].type, Pointer)
        if ("stride", index) in self.operands and (activity == "scalar" or not is_pointer):
            raise InputError(
                f"`enzyme_buffer` is for a pointer that differs by lane, which {what} is not; "
                "leave it out"
            )
        return activity or "vector"

    def _argument(self, group: list[int], what: str) -> list[str]:
        """Reads the first parameter of the group, or all of them, and gives their activities."""
        first = group[0]
        activity = self._markers(first, what)
        roles = {f"lane {n}": f"lane {n + 1} of {self.width} of {what}" for n in range(self.width)}
        if activity == "scalar" or ("stride", first) in self.operands:
            roles = {"scalar": what}
        # Each register of a split struct may have a marker and lanes of its own.
        in_a_row = not any(map(self.next_marker, range(len(roles))))
        marked_apart = len(group) > 1 and in_a_row and self.next_marker(len(roles))
        if marked_apart and not any(by_value(words) for _, words in self.pending[: len(roles)]):
            group = group[:1]
        for role, described in roles.items():
            for index in group:
                self.operands[role, index] = self.operand(self.header.parameters[index], described)
        return [activity] * len(group)

    def read(self) -> Request:
        header, function = self.header, symbol(self.header.name)
        if not self.program.has_body(header.name):
            raise InputError(
                f"`{function}` has no body, so it cannot be batched; add the file that "
                "defines it, or call it from a function that has one"
            )
        self.width = self.take_width()
        sources, layouts = source_parameters(self.program, header.name)
        activities: list[str] = []
        for group in _whole_arguments(header):
            if hidden_result(header.parameters[group[0]].attributes):
                activities.append("result")
            while len(activities) <= group[-1]:
                first = len(activities)
                what = f"the argument `{sources[first].name}` of `{function}`"
                activities += self._argument(group[first - group[0] :], what)
        if self.pending or self.spilled:
            raise InputError(
                f"the call has too many arguments for `{function}` at width {self.width}; "
                "give each one a value for each lane, or one value after enzyme_scalar"
            )
        arguments = tuple(map(Argument, sources, activities))
        return Request(function, "batch", arguments, "const", layouts, width=self.width)
