"""Draws a region's mod/ref chain as SVG, before and after its subchains are separated."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT, _GAP, _PITCH, _JOIN, _EDGE = 138, 38, 26, 46, 34, 8
_LONGEST = 21


@dataclass(frozen=True)
class Link:
    label: str
    place: str
    modifies: bool
    state: str | None
    """The state that it shares with the other members of its subchain, if it is in one."""
    proof: int


def _box(link: Link, x: float, middle: float) -> str:
    label = link.label if len(link.label) <= _LONGEST else link.label[: _LONGEST - 1] + "…"
    role, centre = "modification" if link.modifies else "reference", x + _WIDTH / 2
    return (
        f'<g class="link {role}" data-proof="{link.proof}" tabindex="0" role="button">'
        f"<title>{escape(link.label)}: a {role}</title>"
        f'<rect x="{x}" y="{middle - _HEIGHT / 2}" width="{_WIDTH}" height="{_HEIGHT}" rx="6"/>'
        f'<text x="{centre}" y="{middle - 3}">{escape(label)}</text>'
        f'<text x="{centre}" y="{middle + 12}" class="place">{escape(link.place)}</text></g>'
    )


def _wire(x: float, y: float, to_x: float, to_y: float) -> str:
    bend = (x + to_x) / 2
    return f'<path class="wire" d="M{x} {y}C{bend} {y} {bend} {to_y} {to_x} {to_y}"/>'


def _drawing(stages: Sequence[Sequence[Link]]) -> str:
    """The links of one stage stand side by side, and meet in a join."""
    height = max(map(len, stages)) * _PITCH + _EDGE
    x, middle = _EDGE, height / 2
    wires, shapes = [], [f'<circle class="end" cx="{x}" cy="{middle}" r="4"/>']
    for stage in stages:
        left, is_fork = x + _GAP, len(stage) > 1
        after = left + _WIDTH + _GAP * is_fork
        for number, link in enumerate(stage):
            y = middle + (number - (len(stage) - 1) / 2) * _PITCH
            wires += [_wire(x, middle, left, y), _wire(left + _WIDTH, y, after, middle)]
            shapes.append(_box(link, left, y))
        if is_fork:
            shapes.append(
                f'<g class="join"><rect x="{after}" y="{middle - 10}" width="{_JOIN}" height="20" '
                f'rx="10"/><text x="{after + _JOIN / 2}" y="{middle + 4}">join</text></g>'
            )
        x = after + _JOIN * is_fork
    wires.append(_wire(x, middle, x + _GAP, middle))
    shapes.append(f'<circle class="end" cx="{x + _GAP}" cy="{middle}" r="4"/>')
    return f'<svg width="{x + _GAP + _EDGE}" height="{height}">{"".join(wires + shapes)}</svg>'


def _separated(links: Sequence[Link]) -> Iterator[list[Link]]:
    for state, run in itertools.groupby(links, lambda link: link.state):
        members = list(run)
        yield from [members] if state else ([link] for link in members)


def before_and_after(links: Sequence[Link]) -> tuple[str, str]:
    return _drawing([[link] for link in links]), _drawing(list(_separated(links)))
