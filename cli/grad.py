"""`gradalog grad`: a function's value and gradient at a point."""

import multiprocessing
import signal
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import disown_child, own_child, scratch_folder, uninterrupted
from gradalog.cli.main import exit_status
from gradalog.driver.builds import cached_build
from gradalog.driver.differences import Array
from gradalog.driver.flags import CommandLine
from gradalog.driver.grad import Library, build_code, read_point, scalar_type
from gradalog.driver.native.linker import link_library
from gradalog.driver.stages import open_request
from gradalog.emit.entries import Entry
from gradalog.extract.requests.request import Request
from gradalog.ir.types import Float
from gradalog.ir.values import spell


def _report(
    library: Library, entry: Entry, request: Request, point: list[Array], check: bool
) -> int:
    value, gradient = library.gradient(entry, point)
    rows = []
    for index, argument in enumerate(request.arguments):
        slopes = gradient[index] if argument.activity in ("dup", "out") else ()
        for element, slope in enumerate(slopes):
            name = argument.source.name + f"[{element}]" * (argument.activity == "dup")
            rows.append([f"d/d{name}", f"{slope:.12g}"])
            if check:
                found = library.slope(point, index, element)
                rows[-1] += [f"{found.slope:.12g}", "ok" if found.agrees(slope) else "DIFFERS"]
    heading = [["", "gradient", "finite differences", ""]] if check else []
    print(f"{request.function} = {value:.12g}")
    widths = [max(map(len, column)) for column in zip(*heading, *rows, strict=True)]
    for row in heading + rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if failures := sum(row[-1] == "DIFFERS" for row in rows):
        print(
            f"gradalog: {failures} of {len(rows)} values differ from finite differences; "
            "is the function smooth at this point, and are its rules right?",
            file=sys.stderr,
        )
    elif check:
        print("The gradient agrees with finite differences.")
    return int(failures > 0)


def grad(options: Namespace, line: CommandLine) -> int:
    program, request, place = open_request(options, line)
    header = program.module.header(spell(request.function))
    if not isinstance(header.result, Float):
        raise InputError(
            f"`{request.function}` does not return a float, so it has no gradient; "
            "use `gradalog emit` or `gradalog cc` for other functions"
        )
    point, result = read_point(options.at, request, header), scalar_type(header.result, None)
    request = replace(request, arguments=tuple(replace(a, apart=True) for a in request.arguments))
    with scratch_folder() as folder:
        path = Path(folder, "derivative.so")
        inputs = "grad", str(program.module), request, place, line.tuning, line.cpu
        build = partial(build_code, program, request, place, line.cpu)
        entry, code = cached_build(inputs, program.rules, line.use_cache, build)
        link_library(code, path, line.linker_flags)

        def report() -> int:
            return _report(Library(path, result), entry, request, point, options.check)

        # The user's code runs in a process of its own, so that its crash can be explained.
        context = multiprocessing.get_context("fork")
        child = context.Process(target=lambda: sys.exit(exit_status(report)), daemon=True)
        with uninterrupted():
            child.start()
            own_child(process := child.pid or 0)
        child.join()
        disown_child(process)
    if child.exitcode is not None and child.exitcode < 0:
        cause = signal.Signals(-child.exitcode)
        remedy = "check that each array in --at is as long as the function expects"
        remedy = "any message above says why" if cause == signal.SIGABRT else remedy
        raise InputError(f"`{request.function}` ended with {cause.name}; {remedy}")
    return child.exitcode or 0
