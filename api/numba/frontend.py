"""From a Numba function and the types of its arguments to IR that stands on its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numba.core import errors, types

from gradalog.base.errors import Refusal
from gradalog.driver.program import Program
from gradalog.extract.passes.simplify import simplify
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.code import Parameter
from gradalog.ir.lines import drop_callees
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module, references, renamed
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import spell, symbol
from gradalog.kernels.bounds import lending
from gradalog.kernels.kernel import Kernel
from gradalog.kernels.purity import with_writes_known
from gradalog.kernels.trees import Tree, mapped
from gradalog.numba.adapter import KERNEL, adapted, numba_type
from gradalog.numba.lowering import lowering_raw
from gradalog.numba.reference_counts import drop_counts
from gradalog.numba.symbols import CALLED_KERNEL, ENVIRONMENT

_UNRESOLVED = ".numba.unresolved$"
_LIST_DESTRUCTOR = ".dtor.list."
_OBJECTS = (
    "it hands values to Python, as `objmode` and `print` of an array do; "
    "move that out of the function"
)
_OBSTACLES = {
    **dict.fromkeys(("PyList_GetItem", "PyObject_Call", "NRT_"), _OBJECTS),
    CALLED_KERNEL: "it calls a function of gradalog's, which is compiled already; apply one "
    "transformation to the other, as in jacobian(grad(f))",
}


@dataclass(frozen=True)
class Lowered:
    text: str
    name: str
    arguments: tuple[Tree, ...]
    result: Tree
    truncated: frozenset[str]
    """The floats among the arguments that it turns into integers, as `range` does."""

    def kernel(self, label: str, said: list[str]) -> Kernel:
        program = Program(Module(self.text), Rules())
        program.warn = said.append
        return Kernel(program, label, self.arguments, self.result, self.name)


def _typed(dispatcher: Any, arguments: Sequence[Tree], result: Any) -> tuple[str, Tree, list[Any]]:
    label = dispatcher.py_func.__name__
    with lowering_raw() as twins:
        kinds = tuple(map(numba_type, arguments))
        twin = twins.of(dispatcher) if dispatcher._can_compile else twins.free(dispatcher)
        try:
            twin.compile(result(*kinds) if isinstance(result, types.Number) else kinds)
        except errors.NumbaError as error:
            given = ", ".join(map("{}: {}".format, twin._compiler.pysig.parameters, kinds))
            raise TypeError(f"Numba cannot compile `{label}` for ({given}):\n{error}") from None
        module, tree = adapted(twin.overloads[kinds], label, arguments)
        # Arrays cross calls as structs in memory, so only inlining shows where their data is.
        for function in module.functions:
            if not function.is_declaration and b"noinline" not in b" ".join(function.attributes):
                function.add_function_attribute("alwaysinline")
        return str(module), tree, twins.originals


def _untied(module: Module, rules: Rules) -> Module:
    """Without what Numba's JIT would fill in."""
    environments = {}
    for name, text in list(module.variables.items()):
        if symbol(name).startswith(_UNRESOLVED):
            target = spell(symbol(name).removeprefix(_UNRESOLVED))
            module.variables[name] = f"@{name} = constant ptr @{target}"
        elif "NumbaEnv" in name and " global " in text:
            environments[name] = ENVIRONMENT
            del module.variables[name]
        elif module.is_defined(name):
            module.variables[name] = text.replace(" linkonce global ", " constant ", 1)
    module.variables[ENVIRONMENT] = f"@{ENVIRONMENT} = external constant ptr"
    for name in module.bodies():
        if name in rules.substitutes:
            module.declare(name)
        elif symbol(name).startswith(_LIST_DESTRUCTOR):  # it lacks two that it is called with
            module.function(name).parameters += [Parameter(I64, "size"), Parameter(PTR, "detail")]
    return Module(renamed(str(module), environments))


def _refusal(place: Place, text: str) -> Refusal:
    return Refusal(f"{place}: in `{place.function}`: {text}", place.file, place.line)


def _refuse_obstacles(module: Module, fallback: Place) -> None:
    for caller in module.bodies():
        for line in module.text(caller).splitlines()[1:]:
            for start, text in _OBSTACLES.items():
                if f"@{start}" in line and not module.has_body(references(line)[0]):
                    node = re.search(r"!dbg (!\d+)", line)
                    place = module.metadata.place(node[1]) if node else None
                    if place and place.line and start != CALLED_KERNEL:
                        raise _refusal(place, text)
                    raise _refusal(fallback, text)


def _truncated(kernel: Kernel) -> frozenset[str]:
    module = kernel.program.module
    casts = lines.find(module, kernel.name, lines.with_opcode("fptosi", "fptoui"))
    sources = {cast.operands[0] for cast in casts}
    parameters = module.header(kernel.name).parameters[len(kernel.lengths) :]
    pairs = zip(kernel.inputs, parameters, strict=False)
    return frozenset(leaf.name for leaf, parameter in pairs if parameter.value in sources)


def lowered(
    dispatcher: Any,
    arguments: Sequence[Tree],
    result: Any,
    budgeted: bool,
    watch: Callable[[list[Any]], None],
) -> Lowered:
    """`result` is the type that the function declares, if any. `watch` gets the user's functions
    that it turns out to call."""
    rules, code = Rules(), dispatcher.py_func.__code__
    start = Place(code.co_filename, code.co_firstlineno, code.co_name)
    try:
        text, tree, called = _typed(dispatcher, arguments, result)
    except Refusal as refusal:
        raise _refusal(start, str(refusal)) from None
    watch(called)
    module = _untied(Module(str(Native(text).run(["instruction_namer"]))), rules)
    module.keep_reachable([KERNEL])
    module = simplify(module, None, [KERNEL], rules, unroll=False)
    drop_callees(module)
    outline = Kernel(Program(module, rules), code.co_name, tuple(arguments), tree, KERNEL)
    drop_counts(outline, with_rings=budgeted)
    # Here, so that plain and batched kernels too have our bodies for Numba's runtime.
    module = simplify(module.copy(), module, [KERNEL], rules, unroll=False)
    drop_callees(module)
    module.keep_reachable([KERNEL])
    _refuse_obstacles(module, start)
    marked = (mapped(lambda x: replace(x, written=bool(x.shape)), each) for each in arguments)
    kernel = Kernel(Program(module, rules), code.co_name, tuple(marked), tree, KERNEL)
    truncated, kernel = _truncated(kernel), lending(with_writes_known(kernel))
    kernel.program.module.keep_reachable([kernel.name])
    return Lowered(str(kernel.program.module), kernel.name, kernel.arguments, tree, truncated)
