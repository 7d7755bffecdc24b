"""`gradalog report`: one self-contained page with the decisions beside the source.

The template escapes all text, and the script puts its JSON into text nodes. The page's policy lets
no script run but ours, and lets nothing be fetched.
"""

import base64
import hashlib
import os
from argparse import Namespace
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gradalog.base.errors import InputError
from gradalog.base.files import refuse_overwriting, staged
from gradalog.base.scratch import write_file
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.refusals import messages
from gradalog.engine import Row
from gradalog.engine.provenance.model import Fact
from gradalog.workbench.sentences import Narrator
from gradalog.workbench.steps import Explainer, Step
from gradalog.workbench.subject import Subject
from gradalog.workbench.why import COPIES, DECISIONS, about, decisions

_RELATIONS = (
    "typed", "float_part", "target", "object_holds", "tape_bytes", "frame_bytes", "chain_link",
    "position", "subchain", "redone", "checkpointed", "tape_copy",
)  # fmt: skip
_MOST_CHAINS, _LONGEST_CHAIN = 40, 40
_CONTEXT, _SHORT_FILE = 3, 150
_HERE = Path(__file__).parent


class Decision(NamedTuple):
    label: str
    """A line's decisions of one kind share a chip if their labels are the same."""
    title: str
    proof: int


@dataclass
class Line:
    decisions: dict[str, list[Decision]] = field(default_factory=dict)
    """By kind: one of `DECISIONS`, "inactive", "type", or of a loop "redone" or "checkpointed"."""
    tape: Counter[str] = field(default_factory=Counter)
    """The bytes that its values take, by frame."""
    copies: list[str] = field(default_factory=list)
    """The arrays that are always copied to the tape here."""
    loops: list[int] = field(default_factory=list)
    """The bytes of an iteration, for each loop that begins here and has a tape."""


class Link(NamedTuple):
    name: str
    role: str
    proof: int
    stage: Row
    """The members of a subchain have the same, and stand side by side."""


class Chain(NamedTuple):
    regions: list[str]
    scope: str
    links: list[Link]
    stages: list[list[Link]]


