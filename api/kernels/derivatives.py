"""The kernels of gradients, of tangents, and of products of a vector and a Jacobian."""

from __future__ import annotations

from dataclasses import replace

from gradalog.ir.values import Value
from gradalog.kernels.interface import Fault, Settings
from gradalog.kernels.kernel import Kernel, Writer, scalar_type
from gradalog.kernels.requests import Derivative
from gradalog.kernels.trees import Leaf, Node, Tree, floats, group, mapped, matched, over_floats


def _derivatives(tree: Tree) -> Tree:
    return over_floats(lambda leaf: replace(leaf, name=f"d{leaf.name}", written=False), tree)


def _not_single(inner: Kernel, what: str) -> str:
    return (
        f"a gradient is of a single float, and `{inner.label}` gives {what}; "
        "use jacobian or vjp, or for a tuple has_aux or outputs"
    )


def main_and_rest(inner: Kernel, has_aux: bool) -> tuple[Tree, Tree]:
    if not has_aux:
        return inner.result, None
    if not isinstance(inner.result, Node) or len(inner.result.children) != 2:
        raise TypeError(f"with has_aux, `{inner.label}` must give a pair: a result and the rest")
    return inner.result.children[0], inner.result.children[1]


def _loss_and_rest(inner: Kernel, has_aux: bool) -> tuple[Leaf, Tree]:
    loss, rest = main_and_rest(inner, has_aux)
    if not isinstance(loss, Leaf) or (loss.shape and not loss.written) or not loss.is_float:
        what = loss.kind if isinstance(loss, Leaf) else "a tuple"
        raise TypeError(_not_single(inner, what))
    return loss, rest


def gradient(
    inner: Kernel, wrt: Tree, with_value: bool, has_aux: bool, settings: Settings
) -> Kernel:
    loss, rest = _loss_and_rest(inner, has_aux)
    # As a returned float, the loss lets the rules leave out work that only it would need.
    writer = Writer(replace(inner, result=rest), "loss", scalar_type(loss.dtype))
    if loss.shape:  # as when C gives its result through a pointer
        with writer.failing_if(writer.builder.compare("ne", writer.count(loss), 1)):
            writer.fail(Fault.TYPE, _not_single(inner, "an array of {}"), writer.count(loss))
    writer.call(inner, [place := writer.scratch(loss), *writer.outputs])
    returning = writer.finish(writer.load(loss, place))
    derivative = Derivative.of(returning, floats(wrt), "reverse", settings, 1, "out", with_value)

    slopes, loss = _derivatives(wrt), Leaf(f"?{loss.name}", loss.dtype)
    if with_value:
        result: Tree = group(group(loss, rest) if has_aux else loss, slopes)
    else:
        result = group(slopes, rest) if has_aux else slopes
    writer = Writer(replace(inner, result=result), "gradient")
    places, count = list(writer.outputs), len(floats(wrt))
    value_place = places.pop(0) if with_value else None
    start = len(places) - count if with_value else 0
    of_inputs = {leaf.name: writer.clear(leaf, places.pop(start)) for leaf in floats(wrt)}
    value = derivative.call(writer, places, of_inputs, list(map(writer.zeros, floats(rest))))
    if value_place:
        writer.builder.store(value, value_place)
    return writer.finish()


def _shaped(given: Tree, pairs: list[tuple[Leaf, Leaf]]) -> Tree:
    """Derivatives that are given take the types and the lengths of their values."""
    like = {other.name: leaf for leaf, other in pairs}

    def shaped(leaf: Leaf) -> Leaf:
        model = like.get(leaf.name, leaf)
        return Leaf(leaf.name, model.dtype, model.shape)

    return mapped(shaped, given)


def require_floats(inner: Kernel, result: Tree) -> None:
    if not floats(result):
        raise TypeError(f"`{inner.label}` gives no floats, so it has no derivative")


def tangent(inner: Kernel, wrt: Tree, tangents: Tree, settings: Settings) -> Kernel:
    """Its last argument is the tangents. It gives the result and the result's tangent."""
    require_floats(inner, inner.result)
    pairs = list(matched(wrt, tangents, "the tangent"))
    derivative = Derivative.of(inner, floats(wrt), "forward", settings)
    arguments = (*inner.arguments, _shaped(tangents, pairs))
    result = group(inner.result, _derivatives(inner.result))
    writer = Writer(replace(inner, arguments=arguments, result=result), "tangent")
    of_inputs: dict[str, Value] = {}
    for leaf, other in pairs:
        given = writer.inputs[other.name]
        of_inputs[leaf.name] = (
            given if leaf.shape else writer.copy(leaf, writer.scratch(leaf), given)
        )
    count = len(inner.outputs)
    of_outputs = list(map(writer.clear, floats(inner.result), writer.outputs[count:]))
    derivative.call(writer, writer.outputs[:count], of_inputs, of_outputs)
    return writer.finish()


def cotangent(inner: Kernel, wrt: Tree, seeds: Tree, settings: Settings) -> Kernel:
    """Its last argument is the result's cotangent. It gives the result and those of `wrt`."""
    require_floats(inner, inner.result)
    pairs = list(matched(inner.result, seeds, "the cotangent"))
    derivative = Derivative.of(inner, floats(wrt), "reverse", settings)
    arguments = (*inner.arguments, _shaped(seeds, pairs))
    result = group(inner.result, _derivatives(wrt))
    writer = Writer(replace(inner, arguments=arguments, result=result), "cotangent")
    count = len(inner.outputs)
    places = zip(floats(wrt), writer.outputs[count:], strict=True)
    of_inputs = {leaf.name: writer.clear(leaf, place) for leaf, place in places}
    # The reverse sweep consumes its seeds.
    copies = [writer.copy(x, writer.scratch(x), writer.inputs[seed.name]) for x, seed in pairs]
    derivative.call(writer, writer.outputs[:count], of_inputs, copies)
    return writer.finish()
