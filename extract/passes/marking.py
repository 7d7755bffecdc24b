"""Finds the loops that `fixed_point_loop` rows name, and has them marked."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gradalog.base.errors import InputError
from gradalog.base.graphs import postorder
from gradalog.extract.frontends.source_names import Names
from gradalog.extract.passes.fixed_points import is_marked, mark_loop, open_guard
from gradalog.extract.passes.forcing import Exits, succeeding
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.code import Function
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.metadata import Place
from gradalog.ir.module import Module


class _Test(NamedTuple):
    """A line by which a row may name a loop."""

    function: Function
    loop: Loop
    place: Place
    location: str


class _Marking:
    def __init__(self, module: Module, repeats_tests: bool) -> None:
        self.module, self.names, self._repeats_tests = module, Names(module), repeats_tests
        self._chosen: dict[str, dict[str, tuple[_Test, str]]] = {}

    @cached_property
    def _owners(self) -> dict[str, set[str]]:
        return {name: lines.branching_functions(self.module, name) for name in self.module.bodies()}

    def _tests_in(self, function: Function) -> Iterator[_Test]:
        flow, live = Flow(function), succeeding(function)
        for loop in flow.loops:
            yield from self._own_tests(function, flow, loop, live)

    def _own_tests(
        self, function: Function, flow: Flow, loop: Loop, live: Collection[str]
    ) -> Iterator[_Test]:
        """The loop's start, and its ways out."""
        metadata, nodes = self.module.metadata, list[str]()
        exits = Exits({block.name: block for block in function.blocks}, loop, live)
        for block in (each for each in function.blocks if flow.loop_of.get(each.name) is loop):
            if loop.header in (jump := block.terminator).labels:
                nodes += metadata.items(jump.attached("llvm.loop") or "")[1:2]
            if exits.of(block.name)[0]:
                nodes.append(jump.attached("dbg") or "")
        for node in nodes:
            if metadata.fields(node)["class"] == "DILocation" and (place := metadata.place(node)):
                yield _Test(function, loop, place, node)

    def _spans_lines(self, test: _Test) -> bool:
        blocks = (block for block in test.function.blocks if block.name in test.loop.blocks)
        nodes = {each.attached("dbg") for block in blocks for each in block.instructions}
        places = filter(None, map(self.module.metadata.place, nodes))
        own = {x.line for x in places if replace(x, line=test.place.line) == test.place}
        return len(own - {0}) > 1

    def tests(self, written: str) -> Iterator[_Test]:
        """In the functions of this name, and where they were inlined. Outer loops come first."""
        names = {written, *self.names.as_in_lines(written)}
        # Python's lines have qualified names.
        names |= {x for own in self._owners.values() for x in own if x.endswith(f".{written}")}
        for name in (name for name, own in self._owners.items() if own & names):
            found = self._tests_in(self.module.copy_of(name))
            yield from (each for each in found if each.place.line and each.place.function in names)

    def choose(self, tests: Sequence[_Test], row: str) -> None:
        """The outermost. An expression on arrays has loops too, but those keep to one line."""
        taken: list[_Test] = []
        for test in list(filter(self._spans_lines, tests)) or tests:
            header = test.loop.header
            if any(x.function is test.function and header in x.loop.blocks for x in taken):
                continue
            if len(test.loop.entries) > 1:
                raise InputError(f"{row}: a jump leads into the loop at {test.place}; remove it")
            taken.append(test)
            self._chosen.setdefault(test.function.name, {}).setdefault(header, (test, row))

    def _open_guards(self, function: Function, header: str, row: str) -> None:
        """Copies of the loop's test that stand before it would skip it for a converged start."""
        flow, metadata = Flow(function), self.module.metadata
        loop = next(each for each in flow.loops if each.header == header)
        tests = list(self._own_tests(function, flow, loop, live := succeeding(function)))
        around = {each.header for each in flow.loops if header in each.blocks} - {header}
        earlier = {b: [] if b in around else ways for b, ways in flow.predecessors.items()}
        leading = set(postorder([header], earlier))
        for block in function.blocks:
            ways, node = (
                [x for x in block.successors if x in live],
                block.terminator.attached("dbg"),
            )
            inward = [each for each in ways if each in leading - around]
            if block.name in loop.blocks or len(ways) != 2 or len(inward) != 1:
                continue
            if not self._repeats_tests and any(node == each.location for each in tests):
                raise InputError(
                    f"{row}: the loop at {tests[0].place} has been optimised, and may be skipped; "
                    "give its source, or IR on which no pass has run"
                )
            if self._repeats_tests and metadata.place(node) in [each.place for each in tests]:
                open_guard(self.module, function, block, inward[0])

    def finish(self) -> None:
        """Inner loops first, since an outer one is copied with them."""
        for name, loops in self._chosen.items():
            with lines.keeping_records(self.module, name) as function:
                for test, row in sorted(loops.values(), key=lambda x: len(x[0].loop.blocks)):
                    if not is_marked(function, header := test.loop.header):
                        self._open_guards(function, header, row)
                        origin, at = f"{test.place}, marked at {row}", (("dbg", test.location),)
                        mark_loop(self.module, function, header, origin, at)


def _row_place(rules: Rules, written: str, line: int) -> str:
    row = re.compile(rf'fixed_point_loop\s*\(\s*"{re.escape(written)}"\s*,\s*{line}\s*\)')
    for path in rules.files:
        if found := row.search(text := path.read_text(errors="replace")):
            return f"{path}:{text.count(chr(10), 0, found.start()) + 1}"
    return rules.place_of(written)


def mark_fixed_points(
    module: Module, rules: Rules, warn: Callable[[str], None], from_python: Module | None = None
) -> None:
    """The modules are not optimised yet. Python's bytecode has a `while`'s test twice."""
    if not rules.tables["fixed_point_loop"]:
        return
    markings = [_Marking(each, each is from_python) for each in (module, from_python) if each]
    for written, number in rules.ask({}, ["fixed_point_loop"])["fixed_point_loop"]:
        row, known = _row_place(rules, written, line := int(number)), set[int]()
        for marking in markings:
            tests = list(marking.tests(written))
            known |= {each.place.line for each in tests}
            marking.choose([each for each in tests if line in (0, each.place.line)], row)
        if not known and not any(each.names.meanings(written) for each in markings):
            warn(f"{row}: the inputs have no function `{written}`, so the row has no effect")
        elif not known or line not in (0, *known):
            choices = f"write {' or '.join(map(str, sorted(known)))}"
            remedy = choices if known else "it has no loop, or its IR has no debug info"
            raise InputError(f"{row}: no loop of `{written}` has its test on line {line}; {remedy}")
    for marking in markings:
        marking.finish()
