"""`gradalog cc`: a compiler that resolves requests for derivatives, across files and archives."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import refuse_overwriting, staged
from gradalog.base.meanwhile import meanwhile
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import STOPWATCH
from gradalog.driver.cc.compiling import Compiler, as_path
from gradalog.driver.cc.launching import leave_note
from gradalog.driver.cc.linking import Link
from gradalog.driver.flags import CommandLine
from gradalog.engine import ENGINES
from gradalog.extract.frontends.compilers import clang_flags
from gradalog.extract.frontends.toolchain import run_tool, started, toolchain
from gradalog.extract.rule_set import load_rules
from gradalog.ir.parser import parse_type

_LOADING = (
    load_rules,
    partial(import_module, "gradalog.driver.cc.merging"),
    partial(import_module, "gradalog.engine.backends.grounder"),
    partial(parse_type, "void"),  # for the parser's tables
)
"""What a program with a request needs next, and can be done while the front end runs."""


def _is_for_driver_alone(line: CommandLine) -> bool:
    """Probes, preprocessing, headers and assembly: nothing that could hold a request."""
    if "-###" in line.words:
        return True
    if line.link:
        has_library = any(word.startswith("-l") or "," in word for word in line.linker_flags)
        is_probe = {"--version", "--help"} & set(line.linker_words)
        return bool(is_probe) or not (line.sources or line.linker_inputs or has_library)
    return not any(chain.language and chain.jobs[-1].suffix for chain in line.chains)


def _run_driver(line: CommandLine) -> int:
    command = line.driver.command(line.words)
    is_zig = not line.is_flang and toolchain().is_zig
    if is_zig and (line.link or not line.compiles):  # It answers for its own linker.
        command = toolchain().arguments(clang_flags(line.words), line.is_cxx)
    with started(command, captured=False) as process:
        return process.wait()


def _write_database(line: CommandLine) -> None:
    """The entries of -MJ come from the driver itself, which `-###` keeps from writing them."""
    marks = [at for at, word in enumerate(line.words) if word.startswith("-MJ")]
    if marks and not line.joint_output:
        run_tool(line.driver.command([*line.words, "-fdriver-only"]))
        if (path := Path(line.words[marks[-1]][3:] or line.words[marks[-1] + 1])).is_file():
            write_file(path, re.sub(rb', "-fdriver-only"', b"", path.read_bytes()))


@contextmanager
def _writing(compiler: Compiler, output: Path) -> Iterator[Path]:
    """A draft, which becomes the output, with its dependency file, only if all goes well."""
    line = compiler.line
    inputs = [*line.sources, *line.linker_inputs, *line.rules]
    refuse_overwriting([output], inputs)
    with ExitStack() as stack:
        yield stack.enter_context(staged(output))
        compiler.stage_dependencies(stack, [output, *inputs])


def compile_command(arguments: Sequence[str]) -> int:
    line = CommandLine(arguments, open_objects=False)
    if line.engine not in ENGINES:
        raise InputError(f"there is no engine `{line.engine}`; use one of {', '.join(ENGINES)}")
    leave_note()
    if _is_for_driver_alone(line):
        return _run_driver(line)
    with scratch_folder() as folder, STOPWATCH.watching(line.timings):
        compiler = Compiler(line, folder)
        if line.link:
            with _writing(compiler, output := as_path(line.link.output)) as draft:
                link = Link(compiler)
                with meanwhile(*_LOADING * any(map(compiler.mentions_convention, line.chains))):
                    link.compile_sources()
                link.write(draft, output)
        else:
            for chains in [line.chains] if line.joint_output else [[c] for c in line.chains]:
                with _writing(
                    compiler, as_path(str(line.joint_output or chains[0].output))
                ) as draft:
                    write_file(draft, compiler.output(chains))
        _write_database(line)
    return 0
