"""The summary that a refusal offers to start from, for a function that takes pointers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradalog.driver.messages.places import Places, printable
from gradalog.driver.messages.refusals import Message
from gradalog.emit.header import c_identifier
from gradalog.engine import Database, LimitReached, unescape_symbol
from gradalog.extract.body_prototypes import body_prototype
from gradalog.extract.declared import POINTERS, DebugNode
from gradalog.extract.frontends.source_names import Names, readable
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import FLOAT_KINDS
from gradalog.ir.annotations import subprogram
from gradalog.ir.code import Function, attribute_argument
from gradalog.ir.module import Module
from gradalog.ir.types import I1, PTR, Float, Integer
from gradalog.ir.values import spell

_RELATIONS = ("passed_kind", "passed_bytes", "passed_constant")
_KINDS = {"double": "double", "float": "float", "int32_t": "integer", "int64_t": "long"}
_SIZE = re.compile(r"(?i)[nm]|n_?[a-z]\w*|.*(len|size|count|dim)\w*")
_UNKNOWN = "LENGTH"


class _Guess(NamedTuple):
    kind: str
    """Empty for a handle."""
    is_constant: bool
    length: str
    """Empty if the function's size argument may give it."""


def _declared(source: Module | None, header: Function) -> Sequence[DebugNode | None]:
    """What each pointer leads to, if debug info has the function's type."""
    types: list[DebugNode] = []
    if source and header.name in source.functions:
        node = DebugNode(source.metadata, subprogram(source, header.name))
        types = node.linked("type").listed("types")[1:]
    if len(types) != len(header.parameters):
        return [None] * len(header.parameters)
    return [each.linked() if each.tag in POINTERS else None for each in types]


def _names(places: Places, values: Sequence[str], pointers: Sequence[int]) -> list[str]:
    """Those of the variables that are passed, where the IR has kept them."""
    found: dict[int, str] = {}
    for index in sorted(range(len(values)), key=lambda index: index not in pointers):
        name = places.variable(values[index]) if index in pointers else ""
        if (spot := places.spot(values[index])) and spot.kind in ("parameter", "variable"):
            name = places.variable(values[index])
        is_free = name not in found.values() and not re.fullmatch(r"x\d+|d_.*|result|", name)
        found[index] = name if is_free else f"x{index}"
    return [found[index] for index in range(len(values))]


