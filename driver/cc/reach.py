"""Chooses the objects whose IR a link must merge. The others are linked as they are.

To the rules an object that is left out is like one from another compiler, so a choice that is too
narrow could give a refusal or a stop, and no wrong derivative."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from gradalog.base.errors import InputError
from gradalog.base.timings import stage
from gradalog.driver.native.bindings import is_weak
from gradalog.driver.native.selection import Object, Selection, Unbuilt
from gradalog.driver.pipeline import print_warning
from gradalog.extract.facts.callers import is_unknown
from gradalog.extract.frontends.fortran_declarations import has_classes, is_description
from gradalog.extract.frontends.inputs import Unit, restored_unit
from gradalog.extract.frontends.restoring import Sources
from gradalog.extract.requests.markers import entry_point, requesting_functions
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.module import Module, addresses_taken, taken_functions
from gradalog.ir.values import spell, symbol

_ORDERED = re.compile(r"\.(init|fini)_array(\.0*(10[1-9]|1[1-9]\d|[2-9]\d\d|[1-9]\d{3,}))?")
"""The lists of constructors and destructors, less the priorities that compilers keep."""


def _unit(code: Object) -> Unit | InputError:
    try:
        if isinstance(code.carried, Sources):
            return restored_unit(code.name, code, code.carried)
    except InputError as error:
        return error
    assert code.carried
    return code.carried


def _has_constructors(code: Object) -> bool:
    if isinstance(code, Unbuilt):
        return b"\n@llvm.global_ctors" in code.unit.ir or b"\n@llvm.global_dtors" in code.unit.ir
    return any(map(_ORDERED.fullmatch, code.section_names()))


class _Reach:
    def __init__(self, carriers: Sequence[Object], rules: Rules) -> None:
        self._carriers, self._rules = carriers, rules
        self.units: dict[Object, Unit] = {}
        self._lost: set[Object] = set()
        self.chosen: set[Object] = set()
        self._module = cache(lambda code: Module(self.units[code].ir.decode(errors="replace")))
        self._seen = defaultdict[Object, set[str]](set)
        self._wanted: set[str] = set()
        """Symbols that are reached, and that another object may define."""
        self._calls_unknown = self._calls_pointer = False

    @stage("front end")
    def open(self, objects: Iterable[Object]) -> list[Object]:
        """Gives those that have IR. Where that must be made, compilers run side by side."""
        objects = [each for each in dict.fromkeys(objects) if each not in self._lost]
        fresh = [each for each in objects if each not in self.units]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for code, unit in zip(fresh, pool.map(_unit, fresh), strict=True):
                if isinstance(unit, Unit):
                    self.units[code] = unit
                else:
                    self._lost.add(code)
                    print_warning(f"{unit}. Until then its functions have no bodies")
        return [each for each in objects if each in self.units]

    def _enter(self, code: Object, roots: Iterable[str]) -> None:
        module, seen = self._module(code), self._seen[code]
        self.chosen.add(code)
        reached = module.reachable((n for n in roots if n in module), lambda n: n not in seen)
        for name in (each for each in reached if each not in seen):
            seen.add(name)
            self._calls_pointer |= name in module.functions and (
                lines.calls_through_pointer(module, name)
                or self._rules.stem(symbol(name)) in self._rules.tables["calls_pointer"]
            )
            if module.is_static(name):
                continue
            is_open = not module.is_defined(name) or is_weak(module, name)
            if is_open or "available_externally" in module.linkage(name):
                self._wanted.add(symbol(name))
                is_ours = symbol(name) in self._definers
                self._calls_unknown |= not is_ours and is_unknown(module, self._rules, name)

    def _close(self) -> None:
        while self._wanted:
            wanted, self._wanted = self._wanted, set()
            found = defaultdict[Object, list[str]](list)
            for name in sorted(wanted & self._definers.keys()):
                strong = [each for each in self._definers[name] if name not in each.symbols.weak]
                for code in strong or self._definers[name][:1]:
                    found[code].append(spell(name))
            for code in self.open(found):
                self._enter(code, found[code])

    def _roots(self, code: Object) -> list[str] | None:
        """What its requests and registrations name. None if a request gets its function from
        somewhere else."""
        module = self._module(code)
        roots = [
            "llvm.global.annotations",
            *(name for name in module.variables if "enzyme_" in name),
        ]
        for caller in requesting_functions(module):
            asked = lines.first_arguments(module, caller, filter(entry_point, module.functions))
            if not all(name in module.functions for name in asked):
                return None
            roots += addresses_taken(module.text(caller))
        return roots

    def follow(self, seeds: Sequence[Object]) -> bool:
        """Tells whether it could."""
        self._definers = defaultdict[str, list[Object]](list)
        for code in self._carriers:
            for name in code.symbols.defined:
                self._definers[name].append(code)
        for code in seeds:
            if (roots := self._roots(code)) is None:
                return False
            self._enter(code, roots)
        self._close()
        if self._calls_unknown:  # The rules then ask who else gets the request's pointers.
            for code in seeds:
                self._enter(code, requesting_functions(self._module(code)))
            self._close()
        if any(has_classes(self._module(code)) for code in self.chosen):
            # A polymorphic object may have a type that only another file names.
            for code in self.open(self._carriers):
                if described := list(filter(is_description, self._module(code).variables)):
                    self._enter(code, described)
            self._close()
        if self._calls_pointer:
            for code in self.open(self._carriers):
                if taken := taken_functions(self._module(code)):
                    self._enter(code, taken)
            self._close()
        return True


def _overtaken(selection: Selection, chosen: set[Object]) -> list[Object]:
    """The merged program stands where its first part did. These have constructors that would then
    run too late."""
    objects = selection.objects
    first = next(each for each in selection.inputs if not chosen.isdisjoint(each.contents()))
    beside = set(first.contents())
    start = min(at for at, each in enumerate(objects) if each in beside or each in chosen)
    ends = [at for at, each in enumerate(objects) if each in chosen and _has_constructors(each)]
    between = objects[start : max(ends, default=0)]
    return [each for each in between if each.carried and _has_constructors(each)]


def units_to_merge(selection: Selection, rules: Rules) -> dict[Object, Unit]:
    """In the linker's order. A source whose IR is at hand is merged in any case."""
    carriers = [each for each in selection.objects if each.carried]
    reach = _Reach(carriers, rules)
    seeds = reach.open(
        each
        for each in carriers
        if isinstance(each, Unbuilt) or (isinstance(x := each.carried, Unit) and b"enzyme_" in x.ir)
    )
    # These name functions in ways that no reference shows.
    bindings, built_in = selection.bindings(carriers), Rules()
    helpers = set(rules.companions) - set(built_in.companions)
    is_named = bindings.wrapped or bindings.assigned or helpers or rules.tables["root_finder"]
    if len(seeds) < len(carriers) and not is_named and reach.follow(seeds):
        chosen = {*reach.chosen, *reach.open(_overtaken(selection, reach.chosen))}
    else:
        chosen = set(reach.open(carriers))
    return {each: reach.units[each] for each in carriers if each in chosen}
