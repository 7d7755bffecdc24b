"""Puts together again the words that LLVM has split.

Where one variant of an enum or a union has a short member, LLVM moves the other variants' doubles
and pointers in pieces too: through phis side by side, or by a load and a store for each. The rules
cannot follow a piece, so the whole word is moved beside them, and used where they are joined."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from gradalog.base.graphs import breadth_first, postorder
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.layout import round_up
from gradalog.ir.module import Module
from gradalog.ir.types import DOUBLE, I32, I64, PTR, Float, Integer
from gradalog.ir.values import Literal, Local, Value, integer_of

_WORD = 64
_FLOAT = Float("float")
_UNDEFINED = ("undef", "poison")
_CUTTERS = ("and", "or", "shl", "lshr", "trunc", "zext", "phi", "select")
_WRITERS = ("store", "call", "invoke", "atomicrmw", "cmpxchg", "fence")


class _Piece(NamedTuple):
    """The word has, from bit `offset` on, the `width` bits that start at bit `start` of `value`."""

    offset: int
    width: int
    value: Value
    start: int = 0


Pieces = tuple[_Piece, ...]


def _bits(value: Value) -> int:
    return value.type.bits if isinstance(value.type, Integer) else 32 * (value.type == _FLOAT)


def _run(mask: int | None) -> tuple[int, int] | None:
    """Where the ones of a mask start, and how many there are, if they stand together."""
    if not (ones := (mask or 0) % (1 << _WORD)):
        return None
    start = (ones & -ones).bit_length() - 1
    return (start, ones.bit_count()) if ones >> start == (1 << ones.bit_count()) - 1 else None


def _is_plain(access: Instruction) -> bool:
    """It moves a short integer or a `float`, and no alias tag says that this is a number."""
    bits = _bits(access.operands[0] if access.opcode == "store" else access.value)
    return 0 < bits < _WORD and not access.flags and not access.attached("tbaa")


def _fill_word(pieces: Sequence[_Piece]) -> bool:
    ends = [each.offset + each.width for each in pieces]
    are_bytes = all(each.width % 8 == 0 for each in pieces)
    return len(pieces) > 1 and are_bytes and [0, *ends] == [*(p.offset for p in pieces), _WORD]


class _Joiner:
    def __init__(self, module: Module, function: Function) -> None:
        self.builder, blocks = Builder(module, function), {b.name: b for b in function.blocks}
        order = postorder([function.blocks[0].name], {n: b.successors for n, b in blocks.items()})
        self.code = [(name, each) for name in order[::-1] for each in blocks[name].instructions]
        """Each instruction stands after those that dominate it."""
        self.index: dict[Value, int] = {e.value: i for i, (_, e) in enumerate(self.code) if e.name}
        self.added: dict[int, list[Instruction]] = defaultdict(list)
        """By the index of the instruction that they follow."""
        self._words: dict[Pieces, Value] = {}
        self._accepted: set[Pieces] = set()
        self._found: set[str] = set()
        """On the ways to one join: a "whole" word, one that is a "scalar", or a "patch"."""

    def _made(self, value: Value) -> Instruction:
        return self.code[self.index[value]][1] if value in self.index else Instruction("none")

    def _traced(self, piece: _Piece) -> _Piece:
        """Back through casts, shifts and masks."""
        made, (_, width, _, start) = self._made(piece.value), piece
        amount = integer_of(made.operands[-1]) if made.operands else None
        match made.opcode:
            case "trunc" | "zext" | "freeze":
                pass
            case "lshr" | "shl" if amount is not None:
                start += amount if made.opcode == "lshr" else -amount
            case "and" if (kept := _run(amount)) and kept[0] <= start <= sum(kept) - width:
                pass
            case _:
                return piece
        if not 0 <= start <= _bits(made.operands[0]) - width:
            return piece
        return self._traced(piece._replace(value=made.operands[0], start=start))

    def terms(self, value: Value) -> list[_Piece]:
        """Of a word that is a sum of pieces."""
        made = self._made(value)
        if made.opcode == "or" and "disjoint" in made.flags:
            return sorted((p for o in made.operands for p in self.terms(o)), key=lambda p: p.offset)
        ones = self._ones(value, set())
        start, end = (ones & -ones).bit_length() - 1 & ~7, round_up(ones.bit_length(), 8)
        return [_Piece(start, end - start, value, start)] if ones else []

    def _ones(self, value: Value, merged: set[Value]) -> int:
        """The bits that its casts, shifts and masks leave room for. The phis and selects in
        `merged` are already counted."""
        made, full = self._made(value), (1 << _bits(value)) - 1
        if (number := integer_of(value)) is not None or value in merged:
            return (number or 0) & full
        if made.opcode in ("phi", "select"):
            merged.add(value)
            ways = (v for v in made.operands[made.opcode == "select" :] if v.text not in _UNDEFINED)
            return reduce(or_, (self._ones(way, merged) for way in ways), 0)
        amount = integer_of(made.operands[-1]) if made.operands else None
        match made.opcode:
            case "zext":
                return (1 << _bits(made.operands[0])) - 1
            case "and" if amount is not None:
                return amount & full
            case "shl" if amount is not None:
                is_merge = self._made(made.operands[0]).opcode in ("phi", "select")
                return (full if is_merge else self._ones(made.operands[0], set())) << amount & full
        return full

    def place(self, address: Value) -> tuple[Value, int]:
        """As a base and a constant number of bytes."""
        if (made := self._made(address)).opcode == "getelementptr" and made.element:
            added, strides = self.builder.layout.displacement(made.element, made.operands[1:])
            if not strides:
                base, offset = self.place(made.operands[0])
                return base, offset + added
        return address, 0

    def _loaded(self, pieces: Pieces) -> Value | None:
        """The word, if its pieces are loaded from its bytes with no write between."""
        loads = [self._made(each.value) for each in pieces]
        if not _fill_word(pieces) or not all(e.opcode == "load" and _is_plain(e) for e in loads):
            return None
        places = {
            (base, offset + (piece.start - piece.offset) // 8)
            for piece, (base, offset) in zip(pieces, map(self._address, loads), strict=True)
        }
        at = sorted(self.index[each.value] for each in pieces)
        between = self.code[at[0] : at[-1] + 1]
        if len(places) > 1 or any(b != between[0][0] or e.opcode in _WRITERS for b, e in between):
            return None
        if any(each.start % 8 for each in pieces) or pieces[0].start:
            return None
        with self._after(at[-1]):
            return self.builder.add(replace(loads[0], type=I64, name=""))

    def _address(self, access: Instruction) -> tuple[Value, int]:
        return self.place(access.operands[-1])

    @contextmanager
    def _after(self, index: int) -> Iterator[None]:
        self.builder.block = Block("", self.added[index])
        yield

    def word(self, pieces: Pieces) -> Value:
        """One that has these pieces, and anything in its other bits."""
        traced = map(self._traced, pieces)
        pieces = tuple(each for each in traced if each.value.text not in _UNDEFINED)
        if not pieces:
            return Literal(I64, "undef")
        if pieces not in self._words:
            self._words[pieces] = self._new_word(pieces)
        elif pieces in self._accepted:
            self._found.add("scalar")
        return self._words[pieces]

    def _new_word(self, pieces: Pieces) -> Value:
        first, builder = pieces[0].value, self.builder
        if first.type == I64 and all(p.value == first and p.start == p.offset for p in pieces):
            source = self._made(first).operands[:1]
            is_scalar = any(each.type in (DOUBLE, PTR) for each in source)
            is_cast = self._made(first).opcode in ("bitcast", "ptrtoint")
            self._found.add("scalar" if is_cast and is_scalar else "whole")
            return first
        if loaded := self._loaded(pieces):
            self._found.add("whole")
            return loaded
        last = max(self.index.get(each.value, -1) for each in pieces)
        block, latest = self.code[last] if last >= 0 else ("", Instruction("none"))
        if latest.opcode not in ("phi", "select"):
            return self._patched(pieces, last)

        def chosen(piece: _Piece, way: int) -> _Piece:
            made = self._made(piece.value)
            if (
                made.opcode == latest.opcode == "phi"
                and self.code[self.index[piece.value]][0] == block
            ):
                return piece._replace(value=made.incoming(latest.labels[way]))
            if made.opcode == latest.opcode == "select" and made.operands[0] == latest.operands[0]:
                return piece._replace(value=made.operands[way])
            return piece

        result = self._words[pieces] = Local(I64, builder.fresh("word"))  # A loop comes back to it.
        kept = latest.operands[: latest.opcode == "select"]
        ways = range(len(kept), len(latest.operands))
        words = [self.word(tuple(chosen(each, way) for each in pieces)) for way in ways]
        whole = replace(latest, type=I64, name=result.name, operands=(*kept, *words))
        self.added[last].append(whole)
        return result

    def _patched(self, pieces: Pieces, last: int) -> Value:
        """A short variant is written over what was there: in memory, as in the source."""
        builder, (*lower, top) = self.builder, pieces
        self._found.add("patch")
        is_old = top.start == top.offset or self._made(top.value).opcode in ("phi", "select")
        beneath = self.word((top,)) if lower and is_old else None
        with self._after(last):
            if beneath is None:
                wide = (builder.convert(self._narrow(p), I64, signed=False) for p in pieces)
                terms = [
                    builder.binary("shl", w, p.offset) for w, p in zip(wide, pieces, strict=True)
                ]
                return reduce(lambda a, b: builder.binary("or", a, b, "disjoint"), terms)
            slot = Instruction("alloca", PTR, name=builder.fresh("word"), element=I64)
            self.added[-1].insert(0, slot)
            builder.store(beneath, slot.value)
            for each in lower:
                builder.store(self._narrow(each), builder.offset(slot.value, each.offset // 8), 1)
            return builder.load(I64, slot.value)

    def _narrow(self, piece: _Piece) -> Value:
        value, builder = piece.value, self.builder
        value = builder.emit("bitcast", I32, value) if value.type == _FLOAT else value
        value = builder.binary("lshr", value, piece.start) if piece.start else value
        return builder.convert(value, Integer(piece.width), signed=False)

    def rejoined(self, pieces: Pieces) -> Value | None:
        """None unless some way brings a whole word. Two halves are as often two numbers."""
        added, words = {at: list(each) for at, each in self.added.items()}, dict(self._words)
        self._found.clear()
        result, are_halves = self.word(pieces), pieces[0].width == pieces[1].width == 32
        if "scalar" in self._found or (
            "whole" in self._found and not (are_halves and "patch" in self._found)
        ):
            self._accepted = set(self._words)
            return result
        self.added, self._words = defaultdict(list, added), words
        return None

    def split_stores(self) -> Iterator[tuple[list[int], Pieces]]:
        """The indices of the stores that together write one word, and their pieces."""
        run: dict[tuple[Value, int], int] = {}
        for index, (_, each) in enumerate(self.code):
            if each.opcode == "store" and _is_plain(each):
                base, offset = self._address(each)
                is_apart = all(other == base and at != offset for other, at in run)
                run = (run if is_apart else {}) | {(base, offset): index}
            elif each.opcode in (*_WRITERS, "load") or each.labels:
                run = {}
            for base, start in [
                place for place, at in run.items() if self.code[at][1].alignment >= 8
            ]:
                stores, pieces, offset = [], [], 0
                while offset < _WORD and (at := run.get((base, start + offset // 8))) is not None:
                    value = self.code[at][1].operands[0]
                    stores.append(at)
                    pieces.append(_Piece(offset, _bits(value), value))
                    offset += max(_bits(value), 8)
                if _fill_word(pieces):
                    run = {}
                    yield stores, tuple(pieces)


def _drop_pieces(function: Function) -> None:
    """Those that nothing uses any more would still look like work on an address's bits."""
    code = list(function.instructions())
    pieces: dict[Value, tuple[Value, ...]] = {
        e.value: e.operands for e in code if e.opcode in _CUTTERS and _bits(e.value)
    }
    roots = (v for e in code if not e.name or e.value not in pieces for v in e.operands)
    unused = pieces.keys() - breadth_first(roots, lambda value: pieces.get(value, ()))
    for block in function.blocks:
        block.instructions = [e for e in block.instructions if not e.name or e.value not in unused]


