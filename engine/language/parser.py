"""Parse rule files into statements. Disjunctions and multiple heads are multiplied out here."""

import inspect
import itertools
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lark import Lark, Token, Transformer, v_args
from lark.exceptions import UnexpectedCharacters, UnexpectedToken

from gradalog.engine.language.errors import DatalogError, Location, Problems
from gradalog.engine.language.sources import Source, location_at
from gradalog.engine.language.syntax import (
    Aggregate,
    Atom,
    Cast,
    Clause,
    Column,
    Comparison,
    Constant,
    Declaration,
    Directive,
    Literal,
    Operation,
    Statements,
    Term,
    TypeDeclaration,
    Variable,
    Wildcard,
)
from gradalog.engine.language.unsupported import report_unsupported
from gradalog.engine.symbols import escape_symbol

# A body in disjunctive normal form.
Alternatives = list[tuple[Literal, ...]]

_MOST_ALTERNATIVES = 4096
_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_STRING_ESCAPES = {'"': '"', "\\": "\\", "t": "\t", "n": "\n", "r": "\r"}
_DOC_COMMENT = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"|/\*((?s:.*?))\*/(?:\s|//.*)*')
_KEYWORDS = {"as", "count", "sum", "min", "max", "true", "false"}
_TERMINALS = {
    "NAME": "a name",
    "NUMBER": "a value",
    "COLON": "`:`",
    "COMMA": "`,`",
    "DOT": "`.`",
    "LPAR": "`(`",
    "RPAR": "`)`",
    "LBRACE": "`{`",
    "RBRACE": "`}`",
    "EQUALS": "`=`",
    "_SUBTYPE": "`<:`",
    "_IF": "`:-`",
}


def parse(sources: Iterable[Source]) -> Statements:
    """The statements of all sources, or an error with the first syntax error of each."""
    problems = Problems()
    builder = _Builder(problems)
    grammar = Path(__file__).with_name("datalog.lark").read_text(encoding="utf-8")
    # The basic lexer reserves keywords everywhere, as Soufflé does.
    parser = Lark(grammar, parser="lalr", lexer="basic", transformer=builder)
    for source in sources:
        if report_unsupported(source, problems):
            continue
        builder.begin(source)
        try:
            parser.parse(source.text)
        except UnexpectedCharacters as error:
            at = location_at(source, error.pos_in_stream or 0)
            problems.add(at, _describe_character(error.char))
        except UnexpectedToken as error:
            at = Location(source.file, error.line, error.column)
            problems.add(at, _describe_token(error, source))
    problems.raise_if_any()
    return builder.statements


def _describe_character(character: str) -> str:
    if character == '"':
        return 'this string does not end on its line; close it with `"`'
    if character == "/":
        return "this comment never ends; close it with `*/`"
    return f"unexpected character {character!r}; remove it"


def _describe_token(error: UnexpectedToken, source: Source) -> str:
    token = error.token
    found = "end of file" if token.type == "$END" else f"`{token}`"
    if token.type != "$END":
        before, after = source.text[: token.start_pos], source.text[token.end_pos :]
        if re.search(r"\.type\s+\w+\s*$", before):
            return f"unexpected {found}; a type needs `<: symbol`, `<: number` or `= other`"
        if token == "<=" and before.rstrip().endswith(")") and re.match(r"\s*\w+\(", after):
            return "`<=`: subsumption is unsupported; use a `min` or `max` aggregate"
        # A keyword in the place of a name shows either at once or at the token after it.
        for word in (token, *re.findall(r"(\w+)\s*$", before[-16:])):
            if word in _KEYWORDS:
                return f"unexpected {found}; note that `{word}` is a keyword and cannot be a name"
    accepted = error.accepts or error.expected
    expected = [text for name, text in _TERMINALS.items() if name in accepted]
    return f"unexpected {found}; expected {' or '.join(expected) or 'an operator'}"


def _doc_comments(text: str) -> dict[int, str]:
    """The text of each `/** */` comment, by the offset of what follows it."""
    return {
        match.end(): inspect.cleandoc(re.sub(r"\n[ \t]*\*(?!\S)", "\n", match[1][1:])).strip()
        for match in _DOC_COMMENT.finditer(text)
        if match[1] and match[1].startswith("*")
    }


def _negate(literal: Literal) -> Literal:
    if isinstance(literal, Atom):
        return replace(literal, negated=not literal.negated)
    return replace(literal, operator=_OPPOSITE[literal.operator])


