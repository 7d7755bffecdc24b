"""The batched form of one function: its blocks, their masks and the edges between them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby

from gradalog.emit.batch.functions import Batch, Signature
from gradalog.emit.batch.lanes import Held, Mask, Operand, Varying
from gradalog.emit.batch.operations import Operations, copied, inputs
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.names import Names
from gradalog.ir.types import VOID
from gradalog.ir.unwinding import as_calls
from gradalog.ir.values import Local, Value

_METHODS: dict[str, Callable[[Operations, str, Instruction, list[Operand]], Operand]] = {
    "memory": Operations.memory,
    "vector": Operations.vector,
    "guarded": Operations.guarded,
    "intrinsic": Operations.intrinsic,
    "variant": Operations.variant,
    "lanes": Operations.by_lane,
}


def _used_elsewhere(blocks: list[Block]) -> set[Value]:
    """The values that a block other than their own uses. A phi uses one on the incoming edge."""
    home = {each.name: block.name for block in blocks for each in block.instructions}
    used: set[Value] = set()
    for block in blocks:
        for each in block.instructions:
            values = inputs(each)
            places = each.labels if each.opcode == "phi" else [block.name] * len(values)
            for value, place in zip(values, places, strict=True):
                if isinstance(value, Local) and home.get(value.name) != place:
                    used.add(value)
    return used


class _Form:
    """A block may be passed over, so whatever crosses from one block to another is `Held`."""

    def __init__(self, batch: Batch, origin: Function) -> None:
        self.batch, self.plan = batch, batch.plan
        self.names, self.flow, self.own = Names(origin), Flow(origin), Signature(batch, origin)
        self.blocks = {b.name: b for b in origin.blocks if b.name in self.flow.successors}
        self.lanes, self.whole, given = self.own.define()
        self.builder = builder = self.lanes.builder
        self.at_hand: dict[Value, Operand] = {
            p.value: x for p, x in zip(origin.parameters, given, strict=True)
        }
        self.starts = {label: builder.new_block(label) for label in self.flow.order}
        self._labels = {self.names.block(label): label for label in self.flow.order}
        self.masks = {
            label: builder.variable(self.lanes.mask_type, "mask")
            for label in self.flow.order
            if self.names.block(label) in self.plan.masked_block
        }
        self.held: dict[Value, Held] = {}
        self.incoming: dict[Value, Held] = {}
        crossing = _used_elsewhere(list(self.blocks.values()))
        for label in self.flow.order[1:]:
            for each in self.blocks[label].instructions:
                if each.value in crossing:
                    self.held[each.value] = self._holder(each)
                if each.opcode == "phi":
                    self.incoming[each.value] = self._holder(each)

    def _holder(self, instruction: Instruction) -> Held:
        varying = self.names.value(instruction.value) in self.plan.varying
        return Held(self.lanes, instruction.type, varying)

    def _start_of(self, onward: dict[str, str], label: str) -> str:
        """The code of the block to which this one leads."""
        return self.starts[self._labels[onward[self.names.block(label)]]].name

    def _defers(self, source: str, target: str) -> bool:
        return (self.names.block(source), self.names.block(target)) in self.plan.defers

    def get(self, value: Value) -> Operand:
        if value in self.at_hand or not isinstance(value, Local):
            return self.at_hand.get(value, value)
        return self.held[value].get()

    def _define(self, instruction: Instruction, result: Operand) -> None:
        if instruction.type != VOID:
            self.at_hand[instruction.value] = result
            if instruction.value in self.held:
                self.held[instruction.value].set(result)

    def write(self) -> None:
        self._clear(self.flow.order)
        self.builder.jump(self.starts[self.flow.entry].name)
        for label in self.flow.order:
            block, self.builder.block = self.blocks[label], self.starts[label]
            mask = self._enter(block)
            self._run(block, mask)
            self._leave(block, mask)
            for each in block.instructions if label != self.flow.entry else ():
                self.at_hand.pop(each.value, None)
        self.batch.keep(self.own.origin.name, self.builder.function)

    def _clear(self, labels: list[str]) -> None:
        """No lane waits at these blocks, and no value of theirs is alive."""
        for label in labels:
            if label in self.masks:
                self.builder.store(self.lanes.none, self.masks[label])
            for each in self.blocks[label].instructions:
                for holders in (self.held, self.incoming):
                    if each.value in holders:
                        holders[each.value].forget()

    def _enter(self, block: Block) -> Mask:
        builder, label, mask = self.builder, block.name, self.whole
        if label in self.masks:
            mask = builder.load(self.lanes.mask_type, self.masks[label])
            if self.names.block(label) in self.plan.gate:
                body = builder.new_block("on")
                onward = self._start_of(self.plan.masked_block, label)
                builder.branch(self.lanes.any(mask), body.name, onward)
                builder.block = body
        chosen = [(phi, self.incoming[phi.value].get()) for phi in block.phis]
        if (loop := self.flow.loop_of[label]) and loop.header == label:
            inside = [each for each in self.flow.order if each in loop.blocks]
            if any(self.names.block(each) in self.plan.gate for each in inside[1:]):
                self._clear(inside)
        for phi, operand in chosen:
            self._define(phi, operand)
        return mask

    def _run(self, block: Block, mask: Mask) -> None:
        operations = Operations(self.lanes, self.plan, mask)
        named = list(self.names.instructions(block))[len(block.phis) : -1]
        named.sort(key=lambda pair: pair[1].opcode != "alloca")  # none may split the stretch
        for method, pairs in groupby(named, lambda p: self.plan.lane_method.get(p[0])):
            if method == "stretch":
                stretch = [each for _, each in pairs]
                own = {each.value for each in stretch}
                outside = {v: self.get(v) for each in stretch for v in inputs(each) if v not in own}
                for each, result in zip(stretch, operations.stretch(stretch, outside), strict=True):
                    self._define(each, result)
                continue
            for name, each in pairs:
                given = [self.get(value) for value in inputs(each)]
                if method == "batched":
                    self._define(each, self._call(name, each, mask, given[:-1]))
                elif method:
                    self._define(each, _METHODS[method](operations, name, each, given))
                else:
                    uniform = [value for value in given if isinstance(value, Value)]
                    assert len(uniform) == len(given)
                    self._define(each, self.builder.add(copied(each, uniform)))

    def _call(self, name: str, call: Instruction, mask: Mask, given: list[Operand]) -> Operand:
        callee = self.batch.module.function(call.callee_name or "")
        write_form(self.batch, callee)
        gave_up, result = Signature(self.batch, callee).call(self.lanes, mask, given)
        if name in self.plan.gives_up:
            self._give_up_if(gave_up)
        return result

    def _give_up_if(self, condition: Value) -> None:
        builder = self.builder
        dead, alive = builder.new_block("dead"), builder.new_block("alive")
        builder.branch(condition, dead.name, alive.name)
        builder.block = dead
        self.own.give_up(builder)
        builder.block = alive

    def _arrive(self, source: str, target: str, mask: Mask) -> None:
        """Hands the lanes of the mask, and their values for its phis, to the target."""
        builder, meet = self.builder, self.names.block(target) in self.plan.lanes_meet
        for phi in self.blocks[target].phis:
            value = self.get(phi.operands[phi.labels.index(source)])
            self.incoming[phi.value].set(value, mask if meet else None)
        if target in self.masks:
            lanes = mask or self.lanes.all
            if meet:
                waiting = builder.load(self.lanes.mask_type, self.masks[target])
                lanes = builder.binary("or", waiting, lanes)
            builder.store(lanes, self.masks[target])

    def _follow(self, source: str, target: str, mask: Mask) -> None:
        """An edge that all running lanes take."""
        self._arrive(source, target, mask)
        waits = self._defers(source, target)
        self.builder.jump(
            self._start_of(self.plan.resumes, source) if waits else self.starts[target].name
        )

    def _leave(self, block: Block, mask: Mask) -> None:
        builder, last = self.builder, block.terminator
        first = self.get(last.operands[0]) if last.operands else None
        if last.opcode == "ret":
            return self.own.give(self.lanes, first)
        gives_up = self.names.block(block.name) in self.plan.dead_end
        if isinstance(first, Varying):
            return self._part(block, mask, first.columns[0], gives_up)
        edges = {label: builder.new_block("edge") for label in block.successors}
        jump = replace(last, operands=(first, *last.operands[1:]) if first else (), metadata=())
        builder.add(jump.retargeted({label: edge.name for label, edge in edges.items()}))
        for target, builder.block in edges.items():
            if target in self.blocks:
                self._follow(block.name, target, mask)
            elif gives_up:
                self.own.give_up(builder)
            else:
                builder.emit("unreachable", VOID)

    def _conditions(self, last: Instruction, selector: Value) -> dict[str, Value]:
        """For each target, the lanes that go there if they are on."""
        builder, lanes = self.builder, self.lanes
        either = partial(builder.binary, "or")
        if last.opcode == "br":
            tests = [selector, lanes.negated(selector)]
        else:
            cases = [builder.compare("eq", selector, lanes.splat(c)) for c in last.operands[1:]]
            tests = [lanes.negated(reduce(either, cases, lanes.none)), *cases]
        conditions: dict[str, Value] = {}
        for label, test in zip(last.labels, tests, strict=True):
            conditions[label] = either(conditions[label], test) if label in conditions else test
        return conditions

    def _part(self, block: Block, mask: Mask, selector: Value, gives_up: bool) -> None:
        builder, lanes, source = self.builder, self.lanes, block.name
        conditions = self._conditions(block.terminator, selector)
        taking = {target: lanes.within(mask, each) for target, each in conditions.items()}
        for target in taking if gives_up else ():
            if target not in self.blocks:
                self._give_up_if(lanes.any(taking[target]))
        targets = self.flow.successors[source]
        if self.names.block(source) not in self.plan.divergent:
            return self._follow(source, targets[0], mask)
        for target in targets:
            self._arrive(source, target, taking[target])
        onward = self._start_of(self.plan.resumes, source)
        if header := next((t for t in targets if not self._defers(source, t)), None):
            builder.branch(lanes.any(taking[header]), self.starts[header].name, onward)
        else:
            builder.jump(onward)


def write_form(batch: Batch, clone: Function) -> None:
    """Writes the clone's batched form, and those that it calls, unless that is done."""
    if clone.name not in batch.forms:
        _Form(batch, as_calls(clone)).write()
