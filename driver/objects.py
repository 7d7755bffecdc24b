"""Compiles the sources of `gradalog cc` to units, and units to object code."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gradalog.driver.flags import CommandLine
from gradalog.driver.merging import code_level, merge
from gradalog.driver.outputs import refuse_overwriting, staged
from gradalog.extract.compilers import (
    CLANG_LANGUAGES,
    compile_to_object,
    language_of,
    with_module_folder,
)
from gradalog.extract.errors import InputError
from gradalog.extract.frontend import link_ir, read_ir
from gradalog.extract.units import Unit, with_unit


class Compilation:
    """Sources that go into one output. Its dependency file appears when `stack` closes well."""

    def __init__(
        self, line: CommandLine, sources: Sequence[Path], folder: Path, stack: ExitStack
    ) -> None:
        self._line, self._sources, self._folder, self._stack = line, sources, folder, stack

    def units(self, output: Path) -> list[Unit]:
        line, units, rules_for_make = self._line, [], b""
        listing = self._folder / "out.d"
        for source in self._sources:
            flags = line.flags_for(source)
            is_listed = language_of(source, flags) in CLANG_LANGUAGES and bool(
                {"-MD", "-MMD"} & set(line.dependency_flags)
            )
            if is_listed:
                has_target = {"-MT", "-MQ"} & set(line.dependency_flags)
                target = [] if has_target else ["-MQ", str(output)]
                flags = [*flags, *line.dependency_flags, *target, "-MF", str(listing)]
            elif line.stages:  # Later commands need Fortran's module files.
                flags = with_module_folder(flags, Path())
            ir, rules = read_ir(source, flags, self._folder), map(Path.resolve, line.rules)
            units.append(
                Unit(str(source), ir, line.level, line.wants_debug_info, tuple(map(str, rules)))
            )
            rules_for_make += listing.read_bytes() if is_listed and listing.exists() else b""
        if rules_for_make:
            path = line.dependency_file or output.with_suffix(".d")
            refuse_overwriting([path], [output, *self._sources])
            self._stack.enter_context(staged(path)).write_bytes(rules_for_make)
        return units

    def plain_code(self, source: Path, unit: Unit) -> bytes:
        """For a unit without requests. C and C++ are left to clang, with just the user's flags."""
        flags = self._line.flags_for(source)
        if (language := language_of(source, flags)) not in CLANG_LANGUAGES:
            return self.merged_code([unit])
        flags = ["-fPIC"] * ("-shared" in self._line.linker_flags) + flags
        return compile_to_object(source, language, flags, self._folder)

    def merged_code(self, units: Sequence[Unit]) -> bytes:
        return merge(units, self._line).object_code(code_level(units), self._line.cpu)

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
