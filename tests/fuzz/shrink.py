"""Make a failing trial smaller, within a fixed number of builds."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fuzz.syntax import Node, words
from fuzz.trial import Failure, Trial, run


@dataclass
class Shrinker:
    trial: Trial
    failure: Failure
    builds: int

    def accepts(self, smaller: Trial) -> bool:
        if self.builds <= 0 or smaller.source() == self.trial.source():
            return False
        self.builds -= 1
        for failure in run(smaller).failures:
            if failure.symptom == self.failure.symptom:
                self.trial, self.failure = smaller, failure
                return True
        return False

    def isolate_case(self) -> None:
        if self.failure.case and self.accepts(replace(self.trial, cases=(self.failure.case,))):
            return
        while (half := len(cases := self.trial.cases) // 2) and any(
            self.accepts(replace(self.trial, cases=part)) for part in (cases[:half], cases[half:])
        ):
            pass
        for case in self.trial.cases if len(self.trial.cases) > 2 else ():
            if others := tuple(each for each in self.trial.cases if each is not case):
                self.accepts(replace(self.trial, cases=others))

    def isolate_mode(self) -> None:
        named_first = sorted(self.trial.modes, key=lambda m: m not in words(self.failure.detail))
        any(self.accepts(replace(self.trial, modes=(mode,))) for mode in named_first)

    def _accepts_changes(self, changes: dict[Node, Node]) -> bool:
        cases = tuple(replace(c, tree=c.tree.substitute(changes)) for c in self.trial.cases)
        return self.accepts(replace(self.trial, cases=cases))

    def _nodes(self) -> list[Node]:
        return [each for case in self.trial.cases for each in case.tree.walk()]

    def prune(self) -> None:
        """Take out or unwrap the largest node not yet tried. A node's text marks it as tried."""
        tried = {""}
        while self.builds > 0:
            untried = [n for n in self._nodes() if n.sort != "fixed" and str(n) not in tried]
            if not untried:
                return
            largest = max(untried, key=lambda n: len(str(n)) * (4 if n.sort == "statement" else 1))
            tried.add(str(largest))
            options = [largest.blank(), *largest.unwrapped()]
            any(self._accepts_changes({largest: option}) for option in options)


def shrink(trial: Trial, failure: Failure, builds: int) -> tuple[Trial, Failure]:
    shrinker = Shrinker(trial, failure, builds)
    # Whichever is likely to take fewer builds goes first, and makes the rest cheaper.
    steps = [shrinker.isolate_case, shrinker.isolate_mode]
    for step in steps if failure.case else reversed(steps):
        step()
    shrinker.prune()
    return shrinker.trial, shrinker.failure
