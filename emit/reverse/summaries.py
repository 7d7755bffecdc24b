"""Makes a summarised call in the forward sweep, with the copies that the rules order, and runs its
adjoint body in the reverse sweep."""

from functools import partial

from gradalog.emit import runtime
from gradalog.emit.extents import Extent
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.shadows.memory import Pointers
from gradalog.emit.summaries import RESULT, SummarisedCall
from gradalog.ir.values import Value, integer

_ALIGNMENT = integer(64)
"""Of a copy. A library may expect of it what its original had."""


def call_and_keep(primal: Primal, frames: Frames, name: str) -> None:
    call, builder, plan = SummarisedCall(primal, name), primal.builder, primal.plan
    extents = call.extents()
    call.check_outputs(extents)
    allocate = partial(runtime.allocate, builder, primal.heap.tape, alignment=_ALIGNMENT)

    def keep(index: int, when: Value | None = None) -> None:
        frames.save("array", name, call.copy(index, extents[index], allocate, when)[1], index)

    for index in extents if name in plan.tapes_extents else ():
        frames.save("extent", name, builder.pack(extents[index]), index)
    for index, _ in plan.copied_if_overlapping[name]:
        keep(index, call.overlaps_output(index, extents))
    for index in (index for index, _, when in plan.copied_array[name] if when == "before"):
        keep(index)
    primal.run(name, call.call)
    for index in (index for index, _, when in plan.copied_array[name] if when == "after"):
        keep(index)
    for index, row in call.arrays.items():  # Its shadow may still have pointers in it.
        if row.use == "overwrites" and primal.is_retyping(address := call.operands[index]):
            memory = primal.behind(address)
            with primal.context.outlined(builder, "clear"):
                call.clear(index, extents[index], memory)


def reverse_call(
    lookup: Pointers, frames: Frames, name: str, adjoint: Value | None
) -> list[tuple[Value, Value]]:
    """Gives each lone float among the arguments with its adjoint."""
    call, builder = SummarisedCall(lookup, name), lookup.builder
    if name in lookup.plan.tapes_extents:
        extents = {i: Extent(*builder.unpack(frames.fetch("extent", name, i))) for i in call.arrays}
    else:
        extents = call.extents()
    copied = (index for index in call.arrays if frames.has("array", name, index))
    copies = {index: frames.fetch("array", name, index) for index in copied}
    found = call.differentiate(extents, copies, {RESULT: adjoint} if adjoint else {})
    return [(call.call.operands[index], each) for index, each in found.items() if index != RESULT]
