"""Replaces a request's call with a call of its derivative, in Enzyme's convention."""

from dataclasses import replace

from gradalog.base.errors import InputError
from gradalog.emit.entries import Entry, Slot
from gradalog.extract.requests.markers import Operand, Site, lane_role
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.layout import round_up
from gradalog.ir.module import Module
from gradalog.ir.parser import hidden_result
from gradalog.ir.targets import call_across, code_attributes, target_of
from gradalog.ir.types import I8, I64, PTR, VOID, Array, Float, Integer, Pointer, Type
from gradalog.ir.unwinding import as_calls, restore_invokes
from gradalog.ir.values import Global, Value, integer, spell, zero


class _Rewrite:
    def __init__(self, builder: Builder, site: Site, entry: Entry) -> None:
        self.builder, self.site, self.entry, self.layout = builder, site, entry, builder.layout
        self.header = builder.module.header(spell(site.request.function))
        self.outputs: dict[str, list[tuple[Type, Value]]] = {"result": [], "derivative": []}

    def _fitted(self, operand: Operand, type_: Type) -> Value:
        builder, value = self.builder, operand.value
        if operand.in_memory is not None:
            return builder.load(type_, builder.offset(value, operand.in_memory), 1)
        if isinstance(value.type, Pointer) != isinstance(type_, Pointer):
            whole = builder.convert(value, I64) if isinstance(value.type, Integer) else value
            return builder.reinterpret(whole, type_)
        return builder.convert(value, type_)

    def _output(self, role: str, type_: Type, lanes: int = 1) -> Value:
        place = self.builder.variable(Array(lanes, type_), "output")
        self.builder.store(zero(Array(lanes, type_)), place)
        for lane in range(lanes) if role else ():
            self.outputs[role].append((type_, self.builder.offset(place, lane, type_)))
        return place

    def _array(self, values: list[Value]) -> Value:
        array = self.builder.variable(Array(len(values), values[0].type), "lanes")
        for lane, value in enumerate(values):
            self.builder.store(value, self.builder.offset(array, lane, value.type))
        return array

    def _hidden_result(self, slot: Slot, type_: Type) -> Value:
        builder = self.builder
        if slot.role == "value":
            return self._output("result", type_)
        seed = self.site.operands.get(("seed", slot.index))
        shadows = self._output("" if seed else "derivative", type_, slot.lanes)
        if seed:
            builder.copy_bytes(shadows, seed.value, integer(slot.lanes * self.layout.size(type_)))
        if slot.lanes == 1:
            return shadows
        return self._array([builder.offset(shadows, lane, type_) for lane in range(slot.lanes)])

    def _seed(self, type_: Type, lane: int = 0) -> Value:
        wanted, operands = lane_role("seed", lane), self.site.operands
        given = [operands[role, index] for role, index in operands if role == wanted and index < 0]
        if not given:
            return self.builder.real(1, type_)
        if len(given) == 1:
            return self._fitted(given[0], type_)
        pairs = zip(self.layout.leaves(type_), given, strict=True)
        return self.builder.assemble(type_, {x.offset: self._fitted(v, x.type) for x, v in pairs})

    def _lanes(self, index: int, type_: Type, roles: list[str], first: str) -> Value:
        """An array of the operands with these roles, or of pointers a stride apart from `first`."""
        builder, operands = self.builder, self.site.operands
        if ("stride", index) not in operands:
            return self._array([self._fitted(operands[role, index], type_) for role in roles])
        start = self._fitted(operands[first, index], PTR)
        stride = self._fitted(operands["stride", index], I64)
        distances = (builder.binary("mul", stride, lane) for lane in range(len(roles)))
        return self._array([builder.offset(start, distance) for distance in distances])

    def _argument(self, slot: Slot) -> Value:
        if slot.role == "tape" and (buffer := self.site.operands.get(("buffer", -1))):
            return self.builder.load(slot.type, buffer.value, 1)
        attributes = self.header.parameters[slot.index].attributes if slot.index >= 0 else ()
        if (type_ := hidden_result(attributes)) and self.site.request.mode != "split":
            return self._hidden_result(slot, type_)
        if slot.pointee is None:
            if slot.role == "seed":
                return self._seed(slot.type)
            return self._fitted(self.site.operands[slot.role, slot.index], slot.type)
        if slot.role == "seed":
            return self._array([self._seed(slot.pointee, lane) for lane in range(slot.lanes)])
        if slot.role == "shadow":
            roles = [lane_role("shadow", lane) for lane in range(slot.lanes)]
            return self._lanes(slot.index, slot.pointee, roles, "shadow")
        role = "result" if slot.role == "result" else "derivative"
        return self._output(role, slot.pointee, slot.lanes)

    def _call(self, arguments: list[Value]) -> Value:
        builder, entry = self.builder, self.entry
        builder.declare(entry.name, entry.result, [argument.type for argument in arguments])
        located = tuple(pair for pair in self.site.call.metadata if pair[0] == "dbg")
        call = Instruction("call", entry.result, tuple(arguments), callee=Global(PTR, entry.name))
        call = replace(call, metadata=located, labels=self.site.call.labels[1:])
        targets = {target_of(builder.module, f.suffix) for f in (self.header, builder.function)}
        if entry.measures_arguments and len(targets) == 1:
            call = replace(call, suffix=" alwaysinline")
        return call_across(builder, call, code_attributes(builder.module, self.header))

    def write(self) -> Value | bool:
        builder, site, entry = self.builder, self.site, self.entry
        returned = self._call(list(map(self._argument, entry.slots)))
        results, derivatives = (
            [builder.load(*output) for output in self.outputs[role]]
            for role in ("result", "derivative")
        )
        if "noret" in site.flags and (entry.half == "forward" or site.request.mode == "forward"):
            results = derivatives = []
        if entry.half == "forward":
            buffer = site.operands.get(("buffer", -1))
            if buffer:
                builder.store(returned, buffer.value, 1)
            values = [*[returned] * (buffer is None), *results, *derivatives]
        elif "primal_return" in site.flags:
            values = [*[returned] * (entry.result != VOID), *results, *derivatives]
        else:
            values = derivatives
        return self._deliver(values)

    def _deliver(self, values: list[Value]) -> Value | bool:
        site = self.site
        declared = site.result_place[1] if site.result_place else site.call.type
        if declared == VOID:
            return True
        fitted = self._fit(self.builder.pack(values), declared) if values else zero(declared)
        if site.result_place is None:
            return fitted
        self.builder.store(fitted, site.result_place[0])
        return True

    def _float_sizes(self, type_: Type) -> dict[int, int]:
        floats = (leaf for leaf in self.layout.leaves(type_) if isinstance(leaf.type, Float))
        return {leaf.offset: self.layout.size(leaf.type) for leaf in floats}

    def _fit(self, whole: Value, declared: Type) -> Value:
        """As the same scalars, or the first few of them, or the same bytes in other registers."""
        builder, layout = self.builder, self.layout
        have, want = ([leaf.type for leaf in layout.leaves(t)] for t in (whole.type, declared))
        sizes = layout.size(whole.type), layout.size(declared)
        if len(want) == 1 and isinstance(want[0], Float) and isinstance(have[0], Float):
            first = builder.convert(builder.piece(whole, 0, have[0]), want[0])
            return builder.assemble(declared, {0: first})
        request, same_start = self.site.request, have[: len(want)] == want[: len(have)]
        # Fewer or more scalars of several lanes come from a prototype for another width.
        is_part = same_start and (request.width == 1 or len(want) == 1)
        same_size = round_up(sizes[0], 8) == round_up(sizes[1], 8)
        # Joining floats is no sign of a mistake: Rust returns two of them in a `double`.
        given, taken = self._float_sizes(whole.type), self._float_sizes(declared)
        splits_a_float = any(taken.get(offset, size) < size for offset, size in given.items())
        if not is_part and (splits_a_float or not same_size):
            what = "batch" if request.mode == "batch" else "derivative"
            raise InputError(
                f"{self.site.place}: the {what} of `{request.function}` gives "
                f"{whole.type}, but the call is declared to return {declared}; change its prototype"
            )
        memory = self._output("", Array(max(sizes), I8))
        builder.store(whole, memory, 1)
        return builder.load(declared, memory, 1)


