"""Turns a function that may write its arrays into a kernel that leaves them alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradalog.extract.passes.simplify import reached_part, with_substitutes
from gradalog.ir.lines import strip_debug_info
from gradalog.ir.module import Module
from gradalog.kernels.kernel import Kernel, Writer
from gradalog.kernels.trees import Leaf, Tree, group, leaves, mapped, returned_and_set

RETURNED = "return"
"""Among the names of outputs, it stands for what the function returns."""


def _only_read(kernel: Kernel) -> set[str]:
    """The inputs that LLVM proves to be only read."""
    program = kernel.program
    module, _ = reached_part(program.module, kernel.name, (), program.rules)
    strip_debug_info(module)
    module.hide_all_but({kernel.name, *module.variables})
    native = with_substitutes(module, program.module, program.rules).simplify(False)
    parameters = Module(str(native)).header(kernel.name).parameters[len(kernel.lengths) :]
    pairs = zip(kernel.inputs, parameters, strict=False)
    return {leaf.name for leaf, each in pairs if {"readonly", "readnone"} & set(each.attributes)}


def with_writes_known(kernel: Kernel) -> Kernel:
    """Of the inputs that are marked as written, only those stay so that may be."""
    if not any(leaf.written for leaf in kernel.inputs):
        return kernel
    read = _only_read(kernel)

    def known(leaf: Leaf) -> Leaf:
        return replace(leaf, written=False) if leaf.name in read else leaf

    return replace(kernel, arguments=tuple(mapped(known, each) for each in kernel.arguments))


def _result(kernel: Kernel, outputs: Sequence[str] | None) -> Tree:
    returned, numbers = returned_and_set(kernel.result)
    changed = {leaf.name: leaf for leaf in numbers}
    written = {
        x.name: changed.get(x.name, x) for x in kernel.inputs if x.written or x.name in changed
    }
    returns = bool(leaves(returned))
    if outputs is None:
        outputs = [RETURNED] if returns else list(written)
    for name in outputs:
        if name not in written and not (name == RETURNED and returns):
            known = ", ".join([*written, *[RETURNED] * returns]) or "none"
            raise ValueError(f"`{name}` is no output of `{kernel.label}`; its outputs are: {known}")
    if not outputs:
        raise TypeError(
            f"`{kernel.label}` returns nothing and writes no argument, so has no result"
        )
    chosen = [written.get(name, returned) for name in outputs]
    return chosen[0] if len(chosen) == 1 else group(*chosen)


def pure(kernel: Kernel, outputs: Sequence[str] | None) -> Kernel:
    """Its result is the named `outputs`: by default what the function returns, or if that is
    nothing, all that it writes."""
    result = _result(kernel, outputs)
    if result == kernel.result and not any(leaf.may_change for leaf in kernel.inputs):
        return kernel
    # The function's own result keeps its lengths, since it needs room even if it is not wanted.
    writer = Writer(replace(kernel, result=result), "pure")
    if not set(kernel.lengths) <= set(writer.lengths):
        raise ValueError(f"`{kernel.label}` returns an array, so `{RETURNED}` must be an output")
    places = dict(zip(leaves(result), writer.outputs, strict=True))
    copies = {
        leaf.name: writer.copy(
            leaf, places.get(leaf) or writer.scratch(leaf), writer.inputs[leaf.name]
        )
        for leaf in kernel.inputs
        if leaf.may_change
    }
    writer.call(kernel, [places.get(x) or writer.scratch(x) for x in kernel.outputs], copies)
    return writer.finish()