class Findings:
    """What report.html shows. A proof is the index of its root among `steps`."""

    def __init__(self, subject: Subject) -> None:
        self.places = places = subject.places
        self._model = model = subject.model([*DECISIONS, *_RELATIONS])
        self._explainer, self._proofs = Explainer(model, places), dict[Step, int]()
        self.files: dict[str, dict[int, Line]] = defaultdict(lambda: defaultdict(Line))
        self.unplaced: dict[str, Line] = defaultdict(Line)
        self.counts = Counter[str]()
        for name in places.values:
            self._add_value(name)
        self.frames = {str(frame): int(size) for frame, size in model.rows("frame_bytes")}
        for loop in filter(places.blocks.__contains__, self.frames):
            self._line(loop).loops.append(self.frames[loop])
        for relation in ("redone", "checkpointed"):
            for loop in dict.fromkeys(str(row[0]) for row in model.rows(relation)):
                self._add(relation, loop, about(model, relation, loop))
        self.messages = [
            (relation, each.text, self._proof(Fact(relation, each.row)))
            for relation in ("refusal", "warning")
            for each in messages(places, model.rows(relation))
        ]
        self.chains, self.chains_left_out = self._chains()
        narrator = Narrator(model, places)
        self.steps = [
            {key: value for key, value in step.items() if key not in ("relation", "row")}
            for step in self._explainer.to_json(list(self._proofs), narrator.tell)
        ]

    def _line(self, name: str) -> Line:
        place = self.places.place(name)
        return self.files[place.file][place.line] if place else self.unplaced[name]

    def _proof(self, fact: Fact) -> int:
        return self._proofs.setdefault(self._explainer.explain(fact), len(self._proofs))

    def _add(self, kind: str, name: str, fact: Fact, label: str = "") -> None:
        title = f"{self.places.short(name)}: {label or self.places.label(name)}"
        decided = self._line(name).decisions.setdefault(kind, [])
        decided.append(Decision(label, title, self._proof(fact)))
        self.counts[kind] += 1

    def _add_value(self, name: str) -> None:
        model = self._model
        for kind in COPIES:
            for row in model.matching(kind, name):
                self._add(kind, name, Fact(kind, row), self._array(row[2]))
        for _, _, address, when in model.matching("tape_copy", name):
            self._line(name).copies += [self._array(address)] * (when == "always")
        for kind in (each for each in decisions(model, name) if each not in COPIES):
            label = self.places.label(name) if kind == "taped" else ""
            self._add(kind, name, about(model, kind.replace("inactive", "active"), name), label)
        for kind in sorted({str(row[2]) for row in model.matching("typed", name)}):
            self._add("type", name, Fact("typed", (name, None, kind)), self._type(name, kind))
        for _, frame, size in model.matching("tape_bytes", name):
            self._line(name).tape[str(frame)] += int(size)

    def _array(self, address: object) -> str:
        return f"{name}[]" if (name := self.places.variable(str(address))) else "an array"

    def _type(self, name: str, kind: str) -> str:
        """`double*` for a pointer to nothing but doubles."""
        objects = (object_ for _, object_ in self._model.matching("target", name))
        held = {row[1] for each in objects for row in self._model.matching("object_holds", each)}
        return f"{held.pop()}*" if kind == "pointer" and len(held) == 1 else kind

    def listing(self, file: str) -> list[tuple[int, str, Line]]:
        """The lines that have decisions, and those around them."""
        source, lines = dict(enumerate(self.places.lines(file), 1)), self.files[file]
        reach = _SHORT_FILE if len(source) <= _SHORT_FILE else _CONTEXT
        near = {each for number in lines for each in range(number - reach, number + reach + 1)}
        shown = sorted(lines.keys() | (near & source.keys()))
        return [(number, source.get(number, ""), lines.get(number, Line())) for number in shown]

    def describe(self, name: str) -> str:
        """A frame, a scope or an object, in words."""
        places, function = self.places, name.removesuffix(":(body)")
        if function in places.origins:
            short = places.short(function)
            return f"call of {places.origins[function] if short == function else short}"
        label = places.label(name) or ("the caller's memory" if name == "outside" else name)
        return f"{label} at {places.where(name)}" if places.place(name) else label

    def _link(self, row: Row) -> Link:
        member = Fact("subchain", (*row[:2], None, row[2]))
        states = self._model.matching(member.relation, *member.row)
        fact, stage = (member, states[0][:3]) if states else (Fact("chain_link", row), row)
        return Link(str(row[2]), str(row[3]), self._proof(fact), stage)

    def _chains(self) -> tuple[list[Chain], int]:
        """Regions whose chains are alike are drawn once, and separated chains come first."""
        positions = {link: (scope, at) for link, scope, at in self._model.rows("position")}
        chains: dict[Row, list[Row]] = defaultdict(list)
        for row in sorted(self._model.rows("chain_link"), key=lambda row: positions[row[2]]):
            chains[*row[:2], positions[row[2]][0]].append(row)
        alike: dict[tuple[Row, ...], list[Row]] = defaultdict(list)
        for key, rows in chains.items():
            if len(rows) > 1:
                alike[tuple(row[2:] for row in rows)].append(key)
        forked = {(*row[:2], positions[row[3]][0]) for row in self._model.rows("subchain")}
        short = [keys for links, keys in alike.items() if len(links) <= _LONGEST_CHAIN]
        drawn = []
        for keys in sorted(short, key=lambda keys: keys[0] not in forked)[:_MOST_CHAINS]:
            objects = (self.describe(str(key[0])) for key in keys)
            regions = [each.removeprefix("call of ").removeprefix("parameter ") for each in objects]
            links = list(map(self._link, chains[keys[0]]))
            stages = [list(run) for _, run in groupby(links, lambda link: link.stage)]
            drawn.append(Chain(regions, self.describe(str(keys[0][2])), links, stages))
        return drawn, len(alike) - len(drawn)


def page(subject: Subject) -> str:
    script = (_HERE / "report.js").read_text("utf-8")
    templates = Environment(
        loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    return templates.get_template("report.html").render(
        request=subject.analysis.request,
        findings=Findings(subject),
        places=subject.places,
        normpath=os.path.normpath,
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def report(options: Namespace, line: CommandLine) -> int:
    if options.output.suffix not in (".html", ".htm") and not options.output.is_char_device():
        raise InputError(f"{options.output}: the report's name must end in .html")
    refuse_overwriting([options.output], [*line.sources, *line.rules])
    subject = Subject(options, line)
    if subject.analysis.request.mode == "batch":
        raise InputError("the report is about derivatives; for a batch, use `query` and `why`")
    with staged(options.output) as draft:
        write_file(draft, page(subject).encode(errors="replace"))
    return 0
