"""Builds parsers, and keeps their tables between runs where it is told to."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lark import Lark, Transformer

_folders: list[Path] = []


def keep_tables_in(folder: Path) -> None:
    """Takes effect for parsers not yet built. A folder that cannot be made only costs time."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    _folders[:] = [folder]


def build_parser(name: str, starts: list[str], transformer: Transformer[Any, Any]) -> Lark:
    """From the file `name`.lark beside this one."""
    grammar = Path(__file__).with_name(f"{name}.lark").read_text()
    kept = str(_folders[0] / name) if _folders else False
    return Lark(grammar, parser="lalr", start=starts, transformer=transformer, cache=kept)
