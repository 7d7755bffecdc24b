"""`gradalog cc`: a compiler that resolves requests for derivatives."""

import sys
from collections.abc import Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import STOPWATCH
from gradalog.driver.cc.compilation import Compilation
from gradalog.driver.flags import CommandLine
from gradalog.engine import ENGINES
from gradalog.extract.frontends.toolchain import started, toolchain

_STANDARD_INPUT = Path("-")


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
    line = CommandLine.parse(arguments, open_objects=False)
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
            Compilation(line, line.sources, folder).write(line.output or Path("a.out"))
        else:
            for source in line.sources:
                Compilation(line, [source], folder).write(Path(source.stem + line.suffix))
    return 0