class _BatchRewrite(_Rewrite):
    """The entry takes an array for each argument that differs by lane, and one for the results."""

    def write(self) -> Value | bool:
        builder, site, lanes = self.builder, self.site, range(self.site.request.width)
        hidden = [t for p in self.header.parameters if (t := hidden_result(p.attributes))]
        type_ = hidden[0] if hidden else self.header.result
        whole = Array(len(lanes), I8 if type_ == VOID else type_)
        place, declared = site.result_place or (None, site.call.type)
        # An object that is returned in memory may know its own address, so it is built in place.
        in_place = bool(hidden) and self.layout.size(declared) == self.layout.size(whole)
        results = place if place and in_place else builder.variable(whole, "results", 16)
        places = [builder.offset(results, lane, whole.element) for lane in lanes]
        arguments = []
        for slot in self.entry.slots:
            if slot.pointee is None:
                arguments.append(self._fitted(site.operands["scalar", slot.index], slot.type))
            elif slot.role == "results":
                arguments.append(results)
            elif site.request.arguments[slot.index].activity == "result":
                arguments.append(self._array(places))
            else:
                roles = [f"lane {lane}" for lane in lanes]
                arguments.append(self._lanes(slot.index, slot.pointee, roles, "scalar"))
        self._call(arguments)
        if results is place:
            return True
        values = [builder.load(type_, each) for each in places] if type_ != VOID else []
        return self._deliver(self._unpadded(values, declared))

    def _unpadded(self, values: list[Value], declared: Type) -> list[Value]:
        """A struct of twelve bytes comes back in two registers, but takes twelve in an array."""
        leaves = self.layout.leaves(values[0].type) if values else []
        if not leaves:
            return values
        end = leaves[-1].offset + self.layout.stored_size(leaves[-1].type)
        stride, rest = divmod(self.layout.size(declared), len(values))
        if rest or not end <= stride < self.layout.size(values[0].type):
            return values
        memory = self._output("", declared)
        for lane, value in enumerate(values):
            for leaf in leaves:
                place = self.builder.offset(memory, lane * stride + leaf.offset)
                self.builder.store(self.builder.extract(value, *leaf.path), place, 1)
        return [self.builder.load(declared, memory, 1)]


def rewrite_sites(program: Module, caller: str, entries: list[tuple[Site, Entry]]) -> None:
    program.add(function := as_calls(program.function(caller)))
    # Each call as `as_calls` leaves it. Two that are equal ask for the same.
    by_call = {replace(s.call, opcode="call", labels=s.call.labels[1:]): (s, e) for s, e in entries}
    builder = Builder(program, function)

    def visit(instruction: Instruction) -> Value | bool:
        if instruction not in by_call:
            return False
        site, entry = by_call[instruction]
        rewrite = _BatchRewrite if site.request.mode == "batch" else _Rewrite
        return rewrite(builder, site, entry).write()

    builder.rewrite(visit)
    restore_invokes(builder)
