"""Makes a copy of a kernel's code that ends the call where it would leave one of its arrays.

Derivatives and batches are made from that copy. A shadow is as long as its array and is used at
the same places, so the same checks keep it whole.
"""

import copy
from dataclasses import replace
from itertools import pairwise

from gradalog.emit.bounds.checks import CheckedCopy
from gradalog.emit.bounds.loans import Lending, Loan, lend
from gradalog.emit.plan import BoundsPlan
from gradalog.extract.declared import Source
from gradalog.extract.facts.module import extract_facts
from gradalog.extract.passes.promotion import with_dispatchers
from gradalog.extract.passes.rebasing import rebase_pointers
from gradalog.extract.passes.simplify import reached_part, simplify
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.rule_set import Rules
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.lines import drop_callees
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module
from gradalog.ir.types import I1
from gradalog.ir.values import integer, symbol
from gradalog.kernels.kernel import Kernel, Writer, scalar_type
from gradalog.kernels.trees import Leaf, mapped

_CANONICAL = ["unify_function_exit_nodes", "loop_simplify", "lcssa", "instruction_namer"]

_END = "gradalog.end"


def _is_canonical(function: Function) -> bool:
    flow = Flow(function)
    return len(flow.order) == len(function.blocks) and all(
        len(loop.entries) == 1 and len(flow.predecessors[loop.header]) == 2 for loop in flow.loops
    )


def _as_the_rules_see(function: Function) -> Function:
    """With a path from each block to a return, since only such blocks have facts."""
    blocks = [Block(block.name, list(block.instructions)) for block in function.blocks]
    end = Block(_END, [Instruction("ret")])
    for block in blocks:
        if not block.successors:
            block.instructions.append(Instruction("br", labels=(_END,)))
    seen = replace(function, blocks=[*blocks, end])
    if not _is_canonical(seen):
        # Then nothing is hoisted, and points-to need only know that any phi may close a cycle.
        for block, following in pairwise(seen.blocks):
            again = following if block is blocks[0] else block
            labels = again.name, following.name
            block.instructions.append(Instruction("br", operands=(integer(0, I1),), labels=labels))
    return seen


def _plan(
    module: Module, root: str, names: list[str], taken: list[str], rules: Rules
) -> BoundsPlan:
    seen = module.copy()
    for name in names:
        seen.add(_as_the_rules_see(module.function(name)))
    arguments = tuple(Argument(Source(x.name), "const") for x in module.header(root).parameters)
    request = Request(symbol(root), "forward", arguments, "const")
    facts = extract_facts(seen, root, names, request, rules, taken)
    derived = [name for name in BoundsPlan.shapes if name not in rules.program.inputs]
    return BoundsPlan(facts | rules.derive(facts, derived))


def lending(kernel: Kernel) -> Kernel:
    """`within_bounds` for a kernel that takes its arrays as they come."""
    writer, loans, lent = Writer(kernel, "lend"), list[Loan](), {}
    for leaf in (each for each in kernel.inputs if each.shape):
        address, size = writer.inputs[leaf.name], writer.bytes(leaf)
        lent[leaf.name] = lend(writer.builder, address, size, len(loans), is_own=False)
        loans.append(Loan(leaf.name, writer.builder.layout.size(scalar_type(leaf.dtype))))
    writer.call(kernel, writer.outputs, lent)
    kernel.program.module.set_linkage(kernel.name, "internal")
    return within_bounds(writer.finish(), loans, is_transformed=True)


def within_bounds(kernel: Kernel, loans: list[Loan], is_transformed: bool) -> Kernel:
    """The kernel has passed the `loans` through `lend`."""
    if not loans:
        return kernel
    program, root = kernel.program, kernel.name
    rules = copy.copy(program.rules.in_mode("batch"))
    if not is_transformed:  # so no rule will look for a function by its name
        rules.shielded = frozenset()
    program.module = with_dispatchers(program.module)
    module, taken = reached_part(program.module, root, (), rules)
    closed = [
        name
        for name in filter(module.has_body, module.functions)
        if symbol(name) in rules.shielded or module.header(name).variadic
    ]
    shared = list(dict.fromkeys(filter(module.is_defined, (*module.variables, *taken, *closed))))
    rebase_pointers(module)
    module = simplify(module, None, [root, *shared], rules, unroll=False)
    drop_callees(module)
    module = after_passes(module, *_CANONICAL)
    taken = [name for name in taken if name in module]  # less unused declarations
    reached = module.reachable([root, *taken], enter=lambda name: name not in closed)
    analysed = [name for name in reached if module.has_body(name) and name not in closed]
    plan = _plan(module, root, analysed, taken, rules)
    lent = Lending(module, plan, root, loans)
    name = program.module.fresh_name(f"{root}.checked")
    lent.install([CheckedCopy(lent, each).write() for each in lent.functions.values()], name)
    del program.module.functions[root]
    program.add(module, [name], frozenset(filter(module.__contains__, shared)))
    program.link()
    written, exposed = lent.named(plan.lent_written), lent.named(plan.lent_exposed)

    def known(leaf: Leaf) -> Leaf:
        if leaf.written or not leaf.shape:
            return leaf
        return replace(leaf, miswritten=leaf.name in written, exposed=leaf.name in exposed)

    return replace(kernel, name=name, arguments=tuple(mapped(known, x) for x in kernel.arguments))
