"""Sorts a C compiler's command line."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from gradalog.base.errors import InputError
from gradalog.extract.frontends.compilers import language_of, optimisation_level
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.units import carries_unit
from gradalog.extract.tuning import Tuning

_OWN = ("--rules", "--engine", "--disable", "--tape-budget")
_WITH_VALUE = {
    *_OWN, "-o", "-I", "-D", "-U", "-L", "-l", "-include", "-imacros", "-isystem", "-iquote",
    "-idirafter", "-isysroot", "--sysroot", "-target", "-Xclang", "-Xlinker", "-Xpreprocessor",
    "-Xassembler", "-mllvm", "-MF", "-MT", "-MQ", "-z", "-u", "-T", "-rpath", "-x", "--param", "-J",
    "-module-dir", "-e", "-B", "-include-pch", "-arch", "-framework", "-install_name", "--edition",
    "--cfg",
}  # fmt: skip
_MAY_BE_JOINED = ("-o", "-x", "-MF", "-MT", "-MQ", *(f"{flag}=" for flag in _OWN))
_NOT_FOR_CLANG = (*_OWN, "--driver-mode=g++", "--timings", "--no-cache")
_LINKER_FLAGS = (
    "-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic", "-rpath", "-z", "-flto",
)  # fmt: skip
_LINKER_INPUTS = {".o", ".obj", ".lo", ".a", ".so", ".dylib", ".s", ".S"}
_STAGES = ("-c", "-S", "-E", "-emit-llvm", "-M", "-MM", "-fsyntax-only", "-###")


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
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith("@") and previous not in _WITH_VALUE:
            path = Path(word[1:])
            yield from expanded(_response(path, within), [*within, Path(os.path.realpath(path))])
        else:
            yield word


def _grouped(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Each flag together with its value."""
    words = expanded(arguments)
    for word in words:
        if word in _WITH_VALUE:
            if (value := next(words, None)) is None:
                raise InputError(f"{word} needs a value after it")
            yield [f"{word}={value}"] if word in ("--edition", "--cfg") else [word, value]
        elif flag := next(filter(word.startswith, _MAY_BE_JOINED), None):
            yield [flag.rstrip("="), word.removeprefix(flag)]
        elif word.startswith(("-Wp,-MD,", "-Wp,-MMD,")):
            _, kind, path = word.split(",", 2)
            yield from ([kind], ["-MF", path])
        else:
            yield [word]


def _carries_ir(path: Path) -> bool:
    try:
        return path.suffix == ".o" and carries_unit(Elf(path.read_bytes()))
    except (OSError, ValueError):
        return False


@dataclass
class CommandLine:
    sources: list[Path] = field(default_factory=list)
    compiler_flags: list[str] = field(default_factory=list)
    linker_arguments: list[list[str]] = field(default_factory=list)
    """All flags with their values, and the inputs that only the linker reads, in their order."""
    linker_inputs: list[Path] = field(default_factory=list)
    rules: list[Path] = field(default_factory=list)
    engine: str = "clingo"
    tuning: Tuning = field(default_factory=Tuning)
    timings: bool = False
    use_cache: bool = True
    output: Path | None = None
    stages: set[str] = field(default_factory=set)
    """The flags that stop before the link, such as `-c`, and `-emit-llvm`."""
    dependency_flags: list[str] = field(default_factory=list)
    dependency_file: Path | None = None
    is_cxx: bool = False
    """It is the command line of a C++ compiler."""
    languages: dict[Path, str] = field(default_factory=dict)
    """The `-x` in force at each source."""
    plain: list[str] = field(default_factory=list)
    """The whole line less what clang does not know."""
    _language: str = "none"

    @classmethod
    def parse(cls, arguments: Sequence[str], open_objects: bool = True) -> Self:
        """With `open_objects`, an object that carries its IR counts as a source."""
        line = cls()
        for words in _grouped(arguments):
            if words[0] not in _NOT_FOR_CLANG:
                line.plain += words
            if open_objects and _carries_ir(Path(words[0])):
                line.sources.append(Path(words[0]))
            else:
                line._take(words)
        return line

    def _take(self, words: list[str]) -> None:
        match words:
            case ["--rules", path]:
                self.rules.append(Path(path))
            case ["--engine", engine]:
                self.engine = engine
            case ["--disable" | "--tape-budget" as option, value]:
                self.tuning = self.tuning.with_option(option, value)
            case ["-fveclib=libmvec"]:
                self.tuning |= Tuning(vector_math=True)
                self.compiler_flags += words
            case ["-Rpass-missed=batch"]:
                self.tuning |= Tuning(remarks=True)
            case ["--timings"]:
                self.timings = True
            case ["--no-cache"]:
                self.use_cache = False
            case ["--driver-mode=g++"]:
                self.is_cxx = True
            case ["-o", path]:
                self.output = Path(path)
            case [stage] if stage in _STAGES:
                self.stages.add(stage)
            case ["-MF", path]:
                self.dependency_file = Path(path)
            case ["-MD" | "-MMD" | "-MP" | "-MT" | "-MQ", *_]:
                self.dependency_flags += words
            case ["-x", language]:
                self._language = language
                self.compiler_flags += words
            case [flag, *_] if flag.startswith("-") and flag != "-":
                self.linker_arguments.append(words)
                self.compiler_flags += [] if flag.startswith(_LINKER_FLAGS) else words
            case [path] if Path(path).suffix in _LINKER_INPUTS or ".so." in Path(path).name:
                self.linker_arguments.append(words)
                self.linker_inputs.append(Path(path))
            case [path]:
                self.sources.append(Path(path))
                self.languages[Path(path)] = self._language

    def flags_for(self, source: Path) -> list[str]:
        """The compiler's flags, with the `-x` that holds for this source."""
        language = self.languages.get(source, "none")
        if language == "none" and self.is_cxx and source.suffix == ".c":
            language = "c++"
        chosen = ["-x", language] if language != "none" or "-x" in self.compiler_flags else []
        return [*self.compiler_flags, *self.keeping_calls(source), *chosen]

    def keeping_calls(self, source: Path) -> list[str]:
        """rustc inlines before it writes IR, and a rule may name any function."""
        is_rust = "rust" in (language_of(source), self.languages.get(source))
        return ["-fno-inline-functions"] * (is_rust and bool(self.rules))

    @property
    def linker_flags(self) -> list[str]:
        return [word for words in self.linker_arguments for word in words]

    @property
    def suffix(self) -> str:
        """Of the output, if there is no link."""
        text, binary = (".ll", ".bc") if "-emit-llvm" in self.stages else (".s", ".o")
        return text if "-S" in self.stages else binary

    @property
    def level(self) -> int:
        return optimisation_level(self.compiler_flags, default=0)

    @property
    def cpu(self) -> str:
        """For IR that names no processor itself. Functions from C always do."""
        return "native" if {"-march=native", "-mcpu=native"} & set(self.compiler_flags) else ""

    @property
    def wants_debug_info(self) -> bool:
        chosen = [f for f in self.compiler_flags if f.startswith("-g") and f[:4] != "-gno"]
        return bool(chosen) and chosen[-1] != "-g0"
