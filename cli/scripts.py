"""`gradalog-cc` and `gradalog-c++`, for build systems that want a compiler's name in one word."""

import sys

from gradalog.cli.main import main


def cc() -> int:
    return main(["cc", *sys.argv[1:]])


def cxx() -> int:
    options = sys.argv[1:]
    return cc() if options in ([], ["--help"]) else main(["cc", "--driver-mode=g++", *options])
