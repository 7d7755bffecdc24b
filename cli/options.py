"""The commands and their options, as tables, and the parser that is made of them."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gradalog.engine import ENGINES

Option = tuple[str, dict[str, Any]]


class Command(NamedTuple):
    summary: str
    operands: str
    function: str
    """As `module:name`, so that only the command that runs is imported."""
    options: Sequence[Option]


def _option(flag: str, metavar: str | None, summary: str | None, **more: Any) -> Option:
    return flag, {"metavar": metavar, "help": summary, **more}


def _repeated(flag: str, metavar: str, summary: str, **more: Any) -> Option:
    return _option(flag, metavar, summary, **{"action": "append", "default": [], **more})


def _switch(flag: str, summary: str) -> Option:
    return flag, {"action": "store_true", "help": summary}


def _output(metavar: str, summary: str | None = None, **more: Any) -> Option:
    return _option("-o", metavar, summary, dest="output", type=Path, **more)


def _mode(*more: str) -> Option:
    modes = ("reverse", "forward", "split", *more)
    return _option("--mode", None, "default: reverse", choices=modes)


_RULES = (
    _repeated("--rules", "FILE", "more rules", type=Path),
    _option("--engine", None, "what runs the rules", choices=ENGINES, default="clingo"),
)
_TUNING = (
    _repeated("--disable", "A,B", "optimisations, or all"),
    _option("--tape-budget", "SIZE", "memory for the checkpoints of time loops, as in 2G"),
)
_BUILD = (
    *_TUNING,
    _switch("--timings", "print the time of each stage"),
    _switch("--no-cache", "neither use nor keep a finished build"),
)
_FUNCTION = (
    _option("--function", "F", "the function to differentiate"),
    _repeated("--wrt", "X,Y", "its active parameters (default: all floats)", default=None),
)
_MODE = (_mode("batch"), _option("--width", "W", "the number of lanes, 1 to 64", type=int))
_REQUEST = (*_FUNCTION, *_MODE, *_TUNING)
_AT = _repeated("--at", "X=1,2", "an argument", action="extend", nargs="+")
_JSON = _switch("--json", "print JSON")
_SOURCES = _option("--sources", "DIR", "where the snapshot's sources were compiled", type=Path)
_OUTPUT = _output("OUT", required=True)
_EMIT = (
    _option("--header", "OUT.h", "also write a C header", type=Path),
    _option("--name", None, "the derivative's name in C"),
)
_TYPES = (
    _repeated("--value", "[F:]NAME", "all answers about one value (default: a dump of everything)"),
    _repeated("--signature", "F", "the arguments and the result of a function"),
    _repeated("--call", "[F:]NAME", "the arguments and the result of one call"),
    _switch("--pointer-int-same", "count pointer and integer as one"),
    _switch("--anything-is-float", "count zero and undefined bytes as float"),
    _JSON,
    _option("--depth", "N", "how many pointers deep a tree goes", type=int),
)
_PROOF = (
    *_REQUEST,
    _JSON,
    _SOURCES,
    _option("--is", "RELATION", "what to ask of FILE:LINE", dest="relation"),
    _option("--lines", "N", "how many steps to show", type=int, default=24),
    _switch("--all", "show every step"),
)

_SUBJECT = "(DIR | INPUT... --function F)"
_ASKED = f"{_SUBJECT} QUESTION"
_INPUTS = (
    "INPUT is C, C++, Rust, Fortran, .ll, .bc, or an object from `gradalog cc -c`. "
    "Compiler flags such as -I, -D and -march pass through."
)
QUESTIONS = {
    "query": "'taped(Value, Reason)'",
    "why": "model.c:42, or 'taped(\"%x\", _)'",
    "why-not": "model.c:42, or 'active(\"%x\", _, _)'",
}
"""The commands that take a question, each with an example."""

PIPELINE = {
    "grad": Command(
        "print a function's value and gradient",
        "INPUT... --function F --at X=1,2",
        "cli.grad:grad",
        (*_BUILD, *_FUNCTION, _AT, _switch("--check", "compare with finite differences")),
    ),
    "facts": Command(
        "write a snapshot",
        "INPUT... --function F -o DIR",
        "driver.stages:facts",
        (*_BUILD, *_FUNCTION, *_MODE, _OUTPUT),
    ),
    "derive": Command(
        "add the derived relations to a snapshot", "DIR", "driver.stages:derive", _BUILD
    ),
    "emit": Command(
        "write the derivative as .ll, .bc, .o or .so",
        f"{_SUBJECT} -o OUT",
        "driver.stages:emit",
        (*_BUILD, *_FUNCTION, *_EMIT, *_MODE, _OUTPUT),
    ),
    "types": Command(
        "print the types of a function's values",
        _SUBJECT,
        "workbench.types.command:types",
        (*_BUILD, *_FUNCTION, _mode(), *_TYPES),
    ),
}
_WORKBENCH = {
    "query": Command(
        "print the rows that answer a question", _ASKED, "workbench.query:query", (*_REQUEST, _JSON)
    ),
    "why": Command(
        "print the proof of a row, or of what was decided on a line of source",
        _ASKED,
        "workbench.why:why",
        _PROOF,
    ),
    "why-not": Command("show where each rule for a row fails", _ASKED, "workbench.why:why", _PROOF),
    "diff": Command(
        "show the rows gained and lost between two snapshots",
        "A B",
        "workbench.diff:diff",
        (_JSON, _repeated("--relations", "R,S", "just these")),
    ),
    "report": Command(
        "write a page that shows the decisions beside the source",
        _SUBJECT,
        "workbench.report:report",
        (*_REQUEST, _SOURCES, _output("OUT.html", default=Path("report.html"))),
    ),
}
_RULE_COMMANDS = {
    "check": Command(
        "find the errors of a rule file, and test its derivatives",
        "FILE [INPUT...]",
        "workbench.check:check",
        (_option("--function", "F", "test the rules of this function alone"), _AT),
    ),
    "profile": Command(
        "name the costly rules",
        _SUBJECT,
        "workbench.profile:profile",
        (*_REQUEST, _JSON, _option("--top", "N", "how many rules to name", type=int, default=15)),
    ),
    "reference": Command(
        "describe every relation, in Markdown",
        "",
        "workbench.reference:reference",
        [_output("OUT.md", "default: print it")],
    ),
    "compile": Command(
        "compile the rules for Soufflé's Python bindings",
        "",
        "workbench.bindings:compile_rules",
        [_option("-O", None, "default: 0", dest="level", type=int, choices=range(4), default=0)],
    ),
}


def _subparser(commands: Any, name: str, summary: str) -> Any:
    return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)


def _add_commands(commands: Any, table: dict[str, Command]) -> None:
    for name, command in table.items():
        parser = _subparser(commands, name, command.summary)
        parser.usage = " ".join(filter(None, [parser.prog, command.operands, "[options]"]))
        if name in QUESTIONS:
            parser.epilog = f"QUESTION is, for example, {QUESTIONS[name]}"
        elif name in PIPELINE and "INPUT" in command.operands:
            parser.epilog = _INPUTS
        parser.set_defaults(run=command.function)
        for flag, settings in (*_RULES, *command.options):
            parser.add_argument(flag, **settings)


def build_parser() -> ArgumentParser:
    """`cc` is only listed: its command line is a C compiler's."""
    parser = ArgumentParser("gradalog", None, "Differentiates compiled code.", allow_abbrev=False)
    parser.add_argument("--version", action="store_true", help="print gradalog's version")
    parser.set_defaults(mode=None, disable=[], tape_budget=None, timings=False, no_cache=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("cc", help="compile a program that calls __enzyme_autodiff and its kin")
    _add_commands(commands, PIPELINE | _WORKBENCH)
    rules = _subparser(commands, "rules", "check, profile, document or compile rules")
    actions = rules.add_subparsers(dest="action", required=True, metavar="COMMAND")
    _add_commands(actions, _RULE_COMMANDS)
    return parser
