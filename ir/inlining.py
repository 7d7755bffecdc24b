"""Limits what LLVM inlines of the static functions that are called once, which it would all take.

It simplifies each caller with all that lies below, so its time grows with the square of a chain's
length. And a function that has taken in hundreds of others costs far more than they would."""

from collections import Counter

from gradalog.base.graphs import postorder
from gradalog.ir import lines
from gradalog.ir.module import Module, references

_LONGEST_CHAIN = 16
_WRAPPER = 16
"""A function of fewer instructions does not count: C++ has them in dozens of layers."""


def _keep_apart(module: Module, name: str) -> bool:
    """Tells whether that could be done."""
    attributes = module.attributes(module.first_line(name))
    if may_be := bool(attributes) and "alwaysinline" not in attributes:
        module.change_attributes(name, add=["noinline"])
    return may_be


def limit_inlining(module: Module, largest: float = float("inf")) -> None:
    """A function that would grow past `largest` instructions takes in only wrappers."""
    bodies = module.bodies()
    if len(bodies) <= _LONGEST_CHAIN:
        return
    named = {name: references(module.text(name).partition("\n")[2]) for name in bodies}
    uses = Counter(name for each in named.values() for name in each)
    once = {name for name in bodies if uses[name] == 1 and module.is_static(name)}
    callees = {name: [each for each in named[name] if each in once] for name in bodies}
    length, size = Counter[str](), Counter[str]()
    for name in postorder(bodies, callees):
        own = lines.count(module, name)
        is_full = own + sum(size[each] for each in callees[name]) > largest
        inlined = []
        for each in callees[name]:
            is_too_much = length[each] >= _LONGEST_CHAIN or (is_full and length[each] > 0)
            inlined += [] if is_too_much and _keep_apart(module, each) else [each]
        length[name] = max((length[each] for each in inlined), default=0) + (own >= _WRAPPER)
        size[name] = own + sum(size[each] for each in inlined)
