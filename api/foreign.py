"""A function of a loaded library, and which arguments fit its parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gradalog.calls import InPlaceCall
from gradalog.extract.frontends.prototypes import Formal, Prototype
from gradalog.functions import Function, Types
from gradalog.kernels.foreign import Shapes, paired, plain_call
from gradalog.kernels.interface import Settings
from gradalog.kernels.kernel import Kernel
from gradalog.kernels.traps import check_divisions
from gradalog.kernels.trees import FLOATS, Leaf, Node, Static, Tree, leaves, returned_and_set

if TYPE_CHECKING:
    from gradalog.libraries import Code


def _described(tree: Tree) -> str:
    if isinstance(tree, Static):
        return f"a {type(tree.value).__name__}"
    if isinstance(tree, Node):
        return "a dict" if tree.kind == "dict" else "a tuple"
    return tree.kind if tree else "None"


def _dtype(formal: Formal, leaf: Leaf, wanted: bool) -> str:
    if formal.dtype is None:
        return "float64" if leaf.weak or (wanted and not leaf.is_float) else leaf.dtype
    if leaf.is_float and leaf.dtype != formal.dtype and not (leaf.weak and formal.dtype in FLOATS):
        what = f"has the dtype {leaf.dtype}" if leaf.shape else "is a float"
        raise TypeError(f"`{leaf.name}` {what}, and must be of type {formal.dtype}")
    return formal.dtype


def _ranks(formal: Formal, declared: Shapes, name: str) -> tuple[int, ...] | None:
    """Those that an argument may have. None stands for any but 0."""
    if name in declared:
        return (len(declared[name]),)
    fixed = {
        "value": (0,),
        "reference": (0, 1),
        "vector": (1,),
        "slice": (len(formal.extents) or 1,),
    }
    if formal.passing in ("descriptor", "inline"):
        return (len(formal.extents),)
    return fixed.get(formal.passing, (1, len(formal.extents)) if formal.extents[1:] else None)


def _record(formal: Formal, tree: Tree, name: str, shapes: Shapes, wanted: bool) -> Tree:
    names = [member.name for member in formal.members]
    if not isinstance(tree, Node) or len(tree.children) != len(names) or set(tree.keys) - {*names}:
        raise TypeError(f"`{name}` is a struct, so pass a dict or a tuple of {', '.join(names)}")
    fitted = {
        member.name: _fitted(member, child, f"{name}.{member.name}", shapes, wanted)
        for member, child in paired(formal, tree)
    }
    return replace(tree, children=tuple(fitted[key] for key in tree.keys or names))


def _fitted(formal: Formal, tree: Tree, name: str, shapes: Shapes, wanted: bool) -> Tree:
    if formal.members:
        return _record(formal, tree, name, shapes, wanted)
    ranks = _ranks(formal, shapes, name)
    if not isinstance(tree, Leaf) or not (len(tree.shape) in ranks if ranks else tree.shape):
        expected = "a NumPy array or a list"
        if ranks:
            expected = f"an array with {ranks[-1]} dimension(s)" if ranks[0] else "a number"
        raise TypeError(f"`{name}` must be {expected}, and is {_described(tree)}")
    return replace(tree.fixed(_dtype(formal, tree, wanted)), name=name)


def _has_floats(formal: Formal) -> bool:
    if formal.members:
        return any(map(_has_floats, formal.members))
    return formal.dtype in (*FLOATS, None)


class Foreign(Function):
    _works_in_place = True

    def __init__(self, code: Code, prototype: Prototype, shapes: Shapes) -> None:
        names = [formal.name for formal in prototype.parameters]
        super().__init__(prototype.name, names, {}, code)
        self._code, self._prototype, self._shapes = code, prototype, shapes
        self._floats = dict(enumerate(map(_has_floats, prototype.parameters)))

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        return tuple(
            _fitted(formal, given[position], formal.name, self._shapes, position in wanted)
            for position, formal in enumerate(self._prototype.parameters)
        )

    def _holds_floats(self, position: int) -> bool | None:
        return self._floats.get(position)

    def _key(self, types: Types) -> object:
        return self._code.digest, self._prototype, sorted(self._shapes.items())

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        program = self._code.program(self._prototype.symbol, said)
        check_divisions(program.module)
        return plain_call(program, self._prototype, types, self._shapes, settings.nested)

    def _plan(self, given: Types) -> Callable[[list[Any]], Any]:
        call = self._compiled(given)
        writes = any(leaf.written or leaf.miswritten for leaf in call.build.inputs)
        if not (writes or returned_and_set(call.build.result)[1]):
            return call
        return InPlaceCall(call, self._prototype.may_alias, [x.weak for x in leaves(*given)])

    def __reduce__(self) -> tuple[Any, ...]:
        return self._code.function, (self._prototype.symbol,)
