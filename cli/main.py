"""The `gradalog` command."""

from __future__ import annotations

import argparse
import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from gradalog.base.cache import cache_directory
from gradalog.base.errors import InputError
from gradalog.base.scratch import ending_cleanly
from gradalog.base.timings import STOPWATCH
from gradalog.cli.status import exit_status
from gradalog.driver.flags import CommandLine
from gradalog.engine import ENGINES
from gradalog.ir.grammars import keep_tables_in

_INPUTS = (
    "INPUT is C, C++, Rust, Fortran, .ll, .bc, or an object from `gradalog cc -c`. "
    "Compiler flags such as -I, -D and -march pass through."
)
_MODULES = {"grad": "cli.grad", "types": "workbench.types.command"}
_WORKBENCH = {
    "query": "print the rows that answer a question",
    "why": "print the proof of a row, or of what was decided on a line of source",
    "why-not": "show where each rule for a row fails",
    "diff": "show the rows gained and lost between two snapshots",
    "report": "write a page that shows the decisions beside the source",
    "rules": "check, profile, document or compile rules",
}
_CC_USAGE = """\
usage: gradalog cc [compiler and linker flags] [--rules FILE] [--engine NAME] [--disable A,B]
                   [--tape-budget SIZE] [--timings] [--no-cache] INPUT... -o PROGRAM

A compiler that resolves calls of __enzyme_autodiff, __enzyme_fwddiff, __enzyme_augmentfwd,
__enzyme_reverse and __enzyme_batch. INPUT is C, C++, Rust, Fortran, .ll, .bc, or a file for the
linker. For batches, -fveclib=libmvec allows glibc's vector functions, and -Rpass-missed=batch says
what runs lane by lane."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gradalog", description="Differentiates compiled code.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", help="print gradalog's version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("cc", help="compile a program that calls __enzyme_autodiff and its kin")

    def command(
        name: str, summary: str, inputs: str, request: bool = True
    ) -> argparse.ArgumentParser:
        usage = f"gradalog {name} {inputs} [options]"
        added = commands.add_parser(
            name,
            help=summary,
            description=summary,
            usage=usage,
            epilog=_INPUTS * request,
            allow_abbrev=False,
        )
        added.add_argument("--rules", action="append", type=Path, metavar="FILE", help="more rules")
        added.add_argument(
            "--engine", choices=ENGINES, default="clingo", help="what runs the rules"
        )
        _add_tuning_options(added)
        if request:
            added.add_argument("--function", metavar="F", help="the function to differentiate")
            added.add_argument(
                "--wrt",
                action="append",
                metavar="X,Y",
                help="its active parameters (default: all floats)",
            )
        return added

    grad = command(
        "grad", "print a function's value and gradient", "INPUT... --function F --at X=1,2"
    )
    grad.add_argument(
        "--at", action="extend", nargs="+", default=[], metavar="X=1,2", help="an argument"
    )
    grad.add_argument("--check", action="store_true", help="compare with finite differences")
    grad.set_defaults(mode="reverse")
    facts = command("facts", "write a snapshot", "INPUT... --function F -o DIR")
    command("derive", "add the derived relations to a snapshot", "DIR", request=False)
    emit = command(
        "emit",
        "write the derivative as .ll, .bc, .o or .so",
        "(DIR | INPUT... --function F) -o OUT",
    )
    emit.add_argument("--header", type=Path, metavar="OUT.h", help="also write a C header")
    emit.add_argument("--name", help="the derivative's name in C")
    for each in (facts, emit):
        each.add_argument(
            "--mode", choices=("reverse", "forward", "split", "batch"), help="default: reverse"
        )
        each.add_argument("--width", type=int, metavar="W", help="the number of lanes, 1 to 64")
        each.add_argument("-o", dest="output", type=Path, required=True, metavar="OUT")
    _add_type_options(
        command("types", "print the types of a function's values", "(DIR | INPUT... --function F)")
    )
    for name, summary in _WORKBENCH.items():
        commands.add_parser(name, help=summary)
    return parser


def _add_tuning_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--disable", action="append", default=[], metavar="A,B", help="optimisations, or all")
    add("--tape-budget", metavar="SIZE", help="memory for the checkpoints of time loops, as in 2G")
    add("--timings", action="store_true", help="print the time of each stage")
    add("--no-cache", action="store_true", help="neither use nor keep a finished build")


def _add_type_options(types: argparse.ArgumentParser) -> None:
    types.add_argument("--mode", choices=("reverse", "forward", "split"), help="default: reverse")
    for option, metavar, summary in (
        ("--value", "[F:]NAME", "all answers about one value (default: a dump of everything)"),
        ("--signature", "F", "the arguments and the result of a function"),
        ("--call", "[F:]NAME", "the arguments and the result of one call"),
    ):
        types.add_argument(option, action="append", default=[], metavar=metavar, help=summary)
    for option, summary in (
        ("--pointer-int-same", "count pointer and integer as one"),
        ("--anything-is-float", "count zero and undefined bytes as float"),
        ("--json", "print JSON"),
    ):
        types.add_argument(option, action="store_true", help=summary)
    types.add_argument("--depth", type=int, metavar="N", help="how many pointers deep a tree goes")


def _run(arguments: Sequence[str]) -> int:
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"gradalog {version('gradalog')}")
        return 0
    keep_tables_in(cache_directory() / "grammars")
    if arguments[:1] == ["cc"]:
        if arguments[1:] in ([], ["--help"], ["-h"]):
            print(_CC_USAGE)
            return 0 if arguments[1:] else 2
        from gradalog.driver.cc.command import compile_command

        return compile_command(arguments[1:])
    if arguments and arguments[0] in _WORKBENCH:
        from gradalog.cli.workbench import run

        return run(arguments, _WORKBENCH)
    options, rest = _parser().parse_known_args(arguments)

    if options.command == "grad":  # `--at x=1 model.c`: what assigns nothing is an input
        rest += [word for word in options.at if "=" not in word and Path(word).exists()]
        options.at = [word for word in options.at if word not in rest]
    if unknown := [
        word
        for word in rest
        if word.startswith("--") and not word.startswith(("--sysroot", "--target"))
    ]:
        raise InputError(f"`gradalog {options.command}` has no option {unknown[0]}; see --help")
    rest += [f"--disable={names}" for names in options.disable]
    rest += [f"--tape-budget={options.tape_budget}"] * (options.tape_budget is not None)
    line = CommandLine.parse(rest)
    line.timings, line.use_cache = options.timings, not options.no_cache
    line.rules, line.engine = options.rules or [], options.engine
    module = import_module(f"gradalog.{_MODULES.get(options.command, 'driver.stages')}")
    with STOPWATCH.watching(line.timings):
        status: int = getattr(module, options.command)(options, line)
    return status


def tune_interpreter() -> None:
    # A value is recomputed by recursion over its operands, which may form a long chain.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 100_000))
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # spares a last collection of all that was built


def main(arguments: Sequence[str] | None = None) -> int:
    """Gives the exit status."""
    tune_interpreter()
    with ending_cleanly(signal.SIGINT):
        return exit_status(lambda: _run(list(sys.argv[1:] if arguments is None else arguments)))
