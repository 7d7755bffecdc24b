"""The stretches of memory that a derivative notes, for overlap.c to compare when the call ends."""

from typing import NamedTuple

from gradalog.emit.plan import Plan, Usage
from gradalog.emit.statics import Statics
from gradalog.ir.builder import Builder
from gradalog.ir.types import I1, I64, PTR, VOID, Array, Struct
from gradalog.ir.values import Aggregate, Global, Value, integer

_USE = Struct((I64, I64, I64, I64, PTR))
_HEAD_WORDS, _STRETCH_WORDS = 5, 5
_START: Usage = ("argument", "shadow", "starts")


class _Stretch(NamedTuple):
    number: int
    kind: Usage
    stride: int
    size: int
    place: str


class Stretches:
    """Those of one derivative. Its entries are written last, when all are known."""

    def __init__(self, plan: Plan, statics: Statics) -> None:
        self.plan, self._statics = plan, statics
        self._stretches: dict[tuple[object, ...], _Stretch] = {}
        self.in_use = bool(plan.notes)
        noted = [*plan.notes.values(), plan.notes_start, *plan.notes_pointer.values()]
        self._most = sum(map(len, noted))

    def call(self, builder: Builder, action: str, *arguments: Value) -> None:
        words = _HEAD_WORDS + _STRETCH_WORDS * self._most
        notes = self._statics.table(builder, "overlap", words)
        numbers = [builder.reinterpret(each, I64) for each in arguments]
        builder.call(f"gradalog.overlap.{action}", VOID, notes, *numbers)

    def index(self, key: tuple[object, ...], kind: Usage, stride: int, size: int, at: str) -> Value:
        new = _Stretch(len(self._stretches), kind, stride, size, at)
        return integer(self._stretches.setdefault((*key, kind), new).number)

    def _uses(self, builder: Builder) -> Value:
        kinds = list(dict.fromkeys(each.kind for each in self._stretches.values()))

        def bits(chosen: list[Usage]) -> Value:
            return integer(sum(1 << kinds.index(kind) for kind in chosen if kind in kinds))

        rows = []
        for each in self._stretches.values():
            masks = bits([each.kind]), bits(self.plan.clashes[each.kind])
            fields = (*masks, integer(each.stride), integer(each.size), builder.string(each.place))
            rows.append(Aggregate(_USE, fields, "{}"))
        name = builder.module.fresh_name("gradalog.uses")
        table = Aggregate(Array(len(rows), _USE), tuple(rows), "[]")
        builder.module.variables[name] = f"@{name} = private constant {table}"
        return Global(PTR, name)

    def open(
        self, builder: Builder, tape: Value, pointers: dict[str, tuple[Value, Value]], at: str
    ) -> None:
        """`pointers` has the arguments that have shadows, each with its first shadow."""
        starts = {name: self.index((name,), _START, 0, 1, at) for name in self.plan.notes_start}
        self.call(builder, "open", self._uses(builder), integer(len(self._stretches)), tape)
        for name, index in starts.items():
            # The least size that LLVM is sure of, once this function is inlined into its caller.
            flags = integer(1, I1), integer(1, I1), integer(1, I1)
            sizes = [builder.call("llvm.objectsize.i64.p0", I64, p, *flags) for p in pointers[name]]
            size = builder.call("llvm.umin.i64", I64, *sizes)
            size = builder.call("llvm.umax.i64", I64, size, integer(1))
            self.call(builder, "note", index, pointers[name][0], size)

    def check(self, builder: Builder) -> None:
        self.call(builder, "check", integer(len(self._stretches)))
