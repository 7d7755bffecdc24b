"""Sends the calls of a C++ template's instance to a wrapper in C, which may run the instance.

A wrapper takes, in this order:

- the alignment of the call's first argument, and then as many of the numbers among the template's
  arguments as it has more integers;
- a copy of the instance, which takes a pointer to some state after its own arguments;
- the call's arguments;
- that state, if it wraps a call inside another wrapper's instance."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gradalog.extract.frontends.name_patterns import fits_pattern
from gradalog.extract.frontends.source_names import template_numbers, template_scalar
from gradalog.extract.passes.instances import is_as_compiled
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR, VOID, Signature
from gradalog.ir.values import Global, integer, symbol

Finder = Callable[[str, str], Function | None]
"""Gives the header of a function in one of our files, which the module may then call."""


@dataclass(frozen=True)
class _Plan:
    instance: str
    body: str
    """As the rows name it."""
    wrapper: Function
    numbers: list[int]
    signature: Signature
    """That of the calls, once they pass any state."""
    inner: list["_Plan"]


def _alignment(function: Function) -> int:
    words = " ".join(function.parameters[0].attributes).split()
    return int(words[words.index("align") + 1]) if "align" in words else 1


class _Wrapping:
    def __init__(self, module: Module, program: Module, rules: Rules, find: Finder) -> None:
        self._module, self._program, self._rules, self._find = module, program, rules, find
        self._copies: dict[str, str] = {}

    def plan(self, name: str, file: str, body: str, is_inner: bool = False) -> _Plan | None:
        """None if the instance or one of its calls is not what the wrappers expect."""
        module = self._module
        if not module.has_body(name) or symbol(name) in self._rules.shielded:
            return None
        if not is_as_compiled(module, self._program, name):
            return None
        if not (wrapper := self._find(file, f"gradalog_{body}_{template_scalar(symbol(name))}")):
            return None
        instance, taken = module.header(name), wrapper.signature.parameters
        signature = Signature(instance.result, instance.signature.parameters + (PTR,) * is_inner)
        count, numbers = taken.index(PTR), [_alignment(instance), *template_numbers(symbol(name))]
        if Signature(wrapper.result, taken[count + 1 :]) != signature or len(numbers) < count:
            return None
        callees, inner = dict.fromkeys(references(module.text(name))[1:]), list[_Plan]()
        for _, own, pattern in (row for row in self._rules.wrapped_calls if row[0] == body):
            fitting = (each for each in callees if fits_pattern(symbol(each), pattern))
            plans = [self.plan(each, file, own, is_inner=True) for each in fitting]
            if not plans or None in plans:
                return None
            inner += filter(None, plans)
        return _Plan(name, body, wrapper, numbers[:count], signature, inner)

    def _unchanged_callees(self, name: str, changing: set[str]) -> dict[str, str]:
        """Copies of those that lead to a wrapped instance. No call in them will be redirected."""
        module = self._module
        below = module.reachable([name], module.has_body)[1:]
        new = [each for each in below if each in changing and each not in self._copies]
        for each in filter(module.has_body, new):
            self._copies[each] = module.fresh_name("gradalog.unchanged")
            lines.copy_function(module, each, self._copies[each])
        copies = [self._copies[each] for each in new if each in self._copies]
        lines.redirect_calls(module, self._copies, copies)
        return self._copies

    def _copy(self, plan: _Plan, changing: set[str]) -> str:
        module, tables = self._module, self._rules.tables
        wrappers = {each.instance: self.write(each, changing) for each in plan.inner}
        lines.copy_function(module, plan.instance, name := module.fresh_name("gradalog.wrapped"))
        if plan.body in tables["unchanged_instance"]:
            lines.redirect_calls(module, self._unchanged_callees(name, changing), [name])
        if marks := tables["passive_instance"].get(plan.body, ()):
            module.change_attributes(name, add=["noinline"], drop=["alwaysinline"])
        builder = Builder(module, module.function(name))
        state = builder.new_parameter(PTR, "state")

        def visit(call: Instruction) -> bool:
            if wrapper := wrappers.get(call.callee_name or ""):
                call = replace(call, callee=Global(PTR, wrapper), attributes=())
                builder.add(replace(call, operands=(*call.operands, state)))
            return bool(wrapper)

        builder.rewrite(visit)
        for mark in marks:
            with builder.before_end_of(builder.function.blocks[0]):
                builder.call(mark, VOID, traits="nounwind")
        return name

    def write(self, plan: _Plan, changing: set[str]) -> str:
        """A function that the instance's callers can call in its place."""
        copy = Global(PTR, self._copy(plan, changing))
        name, result = self._module.fresh_name("gradalog.instance"), plan.signature.result
        builder, values = Builder.define(self._module, name, result, plan.signature.parameters)
        arguments = [*map(integer, plan.numbers), copy, *values]
        builder.ret(builder.add(call_of(plan.wrapper, arguments)))
        return name


def wrap_instances(module: Module, program: Module, rules: Rules, find: Finder) -> dict[str, str]:
    """For each instance that has a wrapper, the function that is to be called in its place."""
    wrapping, rows = _Wrapping(module, program, rules, find), rules.tables["wraps_instances"]
    found = ((name, rows.get(rules.stem(symbol(name)))) for name in list(module.functions))
    plans = [plan for name, row in found if row and (plan := wrapping.plan(name, row[0], row[1]))]
    changing = module.reaching([plan.instance for plan in plans])
    return {plan.instance: wrapping.write(plan, changing) for plan in plans}
