"""Prints steps as a tree that fits a screen, with the source lines of the values in it."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from gradalog.driver.messages.places import aligned, printable, rule_place
from gradalog.workbench.steps import DEEPEST_ABSENCE, Explainer, Step

_FOLDED = 1_000_000
"""Steps are opened in the order of their depth, which is this for those that stay shut."""
_FEW_FAILURES = 4
_WIDEST = 72


@dataclass(eq=False)
class _Node:
    step: Step
    absences: int = 0
    """How many absent rows stand right above it."""
    skipped: int = 0
    """How many steps of its own relation were left out above it."""
    children: "list[_Node]" = field(default_factory=list)


class Outline:
    def __init__(self, root: Step, explainer: Explainer, height: int | None) -> None:
        """`height` is the number of steps to show. With None, no step of a proof is left out."""
        self._explainer, self._places = explainer, explainer.places
        self._root, self._whole = _Node(root), height is None
        opened, order = set[object](), itertools.count()
        pending, room = [(0, next(order), self._root)], (height or 0) - 1
        while pending:
            cost, _, node = heapq.heappop(pending)
            key = node.step.kind, node.step.relation, node.step.row
            is_last = any(reason.kind == "derived" for reason in node.step.reasons)
            is_deep = node.absences >= DEEPEST_ABSENCE and not is_last
            if key in opened or is_deep:
                continue
            children = self._children(node)
            fits = cost < _FOLDED and len(children) <= room
            if not children or not (fits or self._whole or node is self._root):
                continue
            opened.add(key)
            node.children, room = [child for child, _ in children], room - len(children)
            for child, price in children:
                if child.step.reasons:
                    heapq.heappush(pending, (cost + price, next(order), child))

    def _children(self, node: _Node) -> list[tuple[_Node, int]]:
        step, is_root = node.step, node is self._root
        absences = node.absences + 1 if step.kind == "absent" else 0
        if self._whole:
            return [(_Node(reason, absences), 1) for reason in step.reasons]
        if step.kind == "absent":
            is_short = is_root or not step.lead or len(step.reasons) <= _FEW_FAILURES
            shown = [reason for reason in step.reasons if is_short or reason is step.lead]
            return [(_Node(r, absences), 1 if r is step.lead else _FOLDED) for r in shown]
        if step.lead and not is_root and not self._explainer.tells(step):
            return []
        obstacles = [reason for reason in step.reasons if reason.is_obstructed]
        if step.lead and self._explainer.moves_on(step.lead) and not is_root:
            obstacles = []
        found = []
        for reason in step.reasons:
            if reason in obstacles:
                found.append((_Node(reason), 0))
            elif reason is step.lead and (is_root or not obstacles):
                found.append((self._past_repeats(step, reason), 1))
            elif is_root and reason.kind != "true":
                found.append((_Node(reason), 0 if self._explainer.tells(reason) else _FOLDED))
            elif reason.is_users or (reason.kind == "given" and not (step.lead or obstacles)):
                found.append((_Node(reason), _FOLDED))
        return found

    @staticmethod
    def _past_repeats(above: Step, step: Step) -> _Node:
        """Goes on to where the main line is about to leave the recursion of `above`."""
        node, below, distance = _Node(step), step, 0
        while below.lead and distance - node.skipped < 2 and below.lead.kind == "derived":
            below, distance = below.lead, distance + 1
            if below.relation == above.relation:
                node.step, node.skipped = below, distance
        return node

    def _walk(self, node: _Node, own: str, below: str) -> Iterator[tuple[str, _Node]]:
        yield own, node
        for child in node.children:
            is_last = child is node.children[-1]
            marks = ("└ ", "  ") if is_last else ("├ ", "│ ")
            # A lone reason stands right below its row, so that a long chain stays on the screen.
            if len(node.children) == 1 and not self._whole and node is not self._root:
                marks = ("← ", "")
            yield from self._walk(child, below + marks[0], below + marks[1])

    def _notes(self, node: _Node) -> str:
        step = node.step
        notes = [f"stops {rule_place(step.stops)}"] if step.stops else []
        notes += [rule_place(step.rule)] if step.rule else ["fact"] * (step.kind == "given")
        if node.skipped:
            notes.append(f"{node.skipped} step(s) further")
        if self._whole and step.reasons and not node.children and step.kind == "derived":
            notes.append("proved elsewhere")
        return ", ".join(notes)

    def __str__(self) -> str:
        rows, named, nodes = [], [], list(self._walk(self._root, "", ""))
        for prefix, node in nodes:
            values = self._explainer.values(node.step)
            named += values
            where = self._places.where(values[0]) if values else ""
            rows.append((where, prefix + printable(node.step.text), self._notes(node)))
        gutter = max(len(where) for where, _, _ in rows)
        width = max((len(text) for _, text, _ in rows if len(text) <= _WIDEST), default=0)
        tree = "\n".join(
            f"{where.ljust(gutter)}{'  ' * bool(gutter)}{text.ljust(width)}  {notes}".rstrip()
            for where, text, notes in rows
        )
        parts = [tree, self._legend(named)]
        if not self._explainer.prover.is_exact:
            parts += ["There are too many proofs to compare them all, so a smaller one may exist."]
        if not self._whole and any(len(n.children) < len(n.step.reasons) for _, n in nodes):
            parts += ["Some steps are folded; ask about any row above, or add --all."]
        return "\n\n".join(filter(None, parts))

    def _legend(self, names: list[str]) -> str:
        places, by_line = self._places, dict[tuple[str, int], list[str]]()
        for name in dict.fromkeys(names):
            if place := places.place(name):
                by_line.setdefault((place.file, place.line), []).append(name)
        rows: list[tuple[str, str]] = []
        for _, own in sorted(by_line.items()):
            values = (name for name in own if name in places.values)
            said = (f"{places.short(name)} is the {places.label(name)}" for name in values)
            texts = filter(None, [places.source(own[0]).strip(), "; ".join(said)])
            rows += zip([places.where(own[0]), ""], texts, strict=False)
        return aligned(rows)
