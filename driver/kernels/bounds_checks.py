"""Writes the checks that rules/bounds asks for, and hands each address's bounds along with it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from gradalog.driver.kernels.bounds_ranges import Nest, block_bytes, described, distance
from gradalog.emit.counting import Counting
from gradalog.emit.decisions import Decisions
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter, attribute_argument
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.names import Names
from gradalog.ir.parser import parse_type
from gradalog.ir.types import I1, I64, PTR, VOID, Type
from gradalog.ir.values import NULL, Global, Local, Value, affixed, integer, integer_of, spell

_LEND, _OVERRUN = "gradalog.lend", "gradalog_overrun"
_BELIED = re.compile(r"memory\(.*|willreturn|speculatable|nosync|nofree")
"""What LLVM may have found to hold of a function before it had checks."""
_VERBS = {"read": "reads outside", "write": "writes outside"}


@dataclass(frozen=True)
class Loan:
    """An array or a struct that the user's function is given."""

    name: str
    unit: int
    """The bytes of one element."""
    noun: str = "element"


def lend(builder: Builder, address: Value, size: Value, number: int, is_own: bool) -> Value:
    """The same address, known as that of loan `number`. If it `is_own`, no other leads there."""
    traits = "nounwind willreturn noduplicate nomerge memory(inaccessiblemem: readwrite)"
    builder.declare(_LEND, PTR, [PTR, I64, I64], traits)
    operands, flags = (address, size, integer(number)), ("noalias",) * is_own
    return builder.add(Instruction("call", PTR, operands, flags=flags, callee=Global(PTR, _LEND)))


class Bounds(NamedTuple):
    start: Value
    size: Value
    loan: Value


_UNBOUNDED = Bounds(NULL, integer(-1), integer(0))
_TYPES = tuple(each.type for each in _UNBOUNDED)


class Checks:
    """Of a whole module. A function with checks is given the bounds of all loans, and then those
    of each parameter that may point into one."""

    def __init__(self, module: Module, decisions: Decisions, root: str, loans: list[Loan]) -> None:
        self.module, self.decisions, self.root, self.loans = module, decisions, root, loans
        function = module.function(root)
        self.lendings = {
            Names(function).value(each.value): each
            for each in function.instructions()
            if each.callee_name == _LEND
        }
        takers = decisions.column("takes_bounds")
        self.functions = {name: module.function(spell(name)) for name in takers}
        self.failure = self._define_failure()

    def named(self, relation: str) -> set[str]:
        """The loans of which it holds."""
        numbers = (self.lendings[name].operands[2] for name in self.decisions.column(relation))
        return {self.loans[integer_of(number) or 0].name for number in numbers}

    def bounded(self, function: str) -> list[int]:
        header = self.functions[function]
        return [
            index
            for index, each in enumerate(header.parameters)
            if each.type == PTR
            and attribute_argument(each.attributes, "byval") is None
            and self.decisions.holds("may_be_lent", Names(header).value(each.value))
        ]

    def _define_failure(self) -> str:
        """`(failed, what the function does, the loan's bytes, its number)`"""
        report, name = map(self.module.fresh_name, ("gradalog.overrun", "gradalog.overrun_if"))
        builder, (text, size, number) = Builder.define(
            self.module, report, VOID, [PTR, I64, I64], "noinline noreturn nounwind cold"
        )
        builder.declare(_OVERRUN, VOID, [PTR, PTR, I64], "noreturn nounwind cold")
        for index, loan in enumerate(self.loans):
            with builder.when(builder.compare("eq", number, index)):
                about = builder.string(
                    f"`{loan.name}`, which has {{}} {loan.noun}(s); "
                    "pass enough of them, or correct the count or the index"
                )
                builder.call(_OVERRUN, VOID, text, about, builder.binary("udiv", size, loan.unit))
        builder.emit("unreachable", VOID)
        builder, (failed, *details) = Builder.define(
            self.module, name, VOID, [I1, PTR, I64, I64], "alwaysinline nounwind"
        )
        with builder.when(failed):
            builder.call(report, VOID, *details)
        builder.ret()
        return name

    def without_promises(self, suffix: str) -> str:
        kept = [word for word in self.module.attributes(suffix) if not _BELIED.fullmatch(word)]
        return re.sub(r"(?<!\S)#\d+", self.module.attribute_group(kept), suffix)

    def define_dispatch(self, call: Instruction, callees: Sequence[str], more: int) -> str:
        """A function that takes the pointer, the call's arguments, `more` bounds for the loans,
        and bounds for each argument."""
        name, count = self.module.fresh_name("gradalog.dispatch"), len(call.operands)
        kinds: list[Type] = [PTR, *(x.type for x in call.operands), *_TYPES * (more + count)]
        builder, (pointer, *values) = Builder.define(
            self.module, name, call.type, kinds, "alwaysinline"
        )
        plain = replace(
            call, opcode="call", name="", labels=(), metadata=(), operands=tuple(values[:count])
        )
        rest = [Bounds(*values[at : at + 3]) for at in range(count, len(values), 3)]
        for callee in callees:
            found, other = builder.new_block("found"), builder.new_block("other")
            is_it = builder.compare("eq", pointer, Global(PTR, spell(callee)))
            builder.branch(is_it, found.name, other.name)
            builder.block = found
            given = [*rest[:more], *(rest[more + index] for index in self.bounded(callee))]
            builder.ret(builder.add(self.redirected(plain, callee, given)))
            builder.block = other
        builder.ret(builder.add(replace(plain, callee=pointer)))
        return name

    def redirected(self, call: Instruction, callee: str, given: Sequence[Bounds]) -> Instruction:
        return replace(
            call,
            callee=Global(PTR, affixed(spell(callee), ".checked")),
            operands=(*call.operands, *chain(*given)),
            attributes=call.attributes and (*call.attributes, *[()] * (3 * len(given))),
            element=None,
            flags=tuple(flag for flag in call.flags if flag not in ("tail", "musttail")),
            suffix=self.without_promises(call.suffix),
        )

    def write(self, name: str) -> str:
        """The root's copy gets this name. The functions that are copied lose their bodies."""
        copies = [_Copy(self, function).write() for function in self.functions.values()]
        for function in copies:
            self.module.declare(function.name)
            is_root = function.name == self.root
            self.module.add(
                replace(
                    function,
                    name=name if is_root else affixed(function.name, ".checked"),
                    prefix=("internal",) * (not is_root) + without_linkage(function.prefix),
                    suffix=self.without_promises(function.suffix),
                )
            )
        return name


