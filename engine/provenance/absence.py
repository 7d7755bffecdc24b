"""Why a row was not derived."""

from collections.abc import Container
from dataclasses import dataclass

from gradalog.engine.language.syntax import Atom, Clause, Literal
from gradalog.engine.provenance.matching import Bindings, Matcher, fact_of
from gradalog.engine.provenance.model import Fact

_DEEPEST_OBSTACLE = 3


@dataclass(frozen=True, eq=False)
class Failure:
    """The first condition of a rule that fails, with one set of values that came so far."""

    clause: Clause
    condition: Literal
    bindings: Bindings
    passed: int
    """How many conditions held before it."""

    @property
    def missing(self) -> Fact | None:
        """The row that the rule needs."""
        return self._fact(negated=False)

    @property
    def forbidden(self) -> Fact | None:
        """The row that holds although the rule needs it not to."""
        return self._fact(negated=True)

    def _fact(self, negated: bool) -> Fact | None:
        if isinstance(self.condition, Atom) and self.condition.negated == negated:
            return fact_of(self.condition, self.bindings)
        return None


def failures(matcher: Matcher, fact: Fact) -> list[Failure]:
    """One for each rule whose head fits. Alternatives that fail alike count once."""
    found: dict[object, Failure] = {}
    for rule, outcome in matcher.attempts(fact):
        if condition := outcome.failed:
            failure = Failure(rule.clause, condition, outcome.bindings[0], outcome.passed)
            alike = failure.missing or failure.forbidden or condition
            found.setdefault((rule.clause.head.location, alike), failure)
    return list(found.values())


def obstacle(matcher: Matcher, fact: Fact, statable: Container[str] = ()) -> list[Failure]:
    """A short path through missing rows to a row that holds and is forbidden, if there is one.

    This is what a `!` in a proof usually stands for: not recomputed, because overwritten. Failing
    that, a rule that lacks just a row of the `statable` relations, which someone could add.
    """
    paths: list[tuple[Fact, list[Failure]]] = [(fact, [])]
    seen, remedy = {fact}, list[Failure]()
    for absent, path in paths:
        for failure in failures(matcher, absent):
            if failure.forbidden:
                return [*path, failure]
            missing = failure.missing
            if missing is None or missing in seen:
                continue
            if missing.relation in statable and failure.passed and not path:
                remedy = remedy or [failure]
            elif len(path) + 1 < _DEEPEST_OBSTACLE and missing.shares_subject(fact):
                seen.add(missing)
                paths.append((missing, [*path, failure]))
    return remedy
