"""The `gradalog` command, from its arguments to a message and an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import NO_ROOM, ending_cleanly
from gradalog.base.timings import STOPWATCH
from gradalog.cli.options import PIPELINE, QUESTIONS, build_parser
from gradalog.driver.flags import CommandLine
from gradalog.engine import DatalogError
from gradalog.ir.code import IRError

_CC_USAGE = """\
usage: gradalog cc [compiler and linker flags] [--rules FILE] [--engine NAME] [--disable A,B]
                   [--tape-budget SIZE] [--timings] [--no-cache] INPUT... -o PROGRAM

A compiler that resolves calls of __enzyme_autodiff, __enzyme_fwddiff, __enzyme_augmentfwd,
__enzyme_reverse and __enzyme_batch. INPUT is C, C++, Rust, Fortran, .ll, .bc, or a file for the
linker. For batches, -fveclib=libmvec allows glibc's vector functions, and -Rpass-missed=batch says
what runs lane by lane."""


def _take_question(options: Namespace, rest: list[str]) -> None:
    """It is the last word that is neither a flag nor a path, or failing that the last of all."""
    words = [word for word in rest if not word.startswith("-")]
    if len(words) < 2:
        example = QUESTIONS[options.command]
        raise InputError(f"name a snapshot folder and then a question, such as {example}")
    options.question = ([word for word in words[1:] if not os.path.exists(word)] or words)[-1]
    del rest[len(rest) - 1 - rest[::-1].index(options.question)]


def _parse(arguments: Sequence[str]) -> tuple[Namespace, CommandLine]:
    """What is no option of the command is an input, or a flag for a compiler."""
    options, rest = build_parser().parse_known_args(arguments)
    for word in rest:
        if word.startswith("--") and not word.startswith(("--sysroot", "--target")):
            raise InputError(f"`gradalog {options.command}` has no option {word}; see --help")
    if options.command == "grad":  # `--at x=1 model.c`: what assigns nothing is an input
        rest += [word for word in options.at if "=" not in word and Path(word).exists()]
        options.at = [word for word in options.at if word not in rest]
    elif options.command in QUESTIONS:
        _take_question(options, rest)
    elif options.command == "rules" and options.action in ("reference", "compile") and rest:
        raise InputError(f"`gradalog rules {options.action}` takes no {rest[0]}; see --help")
    rest += [f"--disable={names}" for names in options.disable]
    rest += [f"--tape-budget={options.tape_budget}"] * (options.tape_budget is not None)
    line = CommandLine(rest)
    line.timings, line.use_cache = options.timings, not options.no_cache
    line.rules, line.engine = [*options.rules], options.engine
    return options, line


def _run(arguments: Sequence[str]) -> int:
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"gradalog {version('gradalog')}")
        return 0
    if arguments[:1] == ["cc"]:
        if arguments[1:] in ([], ["--help"], ["-h"]):
            print(_CC_USAGE)
            return 0 if arguments[1:] else 2
        from gradalog.driver.cc.command import compile_command

        return compile_command(arguments[1:])
    options, line = _parse(arguments)
    module, _, name = options.run.partition(":")
    command: Callable[..., int] = getattr(import_module(f"gradalog.{module}"), name)
    if options.command in PIPELINE:
        with STOPWATCH.watching(line.timings):
            return command(options, line)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = command(options, line)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` has seen enough
        _drop_output()
        return 0
    return status


def _drop_output() -> None:
    """Python would try to write it again when it ends."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _system_message(error: OSError) -> str:
    if error.errno not in NO_ROOM:
        return f"{error.filename or 'a file'}: {error.strerror}"
    if error.filename is None:  # Every other write names its file.
        _drop_output()
    name = error.filename or "standard output"
    return f"cannot write {name}: {error.strerror}; make room there, or choose another place"


def exit_status(command: Callable[[], int]) -> int:
    """GRADALOG_TRACEBACK=1 lets a fault of our own show its traceback."""
    try:
        try:
            return command()
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except (InputError, DatalogError, IRError) as error:
        message = str(error).rstrip()
    except BrokenPipeError:
        _drop_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        message = _system_message(error)
    except UnicodeEncodeError as error:
        message = f"{error.object[:200]!a} cannot be written in {error.encoding}; use another name"
    except MemoryError:
        message = "out of memory; give the command more, or a smaller program"
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("GRADALOG_TRACEBACK"):
            raise
        message = (
            f"this is a fault of gradalog, not of your program: {type(error).__name__}: {error}\n"
            "Run again with GRADALOG_TRACEBACK=1, and report what that prints."
        )
    print(f"gradalog: error: {message}", file=sys.stderr)
    return 1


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
