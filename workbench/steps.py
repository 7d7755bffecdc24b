"""Explanations as one graph of steps, which the terminal, JSON and the report all show."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from gradalog.driver.messages.places import Places, rule_place
from gradalog.engine import Location
from gradalog.engine.language.phrases import Phrases
from gradalog.engine.language.syntax import Comparison
from gradalog.engine.provenance.model import Fact, Model, Pattern
from gradalog.engine.provenance.proofs import Failure, Proof, Prover, failures, obstacle
from gradalog.extract.rule_set import RULES_FOLDER
from gradalog.workbench.subject import public_relations

DEEPEST_ABSENCE = 4
"""Absent rows are followed only so many deep, since there is no end to them."""


@dataclass(eq=False)
class Step:
    kind: str
    """A row that is "derived", "given" or "absent"; a comparison that is "true" or "false"."""
    text: str
    relation: str = ""
    row: Pattern = ()
    find_reasons: "Callable[[], Iterable[Step]]" = tuple
    rule: Location | None = None
    """The rule that derives the row, or the line that states it."""
    stops: Location | None = None
    """The rule for the absent row above that fails at this step."""
    passed: int = 0
    """How many of that rule's conditions hold before this one."""

    @cached_property
    def reasons(self) -> "list[Step]":
        return list(self.find_reasons())

    @property
    def is_obstructed(self) -> bool:
        return self.kind == "absent" and bool(self.reasons)

    @property
    def is_users(self) -> bool:
        return bool(self.rule and not Path(self.rule.file).is_relative_to(RULES_FOLDER))

    def main_line(self) -> "Iterator[Step]":
        """Itself, its lead, and so on as long as the rows hold."""
        step: Step | None = self
        while step and step.kind == "derived":
            yield step
            step = step.lead

    @cached_property
    def lead(self) -> "Step | None":
        """The reason that carries the story: rules begin with their most telling atom."""
        if self.kind == "absent":
            telling = [each for each in self.reasons if each.kind == "derived" or each.reasons]
            return max(telling, key=lambda each: (each.passed, each.kind != "absent"), default=None)
        return next((each for each in self.reasons if each.kind == "derived" and each.row), None)


class Explainer:
    def __init__(self, model: Model, places: Places) -> None:
        self.model, self.places, self.prover = model, places, Prover(model)
        self._phrases = Phrases(places.short)
        self._public = public_relations(model.program)
        self._proved: dict[Fact, Step] = {}
        # One step for each row, so that the graph is finite.
        self._why_not, self._negation = cache(self._unmet), cache(self._obstructed)

    def explain(self, *facts: Fact) -> Step:
        """The smallest proof of a row that fits one of these, or else why the first has none."""
        proofs = filter(None, map(self.prover.prove, facts))
        smallest = min(proofs, key=lambda proof: proof.size, default=None)
        return self._step(smallest) if smallest else self._why_not(facts[0])

    def _step(self, proof: Proof) -> Step:
        def reason(part: Proof | Fact | Comparison) -> Step:
            if isinstance(part, Comparison):
                return Step("true", self._phrases.condition(part, proof.bindings))
            return self._negation(part) if isinstance(part, Fact) else self._step(part)

        if (fact := proof.fact) not in self._proved:
            at = proof.rule.clause.head.location if proof.rule else self.model.stated_at.get(fact)
            kind, text = "derived" if proof.rule else "given", self._phrases.fact(fact)
            step = Step(kind, text, *fact, lambda: map(reason, proof.conditions()), at)
            self._proved[fact] = step
        return self._proved[fact]

    def _absence(self, fact: Fact, reasons: Callable[[], Iterable[Step]]) -> Step:
        return Step("absent", f"no {self._phrases.fact(fact)}", *fact, reasons)

    def _unmet(self, fact: Fact) -> Step:
        """Below it stands the first failure of each rule."""
        failure = partial(self._failure, absent=self._why_not)
        return self._absence(fact, lambda: map(failure, failures(self.prover, fact)))

    def _obstructed(self, fact: Fact) -> Step:
        """A `!` of a proof. Below it stands just the row that keeps it true, if one does."""

        def along(path: list[Failure]) -> list[Step]:
            rest = partial(self._absence, reasons=lambda: along(path[1:]))
            return [self._failure(failure, rest) for failure in path[:1]]

        return self._absence(fact, lambda: along(obstacle(self.prover, fact, self._public)))

    def _failure(self, failure: Failure, absent: Callable[[Fact], Step]) -> Step:
        if failure.missing:
            step = absent(failure.missing)
        elif failure.forbidden:
            step = self.explain(failure.forbidden)
        else:
            text = self._phrases.condition(failure.condition, failure.bindings)
            step = Step("false", f"not {text}")
        stops = failure.clause.head.location
        return replace(step, stops=stops, passed=failure.passed, find_reasons=lambda: step.reasons)

    def moves_on(self, step: Step) -> bool:
        """Whether its main line comes to a value that its own row lacks."""
        cells = (cell for each in step.main_line() for cell in each.row)
        return any(cell in self.places.values and cell not in step.row for cell in cells)

    def tells(self, step: Step) -> bool:
        """Whether its main line is worth following: to a value, an obstacle or a user's row."""
        reasons = (reason for each in step.main_line() for reason in each.reasons)
        return self.moves_on(step) or any(r.is_obstructed or r.is_users for r in reasons)

    def values(self, step: Step) -> list[str]:
        """The symbols in its row that have a place in the source. Memory and blocks, which are
        named after where they begin, come last."""
        columns = self.model.program.declarations[step.relation].columns if step.relation else ()
        cells = zip(step.row, columns, strict=True)
        ranked = sorted(cells, key=lambda cell: cell[1].type in ("object", "block", "frame"))
        return [str(cell) for cell, _ in ranked if self.places.place(cell)]

    def to_json(
        self, roots: Sequence[Step], tell: Callable[[Step], dict[str, list[str]]]
    ) -> list[dict[str, Any]]:
        """The roots come first, with what there is to `tell` of them. Reasons are indices."""
        numbers = {step: number for number, step in enumerate(roots)}
        pending, written = [(step, 0) for step in roots], []
        for step, above in pending:
            absences = above + 1 if step.kind == "absent" else 0
            reasons = step.reasons if absences <= DEEPEST_ABSENCE else []
            for reason in reasons:
                if reason not in numbers:
                    numbers[reason] = len(numbers)
                    pending.append((reason, absences))
            written.append(self._described(step) | {"reasons": [numbers[r] for r in reasons]})
            if reasons and step.lead:
                written[-1]["lead"] = numbers[step.lead]
            if reasons and (step.kind == "absent" or self.tells(step)):
                written[-1]["telling"] = True
            if numbers[step] < len(roots):
                written[-1] |= tell(step)
        return written

    def _described(self, step: Step) -> dict[str, Any]:
        found: dict[str, Any] = {"kind": step.kind, "text": step.text}
        if step.relation:
            found |= {"relation": step.relation, "row": list(step.row)}
        if values := self.values(step):
            found["source"] = str(self.places.place(values[0]))
        places = {"rule": step.rule, "stops": step.stops}
        return found | {key: rule_place(at) for key, at in places.items() if at}
