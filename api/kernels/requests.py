"""Asks for the derivative or the batch of a kernel, and calls it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from gradalog.emit.entries import Entry, Slot
from gradalog.engine import unescape_symbol
from gradalog.extract.declared import DeclaredLayout, Source
from gradalog.extract.requests.markers import requesting_functions
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.tuning import Tuning
from gradalog.ir.types import PTR
from gradalog.ir.values import Value
from gradalog.kernels.interface import Settings
from gradalog.kernels.kernel import Kernel, Named, Writer
from gradalog.kernels.trees import Leaf

_LAYOUTS = {
    "float64": DeclaredLayout([(0, 8, "double", 2)]),
    "float32": DeclaredLayout([(0, 4, "float", 2)]),
    **{f"int{8 * size}": DeclaredLayout([(0, size, "integer", 2)]) for size in (2, 4, 8)},
}
HAS_THREADS = "runs on several threads itself"
_SHARING = {
    "teams": HAS_THREADS,
    "assigns": "writes to the global variable `{}`",
    "calls": "calls `{}`, which may keep state",
    "unknown": "may write to memory that outlives its call",
}


def _argument(leaf: Leaf, activity: str, by_address: bool) -> Argument:
    """Inputs may overlap, but none is written, and each has a shadow of its own."""
    layout = leaf.dtype.removeprefix("u")
    source = Source(leaf.name, layout if by_address and layout in _LAYOUTS else None)
    in_rows, private = by_address and activity == "vector", activity not in ("scalar", "vector")
    return Argument(source, activity, apart=by_address, lanes_apart=in_rows, private=private)


def _request(
    kernel: Kernel, mode: str, inputs: list[str], outputs: list[str], **options: Any
) -> Request:
    """The inputs and the outputs have these activities."""
    fixed = "scalar" if mode == "batch" else "const"
    arguments = (
        *(Argument(Source(name), fixed) for name in kernel.lengths),
        *map(_argument, kernel.inputs, inputs, (bool(leaf.shape) for leaf in kernel.inputs)),
        *map(_argument, kernel.outputs, outputs, [True] * len(outputs)),
    )
    plain = Request(kernel.name, mode, arguments, "const", _LAYOUTS, discards_on_failure=True)
    return replace(plain, **options)


def _entry(kernel: Kernel, request: Request, settings: Settings) -> Entry:
    program = kernel.program
    usual, program.tuning = program.tuning, program.tuning | Tuning((), settings.tape_budget)
    (entry,) = program.differentiate(request, kernel.label)
    program.link()
    if requesting_functions(program.module):  # as a summary's transposed body makes
        program.resolve(below=entry.name if request.nested else None)
    program.tuning = usual
    return entry


def batch(kernel: Kernel, varying: Collection[str], width: int, settings: Settings) -> Entry:
    inputs = ["vector" if leaf.name in varying else "scalar" for leaf in kernel.inputs]
    request = _request(kernel, "batch", inputs, ["vector"] * len(kernel.outputs), width=width)
    return _entry(kernel, request, settings)


def shared_state(kernel: Kernel) -> str:
    """What the kernel does that its runs on other threads might see, if anything."""
    inputs, outputs = (["vector"] * len(each) for each in (kernel.inputs, kernel.outputs))
    program, request = kernel.program.draft(), _request(kernel, "batch", inputs, outputs, width=2)
    facts = program.analyse(request, kernel.label).facts
    rows = program.rules.derive(facts, ["shares_state"])["shares_state"]
    way, name = min(rows, key=lambda row: [*_SHARING].index(str(row[0])), default=("", ""))
    return _SHARING.get(str(way), "").format(unescape_symbol(str(name)).removeprefix("@"))


def _needs_one_lane(kernel: Kernel, request: Request) -> bool:
    program = kernel.program
    if request.width == 1 or not program.rules.companions:
        return False
    facts = program.analyse(request, kernel.label).facts
    return bool(program.rules.derive(facts, ["needs_one_lane"])["needs_one_lane"])


class Derivative:
    """Of all float outputs of a kernel, in its `active` inputs."""

    def __init__(
        self, kernel: Kernel, active: list[Leaf], mode: str, settings: Settings, **options: Any
    ) -> None:
        """The `options` are fields of the `Request`. Its `width` is the most lanes to have."""
        inputs = [
            "const" if leaf not in active else "dup" if leaf.shape or mode == "forward" else "out"
            for leaf in kernel.inputs
        ]
        outputs = ["dup" if leaf.is_float else "const" for leaf in kernel.outputs]
        request = _request(kernel, mode, inputs, outputs, nested=settings.nested, **options)
        if _needs_one_lane(kernel, request):
            request = replace(request, width=1)
        self.kernel, self.active, self.is_forward = kernel, active, mode == "forward"
        self.width, self._entry = request.width, _entry(kernel, request, settings)
        self.name = self._entry.name

    def call(self, writer: Writer, of_inputs: Named, of_outputs: Named) -> Value:
        """Each derivative is given by the address of its lanes, which lie one after the other.
        A returned float is seeded with 1."""
        kernel, builder, values = self.kernel, writer.builder, writer.operands(self.kernel, {})
        shadows = [(leaf, of_inputs) for leaf in kernel.inputs]
        shadows += [(leaf, of_outputs) for leaf in kernel.outputs]

        def operand(slot: Slot) -> Value:
            if slot.role in ("value", "seed"):
                return builder.real(1, slot.type) if slot.role == "seed" else values[slot.index]
            leaf, places = shadows[slot.index - len(kernel.lengths)]
            if slot.pointee == PTR:
                return writer.row_addresses(leaf, places[leaf.name], self.width)
            return places[leaf.name] if slot.type == PTR else writer.load(leaf, places[leaf.name])

        return builder.call(self._entry.name, self._entry.result, *map(operand, self._entry.slots))
