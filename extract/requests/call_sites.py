"""Reads the requests in a function: what each passes to a derivative, or to a batch."""

from gradalog.base.errors import InputError
from gradalog.extract.requests import markers
from gradalog.extract.requests.markers import Reader, Site, entry_point, lane_role
from gradalog.extract.requests.request import Argument, Request, has_floats
from gradalog.ir.code import Parameter
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import I64, PTR, VOID, Float, Pointer
from gradalog.ir.values import Global, integer_of, symbol


class _DerivativeReader(Reader):
    def obey(self, marker: str, index: int) -> str | None:
        written = f"`enzyme_{marker}`"
        if marker in markers.NOT_BUILT:
            raise InputError(f"the marker {written} is not supported; leave it out")
        if marker in markers.STRIDED:
            self.take("stride", index, Parameter(I64), f"the stride of {written}")
            return "dup"
        if marker in markers.FLAGS:
            self.flags.add(marker)
        elif type_ := markers.WITH_OPERAND.get(marker):
            self.take(marker, -1, Parameter(type_), f"the value of {written}")
        elif marker not in markers.ACTIVITIES:
            known = ", ".join(f"enzyme_{name}" for name in markers.ACTIVITIES)
            raise InputError(f"{written} is not a marker; use one of {known}")
        return markers.ACTIVITIES.get(marker)

    def _argument(self, index: int, mode: str) -> Argument:
        parameter, what = self.header.parameters[index], self.described(index)
        if self.takes_chain("value", index):
            return Argument(self.sources[index], "const")
        if hidden_result(parameter.attributes) and mode != "split":
            if mode == "reverse":
                seed = f"the pointer to the seed of the result of `{self.function}`"
                self.take("seed", index, Parameter(parameter.type), seed)
            return Argument(self.sources[index], "dup", apart=True)
        is_pointer = isinstance(parameter.type, Pointer)
        floats = has_floats(parameter.type, self.program.layout)
        usual = "dup" if is_pointer or mode == "forward" else "out"
        activity = self.markers(index) or (usual if is_pointer or floats else "const")
        if activity == "out" and usual == "dup":
            raise InputError(f"{what} cannot be `enzyme_out` here; use `enzyme_dup` and a shadow")
        if activity == "dup" and usual == "out" and floats:
            raise InputError(f"{what} is passed by value, so it has no shadow; use `enzyme_out`")
        self.take("value", index, parameter, what)
        is_strided = ("stride", index) in self.operands
        if is_strided and not is_pointer:
            raise InputError(f"`enzyme_dupv` is for a pointer, which {what} is not; use enzyme_dup")
        for lane in range(1 if is_strided else self.width) if activity == "dup" else ():
            which = f"shadow {lane + 1} of {self.width}" if self.width > 1 else "the shadow"
            shadow = self.take(lane_role("shadow", lane), index, parameter, f"{which} of {what}")
            if shadow.by_value and mode != "forward":
                raise InputError(f"{which} of {what} is a copy; pass its address")
        return Argument(self.sources[index], activity)

    def _result(self, mode: str, half: str) -> str:
        """Takes its seeds too."""
        type_, layout = self.header.result, self.program.layout
        is_active = has_floats(type_, layout) or (mode == "forward" and type_ != VOID)
        activity = "out" if is_active else "const"
        if isinstance(type_, Pointer):
            activity = "const" if mode == "reverse" else "dup"
        for marker in sorted(self.flags & set(markers.RESULT_MARKERS)) if type_ != VOID else ():
            activity = markers.RESULT_MARKERS[marker]
        seeded = half == "reverse" or (mode == "reverse" and not isinstance(type_, Float))
        what = f"the seed of the result of `{self.function}`"
        for lane in range(self.width) if activity == "out" and seeded else ():
            is_whole = not self.pending or self.pending[0][0].type == type_
            parts = [type_] if is_whole else [leaf.type for leaf in layout.leaves(type_)]
            for index, part in enumerate(parts):
                self.take(lane_role("seed", lane), -1 - index, Parameter(part), what)
        return activity

    def read(self, mode: str, half: str) -> Request:
        function, count = self.function, len(self.sources)
        arguments = tuple(self._argument(index, mode) for index in range(count))
        if self.markers():
            raise InputError(f"a marker is left over after the arguments of `{function}`")
        result = self._result(mode, half)
        self.markers()
        if size := self.operands.get(("allocated", -1)):
            room = integer_of(self.origin(size.value))
            if room is not None and room < markers.HANDLE_BYTES:
                raise InputError(
                    f"`enzyme_allocated` is {room}, but the tape's buffer needs "
                    f"{markers.HANDLE_BYTES} bytes; ask `__enzyme_augmentsize`"
                )
        if ("tape", -1) in self.operands:
            self.operands["buffer", -1] = self.operands.pop(("tape", -1))
        elif half == "reverse":
            self.take("tape", -1, Parameter(PTR), "the tape")
        if self.markers() or self.pending or self.spilled:
            raise InputError(
                f"the call has too many arguments for `{function}`, which takes {count}"
            )
        return Request(
            function,
            mode,
            arguments,
            result,
            self.layouts,
            runtime_activity="runtime_activity" in self.flags,
            result_used=mode == "split" or "primal_return" in self.flags,
            width=self.width,
        )