@v_args(inline=True)
class _Builder(Transformer[Token, None]):
    """One method for each production of the grammar."""

    def __init__(self, problems: Problems) -> None:
        super().__init__()
        self.statements = Statements()
        self._problems = problems
        self._file = ""
        self._docs: dict[int, str] = {}

    def begin(self, source: Source) -> None:
        self._file = source.file
        self._docs = _doc_comments(source.text)

    def _at(self, token: Token) -> Location:
        return Location(self._file, token.line or 0, token.column or 0)

    def subtype(self, name: Token, base: Token) -> None:
        self.statements.types.append(TypeDeclaration(str(name), (str(base),), True, self._at(name)))

    def union(self, name: Token, _equals: Token, *parts: Token) -> None:
        declared = TypeDeclaration(str(name), tuple(map(str, parts)), False, self._at(name))
        self.statements.types.append(declared)

    def declaration(self, keyword: Token, names: tuple[Token, ...], *columns: Column) -> None:
        doc = self._docs.get(keyword.start_pos or 0, "")
        for name in names:
            self.statements.declarations.append(
                Declaration(str(name), columns, doc, self._at(name))
            )

    def column(self, name: Token, type_name: Token) -> Column:
        return Column(str(name), str(type_name), self._at(name))

    def directive(self, keyword: Token, names: tuple[Token, ...]) -> None:
        for name in names:
            self.statements.directives.append(Directive(keyword[1:], str(name), self._at(name)))

    def names(self, *names: Token) -> tuple[Token, ...]:
        return names

    def fact(self, head: Atom) -> None:
        self.statements.clauses.append(Clause(head, ()))

    def rule(self, *parts: Atom | Alternatives) -> None:
        *heads, alternatives = parts
        assert isinstance(alternatives, list)
        for head in heads:
            assert isinstance(head, Atom)
            self.statements.clauses.extend(Clause(head, body) for body in alternatives)

    def disjunction(self, *parts: Alternatives) -> Alternatives:
        return [body for part in parts for body in part]

    def conjunction(self, *parts: Alternatives) -> Alternatives:
        choices = itertools.islice(itertools.product(*parts), _MOST_ALTERNATIVES + 1)
        bodies = [tuple(itertools.chain(*choice)) for choice in choices]
        if len(bodies) > _MOST_ALTERNATIVES:
            raise DatalogError(
                f"{bodies[0][0].location}: this body multiplies out to over {_MOST_ALTERNATIVES} "
                "alternatives; give some of its disjunctions a relation of their own"
            )
        return bodies

    def positive(self, atom: Atom) -> Alternatives:
        return [(atom,)]

    def negation(self, operand: Alternatives) -> Alternatives:
        parts: list[Alternatives] = [[(_negate(literal),) for literal in body] for body in operand]
        return self.conjunction(*parts)

    def comparison(self, left: Term, operator: Token, right: Term) -> Alternatives:
        return [(Comparison(str(operator), left, right, self._at(operator)),)]

    def truth(self, word: Token) -> Alternatives:
        zero = Constant(0, self._at(word))
        return [(Comparison("=" if word == "true" else "!=", zero, zero, zero.location),)]

    def atom(self, name: Token, *arguments: Term) -> Atom:
        return Atom(str(name), arguments, self._at(name))

    def operation(self, left: Term, operator: Token, right: Term) -> Term:
        return Operation(str(operator), left, right, self._at(operator))

    def variable(self, name: Token) -> Term:
        return Variable(str(name), self._at(name))

    def wildcard(self, token: Token) -> Term:
        return Wildcard(self._at(token))

    def number(self, digits: Token) -> Term:
        base = {"0x": 16, "0b": 2}.get(digits[:2], 10)
        return Constant(int(digits, base), self._at(digits))

    def string(self, token: Token) -> Term:
        def decode(match: re.Match[str]) -> str:
            if match[1] is None:
                return escape_symbol(match[0])
            if match[1] not in _STRING_ESCAPES:
                known = " ".join(f"\\{letter}" for letter in _STRING_ESCAPES)
                self._problems.add(self._at(token), f"unknown escape `{match[0]}`; use {known}")
            return escape_symbol(_STRING_ESCAPES.get(match[1], ""))

        return Constant(
            re.sub(r"\\(.)|[\x00-\x1f\x7f\ufeff]", decode, token[1:-1]), self._at(token)
        )

    def minus(self, sign: Token, operand: Term) -> Term:
        at = self._at(sign)
        if isinstance(operand, Constant) and isinstance(operand.value, int):
            return Constant(-operand.value, at)
        return Operation("-", Constant(0, at), operand, at)

    def cast(self, keyword: Token, operand: Term, type_name: Token) -> Term:
        return Cast(operand, str(type_name), self._at(keyword))

    def extremum(self, name: Token, result: Term, *others: Term) -> Term:
        for other in others:
            result = Operation(str(name), result, other, self._at(name))
        return result

    def count(self, name: Token, body: Alternatives) -> Term:
        return self.aggregate(name, None, body)

    def aggregate(self, name: Token, target: Term | None, body: Alternatives) -> Term:
        if len(body) > 1:
            message = "`;` inside an aggregate is unsupported; give it a relation of its own"
            self._problems.add(self._at(name), message)
        return Aggregate(str(name), target, body[0], self._at(name))