class _Copy:
    """Of one function."""

    def __init__(self, checks: Checks, origin: Function) -> None:
        self.checks, self.decisions, self.origin = checks, checks.decisions, origin
        self.counting, self.names = Counting(self.decisions, origin), Names(origin)
        blocks = [Block(block.name) for block in origin.blocks]
        self.function = replace(origin, parameters=list(origin.parameters), blocks=blocks)
        self.builder = Builder(checks.module, self.function, origin)
        self.known: dict[Value, Bounds] = {}
        self.merges: list[tuple[Block, Instruction]] = []
        self.texts: dict[str, Value] = {}
        lendings = checks.lendings.values()
        if origin.name == checks.root:
            self.known = {each.value: Bounds(*each.operands) for each in lendings}
            self.loans = dict(zip(checks.lendings, self.known.values(), strict=True))
            return
        self.loans = {name: self._parameters() for name in checks.lendings}
        for index in checks.bounded(self.names.function):
            self.known[origin.parameters[index].value] = self._parameters()

    def _registers(self) -> list[Local]:
        return [Local(type_, self.builder.fresh("bound")) for type_ in _TYPES]

    def _parameters(self) -> Bounds:
        values = self._registers()
        self.function.parameters += [Parameter(each.type, each.name) for each in values]
        return Bounds(*values)

    def _chosen(self, condition: Value, first: Bounds, second: Bounds) -> Bounds:
        pairs = zip(first, second, strict=True)
        return Bounds(*(self.builder.select(condition, *pair) for pair in pairs))

    def _search(self, address: Value, loans: Sequence[str]) -> Bounds:
        """Arrays that overlap or touch at the address count as one."""
        builder, found = self.builder, _UNBOUNDED
        for number, loan in enumerate(map(self.loans.__getitem__, loans)):
            before = distance(builder, address, loan.start)
            is_inside = builder.compare("ule", before, loan.size)
            if number:
                earlier = distance(builder, address, found.start)
                later = builder.binary("sub", found.size, earlier)
                after = builder.binary("sub", loan.size, before)
                start = builder.select(
                    builder.compare("ugt", earlier, before), found.start, loan.start
                )
                after = builder.select(builder.compare("ugt", later, after), later, after)
                size = builder.binary("add", distance(builder, address, start), after)
                is_first = builder.compare("eq", found.size, -1)
                loan = self._chosen(is_first, loan, Bounds(start, size, loan.loan))
            found = self._chosen(is_inside, loan, found)
        return found

    def bounds(self, address: Value) -> Bounds:
        name = self.names.value(address)
        loans = self.decisions.column("may_be_lent", name)
        if address in self.known or not loans or address.type not in (PTR, I64):
            return self.known.get(address, _UNBOUNDED)
        if (source := self.counting.instructions.get(name)) is None:
            return self._search(address, loans)
        for (index,) in self.decisions.rows("keeps_bounds", name):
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
        place = self.decisions.one("located", name)
        self.merges.append((self._block(self.counting.blocks[place].name), source))
        return self.known[address]

    def _block(self, name: str) -> Block:
        return next(block for block in self.function.blocks if block.name == name)

    def _fail_if(self, failed: Value, at: Instruction, verb: str, bounds: Bounds) -> None:
        where = tuple(each for each in at.metadata if each[0] in ("dbg", PLACE))
        place = self.checks.module.metadata.place(where[0][1]) if where else None
        text = f"{place}: `{place.function}` {verb} " if place else f"the function {verb} "
        if text not in self.texts:
            self.texts[text] = self.builder.string(text)
        operands = failed, self.texts[text], bounds.size, bounds.loan
        callee = Global(PTR, self.checks.failure)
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
        for index, use in self.decisions.rows("checked_scalar", name):
            moved = access.type if access.opcode == "load" else access.operands[1 - index].type
            size = integer(self.builder.layout.stored_size(moved))
            yield access, access.operands[index], size, _VERBS[use]

    def _check_nest(self, header: str, accesses: Sequence[str]) -> None:
        nest = Nest(self.builder, self.counting, header)
        for name in accesses:
            for access, address, size, verb in self._access(name):
                bounds = self.bounds(nest.source(address))
                outside = self._outside(*nest.stretch(name, address, size, bounds.size), bounds)
                failed = self.builder.select(nest.runs(name), outside, integer(0, I1))
                self._fail_if(failed, access, verb, bounds)

    def _check(self, name: str, at: Instruction) -> None:
        builder, rows = self.builder, self.decisions.rows
        for _, address, size, verb in () if rows("hoisted_check", name) else self._access(name):
            bounds = self.bounds(address)
            self._fail_if(self._outside(address, size, bounds), at, verb, bounds)
        for index, use, unit, *formulas in rows("checked_block", name):
            address, size = at.operands[index], block_bytes(builder, at.operands, unit, formulas)
            self._require_block(at, _VERBS[use], address, size, self.bounds(address))
        for index, rank, loan in rows("checked_descriptor", name):
            first, start, size = described(builder, at.operands[index], rank)
            self._require_block(at, "reaches outside", start, size, self._search(first, [loan]))
        for address, words in zip(at.operands, at.attributes, strict=False):
            copied = attribute_argument(words, "byval")
            if copied and rows("may_be_lent", self.names.value(address)):
                size = integer(builder.layout.size(parse_type(copied)))
                self._require_block(at, _VERBS["read"], address, size, self.bounds(address))
        for (index,) in rows("checked_handover", name):
            bounds = self.bounds(address := at.operands[index])
            offset = distance(builder, address, bounds.start)
            is_ahead = builder.compare("sgt", offset, 0)
            failed = builder.select(is_ahead, builder.compare("ugt", offset, bounds.size), is_ahead)
            self._fail_if(failed, at, "points past the end of", bounds)

    def _with_bounds(self, name: str, call: Instruction) -> Instruction:
        callees, loans = self.decisions.column("checked_call", name), [*self.loans.values()]
        headers = self.checks.functions
        if not (callees := [x for x in callees if headers[x].signature == call.signature]):
            return call
        if call.callee_name:
            own = [self.bounds(call.operands[index]) for index in self.checks.bounded(callees[0])]
            return self.checks.redirected(call, callees[0], [*loans, *own])
        assert call.callee is not None
        given = chain(*loans, *map(self.bounds, call.operands))
        return Instruction(
            call.opcode,
            call.type,
            (call.callee, *call.operands, *given),
            call.name,
            labels=call.labels,
            callee=Global(PTR, self.checks.define_dispatch(call, callees, len(loans))),
            metadata=tuple(each for each in call.metadata if each[0] in ("dbg", PLACE)),
        )

    def write(self) -> Function:
        builder, hoisted = self.builder, self.decisions.rows("hoisted_check")
        for block, builder.block in zip(self.origin.blocks, self.function.blocks, strict=True):
            for name, instruction in self.names.instructions(block):
                self._check(name, instruction)
                is_last = instruction is block.terminator
                for header in self.counting.loops_entered(block) if is_last else ():
                    self._check_nest(header, [x for x, nest in hoisted if nest == header])
                if instruction.callee_name == _LEND:
                    instruction = Instruction(
                        "bitcast", PTR, instruction.operands[:1], instruction.name
                    )
                builder.add(self._with_bounds(name, instruction))
        for block, phi in self.merges:  # which grows meanwhile
            incoming: dict[str, Bounds] = {}
            for value, label in dict.fromkeys(zip(phi.operands, phi.labels, strict=True)):
                with builder.before_end_of(self._block(label)):
                    incoming[label] = self.bounds(value)
            for part, register in enumerate(self.known[phi.value]):
                assert isinstance(register, Local)
                operands = tuple(incoming[label][part] for label in phi.labels)
                merged = Instruction(
                    "phi", register.type, operands, register.name, labels=phi.labels
                )
                block.instructions.insert(0, merged)
        return self.function
