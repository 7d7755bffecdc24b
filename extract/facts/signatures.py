"""The signatures of the user's helper functions, and of the calls that they may serve."""

from collections.abc import Collection, Iterable

from gradalog.extract.facts.rows import Rows
from gradalog.extract.rule_set import Rules
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import Type
from gradalog.ir.values import spell, symbol


def add_signature_facts(
    rows: Rows, module: Module, analysed: Collection[str], rules: Rules
) -> None:
    def add(owner: str, result: Type, passed: Iterable[tuple[Type, tuple[str, ...]]]) -> None:
        for index, (type_, attributes) in enumerate(passed):
            rows.add("passed", owner, index, str(type_))
            if copied := by_value(attributes):
                rows.add("passed_copy", owner, index, str(copied))
        for index, leaf in enumerate(module.layout.leaves(result)):
            rows.add("gives", owner, index, str(leaf.type))

    helpers = {spell(helper) for _, helper in rules.companions} & module.functions.keys()
    for helper in map(module.header, helpers):
        passed = [(parameter.type, parameter.attributes) for parameter in helper.parameters]
        hidden = hidden_result(passed[0][1]) if passed else None
        add(symbol(helper.name), hidden or helper.result, passed[bool(hidden) :])
        if helper.variadic:
            rows.add("variadic_helper", symbol(helper.name))
    for function in map(module.function, analysed if helpers else ()):
        for block in function.blocks:
            for name, call in Names(function).instructions(block):
                if call.callee_name and call.callee_name not in analysed:
                    attributes = call.attributes or ((),) * len(call.operands)
                    types = (value.type for value in call.operands)
                    add(name, call.type, zip(types, attributes, strict=True))
