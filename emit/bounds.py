"""Checks that keep a kernel inside the arrays that it is lent. Each address takes its bounds along,
through registers and calls."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import chain
from typing import NamedTuple

from gradalog.emit.extents import Extents
from gradalog.emit.loops import Counting, Nest, Span, distance
from gradalog.emit.plan import BoundsPlan
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module, without_linkage
from gradalog.ir.names import Names
from gradalog.ir.parser import by_value
from gradalog.ir.types import I1, I64, PTR, VOID
from gradalog.ir.values import NULL, Global, Local, Value, affixed, integer, integer_of, spell

_LEND, _OVERRUN = "gradalog.lend", "gradalog_overrun"
_BELIED = ("memory(", "willreturn", "speculatable", "nosync", "nofree")
"""What LLVM may have found to hold of a function before it had checks."""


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
    operands, flags = (address, size, integer(number)), ("noalias",) * is_own
    return builder.call(_LEND, PTR, *operands, traits=traits, flags=flags)


class Bounds(NamedTuple):
    start: Value
    size: Value
    loan: Value


_UNBOUNDED = Bounds(NULL, integer(-1), integer(0))


class Lending:
    """Of a whole module. A function with checks is given the bounds of all loans, and then those
    of each parameter that may point into one."""

    def __init__(self, module: Module, plan: BoundsPlan, root: str, loans: list[Loan]) -> None:
        self.module, self.plan, self.root, self.loans = module, plan, root, loans
        function = module.function(root)
        self.calls = {
            Names(function).value(each.value): each
            for each in function.instructions()
            if each.callee_name == _LEND
        }
        self.functions = {name: module.function(spell(name)) for name in plan.takes_bounds}
        self.failure = self._define_failure()

    def named(self, calls: Iterable[str]) -> set[str]:
        """The loans that these calls make."""
        numbers = (self.calls[name].operands[2] for name in calls)
        return {self.loans[integer_of(number) or 0].name for number in numbers}

    def bounded(self, function: Function) -> dict[int, str]:
        """The index and the name of each parameter that comes with bounds."""
        names = Names(function)
        return {
            index: name
            for index, each in enumerate(function.parameters)
            if (name := names.value(each.value)) in self.plan.may_be_lent
            if each.type == PTR and by_value(each.attributes) is None
        }

    def _define_failure(self) -> str:
        """`(failed, what the function does, the loan's bytes, its number)`"""
        report, name = map(self.module.fresh_name, ("gradalog.overrun", "gradalog.overrun_if"))
        define, rare = partial(Builder.define, self.module), "noreturn nounwind cold"
        builder, (text, size, number) = define(report, VOID, [PTR, I64, I64], f"noinline {rare}")
        builder.declare(_OVERRUN, VOID, [PTR, PTR, I64], rare)
        for index, loan in enumerate(self.loans):
            with builder.when(builder.compare("eq", number, index)):
                about = builder.string(
                    f"`{loan.name}`, which has {{}} {loan.noun}(s); "
                    "pass enough of them, or correct the count or the index"
                )
                builder.call(_OVERRUN, VOID, text, about, builder.binary("udiv", size, loan.unit))
        builder.emit("unreachable", VOID)
        builder, (failed, *more) = define(name, VOID, [I1, PTR, I64, I64], "alwaysinline nounwind")
        with builder.when(failed):
            builder.call(report, VOID, *more)
        builder.ret()
        return name

    def dispatched(self, call: Instruction, direct: dict[str, Instruction]) -> Instruction:
        """Goes through a function that makes the `direct` call of the pointer's target, if any."""
        assert call.callee is not None
        used = (value for each in direct.values() for value in each.operands)
        name = self.module.fresh_name("gradalog.dispatch")
        operands = tuple(dict.fromkeys([call.callee, *used]))
        types = [each.type for each in operands]
        builder, given = Builder.define(self.module, name, call.type, types, "alwaysinline")
        own = dict(zip(operands, given, strict=True))

        def finish(chosen: Instruction) -> None:
            inner = chosen.mapped(lambda value: own.get(value, value))
            builder.ret(builder.add(replace(inner, opcode="call", name="", labels=(), metadata=())))

        for callee, chosen in direct.items():
            with builder.when(builder.compare("eq", given[0], Global(PTR, callee))):
                finish(chosen)
        finish(call)
        outer = Instruction(call.opcode, call.type, operands, call.name, labels=call.labels)
        return replace(outer, callee=Global(PTR, name))

    def redirected(self, call: Instruction, to: Function, given: Sequence[Bounds]) -> Instruction:
        return replace(
            call,
            callee=Global(PTR, affixed(to.name, ".checked")),
            operands=(*call.operands, *chain(*given)),
            attributes=call.attributes and (*call.attributes, *[()] * (3 * len(given))),
            element=None,
            flags=tuple(flag for flag in call.flags if flag not in ("tail", "musttail")),
            suffix=self.module.changed_suffix(call.suffix, drop=_BELIED),
        )

    def install(self, copies: Sequence[Function], name: str) -> None:
        """The root's copy gets this name. The functions that were copied lose their bodies."""
        for function in copies:
            self.module.declare(function.name)
            is_root = function.name == self.root
            own = name if is_root else affixed(function.name, ".checked")
            prefix = ("internal",) * (not is_root) + without_linkage(function.prefix)
            suffix = self.module.changed_suffix(function.suffix, drop=_BELIED)
            self.module.add(replace(function, name=own, prefix=prefix, suffix=suffix))


