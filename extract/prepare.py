"""From the linked program to the module that the rules see: optimised, canonical and cloned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from gradalog.base.errors import InputError
from gradalog.engine import unescape_symbol
from gradalog.extract.declared import Source
from gradalog.extract.facts.module import extract_facts
from gradalog.extract.passes.cloning import Cloner
from gradalog.extract.passes.dispatch import with_dispatchers
from gradalog.extract.passes.exceptions import cut_handlers, lend_personality, separate_returns
from gradalog.extract.passes.jumps import is_reducible, make_reducible
from gradalog.extract.passes.lowering import keep_places, lower
from gradalog.extract.passes.promotion import promote_calls
from gradalog.extract.passes.rebasing import rebase_pointers
from gradalog.extract.passes.simplify import companions, reached_part, simplify
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.rule_set import REGISTER_FORM, Rules
from gradalog.ir.builder import Builder
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.stripping import strip_debug_info
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.unwinding import as_calls, restore_invokes
from gradalog.ir.values import Local, spell, symbol

MOST_INSTRUCTIONS = 250_000

_CANONICAL = ["unify_function_exit_nodes", "loop_simplify", "lcssa", "instruction_namer"]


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


def _through(module: Module, passes: list[str]) -> Module:
    return Module(str(Native(str(module)).run(passes)))


class _Preparation:
    def __init__(self, module: Module, root: str, taken: list[str], rules: Rules) -> None:
        self.module, self.root, self.taken, self.rules = module, root, taken, rules
        shielded = [name for name in map(spell, sorted(rules.shielded)) if name in module]
        self.keeps_handlers = False
        self.helpers = companions(module, shielded, rules)
        self.exported = {root, *taken, *shielded, *self.helpers}
        self._declared = {
            name: replace(module.header(name), suffix="")
            for name in (*taken, *self.helpers)
            if not module.has_body(name)
        }

    def analysable(self, name: str) -> bool:
        hidden = symbol(name) in self.rules.shielded or symbol(name).startswith(REGISTER_FORM)
        return self.module.has_body(name) and not hidden

    def called_from(self, roots: list[str]) -> list[str]:
        found = list(dict.fromkeys(filter(self.analysable, roots)))
        seen = set(found)
        for name in found:
            for call in self.module.function(name).instructions():
                if (callee := call.callee_name) and callee not in seen and self.analysable(callee):
                    seen.add(callee)
                    found.append(callee)
        return found

    def optimise(self, program: Module, unroll: bool) -> None:
        self.module = simplify(self.module, program, self.exported, self.rules, unroll)
        self._declare_again()

    def _declare_again(self) -> None:
        """The optimiser drops a declaration that nothing uses yet."""
        for name, header in self._declared.items():
            self.module.functions.setdefault(name, header)

    def canonicalise(self, roots: list[str]) -> list[str]:
        """Gives the functions that the roots call, now with one return and natural loops."""
        names = self.called_from(roots)
        for name in names:
            function = self.module.function(name)
            keep_places(self.module, function)
            if not self.keeps_handlers:
                cut_handlers(self.module, function, self.rules)
            separate_returns(self.module, function)
            self.module.add(function := as_calls(function))
            restore_invokes(lower(self.module, function, self.rules))
        strip_debug_info(self.module)
        passes = _CANONICAL
        if tangled := [name for name in names if not is_reducible(self.module.function(name))]:
            self.module = _through(self.module, ["register_to_memory", "instruction_namer"])
            for name in tangled:
                make_reducible(self.module, self.module.function(name))
            passes = ["sroa", *passes]
        self.module = _through(self.module, passes)
        return names

    def refuse_if_too_large(self, function: str) -> None:
        """Counts lines, so that the answer comes before any of them is parsed."""
        reached = filter(self.analysable, self.module.reachable([self.root], self.analysable))
        size = sum(self.module.text(name).count("\n  ") for name in reached)
        if size > MOST_INSTRUCTIONS:
            raise InputError(
                f"`{function}` reaches {size:,} instructions, more than {MOST_INSTRUCTIONS:,}; "
                "name the parts that need no derivative in `inactive_function` rules"
            )

    def has_indirect_calls(self) -> bool:
        functions = map(self.module.function, self.called_from([self.root]))
        return any(isinstance(each.callee, Local) for f in functions for each in f.instructions())

    def promote(self, mode: str) -> None:
        """Asks the rules where each pointer may lead, and calls those functions directly."""
        names = self.canonicalise([self.root, *self.taken])
        parameters = self.module.function(self.root).parameters
        arguments = tuple(Argument(Source(p.name), "const") for p in parameters)
        request = Request(symbol(self.root), mode, arguments, "const")
        facts = extract_facts(self.module, self.root, names, request, self.rules, self.taken)
        derived = self.rules.derive(facts, ["call_target", "open_call"])
        targets = defaultdict(list)
        for call, callee in derived["call_target"]:
            targets[unescape_symbol(str(call))].append(spell(unescape_symbol(str(callee))))
        open_ = {unescape_symbol(str(call)) for (call,) in derived["open_call"]}
        for name in names:
            promote_calls(self.module, self.module.function(name), targets, open_)
        self.module = _through(self.module, ["instruction_namer"])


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
    program: Module, function: str, mode: str, rules: Rules, excluded: Collection[str] = ()
) -> Prepared:
    """No call through a pointer is taken to lead to one of the `excluded` functions."""
    root, rules = spell(function), rules.in_mode(mode)
    module, taken = reached_part(with_dispatchers(program), root, excluded, rules)
    bodies = {symbol(name) for name in module.functions if module.has_body(name)}
    if not module.has_body(root) or function in rules.shielded:
        root = _wrap(module, root)
    work = _Preparation(module, root, taken, rules)
    work.keeps_handlers = mode == "batch"
    shared = [
        n for n in (*module.variables, *work.exported) if n in program and program.is_defined(n)
    ]

    rebase_pointers(module)
    # Short loops are unrolled for reverse mode alone, where each loop costs tape.
    work.optimise(program, unroll=mode != "forward")
    work.refuse_if_too_large(function)
    if mode != "batch" and work.has_indirect_calls():
        work.promote(mode)
        work.optimise(program, unroll=mode != "forward")
    names = work.canonicalise([root])
    module = work.module
    size = sum(len(block.instructions) for name in names for block in module.function(name).blocks)
    cloner = Cloner(module, work.analysable, size)
    clone = cloner.clone_from(root)
    lend_personality(module, module.function(clone), program)

    module.keep_reachable([clone, *work.helpers])
    shared = [name for name in shared if name in module]
    for name in shared:
        module.set_linkage(name, "internal" if program.is_static(name) else "")
    module.metadata.named.clear()
    return Prepared(
        str(Native(str(module))),
        clone,
        cloner.origins,
        frozenset(shared),
        frozenset(bodies - rules.shielded),
    )


class CloneCache:
    """The prepared clones of one program's functions, by function and mode."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._entries: dict[tuple[str, str], Prepared] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def get(
        self, program: Module, function: str, mode: str, excluded: Collection[str] = ()
    ) -> Prepared:
        if (function, mode) not in self._entries:
            # Split mode is reverse mode in two halves, and is prepared alike.
            twin = self._entries.get(
                (function, {"split": "reverse", "reverse": "split"}.get(mode, ""))
            )
            self._entries[function, mode] = twin or prepare(
                program, function, mode, self._rules, excluded
            )
        return self._entries[function, mode]

    def origin(self, function: str, mode: str, clone: str) -> str:
        """The program's function from which a clone was made."""
        return self._entries[function, mode].origins[clone]

    def clear(self) -> None:
        self._entries.clear()
