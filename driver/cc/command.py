"""`gradalog cc`: a compiler that resolves requests for derivatives, across files and archives."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import refuse_overwriting, staged
from gradalog.base.meanwhile import meanwhile
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import STOPWATCH, stage
from gradalog.driver.builds import cached_build
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.back_end import compiled
from gradalog.driver.native.linker import run_linker
from gradalog.driver.native.selection import Bindings, Object, Selection
from gradalog.engine import ENGINES
from gradalog.extract.frontends import compilers
from gradalog.extract.frontends.inputs import Unit, carried_unit, link_ir, read_ir, with_unit
from gradalog.extract.frontends.toolchain import started, toolchain
from gradalog.extract.rule_set import Rules, load_rules
from gradalog.ir.parser import parse_type

_STANDARD_INPUT = Path("-")
_LOADING = (
    load_rules,
    partial(import_module, "gradalog.driver.cc.merging"),
    partial(import_module, "gradalog.engine.backends.grounder"),
    partial(parse_type, "void"),  # for the parser's tables
)
"""What a program with a request needs next, and can be done while the front end runs."""


class _Compilation:
    """Compiles and links the sources of one output."""

    def __init__(self, line: CommandLine, sources: Sequence[Path], folder: Path) -> None:
        self._line, self._sources, self._folder = line, sources, folder
        self._units: list[Unit] = []

    def write(self, output: Path) -> None:
        line, target = self._line, Path("/dev/stdout") if str(output) == "-" else output
        inputs = [*line.sources, *line.linker_inputs, *line.rules]
        refuse_overwriting([output], inputs)
        with ExitStack() as stack:
            draft = stack.enter_context(staged(target))
            with meanwhile(*(() if line.stages else _LOADING)):
                self._units += map(self._unit, self._sources)
            if dependencies := self._dependencies(output):
                path = line.dependency_file or output.with_suffix(".d")
                refuse_overwriting([path], [output, *inputs])
                write_file(stack.enter_context(staged(path)), dependencies)
            if not line.stages:
                self._link(draft)
            elif line.suffix == ".o":
                write_file(draft, self._object_file())
            else:
                write_file(draft, self._merged(self._units, line.suffix))

    @stage("front end")
    def _unit(self, source: Path) -> Unit:
        line, flags = self._line, self._line.flags_for(source)
        if line.stages:  # Later commands need Fortran's module files.
            flags = compilers.with_module_folder(flags, Path())
        ir, rules = read_ir(source, flags, self._folder), tuple(map(os.path.realpath, line.rules))
        level = compilers.optimisation_level(flags, default=0)
        return Unit(str(source), ir, level, line.wants_debug_info, rules, tuning=line.tuning)

    def _dependencies(self, output: Path) -> bytes:
        """The rules for make that -MD or -MMD asks for."""
        asked, found = self._line.dependency_flags, b""
        target = [] if {"-MT", "-MQ"} & set(asked) else ["-MQ", str(output)]
        for source in self._sources if {"-MD", "-MMD"} & set(asked) else ():
            flags = [*self._line.flags_for(source), *asked, *target]
            if (language := compilers.language_of(source, flags)) in compilers.CLANG_LANGUAGES:
                found += compilers.list_dependencies(source, language, flags, self._folder)
        return found

    def _plain(self, source: Path, unit: Unit) -> bytes:
        """For a unit without requests. C and C++ are left to clang, with just the user's flags."""
        flags = ["-fPIC"] * ("-shared" in self._line.linker_flags) + self._line.flags_for(source)
        if (language := compilers.language_of(source, flags)) not in compilers.CLANG_LANGUAGES:
            return self._merged([unit])
        with stage("front end"):
            return compilers.compile_to_object(source, language, flags, self._folder)

    def _merged(self, units: Sequence[Unit], suffix: str = ".o") -> bytes:
        (code,) = self._merged_parts(units, Bindings(), suffix)
        return code

    def _merged_parts(
        self, units: Sequence[Unit], bindings: Bindings, suffix: str | None = None
    ) -> list[bytes]:
        """Without a suffix, objects for the linker. The `bindings` have been applied."""
        line = self._line
        files = [*line.rules, *(Path(path) for unit in units for path in unit.rules)]
        distinct = {os.path.realpath(path): path for path in reversed(files)}
        with stage("loading rules"):
            rules = Rules([*reversed(distinct.values())], line.engine)

        def build() -> list[bytes]:
            # Imported here: plain files and finished builds need none of the pipeline.
            from gradalog.driver.cc.merging import merged_code, open_units

            return merged_code(open_units(units, line, rules), units, bindings, suffix, line.cpu)

        inputs = "cc", units, line.tuning, line.cpu, bindings.wrapped, suffix
        return [*map(bindings.needing_real, cached_build(inputs, rules, line.use_cache, build))]

    def _object_file(self) -> bytes:
        """One that any linker takes if its requests can be resolved now, and else only ours."""
        unit = self._units[0]
        if len(self._units) > 1:
            unit = replace(unit, ir=str(link_ir((u.name, u.ir) for u in self._units)).encode())
        elif not unit.uses_convention:
            return with_unit(self._plain(self._sources[0], unit), unit)
        try:
            return with_unit(self._merged([unit]), replace(unit, resolved=True))
        except InputError:
            if not unit.uses_convention:
                raise
        # What is lacking may be in another file. If not, the link will report it.
        return with_unit(compiled(link_ir([(unit.name, unit.ir)]), ".o", 1, self._line.cpu), unit)

    def _is_settled(self, unit: Unit) -> bool:
        """Its requests were resolved with all the rules and options that hold now."""
        more_rules = set(map(os.path.realpath, self._line.rules)) - set(unit.rules)
        return unit.resolved and not more_rules and unit.tuning | self._line.tuning == unit.tuning

    def _link(self, output: Path) -> None:
        selection = Selection(self._line, self._units)
        objects = (each for each in selection.objects if each.is_object)
        carried = {each: unit for each in objects if (unit := carried_unit(each.name, each))}
        bindings, units = selection.bindings(carried), [*self._units, *carried.values()]
        bound = [replace(unit, ir=bindings.applied(unit.ir)) for unit in units]
        # Even a resolved request is resolved anew where more can be known, such as an override.
        is_alone = len(units) == 1 and bound == units and not bindings.wrapped
        if any(u.uses_convention for u in bound) and not (is_alone and self._is_settled(units[0])):
            own = [Object("program", code) for code in self._merged_parts(bound, bindings)]
            arguments = self._arguments_without(carried, selection.objects)
        else:
            pairs = zip(self._sources, self._units, strict=True)
            own = [Object(unit.name, self._plain(source, unit)) for source, unit in pairs]
            arguments = self._line.linker_flags
        arguments = [*map(self._written, own), *arguments]
        run_linker(arguments, output, selection.unmet(own), self._line.is_cxx)

    def _written(self, code: Object) -> str:
        """Under its name, for the linker's messages."""
        name = f"{len(os.listdir(self._folder))}-{Path(code.name).stem[:100]}.o"
        return str(write_file(self._folder / name, code.data))

    def _arguments_without(self, merged: Collection[Object], taken: list[Object]) -> list[str]:
        """An archive that is only searched can stay: its merged members are no longer wanted."""
        arguments = [list(words) for words in self._line.linker_arguments]
        for position in {each.position for each in merged if each.is_forced}:
            rest = [each for each in taken if each.position == position and each not in merged]
            words = arguments[position][0].split(",")
            # As in -Wl,--whole-archive,libx.a,--no-whole-archive, whose options still hold.
            kept = [w for w in words if w.startswith("-") and not w.startswith(("-l", "-Xlinker"))]
            arguments[position] = [",".join(kept)] * (words[0] == "-Wl" and len(kept) > 1)
            arguments[position] += map(self._written, rest)
        return [word for words in arguments for word in words]


