"""A linked program whose requests are resolved, innermost first."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from gradalog.base.errors import InputError
from gradalog.base.timings import stage
from gradalog.driver.pipeline import Analysis, print_warning, verified, with_runtime
from gradalog.driver.roots import Derivative, prepare_with_roots
from gradalog.driver.sites import rewrite_sites
from gradalog.emit.entries import Entry
from gradalog.engine import unescape_symbol
from gradalog.extract.facts.callers import with_caller_facts
from gradalog.extract.frontends.source_names import Names, with_symbols
from gradalog.extract.passes.marking import mark_fixed_points
from gradalog.extract.passes.openmp import keep_last_chunks
from gradalog.extract.passes.rounding import settle_rounding
from gradalog.extract.passes.spilling import spill
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests import registrations
from gradalog.extract.requests.call_sites import read_sites
from gradalog.extract.requests.markers import Site, UnknownFunction, requesting_functions
from gradalog.extract.requests.request import Request
from gradalog.extract.root_finders import with_residuals
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import check_summary_rows
from gradalog.extract.tuning import Tuning
from gradalog.ir.debug_info import strip_debug_info
from gradalog.ir.lines import drop_places
from gradalog.ir.llvm import Native, host_features
from gradalog.ir.module import Module
from gradalog.ir.values import affixed, spell

_WRAPPER_DEPTH = 4
"""Through this many functions may the function of a request be handed down."""


class Program:
    def __init__(
        self, module: Module, rules: Rules, tuning: Tuning | None = None, for_host: bool = False
    ) -> None:
        """`for_host` says that code which names no processor will be made for this one."""
        self.default_features = host_features() if for_host else []
        self.tuning = tuning or Tuning()
        self.tuning.check(rules.optimisations)
        check_summary_rows(rules)
        mark_fixed_points(module, rules, print_warning)
        keep_last_chunks(module, rules)
        rules = with_symbols(rules, Names(module)) if rules.files else rules
        self.module, self.rules = module, rules.with_text(registrations.registered_rules(module))
        self.clones: dict[tuple[str, str, bool, bool], Prepared] = {}
        """By function and mode. Split mode is reverse mode in two halves, and is prepared alike.
        With root finders, it also matters whether the request is nested."""
        self.residuals: dict[tuple[str, str], Derivative | None] = {}
        """By solver and mode."""
        self.pending_solvers: tuple[str, ...] = ()
        """Those whose residuals this draft is made for. No pointer leads a residual back there."""
        self.warn: Callable[[str], None] = print_warning
        registrations.define_helpers(module)
        self.source = module.copy()
        """With its requests."""
        self.entries: dict[Request, list[Entry]] = {}
        self._unlinked: list[tuple[Module, frozenset[str]]] = []

    def draft(self) -> Self:
        """A copy to add functions to, which leaves this program as it is."""
        draft = copy.copy(self)
        draft.module, draft.clones, draft.entries, draft._unlinked = self.module.copy(), {}, {}, []
        return draft

    def analyse(self, request: Request, place: str, may_catch: bool = True) -> Analysis:
        """The facts of a request. Those inside its function must have been resolved."""
        function, mode = request.function, request.mode
        with stage("preparation"):
            if mode == "batch":
                settle_rounding(self.module, spell(function))
            counts_orders = request.nested and bool(self.rules.tables["root_finder"])
            key = function, "reverse" if mode == "split" else mode, counts_orders, may_catch
            if key not in self.clones:
                pending = [*requesting_functions(self.module), *self.pending_solvers]
                excluded = self.module.reaching(pending)
                self.clones[key] = prepare_with_roots(self, request, excluded, may_catch)
        return self._extract(self.clones[key], replace(request, tuning=self.tuning), place)

    def _extract(self, prepared: Prepared, request: Request, place: str) -> Analysis:
        analysis = Analysis.extract(prepared, request, place, self.rules)
        analysis.facts["default_feature"] = [(each,) for each in sorted(self.default_features)]
        return replace(analysis, source=self.module)

    def _settled(self, analysis: Analysis) -> Analysis:
        """Derives the relations, once more if some registers must go to memory for that."""
        derived = analysis.derive(self.rules).derived or {}
        if not (derived.get("refusal") and (rows := derived["must_spill"])):
            return analysis
        prepared, values = analysis.prepared, {unescape_symbol(str(value)) for (value,) in rows}
        with stage("preparation"):
            text = str(spill(Module(prepared.text), prepared.origins, values))
        prepared = replace(prepared, text=text)
        return self._extract(prepared, analysis.request, analysis.place).derive(self.rules)

    def derive(self, request: Request, place: str) -> Analysis:
        """Code that only an exception runs is no reason to refuse. If it would be one, the
        handlers stop the program."""
        analysis = self._settled(self.analyse(request, place))
        if not (analysis.prepared.catches and (refused := analysis.refusals())):
            return analysis
        without = self._settled(self.analyse(request, place, may_catch=False))
        if not without.refusals():
            self.warn(f"{place}: catching an exception will stop the program, since {refused[0]}")
        return without

    def differentiate(self, request: Request, place: str) -> list[Entry]:
        """The entries exist in the program after the next `link`."""
        if request not in self.entries:
            analysis = self.derive(request, place)
            name = affixed(spell(request.function), f".{request.mode}.{len(self.entries)}")
            module, entries = analysis.emit(name, self.warn)
            self.add(module, [entry.name for entry in entries], analysis.prepared.shared)
            self.entries[request] = entries
        return self.entries[request]

    def add(self, module: Module, roots: list[str], shared: frozenset[str]) -> None:
        """What the roots need of a module, whose `shared` definitions are the program's own."""
        for name in shared:
            module.declare(name)
        module.keep_reachable(roots)
        self._unlinked.append((module, shared))

    @stage("merging")
    def link(self) -> None:
        shared = {name for _, names in self._unlinked for name in names}
        statics = [name for name in sorted(shared) if self.module.is_static(name)]
        for name in statics:
            self.module.set_linkage(name, "")
        native = verified(self.module)
        for module, _ in self._unlinked:
            native.link(verified(module, native))
        self._unlinked.clear()
        self.module = Module(str(native.run(["instruction_namer"])))
        for name in statics:
            self.module.set_linkage(name, "internal")

    def resolve(self, below: str | None = None, keep_debug_info: bool = True) -> None:
        """Resolves all requests, or just those that the function `below` reaches."""
        registrations.define_markers(self.module)
        inlinings = 0
        while callers := self._callers(below):
            found = {caller: read_sites(self.module, caller) for caller in callers}
            vague = [c for c in callers if any(isinstance(s, UnknownFunction) for s in found[c])]
            if vague and inlinings < _WRAPPER_DEPTH:
                inlinings += 1
                self._inline(vague)
            else:
                self._resolve_innermost(found, inner=below is not None)
                modules = self.module, *(module for module, _ in self._unlinked)
                if not keep_debug_info and not any(map(requesting_functions, modules)):
                    strip_debug_info(self.module)  # It is most of what LLVM would have to read.
                self.link()
        for entries in self.entries.values():
            for entry in filter(lambda entry: entry.name in self.module, entries):
                self.module.set_linkage(entry.name, "internal")

    def _resolve_innermost(self, callers: dict[str, list[Site | InputError]], inner: bool) -> None:
        """`inner` says that the callers will be differentiated themselves."""
        found = [site for sites in callers.values() for site in sites]
        sites = [site for site in found if isinstance(site, Site)]
        faults = [str(error) for error in found if isinstance(error, InputError)]
        functions = {site.request.function for site in sites}
        reached = {f: with_residuals(self.module, self.rules, spell(f)) for f in functions}
        ready: dict[str, list[tuple[Site, Entry]]] = defaultdict(list)
        innermost = [site for site in sites if reached[site.request.function].isdisjoint(callers)]
        # No reference shows which derivatives will call a summary's body.
        summarised = self.rules.tables["summary_body"]
        bodies = (spell(body) for name, body in self.rules.companions if name in summarised)
        bodies = (name for name in bodies if name in self.module)
        derived = {site.request.function for site in sites if site.request.mode != "batch"}
        wrapped = [*(reached[f] for f in derived), set(self.module.reachable(bodies))]
        for site in with_caller_facts(self.module, innermost, reached, self.rules):
            again = inner or any(site.caller in each for each in wrapped)
            nested = again or any(site.caller in each for each in reached.values())
            request = replace(site.request, nested=nested, only_batched=nested and not again)
            try:
                entries = self.differentiate(request, str(site.place))
                ready[site.caller] += [(site, e) for e in entries if e.half == site.half]
            except InputError as error:
                faults += re.split(r"\n(?! )", str(error))
        if not (ready or faults):
            faults = [f"{sites[0].place}: a function asks for its own derivative; break the cycle"]
        if faults:
            # Two requests may meet one fault, and prove it in different ways.
            distinct = {fault.partition("\n")[0]: fault for fault in faults}
            raise InputError("\n".join(distinct.values()))
        for caller, resolved in ready.items():
            rewrite_sites(self.module, caller, resolved)

    def _inline(self, wrappers: list[str]) -> None:
        """Into their callers, which may name the function that a wrapper is given."""
        for name in wrappers:
            self.module.change_attributes(name, add=["alwaysinline"], drop=["noinline", "optnone"])
        passes = ["always_inliner", "sroa", "instruction_namer"]
        self.module = Module(str(verified(self.module).run(passes)))

    def _callers(self, below: str | None) -> list[str]:
        callers = requesting_functions(self.module)
        reached = with_residuals(self.module, self.rules, below) if below else set(callers)
        return [name for name in callers if name in reached]

    def finish(self, keep_debug_info: bool = False) -> Native:
        return finished(self.module, self.source, keep_debug_info)


@stage("merging")
def finished(module: Module, source: Module | None, keep_debug_info: bool) -> Native:
    """With the runtime, and ready for the back end. `source` is for messages."""
    registrations.remove_conventions(module)
    drop_places(module)
    if not keep_debug_info:
        strip_debug_info(module)
    native = with_runtime(module, source)
    native.source = source
    return native
