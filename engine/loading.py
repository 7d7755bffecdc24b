"""Loads rule files as a program, through the cache."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from gradalog.base.cache import cached, code_digest
from gradalog.engine.language.sources import Source, read_sources
from gradalog.engine.program import Program


def load_program(paths: Sequence[Path], internal: Iterable[Path] = ()) -> Program:
    """The files, in order and with all that they include, as one checked program. Other files may
    declare a name of the `internal` ones again, for a relation of their own."""
    return _load(read_sources(paths), tuple(sorted(map(str, internal))))


@functools.lru_cache(maxsize=16)
def _load(sources: tuple[Source, ...], internal: tuple[str, ...]) -> Program:
    def build() -> Program:
        # Imported here, so that a cache hit loads neither lark nor the checks.
        from gradalog.engine.compilation import compile_program

        return compile_program(sources, internal)

    return cached("programs", code_digest("engine") + ascii((sources, internal)).encode(), build)
