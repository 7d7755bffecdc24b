"""Has rustc compile a crate again, to IR on which no pass has run."""

import os
import re
import subprocess
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import staged
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.driver.cargo.invocation import CRATE_VARIABLE, Invocation
from gradalog.extract.frontends.toolchain import check_success

_DROPPED = ("--emit", "--out-dir", "--error-format", "--json", "--cap-lints", "--color")
_OPTIONS = ("codegen-units=1", "no-prepopulate-passes", "debuginfo=2", "split-debuginfo=off")
"""None of these changes which symbols the crate defines and needs, as its level would."""
_ESCAPED = {"n": "\n", "r": "\r"}


def _dependencies(crate: Invocation) -> tuple[list[Path], dict[str, str]]:
    """The files and the environment variables that rustc read the first time."""
    text = os.fsdecode(crate.dependency_file.read_bytes())
    names = re.findall(r"(?m)^([^#\n].*):$", text)
    variables = {
        name: re.sub(r"\\(.)", lambda found: _ESCAPED.get(found[1], found[1]), value)
        for name, value in re.findall(r"(?m)^# env-dep:([^=\n]+)=(.*)$", text)
    }
    return [Path(crate.folder, name.replace("\\ ", " ")) for name in names], variables


def _compiled(crate: Invocation, folder: Path) -> bytes:
    sources, variables = _dependencies(crate)
    # The jobserver's descriptors do not come along.
    inherited = (k for k in os.environ if not CRATE_VARIABLE.match(k) and "MAKEFLAGS" not in k)
    environment = {name: os.environ[name] for name in inherited} | crate.environment | variables
    words = [word for word in crate.command if word.partition("=")[0] not in _DROPPED]
    words += [*(f"-C{option}" for option in _OPTIONS), "--cap-lints=allow", "--emit=llvm-bc"]
    if kept := crate.value("-Cincremental"):  # It also decides what rustc inlines.
        words.append(f"-Cincremental={Path(kept, 'gradalog')}")
    words.append(f"--out-dir={folder}")
    process = subprocess.run(
        words, cwd=crate.folder, env=environment, capture_output=True, text=True, errors="replace"
    )
    started = crate.path.stat().st_mtime_ns
    if changed := [path for path in sources if started < path.stat().st_mtime_ns < _now(folder)]:
        raise InputError(f"{changed[0]} changed while `{crate.name}` was built; build again")
    check_success(process, f"rustc gives no IR for the crate `{crate.name}`; run `cargo clean`")
    return (folder / f"{crate.stem}.bc").read_bytes()


def _now(folder: Path) -> int:
    """By the clock that stamps files. One that is dated later came from another machine."""
    return write_file(folder / "now", "").stat().st_mtime_ns + 1


def crate_bitcode(crate: Invocation) -> bytes:
    """It is kept until the crate is compiled again."""
    if not crate.bitcode.exists():
        with scratch_folder() as folder, staged(crate.bitcode) as draft:
            write_file(draft, _compiled(crate, folder))
    return crate.bitcode.read_bytes()
