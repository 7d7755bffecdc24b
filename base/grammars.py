"""Builds parsers, and keeps their tables between runs."""

import contextlib
from pathlib import Path
from typing import Any

from lark import Lark

from gradalog.base.cache import cache_directory


def build_parser(grammar: Path, **options: Any) -> Lark:
    """A cache that cannot be written only costs time."""
    kept = cache_directory() / "grammars" / grammar.stem
    with contextlib.suppress(OSError):
        kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Lark(grammar.read_text(encoding="utf-8"), parser="lalr", cache=str(kept), **options)
