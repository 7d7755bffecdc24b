"""Turns a call through a pointer into comparisons and direct calls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gradalog.extract.declared import Source
from gradalog.extract.facts.module import FALLBACK, extract_facts
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.jumps import canonicalise_flow
from gradalog.extract.passes.lowering import lower_functions
from gradalog.extract.passes.simplify import optimise
from gradalog.extract.requests.request import Argument, Request
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module, addresses_taken, references
from gradalog.ir.names import Names
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR, VOID
from gradalog.ir.unwinding import rename_predecessor
from gradalog.ir.values import Global, Local, Value, spell, symbol


def with_dispatchers(program: Module) -> Module:
    """Each ifunc, as `target_clones` makes, becomes a function that calls its resolver's choice."""
    ifuncs = [name for name in program.variables if program.variable(name).keyword == "ifunc"]
    module = program.copy() if ifuncs else program
    for name in ifuncs:
        resolver = references(module.variable(name).rest)[-1]
        versions = filter(module.functions.get, addresses_taken(module.text(resolver)))
        header = next(map(module.header, versions), None)
        if header is None or header.variadic:
            continue
        del module.variables[name]
        builder, given = Builder.define(module, name, header.result, header.signature.parameters)
        call = call_of(header, given)
        builder.function.prefix += call.flags
        builder.function.parameters[:] = [
            replace(own, attributes=words)
            for own, words in zip(builder.function.parameters, call.attributes, strict=True)
        ]
        builder.ret(builder.add(replace(call, callee=builder.call(resolver, PTR))))
    return module


def _promote(builder: Builder, index: int, targets: Sequence[str], is_open: bool) -> None:
    head, tail = builder.block, builder.new_block("after")
    call, blocks = head.instructions[index], {b.name: b for b in builder.function.blocks}
    pointer = call.callee
    assert pointer is not None
    head.instructions, tail.instructions = head.instructions[:index], head.instructions[index + 1 :]
    if call.opcode == "invoke":
        tail.instructions = [Instruction("br", labels=call.labels[:1])]
        call = replace(call, labels=(tail.name, call.labels[1]))
    for name in tail.successors:
        rename_predecessor(blocks[name], head.name, tail.name)
    results: list[tuple[Value, str]] = []

    def finish(variant: Instruction) -> None:
        results.append((builder.add(replace(variant, name="")), builder.block.name))
        if variant.opcode == "call":
            builder.jump(tail.name)

    for target in targets:
        if builder.module.header(target).signature == call.signature:
            direct, other = builder.new_block("direct"), builder.new_block("other")
            builder.branch(
                builder.compare("eq", pointer, Global(PTR, target)), direct.name, other.name
            )
            builder.block = direct
            finish(replace(call, callee=Global(PTR, target)))
            builder.block = other
    if not results:
        finish(call)
    elif is_open:
        finish(replace(call, suffix=f"{call.suffix} {FALLBACK}"))
    else:
        builder.call("llvm.trap", VOID)
        builder.emit("unreachable", VOID)
    values, labels = zip(*results, strict=True)
    if call.name:
        tail.instructions.insert(0, Instruction("phi", call.type, values, call.name, labels=labels))
    for pad in (blocks[name] for name in call.labels[1:]):
        for place, phi in enumerate(pad.phis):
            pairs = [
                (value, new)
                for value, label in zip(phi.operands, phi.labels, strict=True)
                for new in (labels if label == head.name else [label])
            ]
            operands, sources = zip(*pairs, strict=True)
            pad.instructions[place] = replace(phi, operands=operands, labels=sources)


def _call_targets(context: Context, module: Module) -> tuple[dict[str, list[str]], set[str]]:
    """By the calls' names in the facts: where each may lead, and those that may lead elsewhere."""
    root, rules = context.root, context.rules
    arguments = tuple(Argument(Source(p.name), "const") for p in module.function(root).parameters)
    request = Request(symbol(root), context.mode, arguments, "const")
    facts = extract_facts(module, root, context.lowered, request, rules, context.taken)
    found, targets = rules.ask(facts, ["call_target", "open_call"], rules.engine), defaultdict(list)
    for call, callee in found["call_target"]:
        targets[call].append(spell(callee))
    return targets, {call for (call,) in found["open_call"]}


def promote_calls(context: Context, module: Module) -> Module:
    """Asks the rules where each pointer may lead, calls those directly, and optimises again."""
    if context.mode == "batch":
        return module
    functions = map(module.function, context.called_from(module, [context.root]))
    if not any(isinstance(each.callee, Local) for f in functions for each in f.instructions()):
        return module
    module = canonicalise_flow(context, lower_functions(context, module, context.taken))
    targets, open_ = _call_targets(context, module)
    for function in map(module.function, context.lowered):
        builder, names = Builder(module, function), Names(function)
        for block in list(function.blocks):
            for index, (name, _) in reversed(list(enumerate(names.instructions(block)))):
                if name in targets:
                    builder.block = block
                    _promote(builder, index, targets[name], name in open_)
    return optimise(context, after_passes(module, "instruction_namer"))
