"""Makes a copy of a kernel's code that ends the call where it would leave one of its arrays, or
divide by zero.

Derivatives and batches are made from that copy. A shadow is as long as its array and is used at
the same places, so the same checks keep it whole.
"""

import copy
from dataclasses import replace
from itertools import pairwise

from gradalog.driver.program import Program
from gradalog.emit.bounds import CheckedCopy, Lending, Loan, lend
from gradalog.emit.plan import BoundsPlan
from gradalog.engine import escape_symbol
from gradalog.extract.declared import Source
from gradalog.extract.facts.module import extract_facts
from gradalog.extract.passes.promotion import with_dispatchers
from gradalog.extract.passes.rebasing import rebase_pointers
from gradalog.extract.passes.simplify import reached_part, simplify
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module
from gradalog.ir.types import I1, PTR, VOID, Integer
from gradalog.ir.values import Global, Local, Value, integer, symbol
from gradalog.kernels.interface import Fault
from gradalog.kernels.kernel import Kernel, Writer, fail_if
from gradalog.kernels.trees import Leaf

_DIVISIONS = lines.with_opcode("sdiv", "udiv", "srem", "urem")
_CANONICAL = ["unify_function_exit_nodes", "loop_simplify", "lcssa", "instruction_namer"]
_END = "gradalog.end"


def _define_check(module: Module, name: str, type_: Integer, signed: bool) -> None:
    builder, (dividend, divisor) = Builder.define(module, name, VOID, [type_] * 2, "alwaysinline")
    is_zero = builder.compare("eq", divisor, 0)
    fail_if(builder, is_zero, Fault.DIVISION, "the function divided an integer by zero")
    if signed:
        least = builder.compare("eq", dividend, -(1 << type_.bits - 1))
        overflows = builder.emit("and", I1, least, builder.compare("eq", divisor, -1))
        fail_if(builder, overflows, Fault.STOP, "the function divided the least integer by -1")
    builder.ret()


def _checked(module: Module, division: Instruction) -> list[Instruction]:
    type_, sign = division.type, division.opcode[0]
    if not (isinstance(type_, Integer) and isinstance(division.operands[1], Local)):
        return [division]
    if (name := f"gradalog.check.{sign}div.{type_}") not in module:
        _define_check(module, name, type_, sign == "s")
    return [Instruction("call", VOID, division.operands, callee=Global(PTR, name)), division]


def check_divisions(module: Module) -> None:
    """Of scalars. A batch divides vectors, and so it is made from code that has the checks."""
    lines.rewrite(module, module.bodies(), _DIVISIONS, _checked)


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
    facts["read_only_parameter"] = [
        (escape_symbol(symbol(name)), index)
        for name in module.functions
        for index, parameter in enumerate(module.header(name).parameters)
        if {"readonly", "readnone"} & set(parameter.attributes)
    ]
    derived = [name for name in BoundsPlan.shapes if name not in rules.program.inputs]
    return BoundsPlan(facts | rules.derive(facts, derived))


def _prepared(program: Program, root: str, rules: Rules) -> tuple[Module, list[str], BoundsPlan]:
    """What the root reaches, the definitions there that stay the program's own, and the plan."""
    program.module = with_dispatchers(program.module)
    module, taken = reached_part(program.module, root, (), rules)
    variadic = [name for name in module.bodies() if module.header(name).variadic]
    closed = [name for name in module.bodies() if symbol(name) in rules.shielded] + variadic
    shared = list(dict.fromkeys(filter(module.is_defined, (*module.variables, *taken, *closed))))
    rebase_pointers(module)
    module = simplify(module, program.module, [root, *shared], rules, unroll=False)
    module = after_passes(module, *_CANONICAL)
    taken = [name for name in taken if name in module]  # less unused declarations
    reached = module.reachable([root, *taken], enter=lambda name: name not in closed)
    analysed = [name for name in reached if module.has_body(name) and name not in closed]
    return module, shared, _plan(module, root, analysed, taken, rules)


class Lender(Writer):
    """Writes the kernel that lends its arrays to the user's function."""

    def __init__(self, outline: Kernel) -> None:
        """An input is marked as written unless it is declared const."""
        super().__init__(outline, "lend")
        self.leaves, self._loans = {leaf.name: leaf for leaf in outline.inputs}, list[Loan]()

    def lend(self, loan: Loan, address: Value, size: Value, is_own: bool) -> Value:
        self._loans.append(loan)
        return lend(self.builder, address, size, len(self._loans) - 1, is_own)

    def lend_array(self, leaf: Leaf) -> Value:
        loan = Loan(leaf.name, leaf.itemsize)
        return self.lend(loan, self.inputs[leaf.name], self.bytes(leaf), is_own=False)

    def finish_checked(self, is_transformed: bool) -> Kernel:
        """Only those inputs stay marked as written that may be."""
        kernel, program = self.finish(), self.kernel.program
        if not any(leaf.shape for leaf in kernel.inputs) and not self._loans:
            return kernel
        rules = copy.copy(program.rules.in_mode("batch"))
        inside = rules.tables["checked_inside"]
        rules.substitutes = {k: v for k, v in program.rules.substitutes.items() if k in inside}
        if not is_transformed:  # so no rule will look for a function by its name
            rules.shielded = frozenset()
        module, shared, plan = _prepared(program, kernel.name, rules)
        lent = Lending(module, plan, kernel.name, self._loans)
        stored, exposed = lent.named(plan.lent_written), lent.named(plan.lent_exposed)
        numbered = enumerate(kernel.inputs, len(kernel.lengths))
        written = {leaf.name for index, leaf in numbered if index in plan.written_parameter}

        def known(leaf: Leaf) -> Leaf:
            name = leaf.name
            if leaf.written and name in written:
                return leaf
            return replace(leaf, written=False, miswritten=name in stored, exposed=name in exposed)

        if self._loans:
            name = program.module.fresh_name(f"{kernel.name}.checked")
            lent.install([CheckedCopy(lent, x).write() for x in lent.functions.values()], name)
            del program.module.functions[kernel.name]
            program.add(module, [name], frozenset(filter(module.__contains__, shared)))
            program.link()
            kernel = replace(kernel, name=name)
        return kernel.with_inputs(known)
