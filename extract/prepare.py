"""From the linked program to the module that the rules see: optimised, canonical and cloned."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from gradalog.base.errors import InputError
from gradalog.extract.passes.captures import pass_by_value
from gradalog.extract.passes.cloning import clone_callees
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.copyin import order_copyin
from gradalog.extract.passes.exceptions import cut_handlers, lower_exceptions
from gradalog.extract.passes.fixed_points import enter_loops, outline_passes
from gradalog.extract.passes.intrinsics import lower_intrinsics
from gradalog.extract.passes.jumps import canonicalise_flow
from gradalog.extract.passes.library import use_own_substitutes
from gradalog.extract.passes.lowering import lower_functions
from gradalog.extract.passes.openmp import open_regions
from gradalog.extract.passes.promotion import promote_calls, with_dispatchers
from gradalog.extract.passes.rebasing import rebase_pointers
from gradalog.extract.passes.root_orders import raise_orders
from gradalog.extract.passes.simplify import companions, optimise, reached_part
from gradalog.extract.passes.team_atomics import mark_atomics, show_additions
from gradalog.extract.passes.threads import gather_threads
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.values import spell, symbol

MOST_INSTRUCTIONS = 250_000


def passes(context: Context, function: str) -> list[Callable[[Module], Module]]:
    """In order. Each uses up its module. IR is verified whenever it goes through LLVM."""
    return [
        rebase_pointers,
        partial(raise_orders, context),
        partial(enter_loops, context),
        partial(lower_intrinsics, context),
        partial(open_regions, context),
        partial(order_copyin, context),
        partial(gather_threads, context),
        partial(mark_atomics, context),
        partial(optimise, context),
        partial(_refuse_if_too_large, context, function),
        partial(pass_by_value, context),
        partial(promote_calls, context),
        partial(lower_exceptions, context),
        partial(outline_passes, context),
        partial(cut_handlers, context),
        show_additions,
        partial(lower_functions, context),
        partial(canonicalise_flow, context),
        partial(clone_callees, context),
    ]


@dataclass(frozen=True)
class Prepared:
    text: str
    """The module: the clones, and the parts of the program that they refer to."""
    root: str
    origins: dict[str, str]
    """For each clone, the function that it was made from. The rules analyse just the clones."""
    shared: frozenset[str]
    """The definitions that stand for the program's own, and must not exist twice beside it."""
    seen_through: frozenset[str]
    """The functions whose bodies were open to the optimiser. A later rule for one is too late."""
    catches: bool = False
    """It follows exceptions to their handlers."""


def _refuse_if_too_large(context: Context, function: str, module: Module) -> Module:
    """Counts lines, so that the answer comes before any of them is parsed."""
    is_analysed = partial(context.is_analysed, module)
    reached = filter(is_analysed, module.reachable([context.root], is_analysed))
    size = sum(lines.count(module, name) for name in reached)
    if size > MOST_INSTRUCTIONS:
        raise InputError(
            f"`{function}` reaches {size:,} instructions, more than {MOST_INSTRUCTIONS:,}; "
            "name the parts that need no derivative in `inactive_function` rules"
        )
    return module


def _wrap(module: Module, name: str) -> str:
    """A function that only calls `name`, so that the rule for that applies."""
    header = module.header(name)
    types = header.signature.parameters
    suffix = " ".join(code_attributes(module, header))
    builder, values = Builder.define(module, module.fresh_name(name), header.result, types, suffix)
    body = module.function(name).instructions()
    places = (module.metadata.place(each.attached("dbg")) for each in body)
    place = next((each for each in places if each and each.line), None)
    located = ((PLACE, module.metadata.add_place(place)),) if place else ()
    builder.ret(builder.add(replace(call_of(header, values), metadata=located)))
    return builder.function.name


def prepare(
    program: Module,
    function: str,
    mode: str,
    rules: Rules,
    excluded: Collection[str] = (),
    may_catch: bool = True,
) -> Prepared:
    """No call through a pointer is taken to lead to one of the `excluded` functions."""
    root, rules = spell(function), rules.in_mode(mode)
    module, taken = reached_part(with_dispatchers(program), root, excluded, rules)
    seen_through = frozenset(map(symbol, module.bodies())) - rules.shielded
    if not module.has_body(root) or function in rules.shielded:
        root = _wrap(module, root)
        use_own_substitutes(module, rules)
    shielded = [name for name in map(spell, sorted(rules.shielded)) if name in module]
    helpers = companions(module, shielded, rules)
    exported = dict.fromkeys([root, *taken, *shielded, *helpers])
    own = [n for n in (*module.variables, *exported) if n in program and program.is_defined(n)]
    own = [name for name in own if module.is_defined(name)]
    variables = set(module.variables)

    context = Context(program, rules, mode, root, taken, exported, may_catch)
    for run in passes(context, function):
        module = run(module)

    clone = next(iter(context.origins))
    module.keep_reachable([clone, *helpers])
    shared = frozenset(name for name in own if name in module)
    for name in shared:
        module.set_linkage(name, "internal" if program.is_static(name) else "")
    # A substitute's strings and tables are exported by the optimiser, and would clash.
    for name in filter(module.is_defined, module.variables.keys() - variables):
        if module.variable(name).keyword == "constant" or name.startswith("gradalog.thread."):
            module.set_linkage(name, "internal")
    module.metadata.named.clear()
    text = str(Native(str(module)))
    return Prepared(text, clone, context.origins, shared, seen_through, context.catches)
