"""The functions that transformations give. Each builds its kernel on that of the one inside.

What writes those kernels imports the whole compiler, which a process that finds them cached can
spare. So it is imported on first use.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gradalog.functions import AddedRules, Function, Types
from gradalog.kernels.interface import Settings
from gradalog.kernels.trees import Leaf, floats, group, leaves, mapped_all

if TYPE_CHECKING:
    from gradalog.kernels.kernel import Kernel

D = TypeVar("D", bound="Derived")

_VECTORS = {"jvp": "the tangents", "vjp": "the cotangent"}


class Choice(NamedTuple):
    """The arguments that have derivatives."""

    positions: tuple[int, ...]
    single: bool = False
    """Its derivative stands alone, and not in a tuple."""


def derive(kind: Callable[..., D], inner: Function, *options: Hashable) -> D:
    """The same object each time, so that `grad(f)(x)` in a loop finds its compiled code."""
    key = (kind, options)
    found: D = inner._derived.get(key) or inner._derived.setdefault(key, kind(inner, *options))
    return found


def no_floats(name: str, function: Function) -> TypeError:
    return TypeError(
        f"`{name}` of {function.__name__} holds no floats, so it has no derivative; "
        "name another parameter in wrt"
    )


class Derived(Function):
    """The user's function, on copies of the arrays that it writes. Its option is the `outputs`."""

    def __init__(self, inner: Function, *options: Any) -> None:
        super().__init__(inner.__name__, inner._names, inner._origin)
        self._defaults, self._floats = inner._defaults, inner._floats
        self._inner, self._options = inner, options

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        return self._inner._accept(given, wanted)

    def _own(self, types: Types) -> Types:
        """Those of the function inside."""
        return types[: len(self._inner._names)]

    def _key(self, types: Types) -> object | None:
        inner = self._inner._key(self._own(types))
        return inner and (type(self).__name__, self._options, inner)

    def _digest(self) -> object | None:
        inner = self._inner._digest()
        return inner and (type(self).__name__, self._options, inner)

    def _with_rules(self, added: AddedRules) -> Function:
        return derive(type(self), self._inner._with_rules(added), *self._options)

    def _kernel(self, types: Types, settings: Settings) -> "Kernel":
        from gradalog.kernels.transformations import pure

        return pure(self._inner._kernel(types, settings), *self._options)

    def __reduce__(self) -> tuple[Any, ...]:
        return derive, (type(self), self._inner, *self._options)


class Derivative(Derived):
    def __init__(
        self,
        inner: Function,
        verb: str,
        choice: Choice,
        budget: int | None = None,
        has_aux: bool = False,
        mode: str | None = None,
        workers: int = 1,
    ) -> None:
        """The `verb` names the transformation. A "jvp" or a "vjp" takes its vector last."""
        super().__init__(inner, verb, choice, budget, has_aux, mode, workers)
        self.__name__, self._choice = f"{verb}({inner.__name__})", choice
        if name := _VECTORS.get(verb):
            self._names += (name + "'" * len(self._names) if name in self._names else name,)

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        own = self._inner._accept(self._own(given), wanted | set(self._choice.positions))
        for position in self._choice.positions:
            if not floats(own[position]):
                raise no_floats(self._names[position], self._inner)
        return (*own, *given[len(own) :])

    def _kernel(self, types: Types, settings: Settings) -> "Kernel":
        from gradalog.kernels.transformations import gradient, jacobian, product

        verb, choice, budget, has_aux, mode, workers = self._options
        settings = replace(settings, tape_budget=budget or settings.tape_budget)
        inner = self._inner._kernel(self._own(types), replace(settings, nested=True))
        chosen = [inner.arguments[position] for position in choice.positions]
        wrt = chosen[0] if choice.single else group(*chosen)
        if verb in _VECTORS:
            return product(inner, wrt, types[-1], verb == "jvp", settings)
        if verb == "jacobian":
            return jacobian(inner, wrt, mode, has_aux, workers, settings)
        return gradient(inner, wrt, verb == "value_and_grad", has_aux, settings)


class Mapped(Derived):
    def __init__(
        self,
        inner: Function,
        in_axes: Sequence[int | None],
        lenient: bool,
        out_axis: int,
        workers: int,
    ) -> None:
        """If `lenient`, a number where an array should be mapped is shared by all rows."""
        super().__init__(inner, in_axes, lenient, out_axis, workers)
        self.__name__ = f"vmap({inner.__name__})"
        self._in_axes, self._lenient, self._out_axis = in_axes, lenient, out_axis
        self._workers = workers

    def _axes(self, types: Types) -> dict[str, int]:
        axes = {}
        pairs = zip(types, self._in_axes, strict=True)
        for leaf, axis in ((x, at) for tree, at in pairs if at is not None for x in leaves(tree)):
            rank = len(leaf.shape)
            if -rank <= axis < rank:
                axes[leaf.name] = axis % rank
            elif rank or not self._lenient:
                raise ValueError(f"`{leaf.name}` is {leaf.kind}, so it has no axis {axis} to map")
        if not axes:
            raise ValueError(f"{self._heading()} has no array to map over")
        return axes

    def _own(self, types: Types) -> Types:
        axes = self._axes(types)

        def row(leaf: Leaf) -> Leaf:
            others = (name for axis, name in enumerate(leaf.shape) if axis != axes.get(leaf.name))
            return replace(leaf, shape=tuple(others))

        return mapped_all(row, types)

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        try:
            rows = iter(leaves(*self._inner._accept(self._own(given), wanted)))
        except TypeError as error:
            raise TypeError(f"{error} (in each row of {self.__name__}; see in_axes)") from None
        return mapped_all(lambda leaf: replace(next(rows), shape=leaf.shape), given)

    def _kernel(self, types: Types, settings: Settings) -> "Kernel":
        from gradalog.kernels.transformations import over_rows

        axes = self._axes(types)
        inner = self._inner._kernel(self._own(types), replace(settings, nested=True))
        rows = next(leaf.shape[axes[leaf.name]] for leaf in leaves(*types) if leaf.name in axes)
        return over_rows(inner, axes, self._out_axis, rows, self._workers, settings)
