"""`gradalog-cc`, `gradalog-c++` and `gradalog-rustc`, for build systems that want one word."""

import sys

from gradalog.cli.main import exit_status, main, tune_interpreter


def cc() -> int:
    return main(["cc", *sys.argv[1:]])


def cxx() -> int:
    options = sys.argv[1:]
    return cc() if options in ([], ["--help"]) else main(["cc", "--driver-mode=g++", *options])


def rustc() -> int:
    from gradalog.driver.cargo.wrapper import run

    tune_interpreter()
    return exit_status(lambda: run(sys.argv[1:]))
