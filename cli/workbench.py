"""The command lines of the workbench."""

from __future__ import annotations

import io
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.engine import ENGINES
from gradalog.extract.requests.request import MODES

_SUBJECT = "(DIR | INPUT... --function F)"
_EXAMPLES = {
    "query": "'taped(Value, Reason)'",
    "why": "model.c:42, or 'taped(\"%x\", _)'",
    "why-not": "model.c:42, or 'active(\"%x\", _, _)'",
}
_RULE_COMMANDS = {
    "check": ("find the errors of a rule file, and test its derivatives", "FILE [INPUT...]"),
    "profile": ("name the costly rules", _SUBJECT),
    "reference": ("describe every relation, in Markdown", ""),
    "compile": ("compile the rules for Soufflé's Python bindings", ""),
}
_MODULES = {"why-not": "why", "compile": "bindings"}


def _add_options(parser: ArgumentParser, name: str) -> None:
    add = parser.add_argument
    add("--rules", action="append", default=[], type=Path, metavar="FILE", help="more rules")
    add("--engine", choices=ENGINES, default="clingo", help="what runs the rules")
    if name in (*_EXAMPLES, "report", "profile"):
        add("--function", metavar="F", help="the function to differentiate")
        add("--wrt", action="append", metavar="X,Y", help="its active parameters")
        add("--mode", choices=(*MODES, "batch"), help="default: reverse")
        add("--width", type=int, metavar="W", help="the number of a batch's lanes")
        add("--disable", action="append", default=[], metavar="A,B", help="optimisations, or all")
        add("--tape-budget", metavar="SIZE", help="memory for the checkpoints of time loops")
    if name in (*_EXAMPLES, "diff", "profile"):
        add("--json", action="store_true", help="print JSON")
    if name in ("why", "why-not", "report"):
        add(
            "--sources", type=Path, metavar="DIR", help="where the snapshot's sources were compiled"
        )
    match name:
        case "why" | "why-not":
            add("--is", dest="relation", metavar="RELATION", help="what to ask of FILE:LINE")
            add("--lines", type=int, default=24, metavar="N", help="how many steps to show")
            add("--all", action="store_true", help="show every step")
        case "diff":
            add("--relations", action="append", default=[], metavar="R,S", help="just these")
        case "report":
            add("-o", dest="output", type=Path, default=Path("report.html"), metavar="OUT.html")
        case "reference":
            add("-o", dest="output", type=Path, metavar="OUT.md", help="default: print it")
        case "profile":
            add("--top", type=int, default=15, metavar="N", help="how many rules to name")
        case "compile":
            add("-O", dest="level", type=int, choices=range(4), default=0, help="default: 0")
        case "check":
            add("--function", metavar="F", help="test the rules of this function alone")
            add(
                "--at",
                action="extend",
                nargs="+",
                default=[],
                metavar="X=1,2",
                help="its arguments",
            )


def _parser(name: str, summary: str) -> ArgumentParser:
    if name != "rules":
        operands = {"diff": "A B", "report": _SUBJECT}.get(name, f"{_SUBJECT} QUESTION")
        parser = ArgumentParser(
            f"gradalog {name}",
            f"gradalog {name} {operands} [options]",
            summary,
            f"QUESTION is, for example, {_EXAMPLES[name]}" if name in _EXAMPLES else None,
            allow_abbrev=False,
        )
        _add_options(parser, name)
        parser.set_defaults(command=name)
        return parser
    parser = ArgumentParser("gradalog rules", description=summary, allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for each, (purpose, operands) in _RULE_COMMANDS.items():
        usage = " ".join(f"gradalog rules {each} {operands} [options]".split())
        added = commands.add_parser(
            each, help=purpose, description=purpose, usage=usage, allow_abbrev=False
        )
        _add_options(added, each)
    return parser


def _take_question(options: Namespace, rest: list[str]) -> None:
    """It is the last word that is neither a flag nor a path, or failing that the last of all."""
    words = [word for word in rest if not word.startswith("-")]
    if len(words) < 2:
        example = _EXAMPLES[options.command]
        raise InputError(f"name a snapshot folder and then a question, such as {example}")
    options.question = ([word for word in words[1:] if not os.path.exists(word)] or words)[-1]
    del rest[len(rest) - 1 - rest[::-1].index(options.question)]


def run(arguments: Sequence[str], summaries: Mapping[str, str]) -> int:
    name = arguments[0]
    options, rest = _parser(name, summaries[name]).parse_known_args(arguments[1:])
    for word in rest:
        if word.startswith("--") and not word.startswith(("--sysroot", "--target")):
            raise InputError(f"`gradalog {name}` has no option {word}; see --help")
    if options.command in _EXAMPLES:
        _take_question(options, rest)
    elif options.command in ("reference", "compile") and rest:
        raise InputError(f"`gradalog rules {options.command}` takes no {rest[0]}; see --help")
    rest += [f"--disable={names}" for names in getattr(options, "disable", ())]
    if getattr(options, "tape_budget", None) is not None:
        rest.append(f"--tape-budget={options.tape_budget}")
    line = CommandLine.parse(rest)
    line.rules, line.engine = options.rules, options.engine
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    module = import_module(f"gradalog.workbench.{_MODULES.get(options.command, options.command)}")
    command = getattr(module, options.command.replace("-", "_").replace("compile", "compile_rules"))
    try:
        status: int = command(options, line)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
