"""Takes the reverse sweep through several iterations of a loop at once while it can, and through
the others one by one."""

from functools import cache

from gradalog.base.graphs import breadth_first, postorder
from gradalog.emit import runtime
from gradalog.emit.loops import access_size
from gradalog.emit.reverse.adjoint_rules import Adjoints
from gradalog.emit.reverse.lane_iteration import LaneIteration
from gradalog.emit.reverse.lane_memory import LaneMemory
from gradalog.emit.reverse.widening import Widening
from gradalog.ir.code import Block
from gradalog.ir.flow import Loop
from gradalog.ir.types import I1, I64
from gradalog.ir.values import Value, integer

_LONGEST_PAUSE = 1024
"""After the lanes have parted, so many iterations at most are taken one by one."""
_LARGEST_SCRATCH = 64 << 10


class Lockstep:
    """Lanes take only iterations below the loop's "limit"."""

    def __init__(self, adjoints: Adjoints, loop: Loop, start: Block) -> None:
        """The code for one iteration will begin with the block `start`."""
        self.adjoints, self.loop, self.start, self.lookup = adjoints, loop, start, adjoints.lookup
        self.builder, self.plan, self.frames = adjoints.builder, adjoints.plan, adjoints.frames
        self.header = self.lookup.names.block(loop.header)
        self.width = self.plan.lockstep[self.header]
        self.gate = self.builder.new_block("gate")
        self.forward: set[str] = set()
        """The labels of the blocks that redo an iteration."""
        self.ways_on = "", ""
        """The blocks by which one iteration goes out of the loop, and on to the one before."""
        self.next_iteration = ""
        """Where the reverse sweep goes on after one that was taken alone."""

    def _shadow_in(self, iteration: Value, address: Value) -> Value:
        """As a number."""
        current = self.frames.get("iteration", self.header)
        self.frames.set("iteration", self.header, iteration)
        self.lookup.forget()
        found = self.builder.reinterpret(self.lookup.address(address), I64)
        self.frames.set("iteration", self.header, current)
        return found

    def _guesses_hold(self, carries: bool) -> Value:
        """In the iterations that the lanes would take next. If the last pass `carries` adjoints to
        them, they must also go on from where it ended."""
        builder, header, named = self.builder, self.header, self.lookup.counting.named
        last = self.frames.get("iteration", header)
        holds: Value = integer(1, I1)
        for name in self.plan.tested_guess[header]:
            row, index = self.plan.gathered.get((name, header), (name, 0))
            origin, step = self._shadow_in(last, named(row)), self.plan.lane_step[name, header]
            is_doubted = carries and (name, header) in self.plan.may_jump
            for back in range(-is_doubted, self.width):
                found = self._shadow_in(builder.binary("sub", last, back, "nsw"), named(name))
                guess = builder.binary("add", origin, (index - back) * step)
                holds = builder.binary("and", holds, builder.compare("eq", found, guess))
        return holds

    def _are_apart(self, last: Value) -> Value:
        """The ranges of the accesses that the rules cannot tell apart."""
        builder = self.builder

        @cache
        def span(name: str) -> tuple[Value, Value]:
            access = self.lookup.counting.instructions[name]
            ends = [self._shadow_in(each, access.operands[-1]) for each in (integer(0), last)]
            low, high = (builder.call(f"llvm.{f}.i64", I64, *ends) for f in ("umin", "umax"))
            return low, builder.binary("add", high, access_size(builder, access))

        apart: Value = integer(1, I1)
        for store, other in self.plan.may_meet[self.header]:
            (low, high), (other_low, other_high) = span(store), span(other)
            sides = builder.compare("ule", high, other_low), builder.compare("ule", other_high, low)
            apart = builder.binary("and", apart, builder.binary("or", *sides))
        return apart

    def arrive(self) -> str:
        """At the last iteration. Gives the block to go on to."""
        builder, frames, header = self.builder, self.frames, self.header
        last = frames.get("iteration", header)
        allowed = self._are_apart(last)
        for name in self.plan.lane_scratch[header]:
            is_small = builder.compare("ule", frames.get("size", name), _LARGEST_SCRATCH)
            allowed = builder.binary("and", allowed, is_small)
        limit = builder.binary("add", last, int(header not in self.plan.last_alone), "nsw")
        frames.set("limit", header, builder.select(allowed, limit, integer(0)))
        frames.set("pause", header, integer(self.width))
        return self.gate.name

    def _blocks(self) -> list[Block]:
        """Those of one iteration, each value's before its uses."""
        blocks = {block.name: block for block in self.builder.function.blocks}

        def following(name: str) -> list[str]:
            is_last = name in self.ways_on or not blocks[name].instructions
            return [] if is_last else blocks[name].successors

        graph = {name: following(name) for name in breadth_first([self.start.name], following)}
        found = postorder([self.start.name], graph, {self.ways_on[0]})
        return [blocks[name] for name in reversed(found)]

    def _go_on(self, lanes: str, too_few: str, misguessed: str, carries: bool) -> None:
        builder, test = self.builder, self.builder.new_block("enough")
        left = self.frames.get("iteration", self.header)
        if self.header in self.plan.claims_by_halves:  # One iteration alone goes past the floor.
            floor = self.frames.get("floor", self.header)
            spared = builder.convert(builder.compare("ne", floor, 0), I64, signed=False)
            left = builder.binary("sub", left, builder.binary("add", floor, spared))
        builder.branch(builder.compare("sge", left, self.width - 1), test.name, too_few)
        builder.block = test
        builder.branch(self._guesses_hold(carries), lanes, misguessed)

    def _pause(self) -> None:
        builder, frames, header = self.builder, self.frames, self.header
        pause, longest = frames.get("pause", header), integer(_LONGEST_PAUSE)
        frames.set("limit", header, builder.binary("sub", frames.get("iteration", header), pause))
        doubled = builder.binary("mul", pause, 2)
        frames.set("pause", header, builder.call("llvm.umin.i64", I64, doubled, longest))

    def write(self, way_out: str) -> None:
        """Once the code for one iteration is complete. If the lanes have taken the first, they go
        to the block `way_out`."""
        builder, frames, header = self.builder, self.frames, self.header
        entry, done, parted, end = map(builder.new_block, ("together", "done", "parted", "end"))
        memory = LaneMemory(self.adjoints, self.loop, Widening(builder, self.plan, self.width))
        iteration, (out, back) = LaneIteration(memory, self.forward, parted.name), self.ways_on
        first = iteration.write(self._blocks(), {out: back, self.next_iteration: done.name})
        takes_room = self.plan.lane_scratch[header] or header in self.plan.rewinds
        mark = runtime.Mark(builder) if takes_room else None

        builder.block = self.gate
        below = builder.compare("slt", frames.get("iteration", header), frames.get("limit", header))
        allowed, misguessed = map(builder.new_block, ("allowed", "misguessed"))
        builder.branch(below, allowed.name, self.start.name)
        builder.block = allowed
        self._go_on(entry.name, self.start.name, misguessed.name, carries=False)
        builder.block = misguessed
        self._pause()
        builder.jump(self.start.name)

        builder.block = entry
        if mark:
            mark.set(frames.fetch("tape", header))
        memory.fill()
        iteration.gathering.start()
        builder.jump(first)

        builder.block = done
        following = builder.binary("add", frames.get("iteration", header), -self.width, "nsw")
        frames.set("iteration", header, following)
        frames.set("pause", header, integer(self.width))
        self._go_on(first, end.name, end.name, carries=True)
        builder.block.instructions[-1] = self.lookup.context.back_edge(builder.block.terminator, "")

        builder.block = parted
        self._pause()
        builder.jump(end.name)

        builder.block = end
        iteration.gathering.end()
        memory.hand_back()
        if mark:
            mark.rewind(frames.fetch("tape", header))
        is_left = builder.compare("sge", frames.get("iteration", header), 0)
        builder.branch(is_left, self.start.name, way_out)
