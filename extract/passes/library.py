"""Brings in the C of rules/library/bodies, and sends calls to their substitutes.

A function `gradalog.FILE.NAME` is defined in FILE.c there. One that rows describe stays a
declaration until no request is left, so that each derivative sees what it means."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.extract.frontends.c_sources import portable_ir
from gradalog.extract.frontends.headers import attribute_for, folder_of
from gradalog.extract.frontends.rlibs import exports
from gradalog.extract.passes.instances import instance_substitute
from gradalog.extract.passes.wrappers import wrap_instances
from gradalog.extract.rule_set import RULES_FOLDER, Rules
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, renamed
from gradalog.ir.targets import call_of
from gradalog.ir.types import VOID, Integer, Type
from gradalog.ir.values import spell, symbol, zero

_FOLDER = RULES_FOLDER / "library" / "bodies"


@cache
def _sources() -> dict[str, Path]:
    return {path.stem: path for path in _FOLDER.glob("*.c")}


def _home(name: str) -> str | None:
    """The file that defines a function of ours."""
    prefix, file, *rest = f"{name}.".split(".")
    return file if prefix == "gradalog" and any(rest) and file in _sources() else None


@cache
def _header(name: str) -> str | None:
    """The header of the program's that the file is compiled against."""
    return next(iter(re.findall(r"(?m)^// header: (\S+)", _sources()[name].read_text())), None)


@cache
def _file(name: str, header: Path | None = None) -> Module:
    """To be read only."""
    module = Module(portable_ir(_sources()[name], header=header))
    if header:
        module.change_all_attributes(add=[attribute_for(header.parent)])
    return module


@cache
def helpers_of(body: str) -> frozenset[str]:
    """What one of our functions reaches in its own file."""
    return frozenset(_file(body.split(".")[1]).reachable([body]))


def declare_body(module: Module, body: str) -> Function:
    """Gives the header of one of our functions, which `module` may then call."""
    header = _file(body.split(".")[1]).header(body)
    if body not in module:
        _declare(module, header)
    return header


def variable_type(name: str) -> Type:
    """Of a variable in one of our files."""
    return _file(name.split(".")[1]).variable(name).type


class _Library:
    """The parts of the files that some functions need."""

    def __init__(self, is_closed: Callable[[str], bool], *program: Module) -> None:
        """`program` tells where its headers are."""
        self._program = program
        self._is_closed, self._files = is_closed, dict[str, Module]()
        self._roots: dict[str, list[str]] = defaultdict(list)

    def _header_for(self, name: str) -> Path | None:
        header = _header(name)
        folder = header and folder_of(header, self._program)
        return folder / header if header and folder else None

    def can_compile(self, name: str) -> bool:
        return name in self._files or not _header(name) or bool(self._header_for(name))

    def file(self, name: str) -> Module:
        if name not in self._files:
            if not self.can_compile(name):
                raise InputError(f"the program's `{_header(name)}` is gone; install it again")
            module = self._files[name] = _file(name, self._header_for(name)).copy()
            for each in filter(self._is_closed, filter(_home, module.bodies())):
                suffix = module.header(each).suffix
                module.declare(each)
                module.function(each).suffix = suffix
        return self._files[name]

    def __contains__(self, file: str) -> bool:
        return file in self._roots

    def take(self, file: str, name: str) -> None:
        if name not in self._roots[file]:
            self._roots[file].append(name)
            self.take_callees(self.file(file), self.file(file).reachable([name]))

    def find(self, file: str, name: str) -> Function | None:
        """Takes the function, if the file has it, and gives its header."""
        if name not in self.file(file):
            return None
        self.take(file, name)
        return self.file(file).header(name)

    def take_callees(self, module: Module, names: Iterable[str]) -> None:
        for name in names:
            if (file := _home(name)) and not module.has_body(name) and not self._is_closed(name):
                self.take(file, name)

    def parts(self, module: Module) -> list[Module]:
        """`module` is made to declare their roots, since the linker takes only what is named."""
        for file, roots in self._roots.items():
            (part := self.file(file)).keep_reachable(roots)
            for name in (name for name in roots if name not in module):
                _declare(module, part.header(name))
        return list(map(self.file, self._roots))


def _declare(module: Module, header: Function) -> None:
    parameters = [replace(each, name="", attributes=()) for each in header.parameters]
    module.add(Function(header.name, header.result, parameters, header.variadic))


