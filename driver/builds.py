"""Finished builds, and how they are kept on disk by all that they depend on."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import TypeVar

from gradalog.base.cache import cached, code_digest
from gradalog.extract.frontends.toolchain import toolchain
from gradalog.extract.rule_set import Rules
from gradalog.ir.llvm import identity

T = TypeVar("T")

_PACKAGES = ("", "base", "driver", "emit", "engine", "extract", "ir", "rules")


def kept(inputs: object, build: Callable[[], T]) -> T:
    """The `repr` of `inputs` must hold all that it depends on, besides gradalog and the machine."""
    setting = inputs, identity(), toolchain().command
    return cached("builds", code_digest(*_PACKAGES) + ascii(setting).encode(), build)


def cached_build(inputs: object, rules: Rules, use_cache: bool, build: Callable[[], T]) -> T:
    """The `repr` of `inputs` must hold the IR and all options. Warnings are shown each time."""
    if not use_cache:
        return build()

    def build_with_warnings() -> tuple[T, str]:
        said = io.StringIO()
        try:
            with redirect_stderr(said):
                return build(), said.getvalue()
        except BaseException:
            sys.stderr.write(said.getvalue())
            raise

    setting = rules.program.digest, rules.engine, os.getcwd()
    result, warnings = kept((inputs, setting), build_with_warnings)
    sys.stderr.write(warnings)
    return result
