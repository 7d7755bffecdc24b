"""Compiles the C files that gradalog brings along, and keeps their IR in the cache."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from gradalog.base.cache import cached
from gradalog.base.scratch import scratch_folder
from gradalog.extract.frontends.compilers import run_compiler
from gradalog.extract.frontends.toolchain import Toolchain, toolchain, ziglang
from gradalog.ir.llvm import VERSION, Native
from gradalog.ir.module import Module

_FLAGS = ["-O2", "-g0", "-fPIC", "-w", "-fno-math-errno", "-fno-strict-aliasing"]
_FLAGS += ["-fno-discard-value-names", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]
_RUNTIME_FLAGS = ["-fexceptions", "-fno-stack-protector", "-Xclang", "-no-enable-noundef-analysis"]
"""An exception may pass through the runtime, and an argument that goes unused may be undefined."""


def _compiled(
    source: Path, compiler: Toolchain, flags: list[str], finish: Callable[[Native], Module]
) -> str:
    def compile_source() -> str:
        with scratch_folder() as folder:
            output = folder / "out.ll"
            run_compiler(compiler.arguments([*flags, str(source), "-o", str(output)]), source)
            return str(finish(Native(output.read_text())))

    inputs = source, *sorted(source.parent.glob("*.h")), Path(__file__)
    key = repr((compiler.command, VERSION, flags, [path.read_bytes() for path in inputs]))
    return cached("substitutes", key.encode(), compile_source)


def _drop_attributes(module: Module, names: str) -> None:
    for group, text in module.attribute_groups.items():
        module.attribute_groups[group] = re.sub(rf'"({names})"="[^"]*"', "", text)


def _portable(native: Native, linkage: str = "linkonce_odr") -> Module:
    module = Module(str(native))
    module.metadata.named.clear()
    _drop_attributes(module, "target-cpu|target-features|tune-cpu")
    for name in [*module.variables, *module.functions]:
        if module.is_defined(name) and not module.is_static(name):
            module.set_linkage(name, linkage)
    return module


def _as_runtime(native: Native) -> Module:
    # Every build reads and links the result, so it is made short here, once.
    module = _portable(native.run(["sroa", "simplify_cfg"]), "linkonce_odr hidden")
    # Without this attribute, a function lifts the limit on vectors where it is inlined.
    _drop_attributes(module, "min-legal-vector-width")
    return module


def portable_ir(source: Path) -> str:
    """As a module that adds to another only what that one calls, and fits any processor."""
    return _compiled(source, toolchain(), _FLAGS, _portable)


def runtime_ir(source: Path) -> str:
    """The same, and the objects of one program or library share a single hidden copy of it.

    A snapshot must emit where the user's compiler is absent; ziglang comes with gradalog."""
    compiler = toolchain() if shutil.which(toolchain().command[0]) else ziglang()
    return _compiled(source, compiler, _FLAGS + _RUNTIME_FLAGS, _as_runtime)
