"""How rustc is asked for the IR of a single file, and for the library that such IR calls."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from gradalog.base.cache import cache_directory, store
from gradalog.base.scratch import write_file
from gradalog.extract.frontends.toolchain import check_success, run_tool, rustc

RUST_FLAGS = ("--edition=", "--cfg=")


def rustc_command(path: Path, flags: Sequence[str], folder: Path) -> list[str]:
    """The source and the output are still to be added."""
    is_program = re.search(rb"(?m)^(?:pub )?fn main\(", path.read_bytes())
    options = ["panic=abort", "codegen-units=1", "opt-level=2", "no-prepopulate-passes"]
    options += ["debuginfo=2", f"metadata={path}"]
    options += [f"target-cpu={f[7:]}" for f in flags if f.startswith("-march=")][-1:]
    if "-fno-inline-functions" in flags:  # The one stable switch that turns its own inliner off
        options.append(f"incremental={folder / 'incremental'}")
    own = [flag for flag in flags if flag.startswith(RUST_FLAGS)]
    if not any(flag.startswith("--edition=") for flag in own):
        own.append("--edition=2021")
    return [
        *rustc(),
        f"--crate-type={'bin' if is_program else 'staticlib'}",
        f"--crate-name={re.sub(r'[^A-Za-z0-9]', '_', path.stem)}",
        *(f"-C{option}" for option in options),
        *own,
        "--emit=llvm-ir",
    ]


def rust_library(scratch: Path) -> Path:
    """Rust's standard library and allocator: a static library made from an empty crate."""
    version = run_tool([*rustc(), "-vV"]).stdout.encode()
    kept = cache_directory() / "rust" / f"libstd-{hashlib.sha256(version).hexdigest()[:16]}.a"
    if kept.exists():
        return kept
    source, built = write_file(scratch / "gradalog_runtime.rs", ""), scratch / kept.name
    options = ["--crate-type=staticlib", "-Cpanic=abort", "-Copt-level=2"]
    process = run_tool([*rustc(), *options, str(source), "-o", str(built)])
    check_success(process, "rustc cannot build its standard library into an archive")
    return kept if store(kept, built.read_bytes()) else built