def _place(at: Instruction) -> Attachments:
    return tuple(each for each in at.metadata if each[0] in ("dbg", PLACE))


def _described(builder: Builder, descriptor: Value, rank: int) -> tuple[Value, Value, Value]:
    """The first element of a descriptor of Fortran's, and the start and the bytes of them all."""

    def word(index: int) -> Value:
        return builder.load(I64, builder.offset(descriptor, index, I64))

    first, span = builder.load(PTR, descriptor), Span(builder)
    is_empty = builder.compare("eq", builder.reinterpret(first, I64), 0)
    for axis in range(rank):
        length, stride = word(4 + 3 * axis), word(5 + 3 * axis)
        span.add(builder.binary("mul", builder.binary("sub", length, 1), stride))
        is_empty = builder.select(is_empty, is_empty, builder.compare("slt", length, 1))
    start, size = span.around(first, word(1))
    return first, builder.select(is_empty, first, start), builder.select(is_empty, integer(0), size)


class CheckedCopy:
    """Of one function."""

    def __init__(self, lending: Lending, origin: Function) -> None:
        self.lending, self.plan, self.origin = lending, lending.plan, origin
        self.counting, self.names = Counting(self.plan, origin), Names(origin)
        self.blocks = {block.name: Block(block.name) for block in origin.blocks}
        blocks = list(self.blocks.values())
        self.function = replace(origin, parameters=list(origin.parameters), blocks=blocks)
        self.builder = Builder(lending.module, self.function, origin)
        self.merges: list[str] = []
        self.text = cache(self.builder.string)
        if origin.name == lending.root:
            self.loans = {name: Bounds(*call.operands) for name, call in lending.calls.items()}
            self.known = dict(self.loans)
        else:
            self.loans = {name: self._parameters() for name in lending.calls}
            self.known = {name: self._parameters() for name in lending.bounded(origin).values()}

    def _parameters(self) -> Bounds:
        return Bounds(*(self.builder.new_parameter(each.type, "bound") for each in _UNBOUNDED))

    def _chosen(self, condition: Value, first: Bounds, second: Bounds) -> Bounds:
        pairs = zip(first, second, strict=True)
        return Bounds(*(self.builder.select(condition, *pair) for pair in pairs))

    def _search(self, address: Value, loans: Sequence[str]) -> Bounds:
        """Arrays that overlap or touch at the address count as one."""
        builder, found = self.builder, _UNBOUNDED
        for loan in map(self.loans.__getitem__, loans):
            is_inside = builder.compare("ule", distance(builder, address, loan.start), loan.size)
            if found is not _UNBOUNDED:
                starts = found.start, loan.start
                ends = [builder.offset(each.start, each.size) for each in (found, loan)]
                start = builder.select(builder.compare("ult", *starts), *starts)
                end = builder.select(builder.compare("ugt", *ends), *ends)
                is_first = builder.compare("eq", found.size, _UNBOUNDED.size)
                joined = Bounds(start, distance(builder, end, start), loan.loan)
                loan = self._chosen(is_first, loan, joined)
            found = self._chosen(is_inside, loan, found)
        return found

    def bounds(self, address: Value) -> Bounds:
        name = self.names.value(address)
        loans, source = self.plan.may_be_lent[name], self.counting.instructions.get(name)
        if name in self.known or not loans or address.type not in (PTR, I64):
            return self.known.get(name, _UNBOUNDED)
        if source and name in self.plan.keeps_bounds:
            return self.bounds(source.operands[self.plan.keeps_bounds[name]])
        if not (source and source.opcode in ("select", "phi") and address.type == PTR):
            return self._search(address, loans)
        if source.opcode == "select":
            return self._chosen(source.operands[0], *map(self.bounds, source.operands[1:]))
        # What an invoke gives exists only beyond the edge, where its bounds would be needed.
        ends = (self.counting.labelled[label].terminator.value for label in source.labels)
        if set(ends) & set(source.operands):
            return self._search(address, loans)
        phis = (Local(each.type, self.builder.fresh("bound")) for each in _UNBOUNDED)
        self.known[name] = Bounds(*phis)
        self.merges.append(name)
        return self.known[name]

    def _fail_if(self, failed: Value, at: Instruction, verb: str, bounds: Bounds) -> None:
        where = _place(at)
        place = self.lending.module.metadata.place(where[0][1]) if where else None
        text = f"{place}: `{place.function}` {verb} " if place else f"the function {verb} "
        operands = failed, self.text(text), bounds.size, bounds.loan
        callee = Global(PTR, self.lending.failure)
        self.builder.add(Instruction("call", VOID, operands, callee=callee, metadata=where))

    def _require(self, at: Instruction, verb: str, start: Value, size: Value, held: Bounds) -> None:
        """That the bytes, if there are any, lie within these bounds. In a loop, all but one
        comparison is invariant."""
        builder = self.builder
        room = builder.binary("add", builder.binary("sub", held.size, size), 1)
        room = builder.select(builder.compare("ult", held.size, size), integer(0), room)
        is_outside = builder.compare("uge", distance(builder, start, held.start), room)
        is_used = builder.compare("ne", size, 0)
        self._fail_if(builder.select(is_used, is_outside, is_used), at, f"{verb} outside", held)

    def _uses(self, name: str, at: Instruction) -> Iterator[tuple[str, Value, Value]]:
        """Each "read" or "write" of the instruction's, with its address and its bytes."""
        builder, plan = self.builder, self.plan
        for index, use in plan.checked_scalar[name]:
            moved = at.type if at.opcode == "load" else at.operands[1 - index].type
            yield use, at.operands[index], integer(builder.layout.stored_size(moved))
        for index, use in plan.checked_block[name]:
            yield use, at.operands[index], Extents(builder, plan, at)[index].span(builder)
        for address, words in zip(at.operands, at.attributes, strict=False):
            if (copied := by_value(words)) and self.names.value(address) in plan.may_be_lent:
                yield "read", address, integer(builder.layout.size(copied))

    def _check_nest(self, header: str) -> None:
        builder, nest = self.builder, Nest(self.builder, self.counting, header)
        most = reduce(partial(builder.binary, "add"), (loan.size for loan in self.loans.values()))
        for name in self.plan.checks_before[header]:
            access = self.counting.instructions[name]
            for use, address, size in self._uses(name, access):
                start, size = nest.covered(self.plan.hoisted_over[name], address, size, most)
                size = builder.select(nest.runs(name), size, integer(0))
                self._require(access, f"{use}s", start, size, self.bounds(nest.source(address)))

    def _check(self, name: str, at: Instruction) -> None:
        builder, plan = self.builder, self.plan
        for use, address, size in () if name in plan.hoisted_check else self._uses(name, at):
            self._require(at, f"{use}s", address, size, self.bounds(address))
        for index, rank, loan in plan.checked_descriptor[name]:
            first, start, size = _described(builder, at.operands[index], rank)
            self._require(at, "reaches", start, size, self._search(first, [loan]))
        for index in plan.checked_handover[name]:
            bounds = self.bounds(address := at.operands[index])
            offset = distance(builder, address, bounds.start)
            is_ahead = builder.compare("sgt", offset, 0)
            failed = builder.select(is_ahead, builder.compare("ugt", offset, bounds.size), is_ahead)
            self._fail_if(failed, at, "points past the end of", bounds)

    def _with_bounds(self, name: str, call: Instruction) -> Instruction:
        lending, direct = self.lending, {}
        for callee in map(lending.functions.__getitem__, self.plan.checked_call[name]):
            if callee.signature == call.signature:
                own = (self.bounds(call.operands[index]) for index in lending.bounded(callee))
                direct[callee.name] = lending.redirected(call, callee, [*self.loans.values(), *own])
        if direct and not call.callee_name:
            return replace(lending.dispatched(call, direct), metadata=_place(call))
        return next(iter(direct.values()), call)

    def _merge(self, name: str) -> None:
        """Puts the phis of its bounds beside the phi of an address."""
        phi, incoming = self.counting.instructions[name], {}
        for label in dict.fromkeys(phi.labels):
            with self.builder.before_end_of(self.blocks[label]):
                incoming[label] = self.bounds(phi.incoming(label))
        block = self.blocks[self.counting.blocks[self.plan.located[name].block].name]
        for part, own in enumerate(self.known[name]):
            assert isinstance(own, Local)
            operands = tuple(incoming[label][part] for label in phi.labels)
            merged = Instruction("phi", own.type, operands, own.name, labels=phi.labels)
            block.instructions.insert(0, merged)

    def write(self) -> Function:
        for block in self.origin.blocks:
            self.builder.block = self.blocks[block.name]
            for name, each in self.names.instructions(block):
                self._check(name, each)
                if each is block.terminator:
                    for header in self.counting.loops_entered(block):
                        self._check_nest(header)
                if each.callee_name == _LEND:
                    each = Instruction("bitcast", PTR, each.operands[:1], each.name)
                self.builder.add(self._with_bounds(name, each))
        for name in self.merges:  # which grows meanwhile
            self._merge(name)
        return self.function
