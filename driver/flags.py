"""Sorts a C compiler's command line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gradalog.extract.compilers import optimisation_level
from gradalog.extract.errors import InputError

_WITH_VALUE = {
    "-o", "--rules", "--engine", "-I", "-D", "-U", "-L", "-l", "-include", "-imacros", "-isystem",
    "-iquote", "-idirafter", "-isysroot", "--sysroot", "-target", "-Xclang", "-Xlinker",
    "-Xpreprocessor", "-Xassembler", "-mllvm", "-MF", "-MT", "-MQ", "-z", "-u", "-T", "-rpath",
    "-x", "--param",
}  # fmt: skip
_LINKER_FLAGS = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic", "-rpath", "-z")
_LINKER_INPUTS = {".o", ".a", ".so", ".s", ".S"}


@dataclass
class CommandLine:
    sources: list[Path] = field(default_factory=list)
    compiler_flags: list[str] = field(default_factory=list)
    linker_flags: list[str] = field(default_factory=list)
    """All flags, and the inputs that only the linker reads, in their order."""
    linker_inputs: list[Path] = field(default_factory=list)
    rules: list[Path] = field(default_factory=list)
    engine: str = "clingo"
    output: Path | None = None
    stages: set[str] = field(default_factory=set)
    """Those of `-c`, `-S`, `-E` and `-emit-llvm` that were given."""

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> CommandLine:
        line, pending = cls(), list(arguments)
        while pending:
            words = [pending.pop(0)]
            if words[0].startswith(("--rules=", "--engine=")):
                words = words[0].split("=", 1)
            elif words[0] in _WITH_VALUE:
                if not pending:
                    raise InputError(f"{words[0]} needs a value after it")
                words.append(pending.pop(0))
            line._take(words)
        return line

    def _take(self, words: list[str]) -> None:
        match words:
            case ["--rules", path]:
                self.rules.append(Path(path))
            case ["--engine", engine]:
                self.engine = engine
            case ["-o", path]:
                self.output = Path(path)
            case [flag] if flag.startswith("-o") and len(flag) > 2:
                self.output = Path(flag[2:])
            case ["-c" | "-S" | "-E" | "-emit-llvm" as stage]:
                self.stages.add(stage)
            case ["-x", _]:
                self.compiler_flags += words
            case [flag, *_] if flag.startswith("-"):
                self.linker_flags += words
                self.compiler_flags += [] if flag.startswith(_LINKER_FLAGS) else words
            case [path] if (
                _LINKER_INPUTS & set(Path(path).suffixes[-1:]) or ".so." in Path(path).name
            ):
                self.linker_flags.append(path)
                self.linker_inputs.append(Path(path))
            case [path]:
                self.sources.append(Path(path))

    @property
    def level(self) -> int:
        return optimisation_level(self.compiler_flags, default=0)

    @property
    def cpu(self) -> str:
        """For IR that names no processor itself. Functions from C always do."""
        return "native" if {"-march=native", "-mcpu=native"} & set(self.compiler_flags) else ""

    @property
    def wants_debug_info(self) -> bool:
        chosen = [flag for flag in self.compiler_flags if flag.startswith("-g")]
        return bool(chosen) and chosen[-1] != "-g0"
