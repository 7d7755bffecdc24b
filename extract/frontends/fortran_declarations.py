"""Notes on each call what the source declares of the descriptors that it passes.

In LLVM IR a descriptor is only an address. flang's FIR still has its rank and its type, and the
calls of the two are matched by callee, place and order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from typing import Self

from gradalog.ir.module import Module

DECLARED = '"gradalog.declared"'
"""The attribute of such a call. For one of a type-bound procedure, it describes the object."""

FORTRAN = '"gradalog.fortran"'
"""The attribute of each function of a file that has descriptors."""

ANY = -1
INTEGER, UNSIGNED, REAL, COMPLEX, CHARACTER, LOGICAL, DERIVED = range(7)

_REAL_KINDS = {"f16": 2, "bf16": 3, "f32": 4, "f64": 8, "f80": 10, "f128": 16}
_BOX = re.compile(
    r"(?:!fir\.ref<)?!fir\.(?P<box>box|class)<(?:!fir\.(?P<storage>heap|ptr|ref)<)?"
    r"(?:!fir\.array<(?P<shape>\*:|(?:(?:\?|\d+)x)+))?"
    r"(?P<element>!fir\.(?:type|char|logical)<|complex<|)(?P<name>[\w$]+)"
)
_RECORD = re.compile(r"(_Q.*)T([a-z0-9_$]+)((?:K\d+)*)(?:UnboxProc)?(?:\.\d+)?")
_FIR_LINE = re.compile(r" *(?:(%[\w.]+)(?::\d+)? = )?([\w.]+) ")
_FIR_CALL = re.compile(r"(?:@([\w$.]+)|%[\w.#]+)\(([^)]*)\)")
_FIR_PLACE = re.compile(r'":(\d+):(\d+)')
_CALL = re.compile(r"(?m)^(  (?:%\S+ = )?call [^@\n]*?(?:@([\w$.]+)| %\d+)\(.*), !dbg (!\d+)")
_LOCATION = re.compile(r"(?m)^(!\d+) = !DILocation\(line: (\d+), column: (\d+)")

Site = tuple[str, ...]
"""The callee, or "" for a call through a pointer, and the line and the column."""


@dataclass(frozen=True)
class Declaration:
    """By default, that of a descriptor of which nothing is known."""

    rank: int = ANY
    category: int = ANY
    kind: int = 0
    polymorphic: bool = True
    allocatable: bool = False
    type: str = ""
    """The global that describes the derived type."""

    def __str__(self) -> str:
        *numbers, type_ = astuple(self)
        return " ".join([*(str(int(each)) for each in numbers), type_])

    @classmethod
    def parse(cls, text: str) -> Self:
        if not text:
            return cls()
        rank, category, kind, polymorphic, allocatable, type_ = text.split(" ")
        return cls(
            int(rank), int(category), int(kind), polymorphic == "1", allocatable == "1", type_
        )


def description_of(type_: str) -> str:
    """The global that describes the derived type of this name, or else nothing."""
    parts = _RECORD.fullmatch(type_)
    return f"{parts[1]}EXdtX{parts[2]}{parts[3].replace('K', 'X')}" if parts else ""


def is_description(name: str) -> bool:
    """Whether a global describes one of the program's own derived types."""
    return "EXdtX" in name and not name.startswith("_QM__fortran")


def declarations(attributes: Iterable[str]) -> list[Declaration]:
    """Those that a call with these attributes has for its arguments."""
    notes = (each.split('"')[3] for each in attributes if each.startswith(DECLARED))
    return [Declaration.parse(each) for note in notes for each in note.split(",")]


def has_classes(module: Module) -> bool:
    noted = declarations(module.attribute_groups.values())
    return any(each.polymorphic and each != Declaration() for each in noted)


def _declaration(line: str, start: int) -> str:
    """Of the box whose type starts there, or else nothing."""
    if not (box := _BOX.match(line, start)):
        return ""
    shape, name, is_class = box["shape"] or "", box["name"], box["box"] == "class"
    kind, type_ = 0, ""
    match box["element"].removeprefix("!fir.").removesuffix("<"):
        case "type" if type_ := description_of(name):
            category = DERIVED
        case "char" | "logical" as word:
            category, kind = CHARACTER if word == "char" else LOGICAL, int(name)
        case "complex" | "" as word if name in _REAL_KINDS:
            category, kind = COMPLEX if word else REAL, _REAL_KINDS[name]
        case "" if integer := re.fullmatch(r"(u?)i(8|16|32|64|128)", name):
            category, kind = UNSIGNED if integer[1] else INTEGER, int(integer[2]) // 8
        case "" if name == "none" and is_class:
            category = ANY
        case _:
            return ""
    rank = ANY if shape == "*:" else shape.count("x")
    return str(Declaration(rank, category, kind, is_class, box["storage"] == "heap", type_))


def _fir_calls(lines: Iterable[str]) -> Iterator[tuple[Site, str]]:
    erased: dict[str, str] = {}
    for line in lines:
        if not (start := _FIR_LINE.match(line)):
            continue
        result, operation = start.groups()
        erased.pop(result, None)
        if operation == "func.func":
            erased.clear()
        elif operation == "fir.convert" and "!fir.box<none>" in line:
            erased[result] = _declaration(line, line.index(" : (") + 4)
        elif operation in ("fir.call", "fir.dispatch"):
            place = _FIR_PLACE.search(line, line.rfind(" loc("))
            if place and operation == "fir.dispatch":
                yield ("", *place.groups()), _declaration(line, line.index(" : ") + 3)
            elif place and (call := _FIR_CALL.match(line, start.end())):
                note = ",".join(erased.get(each, "") for each in call[2].split(", "))
                yield (call[1] or "", *place.groups()), note.rstrip(",")


def has_descriptors(ir: bytes) -> bool:
    return b"{ ptr, i64, i32, i8, i8, i8, i8" in ir or b"@_FortranAAssign" in ir


def with_declarations(ir: str, fir: Iterable[str]) -> str:
    """`ir` is as flang prints it. A place whose calls differ in number is left as it is."""
    notes, calls = defaultdict[Site, list[str]](list), defaultdict[Site, list[int]](list)
    for site, note in _fir_calls(fir):
        notes[site].append(note)
    places = {node: place for node, *place in _LOCATION.findall(ir)}
    for call in _CALL.finditer(ir):
        calls[call[2] or "", *places.get(call[3], ())].append(call.end(1))
    matched = (
        zip(ends, notes[s], strict=True) for s, ends in calls.items() if len(ends) == len(notes[s])
    )
    first = max(map(int, re.findall(r"(?m)^attributes #(\d+)", ir)), default=0) + 1
    groups, pieces, done = dict[str, int](), list[str](), 0
    for end, note in sorted(pair for pairs in matched for pair in pairs if pair[1]):
        pieces += [ir[done:end], f" #{groups.setdefault(note, first + len(groups))}"]
        done = end
    defined = (f'attributes #{n} = {{ {DECLARED}="{note}" }}\n' for note, n in groups.items())
    rest = re.sub(r'(?m)^attributes #.*(?= "target-cpu")', rf"\g<0> {FORTRAN}", ir[done:])
    return "".join([*pieces, rest, *defined])
