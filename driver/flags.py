"""A compiler's command line. gradalog takes its own options out, and those of the languages that
the driver does not know. The driver then says what the rest means."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.extract.frontends.archives import ARCHIVE, THIN_ARCHIVE
from gradalog.extract.frontends.carriers import SECTION
from gradalog.extract.frontends.compilers import CLANG_LANGUAGES, JOINED, clang_flags, language_of
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.fortran import flang_flags
from gradalog.extract.frontends.jobs import C_LANGUAGES, Job
from gradalog.extract.frontends.toolchain import flang, planned, toolchain
from gradalog.extract.tuning import Tuning

_OWN = ("--rules", "--engine", "--disable", "--tape-budget", "--driver-mode")
_SWITCHES = ("--timings", "--no-cache", "-Rpass-missed=batch")
_WHOLE_PROGRAM = ("-flto", "-fwhole-program-vtables")
"""These would have clang write bitcode in place of objects."""
_LINK_MARK = "-L/dev/null"
"""Only a linker's job repeats it."""
_FOR_LINKER = (".s", ".S", ".o", ".a", ".so", ".ld", ".lds")


@dataclass(frozen=True)
class Driver:
    """A program that answers `-###` as clang does."""

    command: Callable[[Sequence[str]], list[str]]
    """With these flags, less any that it does not know."""
    languages: Sequence[str] = CLANG_LANGUAGES
    """It plans for a file in another one as it would for IR."""


DRIVERS = {
    "gcc": Driver(lambda flags: toolchain().compiler(clang_flags(flags))),
    "g++": Driver(lambda flags: toolchain().compiler(clang_flags(flags), cxx=True)),
    "flang": Driver(
        lambda flags: [*flang(), "-Qunused-arguments", *flang_flags(flags)],
        ("fortran", *CLANG_LANGUAGES),
    ),
}
"""By the value of --driver-mode."""


@dataclass(frozen=True)
class Chain:
    """The jobs that make one input into an object, or whatever is asked for."""

    source: Path
    position: int
    """Of the source among the line's words."""
    language: str | None
    """None if gradalog makes no IR of it, as of assembly."""
    jobs: list[Job]

    @property
    def is_flangs(self) -> bool:
        """Its jobs are those of flang's own driver."""
        return self.language == "fortran" and self.jobs[0].language != "ir"

    @property
    def output(self) -> str:
        return "".join([job.output for job in self.jobs if job.output][-1:])


def _response(path: Path, within: Sequence[Path]) -> list[str]:
    if Path(os.path.realpath(path)) in within:
        raise InputError(f"the response file {path} names itself; break the cycle")
    try:
        if "\0" in (text := path.read_text(encoding="utf-8-sig", errors="surrogateescape")):
            raise InputError(f"the response file {path} is not UTF-8 text; save it as that")
        return shlex.split(text)
    except OSError as error:
        raise InputError(f"the response file {path}: {error.strerror}; check the path") from None
    except ValueError:
        raise InputError(f"the response file {path} ends inside a quotation; close it") from None


def expanded(arguments: Sequence[str], within: Sequence[Path] = ()) -> Iterator[str]:
    """After a flag, an `@` before no file's name is left as it is, as in `-rpath @loader_path`."""
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith("@") and (previous[:1] != "-" or os.path.isfile(word[1:])):
            path = Path(word[1:])
            yield from expanded(_response(path, within), [*within, Path(os.path.realpath(path))])
        else:
            yield word


def _sorted(arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """gradalog's options with their values, and the other words. Flags for other front ends become
    one word with their value, and `-x` becomes two."""
    own, rest, words = [], list[str](), expanded(arguments)
    for word in words:
        option, _, value = word.partition("=")
        if word in (*_OWN, *JOINED, "-x", "--language") or word.startswith("-X"):
            if (following := next(words, None)) is None:
                raise InputError(f"{word} needs a value after it")
            value = following
        if word in _SWITCHES or option in _OWN:
            own.append((word if word in _SWITCHES else option, value))
        elif word in JOINED:  # `-I "$UNSET"` adds nothing
            rest += [word + "=" * word.startswith("--") + value] * bool(value)
        elif word.startswith("-x") or option == "--language":
            rest += ["-x", value or word[2:]]
        else:
            rest += [word, value] if word.startswith("-X") else [word]
    return own, rest


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(ARCHIVE))