def remaining_bodies(module: Module, source: Module | None = None) -> list[Module]:
    """To be linked with a module in which no request is left. It is made to declare the functions
    of the runtime that they call."""
    library = _Library(lambda _: False, module, *filter(None, [source]))
    library.take_callees(module, list(module.functions))
    parts = library.parts(module)
    for part in parts:
        for name in part.functions:
            if part.has_body(name) and not part.is_static(name):
                part.set_linkage(name, "linkonce_odr hidden")
            elif name.startswith("gradalog.") and name not in module:
                _declare(module, part.header(name))
    return parts


def _adapted(module: Module, declared: Function, body: Function) -> str:
    """The body, or a function that calls it with the arguments and integer sizes that it takes."""
    given, taken = ([f.result, *f.signature.parameters] for f in (declared, body))
    pairs = list(zip(given, taken, strict=False))[VOID in (given[0], taken[0]) :]
    differing = [type_ for pair in pairs if len(set(pair)) > 1 for type_ in pair]
    are_integers = all(isinstance(type_, Integer) for type_ in differing)
    if given == taken or not are_integers or len(given) < len(taken) or declared.variadic:
        module.functions.setdefault(body.name, replace(declared, name=body.name, suffix=""))
        return body.name
    _declare(module, body)
    name = module.fresh_name("gradalog.adapter")
    builder, values = Builder.define(module, name, given[0], given[1:], "alwaysinline")
    arguments = list(map(builder.convert, values, taken[1:]))
    result = builder.add(call_of(module.header(body.name), arguments))
    if given[0] == VOID:
        builder.ret()
    else:  # f2c's headers give each subroutine a result
        builder.ret(zero(given[0]) if taken[0] == VOID else builder.convert(result, given[0]))
    return name


def with_substitutes(module: Module, program: Module, rules: Rules) -> Native:
    """`module`, a part of `program`, with our own bodies for library functions that need one."""
    library = _Library(lambda name: rules.stem(name) in rules.tables["known_function"], program)
    library.take_callees(module, list(module.functions))
    if wrappers := wrap_instances(module, program, rules, library.find):
        lines.redirect_calls(module, wrappers)
        module.keep_reachable([name for name in module if not module.is_static(name)])
    bodies = {}
    for name in list(module.functions):
        stem = rules.stem(symbol(name))
        if not (row := rules.substitutes.get(stem)) or symbol(name) in rules.shielded:
            continue
        file, body = row[0], f"gradalog_{row[1].replace('*', name)}"
        if stem in rules.tables["replaces_instances"]:
            header = library.file(file).header(body)
            if instance := instance_substitute(module, program, rules, name, header):
                library.take(file, body)
                bodies[name] = instance
        elif not module.has_body(name) and library.can_compile(file):
            library.take(file, body)
            bodies[name] = _adapted(module, module.header(name), library.file(file).header(body))
    if bodies:
        lines.redirect_calls(module, bodies)
    if any(map(module.has_body, bodies)):  # LLVM need not read the bodies that were replaced.
        module.keep_reachable([name for name in module if not module.is_static(name)])
    parts = library.parts(module)
    # The linker will find Rust's library, of which the program may name only a part.
    known = (*program.functions, *module.functions, *(exports() if "rust" in library else ()))
    symbols = {
        stem: name
        for name in (known if parts else ())
        if (stem := rules.stem(symbol(name))) != name
        and not name.startswith(("llvm.", "gradalog."))
    }
    native = Native(str(module))
    for part in parts:
        native.link(Native(renamed(str(part), symbols), native))
    return native


def use_own_substitutes(module: Module, rules: Rules) -> Mapping[str, str]:
    """Sends calls to the functions that the user's rows put in their place, and gives those."""
    rows = {name: body for name, (body,) in rules.tables["substitute"].items()}
    bodies = {spell(n): spell(b.replace("*", n)) for n, b in rows.items() if spell(n) in module}
    for name, body in bodies.items():
        if not module.has_body(body):
            fault = "is not among the inputs"
        elif (wanted := module.header(name).signature) != module.header(body).signature:
            fault = f"must have its type, {wanted}"
        elif name in module.reachable([body]):
            fault = "calls it; give the call that is to stay another name, and a rule"
        else:
            continue
        place = rules.place_of_row("substitute", symbol(name))
        raise InputError(f"{place}: `{symbol(body)}`, the substitute of `{symbol(name)}`, {fault}")
    if bodies:
        lines.redirect_calls(module, bodies)
    return bodies
