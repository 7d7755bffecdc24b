"""Evaluate a program on clingo's grounder.

Symbols are numbered in sorted order, so clingo sees only numbers and compares them as it would
the symbols. Facts go in as one text and results come out as one, a column at a time in Python.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import clingo

from gradalog.engine.backends.child import Limits, run_in_child
from gradalog.engine.backends.pruning import rules_that_matter
from gradalog.engine.language.syntax import Database, Declaration, Row
from gradalog.engine.program import Program

_never_freed: list[clingo.Control] = []


def run_clingo(
    program: Program,
    facts: Mapping[str, Sequence[Row]],
    needed: Collection[str],
    outputs: Sequence[str],
    limits: Limits,
) -> Database:
    predicates = program.clingo.predicates
    facts = {name: [*program.facts.get(name, ()), *facts.get(name, ())] for name in needed}
    rules, read = rules_that_matter(program.clingo.by_relation, facts, outputs)
    facts = {name: facts[name] for name in read}
    values = set(chain.from_iterable(chain.from_iterable(facts.values())))
    symbols = sorted(
        {value for value in values if isinstance(value, str)}.union(program.clingo.symbols)
    )

    def work() -> bytes:
        spelling: dict[str | int, str] = {
            value: f"{value:d}" for value in values if isinstance(value, int)
        }
        spelling.update(zip(symbols, map(str, range(len(symbols))), strict=True))
        parts = [_facts_text(predicates[name], rows, spelling) for name, rows in facts.items()]
        parts.append(_rules_text(program, rules, spelling))
        parts.append("#show.")
        for name in outputs:
            arity = len(program.declarations[name].columns)
            parts.append(f"#show {predicates[name]}/{arity or 1}.")
        return _ground("\n".join(parts)).encode()

    found = _parse_atoms(run_in_child("clingo", work, limits))
    return {
        name: _decode(found.get(predicates[name], []), program.declarations[name], symbols)
        for name in outputs
    }


def _facts_text(predicate: str, rows: Sequence[Row], spelling: Mapping[str | int, str]) -> str:
    if not rows:
        return ""
    columns = [map(spelling.__getitem__, column) for column in zip(*rows, strict=True)]
    arguments = f").\n{predicate}(".join(map(",".join, zip(*columns, strict=True)))
    return f"{predicate}({arguments or '0'})."


def _rules_text(program: Program, rules: Iterable[str], spelling: Mapping[str | int, str]) -> str:
    pieces = "\n".join(rules).split("$")
    pieces[1::2] = [spelling[program.clingo.symbols[int(index)]] for index in pieces[1::2]]
    return "".join(pieces)


def _ground(text: str) -> str:
    """The shown atoms, as the text of one tuple."""
    control = clingo.Control(["--warn=none", "--stats", "--eq=0"])
    control.add("base", [], text)
    control.ground([("base", [])])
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
    grouped: dict[int, list[list[int]]] = {}
    for atom in json.loads(b"[" + atoms + b"]"):
        grouped.setdefault(atom[0], []).append(atom)
    return {f"r{index}": group for index, group in grouped.items()}


def _decode(atoms: list[list[int]], declaration: Declaration, symbols: list[str]) -> list[Row]:
    if not atoms or not declaration.columns:
        return [()] * len(atoms)
    _, *numbers = zip(*sorted(atoms), strict=True)
    columns: list[Iterable[Any]] = [
        values if column.is_number else map(symbols.__getitem__, values)
        for column, values in zip(declaration.columns, numbers, strict=True)
    ]
    return list(zip(*columns, strict=True))