class _Draft:
    def __init__(
        self, call: str, header: Function, places: Places, rows: Database, source: Module | None
    ) -> None:
        self._header, self._types = header, header.signature.parameters
        self._rows = {n: [r[1:] for r in rows[n] if r[0] == call] for n in (*_RELATIONS, "operand")}
        pointers = [index for index, type_ in enumerate(self._types) if type_ == PTR]
        self._names = _names(places, [str(v) for _, v in sorted(self._rows["operand"])], pointers)
        declared = _declared(source, header)
        self._guesses = {index: self._guess(index, declared[index]) for index in pointers}

    def _guess(self, index: int, declared: DebugNode | None) -> _Guess:
        kinds, sizes = ({r[1] for r in self._rows[n] if r[0] == index} for n in _RELATIONS[:2])
        is_constant = (index,) in self._rows["passed_constant"]
        is_constant |= bool(declared and declared.is_constant)
        scalar = ((declared and declared.scalar) or "").removeprefix("u")
        if scalar:
            kind = _KINDS.get(scalar, "")
        elif kinds == {"integer"} and not declared:
            kind = "long" if sizes == {8} else "integer"
        else:
            kind = str(min(kinds)) if len(kinds) == 1 and kinds <= {*FLOAT_KINDS} else ""
        is_count = kind not in FLOAT_KINDS and not declared and _SIZE.fullmatch(self._names[index])
        if is_count or sizes == {4 if kind in ("float", "integer") else 8}:
            return _Guess(kind, is_constant or bool(is_count), "1")
        # An element of a struct, or of an array of arrays, has several numbers.
        is_plain = not declared or (scalar and declared.tag != "array")
        return _Guess(kind, is_constant, "" if is_plain else _UNKNOWN)

    def _integers(self) -> list[int]:
        """Those that a formula can use."""
        by_value = (i for i, t in enumerate(self._types) if isinstance(t, Integer) and t != I1)
        guesses = self._guesses.items()
        counts = (i for i, g in guesses if g.kind in ("integer", "long") and g[1:] == (True, "1"))
        return sorted([*by_value, *counts])

    def lines(self, function: str) -> Iterator[str]:
        integers = self._integers()
        named = [index for index in integers if _SIZE.fullmatch(self._names[index])]
        sizes = integers if len(integers) == 1 else named
        usual = f"x{sizes[0]}" if len(sizes) == 1 else _UNKNOWN
        if meanings := [f"x{i} is {self._names[i]}" for i in integers if self._names[i] != f"x{i}"]:
            yield f"// In the lengths, {' and '.join(meanings)}."
        for index, (kind, is_constant, length) in self._guesses.items():
            name, use = self._names[index], "reads" if is_constant else "updates"
            if not kind:
                row = row_text("inactive_argument", function, index)
                yield f"// {row} if {name} leads to no derivative"
                continue
            row = row_text("array_argument", function, index, use, kind, length or usual)
            yield f"{row}  // {name}" + ("" if is_constant else '; or "overwrites", or "scratch"')
        stem = re.sub(r"[<(].*", "", function).rpartition("::")[2].rstrip("_")
        body, kinds = f"{c_identifier(stem)}_adjoint", {i: g.kind for i, g in self._guesses.items()}
        yield f"{row_text('only_touches_arguments', function)}  // if it keeps no state"
        yield row_text("adjoint_body", function, body)
        paired = [index for index, kind in kinds.items() if kind in FLOAT_KINDS]
        known = {index: kind for index, kind in kinds.items() if kind}
        yield f"// {body_prototype(body, self._header.signature, known, paired, self._names)}"


def _short(symbol: str, source: Module | None) -> str:
    """Without its parameters, unless it is overloaded."""
    short = readable(symbol).partition("(")[0]
    is_clear = source and [each.symbol for each in Names(source).meanings(short)] == [symbol]
    return short if is_clear else readable(symbol)


def _can_describe(header: Function) -> bool:
    types = header.signature.parameters
    hidden = (
        attribute_argument(p.attributes, a) for p in header.parameters for a in ("sret", "byval")
    )
    is_plain = all(each == PTR or isinstance(each, Float | Integer) for each in types)
    return PTR in types and is_plain and not header.variadic and not any(hidden)


def with_drafts(
    texts: list[str],
    messages: list[Message],
    rules: Rules,
    facts: Database,
    places: Places,
    source: Module | None,
) -> list[str]:
    """The `texts` of these messages. The first about each function gets the draft."""
    first: dict[str, int] = {}
    for number, (_, reason, detail) in enumerate(each.row for each in messages):
        name = unescape_symbol(str(detail))
        is_callee = reason == "no_rule" and spell(name) in places.module.functions
        if is_callee and _can_describe(places.module.header(spell(name))):
            first.setdefault(name, number)
    try:
        rows = facts | rules.derive(facts, _RELATIONS) if first else facts
    except LimitReached:
        return texts
    texts = list(texts)
    for name, number in first.items():
        call, header = str(messages[number].row[0]), places.module.header(spell(name))
        if sum(row[0] == call for row in facts["operand"]) == len(header.parameters):
            lines = _Draft(call, header, places, rows, source).lines(_short(name, source))
            texts[number] += (
                "\n  a summary to start from; `gradalog rules check` tests its guesses:"
            )
            texts[number] += "".join(f"\n    {printable(line)}" for line in lines)
    return texts
