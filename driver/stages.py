"""`gradalog facts`, `derive` and `emit`: the pipeline, a step at a time."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from gradalog.driver import snapshot
from gradalog.driver.flags import CommandLine
from gradalog.driver.outputs import link_library, refuse_overwriting, staged
from gradalog.driver.pipeline import Analysis, with_runtime
from gradalog.driver.program import Program
from gradalog.emit.header import CParameter, c_header, c_identifier
from gradalog.extract.errors import InputError
from gradalog.extract.frontend import link_inputs, open_program
from gradalog.extract.registrations import remove_conventions
from gradalog.extract.request import Request, find_function, named_request
from gradalog.extract.tables import Rules
from gradalog.ir.stripping import drop_places
from gradalog.ir.values import spell

_ENTRY_SUFFIXES = {"reverse": "_grad", "forward": "_tangent", "split": ""}
_FORMATS = (".ll", ".bc", ".o", ".so")


def open_request(options: Namespace, line: CommandLine) -> tuple[Program, Request, str]:
    """The inputs with their inner requests resolved, what is asked of them, and their names."""
    if options.function is None:
        raise InputError("name the function to differentiate with --function")
    if not line.sources:
        raise InputError("there is no input; name source files, or .ll or .bc files")
    rules, place = Rules(line.rules, line.engine), ", ".join(map(str, line.sources))
    flags = ["-O2", *line.compiler_flags]
    program = Program(open_program(link_inputs(line.sources, flags)), rules)
    program.resolve(below=find_function(program.module, options.function, place))
    wrt = (
        [name.strip() for names in options.wrt for name in names.split(",")]
        if options.wrt
        else None
    )
    request = named_request(program.module, options.function, options.mode or "reverse", wrt, place)
    return program, request, place


def facts(options: Namespace, line: CommandLine) -> int:
    snapshot.refuse_replacing(options.output)
    program, request, place = open_request(options, line)
    snapshot.write_snapshot(options.output, program.analyse(request, place), program.rules)
    return 0


def _folder(line: CommandLine) -> Path:
    if len(line.sources) != 1 or line.linker_inputs:
        raise InputError("name one snapshot folder")
    return line.sources[0]


def derive(_: Namespace, line: CommandLine) -> int:
    """A refusal is reported, and its rows are written all the same, to be looked into."""
    analysis, rules = snapshot.read_snapshot(_folder(line), line.rules, line.engine)
    snapshot.write_snapshot(_folder(line), analysis.derive(rules), rules)
    analysis.check()
    return 0


def _analysis_to_emit(options: Namespace, line: CommandLine) -> Analysis:
    if not any(path.is_dir() for path in line.sources):
        program, request, place = open_request(options, line)
        return program.analyse(request, place).derive(program.rules)
    if options.function or options.mode or options.wrt:
        raise InputError(
            "a snapshot has its request already; leave out --function, --mode and --wrt"
        )
    analysis, rules = snapshot.read_snapshot(_folder(line), line.rules, line.engine)
    if line.rules:
        return analysis.derive(rules)
    snapshot.read_derived(_folder(line), analysis, rules)
    return analysis


def emit(options: Namespace, line: CommandLine) -> int:
    output: Path = options.output
    if output.suffix not in _FORMATS:
        raise InputError(f"{output}: the output's name must end in one of {', '.join(_FORMATS)}")
    refuse_overwriting(
        [path for path in (output, options.header) if path], [*line.sources, *line.rules]
    )
    analysis = _analysis_to_emit(options, line)
    request, shared = analysis.request, analysis.prepared.shared
    name = c_identifier(options.name or request.function + _ENTRY_SUFFIXES[request.mode])
    module, entries = analysis.emit(spell(name))
    module.keep_reachable(entry.name for entry in entries)
    # What the user's own objects may also define must not clash with them, and must stay one.
    for each in sorted(shared):
        if each in module and not module.is_static(each):
            module.set_linkage(each, "weak" if each in module.variables else "weak_odr")
    remove_conventions(module)
    drop_places(module)
    parameters = [
        CParameter(a.source.name, a.source.scalar, a.source.read_only) for a in request.arguments
    ]
    native = with_runtime(module).optimise(3, line.cpu)
    with ExitStack() as stack:
        if options.header:
            header = c_header(entries, module.layout, parameters)
            stack.enter_context(staged(options.header)).write_text(header, encoding="utf-8")
        draft = stack.enter_context(staged(output))
        if output.suffix == ".so":
            link_library(native.object_code(3, line.cpu), draft, line.linker_flags)
        elif output.suffix == ".o":
            draft.write_bytes(native.object_code(3, line.cpu))
        else:
            draft.write_bytes(native.bitcode() if output.suffix == ".bc" else str(native).encode())
    return 0
