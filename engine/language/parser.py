"""Parse rule files into statements. Disjunctions and multiple heads are multiplied out here."""

import inspect
import itertools
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from gradalog.base.grammars import build_parser
from gradalog.engine.language import syntax
from gradalog.engine.language.errors import DatalogError, Location, Problems
from gradalog.engine.language.sources import COMMENT_OR_STRING, Source, location_at
from gradalog.engine.language.syntax import Atom, Comparison, Constant, Literal, Operation, Term
from gradalog.engine.symbols import escape_symbol

# A body in disjunctive normal form.
Alternatives = list[tuple[Literal, ...]]

_MOST_ALTERNATIVES = 4096
_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_STRING_ESCAPES = {'"': '"', "\\": "\\", "t": "\t", "n": "\n", "r": "\r"}
_DOC_COMMENT = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"|/\*((?s:.*?))\*/(?:\s|//.*)*')
_KEYWORDS = {"as", "count", "sum", "min", "max", "true", "false"}
_SIGNS = (":", ",", ".", "(", ")", "{", "}", "=", "<:", ":-")
_UNCLOSED = {
    '"': 'this string does not end on its line; close it with `"`',
    "/": "this comment never ends; close it with `*/`",
}
_FEATURES = {
    "components": ".comp .init .override overridable",
    "query plans": ".plan",
    "pragmas": ".pragma",
    "lattices": ".lattice",
    "user-defined functors": ".functor stateful @",
    "size directives": ".printsize .limitsize printsize",
    "old-style type declarations": ".number_type .symbol_type",
    "includes other than `#include`": ".include .once",
    "choice domains": "choice-domain",
    "records": "[ nil",
    "algebraic data types": "$",
    "string functors": "cat ord strlen substr match contains to_string to_number",
    "floats": "to_float mean",
    "unsigned numbers": "to_unsigned",
    "powers": "^",
    "bitwise and logical operators": "band bor bxor bnot bshl bshr bshru land lor lxor lnot & ~",
    "generators and counters": "range autoinc recursive_iteration_cnt",
    "relation qualifiers": (
        "input output inline no_inline magic no_magic brie btree btree_delete eqrel debug_delta"
    ),
}
_FEATURE_OF = {word: feature for feature, words in _FEATURES.items() for word in words.split()}

_FEATURE_OF_PATTERN = {
    r"\.(?:input|output)\s+[\w?]+(?:\s*,\s*[\w?]+)*\s*\(": "parameters of `.input` and `.output`",
    r"\d+\.\d+": "floats",
    r"\d+u\b": "unsigned numbers",
    r"\.type\s+\w+\s*=\s*\w+\s*\{": "algebraic data types",
}
_PATTERNS = "|".join(f"({pattern})" for pattern in _FEATURE_OF_PATTERN)
_TOKEN = re.compile(rf"{COMMENT_OR_STRING}|{_PATTERNS}|choice-domain|\.?[\w?]+|[\[$@^&~]")


def parse(sources: Iterable[Source]) -> syntax.Statements:
    """The statements of all sources, or an error with the first syntax error of each."""
    problems = Problems()
    builder, grammar = _Builder(problems), Path(__file__).with_name("datalog.lark")
    # The basic lexer reserves keywords everywhere, as Soufflé does.
    parser = build_parser(grammar, lexer="basic", transformer=builder)
    for source in sources:
        if _report_unsupported(source, problems):
            continue
        builder.file, builder.docs = source.file, _doc_comments(source.text)
        try:
            parser.parse(source.text)
        except UnexpectedCharacters as error:
            message = _UNCLOSED.get(error.char, f"unexpected character {error.char!r}; remove it")
            problems.add(location_at(source, error.pos_in_stream or 0), message)
        except UnexpectedToken as error:
            at = Location(source.file, error.line, error.column)
            problems.add(at, _describe_token(error, source, parser))
    problems.raise_if_any()
    return builder.statements


def _report_unsupported(source: Source, problems: Problems) -> bool:
    """Names each use of a part of Soufflé that the subset leaves out. Was there any?"""
    found = False
    for match in _TOKEN.finditer(source.text):
        word, remedy = match[0], "do without them"
        if match.lastindex:
            feature = [*_FEATURE_OF_PATTERN.values()][match.lastindex - 1]
        elif word in _FEATURE_OF:
            feature = f"`{word}`: {_FEATURE_OF[word]}"
        else:
            continue
        if word.isidentifier():
            remedy = "if it is meant as a name, choose one that Soufflé does not reserve"
        problems.add(location_at(source, match.start()), f"{feature} are unsupported; {remedy}")
        found = True
    return found


