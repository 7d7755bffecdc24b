"""Hides the bodies of functions that compute a mathematical function in each lane of a vector."""

from gradalog.extract.rule_set import REGISTER_FORM, Rules
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.types import PTR
from gradalog.ir.values import Global, symbol

_PURE = "memory(none) nounwind willreturn"


def _wrap(module: Module, header: Function, attributes: str) -> str:
    """A function that takes the vectors themselves, so that formulas can name their lanes."""
    name, type_ = module.fresh_name(REGISTER_FORM + header.name), header.result
    builder, given = Builder.define(
        module, name, type_, [type_] * len(header.parameters), attributes
    )
    places = [builder.variable(type_, "packet", module.layout.size(type_)) for _ in given]
    for value, place in zip(given, places, strict=True):
        builder.store(value, place)
    builder.ret(builder.add(call_of(header, places)))
    return name


def _adapter(module: Module, header: Function) -> str:
    """A function of the same type that goes through the wrapper."""
    attributes = " ".join(code_attributes(module, header))
    wrapper, type_ = _wrap(module, header, f"nounwind {attributes}"), header.result
    name, taken = module.fresh_name("gradalog.adapter"), header.signature.parameters
    builder, places = Builder.define(module, name, type_, taken, f"alwaysinline {attributes}")
    values = tuple(builder.load(type_, place) for place in places)
    call = Instruction("call", type_, values, callee=Global(PTR, wrapper), suffix=_PURE)
    builder.ret(builder.add(call))
    return name


def wrap_packet_functions(module: Module, rules: Rules) -> list[str]:
    """Gives all the wrappers, with those that an inner request has left."""

    def described() -> list[str]:
        stems = rules.tables["packet_function"]
        plain = (name for name in module.functions if symbol(name) not in rules.shielded)
        return [name for name in plain if rules.stem(symbol(name)) in stems]

    known = described()
    originals = [name for name in known if not name.startswith(REGISTER_FORM)]
    callers = [name for name in module.bodies() if name not in known] if originals else []
    adapters = {name: _adapter(module, module.header(name)) for name in originals}
    lines.redirect_calls(module, adapters, callers)
    return [name for name in described() if name.startswith(REGISTER_FORM)] if known else []
