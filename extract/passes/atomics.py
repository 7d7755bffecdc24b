"""Shows the rules what an atomic update moves, as a load and a store.

Each update that may carry a float or a pointer becomes a loop: a load, the arithmetic, and a
compare-exchange of which only the success counts. A store of the new value follows. It stands for
the write in all analyses and is dropped from the derivative, so the update stays atomic.
"""

from dataclasses import replace

from gradalog.ir import lines
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.teams import ADDS
from gradalog.ir.types import PTR, Float, Type, mangled
from gradalog.ir.values import Global

_MARK = ' syncscope("gradalog")'

_NEW_VALUES = {
    "xchg": "select i1 true, {T} %given, {T} %given",
    "cmpxchg": "select i1 true, {T} %given, {T} %given",
    "fadd": "fadd {T} %old, %given",
    "fsub": "fsub {T} %old, %given",
    "fmax": "call {T} @llvm.maxnum.{M}({T} %old, {T} %given)",
    "fmin": "call {T} @llvm.minnum.{M}({T} %old, {T} %given)",
}


def _body(name: str, operation: str, type_: Type, size: int) -> str:
    bits = f"i{8 * size}" if isinstance(type_, Float) else type_
    result, expected, test = f"{type_}", "", "br label %try"
    leave = f"ret {type_} %old"
    if operation == "cmpxchg":
        result, expected = f"{{ {type_}, i1 }}", f"{type_} %expected, "
        test = f"%same = icmp eq {type_} %old, %expected\n  br i1 %same, label %try, label %done"
        leave = f"""%first = insertvalue {result} poison, {type_} %old, 0
  %both = insertvalue {result} %first, i1 %same, 1
  ret {result} %both"""
    return f"""define internal {result} @{name}(ptr %at, {expected}{type_} %given) alwaysinline {{
start:
  br label %read
read:
  %old = load atomic {type_}, ptr %at seq_cst, align {size}
  {test}
try:
  %new = {_NEW_VALUES[operation].format(T=type_, M=mangled(type_))}
  %from = bitcast {type_} %old to {bits}
  %to = bitcast {type_} %new to {bits}
  %tried = cmpxchg volatile ptr %at, {bits} %from, {bits} %to{_MARK} seq_cst seq_cst, align {size}
  %written = extractvalue {{ {bits}, i1 }} %tried, 1
  br i1 %written, label %show, label %read
show:
  store atomic volatile {type_} %new, ptr %at{_MARK} monotonic, align {size}
  br label %done
done:
  {leave}
}}"""


def _lowered(module: Module, update: Instruction) -> list[Instruction]:
    address, *_, given = update.operands
    operation = "cmpxchg" if update.opcode == "cmpxchg" else update.flags[-1]
    size = module.layout.stored_size(given.type)
    fits = operation in _NEW_VALUES and size in (4, 8, 16) and address.type == PTR
    if not fits or _MARK in update.suffix or ADDS in update.suffix:
        return [update]
    name = f"gradalog.atomic.{operation}.{mangled(given.type)}"
    module.functions[name] = _body(name, operation, given.type, size)
    place = tuple(pair for pair in update.metadata if pair[0] != "tbaa")
    call = Instruction("call", update.type, update.operands, update.name)
    return [replace(call, callee=Global(PTR, name), metadata=place)]


def lower_atomics(module: Module) -> None:
    lines.rewrite(module, module.functions, lines.with_opcode("atomicrmw", "cmpxchg"), _lowered)


def _unmarked(_: Module, access: Instruction) -> list[Instruction]:
    is_stand_in = access.opcode == "store" and "atomic" in access.flags
    return [] if is_stand_in else [replace(access, suffix=access.suffix.replace(_MARK, ""))]


def drop_stand_ins(module: Module) -> None:
    """Leaves plain compare-exchanges, which a further derivative lowers again."""
    marked = [name for name in module.functions if _MARK in module.text(name)]
    lines.rewrite(module, marked, lines.with_suffix(_MARK), _unmarked)
