"""From a Numba function and the types of its arguments to IR that stands on its own."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, product
from typing import TYPE_CHECKING, Any, NamedTuple

from numba.core import errors, types

from gradalog.base.errors import Refusal
from gradalog.driver.program import Program
from gradalog.engine.language.sources import self_contained
from gradalog.extract.frontends.source_names import Names
from gradalog.extract.passes.simplify import simplify
from gradalog.extract.rule_set import Rules
from gradalog.extract.tuning import Tuning
from gradalog.ir import lines
from gradalog.ir.code import Parameter
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module, renamed
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import Global, spell, symbol
from gradalog.kernels.bounds import Lender
from gradalog.kernels.finishing import redirect, rename_declared
from gradalog.kernels.interface import Linkage, RuleText, Settings, table
from gradalog.kernels.kernel import Kernel, declare_guard
from gradalog.kernels.linking import Host, combined
from gradalog.kernels.trees import Leaf, Tree
from gradalog.numba.adapter import KERNEL, adapted, numba_type
from gradalog.numba.addresses import name_functions
from gradalog.numba.bindings import names_used
from gradalog.numba.described import Described
from gradalog.numba.fixed_points import with_fixed_points
from gradalog.numba.frozen import Watches, refusal_at
from gradalog.numba.lowering import Twins, lowering_raw, new_twin, raw_context
from gradalog.numba.parallel import mark_teams
from gradalog.numba.reference_counts import drop_counts, root_facts
from gradalog.numba.scipy_symbols import PREFIX
from gradalog.numba.symbols import ENVIRONMENT, address_of

if TYPE_CHECKING:
    from gradalog.functions import AddedRules, Function, Types

_Warn = Callable[[str], None]
_UNRESOLVED = ".numba.unresolved$"
_LIST_DESTRUCTOR = ".dtor.list."
_OBJECTS = (
    "it hands values to Python, as `objmode` and `print` of an array do; "
    "move that out of the function"
)
_COMPILED = (
    "it calls `{}`, which is compiled already; apply one transformation to the other, as in "
    "jacobian(grad(f))"
)


@dataclass(frozen=True)
class Lowered:
    text: str
    name: str
    arguments: tuple[Tree, ...]
    result: Tree
    truncated: frozenset[str]
    """The floats among the arguments that it turns into integers, as `range` does."""
    linkage: Linkage
    rules: tuple[RuleText, ...]
    """They name functions by their symbols."""
    engine: str
    tuning: Tuning
    warnings: list[str]

    def kernel(self, label: str, warn: Callable[[str], None]) -> Kernel:
        program = Program(module := Module(self.text), Rules(), self.tuning, for_host=True)
        program.rules = combined((each.file() for each in self.rules), self.engine)
        program.warn = warn
        for text in self.warnings:
            warn(text)
        absent = filterfalse(module.is_defined, (*module.variables, *module.functions))
        # A derivative may call functions of SciPy's that the code does not.
        special = (name for name in program.rules.formulas if name.startswith(PREFIX))
        imports = {name: name for name in (*filter(address_of, absent), *special)}
        imports |= self.linkage.imports
        linkage = replace(self.linkage, imports=imports)
        return Kernel(program, label, self.arguments, self.result, self.name, linkage)


class _Typed(NamedTuple):
    text: str
    result: Tree
    twins: Twins
    described: Described


def _typed(
    dispatcher: Any, arguments: Sequence[Tree], result: Any, rules: Rules, helpers: Sequence[Any]
) -> _Typed:
    label = dispatcher.py_func.__name__
    with lowering_raw() as twins:
        kinds = tuple(map(numba_type, arguments))
        twin = twins.of(dispatcher) if dispatcher._can_compile else new_twin(dispatcher)
        try:
            twin.compile(result(*kinds) if isinstance(result, types.Number) else kinds)
        except errors.NumbaError as error:
            given = ", ".join(map("{}: {}".format, twin._compiler.pysig.parameters, kinds))
            raise TypeError(f"Numba cannot compile `{label}` for ({given}):\n{error}") from None
        twins.users.setdefault(dispatcher, twin)
        module, tree = adapted(raw_context(), twin.overloads[kinds], label, arguments)
        described = Described(raw_context(), twins, module, rules, helpers)
        # Arrays cross calls as structs in memory, so only inlining shows where their data is.
        for function in module.functions:
            is_barred = b"noinline" in b" ".join(function.attributes)
            if not (function.is_declaration or is_barred or function.name in described.symbols):
                function.add_function_attribute("alwaysinline")
        return _Typed(str(module), tree, twins, described)


def _untied(module: Module, rules: Rules) -> Module:
    """Without what Numba's JIT would fill in."""
    environments = {}
    mark_teams(module)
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
    for caller, (prefix,) in product(module.bodies(), table("handles_objects")):
        for call in lines.find(module, caller, lines.calls_of(prefix)):
            if not module.has_body(call.callee_name or ""):
                place = module.metadata.place(call.attached("dbg"))
                raise refusal_at(place if place and place.line else start, _OBJECTS)


