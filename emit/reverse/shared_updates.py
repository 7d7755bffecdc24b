"""Adds adjoints to shadows that the members of a team share. claims.c keeps them apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from gradalog.emit.loops import access_size
from gradalog.emit.reverse.claims import Claims
from gradalog.emit.reverse.frames import PrimalLookup
from gradalog.emit.shadows.memory import ATOMIC, UNSHARED, Sharing
from gradalog.ir.code import Instruction
from gradalog.ir.types import PTR, VOID, Type, scalar_of
from gradalog.ir.values import NULL, Value, integer


class Updates:
    """Of one function's reverse sweep."""

    def __init__(self, lookup: PrimalLookup) -> None:
        self.lookup, self.builder, self.plan = lookup, lookup.builder, lookup.plan
        self.claims = Claims(lookup)
        self._pages: Value = NULL
        if not self.plan.paged_update.keys().isdisjoint(lookup.counting.instructions):
            self._pages = self.claims.call("pages", PTR)

    def _shifted(self, name: str, place: Value, _: Type) -> Value:
        moved, origins = self.builder.offset(place, self.claims.shift(name)), self.lookup.origins
        if place in origins:  # Lanes go by it.
            origins[moved] = origins[place]
        return moved

    def _paged(self, place: Value, type_: Type) -> Value:
        size = integer(self.builder.layout.size(scalar_of(type_)))
        return self.builder.call("gradalog.claims.place", PTR, self._pages, place, size)

    def _hold(self, access: Instruction) -> None:
        lookup, address = self.lookup, access.operands[0] if access.opcode == "load" else None
        if address and lookup.width.count == 1 and not lookup.behind(address).sparse:
            self.claims.call(
                "hold", VOID, lookup.address(address), access_size(self.builder, access)
            )
        else:
            self.claims.call("hold", VOID, NULL, integer(0))

    @contextmanager
    def around(self, name: str, access: Instruction) -> Iterator[None]:
        """To stand around the reverse of an instruction."""
        way = self.plan.adjoint_update.get(name, "plain")
        if way == "locked":
            self._hold(access)
        elif way == "atomic":
            self.lookup.sharing = ATOMIC
        elif way != "plain":
            is_paged = name in self.plan.paged_update
            self.lookup.sharing = Sharing(self._paged if is_paged else partial(self._shifted, name))
        yield
        self.lookup.sharing = UNSHARED
        if way == "locked":
            self.claims.call("let_go", VOID)
