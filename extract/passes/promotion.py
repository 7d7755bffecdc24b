"""Turns a call through a pointer into comparisons and direct calls."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gradalog.extract.declared import source_parameters
from gradalog.extract.facts.module import FALLBACK, extract_facts
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.iterations import unmark_lives
from gradalog.extract.passes.jumps import canonicalise_flow
from gradalog.extract.passes.lowering import lower_functions
from gradalog.extract.passes.simplify import optimise
from gradalog.extract.requests.request import Argument, Request
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module, addresses_taken, references
from gradalog.ir.names import Names
from gradalog.ir.targets import call_of
from gradalog.ir.trampolines import (
    chain_in,
    pointer_signature,
    procedure_in,
    show_chains,
    takes_chain,
)
from gradalog.ir.types import I1, PTR, VOID
from gradalog.ir.values import Global, Local, Value, integer, integer_of, spell, symbol

DISPATCHER = "gradalog.promoted"
_UNKNOWN_TARGET = (
    "gradalog: a differentiated function calls through a pointer that leads to none of the "
    "functions that it was compiled with\n"
)
_MOST_INLINED = 2
"""Calls with more targets share their comparisons. Each `std::function` may hold any closure, and
a copy of them all at each of its uses would take the rules minutes."""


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
        given = [replace(each, name=f"p{index}") for index, each in enumerate(header.parameters)]
        call = call_of(header, [each.value for each in given])
        module.add(Function(name, header.result, given, prefix=("internal", *call.flags)))
        builder = Builder(module, module.function(name))
        builder.ret(builder.add(replace(call, callee=builder.call(resolver, PTR))))
    return module


def _dispatcher(
    module: Module,
    call: Instruction,
    targets: Sequence[str],
    is_open: bool,
    fixed: dict[int, Value],
) -> str:
    """A new function that does the comparing. LLVM inlines a small one, even into an invoke.
    All its calls have the `fixed` operands."""
    name, types = module.fresh_name(DISPATCHER), [PTR, *(v.type for v in call.operands)]
    inlining = "alwaysinline" if len(targets) <= _MOST_INLINED else "noinline"
    builder, (pointer, *given) = Builder.define(module, name, call.type, types, inlining)
    given = [fixed.get(index, value) for index, value in enumerate(given)]
    inner = replace(call, opcode="call", name="", callee=pointer, operands=tuple(given), labels=())
    for header in sorted(map(module.header, targets), key=takes_chain):
        direct, other = builder.new_block("direct"), builder.new_block("other")
        target, is_nested = Global(PTR, header.name), takes_chain(header)
        held = procedure_in(builder, pointer) if is_nested else pointer
        builder.branch(builder.compare("eq", held, target), direct.name, other.name)
        builder.block = direct
        chained = call_of(header, [*given, chain_in(builder, pointer)]) if is_nested else None
        builder.ret(builder.add(chained or replace(inner, callee=target)))
        builder.block = other
    if is_open:
        builder.ret(builder.add(replace(inner, suffix=f"{call.suffix} {FALLBACK}")))
    else:
        message = builder.string(_UNKNOWN_TARGET)
        builder.call("gradalog.stop_if", VOID, integer(1, I1), message, traits="nounwind cold")
        builder.emit("unreachable", VOID)
    return name


def _call_targets(
    context: Context, module: Module
) -> tuple[dict[str, list[str]], set[str], set[str]]:
    """By the calls' names in the facts: where each may lead, those that may lead elsewhere, and
    those of closures."""
    root, rules = context.root, context.rules
    sources, layouts = source_parameters(
        context.program if root in context.program else module, root
    )
    arguments = tuple(Argument(source, "const") for source in sources)
    request = Request(symbol(root), context.mode, arguments, "const", layouts)
    facts = extract_facts(module, root, context.lowered, request, rules, context.taken)
    facts["promotes_calls"] = [()]
    found = rules.ask(facts, ["call_target", "open_call", "closure_operand"], rules.engine)
    targets = defaultdict(list)
    for call, callee in found["call_target"]:
        targets[call].append(spell(callee))
    return targets, {c for (c,) in found["open_call"]}, {c for c, _ in found["closure_operand"]}


def promote_calls(context: Context, module: Module) -> Module:
    """Asks the rules where each pointer may lead, calls those directly, and optimises again."""
    if context.mode == "batch":
        return module
    functions = map(module.function, context.called_from(module, [context.root]))
    if not any(isinstance(each.callee, Local) for f in functions for each in f.instructions()):
        return module
    module = canonicalise_flow(context, lower_functions(context, module, context.taken))
    targets, open_, closures = _call_targets(context, module)
    dispatchers: dict[object, str] = {}
    for function in map(module.function, context.lowered):
        for block in function.blocks:
            for index, (name, call) in enumerate(Names(function).instructions(block)):
                headers = map(module.header, targets[name])
                fitting = [f.name for f in headers if pointer_signature(f) == call.signature]
                if not (fitting and call.callee):
                    continue
                is_open, own = name in open_, name if len(fitting) <= _MOST_INLINED else ""
                form = call.flags, call.attributes, call.suffix, *(v.type for v in call.operands)
                # Each task of a closure's manager gets a dispatcher, so that the others drop out.
                numbers = enumerate(call.operands if name in closures else ())
                fixed = {at: value for at, value in numbers if integer_of(value) is not None}
                key = own, is_open, name in closures, form, *fixed.items(), *sorted(fitting)
                if key not in dispatchers:
                    dispatchers[key] = _dispatcher(module, call, fitting, is_open, fixed)
                block.instructions[index] = replace(
                    Instruction(call.opcode, call.type, (call.callee, *call.operands), call.name),
                    callee=Global(PTR, dispatchers[key]),
                    labels=call.labels,
                    metadata=call.metadata,
                )
        unmark_lives(module, function)
    show_chains(module)
    return optimise(context, after_passes(module, "instruction_namer"))
