"""A module as its top-level entities. Each stays text until somebody asks for its structure."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from gradalog.base.graphs import breadth_first, postorder
from gradalog.ir.code import Function, function_text
from gradalog.ir.layout import Layout
from gradalog.ir.metadata import Metadata
from gradalog.ir.parser import parse_function, parse_header, parse_type, parse_value
from gradalog.ir.types import I8, PTR, Array, Type
from gradalog.ir.values import NAME, Global, Literal, Value, affixed, escape

# Strings come first in the alternation, so that an `@` inside one is passed over.
_REFERENCE = re.compile(rf'@({NAME})|"[^"]*"')
_GROUP = re.compile(r'(?<!\S)(#\d+)|"[^"]*"')
_ENTITY = re.compile(r"\n(define .*(?:\n(?!\}$).*)*\n\}|[^;!\n].*)", re.MULTILINE)
_VARIABLE = re.compile(rf"@{NAME} = (.*?)\b(global|constant|alias|ifunc) (.*)")
_ATTRIBUTE = re.compile(r'"[^"]*"(?:="[^"]*")?|[\w=]+(?:\([^)]*\))?')
_LINKAGE = re.compile(
    r"(?:(?:private|internal|available_externally|linkonce(?:_odr)?|weak(?:_odr)?|common"
    r"|extern_weak|external|dso_local|hidden|protected) )*"
)
Words = Collection[str]
Replacement = str | Callable[[re.Match[str]], str]


@lru_cache(maxsize=1 << 14)
def references(text: str) -> tuple[str, ...]:
    """The globals and functions that a piece of IR names."""
    return tuple(filter(None, _REFERENCE.findall(text)))


def addresses_taken(text: str) -> list[str]:
    """The references that are not calls."""
    return [m[1] for m in _REFERENCE.finditer(text) if m[1] and text[m.end() : m.end() + 1] != "("]


def renamed(text: str, names: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda m: f"@{names[m[1]]}" if m[1] in names else m[0], text)


def without_linkage(prefix: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for word in prefix if not _LINKAGE.fullmatch(f"{word} "))


def _end_of_item(text: str, stop: str) -> int:
    """The index of the first `stop` outside brackets and strings."""
    depth = 0
    for match in re.finditer(rf'"[^"]*"|[][<>{{}}()]|{stop}', text):
        if match[0] in "[<{(":
            depth += 1
        elif match[0] in "]>})":
            depth -= 1
        elif depth == 0 and match[0][0] != '"':
            return match.start()
    return len(text)


@dataclass(frozen=True)
class Variable:
    """A global variable or an alias."""

    name: str
    qualifiers: tuple[str, ...]
    keyword: str
    rest: str

    @property
    def is_defined(self) -> bool:
        return not {"external", "extern_weak"} & set(self.qualifiers)

    @property
    def type(self) -> Type:
        return parse_type(self.rest[: _end_of_item(self.rest, "[ ,]")])

    @property
    def initializer(self) -> Value:
        return parse_value(self.rest[: _end_of_item(self.rest, ",")])

    @property
    def alignment(self) -> int | None:
        written = re.search(r', align (\d+)[^"]*$', self.rest)
        return int(written[1]) if written else None

    @property
    def aliasee(self) -> str | None:
        """The global for which this is just another name."""
        is_plain = self.keyword == "alias" and re.search(rf"ptr @{NAME}$", self.rest)
        return references(self.rest)[-1] if is_plain else None

    @property
    def placement(self) -> str:
        """The qualifiers that say where it lives: its thread mode and address space."""
        return "".join(f"{q} " for q in self.qualifiers if q.startswith(("thread_", "addrspace")))


class Module:
    def __init__(self, text: str) -> None:
        """`text` is as LLVM prints it."""
        self.preamble: list[str] = []
        self.types: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self.functions: dict[str, str | Function] = {}
        self.attribute_groups: dict[str, str] = {}
        self.metadata = Metadata()
        self.metadata.read(text := f"\n{text}")
        for entity in _ENTITY.findall(text):
            if entity.startswith(("define ", "declare ")):
                self.functions[references(entity.partition("\n")[0])[0]] = entity
            elif entity.startswith("@"):
                self.variables[references(entity)[0]] = entity
            elif named := re.fullmatch(rf"%({NAME}) = type (.*)", entity):
                self.types[named[1]] = named[2]
            elif group := re.fullmatch(r"attributes (#\d+) = \{(.*)\}", entity):
                self.attribute_groups[group[1]] = group[2].strip()
            else:
                self.preamble.append(entity)
        target = dict(re.findall(r'(?m)^target (\w+) = "(.*)"', "\n".join(self.preamble)))
        self.triple: str = target.get("triple", "")
        self.layout = Layout(target.get("datalayout", ""), self.types)

    def __str__(self) -> str:
        types = (f"%{name} = type {body}" for name, body in self.types.items())
        groups = (f"attributes {n} = {{ {held} }}" for n, held in self.attribute_groups.items())
        nodes = (f"{n} = {text}" for n, text in (self.metadata.named | self.metadata.nodes).items())
        entities = [*self.variables.values(), *map(self.text, self.functions)]
        return "\n".join([*self.preamble, *types, *entities, *groups, *nodes, ""])

    def copy(self) -> "Module":
        other = copy.copy(self)
        other.preamble = list(self.preamble)
        other.variables = dict(self.variables)
        other.functions = {name: self.text(name) for name in self.functions}
        other.attribute_groups = dict(self.attribute_groups)
        other.metadata = self.metadata.copy()
        return other

    def __contains__(self, name: str) -> bool:
        return name in self.functions or name in self.variables

    def __iter__(self) -> Iterator[str]:
        """The names of its variables and functions, as they are now."""
        return iter([*self.variables, *self.functions])

    def text(self, name: str) -> str:
        entity = self.variables.get(name) or self.functions[name]
        return entity if isinstance(entity, str) else function_text(entity)

    def first_line(self, name: str) -> str:
        return self.text(name).partition("\n")[0]

    def set_text(self, name: str, text: str) -> None:
        if text.startswith("@"):
            self.variables[name] = text
        else:
            self.functions[name] = text

    def edit(self, names: Iterable[str], pattern: str | re.Pattern[str], new: Replacement) -> None:
        for name in names:
            self.set_text(name, re.sub(pattern, new, self.text(name)))

    def has_body(self, name: str) -> bool:
        entity = self.functions.get(name, "")
        return entity.startswith("define") if isinstance(entity, str) else bool(entity.blocks)

    def bodies(self) -> list[str]:
        """The functions that have one."""
        return list(filter(self.has_body, self.functions))

    def is_defined(self, name: str) -> bool:
        return self.variable(name).is_defined if name in self.variables else self.has_body(name)

    def function(self, name: str) -> Function:
        """The parsed function. Changes to it are changes to the module."""
        if isinstance(entity := self.functions[name], str):
            entity = self.functions[name] = self.copy_of(name)
        return entity

    def copy_of(self, name: str) -> Function:
        """A parsed function that is not the module's, which so keeps its debug records."""
        return parse_function(self.text(name), lambda type_, at: self.layout.member(type_, at)[1])

    def header(self, name: str) -> Function:
        """A function to read the signature of, at no cost for its body."""
        entity = self.functions[name]
        return parse_header(entity) if isinstance(entity, str) else entity

    def variable(self, name: str) -> Variable:
        parts = _VARIABLE.fullmatch(self.variables[name])
        assert parts is not None
        return Variable(name, tuple(parts[1].split()), parts[2], parts[3])

    def add(self, function: Function) -> None:
        self.functions[function.name] = function

    def fresh_name(self, stem: str) -> str:
        """An unused global name: `stem`, or that with a number."""
        name, number = stem, 0
        while name in self:
            number += 1
            name = affixed(stem, f".{number}")
        return name

    def define(self, name: str, qualifiers: str, value: Value) -> Global:
        """Adds or replaces a variable. The `qualifiers` end in `global` or `constant`."""
        self.variables[name] = f"@{name} = {qualifiers} {value}"
        return Global(PTR, name)

    def add_string(self, stem: str, text: str, qualifiers: str) -> Global:
        data = text.encode() + b"\0"
        value = Literal(Array(len(data), I8), f'c"{escape(data)}"')
        return self.define(self.fresh_name(stem), qualifiers, value)

    def attributes(self, suffix: str) -> list[str]:
        """The attributes of the groups that a function's or a call's suffix names."""
        groups = (self.attribute_groups[name] for name in _GROUP.findall(suffix) if name)
        return [attribute for group in groups for attribute in _ATTRIBUTE.findall(group)]

    def _changed(self, suffix: str, add: Words, drop: Words) -> str:
        kept = (word for word in self.attributes(suffix) if not word.startswith(tuple(drop)))
        return " ".join(dict.fromkeys([*kept, *add]))

    def changed_suffix(self, suffix: str, add: Words = (), drop: Words = ()) -> str:
        """It names another group of attributes. To `drop` one, its start is enough."""
        groups, group = self.attribute_groups, ""
        if text := self._changed(suffix, add, drop):
            fresh = f"#{max((int(name[1:]) for name in groups), default=0) + 1}"
            group = next((name for name, held in groups.items() if held == text), fresh)
            groups[group] = text
        return _GROUP.sub(lambda found: group if found[1] else found[0], suffix)

    def change_attributes(self, name: str, add: Words = (), drop: Words = ()) -> None:
        """Of a function that has a group of attributes."""
        self.edit([name], r"\A.*", lambda header: self.changed_suffix(header[0], add, drop))

    def change_all_attributes(self, add: Words = (), drop: Words = ()) -> None:
        for group in self.attribute_groups:  # none may be empty
            self.attribute_groups[group] = self._changed(group, add, drop) or '"gradalog"'

    def _split_linkage(self, name: str) -> tuple[str, str, str]:
        text = self.text(name)
        start = len(f"@{name} = ") if name in self.variables else text.index(" ") + 1
        linkage = _LINKAGE.match(text, start)
        assert linkage is not None
        return text[:start], linkage[0], text[linkage.end() :]

    def linkage(self, name: str) -> list[str]:
        """The words for linkage and visibility."""
        return self._split_linkage(name)[1].split()

    def is_static(self, name: str) -> bool:
        return bool({"internal", "private"} & set(self.linkage(name)))

    def set_linkage(self, name: str, words: str) -> None:
        """Replaces a definition's linkage and visibility, and takes it out of its comdat."""
        start, _, rest = self._split_linkage(name)
        first, newline, body = rest.partition("\n")
        first = re.sub(rf',? comdat(?:\(\${NAME}\))?(?=[^"]*$)', "", first)
        self.set_text(name, f"{start}{words}{' ' * bool(words)}{first}{newline}{body}")

    def hide_all_but(self, kept: Collection[str]) -> None:
        """Else a function that is named as one in libc, `step` say, would be bound to that."""
        for name in self:
            if self.is_defined(name) and not name.startswith("llvm."):
                self.set_linkage(name, "" if name in kept else "internal")

    def declare(self, name: str) -> None:
        """Turns a definition into a declaration."""
        if name in self.variables:
            variable = self.variable(name)
            self.variables[name] = f"@{name} = external {variable.placement}global {variable.type}"
            return
        header = self.header(name)
        prefix = without_linkage(header.prefix)
        self.add(Function(name, header.result, header.parameters, header.variadic, prefix))

    def move_body(self, name: str, aside: str) -> None:
        """To a new function. All calls, even those in that body, go to the declaration left."""
        header, _, body = self.text(name).partition("\n")
        self.declare(name)
        self.edit([name], r" returned(?=[ ,)])", "")  # or the calls would give way to an argument
        self.functions[aside] = f"{renamed(header, {name: aside})}\n{body}"

    def rename_in(self, entities: Iterable[str], names: Mapping[str, str]) -> None:
        for entity in entities if names else ():
            self.set_text(entity, renamed(self.text(entity), names))

    def reachable(
        self, roots: Iterable[str], enter: Callable[[str], bool] = lambda name: True
    ) -> list[str]:
        """The roots and all that they name, directly or not, looking inside where `enter` says."""

        def named(name: str) -> Iterable[str]:
            return (x for x in references(self.text(name)) if x in self) if enter(name) else ()

        return breadth_first(roots, named)

    def reaching(self, targets: Collection[str]) -> set[str]:
        """The targets and all that name them, directly or not."""
        users: dict[str, list[str]] = defaultdict(list)
        for name in self if targets else ():
            for other in references(self.text(name)):
                users[other].append(name)
        return set(postorder(targets, users))

    def keep_reachable(self, roots: Iterable[str]) -> None:
        self.functions = {name: self.text(name) for name in self.functions}  # printed just once
        kept = set(self.reachable(roots))
        self.variables = {name: text for name, text in self.variables.items() if name in kept}
        self.functions = {name: body for name, body in self.functions.items() if name in kept}


def taken_functions(module: Module) -> list[str]:
    """The functions whose address is used."""
    taken = dict.fromkeys(name for user in module for name in addresses_taken(module.text(user)))
    return [name for name in taken if name in module.functions]
