"""Passes by value the variables that a team only reads.

A parallel region gets each variable by its address. That would keep its pointers in memory, and
have all threads add to the shadow of one scalar."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gradalog.extract.passes.context import Context
from gradalog.extract.passes.simplify import optimise
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module, references
from gradalog.ir.teams import team_functions
from gradalog.ir.types import PTR, Type
from gradalog.ir.values import Value

Field = tuple[int, Type]
"""An offset into a variable, and what is loaded there."""

_MOST_FIELDS = 64
_LEVELS = 2
"""flang passes the address of a struct of addresses."""


class _Uses:
    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._users = module, defaultdict[Value, list[Instruction]](list)
        self.locals = {each.value for each in function.instructions() if each.opcode == "alloca"}
        for instruction in function.instructions():
            for operand in dict.fromkeys(instruction.operands):
                self._users[operand].append(instruction)

    def of(
        self, pointer: Value, offset: int | None = 0
    ) -> Iterator[tuple[Instruction, Value, int | None]]:
        """Through GEPs: each user, the address that it gets, and the offset of that if known."""
        for user in self._users[pointer]:
            if user.opcode != "getelementptr" or not user.element or user.type != PTR:
                yield user, pointer, offset
                continue
            added, strides = self._module.layout.displacement(user.element, user.operands[1:])
            yield from self.of(user.value, None if offset is None or strides else offset + added)

    def loads(self, pointer: Value) -> dict[Instruction, Field]:
        """None of them if it has any other use."""
        found = {}
        for user, _, offset in self.of(pointer):
            if user.opcode != "load" or user.flags or offset is None:
                return {}
            found[user] = offset, user.type
        return found

    def _keeps(self, user: Instruction, address: Value) -> bool:
        if user.opcode in ("load", "store"):
            return user.opcode == "store" and user.operands[0] == address
        if user.callee_name not in self._module.functions:
            return True
        taken = self._module.header(user.callee_name or "").parameters
        places = [index for index, each in enumerate(user.operands) if each == address]
        return any(
            at >= len(taken) or "captures(none)" not in taken[at].attributes for at in places
        )

    def is_only_way(self, call: Instruction, index: int) -> bool:
        """The argument is a local variable that the callee can reach in no other way."""
        if (variable := call.operands[index]) not in self.locals:
            return False
        uses = list(self.of(variable))
        ways = sum(call.operands.count(address) for user, address, _ in uses if user is call)
        return ways == 1 and not any(self._keeps(user, address) for user, address, _ in uses)


def _pass_fields(module: Module, team: Function) -> bool:
    """Tells whether there were any."""
    callers = [
        module.function(n) for n in module.bodies() if team.name in references(module.text(n))
    ]
    sites = [
        (uses, call)
        for caller, uses in ((each, _Uses(module, each)) for each in callers)
        for call in caller.instructions()
        if call.callee_name == team.name
    ]
    own, builder = _Uses(module, team), Builder(module, team)
    fields: dict[int, dict[Field, Instruction]] = {}
    parameters, given = list[Parameter](), dict[Instruction, Value]()
    for index, parameter in enumerate(team.parameters):
        loads = own.loads(parameter.value)
        if not 0 < len({*loads.values()}) <= _MOST_FIELDS or not all(
            uses.is_only_way(call, index) for uses, call in sites
        ):
            parameters.append(parameter)
            continue
        fields[index] = {field: load for load, field in loads.items()}
        new = {field: Parameter(field[1], builder.fresh(parameter.name)) for field in fields[index]}
        parameters += new.values()
        given |= {load: new[field].value for load, field in loads.items()}
    if not fields:
        return False
    gone = {team.parameters[index].value for index in fields}
    team.parameters = parameters

    def without_addresses(instruction: Instruction) -> Value | bool:
        if instruction.opcode == "getelementptr" and instruction.operands[0] in gone:
            gone.add(instruction.value)
        return given.get(instruction) or instruction.value in gone

    builder.rewrite(without_addresses)
    for caller in callers:
        _load_fields(Builder(module, caller), team, fields)
    return True


def _load_fields(
    builder: Builder, team: Function, fields: dict[int, dict[Field, Instruction]]
) -> None:
    def visit(call: Instruction) -> bool:
        if call.callee_name != team.name:
            return False
        operands = []
        for index, operand in enumerate(call.operands):
            operands += [operand] * (index not in fields)
            for (offset, type_), load in fields.get(index, {}).items():
                tags = tuple(pair for pair in load.metadata if pair[0] == "tbaa")
                operands.append(builder.load(type_, builder.offset(operand, offset), 1, tags))
        builder.add(replace(call, operands=tuple(operands), attributes=()))
        return True

    builder.rewrite(visit)


def pass_by_value(context: Context, module: Module) -> Module:
    for _ in range(_LEVELS):
        if not sum(_pass_fields(module, module.function(name)) for name in team_functions(module)):
            break
        module = optimise(context, after_passes(module, "sroa", "instruction_namer"))
    return module
