"""Makes each call of a team function start its threads. To be done once no request is left."""

from dataclasses import replace

from gradalog.emit.statics import lend_statics
from gradalog.ir.builder import Builder
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of, code_attributes
from gradalog.ir.teams import launcher_of, team_functions, unmark
from gradalog.ir.types import I32, PTR, VOID, Struct
from gradalog.ir.values import Global, affixed


def _launch(module: Module, name: str, launcher: str, lent: list[tuple[str, str]]) -> None:
    """`lent` has the variables of the starting thread that the members are to use. For each there
    is a function that finds it, and one that says where it is."""
    team = module.function(name)
    attributes = " ".join(code_attributes(module, team))
    module.add(body := replace(team, name=module.fresh_name(affixed(name, ".body"))))
    module.set_linkage(body.name, "internal")
    unmark(module, body.name)
    body = module.header(body.name)
    record = Struct((*team.signature.parameters, *[PTR] * len(lent)))

    start = module.fresh_name(affixed(name, ".start"))
    builder, (place,) = Builder.define(module, start, VOID, [PTR], attributes)
    given, count = builder.unpack(builder.load(record, place)), len(team.parameters)
    before = [
        builder.call(swap, PTR, at) for (_, swap), at in zip(lent, given[count:], strict=True)
    ]
    builder.add(call_of(body, given[:count]))
    for (_, swap), address in zip(lent, before, strict=True):
        builder.call(swap, PTR, address)
    builder.ret()

    parameters = [replace(each, attributes=()) for each in team.parameters]
    module.add(replace(team, parameters=parameters, suffix=attributes, blocks=[]))
    builder = Builder(module, module.function(name))
    addresses = [builder.call(find, PTR) for find, _ in lent]
    place = builder.variable(record, "arguments")
    builder.store(builder.pack([*(each.value for each in parameters), *addresses]), place)
    builder.declare(launcher, VOID, [I32, PTR, PTR])
    builder.call("gradalog.team.launch", VOID, Global(PTR, launcher), Global(PTR, start), place)
    builder.ret()


def launch_teams(module: Module) -> None:
    launchers = {name: launcher_of(module, name) or "" for name in team_functions(module)}
    reached = {name: module.reachable([name]) for name in launchers}
    accessors = lend_statics(module, {each for names in reached.values() for each in names})
    for name, launcher in launchers.items():
        _launch(
            module,
            name,
            launcher,
            [pair for each, pair in accessors.items() if each in reached[name]],
        )
