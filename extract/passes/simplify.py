"""Lets LLVM optimise what a request reaches, in ways that change no derivative."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from gradalog.base.errors import InputError
from gradalog.extract.passes.atomics import lower_atomics
from gradalog.extract.passes.substitutes import with_substitutes
from gradalog.extract.rule_set import Rules
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, addresses_taken, references, renamed
from gradalog.ir.parser import parse_instruction
from gradalog.ir.printer import instruction_text
from gradalog.ir.stripping import without_records
from gradalog.ir.types import mangled
from gradalog.ir.values import NAME, affixed, spell

_EQUALITY = re.compile(rf"(?m)^  (%{NAME} = fcmp (?:[a-z]+ )*?[ou](?:eq|ne) .*)")
_HIDDEN = re.compile(rf"(?m)^  (%{NAME} = (?:tail )?call .* @gradalog\.compare\..*)")
_INDIRECT_CALL = re.compile(rf"\b(?:call|invoke) [^@\n]* %{NAME}\(")
_SHIELDED_BODY = ".shielded"


def _hide_equalities(module: Module) -> None:
    """Where `x == 1` holds, the optimiser would put 1 for x, and with that lose its slope."""

    def hide(line: re.Match[str]) -> str:
        comparison = parse_instruction(line[1])
        left, right = comparison.operands
        name = f"gradalog.compare.{comparison.flags[-1]}.{mangled(left.type)}"
        module.functions[name] = (
            f"declare {comparison.type} @{name}({left.type}, {left.type}) "
            "memory(none) nounwind willreturn speculatable"
        )
        metadata = "".join(f", !{kind} {node}" for kind, node in comparison.metadata)
        return f"  %{comparison.name} = call {comparison.type} @{name}({left}, {right}){metadata}"

    for name in list(module.functions):
        module.set_text(name, _EQUALITY.sub(hide, module.text(name)))


def _reveal_equalities(text: str) -> str:
    def reveal(line: re.Match[str]) -> str:
        call = parse_instruction(line[1])
        predicate = (call.callee_name or "").split(".")[2]
        comparison = replace(call, opcode="fcmp", flags=(predicate,), callee=None, suffix="")
        return f"  {instruction_text(comparison)}"

    return _HIDDEN.sub(reveal, text)


def resolve_aliases(module: Module) -> None:
    aliases = {}
    for name in module.variables:
        variable = module.variable(name)
        if variable.keyword == "alias" and re.search(rf"ptr @{NAME}$", variable.rest):
            aliases[name] = references(variable.rest)[-1]
    for name in [*module.variables, *module.functions] if aliases else ():
        if name not in aliases:
            module.set_text(name, renamed(module.text(name), aliases))


def taken_functions(module: Module) -> list[str]:
    """The functions whose address is used."""
    texts = (module.text(name) for name in [*module.variables, *module.functions])
    taken = dict.fromkeys(name for text in texts for name in addresses_taken(text))
    return [name for name in taken if name in module.functions]


def companions(module: Module, names: Collection[str], rules: Rules) -> list[str]:
    """The user's functions that the derivatives of these may call."""
    pairs = [(f, helper) for f, helper in rules.companions if spell(f) in names]
    for function, helper in pairs:
        if spell(helper) not in module.functions:
            raise InputError(
                f"a rule for `{function}` names `{helper}`, which is not among the inputs"
            )
    return [spell(helper) for _, helper in pairs]


def reached_part(
    program: Module, root: str, excluded: Collection[str], rules: Rules
) -> tuple[Module, list[str]]:
    """A copy of what `root` may run, and the functions in it whose address the program takes.
    A call through a pointer may run any of those but the `excluded`."""
    module = program.copy()
    resolve_aliases(module)
    reached = module.reachable([root])
    taken = taken_functions(module)
    if any(_INDIRECT_CALL.search(module.text(name)) for name in reached):
        reached = module.reachable([root, *(name for name in taken if name not in excluded)])
    module.keep_reachable([*reached, *companions(module, reached, rules)])
    module.preamble = [line for line in module.preamble if line.startswith("target ")]
    for node, text in module.metadata.nodes.items():  # it may name a function that is gone
        if text.startswith("!DITemplateValueParameter("):
            module.metadata.nodes[node] = re.sub(rf"value: ptr @{NAME}", "value: ptr null", text)
    module.metadata.named = {
        name: nodes
        for name, nodes in module.metadata.named.items()
        if name in ("!llvm.dbg.cu", "!llvm.module.flags")
    }
    return module, [name for name in taken if name in module]


def _shield(module: Module, names: Iterable[str]) -> dict[str, str]:
    """Moves bodies aside. With `noinline` alone, `x * stop(x)` would still become `x * x`."""
    moved = {}
    for name in names:
        aside = affixed(name, _SHIELDED_BODY)
        header, _, body = module.text(name).partition("\n")
        module.declare(name)
        module.functions[aside] = f"{renamed(header, {name: aside})}\n{body}"
        moved[aside] = name
    return moved


def _keep_ruled_calls(module: Module, rules: Rules) -> None:
    """A user's rule for `round` also holds where the call has become `llvm.round`."""
    for name in sorted(rules.shielded & rules.intrinsics.keys()):
        if (intrinsic := rules.intrinsics[name]) in module:
            module.functions.setdefault(name, replace(module.header(intrinsic), name=name))
            for each in filter(module.has_body, list(module.functions)):
                module.set_text(each, renamed(module.text(each), {intrinsic: name}))
        if name in module.functions and not module.has_body(name):
            header = module.header(name)
            module.add(replace(header, suffix=f"{header.suffix} nobuiltin"))


def simplify(
    module: Module, program: Module | None, exported: Collection[str], rules: Rules, unroll: bool
) -> Module:
    """Uses up `module`, a part of `program`. Variables and `exported` functions keep names.
    Without a `program`, library functions get no substitutes."""
    for name in [*module.variables, *module.functions]:
        if module.is_defined(name):
            module.set_text(name, without_records(module.text(name)))
            shared = name in exported or name in module.variables
            module.set_linkage(name, "" if shared else "internal")
    moved = _shield(module, filter(module.has_body, map(spell, sorted(rules.shielded))))
    _keep_ruled_calls(module, rules)
    _hide_equalities(module)
    if program and rules.substitutes:  # a batch has none, and keeps its atomic updates too
        lower_atomics(module)
    native = with_substitutes(module, program, rules) if program else Native(str(module))
    result = Module(_reveal_equalities(str(native.simplify(unroll).run(["instruction_namer"]))))
    for aside, name in moved.items():
        result.functions[name] = renamed(result.text(aside), moved)
        del result.functions[aside]
    return result
