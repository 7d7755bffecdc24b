"""Explanations as one graph of steps, which the terminal, JSON and the report all show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from gradalog.driver.messages.places import Places, rule_place
from gradalog.engine import Location
from gradalog.engine.provenance.absence import Failure, failures, obstacle
from gradalog.engine.provenance.model import Fact, Model
from gradalog.engine.provenance.phrases import Phrases
from gradalog.engine.provenance.proofs import Proof, Prover
from gradalog.extract.rule_set import RULES_FOLDER
from gradalog.workbench.subject import public_relations


@dataclass(eq=False)
class Step:
    kind: str
    """A row that is "derived", "given" or "absent"; a comparison that is "true" or "false"."""
    text: str
    fact: Fact | None = None
    rule: Location | None = None
    """The rule that derives the row, or the line that states it."""
    stops: Location | None = None
    """The rule for the absent row above that fails at this step."""
    passed: int = 0
    """How many of that rule's conditions hold before this one."""
    find_reasons: Callable[[], Sequence[Step]] = field(default=tuple, repr=False)

    @cached_property
    def reasons(self) -> Sequence[Step]:
        return self.find_reasons()

    @property
    def is_obstructed(self) -> bool:
        return self.kind == "absent" and bool(self.reasons)

    @property
    def is_users(self) -> bool:
        return bool(self.rule and not Path(self.rule.file).is_relative_to(RULES_FOLDER))

    def main_line(self) -> Iterator[Step]:
        """Itself, its lead, and so on as long as the rows hold."""
        step: Step | None = self
        while step and step.kind == "derived":
            yield step
            step = step.lead

    @cached_property
    def lead(self) -> Step | None:
        """The reason that carries the story: rules begin with their most telling atom."""
        if self.kind == "absent":
            telling = [each for each in self.reasons if each.kind == "derived" or each.reasons]
            return max(telling, key=lambda each: (each.passed, each.kind != "absent"), default=None)
        rows = (each for each in self.reasons if each.kind == "derived")
        return next((each for each in rows if each.fact and each.fact.row), None)


class Explainer:
    def __init__(self, model: Model, places: Places) -> None:
        self.model, self.places, self.prover = model, places, Prover(model)
        self.phrases = Phrases(places.short)
        self._public = public_relations(model.program)
        self._proved: dict[Fact, Step] = {}
        # One step for each row, so that the graph is finite.
        self.why_not, self._negation = cache(self._why_not), cache(self._obstructed)

    def why(self, facts: Iterable[Fact]) -> Step | None:
        """The smallest proof of a row that fits one of these."""
        proofs = filter(None, map(self.prover.prove, facts))
        smallest = min(proofs, key=lambda proof: proof.size, default=None)
        return self._step(smallest) if smallest else None

    def _why_not(self, fact: Fact) -> Step:
        def reasons() -> list[Step]:
            found = failures(self.prover.matcher, fact)
            return [self._failure(failure, self.why_not) for failure in found]

        return self._absence(fact, reasons)

    def _absence(self, fact: Fact, reasons: Callable[[], list[Step]]) -> Step:
        return Step("absent", f"no {self.phrases.fact(fact)}", fact, find_reasons=reasons)

    def _step(self, proof: Proof) -> Step:
        def reasons() -> list[Step]:
            return [
                self._step(each)
                if isinstance(each, Proof)
                else self._negation(each)
                if isinstance(each, Fact)
                else Step("true", self.phrases.condition(each, proof.bindings))
                for each in proof.conditions()
            ]

        fact = proof.fact
        if fact not in self._proved:
            at = proof.rule.clause.head.location if proof.rule else self.model.stated_at(fact)
            kind, text = "derived" if proof.rule else "given", self.phrases.fact(fact)
            self._proved[fact] = Step(kind, text, fact, at, find_reasons=reasons)
        return self._proved[fact]

    def _obstructed(self, fact: Fact) -> Step:
        """A `!` of a proof. Below it stands just the row that keeps it true, if one does."""

        def along(path: list[Failure]) -> list[Step]:
            def rest(missing: Fact) -> Step:
                return self._absence(missing, lambda: along(path[1:]))

            return [self._failure(failure, rest) for failure in path[:1]]

        return self._absence(fact, lambda: along(obstacle(self.prover.matcher, fact, self._public)))

    def _failure(self, failure: Failure, explain: Callable[[Fact], Step]) -> Step:
        step = self.why([failure.forbidden]) if failure.forbidden else None
        if failure.missing:
            step = explain(failure.missing)
        if step is None:
            text = self.phrases.condition(failure.condition, failure.bindings)
            step = Step("false", f"not {text}")
        stops = failure.clause.head.location
        return replace(step, stops=stops, passed=failure.passed, find_reasons=lambda: step.reasons)

    def moves_on(self, step: Step) -> bool:
        """Whether its main line comes to a value that its own row lacks."""
        known = step.fact.row if step.fact else ()
        cells = (cell for each in step.main_line() if each.fact for cell in each.fact.row)
        return any(cell in self.places.values and cell not in known for cell in cells)

    def tells(self, step: Step) -> bool:
        """Whether its main line is worth following: to a value, an obstacle or a user's row."""
        reasons = (reason for each in step.main_line() for reason in each.reasons)
        return self.moves_on(step) or any(r.is_obstructed or r.is_users for r in reasons)

    def values(self, step: Step) -> list[str]:
        """The symbols in its row that have a place in the source. Memory and blocks, which are
        named after where they begin, come last."""
        if step.fact is None:
            return []
        columns = self.model.program.declarations[step.fact.relation].columns
        cells = zip(step.fact.row, columns, strict=True)
        ranked = sorted(cells, key=lambda cell: cell[1].type in ("object", "block", "frame"))
        return [str(cell) for cell, _ in ranked if self.places.place(cell)]

    def to_json(self, roots: Sequence[Step], absences: int = 4) -> list[dict[str, Any]]:
        """The roots come first, and reasons are indices. Absent rows go only so many deep, since
        there is no end to the rows that do not hold."""
        numbers = {step: number for number, step in enumerate(dict.fromkeys(roots))}
        pending, written = [(step, absences) for step in numbers], []
        for step, depth in pending:
            depth = depth - 1 if step.kind == "absent" else absences
            reasons = step.reasons if depth >= 0 else ()
            for reason in reasons:
                if reason not in numbers:
                    numbers[reason] = len(numbers)
                    pending.append((reason, depth))
            written.append(self._described(step) | {"reasons": [numbers[r] for r in reasons]})
            if reasons and step.lead:
                written[-1]["lead"] = numbers[step.lead]
            if reasons and (step.kind == "absent" or self.tells(step)):
                written[-1]["telling"] = True
        return written

    def _described(self, step: Step) -> dict[str, Any]:
        found: dict[str, Any] = {"kind": step.kind, "text": step.text}
        if step.fact:
            found |= {"relation": step.fact.relation, "row": list(step.fact.row)}
        if values := self.values(step):
            found["source"] = str(self.places.place(values[0]))
        places = {"rule": step.rule, "stops": step.stops}
        return found | {key: rule_place(at) for key, at in places.items() if at}
