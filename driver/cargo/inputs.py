"""The objects and rlibs on the linker's command line, and the crates that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gradalog.driver.cargo.invocation import SUFFIX, Invocation
from gradalog.extract.frontends.archives import read_archive
from gradalog.extract.frontends.elf import Elf

_REQUEST = "__enzyme_"
_CODEGEN_UNIT = ".rcgu.o"


@dataclass(eq=False)
class Input:
    path: Path
    crate: Invocation | None
    """The crate whose code it holds, if that went through the wrapper."""

    def objects(self) -> list[Elf]:
        data = self.path.read_bytes()
        is_archive = self.path.suffix == ".rlib"
        return [Elf(d) for _, d in read_archive(self.path, data)] if is_archive else [Elf(data)]

    def makes_request(self) -> bool:
        if self.crate is None or _REQUEST.encode() not in self.path.read_bytes():
            return False
        return any(_REQUEST in name for each in self.objects() for name in each.symbols.needed)


def _input(path: Path, own: Invocation) -> Input:
    if path.suffix == ".o":
        is_own = path.name.startswith(f"{own.stem}.") and path.name.endswith(_CODEGEN_UNIT)
        return Input(path, own if is_own else None)
    note = path.with_name(path.stem.removeprefix("lib") + SUFFIX)
    return Input(path, Invocation.load(note) if note.exists() else None)


def linker_inputs(arguments: Sequence[str], own: Invocation) -> list[Input]:
    paths = (Path(word) for word in arguments if word.endswith((".o", ".rlib")) and word[0] != "-")
    return [_input(path, own) for path in paths if path.is_file()]