def rejoin_words(module: Module, function: Function) -> None:
    """The function has calls in place of invokes. LLVM's names show what it has split."""
    if not any(".sroa." in each.name for each in function.instructions()):
        return
    joiner, words, gone = _Joiner(module, function), dict[Value, Value](), set[int]()
    for index, (_, each) in enumerate(joiner.code):
        if each.opcode == "or" and each.type == I64 and ".insert" in each.name:
            pieces = tuple(joiner.terms(each.value))
            if _fill_word(pieces) and (word := joiner.rejoined(pieces)):
                words[each.value] = word
                gone.add(index)
    for stores, pieces in joiner.split_stores():
        if ".sroa" in joiner.code[stores[1]][1].operands[1].text and (
            word := joiner.rejoined(pieces)
        ):
            first = joiner.code[stores[0]][1]
            joiner.added[max(stores)].append(replace(first, operands=(word, first.operands[1])))
            gone.update(stores)
    if not gone:
        return
    code = defaultdict(list, {function.blocks[0].name: joiner.added[-1]})
    for index, (name, each) in enumerate(joiner.code):
        code[name] += [*[each] * (index not in gone), *joiner.added[index]]

    def final(value: Value) -> Value:
        return final(words[value]) if value in words else value

    for block in function.blocks:
        block.instructions = [each.mapped(final) for each in code[block.name] or block.instructions]
    _drop_pieces(function)
