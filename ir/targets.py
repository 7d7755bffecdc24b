"""What a function is compiled for, and calls between functions that differ in that."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module
from gradalog.ir.teams import TEAM
from gradalog.ir.types import I1, PTR, VOID, Array, Struct, Type, Vector
from gradalog.ir.values import Global, Value

_KEPT = (
    '"', "alignstack", "denormal_fpenv", "fn_ret_thunk_extern", "nocf_check", "noimplicitfloat",
    "noredzone", "null_pointer_is_valid", "safestack", "sanitize_", "shadowcallstack",
    "speculative_load_hardening", "ssp", "strictfp", "uwtable", "vscale_range",
)  # fmt: skip
# The source's limit on vector registers knows nothing of our vectors. Inlining changes it too, and
# with it the registers in which a function takes them.
_DROPPED = ('"alloc-', '"min-legal-vector-width"', TEAM)
_CONVENTION = re.compile(r"\w*cc|cc \d+")
_BASE_VECTOR_BYTES = 16
VARIANTS = '"vector-function-abi-variant"'


def _attributes(module: Module, suffix: str) -> list[str]:
    """From its groups, or else as it spells them out."""
    return module.attributes(suffix) or re.findall(r'(?:[^\s"]|"[^"]*")+', suffix)


def code_attributes(module: Module, function: Function) -> list[str]:
    """Those that say how code is made for the function: its processor, its floating-point modes and
    its stack. Code that is made from it keeps them, but no promise about memory and effects."""
    own = _attributes(module, function.suffix)
    return [a for a in own if a.startswith(_KEPT) and not a.startswith(_DROPPED)]


def target_of(module: Module, suffix: str) -> str:
    """The attributes that name a function's processor and its features."""
    return " ".join(a for a in _attributes(module, suffix) if a.startswith('"target-'))


def features_of(module: Module, suffix: str) -> list[str]:
    """The architecture, and then the features that a function may use."""
    return [module.triple.partition("-")[0], *re.findall(r"\+([\w.-]+)", target_of(module, suffix))]


def offers_variants(module: Module, call: Instruction) -> bool:
    """Whether the call's group of attributes names vector forms of its callee."""
    return VARIANTS in module.attribute_groups.get(call.suffix.strip(), "")


def add_feature(function: Function, feature: str, beside: str) -> None:
    """To a function that spells its attributes out, if it has the feature `beside`."""
    listed = rf'("target-features"="[^"]*\+{beside}[^"]*)"'
    function.suffix = re.sub(listed, rf'\1,+{feature}"', function.suffix)


def convention(function: Function) -> tuple[str, ...]:
    """The word for its calling convention, unless that is C's."""
    return tuple(filter(_CONVENTION.fullmatch, function.prefix))


def call_of(function: Function, arguments: Sequence[Value]) -> Instruction:
    """A call that passes the arguments as the function takes them."""
    return Instruction(
        "call",
        function.result,
        tuple(arguments),
        flags=convention(function),
        element=function.signature if function.variadic else None,
        callee=Global(PTR, function.name),
        attributes=tuple(parameter.attributes for parameter in function.parameters),
    )


def _travels_by_target(module: Module, type_: Type) -> bool:
    match type_ := module.layout.resolve(type_):
        case Vector():
            return type_.element == I1 or module.layout.size(type_) > _BASE_VECTOR_BYTES
        case Array():
            return _travels_by_target(module, type_.element)
        case Struct():
            return any(_travels_by_target(module, field) for field in type_.fields)
    return False


def call_across(builder: Builder, call: Instruction, attributes: Sequence[str]) -> Value:
    """Calls a function that has these attributes. The registers of a wide vector depend on them, so
    such a call goes through memory to a function that has them too."""
    module, types = builder.module, [call.type, *(value.type for value in call.operands)]
    if not any(_travels_by_target(module, type_) for type_ in types) or (
        code_attributes(module, builder.function) == list(attributes)
    ):
        return builder.add(call)
    name = module.fresh_name("gradalog.bridge")
    places = [builder.variable(type_, "passed") for type_ in types if type_ != VOID]
    first = len(places) - len(call.operands)
    bridge, given = Builder.define(module, name, VOID, [PTR] * len(places), " ".join(attributes))
    operands = []
    for value, place, parameter in zip(call.operands, places[first:], given[first:], strict=True):
        builder.store(value, place)
        operands.append(bridge.load(value.type, parameter))
    result = bridge.add(replace(call, operands=tuple(operands), name="", labels=(), metadata=()))
    if first:
        bridge.store(result, given[0])
    bridge.ret()
    outer = Instruction("call", VOID, tuple(places), callee=Global(PTR, name))
    nothing = builder.add(replace(outer, labels=call.labels, metadata=call.metadata))
    if not first:
        return nothing
    return builder.add(Instruction("load", call.type, (places[0],), call.name, suffix=", align 1"))