class CommandLine:
    def __init__(self, arguments: Sequence[str], open_objects: bool = True) -> None:
        """`open_objects` is for the commands other than `cc`: an object that carries its IR counts
        as a source, and so does a folder."""
        own, self.words = _sorted(arguments)
        last = dict(own)
        self.rules = [Path(value) for option, value in own if option == "--rules"]
        self.engine = last.get("--engine", "clingo")
        self.timings, self.use_cache = "--timings" in last, "--no-cache" not in last
        if (mode := last.get("--driver-mode", "gcc")) not in DRIVERS:
            raise InputError(f"there is no driver mode `{mode}`; use one of {', '.join(DRIVERS)}")
        self.driver, self.is_cxx, self.is_flang = DRIVERS[mode], mode == "g++", mode == "flang"
        self.cpu = "native" if {"-march=native", "-mcpu=native"} & set(self.words) else ""
        """For IR that names no processor itself. Functions from C always do."""
        uses_libmvec = "-fveclib=libmvec" in self.words
        self.tuning = Tuning(vector_math=uses_libmvec, remarks="-Rpass-missed=batch" in last)
        for option, value in own:
            if option in ("--disable", "--tape-budget"):
                self.tuning = self.tuning.with_option(option, value)
        self.chains: list[Chain] = []
        self.compiles = False
        self.link: Job | None = None
        """Less the files and libraries that the driver adds by default."""
        self.joint_output: Path | None = None
        """The one file for several sources in a command that does not link."""
        if not open_objects:
            self._read_jobs(self._jobs_for_cc())
        elif any(word.startswith("-") for word in self.words):
            self._read_jobs(self._jobs([*self.words, "-x", "none", os.devnull]))
        else:  # A snapshot can be read where there is no compiler.
            known = [(at, Path(word)) for at, word in enumerate(self.words)]
            self.chains = [Chain(p, at, language_of(p), []) for at, p in known if language_of(p)]
            self.link = Job(["ld", *(word for word in self.words if not language_of(Path(word)))])
        self._sort_inputs(open_objects)

    def _before(self, position: int) -> str:
        return self.words[position - 1] if position else ""

    def _language(self, position: int) -> str | None:
        return language_of(Path(self.words[position]), self.words[:position])

    def _jobs(self, words: Sequence[str], warn: bool = False) -> list[Job]:
        asked, chosen = ["-nostdlib", _LINK_MARK], "none"
        asked += ["-fPIC"] * ("-shared" in words)
        for previous, word in zip(["", *words], words, strict=False):
            chosen = word if previous == "-x" else chosen
            language = language_of(Path(word)) if chosen == "none" else None
            is_input = word[:1] != "-" and previous not in ("-o", "-MT", "-MQ", "-MF")
            if is_input and language and language not in (*self.driver.languages, "ir"):
                asked += ["-x", "ir", word, "-x", "none"]
            elif not word.startswith(_WHOLE_PROGRAM):
                asked.append(word)
        return planned(self.driver.command(asked), warn)

    def _jobs_for_cc(self) -> list[Job]:
        """clang refuses to compile several sources into one file, and gradalog links their IR."""
        try:
            return self._jobs(self.words, warn=True)
        except InputError as error:
            marks = [at for at, word in enumerate(self.words) if word.startswith("-o")]
            if "cannot specify -o" not in str(error) or not marks:
                raise
        at, name = marks[-1], self.words[marks[-1]][2:]
        self.joint_output = Path(name or self.words[at + 1])
        del self.words[at : at + (1 if name else 2)]
        listing = ["-MF", str(self.joint_output.with_suffix(".d"))]
        if not any(word.startswith(("-MT", "-MQ")) for word in self.words):
            listing += ["-MQ", str(self.joint_output)]
        return self._jobs([*listing, *self.words], warn=True)

    def _position(self, source: str) -> int:
        """If its name is also a flag's value, as in `-MT a.c a.c`, the likelier place."""
        taken = {chain.position for chain in self.chains}
        places = [at for at, word in enumerate(self.words) if word == source and at not in taken]
        return max(places, key=lambda at: (self._before(at)[:1] != "-", at), default=-1)

    def _with_standard(self, job: Job) -> Job:
        """One command may mix C and C++, and give a `-std=` for each."""
        is_cxx = C_LANGUAGES.get(job.language) == "c++"
        if not (chosen := job.value("-std")) or ("++" in chosen) == is_cxx:
            return job
        own = clang_flags(self.words, "c++" if is_cxx else "c")
        return job.without("-std").adding(*[word for word in own if word.startswith("-std=")][-1:])

    def _read_jobs(self, jobs: Sequence[Job]) -> None:
        self.compiles = any(_LINK_MARK not in job.words for job in jobs)
        for job in jobs:
            job = self._with_standard(job) if job.language in C_LANGUAGES else job
            if _LINK_MARK in job.words:
                self.link = job
            elif job.output and (position := self._position(job.source)) >= 0:
                language = C_LANGUAGES.get(job.language)
                if job.language == "ir":
                    language = self._language(position) or "ir"
                elif job.words[1] == "-fc1":
                    language = "fortran"
                self.chains.append(Chain(Path(job.source), position, language, [job]))
            elif self.chains and job.source not in self.words[self.chains[-1].position + 1 :]:
                self.chains[-1].jobs.append(job)

    def _linker_inputs(self) -> Iterator[int]:
        """The positions of the words that the linker gets, but not as the value of an option."""
        linker = self.link.words if self.link else []
        before = dict(zip(linker[1:], linker, strict=False))
        for position, word in enumerate(self.words):
            previous = self._before(position)
            is_option = previous.startswith("-") and not previous.startswith(("-l", "-L"))
            is_value = is_option and previous == before.get(word) and word[-2:] != ".o"
            is_value = is_value or previous.startswith("-X")
            if word[:1] != "-" and before.get(word, "-o") != "-o" and not is_value:
                yield position

    def _sort_inputs(self, open_objects: bool) -> None:
        sources = {chain.position: chain.source for chain in self.chains if chain.language}
        others = {chain.position: chain.source for chain in self.chains if not chain.language}
        for position in self._linker_inputs():
            path = Path(self.words[position])
            start = _start(path) if open_objects and os.path.isfile(path) else b""
            if start.startswith(b"\x7fELF"):
                is_source = Elf(path.read_bytes()).section(SECTION) is not None
            else:
                is_known = path.suffix in _FOR_LINKER or start in (ARCHIVE, THIN_ARCHIVE)
                is_source = open_objects and not is_known
            (sources if is_source else others)[position] = path
        self.sources = [sources[position] for position in sorted(sources)]
        self.linker_inputs = [others[position] for position in sorted(others)]
        inputs = sources.keys() | others.keys()
        self.compiler_flags = [word for at, word in enumerate(self.words) if at not in inputs]
        self.linker_flags = self.for_linker(dict.fromkeys(sources, ""))
        """All flags, and the inputs that are no sources."""
        made = {*(chain.output for chain in self.chains), *map(self.words.__getitem__, sources)}
        linker = self.link.words if self.link else ["ld"]
        self.linker_words = [word for word in linker if not (open_objects and word in made)]
        """The linker and its arguments."""

    def for_linker(self, replaced: dict[int, str]) -> list[str]:
        """The words for a driver that only links, with others or none at these positions."""
        marks = [at for at, word in enumerate(self.words) if word == "-x"]
        marks = [at for at in marks if not self._before(at).startswith("-X")]
        replaced = replaced | {at: "" for mark in marks for at in (mark, mark + 1)}
        kept = (at for at in range(len(self.words)) if replaced.get(at) != "")
        return [replaced.get(at, self.words[at]) for at in kept]

    def flags_for(self, source: Path) -> list[str]:
        """The compiler's flags, with the `-x` that holds for this source."""
        chain = next((each for each in self.chains if each.source == source), None)
        language = chain.language if chain else language_of(source)
        named = chain.jobs[0].language if chain and chain.jobs else ""
        chosen = named if language in CLANG_LANGUAGES else language
        is_plain = "-x" not in self.compiler_flags and language == language_of(source)
        # rustc inlines before it writes IR, and a rule may name any function.
        keeping_calls = ["-fno-inline-functions"] * (language == "rust" and bool(self.rules))
        return [*self.compiler_flags, *keeping_calls, *["-x", chosen or "none"] * (not is_plain)]
