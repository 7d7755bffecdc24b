"""Read a question: the body of a rule, or the bare name of a relation."""

import re
from dataclasses import dataclass

from gradalog.engine.language.checks import check
from gradalog.engine.language.errors import DatalogError, Location
from gradalog.engine.language.parser import parse
from gradalog.engine.language.sources import Source
from gradalog.engine.language.syntax import Atom, Body, Declaration, Statements, Variable, find
from gradalog.engine.program import Program

_HEAD = "?question"
_PLACE = re.compile(r"(?m)^\?:\d+:(\d+): ")


@dataclass(frozen=True)
class Question:
    alternatives: tuple[Body, ...]

    @property
    def variables(self) -> list[str]:
        """Those that every alternative binds, in written order."""
        first, *others = (
            [each.name for each in find(Variable, body, into_aggregates=False)]
            for body in self.alternatives
        )
        return [name for name in dict.fromkeys(first) if all(name in other for other in others)]

    @property
    def relations(self) -> list[str]:
        atoms = (atom for body in self.alternatives for atom in find(Atom, body))
        return list(dict.fromkeys(atom.relation for atom in atoms))


def read_question(program: Program, text: str) -> Question:
    text = " ".join(text.splitlines()).rstrip().removesuffix(".")
    if re.fullmatch(r"\s*\w+", text):
        declaration = program.declaration(text.strip())
        at = declaration.location
        columns = tuple(Variable(column.name, at) for column in declaration.columns)
        return Question(((Atom(declaration.name, columns, at),),))
    try:
        asked = parse([Source("?", f"{_HEAD}() :-\n{text} .")])
        more = asked.types or asked.declarations or asked.inputs or asked.outputs
        if more or {clause.head.relation for clause in asked.clauses} != {_HEAD}:
            raise DatalogError("a question is the body of one rule; join its parts with `,`")
        declarations = [*program.statements.declarations]
        declarations.append(Declaration(_HEAD, (), "", Location("?", 1, 1)))
        check(Statements(program.statements.types, declarations, asked.clauses))
    except DatalogError as error:
        message = _PLACE.sub(r"the question, column \1: ", str(error))
        raise DatalogError(message.replace("unexpected `.`", "it ends too soon")) from None
    return Question(tuple(clause.body for clause in asked.clauses))
