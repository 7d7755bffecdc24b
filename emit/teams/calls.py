"""Calls the derivatives of a team function: a team runs them, each member with its own tape."""

from collections.abc import Callable, Sequence

from gradalog.emit import runtime
from gradalog.emit.arithmetic import add
from gradalog.emit.context import Context, Interface
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.targets import call_across, call_of, code_attributes
from gradalog.ir.teams import launcher_of, team_attributes
from gradalog.ir.types import I1, I32, I64, PTR, VOID, Struct, Type
from gradalog.ir.values import NULL, Value, integer, zero

Work = Callable[[Builder, list[Value], Value], None]
"""Writes what a member does, with the arguments and with its tape."""

_RECORD = Struct((I64, PTR))
"""The frame of a team's call: what team.c gave as it closed, and the members' frames."""


class TeamCall:
    def __init__(self, context: Context, builder: Builder, callee: Interface) -> None:
        self.context, self.builder, self.callee = context, builder, callee
        self._plan, self._statics = context.plan, context.statics

    def _run(self, team: Value, tape: Value, arguments: Sequence[Value], work: Work) -> Value:
        """Gives what the team leaves as it closes."""
        builder, module, statics = self.builder, self.context.module, self._statics
        tables = {"sparse": statics.sparse_table} if self._plan.uses_sparse_shadows else {}
        tables |= {"overlap": statics.overlap_notes} if self._plan.notes else {}
        parked = [builder.call(f"gradalog.{k}.park", PTR, at(builder)) for k, at in tables.items()]
        operands = [team, tape, *parked, *arguments]
        attributes = code_attributes(module, origin := self.callee.function)
        marks = team_attributes(launcher_of(module, origin.name) or "")
        name, types = module.fresh_name("gradalog.member"), [each.type for each in operands]
        member, given = Builder.define(module, name, VOID, types, " ".join([*attributes, *marks]))
        own, current = given[2 : 2 + len(parked)], statics.member(member)
        own_tape = member.call("gradalog.team.join", PTR, *given[:2], current)
        statics.reset_own(member)
        for (stem, at), table in zip(tables.items(), own, strict=True):
            member.call(f"gradalog.{stem}.join", VOID, at(member), table)
        work(member, given[2 + len(parked) :], own_tape)
        for (stem, at), table in zip(tables.items(), own, strict=True):
            member.call(f"gradalog.{stem}.leave", VOID, at(member), table)
        member.call("gradalog.team.leave", VOID, given[0], current)
        member.ret()
        call_across(builder, call_of(member.function, operands), attributes)
        for (stem, at), table in zip(tables.items(), parked, strict=True):
            builder.call(f"gradalog.{stem}.unpark", VOID, at(builder), table)
        return builder.call("gradalog.team.close", I64, team)

    def _open(self, tape: Value) -> Value:
        may_rewind = integer(int(self._plan.mode != "forward"), I1)
        current = self._statics.member(self.builder)
        return self.builder.call("gradalog.team.open", PTR, current, tape, may_rewind)

    def _call(self, member: Builder, role: str, results: Sequence[Type], *given: Value) -> Value:
        call = Instruction("call", Struct(tuple(results)), given)
        return self.context.call(member, self.callee.function, role, call)

    def _room(self) -> Value:
        return self.builder.convert(self.builder.call("gradalog.team.room", I32), I64)

    @staticmethod
    def _own(member: Builder, array: Value, type_: Type) -> Value:
        return member.offset(
            array, member.convert(member.call("gradalog.team.index", I32), I64), type_
        )

    def run(self, role: str, arguments: list[Value], tape: Value | None) -> None:
        """A derivative that keeps no frame. The tape, if it takes one, follows the arguments."""

        def work(member: Builder, given: list[Value], own: Value) -> None:
            self._call(member, role, (), *given, *[own] * bool(tape))

        self._run(self._open(tape or NULL), tape or NULL, arguments, work)

    def follow(self, role: str, arguments: list[Value], loop: Value) -> None:
        """In a followed run of this loop."""

        def work(member: Builder, given: list[Value], _: Value) -> None:
            own = member.call("gradalog.spans.join", PTR, given[-1])
            self._call(member, role, (), *given[:-1], own)
            member.call("gradalog.spans.leave", VOID, own)

        self._run(self._open(NULL), NULL, [*arguments, loop], work)

    def record(self, arguments: list[Value], tape: Value) -> Value:
        """Gives the call's frame."""
        builder = self.builder
        frames = runtime.allocate(builder, tape, builder.binary("mul", self._room(), 8))

        def work(member: Builder, given: list[Value], own: Value) -> None:
            frame = member.extract(self._call(member, "record", [PTR], *given[1:], own), 0)
            member.store(frame, self._own(member, given[0], PTR))

        left = self._run(self._open(tape), tape, [frames, *arguments], work)
        record = runtime.allocate(builder, tape, integer(builder.layout.size(_RECORD)))
        builder.store(left, record)
        builder.store(frames, builder.offset(record, 8))
        return record

    def reverse(self, record: Value, arguments: list[Value]) -> list[Value]:
        """Gives the adjoints of the arguments, each added up over the members in their order."""
        builder, types = self.builder, self.callee.active_types
        left, frames = builder.load(I64, record), builder.load(PTR, builder.offset(record, 8))
        team = builder.call("gradalog.team.reopen", PTR, self._statics.member(builder), left)
        count = self._room()
        sizes = (builder.binary("mul", count, builder.layout.size(each)) for each in types)
        arrays = [builder.call("gradalog.buffer.allocate", PTR, size) for size in sizes]

        def work(member: Builder, given: list[Value], _: Value) -> None:
            frame = member.load(PTR, self._own(member, given[0], PTR))
            results = self._call(member, "reverse", types, frame, *given[1 + len(types) :])
            for adjoint, array in zip(member.unpack(results), given[1:], strict=False):
                member.store(adjoint, self._own(member, array, adjoint.type), 4)

        self._run(team, NULL, [frames, *arrays, *arguments], work)
        return [self._total(each, type_, count) for each, type_ in zip(arrays, types, strict=True)]

    def _total(self, array: Value, type_: Type, count: Value) -> Value:
        builder, total = self.builder, self.builder.variable(type_, "total")
        builder.store(zero(type_), total)
        with self.context.outlined(builder, "total"), builder.repeat(count) as index:
            part = builder.load(type_, builder.offset(array, index, type_), 4)
            builder.store(add(builder, builder.load(type_, total), part), total)
        builder.call("gradalog.buffer.free", VOID, array)
        return builder.load(type_, total)
