"""`gradalog query`: the rows that answer a question."""

import json
from argparse import Namespace
from dataclasses import replace

from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import aligned
from gradalog.engine import Program, Row, unescape_symbol
from gradalog.engine.language.syntax import Atom, Variable, Wildcard
from gradalog.engine.provenance.matching import solutions
from gradalog.engine.questions import Question, read_question
from gradalog.workbench.subject import Subject


def _with_columns(question: Question, program: Program) -> Question:
    """One atom without variables asks for what stands at its `_`."""
    match question.alternatives:
        case [[Atom(negated=False) as atom]] if not question.variables:
            columns = program.declarations[atom.relation].columns
            named = tuple(
                Variable(column.name, term.location) if isinstance(term, Wildcard) else term
                for term, column in zip(atom.arguments, columns, strict=True)
            )
            return Question(((replace(atom, arguments=named),),))
    return question


def _table(subject: Subject, variables: list[str], rows: list[Row]) -> str:
    if not variables:
        return "yes" if rows else "no"
    if not rows:
        return "no rows"
    places, lines = subject.places, []
    for row in rows:
        name = next(filter(places.spot, row), None)
        cells = [places.short(cell) if isinstance(cell, str) else cell for cell in row]
        lines.append([*cells, places.where(name), places.label(name)])
    return aligned([[*variables, "source" * any(line[-1] for line in lines), ""], *lines])


def query(options: Namespace, line: CommandLine) -> int:
    subject = Subject(options, line)
    question = _with_columns(read_question(subject.program, options.question), subject.program)
    bodies = [each for body in question.alternatives for each in subject.readings(body)]
    model, variables = subject.model(question.relations, explained=False), question.variables
    found = (bindings for body in bodies for bindings in solutions(model, body))
    rows = sorted({tuple(bindings[name] for name in variables) for bindings in found})
    if options.json:
        texts = ([unescape_symbol(x) if isinstance(x, str) else x for x in row] for row in rows)
        print(json.dumps([dict(zip(variables, row, strict=True)) for row in texts], indent=2))
    else:
        print(_table(subject, variables, rows))
    return 0
