"""The batched form of a function: how it is called, its blocks, their masks and their edges.

A form takes a mask if it needs one, then each parameter: as it is if uniform, or as its columns.
It returns whether it gave up, then its result in the same way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, groupby

from gradalog.emit import runtime
from gradalog.emit.batch.lanes import Held, Lanes, Varying
from gradalog.emit.batch.operations import Operation, by_lane, copied
from gradalog.emit.plan import BatchPlan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction, Parameter, function_text
from gradalog.ir.constrained import STRICT, has_strict_code
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.targets import code_attributes
from gradalog.ir.types import I1, I8, VOID, Type, Vector
from gradalog.ir.unwinding import as_calls
from gradalog.ir.values import NULL, Local, Value, affixed, integer, poison, spell


def _travelling(type_: Type) -> Type:
    """Bits travel as bytes: with AVX-512, LLVM may abort on a call that passes bits."""
    return Vector(type_.count, I8) if isinstance(type_, Vector) and type_.element == I1 else type_


def _sent(lanes: Lanes, value: Value, varying: bool) -> list[Value]:
    registers = lanes.columns(value) if varying else [value]
    return [lanes.builder.convert(each, _travelling(each.type)) for each in registers]


class Batch:
    """What all the functions of one batch share."""

    def __init__(self, module: Module, plan: BatchPlan) -> None:
        self.module, self.plan, self.root = module, plan, module.function(spell(plan.root))
        self._forms: dict[str, Function] = {}
        self._by_text: dict[str, Function] = {}

    def define(self, name: str, types: Sequence[Type] = ()) -> tuple[Lanes, list[Value]]:
        """A new function for the root's target. Promises about its memory would not hold."""
        kept = code_attributes(self.module, self.root)
        kept += [STRICT] * (has_strict_code(self.module) and STRICT not in kept)
        kept += ["nounwind"] * ("nounwind" in self.module.attributes(self.root.suffix))
        builder, given = Builder.define(self.module, name, VOID, types, " ".join(kept))
        return Lanes(builder, self.plan.width), given

    def _form(self, clone: Function) -> Function:
        """Clones of one function with one signature come out alike, and share a form."""
        if clone.name not in self._forms:
            form = _Form(self, as_calls(clone)).write()
            text = function_text(replace(form, name=""))
            self._forms[clone.name] = self._by_text.setdefault(text, form)
            if self._forms[clone.name] is not form:
                del self.module.functions[form.name]
        return self._forms[clone.name]

    def call(self, lanes: Lanes, clone: Function, given: Iterable[Value]) -> tuple[Value, Value]:
        """Calls the clone's batched form. Gives whether that gave up, and its result."""
        builder, form, names, plan = lanes.builder, self._form(clone), Names(clone), self.plan
        arguments = _sent(lanes, lanes.on, False) if names.function in plan.masked_function else []
        for parameter, value in zip(clone.parameters, given, strict=True):
            arguments += _sent(lanes, value, names.value(parameter.value) in plan.varying)
        gave_up, *registers = builder.unpack(builder.call(form.name, form.result, *arguments))
        if registers and names.result not in plan.varying:
            return gave_up, builder.convert(registers[0], clone.result)
        columns = map(builder.convert, registers, lanes.column_types(clone.result))
        return gave_up, Varying(clone.result, tuple(columns))


