"""Hands the adjoints of a stencil's loads on from one iteration's reverse to the next."""

from gradalog.emit.reverse.adjoint_rules import Adjoints
from gradalog.ir.values import Value, zero


class Relays:
    """Of the loop that this block is, if it has any."""

    def __init__(self, adjoints: Adjoints, header: str) -> None:
        self.adjoints, self.builder = adjoints, adjoints.builder
        self.takers = dict(adjoints.plan.relays_adjoint[header])
        self._loads = adjoints.lookup.counting.instructions

    def _put(self, name: str, adjoint: Value | None) -> None:
        type_ = self.adjoints.width.of(self._loads[name].type)
        self.builder.store(adjoint or zero(type_), self.builder.slot("relay", name, type_))

    def _get(self, name: str) -> Value:
        type_ = self.adjoints.width.of(self._loads[name].type)
        return self.builder.load(type_, self.builder.slot("relay", name, type_))

    def arrive(self) -> None:
        for name in self.takers:
            self._put(name, None)

    def start_iteration(self) -> None:
        for name, taker in self.takers.items():
            self.adjoints.add(self._loads[taker].value, 0, self._get(name))

    def hand_on(self, name: str) -> None:
        """In place of the load's reverse."""
        self._put(name, self.adjoints.take(name).get(0))

    def depart(self) -> None:
        """While the last iteration is still the current one."""
        for name in self.takers:
            self.adjoints.load(self._loads[name], {0: self._get(name)})
