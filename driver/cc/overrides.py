"""Stops a derivative whose weak definitions were overridden where gradalog could not see it."""

from collections.abc import Collection

from gradalog.driver.native.bindings import is_overridable
from gradalog.driver.program import Program
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.types import PTR
from gradalog.ir.values import Global, escape, spell, symbol

_CHECK = """\
define internal void @{check}() {{
entry:
  %bound = load volatile ptr, ptr @{check}.pair
  %own = load volatile ptr, ptr getelementptr (ptr, ptr @{check}.pair, i64 1)
  %overridden = icmp ne ptr %bound, %own
  call void @gradalog.stop_if(i1 %overridden, ptr @{check}.text)
  ret void
}}"""


def _relied_on(module: Module, root: str, ruled: Collection[str]) -> list[str]:
    """A variable that may change is read where it lies, whichever definition that is."""
    return [
        name
        for name in module.reachable([root], lambda name: symbol(name) not in ruled)
        if is_overridable(module, name)
        and symbol(name) not in ruled
        and not (name in module.variables and module.variable(name).keyword == "global")
    ]


def _add_check(module: Module, name: str) -> str:
    check = module.fresh_name("gradalog.weak")
    own = f"{check}.own"
    if name in module.variables and module.variable(name).keyword == "alias":
        own = references(module.text(name))[-1]
    else:
        module.variables[own] = f"@{own} = private alias i8, ptr @{name}"
    text = (
        f"gradalog: a derivative was made from the weak definition of `{symbol(name)}`, which "
        "another has overridden; link both with `gradalog cc`, or give it a rule\n\0"
    ).encode()
    module.variables |= {
        f"{check}.pair": f"@{check}.pair = private global [2 x ptr] [ptr @{name}, ptr @{own}]",
        f"{check}.text": f'@{check}.text = private constant [{len(text)} x i8] c"{escape(text)}"',
    }
    module.functions.setdefault("gradalog.stop_if", "declare void @gradalog.stop_if(i1, ptr)")
    module.functions[check] = _CHECK.format(check=check)
    return check


def check_weak_definitions(program: Program) -> None:
    """Once its requests are resolved. A function with a rule is called by its name."""
    module, before = program.module, program.source
    checks: dict[str, str] = {}
    for request, own in program.entries.items():
        if (root := spell(request.function)) not in before:
            continue
        weak = _relied_on(before, root, program.rules.in_mode(request.mode).shielded)
        checks |= {name: _add_check(module, name) for name in weak if name not in checks}
        calls = [Instruction("call", callee=Global(PTR, checks[name])) for name in weak]
        for name in (entry.name for entry in own if weak and module.has_body(entry.name)):
            first = module.function(name).blocks[0].instructions
            start = next(at for at, each in enumerate(first) if each.opcode != "alloca")
            first[start:start] = calls
