"""Builds the library in which a summarised function is tried, and runs the trials in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder
from gradalog.driver.flags import CommandLine
from gradalog.driver.grad import add_caller, code_of_callers
from gradalog.driver.native.linker import link_library
from gradalog.driver.program import Program
from gradalog.extract.declared import DebugNode, Source, source_parameters
from gradalog.extract.rule_set import Rules
from gradalog.ir.annotations import string_at, subprogram
from gradalog.ir.code import Function, IRError, attribute_argument
from gradalog.ir.module import Module, references
from gradalog.ir.types import I8, PTR, VOID, Float, Integer, Type
from gradalog.ir.values import Global, integer_of, spell
from gradalog.workbench.child import REMEDY, Crash, in_child
from gradalog.workbench.summaries.bodies import BodyTrial
from gradalog.workbench.summaries.claims import Finding, Summary
from gradalog.workbench.summaries.effects import (
    crashed,
    extent_findings,
    signs_of_state,
    substitute_finding,
)
from gradalog.workbench.summaries.memory import FUNCTION, Bench, caller_name
from gradalog.workbench.summaries.points import Points
from gradalog.workbench.trials import Untestable

_REPEATABLE = "only_touches_arguments"
_BODIES = ("tangent_body", "adjoint_body")
_DEEDS = {"varies": "GIVES OTHER RESULTS when it is called again", "prints": "PRINTS"}


def _is_number(type_: Type) -> bool:
    return isinstance(type_, Float) or (isinstance(type_, Integer) and type_.bits <= 64)


def _require_plain(header: Function) -> None:
    for index, each in enumerate(header.parameters):
        is_hidden = any(attribute_argument(each.attributes, a) for a in ("sret", "byval"))
        if is_hidden or not (_is_number(each.type) or each.type == PTR):
            raise Untestable(f"argument {index} is not a plain number or an array of those")
    if header.variadic or not (_is_number(header.result) or header.result == VOID):
        raise Untestable("it takes any number of arguments, or does not return a plain number")


def _sources(module: Module, summary: Summary) -> list[Source]:
    """The names are the function's own, and the types may be its substitute's."""
    own, other = (spell(each) for each in (summary.function, summary.tested.get("substitute", "")))
    if module.has_body(own):
        return source_parameters(module, own)[0]
    count = len(module.header(own).parameters)
    typed = source_parameters(module, other)[0] if module.has_body(other) else [Source("")] * count
    return [replace(each, name=f"x{index}") for index, each in enumerate(typed)]


def _passed_options(module: Module, name: str) -> dict[int, list[int]]:
    """The letters and the constants of enums that the program's own calls give, which are valid."""
    declared = DebugNode(module.metadata, subprogram(module, name)).linked("type").listed("types")
    enums = {index for index, each in enumerate(declared[1:]) if each.tag == "enumeration"}
    callers = (each for each in module.bodies() if name in references(module.text(each))[1:])
    code = (each for caller in callers for each in module.function(caller).instructions())
    found: dict[int, list[int]] = {}
    for call in (each for each in code if each.callee_name == name):
        for index, value in enumerate(call.operands):
            text = string_at(module, value.name) if isinstance(value, Global) else None
            number = integer_of(value) if index in enums or value.type == I8 else None
            if (option := ord(text[0]) if text and text.isascii() else number) is not None:
                found.setdefault(index, []).append(option)
    return found


def _code(summary: Summary, module: Module, rules: Rules, cpu: str) -> bytes:
    helpers = {role: name for role, name in summary.tested.items() if name != "-"}
    callees, program = {FUNCTION: summary.function} | helpers, Program(module.copy(), rules)
    for role, name in callees.items():
        add_caller(program.module, caller_name(role), spell(name))
        program.resolve(below=caller_name(role))
    return code_of_callers(program, list(map(caller_name, callees)), cpu)


def _loading_error(bench: Bench) -> str:
    try:
        return "" if bench.library else "it cannot be loaded"
    except OSError as error:
        return str(error).removeprefix(f"{bench.path}: ")


def _findings(bench: Bench) -> Iterator[Finding]:
    """Once the extents are known to be wrong, nothing that rests on them is tried."""
    tested = bench.summary.tested
    if error := in_child(lambda _: _loading_error(bench)):
        cause = f"loading it {error.cause}" if isinstance(error, Crash) else error
        raise Untestable(f"{cause}; add the file or the -l flag that defines it")
    if isinstance(signs := in_child(lambda note: signs_of_state(bench, note)), Crash):
        yield crashed(signs, (min(tested),))
        return
    for sign, point in signs.items() if _REPEATABLE in tested else ():
        remedy = f"add a `has_effects` row, or {REMEDY}"
        remedy = remedy if sign == "prints" else "it keeps state, so drop this row"
        yield Finding(f"{_DEEDS[sign]}, at {point}; {remedy}", (_REPEATABLE,))
    if _REPEATABLE in tested and not signs:
        yield Finding("gives the same results again, and prints nothing", (_REPEATABLE,), False)
    if "array_argument" in tested:
        yield from (found := extent_findings(bench, "varies" not in signs))
        if any(each.is_failure for each in found):
            return
    for relation in (each for each in (*_BODIES, "substitute") if each in tested):
        if "varies" in signs:
            text = "is not tested: the function's results vary from call to call"
            yield Finding(text, (relation,), False, f"the {relation} of ")
        elif relation == "substitute":
            yield substitute_finding(bench)
        else:
            yield from BodyTrial(bench, relation).findings()


def try_summary(
    summary: Summary, module: Module, rules: Rules, line: CommandLine, at: Sequence[str]
) -> Iterator[Finding]:
    row, header = (min(summary.tested),), module.header(spell(summary.function))
    try:
        _require_plain(header)
        if any(name == summary.named for name, _ in rules.user_rows["calls_back"]):
            raise Untestable("it takes a callback; check a caller with `gradalog grad --check`")
        types, options = header.signature.parameters, _passed_options(module, header.name)
        points = Points(summary, types, _sources(module, summary), options, at)
        with scratch_folder() as folder:
            bench = Bench(summary, header.signature, points.names, [*points], Path(folder, "f.so"))
            link_library(_code(summary, module, rules, line.cpu), bench.path, line.linker_flags)
            yield from _findings(bench)
    except Untestable as reason:
        yield Finding(f"is not tested: {reason}", row, False)
    except (InputError, IRError) as error:
        yield Finding(f"fails: {error}", row)
