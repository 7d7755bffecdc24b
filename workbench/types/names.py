"""From the names that users give functions and values to those in the relations."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable

from gradalog.base.errors import InputError
from gradalog.driver.pipeline import Analysis
from gradalog.ir.code import Function
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.values import symbol

RESULT = "(result)"


def _suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"did you mean `{close[0]}`?" if close else otherwise


def _source_name(module: Module, function: Function) -> str | None:
    """The name that debug info gave it, which is not mangled."""
    for instruction in function.instructions():
        if place := module.metadata.place(instruction.attached(PLACE)):
            return [place, *place.callers][-1].function
    return None


class Directory:
    def __init__(self, analysis: Analysis, module: Module, typed: Collection[str]) -> None:
        """`typed` names the values that the facts know."""
        prepared, self._typed = analysis.prepared, typed
        self.root, self._asked = symbol(prepared.root), analysis.request.function
        self._seen_through = prepared.seen_through
        self.origins = {symbol(clone): symbol(origin) for clone, origin in prepared.origins.items()}
        self._clones: dict[str, list[str]] = defaultdict(list)
        self._unmangled: dict[str, set[str]] = defaultdict(set)
        self.members: dict[str, list[str]] = {}
        """Of each clone: its parameters, its instructions and its result, in order."""
        for clone, origin in prepared.origins.items():
            function = module.function(clone)
            names = Names(function)
            self._clones[symbol(origin)].append(names.function)
            if source := _source_name(module, function):
                self._unmangled[source].add(symbol(origin))
            self.members[names.function] = [
                *(names.value(parameter.value) for parameter in function.parameters),
                *(name for block in function.blocks for name, _ in names.instructions(block)),
                names.result,
            ]
        sources = (argument.source.name for argument in analysis.request.arguments)
        self._parameters = dict(zip(sources, self.members[self.root], strict=False))
        local = {name for members in self.members.values() for name in members}
        self._constants = [name for name in typed if name not in local]

    def clones(self, function: str | None) -> list[str]:
        """A source's name stands for all clones of the function, the request's own first."""
        if function is None:
            return [self.root]
        if function in self.origins:
            return [function]
        if function in self._clones:
            return self._clones[function]
        if function == self._asked:
            return self._clones[self.origins[self.root]]
        match sorted(self._unmangled.get(function, ())):
            case [origin]:
                return self._clones[origin]
            case [_, _, *_] as origins:
                raise InputError(f"`{function}` is overloaded; choose one of {', '.join(origins)}")
        if function in self._seen_through:
            raise InputError(
                f"`{function}` was inlined into its callers, or is never called; "
                "mark it `noinline`, or ask about it as the function itself"
            )
        known = [*self._clones, *self._unmangled, *self.origins]
        remedy = _suggestion(function, known, f"there are {', '.join(list(self._clones)[:10])}")
        raise InputError(f"no function `{function}` is reached from `{self._asked}`; {remedy}")

    def find(self, name: str, among: Collection[str], noun: str) -> list[str]:
        """What `[FUNCTION:]NAME` means in each clone. The `%` may be left out."""
        if name in among:
            return [name]
        # A function's name may hold colons, and so may that of an instruction without a result.
        splits = [(name[:at], name[at + 1 :]) for at, mark in enumerate(name) if mark == ":"]
        known = {*self.origins, *self._clones, *self._unmangled, self._asked}
        function, local = next(
            (split for split in splits if split[0] in known), splits[-1] if splits else (None, name)
        )
        clones = self.clones(function)
        for spelling in (local, f"%{local}", RESULT if local == "return" else local):
            if self.root in clones and spelling in self._parameters:
                spelling = self._parameters[spelling].removeprefix(f"{self.root}:")
            if found := [full for clone in clones if (full := f"{clone}:{spelling}") in among]:
                return found
        prefix = f"{clones[0]}:"
        choices = [full.removeprefix(prefix) for full in self.members[clones[0]] if full in among]
        if function is None:
            choices += [each for each in self._constants if each in among]
            choices += [each for each, full in self._parameters.items() if full in among]
        remedy = _suggestion(local, choices, "a dump of all types lists those that are left")
        raise InputError(f"`{function or self._asked}` has no {noun} `{local}`; {remedy}")
