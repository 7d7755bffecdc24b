"""Turns what a program registers in Enzyme's convention into the rule file that says the same."""

import re
from collections.abc import Iterator

from gradalog.base.errors import InputError
from gradalog.engine import escape_symbol
from gradalog.extract.requests.markers import HANDLE_BYTES, entry_point, is_marker
from gradalog.ir.annotations import global_annotations, inner_annotations, string_at
from gradalog.ir.builder import Builder
from gradalog.ir.module import Module, references
from gradalog.ir.types import Integer
from gradalog.ir.values import Expression, Value, elements_of, integer, integer_of, symbol, zero

_HINT = re.compile(r"__enzyme_(float|double|integer|pointer)")
ITERATIONS = "__enzyme_iter"
"""It gives its first argument, to which each derivative adds the second."""


def row_text(relation: str, *cells: str | int) -> str:
    written = (f'"{escape_symbol(c)}"' if isinstance(c, str) else str(c) for c in cells)
    return f"{relation}({', '.join(written)})."


def _flattened(value: Value) -> list[Value]:
    members = elements_of(value)
    return [value] if members is None else [leaf for each in members for leaf in _flattened(each)]


class _Fields:
    """Of one registration."""

    def __init__(self, program: Module, name: str) -> None:
        self.program, self.name = program, symbol(name)
        self.values = _flattened(program.variable(name).initializer)

    def fault(self, index: int, wanted: str) -> InputError:
        return InputError(f"field {index + 1} of `{self.name}` must be {wanted}")

    def target(self, index: int) -> str:
        return "".join(references(self.values[index].text)[:1]) if index < len(self.values) else ""

    def function(self, index: int) -> str:
        if self.target(index) not in self.program.functions:
            raise self.fault(index, "the address of a function")
        return symbol(self.target(index))

    def text(self, index: int) -> str:
        if (text := string_at(self.program, self.target(index))) is None:
            raise self.fault(index, "a string")
        return text

    def number(self, index: int) -> int:
        value = self.values[index] if index < len(self.values) else None
        value = value.operands[0] if isinstance(value, Expression) else value
        number = value and (0 if value.text == "null" else integer_of(value))
        if not isinstance(number, int) or not 0 <= number < 256:
            raise self.fault(index, "the index of an argument")
        return number

    def rows(self) -> list[str]:
        name = self.name
        if "__enzyme_register_derivative" in name:
            return [row_text("forward_rule", *map(self.function, range(2)))]
        if "__enzyme_register_gradient" in name:
            return [row_text("reverse_rule", *map(self.function, range(3)))]
        if "__enzyme_inactivefn" in name:
            return [row_text("inactive_function", self.function(0))]
        if "__enzyme_inactive_global" in name:
            if self.target(0) not in self.program.variables:
                raise self.fault(0, "the address of a global")
            return [row_text("inactive_global", f"@{symbol(self.target(0))}")]
        if "__enzyme_function_like" in name:
            return [row_text("function_like", self.function(0), self.text(1))]
        if "__enzyme_allocation_like" in name:
            sources = [word.strip() for word in self.text(2).split(",")]
            if "-1" not in sources:
                raise self.fault(2, 'a list such as "-1,0", in which -1 stands for the pointer')
            return [
                row_text("allocator", self.function(0), self.number(1), self.function(3)),
                row_text("freed_argument", self.function(3), sources.index("-1")),
            ]
        if "__enzyme_nofree" in name:  # a promise that no rule of ours needs
            return []
        raise InputError(f"`{name}` is not a registration that gradalog knows; remove it")


def _annotations(program: Module) -> Iterator[str]:
    for target, text, place in global_annotations(program):
        if text == "enzyme_inactive" and target in program.functions:
            yield row_text("inactive_function", symbol(target))
        elif text == "enzyme_inactive":
            yield row_text("inactive_global", f"@{symbol(target)}")
        elif text.startswith("enzyme_function_like="):
            yield row_text("function_like", symbol(target), text.partition("=")[2])
        elif text.startswith("enzyme_") and text != "enzyme_nofree":
            raise InputError(
                f"{f'{place}: ' if place else ''}"
                f"the annotation `{text}` on `{symbol(target)}` is not supported; remove it"
            )


def registered_rules(program: Module) -> str:
    """The text of a rule file, which is empty if nothing is registered."""
    for _, text, place in inner_annotations(program):
        if text.startswith("enzyme_"):
            raise InputError(
                f"{place}: `{text}` applies to functions and globals only; "
                "pass the value through a function that has it"
            )
    names = [n for n in program.variables if "__enzyme_" in n and program.is_defined(n)]
    rows = [row for name in names for row in _Fields(program, name).rows()]
    return "".join(f"{row}\n" for row in dict.fromkeys([*rows, *_annotations(program)]))


def _intrinsics(program: Module) -> list[str]:
    declared = (name for name in program.functions if not program.has_body(name))
    return [name for name in declared if "__enzyme_" in name and not entry_point(name)]


def _define(program: Module, name: str) -> tuple[Builder, list[Value]]:
    header = program.header(name)
    builder, given = Builder.define(program, name, header.result, header.signature.parameters)
    builder.function.variadic = header.variadic
    return builder, given


def define_helpers(program: Module) -> None:
    """Gives bodies to the functions of the convention that need no analysis."""
    for name in _intrinsics(program):
        if _HINT.search(name) or ITERATIONS in name:
            continue
        builder, given = _define(program, name)
        if "__enzyme_virtualreverse" in name and given:
            builder.ret(given[0])  # calls go by the program's own function pointers
        elif "__enzyme_augmentsize" in name:
            builder.ret(integer(HANDLE_BYTES, builder.function.result))
        elif any(name in references(program.text(f))[1:] for f in program.functions):
            raise InputError(f"`{symbol(name)}` is not supported")
        else:
            del program.functions[name]


def define_markers(program: Module) -> None:
    """A marker is often only declared, so no reference to one may reach the linker."""
    for name in filter(is_marker, program.variables):
        if not (variable := program.variable(name)).is_defined:
            program.define(name, "internal global", zero(variable.type))


def remove_conventions(program: Module) -> None:
    """Once no request is left: type hints do nothing, and registrations go."""
    for name in filter(_HINT.search, _intrinsics(program)):
        builder, _ = _define(program, name)
        builder.ret(integer(0, builder.function.result))
    for name in (each for each in _intrinsics(program) if ITERATIONS in each):
        builder, given = _define(program, name)
        if [type(each.type) for each in given] != [Integer] * 2:
            raise InputError(f"`{symbol(name)}` takes two integers; declare it so")
        builder.ret(builder.convert(given[0], builder.function.result))
    for name in [each for each in program.variables if "__enzyme_" in each]:
        if program.is_defined(name):
            program.set_linkage(name, "internal")
