"""A note of how cargo had a crate compiled, kept beside the crate's output. With it, a link that
needs the crate's IR has rustc write that, so other crates cost nothing."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path
from typing import Self

from gradalog.base.errors import InputError
from gradalog.base.files import staged
from gradalog.base.scratch import write_file

SUFFIX = ".gradalog"
CRATE_VARIABLE = re.compile(r"CARGO_(?:PKG|MANIFEST|CRATE|BIN|PRIMARY)_|OUT_DIR$")
"""What cargo tells rustc about one crate. Other variables may be secrets, and are not kept."""
_WITH_VALUE = (
    "--crate-name", "--crate-type", "--emit", "--out-dir", "--extern", "--error-format", "--json",
    "--cap-lints", "--color", "--diagnostic-width", "--codegen",
)  # fmt: skip
_LINK_TIME_OPTIMISATION = ("-Clto", "-Clinker-plugin-lto")
"""It would hide the crates from the link. Those that a request reaches are optimised together."""


def _joined(words: Sequence[str]) -> Iterator[str]:
    """Each option that we read becomes one word with its value."""
    rest = iter(words)
    for word in rest:
        if word == "-C" or word in _WITH_VALUE:
            word += "=" * (word != "-C") + next(rest, "")
        yield re.sub("^--codegen=", "-C", word)


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    folder: str
    environment: dict[str, str]

    @classmethod
    def of(cls, words: Sequence[str]) -> Self | None:
        """None for a probe or a check, which makes no code."""
        command = [w for w in _joined(words) if w.partition("=")[0] not in _LINK_TIME_OPTIMISATION]
        environment = {k: v for k, v in os.environ.items() if CRATE_VARIABLE.match(k)}
        found = cls(command, os.getcwd(), environment)
        emitted = {kind for kinds in found.values("--emit") for kind in kinds.split(",")}
        is_named = found.value("--crate-name") and found.value("--out-dir")
        return found if is_named and {"link", "dep-info"} <= emitted else None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(**json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{path} is damaged; run `cargo clean`") from None

    def save(self) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.bitcode.unlink(missing_ok=True)
        with staged(self.path) as draft:
            write_file(draft, json.dumps(asdict(self)))
        return self.path

    def values(self, option: str) -> list[str]:
        return [word[len(option) + 1 :] for word in self.command if word.startswith(f"{option}=")]

    def value(self, option: str, default: str = "") -> str:
        return [default, *self.values(option)][-1]

    @property
    def name(self) -> str:
        return self.value("--crate-name")

    @property
    def compiler(self) -> str:
        """As GRADALOG_RUSTC names one. Another wrapper may stand before it."""
        return shlex.join(takewhile(lambda word: not word.startswith("-"), self.command))

    @property
    def externs(self) -> list[str]:
        """The stems of the crates that it uses."""
        paths = (each.partition("=")[2] for each in self.values("--extern"))
        return [Path(path).stem.removeprefix("lib") for path in paths]

    @property
    def stem(self) -> str:
        """The names of rustc's outputs start with it."""
        return self.name + self.value("-Cextra-filename")

    @property
    def path(self) -> Path:
        return Path(self.folder, self.value("--out-dir"), self.stem + SUFFIX)

    @property
    def bitcode(self) -> Path:
        return self.path.with_suffix(f"{SUFFIX}-bc")

    @property
    def dependency_file(self) -> Path:
        return self.path.with_suffix(".d")

    @property
    def links(self) -> bool:
        kinds = set(self.values("--crate-type"))
        return "--test" in self.command or not kinds <= {"lib", "rlib", "staticlib"}

    @property
    def is_local(self) -> bool:
        """cargo silences the crates that come from a registry or a repository."""
        return not self.value("--cap-lints")

    @property
    def level(self) -> int:
        """Of the optimiser, for code with derivatives."""
        written = self.value("-Copt-level", "3" if "-O" in self.command else "0")
        return {"0": 0, "3": 3}.get(written, 2)

    @property
    def has_debug_info(self) -> bool:
        return self.value("-Cdebuginfo", "2" if "-g" in self.command else "0") not in ("0", "none")
