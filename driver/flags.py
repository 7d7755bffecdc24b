"""Sorts a C compiler's command line."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.extract.frontends.compilers import language_of
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.inputs import SECTION
from gradalog.extract.tuning import Tuning

_OWN = ("--rules", "--engine", "--disable", "--tape-budget")
_JOINED = ("-I", "-D", "-U", "-J", "-module-dir", "-include", "-imacros", "--edition", "--cfg")
"""These become one word with their value, since the front ends tell a flag by its start."""
_WITH_VALUE = {
    *_OWN, *_JOINED, "-o", "-L", "-l", "-isystem", "-iquote", "-idirafter", "-isysroot",
    "--sysroot", "-target", "-Xclang", "-Xlinker", "-Xpreprocessor", "-Xassembler", "-mllvm", "-MF",
    "-MT", "-MQ", "-z", "-u", "-T", "-rpath", "-x", "--param", "-e", "-B", "-include-pch", "-arch",
    "-framework", "-install_name",
}  # fmt: skip
_MAY_BE_JOINED = ("-o", "-x", "-MF", "-MT", "-MQ", *(f"{flag}=" for flag in _OWN))
_NOT_FOR_CLANG = (*_OWN, "--driver-mode=g++", "--timings", "--no-cache")
_LINKER_FLAGS = (
    "-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic", "-rpath", "-z", "-flto",
)  # fmt: skip
_LINKER_INPUTS = {".o", ".obj", ".lo", ".a", ".so", ".dylib", ".s", ".S"}
_STAGES = ("-c", "-S", "-E", "-emit-llvm", "-M", "-MM", "-fsyntax-only", "-###")
_DEPENDENCIES = ("-MD", "-MMD", "-MP", "-MT", "-MQ")
_REMARKS = "-Rpass-missed=batch"
_NOT_PASSED_ON = {*_NOT_FOR_CLANG, *_STAGES, *_DEPENDENCIES, _REMARKS, "-MF", "-o"}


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
            sign = "=" if word.startswith("--") else ""
            if word not in _JOINED:
                yield [word, value]
            elif value:  # `-I "$UNSET"` adds nothing
                yield [word + sign + value]
        elif flag := next(filter(word.startswith, _MAY_BE_JOINED), None):
            yield [flag.rstrip("="), word.removeprefix(flag)]
        elif word.startswith(("-Wp,-MD,", "-Wp,-MMD,")):
            _, kind, path = word.split(",", 2)
            yield from ([kind], ["-MF", path])
        else:
            yield [word]


def _carries_ir(path: Path) -> bool:
    is_object = path.suffix == ".o" and os.path.isfile(path) and os.access(path, os.R_OK)
    return is_object and Elf(path.read_bytes()).section(SECTION) is not None


class CommandLine:
    def __init__(self, arguments: Sequence[str], open_objects: bool = True) -> None:
        """With `open_objects`, an object that carries its IR counts as a source."""
        groups = list(_grouped(arguments))
        last = {words[0]: words[-1] for words in groups}
        self.plain = [word for words in groups if words[0] not in _NOT_FOR_CLANG for word in words]
        """The whole line less what clang does not know."""
        self.rules = [Path(words[1]) for words in groups if words[0] == "--rules"]
        self.engine = last.get("--engine", "clingo")
        self.timings, self.use_cache = "--timings" in last, "--no-cache" not in last
        self.is_cxx = "--driver-mode=g++" in last
        self.output = Path(last["-o"]) if "-o" in last else None
        self.stages = last.keys() & _STAGES
        """The flags that stop before the link, such as `-c`, and `-emit-llvm`."""
        text, binary = (".ll", ".bc") if "-emit-llvm" in last else (".s", ".o")
        self.suffix = text if "-S" in last else binary
        """Of the output, if there is no link."""
        debug = [flag for flag, *_ in groups if flag.startswith("-g") and flag[:4] != "-gno"]
        self.wants_debug_info = bool(debug) and debug[-1] != "-g0"
        self.dependency_flags = [w for words in groups if words[0] in _DEPENDENCIES for w in words]
        self.dependency_file = Path(last["-MF"]) if "-MF" in last else None
        self.cpu = "native" if "-march=native" in last or "-mcpu=native" in last else ""
        """For IR that names no processor itself. Functions from C always do."""
        self.tuning = Tuning(vector_math="-fveclib=libmvec" in last, remarks=_REMARKS in last)
        for words in groups:
            if words[0] in ("--disable", "--tape-budget"):
                self.tuning = self.tuning.with_option(*words)
        self._sort([words for words in groups if words[0] not in _NOT_PASSED_ON], open_objects)
        self.linker_flags = [word for words in self.linker_arguments for word in words]

    def _sort(self, groups: list[list[str]], open_objects: bool) -> None:
        self.sources: list[Path] = []
        self.languages: dict[Path, str] = {}
        """The `-x` in force at each source."""
        self.compiler_flags: list[str] = []
        self.linker_inputs: list[Path] = []
        self.linker_arguments: list[list[str]] = []
        """All flags with their values, and the inputs that only the linker reads, in order."""
        language = "none"
        for words in groups:
            first, path = words[0], Path(words[0])
            if first == "-x":
                language = words[1]
                self.compiler_flags += words
            elif first.startswith("-") and first != "-":
                self.linker_arguments.append(words)
                self.compiler_flags += [] if first.startswith(_LINKER_FLAGS) else words
            elif open_objects and _carries_ir(path):
                self.sources.append(path)
            elif path.suffix in _LINKER_INPUTS or ".so." in path.name:
                self.linker_arguments.append(words)
                self.linker_inputs.append(path)
            else:
                self.sources.append(path)
                self.languages[path] = language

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
