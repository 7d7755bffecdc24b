"""Keeps finished builds on disk, by all that they depend on."""

from __future__ import annotations

import hashlib
import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from gradalog.engine import cached
from gradalog.extract.tables import Rules
from gradalog.extract.toolchain import toolchain
from gradalog.ir.llvm import identity

T = TypeVar("T")

_PACKAGES = ("driver", "emit", "engine", "extract", "ir", "rules")


@cache
def _release() -> bytes:
    """A digest of gradalog's own files, since a checkout changes without a new version."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for folder, _, names in sorted(os.walk(import_module(f"gradalog.{package}").__path__[0])):
            for name in sorted(names) if "__pycache__" not in folder else ():
                digest.update(name.encode() + Path(folder, name).read_bytes())
    return digest.digest()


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

    setting = inputs, rules.engine, identity(), toolchain().command, os.getcwd()
    key = _release() + rules.program.pickled_statements + ascii(setting).encode()
    result, warnings = cached("builds", key, build_with_warnings)
    sys.stderr.write(warnings)
    return result
