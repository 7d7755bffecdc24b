"""Rows of text in aligned columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gradalog.driver.messages.places import printable


def aligned(rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
