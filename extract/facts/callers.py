"""States the code around requests, and adds to them what rules/program/callers.dl finds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from gradalog.base.graphs import breadth_first
from gradalog.extract.facts.rows import Rows
from gradalog.extract.requests.markers import Site, entry_point
from gradalog.extract.rule_set import Answers, Rules
from gradalog.ir.module import Module, references
from gradalog.ir.names import Names, global_name
from gradalog.ir.types import PTR, Pointer
from gradalog.ir.values import NULL, Local, Value, spell, symbol

_ASKED = ("passes_global", "passes_apart", "passes_lanes_apart", "site_receiver", "trace_enters")


def is_unknown(program: Module, rules: Rules, name: str) -> bool:
    """A function that may return, and that neither the program nor the tables describe."""
    if name not in program.functions or program.has_body(name):
        return False
    tables, stem = rules.tables, rules.stem(symbol(name))
    is_known = stem in tables["known_function"] or stem in tables["serves_exceptions"]
    is_known = is_known or name.startswith(("llvm.", "gradalog."))
    return not is_known and "noreturn" not in program.attributes(program.header(name).suffix)


class _Callers:
    def __init__(self, program: Module, rules: Rules) -> None:
        self.program, self.rules, self.rows = program, rules, Rows()
        self.traced: set[str] = set()
        """The functions in which a pointer is followed to see who gets it."""
        self.passed: list[Value] = []

    def _global(self, name: str) -> str:
        variable, address = self.program.variable(name), global_name(name)
        scope = "static" if self.program.is_static(name) else "exported"
        self.rows.add("caller_global", address, scope)
        if variable.keyword == "global":
            self.rows.add("caller_global", address, "mutable")
        if variable.keyword == "alias" or not variable.is_defined:
            self.rows.add("caller_global", address, "elsewhere")
        return address

    def _pointers(self, names: Names, value: Value) -> list[str]:
        if isinstance(value, Local):
            return [names.value(value)] if value.type == PTR else []
        named = (name for _, name, _ in self.program.layout.addresses(value))
        return [self._global(name) for name in named if name in self.program.variables]

    def add_site(self, key: str, site: Site, reached: Collection[str]) -> None:
        rows, names = self.rows, Names(self.program.function(site.caller))
        parameters = self.program.header(spell(site.request.function)).parameters
        for (role, index), operand in site.operands.items():
            if role.startswith(("value", "scalar", "lane")) and operand.value != NULL:
                self.passed.append(operand.value)
                otherwise = ["unknown"] if isinstance(parameters[index].type, Pointer) else []
                for pointer in self._pointers(names, operand.value) or otherwise:
                    rows.add("site_operand", key, f"{key}.{index}", role, pointer)
                if operand.in_memory is not None:
                    rows.add("spilled_argument", f"{key}.{index}")
        for name in filter(self.program.variables.get, reached):
            rows.add("site_reaches", key, self._global(name))
        if any(is_unknown(self.program, self.rules, name) for name in reached):
            rows.add("site_calls_unknown", key)
            self.traced.add(site.caller)

    def add_function(self, function: str) -> None:
        """Unless it is traced, only the instructions from which the passed pointers are made."""
        rows, body = self.rows, self.program.function(function)
        made = {each.value.text: each.operands for each in body.instructions() if each.type == PTR}
        names, needed = Names(body), set(breadth_first(self.passed, lambda v: made.get(v.text, ())))
        for index, parameter in enumerate(body.parameters):
            rows.add("parameter", names.function, index, names.value(parameter.value))
        for name, each in (pair for block in body.blocks for pair in names.instructions(block)):
            if function not in self.traced and each.value not in needed:
                continue
            rows.add("opcode", name, each.opcode)
            for index, operand in enumerate(each.operands):
                for pointer in self._pointers(names, operand):
                    rows.add("caller_operand", name, index, pointer)
            if "noalias" in each.flags:
                rows.add("flag", name, "noalias")
            if (callee := each.callee_name) and not entry_point(callee):
                rows.add("direct_call", name, symbol(callee))
                if not self.program.has_body(callee):
                    rows.add("external", symbol(callee), self.rules.stem(symbol(callee)))

    def answers(self, functions: set[str]) -> Answers:
        """States these functions, and then those that the rules ask for."""
        bodies = self.program.bodies() if self.traced else []
        named = {name: references(self.program.text(name)) for name in bodies}
        while True:
            for function in functions:
                self.add_function(function)
            found = self.rules.ask(self.rows.database(), _ASKED)
            entered = [(part, spell(n.removeprefix("@"))) for part, n in found["trace_enters"]]
            used = {name for part, name in entered if part == "users"}
            wanted = {f for f in bodies if not used.isdisjoint(named[f])}
            wanted |= {name for _, name in entered if name in named}
            if not (functions := wanted - self.traced):
                return found
            self.traced |= functions


def _informed(key: str, site: Site, found: Answers) -> Site:
    told = [(start, receiver) for at, start, receiver in found["site_receiver"] if at == key]
    passed = {argument: name[1:] for argument, name in found["passes_global"]}
    keyed = {f"{key}.{index}": each for index, each in enumerate(site.request.arguments)}
    arguments = tuple(
        replace(
            argument,
            apart=argument.apart or (own,) in found["passes_apart"],
            lanes_apart=(own,) in found["passes_lanes_apart"],
            global_name=passed.get(own),
            receivers=tuple(receiver for start, receiver in told if start == own),
        )
        for own, argument in keyed.items()
    )
    statics = tuple(pair for pair in told if pair[0] not in keyed)
    request = replace(site.request, arguments=arguments, static_receivers=statics)
    return replace(site, request=request)


def with_caller_facts(
    program: Module, sites: Sequence[Site], reached: Mapping[str, Collection[str]], rules: Rules
) -> Sequence[Site]:
    """`reached` has all that the function of each request names, directly or not."""
    callers = _Callers(program, rules)
    for number, site in enumerate(sites):
        callers.add_site(str(number), site, reached[site.request.function])
    if not (callers.traced or callers.rows["site_operand"]):
        return sites
    found = callers.answers({site.caller for site in sites})
    return [_informed(str(number), site, found) for number, site in enumerate(sites)]
