"""Asks for the derivative of a kernel, and calls it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from gradalog.emit.entries import Entry
from gradalog.engine import unescape_symbol
from gradalog.extract.declared import DeclaredLayout, Source
from gradalog.extract.requests.request import Argument, Request
from gradalog.extract.tuning import Tuning
from gradalog.ir.code import attribute_argument
from gradalog.ir.module import Module
from gradalog.ir.types import PTR
from gradalog.ir.values import Value, spell
from gradalog.kernels.interface import Settings
from gradalog.kernels.kernel import Kernel, Writer, scalar_type
from gradalog.kernels.trees import Leaf

LAYOUTS = {
    "float64": DeclaredLayout([(0, 8, "double", 2)]),
    "float32": DeclaredLayout([(0, 4, "float", 2)]),
    **{f"int{8 * size}": DeclaredLayout([(0, size, "integer", 2)]) for size in (2, 4, 8)},
}


def source_of(leaf: Leaf, by_address: bool) -> Source:
    layout = leaf.dtype.removeprefix("u")
    return Source(leaf.name, layout if by_address and layout in LAYOUTS else None)


def entry_of(kernel: Kernel, request: Request, settings: Settings) -> Entry:
    program = kernel.program
    usual, program.tuning = program.tuning, program.tuning | Tuning((), settings.tape_budget)
    try:
        (entry,) = program.differentiate(request, kernel.label)
    finally:
        program.tuning = usual
    program.link()
    return entry


def _takes_pointer(module: Module, helper: str) -> bool:
    own = module.header(spell(helper)).parameters if spell(helper) in module.functions else ()
    types = (x.type for x in own if attribute_argument(x.attributes, "sret") is None)
    return any(leaf.type == PTR for type_ in types for leaf in module.layout.leaves(type_))


def _needs_one_lane(kernel: Kernel, request: Request) -> bool:
    """A custom rule runs once for each lane, so it cannot be given memory or a tape by address."""
    program = kernel.program
    helpers = {x for _, x in program.rules.companions if _takes_pointer(program.module, x)}
    if not helpers:
        return False
    rows = program.rules.derive(program.analyse(request, kernel.label).facts, ["custom_call"])
    return any(unescape_symbol(str(helper)) in helpers for _, _, helper in rows["custom_call"])


@dataclass(frozen=True)
class Derivative:
    """Of all float outputs of a kernel, in some of its inputs."""

    kernel: Kernel
    entry: Entry
    width: int

    @classmethod
    def of(
        cls,
        kernel: Kernel,
        active: Collection[Leaf],
        mode: str,
        settings: Settings,
        width: int = 1,
        result: str = "const",
        result_used: bool = True,
    ) -> Derivative:
        """`result` is the activity of what the kernel's function returns, if anything. `width`
        is the most lanes that it is to have."""
        names = {leaf.name for leaf in active}
        arguments = [Argument(Source(name), "const") for name in kernel.lengths]
        for leaf in kernel.inputs:
            activity = "dup" if leaf.shape or mode == "forward" else "out"
            source = source_of(leaf, bool(leaf.shape))
            # Inputs may overlap, but none is written, and each has a shadow of its own.
            activity = activity if leaf.name in names else "const"
            arguments.append(Argument(source, activity, apart=bool(leaf.shape), private=True))
        for leaf in kernel.outputs:
            activity = "dup" if leaf.is_float else "const"
            arguments.append(Argument(source_of(leaf, True), activity, apart=True, private=True))
        request = Request(
            kernel.name,
            mode,
            tuple(arguments),
            result,
            LAYOUTS,
            settings.nested,
            result_used=result_used,
            width=width,
            discards_on_failure=True,
        )
        if width > 1 and _needs_one_lane(kernel, request):
            request = replace(request, width=1)
        return cls(kernel, entry_of(kernel, request, settings), request.width)

    def call(
        self,
        writer: Writer,
        outputs: Sequence[Value],
        of_inputs: Mapping[str, Value],
        of_outputs: Sequence[Value],
    ) -> Value:
        """Each derivative is given by the address of its lanes, which lie one after the other.
        `of_outputs` has those of the float outputs. A returned float is seeded with 1."""
        kernel, builder = self.kernel, writer.builder
        values, first = writer.operands(kernel, outputs), len(kernel.lengths)
        following = iter(of_outputs)
        places = [of_inputs.get(leaf.name) for leaf in kernel.inputs]
        places += [next(following) if leaf.is_float else None for leaf in kernel.outputs]
        operands = []
        for slot in self.entry.slots:
            if slot.role in ("value", "seed"):
                is_seed = slot.role == "seed"
                operands.append(builder.real(1, slot.type) if is_seed else values[slot.index])
                continue
            leaf = [*kernel.inputs, *kernel.outputs][slot.index - first]
            place = places[slot.index - first]
            assert place is not None
            if slot.pointee == PTR:
                place = writer.row_addresses(leaf, place, self.width)
            elif slot.type != PTR:
                place = builder.load(scalar_type(leaf.dtype), place)
            operands.append(place)
        return builder.call(self.entry.name, self.entry.result, *operands)