def _describe_token(error: UnexpectedToken, source: Source, parser: Lark) -> str:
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
    spellings = {each.pattern.value for each in parser.terminals if each.name in accepted}
    expected = ["a name"] * ("NAME" in accepted) + ["a value"] * ("NUMBER" in accepted)
    expected += [f"`{sign}`" for sign in _SIGNS if sign in spellings]
    return f"unexpected {found}; expected {' or '.join(expected) or 'an operator'}"


def _doc_comments(text: str) -> dict[int, str]:
    """The text of each `/** */` comment, by the offset of what follows it."""
    return {
        match.end(): inspect.cleandoc(re.sub(r"\n[ \t]*\*(?!\S)", "\n", match[1][1:])).strip()
        for match in _DOC_COMMENT.finditer(text)
        if match[1] and match[1].startswith("*")
    }


def _word(token: Token) -> str:
    """Equal names are one object, which makes the cached program small."""
    return sys.intern(str(token))


def _negate(literal: Literal) -> Literal:
    if isinstance(literal, Atom):
        return replace(literal, negated=not literal.negated)
    return replace(literal, operator=_OPPOSITE[literal.operator])


@v_args(inline=True)
class _Builder(Transformer[Token, None]):
    """One method for each production of the grammar."""

    def __init__(self, problems: Problems) -> None:
        super().__init__()
        self.statements = syntax.Statements()
        self._problems = problems
        self.file = ""
        self.docs: dict[int, str] = {}

    def _at(self, token: Token) -> Location:
        return Location(self.file, token.line or 0, token.column or 0)

    def type(self, name: Token, sign: Token, *parts: Token) -> None:
        bases, at = tuple(map(str, parts)), self._at(name)
        self.statements.types.append(syntax.TypeDeclaration(str(name), bases, sign == "<:", at))

    def declaration(self, keyword: Token, *parts: Token | syntax.Column) -> None:
        doc = self.docs.get(keyword.start_pos or 0, "")
        columns = tuple(part for part in parts if isinstance(part, syntax.Column))
        for name in (part for part in parts if isinstance(part, Token)):
            declared = syntax.Declaration(_word(name), columns, doc, self._at(name))
            self.statements.declarations.append(declared)

    def column(self, name: Token, type_name: Token) -> syntax.Column:
        return syntax.Column(_word(name), _word(type_name), self._at(name))

    def directive(self, keyword: Token, *names: Token) -> None:
        named = self.statements.inputs if keyword == ".input" else self.statements.outputs
        named += (self.atom(name) for name in names)

    def rule(self, *parts: Any) -> None:
        *heads, bodies = parts
        self.statements.clauses += (syntax.Clause(head, body) for head in heads for body in bodies)

    def no_body(self) -> Alternatives:
        return [()]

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
        return Atom(_word(name), arguments, self._at(name))

    def operation(self, left: Term, operator: Token, right: Term) -> Term:
        return Operation(str(operator), left, right, self._at(operator))

    def variable(self, name: Token) -> Term:
        return syntax.Variable(_word(name), self._at(name))

    def wildcard(self, token: Token) -> Term:
        return syntax.Wildcard(self._at(token))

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

        symbol = re.sub(r"\\(.)|[\x00-\x1f\x7f\ufeff]", decode, token[1:-1])
        return Constant(symbol, self._at(token))

    def minus(self, sign: Token, operand: Term) -> Term:
        at = self._at(sign)
        if isinstance(operand, Constant) and isinstance(operand.value, int):
            return Constant(-operand.value, at)
        return Operation("-", Constant(0, at), operand, at)

    def cast(self, keyword: Token, operand: Term, type_name: Token) -> Term:
        return syntax.Cast(operand, str(type_name), self._at(keyword))

    def extremum(self, name: Token, result: Term, *others: Term) -> Term:
        for other in others:
            result = Operation(str(name), result, other, self._at(name))
        return result

    def aggregate(self, name: Token, *parts: Any) -> Term:
        target, body = None if name == "count" else parts[0], parts[-1]
        if len(body) > 1:
            message = "`;` inside an aggregate is unsupported; give it a relation of its own"
            self._problems.add(self._at(name), message)
        return syntax.Aggregate(str(name), target, body[0], self._at(name))
