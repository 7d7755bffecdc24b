"""`gradalog cc`: a C compiler that resolves requests for derivatives."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gradalog.driver.flags import CommandLine
from gradalog.driver.outputs import refuse_overwriting, run_linker, staged
from gradalog.driver.program import Program
from gradalog.driver.runtimes import needed_symbols
from gradalog.engine import ENGINES
from gradalog.extract.errors import InputError
from gradalog.extract.frontend import link_inputs, open_program
from gradalog.extract.tables import Rules
from gradalog.extract.toolchain import toolchain


def _compile(sources: Sequence[Path], line: CommandLine) -> bytes:
    program = Program(
        open_program(link_inputs(sources, line.compiler_flags)), Rules(line.rules, line.engine)
    )
    program.resolve()
    native, level = program.finish(line.level, line.cpu, line.wants_debug_info), max(line.level, 2)
    if "-emit-llvm" in line.stages:
        return str(native).encode() if "-S" in line.stages else native.bitcode()
    if "-S" in line.stages:
        return native.assembly(level, line.cpu).encode()
    return native.object_code(level, line.cpu)


def _compile_only(line: CommandLine) -> None:
    suffixes = (".ll", ".bc") if "-emit-llvm" in line.stages else (".s", ".o")
    suffix = suffixes["-S" not in line.stages]
    jobs = [([each], Path(each.stem + suffix)) for each in line.sources]
    for sources, output in [(line.sources, line.output)] if line.output else jobs:
        refuse_overwriting([output], line.sources)
        with staged(Path("/dev/stdout") if str(output) == "-" else output) as draft:
            draft.write_bytes(_compile(sources, line))


def compile_command(arguments: Sequence[str]) -> int:
    line = CommandLine.parse(arguments)
    if line.engine not in ENGINES:
        raise InputError(f"there is no engine `{line.engine}`; use one of {', '.join(ENGINES)}")
    if not line.sources or "-E" in line.stages:
        output = ["-o", str(line.output)] if line.output else []
        plain = [*sorted(line.stages), *map(str, line.sources), *line.linker_flags, *output]
        return subprocess.run(toolchain().arguments(plain)).returncode
    if line.stages & {"-c", "-S"}:
        _compile_only(line)
        return 0
    if line.stages:
        raise InputError("-emit-llvm gives no program; add -c or -S")
    program = line.output or Path("a.out")
    refuse_overwriting([program], [*line.sources, *line.linker_inputs, *line.rules])
    with staged(program) as draft, tempfile.TemporaryDirectory() as folder:
        code = Path(folder, "program.o")
        code.write_bytes(_compile(line.sources, line))
        run_linker([str(code), *line.linker_flags], draft, needed_symbols(code.read_bytes()))
    return 0
