"""Makes the loader's choice among the versions of a function a call through a pointer."""

from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.module import Module, addresses_taken, references
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR


def with_dispatchers(program: Module) -> Module:
    """Each ifunc, as `target_clones` makes, becomes a function that asks its resolver."""
    ifuncs = [name for name in program.variables if program.variable(name).keyword == "ifunc"]
    module = program.copy() if ifuncs else program
    for name in ifuncs:
        resolver = references(module.variable(name).rest)[-1]
        versions = filter(module.functions.get, addresses_taken(module.text(resolver)))
        header = next(map(module.header, versions), None)
        if header is None or header.variadic:
            continue
        del module.variables[name]
        builder, given = Builder.define(module, name, header.result, header.signature.parameters)
        call = call_of(header, given)
        builder.function.prefix += call.flags
        builder.function.parameters[:] = [
            replace(own, attributes=words)
            for own, words in zip(builder.function.parameters, call.attributes, strict=True)
        ]
        builder.ret(builder.add(replace(call, callee=builder.call(resolver, PTR))))
    return module
