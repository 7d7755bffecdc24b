"""`gradalog facts`, `derive` and `emit`: the pipeline, a step at a time."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import refuse_overwriting, staged
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import stage
from gradalog.driver.builds import cached_build
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.back_end import compiled
from gradalog.driver.native.linker import link_library
from gradalog.driver.native.selection import link_bound
from gradalog.driver.pipeline import Analysis
from gradalog.driver.program import Program, finished
from gradalog.driver.snapshots import snapshot
from gradalog.driver.snapshots.edits import blaming_edits
from gradalog.driver.snapshots.folder import Folder
from gradalog.emit.header import c_header, c_identifier
from gradalog.extract.frontends.compilers import CLANG_LANGUAGES, included_files, language_of
from gradalog.extract.frontends.inputs import open_program, read_ir
from gradalog.extract.requests.markers import requesting_functions
from gradalog.extract.requests.request import Request, find_function, named_request
from gradalog.extract.rule_set import Rules
from gradalog.extract.tuning import Tuning
from gradalog.ir.module import Module
from gradalog.ir.values import spell

_ENTRY_SUFFIXES = {"reverse": "_grad", "forward": "_tangent", "split": "", "batch": "_batch"}
_FORMATS = (".ll", ".bc", ".o", ".so")


def open_request(options: Namespace, line: CommandLine) -> tuple[Program, Request, str]:
    """The inputs with their inner requests resolved, what is asked of them, and their names."""
    if options.function is None:
        raise InputError("name the function to differentiate with --function")
    if not line.sources:
        raise InputError("there is no input; name source files, or .ll or .bc files")
    with stage("loading rules"):
        rules = Rules(line.rules, line.engine)
    with stage("front end"), scratch_folder() as folder:
        inputs = [
            (str(path), read_ir(path, ["-O2", *line.flags_for(path)], folder))
            for path in line.sources
        ]
        module = open_program(link_bound(inputs, line))
    program, place = Program(module, rules, line.tuning), ", ".join(map(str, line.sources))
    program.resolve(below=find_function(program.module, options.function, place))
    wrt = [name.strip() for names in options.wrt or () for name in names.split(",")] or None
    mode, width = options.mode or "reverse", getattr(options, "width", None)
    if mode == "batch" and width is None:
        raise InputError("a batch needs its number of lanes; add --width")
    width = 1 if width is None else width
    return program, named_request(program.module, options.function, mode, wrt, place, width), place


def facts(options: Namespace, line: CommandLine) -> int:
    snapshot.refuse_replacing(options.output)
    program, request, place = open_request(options, line)
    analysis = program.analyse(request, place)
    snapshot.write_snapshot(options.output, analysis, program.rules, line.sources)
    return 0


def _folder(line: CommandLine) -> Path:
    if len(line.sources) != 1 or line.linker_inputs:
        raise InputError("name one snapshot folder")
    return line.sources[0]


def derive(_: Namespace, line: CommandLine) -> int:
    """A refusal is reported, and its rows are written all the same, to be looked into."""
    folder = Folder(_folder(line))
    analysis, rules = snapshot.read_snapshot(folder.path, line.rules, line.engine, line.tuning)
    snapshot.update_snapshot(folder, analysis.derive(rules), rules)
    with blaming_edits(Folder(folder.path)):
        analysis.check()
    return 0


def _code_and_header(
    analysis: Analysis, rules: Rules, options: Namespace, cpu: str, source: Module | None = None
) -> tuple[bytes, str]:
    request, shared = analysis.request, analysis.prepared.shared
    stem = (options.function or request.function).rpartition("::")[2]
    name = c_identifier(options.name or stem + _ENTRY_SUFFIXES[request.mode])
    module, entries = analysis.emit(spell(name))
    module.keep_reachable(entry.name for entry in entries)
    if requesting_functions(module):  # as a summary's transposed body makes
        (program := Program(module, rules, request.tuning)).resolve()
        module = program.module
    # What the user's own objects may also define must not clash with them, and must stay one.
    for each in sorted(shared):
        if each in module and not module.is_static(each):
            module.set_linkage(each, "weak" if each in module.variables else "weak_odr")
    sources = [argument.source for argument in request.arguments]
    header = c_header(entries, module.layout, sources) if options.header else ""
    native = finished(module, source, keep_debug_info=True)
    return compiled(native, options.output.suffix, 3, cpu), header


def _from_snapshot(options: Namespace, line: CommandLine) -> tuple[bytes, str]:
    if options.function or options.mode or options.wrt or options.width is not None:
        raise InputError(
            "a snapshot has its request already; leave out --function, --mode, --wrt and --width"
        )
    folder, as_stored = _folder(line), not line.rules and line.tuning == Tuning()
    analysis, rules = snapshot.read_snapshot(folder, line.rules, line.engine, line.tuning)
    snapshot.read_derived(folder, analysis, rules, as_stored)
    with blaming_edits(Folder(folder)):
        return _code_and_header(analysis, rules, options, line.cpu)


def _from_sources(options: Namespace, line: CommandLine) -> tuple[bytes, str]:
    program, request, place = open_request(options, line)

    def build() -> tuple[bytes, str]:
        analysis = program.derive(request, place)
        return _code_and_header(analysis, program.rules, options, line.cpu, program.source)

    names = options.function, options.name
    asked = request, place, names, options.output.suffix, bool(options.header)
    inputs = "emit", str(program.module), asked, line.tuning, line.cpu
    return cached_build(inputs, program.rules, line.use_cache, build)


def _refuse_if_included(header: Path, line: CommandLine) -> None:
    """A source's own header often has the name that one would give to the derivative's."""
    if b"Written by gradalog" in header.read_bytes():
        return
    for source in filter(Path.is_file, line.sources):
        if (language := language_of(source, flags := line.flags_for(source))) in CLANG_LANGUAGES:
            with scratch_folder() as folder:
                included = included_files(source, language, flags, folder)
            if any(map(header.samefile, included)):
                raise InputError(f"{source} includes {header}; give --header another name")


def emit(options: Namespace, line: CommandLine) -> int:
    output: Path = options.output
    if output.suffix not in _FORMATS:
        raise InputError(f"{output}: the output's name must end in one of {', '.join(_FORMATS)}")
    inputs = [*line.sources, *line.linker_inputs, *line.rules]
    inputs += [folder / "module.ll" for folder in line.sources if folder.is_dir()]
    refuse_overwriting([path for path in (output, options.header) if path], inputs)
    if options.header and options.header.is_file():
        _refuse_if_included(options.header, line)
    build = _from_snapshot if any(map(Path.is_dir, line.sources)) else _from_sources
    code, header = build(options, line)
    with ExitStack() as stack:
        if options.header:
            write_file(stack.enter_context(staged(options.header)), header)
        draft = stack.enter_context(staged(output))
        if output.suffix == ".so":
            link_library(code, draft, line.linker_flags)
        else:
            write_file(draft, code)
    return 0
