"""Compiles the sources of `gradalog cc` to units, and units to object code."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.timings import stage
from gradalog.driver.builds import cached_build
from gradalog.driver.cc.merging import code_level, merge, rules_of
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.extract.frontends.compilers import (
    CLANG_LANGUAGES,
    compile_to_object,
    language_of,
    list_dependencies,
    with_module_folder,
)
from gradalog.extract.frontends.elf import with_init_arrays
from gradalog.extract.frontends.inputs import link_ir, read_ir
from gradalog.extract.frontends.units import Unit, with_unit


class Compilation:
    """Sources that go into one output."""

    def __init__(self, line: CommandLine, sources: Sequence[Path], folder: Path) -> None:
        self._line, self._sources, self._folder = line, sources, folder

    def units(self) -> list[Unit]:
        line, units = self._line, []
        rules = tuple(map(os.path.realpath, line.rules))
        for source in self._sources:
            flags = line.flags_for(source)
            if line.stages:  # Later commands need Fortran's module files.
                flags = with_module_folder(flags, Path())
            with stage("front end"):
                ir = read_ir(source, flags, self._folder)
            unit = Unit(str(source), ir, line.level, line.wants_debug_info, rules)
            units.append(replace(unit, tuning=line.tuning))
        return units

    def dependencies(self, output: Path) -> bytes:
        """The rules for make that -MD or -MMD asks for."""
        asked, found = self._line.dependency_flags, b""
        target = [] if {"-MT", "-MQ"} & set(asked) else ["-MQ", str(output)]
        for source in self._sources if {"-MD", "-MMD"} & set(asked) else ():
            flags = self._line.flags_for(source)
            if (language := language_of(source, flags)) in CLANG_LANGUAGES:
                found += list_dependencies(
                    source, language, [*flags, *asked, *target], self._folder
                )
        return found

    def plain_code(self, source: Path, unit: Unit) -> bytes:
        """For a unit without requests. C and C++ are left to clang, with just the user's flags."""
        flags = self._line.flags_for(source)
        if (language := language_of(source, flags)) not in CLANG_LANGUAGES:
            return self.merged_code([unit])
        flags = ["-fPIC"] * ("-shared" in self._line.linker_flags) + flags
        with stage("front end"):
            return compile_to_object(source, language, flags, self._folder)

    def merged_code(self, units: Sequence[Unit], bindings: Bindings | None = None) -> bytes:
        """The `bindings` have been applied to the units."""
        line, rules, bound = self._line, rules_of(units, self._line), bindings or Bindings()

        def build() -> bytes:
            native = merge(units, line, rules, bound)
            with stage("code generation"):
                return with_init_arrays(native.object_code(code_level(units), line.cpu))

        inputs = "cc", units, line.tuning, line.cpu, bound.wrapped
        return bound.needing_real(cached_build(inputs, rules, line.use_cache, build))

    def object_file(self, units: Sequence[Unit]) -> bytes:
        """One that any linker takes if its requests can be resolved now, and else only ours."""
        unit = units[0]
        if len(units) > 1:
            unit = replace(unit, ir=str(link_ir((u.name, u.ir) for u in units)).encode())
        elif not unit.uses_convention:
            return with_unit(self.plain_code(self._sources[0], unit), unit)
        try:
            return with_unit(self.merged_code([unit]), replace(unit, is_resolved=True))
        except InputError:
            if not unit.uses_convention:
                raise
        # What is lacking may be in another file. If not, the link will report it.
        unresolved = link_ir([(unit.name, unit.ir)]).optimise(1, self._line.cpu)
        return with_unit(unresolved.object_code(1, self._line.cpu), unit)
