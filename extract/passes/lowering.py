"""Rewrites instructions that the rules have no word for into ones that they have."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gradalog.extract.passes.blends import plain_blend
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.iterations import drop_idle_phis, mark_lives
from gradalog.extract.passes.widened_loads import addresses_among_floats
from gradalog.extract.passes.words import rejoin_words
from gradalog.extract.rule_set import REGISTER_FORM, Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.constrained import unconstrain
from gradalog.ir.debug_info import strip_debug_info
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import (
    DOUBLE,
    I32,
    I64,
    PTR,
    Float,
    Integer,
    Type,
    Vector,
    mangled,
    scalar_of,
)
from gradalog.ir.unwinding import as_calls, restore_invokes
from gradalog.ir.values import Local, Value, elements_of, integer, integer_of, poison, spell, symbol

Arm = tuple[Value, bool]
"""A select's condition, and the value that it has where the arm is chosen."""


def _keep_places(module: Module, function: Function) -> None:
    """Replaces each instruction's metadata with its alias tags and its source line."""
    metadata = module.metadata
    kept_nodes: dict[str | None, str] = {}
    last: str | None = None
    for block in function.blocks:
        for index, instruction in enumerate(block.instructions):
            node = instruction.attached(PLACE) or instruction.attached("dbg")
            if node not in kept_nodes and (place := metadata.place(node)) and place.line:
                kept_nodes[node] = metadata.add_place(place)
            last = kept_nodes.get(node, last)
            kept = [pair for pair in instruction.metadata if pair[0] in ("tbaa", "tbaa.struct")]
            kept += [(PLACE, last)] if last else []
            block.instructions[index] = replace(instruction, metadata=tuple(kept))


def _regroups(source: Type, target: Type) -> bool:
    """Whether a cast puts narrow integer lanes together into doubles."""
    narrow = isinstance(source, Vector) and isinstance(source.element, Integer)
    return narrow and scalar_of(target) == DOUBLE


def _divisions_in_arms(function: Function, rules: Rules) -> dict[str, Arm]:
    """The divisions by a variable whose quotient only serves one arm of a select in its block,
    through operations that are quiet on a NaN."""
    uses = Counter(value for each in function.instructions() for value in set(each.operands))
    found = {}
    for block in function.blocks:
        places: dict[Value, int] = {each.value: i for i, each in enumerate(block.instructions)}
        for select in block.instructions:
            if select.opcode != "select" or not isinstance(select.type, Float):
                continue
            condition, first, second = select.operands
            waiting = [(first, True), (second, False)] if first != second else []
            for value, side in waiting:
                if uses[value] > 1 or places.get(value, -1) <= places.get(condition, -1):
                    continue
                source = block.instructions[places[value]]
                is_intrinsic = (callee := source.callee_name or "").startswith("llvm.")
                stem = rules.stem(callee) if is_intrinsic else source.opcode
                if stem in rules.tables["passes_nan_quietly"]:
                    waiting += [(operand, side) for operand in dict.fromkeys(source.operands)]
                    if source.opcode == "fdiv" and isinstance(source.operands[1], Local):
                        found[source.name] = condition, side
    return found


