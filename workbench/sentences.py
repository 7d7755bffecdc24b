"""Puts a proof into plain sentences, in the source's terms, by the tags of its relations."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from gradalog.driver.messages.places import Places, Spot, printable
from gradalog.driver.messages.refusals import messages
from gradalog.driver.pipeline import print_warning
from gradalog.engine import Declaration, unescape_symbol
from gradalog.engine.provenance.matching import Bindings
from gradalog.engine.provenance.model import Model, shares_subject
from gradalog.extract.frontends.source_names import readable
from gradalog.workbench.steps import DEEPEST_ABSENCE, Step
from gradalog.workbench.tags import GAP, Sought, Tag, is_variable, read_tags

_NOUNS = {
    "load of": ("`{}`", "the value read"),
    "store to": ("the store to `{}`", "the store"),
    "address in": ("the address of `{}`", "the address"),
    "variable": ("`{}`", "a variable"),
    "parameter": ("the parameter `{}`", "a parameter"),
    "call of": ("`{}(...)`", "the call"),
}
"""With a name that the source has, and without."""
_RESULTS = {
    "+": "sum", "-": "difference", "sub": "difference", "*": "product", "/": "quotient",
    "fneg": "negation", "fmuladd": "multiply-add", "icmp": "comparison", "fcmp": "comparison",
    "select": "choice",
}  # fmt: skip


def _below(step: Step, seen: set[Step], absences: int = 0) -> Iterator[Step]:
    """Its reasons, and theirs along each one's main line and through what keeps a row absent."""
    is_top = not seen
    seen.add(step)
    absences = absences + 1 if step.kind == "absent" else 0
    for reason in step.reasons:
        yield reason
        if reason.kind != "absent":
            is_followed = is_top or step.kind == "absent" or reason is step.lead
        else:
            is_akin = shares_subject(step.row, reason.row)
            is_followed = absences < DEEPEST_ABSENCE and (is_akin or not absences)
        if is_followed and reason not in seen:
            yield from _below(reason, seen, absences)


def _fit(sought: Sought, step: Step, bindings: Bindings) -> Bindings | None:
    if (step.relation, step.kind == "absent") != (sought.relation, sought.is_absent):
        return None
    found = dict(bindings)
    for term, cell in zip(sought.terms, step.row, strict=True):
        if is_variable(term):
            if cell is None or found.setdefault(term, cell) != cell:
                return None
        elif term not in ("_", f'"{cell}"' if isinstance(cell, str) else str(cell)):
            return None
    return found


def _find(rows: Sequence[Sought], step: Step, bindings: Bindings) -> tuple[Step, Bindings] | None:
    """The first step that fits each row in turn, at or below the one before."""
    if not rows:
        return step, bindings
    for each in chain([step], _below(step, set())):
        if (found := _fit(rows[0], each, bindings)) is not None:
            return _find(rows[1:], each, found)
    return None


