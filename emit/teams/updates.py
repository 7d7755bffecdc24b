"""Adds adjoints to shadows that the members of a team share. claims.c keeps them apart."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce

from gradalog.emit.loops import Nest, access_size, distance
from gradalog.emit.plan import Plan
from gradalog.emit.reverse.frames import Frames, PrimalLookup
from gradalog.emit.shadows.memory import ATOMIC, UNSHARED, Pointers, Sharing
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, PTR, VOID, Array, Float, Struct, Type, scalar_of
from gradalog.ir.values import NULL, Value, integer

_CLAIM = Struct((I64,) * 6)
_SHIFT_AT = 32
_STREAMS, _REUSES, _STORES = range(3)
_ALL_ITERATIONS = integer(-1)


def _ranges(plan: Plan, header: str) -> dict[tuple[str, str], list[str]]:
    """The accesses of each, by its base and its kind."""
    found = defaultdict(list)
    for base, kind, access in plan.claimed_range[header]:
        found[base, kind].append(access)
    return found


def measure_ranges(primal: Pointers, frames: Frames, header: str) -> None:
    """To be called in the loop's preheader, in the forward sweep."""
    builder, counting = primal.builder, primal.counting
    nest = Nest(builder, counting, header)

    def ends(name: str) -> tuple[Value, Value]:
        access, block = counting.instructions[name], primal.plan.located[name].block
        address, inside = access.operands[-1], primal.plan.block_in_loop
        loops = [each for each in primal.plan.loop if {(block, each), (each, header)} <= inside]
        start, size = nest.covered(loops, address, access_size(builder, access), _ALL_ITERATIONS)
        base = nest.source(address)
        first = builder.reinterpret(primal.address(base), I64)
        first = builder.binary("add", first, distance(builder, start, base))
        return first, builder.binary("add", first, size)

    for number, accesses in enumerate(_ranges(primal.plan, header).values()):
        starts, stops = zip(*map(ends, accesses), strict=True)
        low = reduce(partial(builder.call, "llvm.umin.i64", I64), starts)
        high = reduce(partial(builder.call, "llvm.umax.i64", I64), stops)
        frames.save("claim", header, builder.pack([low, high]), number)


class Updates:
    """Of one function's reverse sweep."""

    def __init__(self, lookup: PrimalLookup) -> None:
        self.lookup, self.builder, self.plan = lookup, lookup.builder, lookup.plan
        self._shifts = {
            access: (header, base, kind)
            for header in self.plan.claims
            for base, kind, access in self.plan.claimed_range[header]
        }
        self._pages: Value = NULL
        if not self.plan.paged_update.keys().isdisjoint(lookup.counting.instructions):
            self._pages = self._call("pages", PTR)

    def _call(self, action: str, result: Type, *given: Value) -> Value:
        current = self.lookup.context.statics.member(self.builder)
        return self.builder.call(f"gradalog.claims.{action}", result, current, *given)

    def claim(self, header: str) -> None:
        """Before the loop's reverse."""
        if header not in self.plan.claims:
            return
        builder, ranges = self.builder, _ranges(self.plan, header)
        claims = builder.slot("claims", header, Array(len(ranges), _CLAIM))
        for number, (base, kind) in enumerate(ranges):
            use = _REUSES if (header, base) in self.plan.reused_range else _STREAMS
            rest = (_STORES, 0) if kind == "store" else (use, builder.layout.size(Float(kind)))
            ends = builder.unpack(self.lookup.frames.fetch("claim", header, number))
            builder.store(
                builder.pack([*ends, *map(integer, rest)]), builder.offset(claims, number, _CLAIM)
            )
        has_pages = integer(int(header in self.plan.paged_update.values()), I1)
        self._call("make", VOID, claims, integer(len(ranges)), has_pages)
        for number, key in enumerate(ranges):
            shift = builder.load(
                I64, builder.offset(builder.offset(claims, number, _CLAIM), _SHIFT_AT)
            )
            builder.store(shift, builder.slot("shift", (header, *key), I64))

    def settle(self, header: str) -> None:
        """After it."""
        if header in self.plan.claims:
            self._call("settle", VOID)

    def _shifted(self, name: str, place: Value, _: Type) -> Value:
        builder, origins = self.builder, self.lookup.origins
        moved = builder.offset(
            place, builder.load(I64, builder.slot("shift", self._shifts[name], I64))
        )
        if place in origins:  # Lanes go by it.
            origins[moved] = origins[place]
        return moved

    def _paged(self, place: Value, type_: Type) -> Value:
        size = integer(self.builder.layout.size(scalar_of(type_)))
        return self.builder.call("gradalog.claims.place", PTR, self._pages, place, size)

    def _hold(self, access: Instruction) -> None:
        lookup, address = self.lookup, access.operands[0] if access.opcode == "load" else None
        if address and lookup.width.count == 1 and not lookup.behind(address).sparse:
            self._call("hold", VOID, lookup.address(address), access_size(self.builder, access))
        else:
            self._call("hold", VOID, NULL, integer(0))

    @contextmanager
    def around(self, name: str, access: Instruction) -> Iterator[None]:
        """To stand around the reverse of an instruction."""
        way = self.plan.adjoint_update.get(name, "plain")
        if way == "locked":
            self._hold(access)
        elif way == "atomic":
            self.lookup.sharing = ATOMIC
        elif way != "plain":
            is_paged = name in self.plan.paged_update
            self.lookup.sharing = Sharing(self._paged if is_paged else partial(self._shifted, name))
        yield
        self.lookup.sharing = UNSHARED
        if way == "locked":
            self._call("let_go", VOID)
