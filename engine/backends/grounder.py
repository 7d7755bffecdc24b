"""Evaluate a program on clingo's grounder.

Symbols are numbered in sorted order, so clingo sees only numbers and compares them as it would
the symbols. Facts go in as one text and results come out as one, a column at a time in Python.

clingo takes time over each rule, even one that never fires, and on a small module that is most of
its time. So it gets the strata a few at a time, less the rules that need rows which are not there.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, starmap
from typing import Any

import clingo

from gradalog.base.graphs import breadth_first
from gradalog.engine.backends.child import Limits, run_in_child
from gradalog.engine.language.syntax import Database, Declaration, Row, Value
from gradalog.engine.program import Program
from gradalog.engine.translation import Translated

_CLAUSES_PER_STEP = 150
"""With fewer, a step of the grounder would cost more than the rules that it spares."""
_never_freed: list[clingo.Control] = []


class Encoding:
    """Spells rules and these facts with the same numbers for their symbols."""

    def __init__(self, program: Program, facts: Mapping[str, Sequence[Row]]) -> None:
        self._program, self._facts = program, facts
        values = {*program.symbols, *chain.from_iterable(chain.from_iterable(facts.values()))}
        self.symbols = sorted(value for value in values if isinstance(value, str))
        self._spelling: dict[Value, str] = {n: f"{n:d}" for n in values if isinstance(n, int)}
        self._spelling.update((symbol, str(number)) for number, symbol in enumerate(self.symbols))

    def facts(self, relation: str) -> str:
        predicate, rows = self._program.predicates[relation], self._facts[relation]
        columns = [map(self._spelling.__getitem__, column) for column in zip(*rows, strict=True)]
        arguments = f").\n{predicate}(".join(map(",".join, zip(*columns, strict=True)))
        return f"{predicate}({arguments or '0'}).\n" if rows else ""

    def rules(self, rules: Iterable[str]) -> str:
        pieces = "\n".join(rules).split("$")
        pieces[1::2] = [self._spelling[self._program.symbols[int(index)]] for index in pieces[1::2]]
        return "".join(pieces)


def run_clingo(program: Program, given: Database, outputs: list[str], limits: Limits) -> Database:
    """`given` has an entry for each relation that the outputs depend on."""
    facts = {name: [*program.facts.get(name, ()), *rows] for name, rows in given.items()}
    clauses = _clauses_that_matter(program, facts, outputs)
    encoding = Encoding(program, {name: facts[name] for name in clauses})

    def signature(name: str) -> tuple[str, int]:
        return program.predicates[name], len(program.declarations[name].columns) or 1

    def work() -> bytes:
        control = clingo.Control(["--warn=none", "--stats", "--eq=0"])
        shown = ("#show {}/{}.".format(*signature(name)) for name in outputs)
        _ground(control, "facts", "".join([*map(encoding.facts, clauses), "#show.", *shown]))
        filled = {name for name in clauses if facts[name]}
        step, done = list[Translated](), set[str]()
        for number, stratum in enumerate(program.strata, 1):
            step += _firing((each for name in stratum for each in clauses.get(name, ())), filled)
            if len(step) >= _CLAUSES_PER_STEP or number == len(program.strata):
                rules = dict.fromkeys(r for each in step for r in each.rules if r not in done)
                _ground(control, f"step{number}", encoding.rules(rules))
                for name in {each.relation for each in step}:
                    if next(control.symbolic_atoms.by_signature(*signature(name)), None) is None:
                        filled.remove(name)
                done.update(rules)
                step.clear()
        return _shown_atoms(control).encode()

    found = _parse_atoms(run_in_child("clingo", work, limits))
    return {
        name: _decode(found[program.predicates[name]], program.declarations[name], encoding.symbols)
        for name in outputs
    }


def _firing(clauses: Iterable[Translated], filled: set[str]) -> Iterator[Translated]:
    """Those that may give rows, if the `filled` relations have some. Theirs are added to those."""
    pending, waiting = list(clauses), defaultdict[str, list[Translated]](list)
    for clause in pending:
        for relation in clause.needs_rows:
            if relation not in filled:
                waiting[relation].append(clause)
                break
        else:
            yield clause
            filled.add(clause.relation)
            pending += waiting.pop(clause.relation, ())


def _clauses_that_matter(
    program: Program, facts: Database, outputs: Iterable[str]
) -> dict[str, list[Translated]]:
    """For the outputs and each relation that they come to read, the clauses that may give rows."""

    @cache
    def values_in(relation: str, column: int) -> set[Value]:
        return {row[column] for row in facts[relation]}

    def may_have(relation: str, column: int, value: Value) -> bool:
        return relation in program.translated or value in values_in(relation, column)

    clauses = (each for name in facts for each in program.translated.get(name, ()))
    fitting = (c for c in clauses if not c.needs_values or all(starmap(may_have, c.needs_values)))
    firing = defaultdict(list)
    for clause in _firing(fitting, {name for name, rows in facts.items() if rows}):
        firing[clause.relation].append(clause)
    read = breadth_first(outputs, lambda name: (r for each in firing[name] for r in each.reads))
    return {name: firing[name] for name in read}


def _ground(control: clingo.Control, part: str, text: str) -> None:
    control.add(part, [], text)
    control.ground([(part, [])])


def _shown_atoms(control: clingo.Control) -> str:
    """As the text of one tuple."""
    with control.solve(yield_=True) as models:
        atoms = str(clingo.Tuple_(next(iter(models)).symbols(shown=True)))
    # All facts share the empty body, so any other body is a rule that grounding left undecided.
    if control.statistics["problem"]["lp"]["bodies"] > 1:
        raise AssertionError("the rules did not ground to facts alone; please report this bug")
    # Freeing the grounder's tables takes long, and the process is about to exit anyway.
    _never_freed.append(control)
    return atoms


def _parse_atoms(text: bytes) -> dict[str, list[list[int]]]:
    """Read `(r1(2,3),r4(5))` as the JSON `[[1,2,3],[4,5]]`, and group it by predicate."""
    atoms = text[1:-1].rstrip(b",").translate(bytes.maketrans(b"r()", b"[,]"))
    grouped = defaultdict(list)
    for atom in json.loads(b"[" + atoms + b"]"):
        grouped[atom[0]].append(atom)
    return defaultdict(list, {f"r{index}": group for index, group in grouped.items()})


def _decode(atoms: list[list[int]], declaration: Declaration, symbols: list[str]) -> list[Row]:
    if not atoms or not declaration.columns:
        return [()] * len(atoms)
    _, *numbers = zip(*sorted(atoms), strict=True)
    columns: list[Iterable[Any]] = [
        values if column.is_number else map(symbols.__getitem__, values)
        for column, values in zip(declaration.columns, numbers, strict=True)
    ]
    return list(zip(*columns, strict=True))
