"""Carries out the jobs of a command's sources, for their code or for their IR."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import refuse_overwriting, staged
from gradalog.base.scratch import write_file
from gradalog.base.timings import stage
from gradalog.driver.cc.resolving import merged_parts, rules_for
from gradalog.driver.flags import Chain, CommandLine
from gradalog.driver.native.back_end import compiled
from gradalog.driver.native.bindings import Bindings
from gradalog.extract.frontends import carriers, clang, fortran
from gradalog.extract.frontends.compilers import CLANG_LANGUAGES
from gradalog.extract.frontends.inputs import (
    Unit,
    job_unit,
    link_ir,
    read_input,
    read_ir,
    with_unit,
    without_marks,
)
from gradalog.extract.frontends.jobs import Job
from gradalog.extract.frontends.toolchain import check_success, run_tool
from gradalog.extract.tuning import Tuning


def as_path(output: str) -> Path:
    return Path("/dev/stdout" if output == "-" else output)


class Compiler:
    def __init__(self, line: CommandLine, folder: Path) -> None:
        self.line, self.folder = line, folder
        self._rules = [os.path.realpath(path) for path in line.rules]
        self._dependencies = defaultdict[str, dict[int, Path]](dict)
        """For each file that is asked for, the part of each source."""
        self._input: Path | None = None

    def _source(self, chain: Chain) -> Path:
        """Standard input is kept in a file, since a source is read more than once."""
        if str(chain.source) != "-":
            return chain.source
        self._input = self._input or write_file(self.folder / "stdin", sys.stdin.buffer.read())
        return self._input

    def _first_job(self, chain: Chain) -> Job:
        job = chain.jobs[0]
        if str(chain.source) == "-":
            job = job.reading(str(self._source(chain)))
            job = job.adding("-iquote", ".") if job.is_front_end else job
        if asked := job.value("-dependency-file"):
            draft = write_file(self.folder / f"{chain.position}.d", "")
            self._dependencies[asked][chain.position] = draft
            job = job.without("-dependency-file").adding("-dependency-file", str(draft))
        return job

    def stage_dependencies(self, stack: ExitStack, taken: Sequence[Path]) -> None:
        """The rules for make that -MD asks for are written if the stack closes well."""
        while self._dependencies:
            name, drafts = self._dependencies.popitem()
            refuse_overwriting([as_path(name)], taken)
            text = b"".join(draft.read_bytes() for draft in drafts.values())
            write_file(stack.enter_context(staged(as_path(name))), text)

    @stage("front end")
    def _run(self, chain: Chain, first: Job) -> tuple[bytes, str]:
        """The chain's output, and what its jobs said. Their temporary files go to our folder."""
        said, moved = "", dict[str, str]()
        for job in (first, *chain.jobs[1:]):
            if job.is_front_end:
                job = job.reading(moved.get(job.source, job.source))
            else:
                job = Job([moved.get(word, word) for word in job.words])
            if (name := job.output) and name not in moved.values():
                if name == chain.output or not os.path.isdir(Path(name).parent):
                    moved[name] = str(self.folder / f"out{len(moved) or ''}{Path(name).suffix}")
                job = job.writing(moved.get(name, name))
            process = run_tool(job.words)
            said += process.stderr
            check_success(
                process, f"{chain.source} does not compile; mend what the compiler reports"
            )
        return read_input(Path(moved[chain.output])), said

    def by_clang(self, chain: Chain, warn: bool) -> bytes:
        """Just what the driver would make of it."""
        job = self._first_job(chain)
        code, said = self._run(chain, job if warn else job.adding("-w"))
        sys.stderr.write(said)
        return code

    def mentions_convention(self, chain: Chain) -> bool:
        return bool(chain.language) and carriers.MENTION in read_input(self._source(chain))

    def with_sources(self, chain: Chain) -> bytes | None:
        """The object of a C or C++ file that has nothing of the convention, from a single run."""
        is_plain = chain.language in CLANG_LANGUAGES and self.line.tuning == Tuning()
        if not is_plain or self.mentions_convention(chain):
            return None
        job = self._first_job(chain)
        try:
            code, said = self._run(chain, clang.listing_files(job, self.folder))
        except InputError:  # as with -Werror, on one of Enzyme's attributes in a header
            if carriers.may_have_convention(job, clang.listed_files(job, self.folder)):
                return None
            raise
        files = clang.listed_files(job, self.folder)
        if found := carriers.with_sources(code, clang.bare(job), files, self._rules):
            sys.stderr.write(said)
        return found

    @stage("front end")
    def unit(self, chain: Chain) -> Unit:
        line, job, source = self.line, chain.jobs[0], self._source(chain)
        if chain.language in CLANG_LANGUAGES:
            ir = without_marks(source, clang.ir_of(self._first_job(chain), source, self.folder))
        elif chain.is_flangs:
            ir = fortran.ir_of(self._first_job(chain), source, self.folder)
        else:
            flags = line.flags_for(chain.source)
            # Later commands need Fortran's module files.
            flags = flags if line.link else fortran.with_module_folder(flags, Path())
            ir = read_ir(source, flags, self.folder)
        unit = job_unit(str(source), ir, job)
        return replace(unit, rules=tuple(self._rules), tuning=line.tuning)

    def write_side_outputs(self, chain: Chain) -> None:
        """For a source whose code is made from IR: the notes of coverage, a `.dwo`, and so on."""
        is_asked = any(job.values(each) for job in chain.jobs for each in clang.SIDE_OUTPUTS)
        if chain.language in CLANG_LANGUAGES and (
            is_asked or "-save-temps" in str(self.line.words)
        ):
            self.by_clang(chain, warn=False)

    def _merged(self, units: Sequence[Unit], suffix: str = ".o") -> bytes:
        rules = rules_for(self.line, units)
        (code,) = merged_parts(self.line, rules, units, Bindings(), suffix)
        return code

    def plain(self, chain: Chain, unit: Unit, suffix: str = ".o") -> bytes:
        """For a unit without requests. The driver's own languages are left to it."""
        if chain.language in CLANG_LANGUAGES or chain.is_flangs:
            return self.by_clang(chain, warn=False)
        return self._merged([unit], suffix)

    def _object_file(self, units: Sequence[Unit]) -> bytes:
        """One that any linker takes if its requests can be resolved now, and else only ours."""
        unit = units[0]
        if len(units) > 1:
            unit = replace(unit, ir=str(link_ir((u.name, u.ir) for u in units)).encode())
        try:
            return with_unit(self._merged([unit]), replace(unit, resolved=True))
        except InputError:
            if not unit.uses_convention:
                raise
        # What is lacking may be in another file. If not, the link will report it.
        return with_unit(compiled(link_ir([(unit.name, unit.ir)]), ".o", 1, self.line.cpu), unit)

    def output(self, chains: Sequence[Chain]) -> bytes:
        """The one file that these give in a command that does not link."""
        first, suffix = chains[0], chains[0].jobs[-1].suffix
        if len(chains) == 1 and not first.language:
            return self.by_clang(first, warn=True)
        for chain in (each for each in chains if not each.language):
            raise InputError(f"{chain.source} cannot become part of another's output; drop it")
        if len(chains) == 1 and suffix == ".o" and (code := self.with_sources(first)):
            return code
        units = [*map(self.unit, chains)]
        if len(chains) == 1 and not units[0].uses_convention:
            code = self.plain(first, units[0], suffix)
            return with_unit(code, units[0]) if suffix == ".o" else code
        code = self._object_file(units) if suffix == ".o" else self._merged(units, suffix)
        for chain in chains:
            self.write_side_outputs(chain)
        return code
