"""Puts bodies of our own in place of library functions whose work the rules must see."""

from __future__ import annotations

import re
from dataclasses import replace

from gradalog.engine import cached
from gradalog.extract.compilers import run_compiler
from gradalog.extract.tables import RULES_FOLDER, Rules
from gradalog.extract.toolchain import toolchain
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, renamed
from gradalog.ir.scratch import scratch_folder
from gradalog.ir.values import NAME, symbol

_FLAGS = ["-O2", "-g0", "-fPIC", "-w", "-fno-math-errno", "-fno-strict-aliasing"]
_FLAGS += ["-fno-discard-value-names", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]


def _compiled(name: str) -> str:
    source = RULES_FOLDER / "library" / "substitutes" / f"{name}.c"

    def compile_source() -> str:
        with scratch_folder() as folder:
            output = folder / "out.ll"
            run_compiler(toolchain().arguments([*_FLAGS, str(source), "-o", str(output)]), source)
            return str(Native(output.read_text()))

    key = repr((toolchain().command, _FLAGS)).encode() + source.read_bytes()
    return cached("substitutes", key, compile_source)


def _bodies(name: str, symbols: dict[str, str]) -> str:
    """As a module that adds to another only what that one calls, and fits any processor."""
    module = Module(_compiled(name))
    module.metadata.named.clear()
    for group, text in module.attribute_groups.items():
        kept = re.sub(r'"(target-cpu|target-features|tune-cpu)"="[^"]*"', "", text)
        module.attribute_groups[group] = kept
    for function in filter(module.has_body, list(module.functions)):
        if not module.is_static(function):
            module.set_linkage(function, "linkonce_odr")
    return renamed(str(module), symbols)


def with_substitutes(module: Module, program: Module, rules: Rules) -> Native:
    """`module` is a part of `program`. Its calls are redirected, and the bodies linked in."""
    wanted = {
        name: rules.substitutes[stem]
        for name in module.functions
        if (stem := rules.stem(symbol(name))) in rules.substitutes
        and symbol(name) not in rules.shielded
        and not module.has_body(name)
    }
    if not wanted:
        return Native(str(module))
    bodies = {name: body for name, (_, body) in wanted.items()}
    for name in filter(module.has_body, list(module.functions)):
        header, _, text = module.text(name).partition("\n")
        text = re.sub(rf"@({NAME})\(", lambda m: f"@{bodies.get(m[1], m[1])}(", text)
        module.set_text(name, f"{header}\n{text}")
    for name, body in bodies.items():
        module.add(replace(module.header(name), name=body, suffix=""))
    symbols = {
        stem: name
        for name in program.functions
        if (stem := rules.stem(symbol(name))) != name and not name.startswith("llvm.")
    }
    native = Native(str(module))
    for file in sorted({file for file, _ in wanted.values()}):
        native.link(Native(_bodies(file, symbols), native))
    return native