def _truncated(kernel: Kernel, module: Module) -> frozenset[str]:
    rules = kernel.program.rules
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


def _host(module: Module, typed: _Typed, rules: Rules, added: "AddedRules", warn: _Warn) -> Host:
    """With the libraries that the function calls, and all rules. It names the module's imports."""
    functions = {function._origin: function for function, _ in typed.twins.linked}
    parts = []
    for origin, function in functions.items():
        if not (part := origin.part(warn)):
            raise Refusal(_COMPILED.format(function.__name__))
        parts.append(part)
    imports, files = name_functions(module, {x for part in parts for x in part.program.module})
    host = Host(list({x.digest: x for x in parts}.values()), added.parts(warn), set(module))
    outside = (symbol(name) for name in filterfalse(module.has_body, module.functions))
    names = Names(host.program.module, outside)
    typed.described.require_one_meaning(module, names)
    host.adopt(rules, names, "\n".join(typed.described.rows))
    host.program.warn = warn
    # The helpers of a function's rule may call others of its library.
    known = host.program.rules.in_mode("batch").shielded | {
        *host.program.rules.tables["known_function"]
    }
    needed = sorted(
        {file for name, file in files.items() if host.program.rules.stem(name) in known}
    )
    flags = *host.linkage.flags, *(os.path.abspath(x) for x in needed if os.path.isfile(x))
    is_alone = not (parts or added.libraries)
    host.linkage = replace(host.linkage, imports=imports, flags=flags, owns_heap=is_alone)
    return host


def _simplified(outline: Kernel, kept: list[str], budgeted: bool) -> Module:
    """The functions `kept` stay whole, and so do those that rules describe."""
    module, rules = outline.program.module, copy.copy(outline.program.rules)
    rules.shielded = rules.in_mode("batch").shielded | set(map(symbol, kept))
    roots = [KERNEL, *kept]
    module.keep_reachable(roots)
    module = outline.program.module = simplify(module, None, roots, rules, unroll=False)
    drop_counts(outline, with_rings=budgeted)
    if not any(name in module for (name,) in table("sets_destructor")):
        rename_declared(module, table("runs_destructor"))
    # Here, so that plain and batched kernels too have our bodies for Numba's runtime.
    module = simplify(module.copy(), module, roots, rules, unroll=False)
    module.keep_reachable(roots)
    return module


def _link(host: Host, module: Module, linked: Mapping[tuple["Function", "Types"], str]) -> None:
    """Adds the module to the host, with the kernels of the libraries' functions that it calls."""
    program = host.program
    if host.linkage.owns_heap:
        program.module = module
        return
    # A library may keep its blocks beyond the call, so only Numba's go on the guard's list.
    declare_guard(module)
    redirect(module, dict(table("guarded_heap")))
    lines.drop_format_flags(module)
    program.add(module, list(module), frozenset())
    program.link()
    for (function, given), name in linked.items():
        settings = Settings(program.warn, nested=True, host=host)
        kernel = function._kernel(function._accept(given, frozenset()), settings)
        redirect(program.module, {name: kernel.name})


def lowered(
    dispatcher: Any,
    arguments: Sequence[Tree],
    result: Any,
    budgeted: bool,
    watches: Watches,
    added: "AddedRules",
) -> Lowered:
    """`result` is the type that the function declares, if any. `watches` get the user's functions
    that it turns out to call."""
    rules, code = combined(each.file() for each in added.texts), dispatcher.py_func.__code__
    start, said = Place(code.co_filename, code.co_firstlineno, code.co_name), list[str]()
    try:
        typed = _typed(dispatcher, arguments, result, rules, added.jitted)
        module = _untied(Module(str(Native(typed.text).run(["instruction_namer"]))), Rules())
        typed.described.divert(module)
        host = _host(module, typed, rules, added, said.append)
    except Refusal as refusal:
        raise (refusal if refusal.file else refusal_at(start, str(refusal))) from None
    watches.add(typed.twins.originals)
    program, kept = host.program, list(map(spell, typed.described.symbols))
    if rules.tables["fixed_point_loop"]:
        module = with_fixed_points(module, program.module, rules, said.append)
    outline = Kernel(Program(module, Rules()), code.co_name, tuple(arguments), typed.result, KERNEL)
    outline.program.rules = program.rules
    _refuse_obstacles(module := _simplified(outline, kept, budgeted), start)
    truncated = _truncated(outline, module)
    _link(host, module, typed.twins.linked)
    kernel = _checked(replace(outline, program=program), names_used(dispatcher))
    if host.linkage.owns_heap:  # A library stays whole, since any of it may take an address.
        program.module.keep_reachable([kernel.name, *kept])
    texts = tuple(RuleText(str(x), self_contained(x, set())) for x in program.rules.files)
    options = host.linkage, texts, program.rules.engine, program.tuning, said
    return Lowered(
        str(program.module), kernel.name, kernel.arguments, typed.result, truncated, *options
    )
