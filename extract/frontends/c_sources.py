"""Compiles the C files that gradalog brings along, and keeps their IR in the cache."""

import re
import shutil
from pathlib import Path

from gradalog.base.cache import cached
from gradalog.base.scratch import scratch_folder
from gradalog.extract.frontends.compilers import run_compiler
from gradalog.extract.frontends.toolchain import toolchain, ziglang
from gradalog.ir.llvm import VERSION, Native
from gradalog.ir.module import Module

_FLAGS = ["-O2", "-g0", "-fPIC", "-w", "-fno-math-errno", "-fno-strict-aliasing"]
_FLAGS += ["-fno-discard-value-names", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]
_RUNTIME_FLAGS = ["-fexceptions", "-fno-stack-protector", "-Xclang", "-no-enable-noundef-analysis"]
"""An exception may pass through the runtime, and an argument that goes unused may be undefined."""


def _portable(source: Path, command: list[str], is_runtime: bool) -> str:
    with scratch_folder() as folder:
        native = Native(run_compiler(command, source, folder / "out.ll").decode())
    linkage, dropped = "linkonce_odr", ['"target-cpu"', '"target-features"', '"tune-cpu"']
    if is_runtime:
        # Every build reads and links the result, so it is made short here, once.
        native = native.run(["sroa", "simplify_cfg"])
        # Without this attribute, a function lifts the limit on vectors where it is inlined.
        linkage, dropped = f"{linkage} hidden", [*dropped, '"min-legal-vector-width"']
    module = Module(str(native))
    module.metadata.named.clear()
    module.change_all_attributes(drop=dropped)
    for name in module:
        if module.is_defined(name) and not module.is_static(name):
            module.set_linkage(name, linkage)
    return str(module)


def portable_ir(source: Path, is_runtime: bool = False, header: Path | None = None) -> str:
    """As a module that adds to another only what that one calls, and fits any processor. The
    objects of one program or library share a single hidden copy of the runtime. `header` is one of
    the program's, which the source includes."""
    # A snapshot must emit where the user's compiler is absent; ziglang comes with gradalog.
    compiler = toolchain() if shutil.which(toolchain().command[0]) else ziglang()
    own = re.findall(r"(?m)^// flag: (\S+)", source.read_text())
    own += [f"-I{header.parent}"] if header else []
    command = compiler.arguments([*_FLAGS, *_RUNTIME_FLAGS * is_runtime, *own])
    inputs = source, *sorted(source.parent.rglob("*.h")), Path(__file__), *filter(None, [header])
    key = repr((command, VERSION, [path.read_bytes() for path in inputs]))
    return cached("substitutes", key.encode(), lambda: _portable(source, command, is_runtime))
