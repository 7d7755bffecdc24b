"""The commands and their options, as tables, and the parser that is made of them."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from gradalog.engine import ENGINES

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
PIPELINE = ("grad", "facts", "derive", "emit", "types")

_COMMANDS = {
    "grad": ("INPUT... --function F --at X=1,2", "print a function's value and gradient"),
    "facts": ("INPUT... --function F -o DIR", "write a snapshot"),
    "derive": ("DIR", "add the derived relations to a snapshot"),
    "emit": (f"{_SUBJECT} -o OUT", "write the derivative as .ll, .bc, .o or .so"),
    "types": (_SUBJECT, "print the types of a function's values"),
    "query": (_ASKED, "print the rows that answer a question"),
    "why": (_ASKED, "print the proof of a row, or of what was decided on a line of source"),
    "why-not": (_ASKED, "show where each rule for a row fails"),
    "diff": ("A B", "show the rows gained and lost between two snapshots"),
    "report": (_SUBJECT, "write a page that shows the decisions beside the source"),
}
_RULE_COMMANDS = {
    "check": ("FILE [INPUT...]", "find the errors of a rule file, and test its rows"),
    "profile": (_SUBJECT, "name the costly rules"),
    "reference": ("", "describe every relation, in Markdown"),
    "compile": ("", "compile the rules for Soufflé's Python bindings"),
}
_FUNCTIONS = {
    **{name: f"driver.stages:{name}" for name in ("facts", "derive", "emit")},
    "grad": "cli.grad:grad",
    "types": "workbench.types.command:types",
    "why-not": "workbench.why:why",
    "compile": "workbench.bindings:compile_rules",
}
"""Of the commands that are not `workbench.NAME:NAME`. Only the one that runs is imported."""


def _add_commands(commands: Any, table: dict[str, tuple[str, str]]) -> dict[str, ArgumentParser]:
    parsers = {}
    for name, (operands, summary) in table.items():
        parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.usage = " ".join(filter(None, [parser.prog, operands, "[options]"]))
        if name in QUESTIONS:
            parser.epilog = f"QUESTION is, for example, {QUESTIONS[name]}"
        elif name in PIPELINE and "INPUT" in operands:
            parser.epilog = _INPUTS
        parser.set_defaults(run=_FUNCTIONS.get(name, f"workbench.{name}:{name}"))
        parsers[name] = parser
    return parsers


def _add_options(parsers: dict[str, ArgumentParser]) -> None:
    def add(commands: str, usage: str, summary: str | None, **more: Any) -> None:
        """`usage` is a flag and the name of its value. With no value, it is a switch."""
        flag, _, value = usage.partition(" ")
        more |= {"metavar": value or None} if value or more else {"action": "store_true"}
        for name in commands.split():
            parsers[name].add_argument(flag, help=summary, **more)

    every, building = " ".join(parsers), " ".join(PIPELINE)
    asking = "query why why-not report profile"
    tuned, named = f"{building} {asking}", f"grad facts emit types {asking}"
    modes = ("reverse", "forward", "split")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    output: dict[str, Any] = {"dest": "output", "type": Path}

    add(every, "--rules FILE", "more rules", type=Path, **repeated)
    add(every, "--engine", "what runs the rules", choices=ENGINES, default="clingo")
    add(tuned, "--disable A,B", "optimisations, or all", **repeated)
    add(tuned, "--tape-budget SIZE", "memory for the checkpoints of time loops, as in 2G")
    add(building, "--timings", "print the time of each stage")
    add(building, "--no-cache", "neither use nor keep a finished build")
    add(named, "--function F", "the function to differentiate")
    add("check", "--function F", "test the rules of this function alone")
    add(named, "--wrt X,Y", "its active parameters (default: all floats)", action="append")
    add(f"facts emit {asking}", "--mode", "default: reverse", choices=(*modes, "batch"))
    add("types", "--mode", "default: reverse", choices=modes)
    add(f"facts emit {asking}", "--width W", "the number of lanes, 1 to 64", type=int)
    add("grad check", "--at X=1,2", "an argument", action="extend", nargs="+", default=[])
    add("grad", "--check", "compare with finite differences")
    add("emit", "--header OUT.h", "also write a C header", type=Path)
    add("emit", "--name NAME", "the derivative's name in C")

    about_one = "all answers about one value (default: a dump of everything)"
    add("types", "--value [F:]NAME", about_one, **repeated)
    add("types", "--signature F", "the arguments and the result of a function", **repeated)
    add("types", "--call [F:]NAME", "the arguments and the result of one call", **repeated)
    add("types", "--pointer-int-same", "count pointer and integer as one")
    add("types", "--anything-is-float", "count zero and undefined bytes as float")
    add("types", "--depth N", "how many pointers deep a tree goes", type=int)
    add("types query why why-not diff profile", "--json", "print JSON")
    add(
        "why why-not report",
        "--sources DIR",
        "where the snapshot's sources were compiled",
        type=Path,
    )
    add("why why-not", "--is RELATION", "what to ask of FILE:LINE", dest="relation")
    add("why why-not", "--lines N", "how many steps to show", type=int, default=24)
    add("why why-not", "--all", "show every step")
    add("diff", "--relations R,S", "just these", **repeated)
    add("profile", "--top N", "how many rules to name", type=int, default=15)
    add("compile", "-O", "default: 0", dest="level", type=int, choices=range(4), default=0)

    add("facts emit", "-o OUT", None, required=True, **output)
    add("report", "-o OUT.html", None, default=Path("report.html"), **output)
    add("reference", "-o OUT.md", "default: print it", **output)


def build_parser() -> ArgumentParser:
    """`cc` is only listed: its command line is a C compiler's."""
    parser = ArgumentParser("gradalog", None, "Differentiates compiled code.", allow_abbrev=False)
    parser.add_argument("--version", action="store_true", help="print gradalog's version")
    parser.set_defaults(mode=None, disable=[], tape_budget=None, timings=False, no_cache=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("cc", help="compile a program that calls __enzyme_autodiff and its kin")
    parsers = _add_commands(commands, _COMMANDS)
    summary = "check, profile, document or compile rules"
    rules = commands.add_parser("rules", help=summary, description=summary, allow_abbrev=False)
    actions = rules.add_subparsers(dest="action", required=True, metavar="COMMAND")
    _add_options(parsers | _add_commands(actions, _RULE_COMMANDS))
    return parser
