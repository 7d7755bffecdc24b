"""The tags in a declaration's comment, from which `why` makes its sentences.

    /** The value is saved.
        @says {Value} is saved on the tape.
        @because needed(Value, _)
        @remedy if needed(Value, "partial"), term(User, _, _, _, _, _): Simplify {User}.
        @absent {Value} is not saved. */

The rows after `if` are looked for in the proof, each below the one before, and their variables
fill gaps as the columns do. `@because` adds the sentences of such a row. From `@absent` on, the
tags are about a row that does not hold.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gradalog.engine import Declaration, Program
from gradalog.engine.language.errors import suggest, undeclared
from gradalog.engine.language.shadowing import PREFIX

GAP = re.compile(r"\{([^{}.]*)(?:\.([^{}]*))?\}")
_KINDS = ("says", "remedy", "because", "absent")
_ATTRIBUTES = ("line", "function", "array")
_TAG = re.compile(rf"(?<!\S)@({'|'.join(_KINDS)})\b")
_TERM = r'"[^"]*"|-?\w+'
_ATOM = rf"(!?)(\w+)\(((?:(?:{_TERM}) ?(?:, ?|(?=\))))*)\)"
_CONDITION = re.compile(rf"if (?P<rows>(?:{_ATOM}(?:, ?)?)+) ?: ?(?P<text>.*)")


class Sought(NamedTuple):
    """A row to look for in a proof."""

    is_absent: bool
    relation: str
    terms: list[str]
    """As they are written: constants, variables and `_`."""


class Tag(NamedTuple):
    kind: str
    is_absent: bool
    rows: list[Sought]
    text: str


def is_variable(term: str) -> bool:
    return term.isidentifier() and term != "_"


def description(declaration: Declaration) -> str:
    """The comment without its tags."""
    return _TAG.split(declaration.doc)[0]


def read_tags(program: Program, declaration: Declaration) -> tuple[list[Tag], list[str]]:
    """The sound tags, and what is wrong with the others."""
    tags, is_absent, pieces = list[Tag](), False, _TAG.split(declaration.doc)
    faults = [
        f"there is no tag `@{word}`; {remedy}"
        for word in re.findall(r"(?m)^\s*@(\w+)", declaration.doc)
        if word not in _KINDS and (remedy := suggest(word, _KINDS, ""))
    ]
    for kind, written in zip(pieces[1::2], pieces[2::2], strict=True):
        text, is_absent = " ".join(written.split()), is_absent or kind == "absent"
        condition = _CONDITION.fullmatch(f"if {text}:" if kind == "because" else text)
        if not condition and (kind == "because" or re.match(r"if !?\w+\(", text)):
            form = "ROW" if kind == "because" else "if ROW, ROW: TEXT"
            faults.append(f'write `@{kind} {form}`, with rows such as `taped(Value, "costly")`')
            continue
        rows = [
            Sought(bool(sign), _meant(program, declaration, name), re.findall(_TERM, terms))
            for sign, name, terms in re.findall(_ATOM, condition["rows"] if condition else "")
        ]
        tag = Tag(kind, is_absent, rows, condition["text"] if condition else text)
        own = list(_faults(program, declaration, tag))
        tags += [] if own else [tag]
        faults += own
    name = declaration.name.removeprefix(PREFIX)
    return tags, [f"{declaration.location}: in the comment on `{name}`: {each}" for each in faults]


def _meant(program: Program, user: Declaration, name: str) -> str:
    """A file's own relation goes before an internal one of the same name."""
    own = program.declarations.get(PREFIX + name)
    return own.name if own and own.location.file == user.location.file else name


def _faults(program: Program, declaration: Declaration, tag: Tag) -> Iterator[str]:
    names = [column.name for column in declaration.columns]
    for _, relation, terms in tag.rows:
        names += filter(is_variable, terms)
        if relation not in program.declarations:
            yield undeclared(relation, program.declarations)
        elif len(terms) != (width := len(program.declarations[relation].columns)):
            yield f"`{relation}` has {width} column(s), not {len(terms)}"
    for gap in GAP.finditer(tag.text):
        if gap[1] not in names:
            known = f"write one of {', '.join(names)}" if names else "the relation has none"
            yield f"the gap {gap[0]} names no column; {suggest(gap[1], names, known)}"
        elif gap[2] not in (None, *_ATTRIBUTES):
            yield f"the gap {gap[0]} may end only in .line, .function or .array"