class _Form:
    """Blocks go by their names in the relations. One may be passed over, so whatever crosses from
    one to another is `Held`."""

    def __init__(self, batch: Batch, origin: Function) -> None:
        self.batch, self.plan, self.names = batch, batch.plan, Names(origin)
        self.lanes, _ = batch.define(batch.module.fresh_name(affixed(origin.name, ".lanes")))
        self.builder = builder = self.lanes.builder
        if "noinline" in batch.module.attributes(origin.suffix):
            builder.function.suffix += " noinline"
        if self.names.function in self.plan.masked_function:
            self.lanes = self.lanes.under(self._parameter(self.lanes.all.type))
        self.at_hand: dict[Value, Value] = {p.value: self._receive(p) for p in origin.parameters}
        has_tape = self.names.function in self.plan.has_own_tape
        self.tape = runtime.open_tape(builder) if has_tape else NULL

        labelled = {block.name: block for block in origin.blocks}
        self.blocks = {self.names.block(label): labelled[label] for label in Flow(origin).order}
        self.starts = {name: builder.new_block(block.name) for name, block in self.blocks.items()}
        self.dead = builder.new_block("dead")
        masked = filter(self.plan.masked_block.__contains__, self.blocks)
        self.masks = {name: builder.variable(self.lanes.all.type, "mask") for name in masked}
        self.held: dict[Value, Held] = {}
        self.incoming: dict[Value, Held] = {}
        for block in list(self.blocks.values())[1:]:
            for name, each in self.names.instructions(block):
                varying = name in self.plan.varying
                if name in self.plan.crosses_blocks:
                    self.held[each.value] = Held(self.lanes, each.type, varying)
                if each.opcode == "phi":
                    self.incoming[each.value] = Held(self.lanes, each.type, varying)

    def _parameter(self, type_: Type) -> Value:
        return self.builder.convert(self.builder.new_parameter(_travelling(type_), "given"), type_)

    def _receive(self, own: Parameter) -> Value:
        if self.names.value(own.value) not in self.plan.varying:
            return self._parameter(own.type)
        return Varying(own.type, tuple(map(self._parameter, self.lanes.column_types(own.type))))

    def _get(self, value: Value) -> Value:
        if value in self.at_hand or not isinstance(value, Local):
            return self.at_hand.get(value, value)
        return self.held[value].get()

    def _define(self, instruction: Instruction, result: Value) -> None:
        self.at_hand[instruction.value] = result
        if instruction.value in self.held:
            self.held[instruction.value].set(result)

    def write(self) -> Function:
        builder, entry = self.builder, next(iter(self.blocks))
        self._clear(self.blocks)
        builder.jump(self.starts[entry].name)
        for name, builder.block in self.starts.items():
            lanes = self._enter(name)
            self._run(name, lanes)
            self._leave(name, lanes)
            for each in self.blocks[name].instructions if name != entry else ():
                self.at_hand.pop(each.value, None)
        builder.block = self.dead
        self._return(builder.insert(poison(builder.function.result), integer(1, I1), 0))
        return builder.function

    def _return(self, result: Value) -> None:
        if self.tape != NULL:
            self.builder.call("gradalog.tape.close", VOID, self.tape)
        self.builder.ret(result)

    def _clear(self, names: Iterable[str]) -> None:
        """No lane waits at these blocks, and no value of theirs is alive."""
        for name in names:
            if name in self.masks:
                self.builder.store(self.lanes.none, self.masks[name])
            for each in self.blocks[name].instructions:
                for holders in (self.held, self.incoming):
                    if each.value in holders:
                        holders[each.value].forget()

    def _enter(self, name: str) -> Lanes:
        builder, lanes = self.builder, self.lanes
        if name in self.masks:
            lanes = lanes.under(builder.load(lanes.all.type, self.masks[name]))
            if name in self.plan.gate:
                is_empty = builder.binary("xor", lanes.any(lanes.on), 1)
                lanes.leave_if(is_empty, self.starts[self.plan.masked_block[name]].name)
        chosen = [(phi, self.incoming[phi.value].get()) for phi in self.blocks[name].phis]
        self._clear(self.plan.clears_block[name])
        for phi, value in chosen:
            self._define(phi, value)
        return lanes

    def _run(self, name: str, lanes: Lanes) -> None:
        block = self.blocks[name]
        named = list(self.names.instructions(block))[len(block.phis) : -1]
        # No variable may split the stretch.
        named.sort(key=lambda pair: pair[1].opcode != "alloca" or pair[0] in self.plan.common_block)
        for method, pairs in groupby(named, lambda pair: self.plan.lane_method.get(pair[0])):
            if method == "stretch":
                stretch = [each for _, each in pairs]
                for each, result in zip(stretch, by_lane(lanes, stretch, self._get), strict=True):
                    self._define(each, result)
            elif method != "skipped":
                for own, each in pairs:
                    self._define(each, self._result(lanes, method, own, each))

    def _result(self, lanes: Lanes, method: str | None, name: str, each: Instruction) -> Value:
        if method is None:
            return self.builder.add(copied(each, self._get))
        if method == "lanes":
            return by_lane(lanes, [each], self._get)[0]
        if method != "batched":
            return Operation(lanes, self.plan, name, each, self._get, self.tape).run(method)
        callee = self.batch.module.function(each.callee_name or "")
        gave_up, result = self.batch.call(lanes, callee, map(self._get, each.operands))
        if name in self.plan.gives_up:
            lanes.leave_if(gave_up, self.dead.name)
        return result

    def _arrive(self, source: str, target: str, mask: Value) -> None:
        """Hands the lanes of the mask, and their values for its phis, to the target."""
        builder, meet = self.builder, target in self.plan.lanes_meet
        for phi in self.blocks[target].phis:
            value = self._get(phi.incoming(self.blocks[source].name))
            self.incoming[phi.value].set(value, mask if meet else None)
        if slot := self.masks.get(target):
            if meet:
                mask = builder.binary("or", builder.load(mask.type, slot), mask)
            builder.store(mask, slot)

    def _follow(self, source: str, target: str, mask: Value) -> None:
        """An edge that all running lanes take."""
        self._arrive(source, target, mask)
        onward = self.plan.resumes[source] if (source, target) in self.plan.defers else target
        self.builder.jump(self.starts[onward].name)

    def _leave(self, name: str, lanes: Lanes) -> None:
        builder, last = self.builder, self.blocks[name].terminator.mapped(self._get)
        if last.opcode == "ret":
            sent = (_sent(lanes, x, self.names.result in self.plan.varying) for x in last.operands)
            result = builder.pack([integer(0, I1), *chain(*sent)])
            builder.function.result = result.type
            return self._return(result)
        if last.operands and isinstance(last.operands[0], Varying):
            return self._part(name, lanes, self._ways(lanes, last))
        edges = {label: builder.new_block("edge") for label in self.blocks[name].successors}
        builder.add(replace(last, labels=tuple(edges[x].name for x in last.labels), metadata=()))
        for label, builder.block in edges.items():
            if (target := self.names.block(label)) in self.blocks:
                self._follow(name, target, lanes.on)
            elif name in self.plan.dead_end:
                builder.jump(self.dead.name)
            else:
                builder.emit("unreachable", VOID)

    def _ways(self, lanes: Lanes, last: Instruction) -> dict[str, Value]:
        """For each target of the branch or the switch, the lanes that go there."""
        selector, *cases = map(lanes.column, last.operands)
        if last.opcode == "br":
            tests = [selector, lanes.negated(selector)]
        else:
            tests = [self.builder.compare("eq", selector, case) for case in cases]
            tests.insert(0, lanes.negated(lanes.union(tests)))
        ways: dict[str, list[Value]] = {}
        for label, test in zip(last.labels, tests, strict=True):
            ways.setdefault(self.names.block(label), []).append(test)
        return {target: lanes.where_on(lanes.union(each)) for target, each in ways.items()}

    def _part(self, source: str, lanes: Lanes, ways: dict[str, Value]) -> None:
        live = [target for target in ways if target in self.blocks]
        if source in self.plan.dead_end:
            dying = lanes.union(mask for target, mask in ways.items() if target not in live)
            lanes.leave_if(lanes.any(dying), self.dead.name)
        if source not in self.plan.divergent:
            return self._follow(source, live[0], lanes.on)
        for target in live:
            self._arrive(source, target, ways[target])
        for header in (target for target in live if (source, target) not in self.plan.defers):
            lanes.leave_if(lanes.any(ways[header]), self.starts[header].name)
        self.builder.jump(self.starts[self.plan.resumes[source]].name)
