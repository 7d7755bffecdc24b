"""The stages between a prepared request and a module that holds its derivative."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gradalog.base.errors import Refusal
from gradalog.base.timings import stage
from gradalog.driver.messages.batch_remarks import batch_remarks
from gradalog.driver.messages.places import Places
from gradalog.driver.messages.refusals import messages, one_for_each_cause
from gradalog.emit import runtime
from gradalog.emit.derivative import add_derivative
from gradalog.emit.entries import Entry
from gradalog.emit.runtime import variants
from gradalog.emit.statics import move_large_statics
from gradalog.emit.teams.launching import launch_teams
from gradalog.engine import Database, Row
from gradalog.extract.facts.module import extract_facts
from gradalog.extract.passes.library import remaining_bodies
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.request import Request
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import check_summaries
from gradalog.ir.code import IRError
from gradalog.ir.constrained import constrain
from gradalog.ir.inlining import limit_inlining
from gradalog.ir.llvm import Native
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module
from gradalog.ir.pieces import LONGEST_FUNCTION, cut_if_long
from gradalog.ir.wide_switches import keep_cases_in_memory


class InternalError(Exception):
    """A fault of gradalog itself, caught before it could give a wrong derivative."""


def print_warning(text: str) -> None:
    print(f"gradalog: warning: {text}", file=sys.stderr)


@dataclass
class Analysis:
    """All that a snapshot holds."""

    prepared: Prepared
    request: Request
    place: str
    """Where the request was made, for messages."""
    facts: Database
    derived: Database | None = None
    rules: Rules | None = None
    """Those that gave the derived rows, and can prove them."""
    unedited: Database | None = None
    """The facts as they were extracted, where a user may have edited them."""
    source: Module | None = None
    """The program, which still has its debug info. A snapshot lacks it."""

    @classmethod
    def extract(cls, prepared: Prepared, request: Request, place: str, rules: Rules) -> Self:
        with stage("facts"):
            module = Module(prepared.text)
            facts = extract_facts(module, prepared.root, prepared.origins, request, rules)
        return cls(prepared, request, place, facts)

    @stage("rules")
    def derive(self, rules: Rules) -> Self:
        check_summaries(self.prepared, rules)
        self.derived, self.rules = rules.derive(self.facts), rules
        return self

    def refusals(self) -> list[str]:
        """Without their proofs."""
        rows = (self.derived or {}).get("refusal", [])
        return [message.text for message in messages(self.places(), rows)] if rows else []

    def check(self, warn: Callable[[str], None] = print_warning) -> Database:
        """Raises the refusals, passes on the warnings, and gives all relations."""
        assert self.derived is not None
        if self.request.mode == "batch":  # what cannot run side by side runs lane by lane
            if self.request.tuning.remarks:
                for remark in batch_remarks(self.places(), self.derived):
                    print(f"gradalog: remark: {remark.text}", file=sys.stderr)
            return self.facts | self.derived
        if refused := self.derived["refusal"]:
            first, texts = self._worded("refusal", refused)
            raise Refusal("\n".join(texts), first.file, first.line)
        for name, rows in self.derived.items():
            if name.startswith("violation_") and rows:
                raise InternalError(
                    f"{self.place}: the rules' invariant `{name}` fails for {rows[0]}"
                )
        if warned := self.derived["warning"]:
            for text in self._worded("warning", warned)[1]:
                warn(text)
        return self.facts | self.derived

    def places(self, folder: Path = Path()) -> Places:
        return Places(self.prepared, self.request, self.place, self.facts, folder)

    def _worded(self, relation: str, rows: list[Row]) -> tuple[Place, list[str]]:
        """Where the first message stands, and each with its proof."""
        # Imported here: most builds have nothing to explain.
        from gradalog.driver.messages.short_proofs import with_proofs
        from gradalog.driver.messages.summary_drafts import with_drafts

        places = self.places()
        found = one_for_each_cause(messages(places, rows))
        texts = with_proofs(found, relation, self.rules, self.facts, places)
        if self.rules:
            texts = with_drafts(texts, found, self.rules, self.facts, places, self.source)
        return found[0].place, texts

    def emit(
        self, name: str, warn: Callable[[str], None] = print_warning
    ) -> tuple[Module, list[Entry]]:
        relations = self.check(warn)
        with stage("emission"):
            module = Module(self.prepared.text)
            if self.request.mode == "batch":
                from gradalog.emit.batch.entry import add_batch

                entries = add_batch(module, relations, name)
            else:
                prepared = set(module.functions)
                entries = add_derivative(module, relations, name, self.request.lends_tape)
                if not self.request.nested:
                    _ease_for_llvm(module, [x for x in module.bodies() if x not in prepared])
            constrain(module)
            return module, entries


def _ease_for_llvm(module: Module, written: list[str]) -> None:
    """Takes away the shapes on which its time is far from linear."""
    for function in map(module.function, written):
        keep_cases_in_memory(function)
        cut_if_long(module, function)


def verified(module: Module, beside: Native | None = None) -> Native:
    try:
        return Native(str(module), beside)
    except IRError as error:
        raise InternalError(f"the IR that was written does not verify: {error}") from None


def with_bodies(module: Module) -> Module:
    """With the part of `with_runtime` that the library's summaries describe."""
    launch_teams(module)
    if not (bodies := remaining_bodies(module)):
        return module
    native = verified(module)
    for body in bodies:
        native.link(Native(str(body), native))
    return Module(str(native.run(["instruction_namer"])))


def with_runtime(module: Module, source: Module | None = None) -> Native:
    """To be called once no request is left."""
    launch_teams(module)
    bodies = remaining_bodies(module, source)
    runtime.define_products(module)
    move_large_statics(module)
    limit_inlining(module, LONGEST_FUNCTION)
    native = verified(module)
    sources = *map(str, bodies), *runtime.sources(module), *variants.definitions(str(module))
    for text in sources:
        native.link(Native(text, native))
    return native
