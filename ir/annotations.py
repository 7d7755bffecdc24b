"""What a source attaches to its code: clang's annotations, prefixed marks, and debug info."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gradalog.ir.code import Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.values import NAME, elements_of, unescape

_ANNOTATIONS = "llvm.global.annotations"
_ENTRY = "{ ptr, ptr, ptr, i32, ptr }"
_RECORD = re.compile(rf"#dbg_(value|declare)\([^,%]*%({NAME}), (!\d+), !DIExpression\((.*?)\)")
_STORE = re.compile(rf"\n  store \w+ %({NAME}), ptr %({NAME}),")


class Annotation(NamedTuple):
    target: str
    text: str
    place: str
    """File and line, or nothing."""


def string_at(module: Module, name: str) -> str | None:
    """The C string that a global holds."""
    written = re.search(r'\] c"([^"]*)"', module.variables.get(name, ""))
    return unescape(written[1]).rstrip("\0") if written else None


def global_annotations(module: Module) -> Iterator[Annotation]:
    if _ANNOTATIONS not in module:
        return
    for entry in elements_of(module.variable(_ANNOTATIONS).initializer) or ():
        target, note = references(entry.text)[:2]
        line = re.search(rf"ptr @({NAME}), i32 (\d+)", entry.text)
        place = f"{string_at(module, line[1])}:{line[2]}" if line else ""
        yield Annotation(target, string_at(module, note) or "", place)


def inner_annotations(module: Module) -> Iterator[Annotation]:
    """Those on local variables, parameters and members are calls. Their target is the caller."""
    if not any(re.match(r"llvm\.(var|ptr)\.annotation", name) for name in module.functions):
        return
    call = re.compile(rf"\.annotation[.\w]*\(.*?, ptr @({NAME}), ptr @({NAME}), i32 (\d+)")
    for name in module.functions:
        for note, file, line in call.findall(module.text(name)):
            place = f"{string_at(module, file)}:{line}"
            yield Annotation(name, string_at(module, note) or "", place)


def annotate(module: Module, annotations: list[tuple[str, str]]) -> None:
    """Each is a global's name and a text."""
    entries = []
    for name, text in annotations:
        note = module.add_string(".annotation", text, "private constant")
        module.variables[note.name] += ', section "llvm.metadata"'
        entries.append(f"{_ENTRY} {{ ptr @{name}, {note}, ptr null, i32 0, ptr null }}")
    count = len(entries)
    if old := re.search(r"\[(\d+) x .*?\] \[(.*)\]", module.variables.get(_ANNOTATIONS, "")):
        count, entries = count + int(old[1]), [old[2], *entries]
    module.variables[_ANNOTATIONS] = (
        f"@{_ANNOTATIONS} = appending global [{count} x {_ENTRY}] [{', '.join(entries)}], "
        'section "llvm.metadata"'
    )


def names_symbol(ir: bytes, part: bytes) -> bool:
    """Whether a module's text has a global whose name contains `part`."""
    return part in ir and bool(re.search(rb"@[^\s(,@]*" + part, ir))


class Marks:
    """The string attributes and kinds of metadata that start with `prefix`, and the sections
    `section`.NAME. Each question is answered with those that are found, and their values."""

    def __init__(self, prefix: str, section: str) -> None:
        self._prefix = prefix.encode()
        self._sign = rf'[ (]"{prefix}\w+"|!{prefix}\w+ !|"{section}.'.encode()
        self._mark = re.compile(
            rf'(?<![!c@%])"(?P<key>{prefix}\w+)"(?:="(?P<value>[^"]*)")?'
            rf'|!(?P<kind>{prefix}\w+) !\d+|, section "(?P<section>{section})\.\w+"|"[^"]*"'
        )

    def may_be_in(self, ir: bytes) -> bool:
        return self._prefix in ir and bool(re.search(self._sign, ir))

    def among(self, module: Module, *words: str) -> dict[str, str]:
        """Attributes, and the groups of them that are named."""
        text = " ".join(words)
        groups = (module.attribute_groups.get(n, "") for n in re.findall(r" (#\d+)", text))
        found = self._mark.finditer(" ".join([text, *groups]))
        return {k: m["value"] or "" for m in found if (k := m["key"] or m["kind"] or m["section"])}

    def on_global(self, module: Module, name: str) -> dict[str, str]:
        return self.among(module, module.first_line(name))

    def in_body(self, module: Module, name: str) -> dict[str, str]:
        return self.among(module, module.text(name).partition("\n")[2])

    def on_instruction(self, module: Module, instruction: Instruction) -> dict[str, str]:
        attached = (f"!{kind} {node}" for kind, node in instruction.metadata)
        return self.among(module, "", instruction.suffix, *attached)

    def drop_section(self, module: Module, name: str) -> None:
        module.edit([name], self._mark, lambda found: "" if found["section"] else found[0])


def subprogram(module: Module, name: str) -> str:
    """The debug-info node of a function, or nothing."""
    found = re.search(r" !dbg (!\d+)", module.first_line(name))
    return found[1] if found else ""


def source_named(module: Module, written: str) -> list[str]:
    """The functions with a body that the source calls `f`, or `space::f` to say which."""
    wanted, found = written.split("::"), []
    for name in module.bodies():
        fields, path = module.metadata.fields(subprogram(module, name)), list[str]()
        while "name" in fields and len(path) < len(wanted):
            path.insert(0, fields["name"])
            fields = module.metadata.fields(fields.get("scope", ""))
        if path == wanted:
            found.append(name)
    return found


def own_variables(module: Module, name: str) -> Iterator[tuple[str, str, str, str]]:
    """The kind, value, variable and expression of each debug record, less those of inlined code."""
    scope = subprogram(module, name)
    for record in _RECORD.findall(module.text(name)):
        if module.metadata.fields(record[2]).get("scope") == scope:
            yield record


def first_stored(module: Module, name: str) -> dict[str, str]:
    """For each local, the register that is first stored there."""
    return {place: value for value, place in reversed(_STORE.findall(module.text(name)))}
