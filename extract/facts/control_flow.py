"""Facts about a function's control flow: order, dominators, loops and scopes."""

from collections.abc import Collection

from gradalog.extract.facts.rows import Rows
from gradalog.ir.code import Function, Instruction
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.metadata import PLACE, Metadata, Place
from gradalog.ir.names import Names
from gradalog.ir.values import Local


def places(metadata: Metadata, instruction: Instruction) -> list[Place]:
    """Its own, and then those of the calls at which it was inlined."""
    place = metadata.place(instruction.attached(PLACE))
    return [place, *place.callers] if place else []


class FlowFacts:
    def __init__(self, function: Function, rows: Rows) -> None:
        self.rows, self.names, self.flow = rows, Names(function), Flow(function)
        self.blocks = {block.name: block for block in function.blocks}
        self.dominator = self.flow.dominators()
        self.body = f"{self.names.function}:(body)"
        self.start: dict[str, int] = {}
        """A block's position, which is its loop's if it is a header. Its instructions follow."""
        self.scopes: dict[str, str] = {}
        position = 0
        for name in self.flow.order:
            self.start[name] = position
            position += 1 + len(self.blocks[name].instructions)

    def extract(self) -> None:
        rows, names, flow = self.rows, self.names, self.flow
        for order, name in enumerate(flow.order):
            block, loop = names.block(name), flow.loop_of[name]
            rows.add("basic_block", block, names.function, order)
            rows.add("block_frame", block, names.block(loop.header) if loop else names.function)
            self.scopes[name] = self._scope(name) if name in self.dominator else self.body
            rows.add("block_scope", block, self.scopes[name])
            last = self.blocks[name].terminator
            if last.opcode == "br" and len(flow.successors[name]) == 2:
                condition = names.value(last.operands[0])
                rows.add("conditional_branch", block, condition, names.block(last.labels[0]))
            for successor in flow.successors[name]:
                rows.add("edge", block, names.block(successor))
                left = loop
                while left and successor not in left.blocks:
                    rows.add("loop_exit", names.block(left.header), block)
                    left = left.parent
            self._branch_sides(name)
        for loop in flow.loops:
            ends = flow.preheader(loop), flow.latch(loop)
            rows.add("loop", *map(names.block, (loop.header, *ends)))
        for name, above in self.dominator.items():
            rows.add("immediate_dominator", names.block(name), names.block(above))
        for name, after in flow.post_dominators().items():
            rows.add("post_dominator", names.block(name), names.block(after))
        self._failures()

    def _failures(self) -> None:
        for name, block in self.blocks.items():
            if name not in self.start:
                for value in (v for each in block.instructions for v in each.operands):
                    if isinstance(value, Local):
                        self.rows.add("seen_on_failure", self.names.value(value))
            elif len(block.successors) > len(self.flow.successors[name]):
                self.rows.add("may_fail", self.names.block(name))

    def _branch_sides(self, merge: str) -> None:
        if len(self.flow.predecessors[merge]) != 2:
            return
        fork = self.dominator[merge]
        branch = self.blocks[fork].terminator
        for predecessor in self.flow.predecessors[merge] if branch.opcode == "br" else ():
            first, above = merge, predecessor
            while above != fork:
                first, above = above, self.dominator[above]
            if predecessor == fork or self.flow.predecessors[first] == [fork]:
                side = int(first == branch.labels[0])
                self.rows.add("branch_side", *map(self.names.block, (merge, predecessor)), side)

    def _scope(self, name: str) -> str:
        flow, scopes, above = self.flow, self.scopes, self.dominator[name]
        loop = flow.loop_of[name]
        if loop and loop.header == name:
            shape, owner, position, inner = "loop", name, self.start[name], "body"
        elif (deeper := flow.loop_of[above]) is not loop:
            assert deeper is not None
            while deeper.parent and deeper.parent is not loop:
                deeper = deeper.parent
            return scopes[flow.preheader(deeper)]
        elif flow.predecessors[name] == [above] and self._forks(above, loop):
            end = self.start[above] + len(self.blocks[above].instructions)
            shape, owner, position, inner = "branch", above, end, "arm"
        else:
            return scopes[above]
        construct = f"{self.names.block(owner)}({shape})"
        scope = f"{self.names.block(name)}({inner})"
        self.rows.add("construct", construct, shape, scopes[above], position)
        self.rows.add("construct_scope", construct, scope)
        return scope

    def _forks(self, name: str, loop: Loop | None) -> bool:
        return sum(not loop or each in loop.blocks for each in self.flow.successors[name]) > 1

    def dead_ends(self) -> None:
        """For a batch."""
        codes = {name: block.instructions for name, block in self.blocks.items()}
        impossible = {name for name, code in codes.items() if code[0].opcode == "unreachable"}
        for label in self.start:
            *_, (name, last) = self.names.instructions(self.blocks[label])
            self.rows.add_those(name, unwinds=last.opcode == "invoke")
            targets = last.labels[:1] if last.opcode == "invoke" else last.labels
            if any(each not in self.start and each not in impossible for each in targets):
                self.rows.add("dead_end", self.names.block(label), name)

    def source_lines(self, metadata: Metadata, functions: Collection[str]) -> None:
        """Ties loops and instructions to the lines of the functions that a user's policy names."""

        def add(relation: str, name: str, found: list[Place]) -> None:
            for place in found:
                if place.function in functions or "*" in functions:
                    self.rows.add(relation, name, place.function, place.line)

        for label in self.start:
            for name, instruction in self.names.instructions(self.blocks[label]):
                add("instruction_source", name, places(metadata, instruction))
        for loop in self.flow.loops:
            for label in (self.flow.latch(loop), loop.header):
                if not loop.blocks.issuperset((branch := self.blocks[label].terminator).labels):
                    add("loop_source", self.names.block(loop.header), places(metadata, branch)[:1])
