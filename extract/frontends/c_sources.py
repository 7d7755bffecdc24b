"""Compiles the C files that gradalog brings along, and keeps their IR in the cache."""

from __future__ import annotations

import re
from pathlib import Path

from gradalog.base.cache import cached
from gradalog.base.scratch import scratch_folder
from gradalog.extract.frontends.compilers import run_compiler
from gradalog.extract.frontends.toolchain import toolchain
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module

_FLAGS = ["-O2", "-g0", "-fPIC", "-w", "-fno-math-errno", "-fno-strict-aliasing"]
_FLAGS += ["-fno-discard-value-names", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]


def _compiled(source: Path) -> str:
    def compile_source() -> str:
        with scratch_folder() as folder:
            output = folder / "out.ll"
            run_compiler(toolchain().arguments([*_FLAGS, str(source), "-o", str(output)]), source)
            return str(Native(output.read_text()))

    key = repr((toolchain().command, _FLAGS)).encode() + source.read_bytes()
    return cached("substitutes", key, compile_source)


def portable_ir(source: Path) -> str:
    """As a module that adds to another only what that one calls, and fits any processor."""
    module = Module(_compiled(source))
    module.metadata.named.clear()
    for group, text in module.attribute_groups.items():
        kept = re.sub(r'"(target-cpu|target-features|tune-cpu)"="[^"]*"', "", text)
        module.attribute_groups[group] = kept
    for function in filter(module.has_body, list(module.functions)):
        if not module.is_static(function):
            module.set_linkage(function, "linkonce_odr")
    return str(module)
