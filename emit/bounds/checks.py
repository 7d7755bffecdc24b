"""Writes the checks that rules/bounds asks for, and hands each address's bounds along with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain

from gradalog.emit.bounds.loans import BOUND_TYPES, LEND, UNBOUNDED, Bounds, Lending
from gradalog.emit.bounds.ranges import block_bytes, described
from gradalog.emit.counting import Counting
from gradalog.emit.nests import Nest, distance
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.metadata import PLACE
from gradalog.ir.names import Names
from gradalog.ir.parser import by_value
from gradalog.ir.types import I1, I64, PTR, VOID
from gradalog.ir.values import NULL, Global, Local, Value, integer

_VERBS = {"read": "reads outside", "write": "writes outside"}


class CheckedCopy:
    """Of one function."""

    def __init__(self, lending: Lending, origin: Function) -> None:
        self.lending, self.plan, self.origin = lending, lending.plan, origin
        self.counting, self.names = Counting(self.plan, origin), Names(origin)
        blocks = [Block(block.name) for block in origin.blocks]
        self.function = replace(origin, parameters=list(origin.parameters), blocks=blocks)
        self.builder = Builder(lending.module, self.function, origin)
        self.known: dict[Value, Bounds] = {}
        self.merges: list[tuple[Block, Instruction]] = []
        self.texts: dict[str, Value] = {}
        lendings = lending.calls.values()
        if origin.name == lending.root:
            self.known = {each.value: Bounds(*each.operands) for each in lendings}
            self.loans = dict(zip(lending.calls, self.known.values(), strict=True))
            return
        self.loans = {name: self._parameters() for name in lending.calls}
        for index in lending.bounded(self.names.function):
            self.known[origin.parameters[index].value] = self._parameters()

    def _registers(self) -> list[Local]:
        return [Local(type_, self.builder.fresh("bound")) for type_ in BOUND_TYPES]

    def _parameters(self) -> Bounds:
        values = self._registers()
        self.function.parameters += [Parameter(each.type, each.name) for each in values]
        return Bounds(*values)

    def _chosen(self, condition: Value, first: Bounds, second: Bounds) -> Bounds:
        pairs = zip(first, second, strict=True)
        return Bounds(*(self.builder.select(condition, *pair) for pair in pairs))

    def _search(self, address: Value, loans: Sequence[str]) -> Bounds:
        """Arrays that overlap or touch at the address count as one."""
        builder, found = self.builder, UNBOUNDED
        found_end: Value = NULL
        number = builder.reinterpret(address, I64)

        def extreme(predicate: str, first: Value, second: Value) -> Value:
            return builder.select(builder.compare(predicate, first, second), first, second)

        for loan in map(self.loans.__getitem__, loans):
            end = builder.offset(loan.start, loan.size)
            is_inside = builder.compare("ule", distance(builder, number, loan.start), loan.size)
            if found is not UNBOUNDED:
                is_first = builder.compare("eq", found_end, NULL)
                start, end = extreme("ult", found.start, loan.start), extreme("ugt", found_end, end)
                joined = Bounds(start, distance(builder, end, start), loan.loan)
                loan = self._chosen(is_first, loan, joined)
            found = self._chosen(is_inside, loan, found)
            found_end = builder.select(is_inside, end, found_end)
        return found

    def bounds(self, address: Value) -> Bounds:
        name = self.names.value(address)
        loans = self.plan.may_be_lent[name]
        if address in self.known or not loans or address.type not in (PTR, I64):
            return self.known.get(address, UNBOUNDED)
        if (source := self.counting.instructions.get(name)) is None:
            return self._search(address, loans)
        if (index := self.plan.keeps_bounds.get(name)) is not None:
            return self.bounds(source.operands[index])
        if address.type != PTR:
            return self._search(address, loans)
        if source.opcode == "select":
            return self._chosen(source.operands[0], *map(self.bounds, source.operands[1:]))
        # What an invoke gives exists only beyond the edge, where its bounds would be needed.
        ends = (self.counting.blocks[self.names.block(x)].terminator.value for x in source.labels)
        if source.opcode != "phi" or set(ends) & set(source.operands):
            return self._search(address, loans)
        self.known[address] = Bounds(*self._registers())
        place = self.plan.located[name].block
        self.merges.append((self._block(self.counting.blocks[place].name), source))
        return self.known[address]

    def _block(self, name: str) -> Block:
        return next(block for block in self.function.blocks if block.name == name)

    def _fail_if(self, failed: Value, at: Instruction, verb: str, bounds: Bounds) -> None:
        where = tuple(each for each in at.metadata if each[0] in ("dbg", PLACE))
        place = self.lending.module.metadata.place(where[0][1]) if where else None
        text = f"{place}: `{place.function}` {verb} " if place else f"the function {verb} "
        if text not in self.texts:
            self.texts[text] = self.builder.string(text)
        operands = failed, self.texts[text], bounds.size, bounds.loan
        callee = Global(PTR, self.lending.failure)
        self.builder.add(Instruction("call", VOID, operands, callee=callee, metadata=where))

    def _outside(self, address: Value, size: Value, bounds: Bounds) -> Value:
        """In a loop, all but one comparison is invariant."""
        builder = self.builder
        room = builder.binary("add", builder.binary("sub", bounds.size, size), 1)
        room = builder.select(builder.compare("ult", bounds.size, size), integer(0), room)
        return builder.compare("uge", distance(builder, address, bounds.start), room)

    def _require_block(
        self, at: Instruction, verb: str, start: Value, size: Value, bounds: Bounds
    ) -> None:
        is_used = self.builder.compare("ne", size, 0)
        failed = self.builder.select(is_used, self._outside(start, size, bounds), is_used)
        self._fail_if(failed, at, verb, bounds)

    def _access(self, name: str) -> Iterator[tuple[Instruction, Value, Value, str]]:
        access = self.counting.instructions[name]
        for index, use in self.plan.checked_scalar[name]:
            moved = access.type if access.opcode == "load" else access.operands[1 - index].type
            size = integer(self.builder.layout.stored_size(moved))
            yield access, access.operands[index], size, _VERBS[use]

    def _check_nest(self, header: str) -> None:
        nest = Nest(self.builder, self.counting, header)
        sizes = [loan.size for loan in self.loans.values()]
        most = reduce(partial(self.builder.binary, "add"), sizes)
        for name in self.plan.checks_before[header]:
            for access, address, size, verb in self._access(name):
                bounds = self.bounds(nest.source(address))
                outside = self._outside(*nest.stretch(name, address, size, most), bounds)
                failed = self.builder.select(nest.runs(name), outside, integer(0, I1))
                self._fail_if(failed, access, verb, bounds)

    def _check(self, name: str, at: Instruction) -> None:
        builder, plan = self.builder, self.plan
        for _, address, size, verb in () if name in plan.hoisted_check else self._access(name):
            bounds = self.bounds(address)
            self._fail_if(self._outside(address, size, bounds), at, verb, bounds)
        for index, use, unit, *formulas in plan.checked_block[name]:
            address, size = at.operands[index], block_bytes(builder, at.operands, unit, formulas)
            self._require_block(at, _VERBS[use], address, size, self.bounds(address))
        for index, rank, loan in plan.checked_descriptor[name]:
            first, start, size = described(builder, at.operands[index], rank)
            self._require_block(at, "reaches outside", start, size, self._search(first, [loan]))
        for address, words in zip(at.operands, at.attributes, strict=False):
            copied = by_value(words)
            if copied and self.names.value(address) in plan.may_be_lent:
                size = integer(builder.layout.size(copied))
                self._require_block(at, _VERBS["read"], address, size, self.bounds(address))
        for index in plan.checked_handover[name]:
            bounds = self.bounds(address := at.operands[index])
            offset = distance(builder, address, bounds.start)
            is_ahead = builder.compare("sgt", offset, 0)
            failed = builder.select(is_ahead, builder.compare("ugt", offset, bounds.size), is_ahead)
            self._fail_if(failed, at, "points past the end of", bounds)

    def _with_bounds(self, name: str, call: Instruction) -> Instruction:
        callees, loans = self.plan.checked_call[name], [*self.loans.values()]
        headers = self.lending.functions
        if not (callees := [x for x in callees if headers[x].signature == call.signature]):
            return call
        if call.callee_name:
            own = [self.bounds(call.operands[index]) for index in self.lending.bounded(callees[0])]
            return self.lending.redirected(call, callees[0], [*loans, *own])
        assert call.callee is not None
        given = chain(*loans, *map(self.bounds, call.operands))
        return Instruction(
            call.opcode,
            call.type,
            (call.callee, *call.operands, *given),
            call.name,
            labels=call.labels,
            callee=Global(PTR, self.lending.define_dispatch(call, callees, len(loans))),
            metadata=tuple(each for each in call.metadata if each[0] in ("dbg", PLACE)),
        )

    def write(self) -> Function:
        builder = self.builder
        for block, builder.block in zip(self.origin.blocks, self.function.blocks, strict=True):
            for name, instruction in self.names.instructions(block):
                self._check(name, instruction)
                is_last = instruction is block.terminator
                for header in self.counting.loops_entered(block) if is_last else ():
                    if header in self.plan.checks_before:
                        self._check_nest(header)
                if instruction.callee_name == LEND:
                    address = instruction.operands[0]
                    instruction = Instruction("bitcast", PTR, (address,), instruction.name)
                builder.add(self._with_bounds(name, instruction))
        for block, phi in self.merges:  # which grows meanwhile
            incoming: dict[str, Bounds] = {}
            for value, label in dict.fromkeys(zip(phi.operands, phi.labels, strict=True)):
                with builder.before_end_of(self._block(label)):
                    incoming[label] = self.bounds(value)
            for part, register in enumerate(self.known[phi.value]):
                assert isinstance(register, Local)
                operands = tuple(incoming[label][part] for label in phi.labels)
                merged = Instruction("phi", register.type, operands, register.name)
                block.instructions.insert(0, replace(merged, labels=phi.labels))
        return self.function
