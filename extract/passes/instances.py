"""Puts a substitute in the place of an instance of a C++ template, whose body is at hand."""

from gradalog.extract.frontends.source_names import template_numbers
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Parameter
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of
from gradalog.ir.types import VOID
from gradalog.ir.values import integer, symbol


def is_as_compiled(module: Module, program: Module, name: str) -> bool:
    """The optimiser may change how an internal function is called, and keep its name."""
    if name not in program.functions or program.is_static(name):
        return False
    return module.header(name).signature == program.header(name).signature


def _gives_way(program: Module, rules: Rules, name: str) -> bool:
    stem = rules.stem(symbol(name))
    reached = (rules.stem(symbol(each)) for each in program.reachable([name]))
    return any((stem, other) in rules.gives_way_to for other in reached)


def _fits(given: Parameter, taken: Parameter) -> bool:
    """A reference says how large its object is, which shows a class with other members."""
    sizes = {each for each in taken.attributes if each.startswith("dereferenceable")}
    return given.type == taken.type and sizes <= set(given.attributes)


def instance_substitute(
    module: Module, program: Module, rules: Rules, name: str, body: Function
) -> str | None:
    """A function of the instance's type that calls `body`, or None if the instance must stay.
    `body` may leave out the last arguments."""
    if not is_as_compiled(module, program, name) or _gives_way(program, rules, name):
        return None
    instance, numbers = program.header(name), list(map(integer, template_numbers(symbol(name))))
    given, taken = instance.parameters, body.parameters[len(numbers) :]
    if instance.result != body.result or len(given) < len(taken):
        return None
    if not all(map(_fits, given, taken)):
        return None
    own, types = module.fresh_name("gradalog.instance"), instance.signature.parameters
    builder, values = Builder.define(module, own, instance.result, types)
    result = builder.add(call_of(body, [*numbers, *values[: len(taken)]]))
    builder.ret(result if instance.result != VOID else None)
    return own
