"""Makes each parallel region of OpenMP a plain call of a team function."""

from dataclasses import replace
from functools import partial

from gradalog.extract.passes.context import Context
from gradalog.extract.passes.library import declare_body
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.teams import team_attributes
from gradalog.ir.types import I32, PTR, VOID
from gradalog.ir.values import Global, Value, affixed, integer, integer_of, symbol

_LAUNCH, _CHOOSE_SIZE, _NUMBER = (
    f"gradalog.openmp.{name}" for name in ("launch", "choose_size", "number_thread")
)
_MONOTONIC, _NONMONOTONIC = 1 << 29, 1 << 30
_YES, _NO = integer(1, I32), integer(0, I32)


def _team_function(module: Module, region: Function) -> Function:
    """A region's own function first takes the addresses of two numbers of its thread."""
    suffix = " ".join([*code_attributes(module, region), *team_attributes(_LAUNCH)])
    name, taken = module.fresh_name(affixed(region.name, ".team")), region.parameters[2:]
    builder, _ = Builder.define(module, name, VOID, [], suffix)
    for each in taken:
        attributes = tuple(word for word in each.attributes if word != "noalias")
        builder.function.parameters.append(
            replace(each, name=builder.fresh(each.name), attributes=attributes)
        )
    given = [each.value for each in builder.function.parameters]
    numbers = builder.variable(I32), builder.variable(I32)
    builder.add(call_of(declare_body(module, _NUMBER), numbers))
    builder.add(replace(call_of(region, [*numbers, *given]), suffix="alwaysinline"))
    builder.ret()
    return builder.function


class _Regions:
    def __init__(self, context: Context, module: Module) -> None:
        self._module, self._rules = module, context.rules
        self._teams: dict[str, Function] = {}

    def role(self, name: str | None) -> str:
        row = self._rules.tables["starts_region"].get(self._rules.stem(symbol(name or "")))
        return row[0] if row else ""

    def _region(self, callee: Value | None, arguments: tuple[Value, ...]) -> Function | None:
        if not (isinstance(callee, Global) and self._module.has_body(callee.name)):
            return None
        header = self._module.header(callee.name)
        fits = header.signature.parameters == (PTR, PTR, *(each.type for each in arguments))
        return header if fits else None

    def _start(
        self,
        builder: Builder,
        at: Instruction,
        region: Function,
        given: tuple[Value, ...],
        many: Value,
    ) -> bool:
        if region.name not in self._teams:
            self._teams[region.name] = _team_function(self._module, region)
        calls = (
            call_of(declare_body(self._module, _CHOOSE_SIZE), [many]),
            call_of(self._teams[region.name], given),
        )
        place = tuple(pair for pair in at.metadata if pair[0] == "dbg")
        for call in calls:
            builder.add(replace(call, metadata=place))
        return True

    def _visit(
        self, builder: Builder, alone: dict[int, Function | None], call: Instruction
    ) -> bool:
        operands = call.operands
        if id(call) in alone:
            region = alone[id(call)]
            return not region or self._start(builder, call, region, operands[2:], _NO)
        many: Value
        match self.role(call.callee_name) if call.opcode == "call" else "":
            case "forks":
                many, given = _YES, operands[3:]
            case "forks if":
                many, given = operands[3], operands[4:] * (operands[1] != _NO)
            case _:
                return False
        region = self._region(operands[2], given)
        return region is not None and self._start(builder, call, region, given, many)

    def _run_alone(self, function: Function) -> dict[int, Function | None]:
        """Where an `if` clause fails, the region is called between two calls of the runtime.
        Gives the three by their identities, and for the middle one the region."""
        found: dict[int, Function | None] = {}
        for block in function.blocks:
            calls = [each for each in block.instructions if each.opcode == "call"]
            calls = [each for each in calls if not (each.callee_name or "").startswith("llvm.")]
            for start, call, end in zip(calls, calls[1:], calls[2:], strict=False):
                roles = self.role(start.callee_name), self.role(end.callee_name)
                if roles == ("begins alone", "ends alone") and (
                    region := self._region(call.callee, call.operands[2:])
                ):
                    found |= {id(start): None, id(call): region, id(end): None}
        return found

    def rewrite(self, function: Function) -> None:
        builder = Builder(self._module, function)
        builder.rewrite(partial(self._visit, builder, self._run_alone(function)))


def open_regions(context: Context, module: Module) -> Module:
    """A batch runs them as they are, lane by lane."""
    regions = _Regions(context, module)
    starters = {name for name in module.functions if regions.role(name)}
    for name in module.bodies() if starters and context.mode != "batch" else ():
        if not starters.isdisjoint(references(module.text(name))):
            regions.rewrite(module.function(name))
    return module


def _monotonic(_: Module, call: Instruction) -> list[Instruction]:
    place, thread, schedule, *rest = call.operands
    if (number := integer_of(schedule)) is None or not number & _NONMONOTONIC:
        return [call]
    schedule = integer(number & ~_NONMONOTONIC | _MONOTONIC, I32)
    return [replace(call, operands=(place, thread, schedule, *rest))]


def keep_last_chunks(module: Module, rules: Rules) -> None:
    """Makes the loops with a `lastprivate` monotonic, in the whole program. Otherwise LLVM's
    runtime lets the thread with the last chunk steal another, and that value is lost."""
    prefixes = {role: prefix for role, (prefix,) in rules.tables["deals_chunks"].items()}
    starters = {name for name in module.functions if name.startswith(prefixes["starts"])}
    for name in module.bodies() if starters else ():
        if starters.isdisjoint(references(module.text(name))):
            continue
        flags = {
            call.operands[2] for call in lines.find(module, name, lines.calls_of(prefixes["next"]))
        }
        loads = lines.find(module, name, lines.with_opcode("load"))
        if any(load.operands[0] in flags for load in loads):
            lines.rewrite(module, [name], lines.calls_of(prefixes["starts"]), _monotonic)
