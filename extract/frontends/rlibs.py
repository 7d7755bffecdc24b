"""The IR of Rust's standard library, from the bitcode that its rlibs carry for link-time
optimisation. Each crate is read when it is first needed, and once for each rustc."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gradalog.base.cache import cached
from gradalog.base.errors import InputError
from gradalog.extract.frontends.archives import read_archive
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.toolchain import run_tool, rustc
from gradalog.ir import lines
from gradalog.ir.debug_info import strip_debug_info
from gradalog.ir.llvm import VERSION, Native
from gradalog.ir.module import Module


def _objects(rlib: Path) -> Iterator[Elf]:
    found = (Elf(data) for _, data in read_archive(rlib, rlib.read_bytes()))
    return (each for each in found if each.section(".llvmbc"))


def _key(*rlibs: Path) -> bytes:
    files = [(str(path), path.stat().st_mtime_ns) for path in rlibs]
    return repr((files, VERSION, Path(__file__).read_bytes())).encode()


@cache
def exports() -> dict[str, Path]:
    """The rlib of each symbol. IR from elsewhere needs no rustc, and then gets no bodies."""
    try:
        folder = Path(run_tool([*rustc(), "--print=target-libdir"]).stdout.removesuffix("\n"))
    except InputError:
        return {}
    # An unoptimised crate takes instances of generic functions from whichever of them has one.
    rlibs = sorted(folder.glob("*.rlib"))

    def index() -> dict[str, Path]:
        return {name: r for r in rlibs for each in _objects(r) for name in each.symbols.defined}

    return cached("rust", b"index" + _key(*rlibs), index)


def _bare_ir(rlib: Path) -> str:
    first, *others = (each.section(".llvmbc") or b"" for each in _objects(rlib))
    native = Native(first)
    for bitcode in others:
        native.link(Native(bitcode, native))
    native.name_globals()
    module = Module(str(native.run(["instruction_namer"])))
    module.metadata.named.clear()
    lines.drop_callees(module)
    strip_debug_info(module)
    module.change_all_attributes(drop=['"target-cpu"', '"frame-pointer"'])
    return str(module)


@cache
def crate_ir(rlib: Path) -> Module:
    """Optimised, and without debug info. It must not be changed."""
    return Module(cached("rust", _key(rlib), lambda: _bare_ir(rlib)))