class Narrator:
    def __init__(self, model: Model, places: Places) -> None:
        self._model, self._places = model, places
        self._tags: dict[str, list[Tag]] = {}

    def tell(self, step: Step) -> dict[str, list[str]]:
        """The sentences under "says" and "remedies", if there are any."""
        if step.relation in ("refusal", "warning") and step.kind != "absent":
            (message,) = messages(self._places, [tuple(map(str, step.row))])
            return {"says": [message.text]}
        told: dict[str, list[str]] = {}
        topic, named = set(step.row[:1]), set[object]()
        for tag, bindings in self._fitting(step, set()):
            is_remedy = tag.kind == "remedy"
            # A remedy may be read alone, so it spells everything out.
            text = self._filled(tag.text, bindings, set() if is_remedy else named & topic)
            told.setdefault("remedies" if is_remedy else "says", []).append(text)
            if not is_remedy:
                named.update(bindings[name] for name, part in GAP.findall(tag.text) if not part)
        return {key: list(dict.fromkeys(texts)) for key, texts in told.items()}

    def _fitting(self, step: Step, seen: set[Step]) -> Iterator[tuple[Tag, Bindings]]:
        if not step.relation or step in seen:
            return
        seen.add(step)
        declaration = self._model.program.declarations[step.relation]
        if declaration.name not in self._tags:
            self._tags[declaration.name], faults = read_tags(self._model.program, declaration)
            for fault in faults:
                print_warning(printable(fault))
        cells = zip(declaration.columns, step.row, strict=True)
        columns = {column.name: cell for column, cell in cells if cell is not None}
        for tag in self._tags[declaration.name]:
            is_apt = tag.is_absent == (step.kind == "absent")
            if not (is_apt and (found := _find(tag.rows, step, columns))):
                continue
            if tag.kind == "because":
                yield from self._fitting(found[0], seen)
            elif self._can_say(tag, declaration, found[1]):
                yield tag, found[1]
            elif tag.kind == "absent":
                return

    def _can_say(self, tag: Tag, declaration: Declaration, bindings: Bindings) -> bool:
        """To say that a value is not saved is wrong if the question left the value open, and also
        if it is saved for another reason than the one that was asked about."""
        gaps = {name for name, _ in GAP.findall(tag.text)}
        named = (bindings.get(c.name) if c.name in gaps else None for c in declaration.columns)
        is_denied = tag.kind == "absent" and gaps and self._model.matching(declaration.name, *named)
        return gaps <= bindings.keys() and not is_denied

    def _filled(self, text: str, bindings: Bindings, pronouns: set[object]) -> str:
        def fill(gap: re.Match[str]) -> str:
            cell = bindings[gap[1]]
            place, spot = self._places.place(cell), self._places.spot(cell)
            # In a rule, line 0 and "*" stand for all lines and all functions.
            if gap[2] == "line":
                return str(place.line if place else 0)
            if gap[2] == "function":
                return place.function if place else "*"
            if gap[2] == "array":
                words = self.array(str(cell))
            elif not spot:
                return unescape_symbol(str(cell))
            else:
                words = "it" if cell in pronouns else self._noun(cell, spot) + self._where(cell)
            return words if gap.start() else words[0].upper() + words[1:]

        return printable(GAP.sub(fill, text))

    def array(self, address: str) -> str:
        """The one that the address points into."""
        if name := self._places.variable(address):
            return f"the array `{name}`"
        base = self._places.base(address)
        spot, where = self._places.spot(base), self._where(base)
        if spot and where and spot.kind in ("call of", "load of"):
            return f"the array whose address comes from {self._noun(base, spot)}{where}"
        return "an array"

    def _where(self, cell: object) -> str:
        if not (place := self._places.place(cell)) or not place.line:
            return ""
        is_clear = self._places.own_files == [place.file]
        return f" on line {place.line}" if is_clear else f" at {self._places.where(cell)}"

    def _noun(self, cell: object, spot: Spot) -> str:
        if spot.kind == "result of" or (spot.kind, spot.name) == ("call of", "fmuladd"):
            return f"the {_RESULTS.get(spot.name, 'value')}"
        if spot.kind not in _NOUNS:
            return f"the {spot.kind}"
        (named, nameless), place = _NOUNS[spot.kind], self._places.place(cell)
        name = readable(self._places.origins.get(spot.name, spot.name).removesuffix("[]"))
        source = "\n".join(self._places.lines(place.file)) if place else ""
        # The compiler names values too, and those names mean nothing to the user.
        if not re.fullmatch(r"(?!i\d+$|_[ZRQ])[^\W\d][\w:]*", name):
            return nameless
        if source and spot.kind != "call of" and not re.search(rf"(?i)\b{name}\b", source):
            return nameless
        if spot.name.endswith("[]"):
            name += _subscript(name, self._places.source(cell), spot.has_plain_index)
        return named.format(name)


def _subscript(array: str, line: str, is_plain: bool) -> str:
    """As the source's line has it, if only one of those there can be meant."""
    written = set(re.findall(rf"\b{array}((?:\[[^][]*\])+)", line))
    if len(written) > 1 and is_plain:
        written = {each for each in written if each[1:-1].strip().isidentifier()}
    return str(written.pop()) if len(written) == 1 else "[]"
