"""Puts bodies of our own in place of library functions whose work the rules must see."""

from dataclasses import replace

from gradalog.extract.frontends.c_sources import portable_ir
from gradalog.extract.rule_set import RULES_FOLDER, Rules
from gradalog.ir.lines import redirect_calls
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, renamed
from gradalog.ir.values import symbol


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
    redirect_calls(module, bodies)
    for name, body in bodies.items():
        module.add(replace(module.header(name), name=body, suffix=""))
    symbols = {
        stem: name
        for name in program.functions
        if (stem := rules.stem(symbol(name))) != name and not name.startswith("llvm.")
    }
    native = Native(str(module))
    for file in sorted({file for file, _ in wanted.values()}):
        bodies_ir = portable_ir(RULES_FOLDER / "library" / "substitutes" / f"{file}.c")
        native.link(Native(renamed(bodies_ir, symbols), native))
    return native
