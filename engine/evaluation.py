"""Run a program over facts, on either engine."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gradalog.engine.backends.child import Limits
from gradalog.engine.language import syntax
from gradalog.engine.language.checks import equations, looked_up
from gradalog.engine.language.errors import DatalogError
from gradalog.engine.language.strata import reachable
from gradalog.engine.language.syntax import NUMBERS, Column, Database, Declaration, Row, find
from gradalog.engine.program import Program

ENGINES = ("clingo", "souffle")

_NEEDS_ESCAPE = re.compile("[\0\t\n\r\ud800-\udfff\ufeff]")


def evaluate(
    program: Program,
    facts: Mapping[str, Iterable[Row]],
    engine: str = "clingo",
    outputs: Iterable[str] | None = None,
    *,
    limits: Limits | None = None,
) -> Database:
    """The sorted rows of `outputs`, by default the program's `.output` relations.

    `facts` may add rows to any declared relation. Only the rules that the outputs depend on run.
    """
    if engine not in ENGINES:
        raise DatalogError(f"unknown engine `{engine}`; choose {' or '.join(ENGINES)}")
    names = program.outputs if outputs is None else outputs
    wanted = [program.declaration(name).name for name in dict.fromkeys(names)]
    given: Database = {name: [] for name in reachable(program.dependencies, wanted)}
    for name, iterable in facts.items():
        _check_rows(program.declaration(name), rows := list(iterable))
        if name in given:
            given[name] = rows
    # Imported here, so that each engine is loaded only where it runs.
    if engine == "souffle":
        from gradalog.engine.backends.souffle import run_souffle as run
    else:
        from gradalog.engine.backends.grounder import run_clingo as run
    return run(program, given, wanted, limits or Limits.from_environment())


def _check_rows(declaration: Declaration, rows: Sequence[Row]) -> None:
    if not rows:
        return
    name, width = declaration.name, len(declaration.columns)
    if set(map(len, rows)) != {width}:
        row = next(row for row in rows if len(row) != width)
        raise DatalogError(f"`{name}` has {width} column(s), but was given the row {row!r}")
    for column, values in zip(declaration.columns, zip(*rows, strict=True), strict=True):
        if not _all_fit(column, values):
            row = next(r for r, v in zip(rows, values, strict=True) if not _all_fit(column, [v]))
            needs = "a string without tabs or line ends (see `escape_symbol`)"
            if column.is_number:
                needs = "an integer that fits in 32 bits"
            raise DatalogError(
                f"column `{column.name}` of `{name}` needs {needs}, but was given the row {row!r}"
            )


def _all_fit(column: Column, values: Sequence[Any]) -> bool:
    kinds = set(map(type, values))
    if column.is_number:
        integers = all(issubclass(kind, int) and kind is not bool for kind in kinds)
        return integers and NUMBERS.start <= min(values) and max(values) < NUMBERS.stop
    strings = all(issubclass(kind, str) for kind in kinds)
    return strings and not _NEEDS_ESCAPE.search("".join(values))


def _computes_its_head(clause: syntax.Clause) -> bool:
    unbound = syntax.variable_names([clause.head]) - looked_up(clause.body)
    return bool(find(syntax.Operation, [clause.head, *(equations(clause.body) if unbound else ())]))


def counting_rules(program: Program) -> list[syntax.Clause]:
    """Those that could go on for ever, since they compute new numbers in a recursion."""
    computing = filter(_computes_its_head, program.clauses)
    return [c for c in computing if c.head.relation in reachable(program.dependencies, c.reads)]
