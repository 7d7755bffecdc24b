"""`gradalog cc`: a compiler that resolves requests for derivatives."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import staged
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import STOPWATCH
from gradalog.driver.cc.linking import link
from gradalog.driver.cc.merging import code_level, merge, rules_of
from gradalog.driver.cc.objects import Compilation
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.driver.native.outputs import refuse_overwriting
from gradalog.engine import ENGINES
from gradalog.extract.frontends.toolchain import started, toolchain
from gradalog.extract.frontends.units import Unit

_STANDARD_INPUT = Path("-")


def _is_for_clang_alone(line: CommandLine) -> bool:
    """Probes, preprocessing, headers and assembly: nothing that could hold a request."""
    if line.stages - {"-c", "-S", "-emit-llvm"}:
        return True
    if line.sources:
        return all(
            language.endswith("-header") or language.startswith("assembler")
            for language in line.languages.values()
        )
    has_inputs = line.linker_inputs or any(flag.startswith("-l") for flag in line.linker_flags)
    return bool(line.stages) or not has_inputs


def _run_clang(arguments: Sequence[str], line: CommandLine) -> int:
    command = toolchain().arguments(arguments, line.is_cxx)
    with started(command, captured=False) as process:
        return process.wait()


def _keep_standard_input(line: CommandLine, folder: Path) -> None:
    """In a file, since a source is read more than once."""
    if line.languages[_STANDARD_INPUT] == "none":
        raise InputError("standard input has no suffix to tell its language by; add -x c or -x c++")
    kept = write_file(folder / "stdin", sys.stdin.buffer.read())
    line.sources[line.sources.index(_STANDARD_INPUT)] = kept
    line.languages[kept] = line.languages[_STANDARD_INPUT]
    line.compiler_flags += ["-iquote", "."]


def _listing(units: Sequence[Unit], line: CommandLine) -> bytes:
    """What -S and -emit-llvm ask for."""
    native = merge(units, line, rules_of(units, line), Bindings())
    if "-emit-llvm" not in line.stages:
        return native.assembly(code_level(units), line.cpu).encode()
    return str(native).encode() if "-S" in line.stages else native.bitcode()


def _build(line: CommandLine, sources: Sequence[Path], output: Path, folder: Path) -> None:
    refuse_overwriting([output], [*line.sources, *line.linker_inputs, *line.rules])
    with ExitStack() as stack:
        draft = stack.enter_context(staged(Path("/dev/stdout") if str(output) == "-" else output))
        compilation = Compilation(line, sources, folder)
        units = compilation.units()
        if dependencies := compilation.dependencies(output):
            path = line.dependency_file or output.with_suffix(".d")
            refuse_overwriting([path], [output, *sources, *line.linker_inputs, *line.rules])
            write_file(stack.enter_context(staged(path)), dependencies)
        if not line.stages:
            link(line, compilation, units, folder, draft)
        elif line.stages == {"-c"}:
            write_file(draft, compilation.object_file(units))
        else:
            write_file(draft, _listing(units, line))


def _jobs(line: CommandLine) -> list[tuple[Sequence[Path], Path]]:
    """Each output, after its sources."""
    if line.output or not line.stages:
        return [(line.sources, line.output or Path("a.out"))]
    suffixes = (".ll", ".bc") if "-emit-llvm" in line.stages else (".s", ".o")
    return [([each], Path(each.stem + suffixes["-S" not in line.stages])) for each in line.sources]


def compile_command(arguments: Sequence[str]) -> int:
    line = CommandLine.parse(arguments, open_objects=False)
    if line.engine not in ENGINES:
        raise InputError(f"there is no engine `{line.engine}`; use one of {', '.join(ENGINES)}")
    if _is_for_clang_alone(line):
        return _run_clang(line.plain, line)
    if line.stages == {"-emit-llvm"}:
        raise InputError("-emit-llvm gives no program; add -c or -S")
    if line.stages and line.linker_inputs:
        if line.output:
            raise InputError(
                f"{line.linker_inputs[0]} cannot become part of {line.output}; drop it"
            )
        if status := _run_clang([*sorted(line.stages), *line.linker_flags], line):
            return status
    with scratch_folder() as folder, STOPWATCH.watching(line.timings):
        if _STANDARD_INPUT in line.sources:
            _keep_standard_input(line, folder)
        for sources, output in _jobs(line):
            _build(line, sources, output, folder)
    return 0
