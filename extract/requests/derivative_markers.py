"""Reads the operands of a call that asks for a derivative."""

from __future__ import annotations

from gradalog.base.errors import InputError
from gradalog.extract.declared import source_parameters
from gradalog.extract.requests import markers
from gradalog.extract.requests.markers import Operand, Reader, lane_role
from gradalog.extract.requests.request import Argument, Request, has_floats
from gradalog.ir.code import Parameter
from gradalog.ir.parser import hidden_result
from gradalog.ir.types import I64, PTR, VOID, Float, Pointer
from gradalog.ir.values import symbol


class DerivativeReader(Reader):
    _stride: Operand | None = None
    """That of an `enzyme_dupv` whose shadow is still to come."""

    def _markers(self) -> str | None:
        """Reads the markers before an argument, and gives the activity that they set."""
        activity = None
        while marker := self.next_marker():
            del self.pending[0]
            if marker in markers.NOT_BUILT:
                raise InputError(f"the marker `enzyme_{marker}` is not supported; leave it out")
            if marker in markers.FLAGS:
                self.flags.add(marker)
            elif marker in markers.WITH_OPERAND:
                wanted = Parameter(markers.WITH_OPERAND[marker])
                self.operands[marker, -1] = self.operand(wanted, f"the value of `enzyme_{marker}`")
            elif marker not in (*markers.ACTIVITIES, *markers.STRIDED):
                known = ", ".join(f"enzyme_{name}" for name in markers.ACTIVITIES)
                raise InputError(f"`enzyme_{marker}` is not a marker; use one of {known}")
            elif activity:
                raise InputError(f"`enzyme_{marker}` follows another marker; give an argument one")
            elif marker in markers.STRIDED:
                self._stride = self.operand(Parameter(I64), f"the stride of `enzyme_{marker}`")
                activity = "dup"
            else:
                activity = markers.ACTIVITIES[marker]
        return activity

    def _activity(self, parameter: Parameter, what: str) -> str:
        marked, type_, mode = self._markers(), parameter.type, self.mode
        floats = has_floats(type_, self.program.layout)
        if marked == "out" and (mode == "forward" or isinstance(type_, Pointer)):
            raise InputError(f"{what} cannot be `enzyme_out` here; use `enzyme_dup` and a shadow")
        if marked == "dup" and mode != "forward" and floats:
            raise InputError(f"{what} is passed by value, so it has no shadow; use `enzyme_out`")
        if isinstance(type_, Pointer) or (floats and mode == "forward"):
            return marked or "dup"
        return marked or ("out" if floats else "const")

    def read(self) -> Request:
        header, mode, function = self.header, self.mode, symbol(self.header.name)
        self.width = self.take_width()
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
            activity = self._activity(parameter, what)
            operands["value", index] = self.operand(parameter, what)
            if activity == "dup":
                self._shadows(index, parameter, what)
            arguments.append(Argument(source, activity))
        result = self._result()
        if self._markers() or self.pending or self.spilled:
            count = len(header.parameters)
            raise InputError(
                f"the call has too many arguments for `{function}`, which takes {count}"
            )
        return Request(
            function,
            mode,
            tuple(arguments),
            result,
            layouts,
            runtime_activity="runtime_activity" in self.flags,
            result_used=mode != "reverse" or "primal_return" in self.flags,
            width=self.width,
        )

    def _shadows(self, index: int, parameter: Parameter, what: str) -> None:
        stride, self._stride = self._stride, None
        if stride and not isinstance(parameter.type, Pointer):
            raise InputError(f"`enzyme_dupv` is for a pointer, which {what} is not; use enzyme_dup")
        if stride:
            self.operands["stride", index] = stride
        for lane in range(1 if stride else self.width):
            which = f"shadow {lane + 1} of {self.width}" if self.width > 1 else "the shadow"
            shadow = self.operand(parameter, f"{which} of {what}")
            self.operands[lane_role("shadow", lane), index] = shadow
            if shadow.by_value and self.mode != "forward":
                raise InputError(f"{which} of {what} is a copy; pass its address")

    def _result(self) -> str:
        header, mode, half, operands = self.header, self.mode, self.half, self.operands
        if self._markers():
            raise InputError(
                f"a marker is left over after the arguments of `{symbol(header.name)}`"
            )
        type_, floats = header.result, has_floats(header.result, self.program.layout)
        activity = "out" if floats or (mode == "forward" and type_ != VOID) else "const"
        if isinstance(type_, Pointer):
            activity = "const" if mode == "reverse" else "dup"
        for marker in sorted(self.flags & set(markers.RESULT_MARKERS)) if type_ != VOID else ():
            activity = markers.RESULT_MARKERS[marker]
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
        self._markers()
        if ("tape", -1) in operands:
            operands["buffer", -1] = operands.pop(("tape", -1))
        elif half == "reverse":
            operands["tape", -1] = self.operand(Parameter(PTR), "the tape")
        return activity
