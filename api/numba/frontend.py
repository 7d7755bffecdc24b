"""From a Numba function and the types of its arguments to IR that stands on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, product
from typing import Any

from numba.core import errors, types

from gradalog.base.errors import Refusal
from gradalog.driver.program import Program
from gradalog.extract.passes.simplify import simplify
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.code import Parameter
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module, renamed
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import Global, spell, symbol
from gradalog.kernels.bounds import Lender
from gradalog.kernels.interface import Linkage, table
from gradalog.kernels.kernel import Kernel
from gradalog.kernels.trees import Leaf, Tree
from gradalog.numba.adapter import KERNEL, adapted, numba_type
from gradalog.numba.bindings import names_used
from gradalog.numba.frozen import Watches, refusal_at
from gradalog.numba.lowering import lowering_raw, new_twin, raw_context
from gradalog.numba.reference_counts import drop_counts, root_facts
from gradalog.numba.symbols import CALLED_KERNEL, ENVIRONMENT, address_of

_UNRESOLVED = ".numba.unresolved$"
_LIST_DESTRUCTOR = ".dtor.list."
_OBJECTS = (
    "it hands values to Python, as `objmode` and `print` of an array do; "
    "move that out of the function"
)
_COMPILED = (
    "it calls a function of gradalog's, which is compiled already; apply one transformation to "
    "the other, as in jacobian(grad(f))"
)


@dataclass(frozen=True)
class Lowered:
    text: str
    name: str
    arguments: tuple[Tree, ...]
    result: Tree
    truncated: frozenset[str]
    """The floats among the arguments that it turns into integers, as `range` does."""

    def kernel(self, label: str, warn: Callable[[str], None]) -> Kernel:
        program = Program(module := Module(self.text), Rules())
        program.warn = warn
        absent = filterfalse(module.is_defined, (*module.variables, *module.functions))
        linkage = Linkage(imports=list(filter(address_of, absent)), owns_heap=True)
        return Kernel(program, label, self.arguments, self.result, self.name, linkage)


def _typed(dispatcher: Any, arguments: Sequence[Tree], result: Any) -> tuple[str, Tree, list[Any]]:
    label = dispatcher.py_func.__name__
    with lowering_raw() as twins:
        kinds = tuple(map(numba_type, arguments))
        twin = twins.of(dispatcher) if dispatcher._can_compile else new_twin(dispatcher)
        try:
            twin.compile(result(*kinds) if isinstance(result, types.Number) else kinds)
        except errors.NumbaError as error:
            given = ", ".join(map("{}: {}".format, twin._compiler.pysig.parameters, kinds))
            raise TypeError(f"Numba cannot compile `{label}` for ({given}):\n{error}") from None
        module, tree = adapted(raw_context(), twin.overloads[kinds], label, arguments)
        # Arrays cross calls as structs in memory, so only inlining shows where their data is.
        for function in module.functions:
            if not function.is_declaration and b"noinline" not in b" ".join(function.attributes):
                function.add_function_attribute("alwaysinline")
        return str(module), tree, twins.originals


def _untied(module: Module, rules: Rules) -> Module:
    """Without what Numba's JIT would fill in."""
    environments = {}
    for variable in list(map(module.variable, module.variables)):
        name, is_mutable = variable.name, variable.keyword == "global"
        if symbol(name).startswith(_UNRESOLVED):
            target = spell(symbol(name).removeprefix(_UNRESOLVED))
            module.define(name, "constant", Global(PTR, target))
        elif is_mutable and "NumbaEnv" in name:
            environments[name] = ENVIRONMENT
            del module.variables[name]
        elif is_mutable and variable.qualifiers == ("linkonce",):
            module.variables[name] = f"@{name} = constant {variable.rest}"
    module.variables[ENVIRONMENT] = f"@{ENVIRONMENT} = external constant ptr"
    for name in module.bodies():
        if name in rules.substitutes:
            module.declare(name)
        elif symbol(name).startswith(_LIST_DESTRUCTOR):  # it lacks two that it is called with
            module.function(name).parameters += [Parameter(I64, "size"), Parameter(PTR, "detail")]
    return Module(renamed(str(module), environments))


def _refuse_obstacles(module: Module, start: Place) -> None:
    if any(name.startswith(CALLED_KERNEL) for name in module.functions):
        raise refusal_at(start, _COMPILED)
    for caller, (prefix,) in product(module.bodies(), table("handles_objects")):
        for call in lines.find(module, caller, lines.calls_of(prefix)):
            if not module.has_body(call.callee_name or ""):
                place = module.metadata.place(call.attached("dbg"))
                raise refusal_at(place if place and place.line else start, _OBJECTS)


def _truncated(kernel: Kernel) -> frozenset[str]:
    module, rules = kernel.program.module, kernel.program.rules
    if not lines.find(module, kernel.name, lines.with_opcode("fptosi", "fptoui")):
        return frozenset()  # which spares a run of the rules
    facts = root_facts(module.copy().function(kernel.name), rules)
    rows = rules.derive(facts, ["truncated_parameter"])["truncated_parameter"]
    return frozenset(kernel.inputs[int(index) - len(kernel.lengths)].name for (index,) in rows)


def _checked(inner: Kernel, used: set[str]) -> Kernel:
    """With its accesses checked, and its arrays' uses known. `used` are the names in its source."""
    writer = Lender(inner.with_inputs(lambda leaf: replace(leaf, written=bool(leaf.shape))))
    writer.call(inner, {leaf.name: writer.lend_array(leaf) for leaf in inner.inputs if leaf.shape})
    inner.program.module.set_linkage(inner.name, "internal")

    def marked(leaf: Leaf) -> Leaf:
        users = {name for name, when in table("sees_layout") if leaf.written or when == "always"}
        return replace(leaf, layout_user=min(users & used, default=""))

    return writer.finish_checked(is_transformed=True).with_inputs(marked)


def lowered(
    dispatcher: Any, arguments: Sequence[Tree], result: Any, budgeted: bool, watches: Watches
) -> Lowered:
    """`result` is the type that the function declares, if any. `watches` get the user's functions
    that it turns out to call."""
    rules, code = Rules(), dispatcher.py_func.__code__
    start = Place(code.co_filename, code.co_firstlineno, code.co_name)
    try:
        text, tree, called = _typed(dispatcher, arguments, result)
    except Refusal as refusal:
        raise refusal_at(start, str(refusal)) from None
    watches.add(called)
    module = _untied(Module(str(Native(text).run(["instruction_namer"]))), rules)
    module.keep_reachable([KERNEL])
    module = simplify(module, None, [KERNEL], rules, unroll=False)
    lines.drop_callees(module)
    outline = Kernel(Program(module, rules), code.co_name, tuple(arguments), tree, KERNEL)
    drop_counts(outline, with_rings=budgeted)
    # Here, so that plain and batched kernels too have our bodies for Numba's runtime.
    module = simplify(module.copy(), module, [KERNEL], rules, unroll=False)
    lines.drop_callees(module)
    module.keep_reachable([KERNEL])
    _refuse_obstacles(module, start)
    kernel = replace(outline, program=Program(module, rules))
    truncated, kernel = _truncated(kernel), _checked(kernel, names_used(dispatcher))
    kernel.program.module.keep_reachable([kernel.name])
    return Lowered(str(kernel.program.module), kernel.name, kernel.arguments, tree, truncated)
