"""Claims ranges of shadows around the reverse of a loop. The forward sweep works them out."""

from collections import defaultdict
from functools import partial, reduce

from gradalog.emit.loops import Nest, access_size, distance
from gradalog.emit.plan import Plan
from gradalog.emit.reverse.frames import Frames, PrimalLookup
from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, VOID, Array, Float, Struct, Type
from gradalog.ir.values import Value, integer

_CLAIM = Struct((I64,) * 6)
_SHIFT_AT = 32
_STREAMS, _BORDERS, _REUSES, _STORES = range(4)
"""As in claims.c."""
_ALL_ITERATIONS = integer(-1)


def _ranges(plan: Plan, header: str) -> dict[tuple[str, str], list[str]]:
    """The accesses of each, by its base and its kind."""
    found = defaultdict(list)
    for base, kind, access in plan.claimed_range[header]:
        found[base, kind].append(access)
    return found


def _middle(builder: Builder, last: Value) -> Value:
    """The first iteration of the later half."""
    return builder.binary("lshr", builder.binary("add", last, 1), 1)


def _hull(builder: Builder, starts: list[Value], ends: list[Value]) -> Value:
    low = reduce(partial(builder.call, "llvm.umin.i64", I64), starts)
    return builder.pack([low, reduce(partial(builder.call, "llvm.umax.i64", I64), ends)])


def measure_ranges(primal: Pointers, frames: Frames, header: str) -> None:
    """To be called in the loop's preheader."""
    builder, counting, plan = primal.builder, primal.counting, primal.plan
    if not (ranges := _ranges(plan, header)):
        return
    nest, last = Nest(builder, counting, header), counting.last_iteration(builder, header)
    parts: list[tuple[Value, Value]] = [(integer(0), last)]
    if header in plan.claims_by_halves:
        parts = [(middle := _middle(builder, last), last), (integer(0), middle)]

    def covered(name: str, iteration: Value) -> tuple[Value, Value]:
        """The shadow's bytes in one iteration of this loop, and in all of those inside it."""
        access, block = counting.instructions[name], plan.located[name].block
        address, size = access.operands[-1], access_size(builder, access)
        around = (
            each for each in plan.loop if {(block, each), (each, header)} <= plan.block_in_loop
        )
        start, size = nest.covered(
            [x for x in around if x != header], address, size, _ALL_ITERATIONS
        )
        base, moved = nest.source(address), nest.at(address, header, iteration)
        first = builder.reinterpret(primal.address(base), I64)
        for step in distance(builder, start, base), distance(builder, moved, nest.at(address)):
            first = builder.binary("add", first, step)
        return first, builder.binary("add", first, size)

    for half, iterations in enumerate(parts):
        for number, accesses in enumerate(ranges.values(), half * len(ranges)):
            starts, ends = zip(*(covered(a, i) for a in accesses for i in iterations), strict=True)
            frames.save("claim", header, _hull(builder, [*starts], [*ends]), number)


class Claims:
    """Of one reverse sweep. A loop by halves goes down to its "floor" under one claim."""

    def __init__(self, lookup: PrimalLookup) -> None:
        self.context, self.frames = lookup.context, lookup.frames
        self.builder, self.plan = lookup.builder, lookup.plan
        self._range_of = {
            access: (header, base, kind)
            for header in self.plan.claims
            for base, kind, access in self.plan.claimed_range[header]
        }

    def call(self, action: str, result: Type, *given: Value) -> Value:
        current = self.context.statics.member(self.builder)
        return self.builder.call(f"gradalog.claims.{action}", result, current, *given)

    def shift(self, access: str) -> Value:
        """From the shadow to where the access adds."""
        return self.builder.load(I64, self.builder.slot("shift", self._range_of[access], I64))

    def _use(self, header: str, base: str, kind: str) -> tuple[int, int]:
        if kind == "store":
            return _STORES, 0
        use = _BORDERS if header in self.plan.claims_by_halves else _STREAMS
        use = _REUSES if (header, base) in self.plan.reused_range else use
        return use, self.builder.layout.size(Float(kind))

    def _make(self, header: str, half: int) -> None:
        builder, ranges = self.builder, _ranges(self.plan, header)
        claims = builder.slot("claims", header, Array(len(ranges), _CLAIM))
        places = [builder.offset(claims, number, _CLAIM) for number in range(len(ranges))]
        for number, (key, place) in enumerate(zip(ranges, places, strict=True), half * len(ranges)):
            ends = builder.unpack(self.frames.fetch("claim", header, number))
            builder.store(builder.pack([*ends, *map(integer, self._use(header, *key))]), place)
        has_pages = integer(int(header in self.plan.paged_update.values()), I1)
        self.call("make", VOID, claims, integer(len(ranges)), has_pages)
        for key, place in zip(ranges, places, strict=True):
            shift = builder.load(I64, builder.offset(place, _SHIFT_AT))
            builder.store(shift, builder.slot("shift", (header, *key), I64))

    def arrive(self, header: str) -> None:
        """At the loop's last iteration."""
        if header in self.plan.claims:
            self._make(header, 0)
        if header in self.plan.claims_by_halves:
            last = self.frames.get("iteration", header)
            self.frames.set("floor", header, _middle(self.builder, last))

    def halfway(self, header: str, onward: str, anew: str) -> str:
        """The block to go to before each further iteration. It goes `onward`, or else claims the
        earlier half and starts `anew`."""
        builder, frames, current = self.builder, self.frames, self.builder.block
        test, turn = builder.new_block("halfway"), builder.new_block("earlier")
        builder.block = test
        is_below = builder.compare(
            "slt", frames.get("iteration", header), frames.get("floor", header)
        )
        branch = Instruction("br", operands=(is_below,), labels=(turn.name, onward))
        builder.add(self.context.back_edge(branch, header))
        builder.block = turn
        self.depart(header)
        self._make(header, 1)
        frames.set("floor", header, integer(0))
        builder.jump(anew)
        builder.block = current
        return test.name

    def depart(self, header: str) -> None:
        if header in self.plan.claims:
            self.call("settle", VOID)