def _is_for_clang_alone(line: CommandLine) -> bool:
    """Probes, preprocessing, headers and assembly: nothing that could hold a request."""
    if line.stages - {"-c", "-S", "-emit-llvm"}:
        return True
    if line.sources:
        languages = line.languages.values()
        return all(each.endswith("-header") or each.startswith("assembler") for each in languages)
    has_inputs = line.linker_inputs or any(flag.startswith("-l") for flag in line.linker_flags)
    return bool(line.stages) or not has_inputs


def _run_clang(arguments: Sequence[str], line: CommandLine) -> int:
    with started(toolchain().arguments(arguments, line.is_cxx), captured=False) as process:
        return process.wait()


def _keep_standard_input(line: CommandLine, folder: Path) -> None:
    """In a file, since a source is read more than once."""
    if line.languages[_STANDARD_INPUT] == "none":
        raise InputError("standard input has no suffix to tell its language by; add -x c or -x c++")
    kept = write_file(folder / "stdin", sys.stdin.buffer.read())
    line.sources[line.sources.index(_STANDARD_INPUT)] = kept
    line.languages[kept] = line.languages[_STANDARD_INPUT]
    line.compiler_flags += ["-iquote", "."]


def compile_command(arguments: Sequence[str]) -> int:
    line = CommandLine(arguments, open_objects=False)
    if line.engine not in ENGINES:
        raise InputError(f"there is no engine `{line.engine}`; use one of {', '.join(ENGINES)}")
    if _is_for_clang_alone(line):
        return _run_clang(line.plain, line)
    if line.stages == {"-emit-llvm"}:
        raise InputError("-emit-llvm gives no program; add -c or -S")
    if line.stages and line.linker_inputs and line.output:
        raise InputError(f"{line.linker_inputs[0]} cannot become part of {line.output}; drop it")
    assembly = [*sorted(line.stages), *line.linker_flags]
    if line.stages and line.linker_inputs and (status := _run_clang(assembly, line)):
        return status
    with scratch_folder() as folder, STOPWATCH.watching(line.timings):
        if _STANDARD_INPUT in line.sources:
            _keep_standard_input(line, folder)
        if line.output or not line.stages:
            _Compilation(line, line.sources, folder).write(line.output or Path("a.out"))
        else:
            for source in line.sources:
                _Compilation(line, [source], folder).write(Path(source.stem + line.suffix))
    return 0
