"""LLVM's constrained intrinsics, which stand for arithmetic in a `strictfp` function, where the
rounding mode and the floating-point flags matter. The rules and the emitter see plain instructions,
and the optimiser never does."""

from dataclasses import replace
from functools import partial

from gradalog.ir import lines
from gradalog.ir.code import CASTS, Function, Instruction, Parameter
from gradalog.ir.module import Module
from gradalog.ir.parser import parse_type
from gradalog.ir.targets import code_attributes
from gradalog.ir.types import PTR, mangled, unmangled
from gradalog.ir.values import Global, Literal, Value

STRICT = "strictfp"
_PREFIX = "llvm.experimental.constrained."
_ROUNDING = ("fadd", "fsub", "fmul", "fdiv", "frem", "fptrunc", "sitofp", "uitofp")
_EXACT = ("fpext", "fptosi", "fptoui", "fcmp")
_ROUNDING_INTRINSICS = (
    "fma", "fmuladd", "sqrt", "pow", "ldexp", "sin", "cos", "tan", "asin", "acos", "atan", "atan2",
    "sinh", "cosh", "tanh", "exp", "exp2", "log", "log2", "log10", "rint", "nearbyint", "lrint",
    "llrint",
)  # fmt: skip


def _call(module: Module, name: str, like: Instruction, operands: list[Value]) -> Instruction:
    parameters = [Parameter(operand.type) for operand in operands]
    module.functions.setdefault(name, Function(name, like.type, parameters))
    call = Instruction("call", like.type, tuple(operands), like.name, metadata=like.metadata)
    return replace(call, callee=Global(PTR, name))


def _plain(module: Module, call: Instruction) -> list[Instruction]:
    operation, _, types = (call.callee_name or "").removeprefix(_PREFIX).partition(".")
    operands = [each for each in call.operands if not each.text.startswith('!"')]
    plain = Instruction(operation, call.type, tuple(operands), call.name, metadata=call.metadata)
    if operation in ("fcmp", "fcmps"):
        return [replace(plain, opcode="fcmp", flags=(call.operands[2].text[2:-1],))]
    if operation in (*_ROUNDING, *_EXACT):
        return [plain]
    types += ".i32" * (operation == "powi")
    return [_call(module, f"llvm.{operation}.{types}", call, operands)]


def _constrained(traps: bool, module: Module, plain: Instruction) -> list[Instruction]:
    """A comparison is quiet, so that it raises no flag that the source's would not."""
    callee, operation = (plain.callee_name or "").removeprefix("llvm."), plain.opcode
    words = ["round.dynamic"] * (operation not in _EXACT)
    if callee and unmangled(callee) in _ROUNDING_INTRINSICS:
        name = callee
    elif operation == "fcmp" and plain.flags[-1] not in ("true", "false"):
        name, words = f"fcmp.{mangled(plain.operands[0].type)}", [plain.flags[-1]]
    elif operation != "fcmp" and not callee:
        types = [plain.type, *[plain.operands[0].type] * (operation in CASTS)]
        name = ".".join([operation, *map(mangled, types)])
    else:
        return [plain]
    words.append("fpexcept.strict" if traps else "fpexcept.ignore")
    marks = [Literal(parse_type("metadata"), f'!"{word}"') for word in words]
    return [replace(_call(module, _PREFIX + name, plain, [*plain.operands, *marks]), suffix=STRICT)]


def unconstrain(module: Module) -> None:
    declared = [name for name in module.functions if name.startswith(_PREFIX)]
    lines.rewrite(module, module.bodies() if declared else [], lines.calls_of(_PREFIX), _plain)
    for name in declared:
        del module.functions[name]


def has_strict_code(module: Module) -> bool:
    return any(STRICT in held for held in module.attribute_groups.values())


def constrain(module: Module) -> None:
    """The arithmetic of its `strictfp` functions."""
    for name in module.bodies() if has_strict_code(module) else ():
        if STRICT in (attributes := code_attributes(module, module.header(name))):
            change = partial(_constrained, '"no-trapping-math"="true"' not in attributes)
            lines.rewrite(module, [name], lines.with_opcode(*_ROUNDING, *_EXACT), change)
            lines.rewrite(module, [name], lines.calls_of("llvm."), change)
