"""How a kernel is asked for, and how a finished one is linked with its guard and loaded."""

import ctypes
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gradalog.base.cache import cache_directory, cached_file
from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.driver.builds import kept
from gradalog.driver.native.linker import link_library, runtimes_for
from gradalog.engine import load_program
from gradalog.engine.language.sources import self_contained
from gradalog.extract.frontends.compilers import compile_to_object
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.rule_set import RULES_FOLDER
from gradalog.kernels.trees import Leaf, Tree

if TYPE_CHECKING:
    from gradalog.kernels.linking import Host

ENTRY = "gradalog_enter"
"""`int (const int64_t *words)`, which gives 0 or a `Fault`. The words are the length of each axis
of each input, the unknown lengths, the inputs and the outputs, each at the start of its 8 bytes.
An array's word is the address of its address."""
UNKNOWN = "?"
"""The prefix of a length that only running the function tells. Its number follows."""
IMPORT = "gradalog.import."
"""The prefix of a variable that the loader sets. The position among the `imports` follows."""
CAPSULE = "capsule."
"""The prefix of a function that a module of Python exports to Cython. Its full name follows."""
LAYER = "threading_layer."
"""The prefix of a function of Numba's threading layer."""
MEMBER_INDEX, MEMBER_COUNT = "gradalog.workers.index", "gradalog.workers.count"
"""Of the team that is running."""
REORDERING = {"float64": 2.0**-30, "float32": 2.0**-13}
"""Times one more than a result's size, this is how far two runs of it on several threads may lie
apart, since they add in another order."""
_GUARD = Path(__file__).with_name("guard.c")


@cache
def table(relation: str) -> list[Any]:
    """The rows of a relation of rules/library/python.dl."""
    return list(load_program([RULES_FOLDER / "library" / "python.dl"]).facts[relation])


class Fault(IntEnum):
    """guard.c has the same numbers."""

    STOP = 1
    MEMORY = 2
    VALUE = 3
    SHAPES = 4
    """A result has other lengths than its caller made room for. The notes are the right ones."""
    PYTHON = 5
    """The notes are Numba's status and its record of the exception."""
    TYPE = 6
    DIVISION = 7


@dataclass(frozen=True)
class Settings:
    warn: Callable[[str], None]
    nested: bool = False
    """A further transformation is built on this one."""
    tape_budget: int | None = None
    host: "Host | None" = None
    """Where to write the kernel, if it is to be linked with other code."""


class RuleText(NamedTuple):
    """A rule file as it was when it was read, with what it includes."""

    path: str
    text: str

    def file(self) -> Path:
        """The file itself while it is unchanged, so that messages name that."""
        with suppress(OSError, UnicodeError):
            if self_contained(Path(self.path), set()) == self.text:
                return Path(self.path)
        return cached_file("texts", Path(self.path).name, self.text.encode())


State = tuple[bytes, tuple[str, ...]]
"""A library's `state_code`, and the flags that it is linked with."""


@dataclass(frozen=True)
class Linkage:
    """How a kernel's code is tied to what lies outside it."""

    shared: Mapping[str, str] = field(default_factory=dict)
    """The definitions that all kernels of a library share, each with its symbol in the library's
    `state_code`, which no other library has."""
    imports: Mapping[str, str] = field(default_factory=dict)
    """What the loader supplies the address of, each with the name that the loader knows."""
    owns_heap: bool = False
    """Nothing that it allocates outlives the call, so a failure frees all of it."""
    states: tuple[State, ...] = ()
    """To be loaded first."""
    flags: tuple[str, ...] = ()
    """For the linker."""


@dataclass(frozen=True)
class Build:
    """All that the cache holds of a kernel."""

    code: bytes
    """An object file."""
    inputs: list[Leaf]
    result: Tree
    unknown: list[str]
    """The lengths of outputs that no input has."""
    imports: list[str]
    warnings: list[str]
    states: tuple[State, ...] = ()
    flags: tuple[str, ...] = ()
    has_teams: bool = False

    @property
    def lengths(self) -> list[str]:
        """As `ENTRY` takes them."""
        return [*(axis for leaf in self.inputs for axis in leaf.shape), *self.unknown]


def _linked(code: bytes, flags: Sequence[str], guarded: bool) -> bytes:
    elf = Elf(code)
    with scratch_folder() as folder:
        if guarded:
            language = "c++" if "c++" in runtimes_for(elf.symbols.needed) else "c"
            options = ["-O2", "-fPIC", "-U_FORTIFY_SOURCE", "-x", language]
            guard = partial(compile_to_object, _GUARD, language, options, folder)
            flags = [str(write_file(folder / "guard.o", kept(("guard", language), guard))), *flags]
        link_library(elf.with_init_arrays(), output := folder / "kernel.so", flags)
        return output.read_bytes()


def _written(stack: ExitStack, name: str, library: bytes) -> Path:
    """In the cache if it has room, since the folder for temporary files may forbid running code."""
    with suppress(OSError):
        cache_directory().mkdir(parents=True, exist_ok=True)
        return write_file(stack.enter_context(scratch_folder(cache_directory())) / name, library)
    return write_file(stack.enter_context(scratch_folder()) / name, library)


@cache
def load_code(code: bytes, flags: tuple[str, ...], is_state: bool = False) -> ctypes.CDLL:
    """The same code is loaded once. Later libraries see the symbols of one that `is_state`."""
    digest = hashlib.sha256(code + repr(flags).encode()).hexdigest()
    link = partial(_linked, code, flags, not is_state)
    # What the flags name may have changed.
    library = link() if set(flags) - {"-lm"} else kept(("library", digest), link)
    with ExitStack() as stack:
        path = _written(stack, f"{digest[:16]}.so", library)
        try:
            return ctypes.CDLL(str(path), os.RTLD_GLOBAL if is_state else os.RTLD_LOCAL)
        except OSError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{cause}; add the file or the -l flag that defines it") from None


def load_build(build: Build, flags: tuple[str, ...] = ()) -> ctypes.CDLL:
    for code, own in build.states:
        load_code(code, own, is_state=True)
    return load_code(build.code, build.flags or flags)
