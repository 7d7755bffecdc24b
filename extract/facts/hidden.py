"""The facts of rules/program/hidden_schema.dl."""

from collections.abc import Collection, Iterable, Mapping

from gradalog.extract.facts.rows import LARGEST_OFFSET, Rows
from gradalog.extract.rule_set import Rules
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.names import Names, global_name
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import VOID, Float, Pointer, Type
from gradalog.ir.values import Local, Value, spell, symbol

MOST_INSTRUCTIONS = 20_000
"""Bodies beyond this many instructions are left out, and count as unknown code."""

Passed = Iterable[tuple[Type, tuple[str, ...]]]
_ZEROS = {"0", "0.000000e+00", "null", "zeroinitializer"}


class HiddenFacts:
    def __init__(self, rows: Rows, module: Module, rules: Rules) -> None:
        self.rows, self.module, self.rules = rows, module, rules
        self._seen: set[str] = set()

    def bodies(self, called: Collection[str], callbacks: Collection[str]) -> None:
        """`called` has the functions that the analysed code names, and `callbacks` those whose
        address it may pass on."""
        module, rules, room = self.module, self.rules, MOST_INSTRUCTIONS
        hidden = [name for name in sorted(called) if symbol(name) in rules.shielded]
        helpers = [spell(helper) for name, helper in rules.companions if spell(name) in hidden]
        names = module.reachable(n for n in (*helpers, *hidden) if n in module)
        if any(not name.startswith("gradalog.") for name in hidden):
            names = list(dict.fromkeys([*names, *module.reachable(callbacks)]))
        if formatters := self._formatters(called, callbacks):
            names = list(dict.fromkeys([*names, *module.reachable(formatters)]))
        for name in names:
            if name in module.variables:
                self._variable(name)
                continue
            header, size = module.header(name), module.text(name).count("\n")
            if module.has_body(name) and not header.variadic and size <= room:
                room -= size
                self._function(module.function(name))
            else:
                is_pure = "memory(none)" in module.attributes(header.suffix)
                stem, promise = rules.stem(symbol(name)), "no_memory" if is_pure else "-"
                self.rows.add("hidden_external", symbol(name), stem, promise)

    def _formatters(self, called: Collection[str], callbacks: Collection[str]) -> list[str]:
        """The callbacks that a library may run to make text."""
        module, table = self.module, self.rules.tables["runs_formatters"]
        stems = {self.rules.stem(symbol(name)) for name in called}
        wanted = {table[stem][0] for stem in stems & table.keys()}

        def fitting(names: Iterable[str]) -> list[str]:
            bodies = filter(module.has_body, names if wanted else ())
            return [name for name in bodies if str(module.header(name).signature) in wanted]

        for outer in (found := fitting(callbacks)):
            for inner in fitting(module.reachable([outer])):
                self.rows.add("hidden_formatter", symbol(outer), symbol(inner))
        return found

    def signatures(self, calls: Mapping[str, Instruction]) -> None:
        """Of the user's helper functions, and of the calls that they may serve."""
        helpers = {spell(name) for _, name in self.rules.companions} & self.module.functions.keys()
        for helper in map(self.module.header, helpers):
            passed = [(parameter.type, parameter.attributes) for parameter in helper.parameters]
            hidden = hidden_result(passed[0][1]) if passed else None
            self._signature(symbol(helper.name), hidden or helper.result, passed[bool(hidden) :])
            self.rows.add_those(symbol(helper.name), variadic_helper=helper.variadic)
        for name, call in calls.items() if helpers else ():
            attributes = call.attributes or ((),) * len(call.operands)
            types = (value.type for value in call.operands)
            self._signature(name, call.type, zip(types, attributes, strict=True))

    def _signature(self, owner: str, result: Type, passed: Passed) -> None:
        for index, (type_, attributes) in enumerate(passed):
            self.rows.add("passed", owner, index, str(type_))
            if copied := by_value(attributes):
                self.rows.add("passed_copy", owner, index, str(copied))
        for index, leaf in enumerate(self.module.layout.leaves(result)):
            self.rows.add("gives", owner, index, str(leaf.type))

    def _variable(self, name: str) -> None:
        variable = self.module.variable(name)
        is_sized = variable.keyword in ("global", "constant")
        size = self.module.layout.size(variable.type) if is_sized else 0
        trait = "static" if self.module.is_static(name) else "public"
        trait = "constant" if variable.keyword == "constant" else trait
        self.rows.add("hidden_global", global_name(name), trait, min(size, 1 << 30))

    def _function(self, function: Function) -> None:
        rows, names, rank = self.rows, Names(function), 0
        rows.add("hidden_body", names.function, names.result)
        for index, parameter in enumerate(function.parameters):
            name = self._value(parameter.value, names)
            rows.add("hidden_parameter", names.function, index, name)
            if isinstance(parameter.type, Pointer) and not hidden_result(parameter.attributes):
                rows.add("hidden_pointer", names.function, rank, name)
                rank += 1
        for block in function.blocks:
            for name, instruction in names.instructions(block):
                self._instruction(name, instruction, names)

    def _instruction(self, name: str, instruction: Instruction, names: Names) -> None:
        rows, opcode = self.rows, instruction.opcode
        rows.add("hidden_instruction", name, names.function, opcode.replace("invoke", "call"))
        if instruction.type != VOID:
            self._value(instruction.value, names)
        for index, operand in enumerate(instruction.operands):
            rows.add("hidden_operand", name, index, self._value(operand, names))
        if (callee := instruction.callee_name) and callee in self.module.functions:
            rows.add("hidden_call", name, symbol(callee))
        if opcode == "getelementptr" and (element := instruction.element):
            offset, strides = self.module.layout.displacement(element, instruction.operands[1:])
            if not strides and 0 <= offset < LARGEST_OFFSET:
                rows.add("hidden_step", name, offset)

    def _value(self, value: Value, names: Names) -> str:
        if (name := names.value(value)) in self._seen:
            return name
        self._seen.add(name)
        for leaf in self.module.layout.leaves(value.type):
            if isinstance(leaf.type, Pointer | Float):
                what = "float" if isinstance(leaf.type, Float) else "pointer"
                self.rows.add("hidden_holds", name, what)
        if not isinstance(value, Local):
            if value.text in _ZEROS:
                self.rows.add("hidden_holds", name, "zero")
            for target in filter(self.module.variables.get, references(value.text)):
                self.rows.add("hidden_address", name, global_name(target))
        return name
