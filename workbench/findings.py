"""What the report shows: each line's decisions, and the chains, with their proofs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from gradalog.driver.messages.refusals import Wording
from gradalog.engine import Row
from gradalog.engine.provenance.model import Fact
from gradalog.workbench.chain_drawing import Link
from gradalog.workbench.steps import Explainer, Step
from gradalog.workbench.subject import Subject
from gradalog.workbench.why import DECISIONS, about, decisions

_RELATIONS = (
    "typed", "float_part", "target", "object_holds", "tape_bytes", "frame_bytes", "chain_link",
    "subchain", "redone", "checkpointed",
)  # fmt: skip
_MOST_CHAINS, _LONGEST_CHAIN = 40, 40
LineKey = tuple[str, int]


@dataclass(frozen=True)
class Decision:
    kind: str
    """One of `DECISIONS`, "inactive", "type", or of a loop "redone" or "checkpointed"."""
    name: str
    label: str
    proof: int


@dataclass
class Line:
    decisions: list[Decision] = field(default_factory=list)
    tape: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """The bytes that its values take, by frame."""
    loops: list[str] = field(default_factory=list)
    """Those that begin here and have a tape."""


@dataclass(frozen=True)
class Chain:
    regions: list[str]
    scope: str
    links: list[Link]


class Findings:
    def __init__(self, subject: Subject) -> None:
        self._analysis, self.places = subject.analysis, subject.places
        self.model = subject.model([*DECISIONS, *_RELATIONS])
        self.explainer = Explainer(self.model, self.places)
        self.proofs: dict[Step, int] = {}
        self.frames = {str(frame): int(size) for frame, size in self.model.rows("frame_bytes")}
        self.lines: dict[LineKey, Line] = defaultdict(Line)
        self.unplaced: dict[str, int] = {}
        for name in self.places.values:
            self._add_value(name)
        for frame in self.frames:
            if frame in self.places.blocks:
                self.lines[self._key(frame)].loops.append(frame)
        for relation in ("redone", "checkpointed"):
            for loop in dict.fromkeys(str(row[0]) for row in self.model.rows(relation)):
                proof = self._proof(about(self.model, relation, loop))
                self.lines[self._key(loop)].decisions.append(
                    Decision(relation, loop, "loop", proof)
                )
        self.chains, self.chains_left_out = self._chains()

    def _key(self, name: str) -> LineKey:
        """What has no place gets a line to itself, in the file without a name."""
        if place := self.places.place(name):
            return place.file, place.line
        return "", self.unplaced.setdefault(name, len(self.unplaced) + 1)

    def _proof(self, fact: Fact) -> int:
        step = self.explainer.why([fact]) or self.explainer.why_not(fact)
        return self.proofs.setdefault(step, len(self.proofs))

    def _add_value(self, name: str) -> None:
        model, label = self.model, self.places.values[name].label
        found = []
        for kind in decisions(model, name):
            proof = self._proof(about(model, kind.replace("inactive", "active"), name))
            found.append(Decision(kind, name, label, proof))
        for kind in sorted({str(row[2]) for row in model.matching("typed", name)}):
            proof = self._proof(Fact("typed", (name, None, kind)))
            found.append(Decision("type", name, self._type(name, kind), proof))
        if found:
            self.lines[self._key(name)].decisions += found
        for _, frame, size in model.matching("tape_bytes", name):
            self.lines[self._key(name)].tape[str(frame)] += int(size)

    def _type(self, name: str, kind: str) -> str:
        """`double*` for a pointer to nothing but doubles."""
        objects = (object_ for _, object_ in self.model.matching("target", name))
        held = {row[1] for each in objects for row in self.model.matching("object_holds", each)}
        return f"{held.pop()}*" if kind == "pointer" and len(held) == 1 else kind

    def messages(self) -> Iterator[tuple[str, str, int]]:
        """Each refusal and warning, with its text and its proof."""
        analysis = self._analysis
        for relation in ("refusal", "warning"):
            proofs: list[int] = []

            def prove(relation: str, rows: list[Row], proofs: list[int] = proofs) -> list[str]:
                proofs += [self._proof(Fact(relation, row)) for row in rows]
                return [""] * len(rows)

            wording = Wording(analysis.prepared, analysis.request, analysis.place, prove)
            texts = wording.messages({relation: list(self.model.rows(relation))}, relation)
            yield from ((relation, *each) for each in zip(texts, proofs, strict=True))

    def describe(self, name: str) -> str:
        """A frame, a scope or an object, in words."""
        places = self.places
        if spot := places.spot(name):
            where = places.brief(places.place(name))
            return f"{spot.label} at {where}" if where else spot.label
        function = name.removesuffix(":(body)")
        if function not in places.origins:
            return name
        short = places.short(function)
        return f"call of {places.origins[function] if short == function else short}"

    def _link(self, row: Row) -> Link:
        object_, field_, link, role = row
        spot = self.places.spot(link)
        member = Fact("subchain", (object_, field_, None, link))
        states = self.model.matching(member.relation, *member.row)
        return Link(
            spot.label if spot else str(link),
            self.places.brief(self.places.place(link)),
            role == "modification",
            str(states[0][2]) if states else None,
            self._proof(member if states else Fact("chain_link", row)),
        )

    def _chains(self) -> tuple[list[Chain], int]:
        """Regions whose chains are alike are drawn once, and separated chains come first."""
        facts = self._analysis.facts
        scopes = {row[0]: row[1] for row in facts["block_scope"]}
        positions = {link: (scopes[block], at) for link, block, at in facts["located"]}
        positions |= {link: (scope, at) for link, _, scope, at in facts["construct"]}
        chains: dict[Row, list[Row]] = defaultdict(list)
        for row in sorted(self.model.rows("chain_link"), key=lambda row: positions[row[2]]):
            chains[*row[:2], positions[row[2]][0]].append(row)
        alike: dict[tuple[Row, ...], list[Row]] = defaultdict(list)
        for key, rows in chains.items():
            if len(rows) > 1:
                alike[tuple(row[2:] for row in rows)].append(key)
        forked = {(*row[:2], positions[row[3]][0]) for row in self.model.rows("subchain")}
        short = [keys for links, keys in alike.items() if len(links) <= _LONGEST_CHAIN]
        drawn = [
            Chain(
                list(dict.fromkeys(self._region(str(key[0])) for key in keys)),
                self.describe(str(keys[0][2])),
                list(map(self._link, chains[keys[0]])),
            )
            for keys in sorted(short, key=lambda keys: keys[0] not in forked)[:_MOST_CHAINS]
        ]
        return drawn, len(alike) - len(drawn)

    def _region(self, name: str) -> str:
        if name == "outside":
            return "the caller's memory"
        return self.describe(name).removeprefix("call of ").removeprefix("parameter ")
