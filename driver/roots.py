"""Prepares a request that reaches root finders: each call goes to a wrapper, which needs
derivatives of the residual."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from gradalog.base.errors import Refusal
from gradalog.emit.roots import (
    PASSIVE,
    Linearisation,
    add_passive_copies,
    add_residual,
    add_wrapper,
)
from gradalog.extract.declared import DeclaredLayout, Source
from gradalog.extract.passes.simplify import LINEARISED, reached_part, resolve_aliases
from gradalog.extract.prepare import Prepared, prepare
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.root_finders import RootFinder, read_root_finder
from gradalog.extract.tuning import Tuning
from gradalog.ir import lines
from gradalog.ir.module import Module, references, renamed
from gradalog.ir.values import spell, symbol

if TYPE_CHECKING:
    from gradalog.driver.program import Program

_KEEPING_STATE = Tuning(("checkpoints", "iterations"))
"""A loop that is redone changes memory, so its reverse sweep could not run twice."""


class Derivative(NamedTuple):
    """Of a residual in the root, ready to be linked."""

    module: Module
    entries: tuple[str, ...]
    shared: frozenset[str]


def _linearise(program: Program, finder: RootFinder, mode: str) -> Derivative | None:
    """There is none in split mode if its reverse half cannot be repeated."""
    draft, kind = program.draft(), str(finder.element)
    draft.pending_solvers += (finder.solver,)
    draft.tuning = Tuning(program.tuning.disabled) | _KEEPING_STATE
    arrays = (Argument(Source(name, kind), "dup", apart=True, private=True) for name in "yr")
    layouts = {kind: DeclaredLayout([(0, finder.element.bits // 8, kind, 2)])}
    function = symbol(add_residual(draft.module, finder))
    arguments = Argument(Source("frame"), "const"), *arrays
    request = Request(function, mode, arguments, "const", layouts, lends_tape=mode == "split")
    analysis = draft.analyse(request, finder.place).derive(draft.rules)
    if (analysis.derived or {}).get("communicates"):
        raise Refusal(
            f"{finder.place}: the residual communicates, and the root's derivative would see only "
            "one rank's equations; drop the `root_finder` rule, or gather the problem on each rank"
        )
    if mode == "split" and analysis.check(lambda _: None)["custom_call"]:
        return None
    name = spell(f"{LINEARISED}{mode}.{symbol(finder.solver)}")
    # The request that reaches the residual warns of the same.
    module, entries = analysis.emit(name, lambda _: None)
    shared = frozenset(filter(program.module.__contains__, analysis.prepared.shared))
    return Derivative(module, tuple(entry.name for entry in entries), shared)


def _callers(module: Module, closed: frozenset[str]) -> list[str]:
    """The functions whose calls of a solver may need a derivative."""
    symbols = {name: symbol(name) for name in module.bodies()}
    return [
        name for name, own in symbols.items() if own not in closed and not own.startswith(PASSIVE)
    ]


def _reached_finders(program: Program, request: Request, excluded: set[str]) -> list[RootFinder]:
    rules, found = program.rules.in_mode(request.mode), dict[str, RootFinder]()
    solvers, roots = set(map(spell, rules.tables["root_finder"])), [spell(request.function)]
    for root in roots:
        part, _ = reached_part(program.module, root, excluded, rules)
        named = (x for name in _callers(part, rules.shielded) for x in references(part.text(name)))
        for solver in sorted(solvers.intersection([root, *named]) - found.keys()):
            found[solver] = read_root_finder(program.module, rules, solver)
            roots.append(found[solver].residual)
    return list(found.values())


def _entries(program: Program, draft: Program, finder: RootFinder, mode: str) -> tuple[str, ...]:
    """They exist in the draft after its next `link`."""
    if (finder.solver, mode) not in program.residuals:
        program.residuals[finder.solver, mode] = _linearise(program, finder, mode)
    if not (derivative := program.residuals[finder.solver, mode]):
        return ()
    names = {x: draft.module.fresh_name(x) for x in derivative.entries}
    module = Module(renamed(str(derivative.module), names))
    draft.add(module, list(names.values()), derivative.shared)
    return tuple(names.values())


def prepare_with_roots(
    program: Program, request: Request, excluded: set[str], may_catch: bool
) -> Prepared:
    """The program stays as it is. All that the wrappers need is private to the prepared module."""
    function, mode, rules = request.function, request.mode, program.rules
    has_finders = rules.tables["root_finder"] and mode != "batch"
    if not (finders := _reached_finders(program, request, excluded) if has_finders else []):
        return prepare(program.module, function, mode, rules, excluded, may_catch)

    draft, outlasts, linear = program.draft(), mode != "forward" or request.nested, {}
    for finder in finders:
        (tangent,) = _entries(program, draft, finder, "forward")
        halves = (
            _entries(program, draft, finder, "split") if outlasts and not finder.small_count else ()
        )
        linear[finder.solver] = Linearisation(tangent, halves)
    draft.link()

    module, closed = draft.module, rules.in_mode(mode).shielded
    resolve_aliases(module)
    copies = add_passive_copies(module, linear, set(map(spell, closed)))
    wrappers = {
        f.solver: add_wrapper(
            module, f, copies.get(f.solver, f.solver), linear[f.solver], outlasts, request.nested
        )
        for f in finders
    }
    lines.redirect_calls(module, wrappers, _callers(module, closed))
    own = {name for name in module if name not in program.module and module.is_defined(name)}
    for name in own:
        module.set_linkage(name, "internal")
    root = symbol(wrappers.get(spell(function), spell(function)))
    prepared = prepare(module, root, mode, rules, excluded, may_catch)
    return replace(prepared, shared=prepared.shared - own)