class _Lowering:
    def __init__(self, module: Module, function: Function, rules: Rules) -> None:
        self.module, self.rules = module, rules
        self.builder = Builder(module, function)
        self._wider = {
            each.operands[0]: each.type
            for each in function.instructions()
            if each.opcode == "bitcast" and _regroups(each.operands[0].type, each.type)
        }
        self._made: dict[Value, Instruction] = {i.value: i for i in function.instructions()}
        self._addresses = addresses_among_floats(self._made, module.layout)
        self._reloaded: dict[Value, Value] = {}
        self._arms = _divisions_in_arms(function, rules)

    def visit(self, instruction: Instruction) -> Value | bool:
        operands, tables = instruction.operands, self.rules.tables
        builder, callee = self.builder, instruction.callee_name
        stem = self.rules.stem(symbol(callee)) if callee else instruction.opcode
        match stem:
            case _ if stem in tables["mere_hint"]:
                return True
            case "load" if instruction.value in self._wider:
                return self._load_as(instruction, self._wider[instruction.value])
            case "load" if instruction.value in self._addresses and not instruction.flags:
                for pointer, offset in self._addresses[instruction.value]:
                    place = builder.offset(operands[0], offset)
                    self._reloaded[pointer] = builder.load(PTR, place, 1, instruction.metadata)
            case "inttoptr" if instruction.value in self._reloaded:
                return self._reloaded[instruction.value]
            case "fdiv" if instruction.name in self._arms:
                return self._quiet_division(instruction, *self._arms[instruction.name])
            case "xor" if scalar_of(instruction.type) in (I32, I64):
                return plain_blend(builder, self._made, instruction)
            case "bitcast" if (wide := self._reloaded.get(operands[0])) is not None:
                return wide.type == instruction.type and wide
            case "extractelement" | "insertelement" if integer_of(operands[-1]) is None:
                return self._at_run_time_lane(instruction)
            case "getelementptr" if isinstance(instruction.type, Vector):
                return self._lane_by_lane(instruction, instruction.type)
            case "llvm.masked.load" | "llvm.masked.gather":
                lanes = self._masked(operands[0], operands[-2], operands[-1])
                loaded = [builder.select(on, builder.load(x.type, at, 1), x) for on, at, x in lanes]
                return self._vector(loaded)
            case "llvm.masked.store" | "llvm.masked.scatter":
                for _, address, lane in self._masked(operands[1], operands[-1], operands[0]):
                    builder.store(lane, address, 1)
                return True
            case _ if stem in tables["reduces_with"]:
                return self._reduce(instruction, tables["reduces_with"][stem][0])
            case _ if not callee or self.module.has_body(callee):
                return False
            case _ if stem in tables["replaces_pointer"]:
                self._own_pointer(instruction, *map(int, tables["replaces_pointer"][stem]))
                return operands[0] if stem in tables["returns_this"] else True
            case _ if stem in tables["writes_result"]:
                return self._own_result(instruction, tables["writes_result"][stem][0])
            case _ if stem in self.rules.formulas and stem not in self.rules.shielded:
                return self._in_registers(instruction, callee)
        return False

    def _load_as(self, load: Instruction, type_: Type) -> Value:
        """Integer lanes would cut each double in two."""
        wide = self._reloaded[load.value] = self.builder.add(replace(load, type=type_, name=""))
        return self.builder.emit("bitcast", load.type, wide)

    def _quiet_division(self, division: Instruction, condition: Value, side: bool) -> Value:
        """LLVM writes `r > 0 ? x / r : 0` as a division and a select, and cannot move the division
        back once a derivative uses it too. So the divisor is a quiet NaN where it is not chosen."""
        builder, (dividend, divisor), type_ = self.builder, division.operands, division.type
        blanks = [builder.real(x, type_) for x in ((0, math.nan) if side else (math.nan, 0))]
        quiet = builder.binary("fadd", divisor, builder.select(condition, *blanks))
        signed = builder.call(f"llvm.copysign.{mangled(type_)}", type_, quiet, divisor)
        return builder.add(replace(division, operands=(dividend, signed), name=""))

    def _own_pointer(self, call: Instruction, index: int, *offsets: int) -> bool:
        """Stores again the pointer that a library left, so that the rules and the shadow see it."""
        builder, stem = self.builder, self.rules.stem(symbol(call.callee_name or ""))
        is_text = stem in self.rules.tables["leaves_text"]
        hiding = "gradalog.foreign_text" if is_text else "gradalog.foreign"
        builder.add(call)
        for place in (builder.offset(call.operands[index], offset) for offset in offsets):
            builder.store(builder.call(hiding, PTR, builder.load(PTR, place)), place)
        return True

    def _own_result(self, call: Instruction, holds: str) -> bool:
        """Writes a library's hidden result again, so that nothing stale stays in its shadow."""
        if not (type_ := call.attributes and hidden_result(call.attributes[0])):
            return False
        builder, size = self.builder, self.module.layout.size(type_)
        if holds == "pointers":
            words = range(0, size - 7, 8) if "align 8" in call.attributes[0] else ()
            return self._own_pointer(call, 0, *words)
        fresh = builder.variable(type_, "result", alignment=16)
        builder.add(replace(call, operands=(fresh, *call.operands[1:])))
        builder.copy_bytes(call.operands[0], fresh, integer(size))
        return True

    def _lanes(self, value: Value) -> list[Value]:
        assert isinstance(value.type, Vector)
        known = elements_of(value)
        return list(known or (self.builder.extract(value, i) for i in range(value.type.count)))

    def _vector(self, lanes: list[Value]) -> Value:
        whole: Value = poison(Vector(len(lanes), lanes[0].type))
        for index, lane in enumerate(lanes):
            whole = self.builder.insert(whole, lane, index)
        return whole

    def _at_run_time_lane(self, instruction: Instruction) -> Value:
        builder, index = self.builder, instruction.operands[-1]
        lanes = self._lanes(instruction.operands[0])
        chosen = [builder.compare("eq", index, number) for number in range(len(lanes))]
        if instruction.opcode == "insertelement":
            new, pairs = instruction.operands[1], zip(chosen, lanes, strict=True)
            return self._vector([builder.select(here, new, old) for here, old in pairs])
        result = lanes[0]
        for condition, lane in zip(chosen[1:], lanes[1:], strict=True):
            result = builder.select(condition, lane, result)
        return result

    def _lane_by_lane(self, instruction: Instruction, type_: Vector) -> Value:
        columns = [
            self._lanes(value) if isinstance(value.type, Vector) else [value] * type_.count
            for value in instruction.operands
        ]
        scalar = replace(instruction, type=type_.element, name="")
        rows = zip(*columns, strict=True)
        return self._vector([self.builder.add(replace(scalar, operands=row)) for row in rows])

    def _masked(self, address: Value, mask: Value, data: Value) -> Iterator[tuple[Value, ...]]:
        """Each lane's switch, address and datum. One that is off goes to a scratch slot."""
        builder, lanes = self.builder, self._lanes(data)
        if isinstance(address.type, Vector):
            addresses = self._lanes(address)
        else:
            addresses = [builder.offset(address, i, lane.type) for i, lane in enumerate(lanes)]
        scratch = builder.variable(lanes[0].type, "masked")
        for on, at, lane in zip(self._lanes(mask), addresses, lanes, strict=True):
            yield on, builder.select(on, at, scratch), lane

    def _reduce(self, call: Instruction, operation: str) -> Value:
        result, *lanes = *call.operands[:-1], *self._lanes(call.operands[-1])
        for lane in lanes:
            if operation.startswith("llvm."):
                name = f"{operation}.{mangled(lane.type)}"
                result = self.builder.call(name, lane.type, result, lane)
            else:
                result = self.builder.binary(operation, result, lane, *call.flags)
        return result

    def _in_registers(self, call: Instruction, callee: str) -> Value | bool:
        """Wide complex numbers travel in memory, where a formula cannot name their parts."""
        held = [by_value(words) or hidden_result(words) for words in call.attributes]
        leaves = [leaf for type_ in held if type_ for leaf in self.module.layout.leaves(type_)]
        if not leaves or not all(isinstance(leaf.type, Float) for leaf in leaves):
            return False
        hidden = hidden_result(call.attributes[0])
        first = int(hidden is not None)
        pairs = list(zip(held, call.operands, strict=True))[first:]
        values = [self.builder.load(type_, value) if type_ else value for type_, value in pairs]
        name, result = spell(REGISTER_FORM + symbol(callee)), hidden or call.type
        if name not in self.module:
            wrapper, given = Builder.define(self.module, name, result, [v.type for v in values])
            operands: list[Value] = [wrapper.variable(hidden)] if hidden else []
            for (type_, _), parameter in zip(pairs, given, strict=True):
                operands.append(wrapper.variable(type_) if type_ else parameter)
                if type_:
                    wrapper.store(parameter, operands[-1])
            returned = wrapper.add(replace(call, operands=tuple(operands), name="", metadata=()))
            wrapper.ret(wrapper.load(hidden, operands[0]) if hidden else returned)
        value = self.builder.call(name, result, *values)
        if hidden:
            self.builder.store(value, call.operands[0])
        return hidden is not None or value


def lower_functions(context: Context, module: Module, other_roots: Sequence[str] = ()) -> Module:
    """Those that the root calls. Of the debug info, only their instructions' lines remain."""
    unconstrain(module)
    context.lowered = context.called_from(module, [context.root, *other_roots])
    for function in map(module.function, context.lowered):
        _keep_places(module, function)
        if context.mode not in ("batch", "forward"):
            mark_lives(module, function, context.rules)
            drop_idle_phis(module, function)
        # Each invoke comes back with a block of its own to return to, so code can follow the call.
        module.add(function := as_calls(function))
        if context.mode != "batch":
            rejoin_words(module, function)
        lowering = _Lowering(module, function, context.rules)
        lowering.builder.rewrite(lowering.visit)
        restore_invokes(lowering.builder)
    strip_debug_info(module)
    return module