class _BatchReader(Reader):
    """It leaves the `operands` by the roles "scalar", "stride", "lane 0", "lane 1"..."""

    def obey(self, marker: str, index: int) -> str | None:
        if marker in ("scalar", "vector"):
            return marker
        if marker != "buffer":
            raise InputError(
                f"`enzyme_{marker}` is not a marker of a batch; "
                "use enzyme_scalar, enzyme_vector or enzyme_buffer"
            )
        self.take("stride", index, Parameter(I64), f"the stride of {self.described(index)}")
        return None

    def _is_split(self, first: int, count: int) -> bool:
        """clang split a struct into this parameter and the next, and their `count` operands come in
        pairs. Each register may instead have a marker and lanes of its own."""
        names = [parameter.name for parameter in self.header.parameters[first : first + 2]]
        is_pair = names[0].endswith(".coerce0") and names[1:] == [f"{names[0][:-1]}1"]
        if not is_pair or any(by_value(words) for _, words in self.pending[:count]):
            return is_pair
        return any(map(self.next_marker, range(count))) or not self.next_marker(count)

    def _argument(self, first: int) -> list[str]:
        """Takes the operands of one parameter or two, and gives their activities."""
        parameters, what = self.header.parameters, self.described(first)
        if hidden_result(parameters[first].attributes):
            return ["result"]
        if self.takes_chain("scalar", first):
            return ["scalar"]
        activity, is_strided = self.markers(first) or "vector", ("stride", first) in self.operands
        if is_strided and (activity == "scalar" or not isinstance(parameters[first].type, Pointer)):
            raise InputError(
                f"`enzyme_buffer` is for a pointer that differs by lane, which {what} is not; "
                "leave it out"
            )
        roles = {f"lane {n}": f"lane {n + 1} of {self.width} of {what}" for n in range(self.width)}
        if activity == "scalar" or is_strided:
            roles = {"scalar": what}
        group = [first, first + 1] if self._is_split(first, len(roles)) else [first]
        for role, described in roles.items():
            for index in group:
                self.take(role, index, parameters[index], described)
        return [activity] * len(group)

    def read(self, mode: str, half: str) -> Request:
        function, activities = self.function, list[str]()
        if not self.program.has_body(self.header.name):
            raise InputError(
                f"`{function}` has no body, so it cannot be batched; add the file that "
                "defines it, or call it from a function that has one"
            )
        while len(activities) < len(self.sources):
            activities += self._argument(len(activities))
        if self.pending or self.spilled:
            raise InputError(
                f"the call has too many arguments for `{function}` at width {self.width}; "
                "give each one a value for each lane, or one value after enzyme_scalar"
            )
        arguments = tuple(map(Argument, self.sources, activities))
        return Request(function, mode, arguments, "const", self.layouts, width=self.width)


def read_sites(program: Module, name: str) -> list[Site | InputError]:
    """The requests in one function. One that cannot be read is an error with its place."""
    code, sites = list(program.function(name).instructions()), list[Site | InputError]()
    made = {each.name or f"#{number}": each for number, each in enumerate(code)}
    for call in code:
        named = (value.name for value in (call.callee, *call.operands) if isinstance(value, Global))
        if not any(map(entry_point, named)):
            continue
        place = program.metadata.place(call.attached("dbg")) or Place(symbol(name), 0, symbol(name))
        try:
            if not (asked := entry_point(call.callee_name)):
                raise InputError("the address of an entry point is taken; call it directly")
            mode, half = asked
            reader = (_BatchReader if mode == "batch" else _DerivativeReader)(program, made, call)
            request = reader.read(mode, half)
            taken = reader.operands, reader.flags, reader.result_place
            sites.append(Site(name, call, half, place, request, *taken))
        except InputError as error:
            sites.append(type(error)(f"{place}: {error}"))
    return sites
