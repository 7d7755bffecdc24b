"""Lets LLVM round the function's own arithmetic otherwise, where the rules say that it may."""

from dataclasses import replace

from gradalog.emit.plan import Plan
from gradalog.emit.runtime import FLAGS
from gradalog.emit.runtime.variants import PURE, Variant, offering
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.targets import features_of, target_of
from gradalog.ir.values import spell


def as_pure(
    module: Module, plan: Plan, owner: Function, call: Instruction, name: str
) -> Instruction:
    """A call of the mathematical function `name`, with the vector variants that its `owner` has
    the registers for."""
    features, types = features_of(module, owner.suffix), {each.type for each in call.operands}
    features += [] if target_of(module, owner.suffix) else plan.default_feature
    variants = [
        Variant(symbol, letter, lanes, len(call.operands))
        for feature, symbol, letter, lanes in plan.vector_form[name, str(call.type)]
        if feature in features and types == {call.type}
    ]
    return replace(call, suffix=f"{PURE} {offering(call.callee_name or '', variants)}".strip())


def relax(
    module: Module, plan: Plan, owner: Function, name: str, instruction: Instruction
) -> Instruction:
    if name in plan.reassociated and "fast" not in instruction.flags:
        instruction = replace(instruction, flags=tuple(dict.fromkeys((*instruction.flags, *FLAGS))))
    if name in plan.relaxed_call:
        instruction = as_pure(module, plan, owner, instruction, plan.relaxed_call[name])
    return instruction


def relax_functions(module: Module, plan: Plan) -> None:
    """In the clones themselves, which first runs call too."""
    always = {name for name, when in plan.relaxed.items() if when == "always"}
    for owner in {plan.function_of(name) for name in always}:
        names = Names(function := module.function(spell(owner)))
        for block in function.blocks:
            block.instructions = [
                relax(module, plan, function, name, each) if name in always else each
                for name, each in names.instructions(block)
            ]
