"""The functions that transformations give. Each builds its kernel on that of the one inside."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from gradalog import kernels
from gradalog.functions import Function, Types
from gradalog.kernels.interface import Settings
from gradalog.kernels.trees import Leaf, Tree, floats, group, leaves, mapped

if TYPE_CHECKING:
    from gradalog.kernels.kernel import Kernel

D = TypeVar("D", bound="Derived")


class Choice(NamedTuple):
    """The arguments that have derivatives."""

    positions: tuple[int, ...]
    single: bool = False
    """Its derivative stands alone, and not in a tuple."""

    def of(self, arguments: Sequence[Tree]) -> Tree:
        chosen = [arguments[position] for position in self.positions]
        return chosen[0] if self.single else group(*chosen)


def derive(kind: Callable[..., D], inner: Function, *options: Hashable) -> D:
    """The same object each time, so that `grad(f)(x)` in a loop finds its compiled code."""
    key = (kind, options)
    found = inner._derived.get(key) or inner._derived.setdefault(key, kind(inner, *options))
    return cast(D, found)


def no_floats(name: str, function: Function) -> TypeError:
    return TypeError(
        f"`{name}` of {function.__name__} holds no floats, so it has no derivative; "
        "name another parameter in wrt"
    )


class Derived(Function):
    def __init__(
        self, verb: str, inner: Function, options: tuple[Any, ...], more: Sequence[str] = ()
    ) -> None:
        """`more` are parameters after those of `inner`."""
        more = [name + "'" * len(inner._names) if name in inner._names else name for name in more]
        name = f"{verb}({inner.__name__})" if verb else inner.__name__
        super().__init__(name, (*inner._names, *more), inner._defaults, inner._origin)
        self._inner, self._options = inner, options

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        return self._inner._accept(given, wanted)

    def _own(self, types: Types) -> Types:
        """Those of the function inside."""
        return types[: len(self._inner._names)]

    def _key(self, types: Types) -> object | None:
        inner = self._inner._key(self._own(types))
        return inner and (type(self).__name__, self._options, inner)

    def _holds_floats(self, position: int) -> bool | None:
        return self._inner._holds_floats(position)

    def __reduce__(self) -> tuple[Any, ...]:
        return derive, (type(self), self._inner, *self._options)


class Pure(Derived):
    """The user's function, on copies of the arrays that it writes."""

    def __init__(self, inner: Function, outputs: tuple[str, ...] | None) -> None:
        super().__init__("", inner, (outputs,))

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        return kernels.purity.pure(self._inner._kernel(types, settings, said), *self._options)


class _Derivative(Derived):
    """Its options start with the `Choice`."""

    _budget: int | None = None

    @property
    def _choice(self) -> Choice:
        return cast(Choice, self._options[0])

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        count = len(self._inner._names)
        own = self._inner._accept(given[:count], wanted | set(self._choice.positions))
        for position in self._choice.positions:
            if not floats(own[position]):
                raise no_floats(self._names[position], self._inner)
        return (*own, *given[count:])

    def _parts(
        self, types: Types, settings: Settings, said: list[str]
    ) -> tuple[Kernel, Tree, Settings]:
        settings = replace(settings, tape_budget=self._budget or settings.tape_budget)
        inner = self._inner._kernel(self._own(types), replace(settings, nested=True), said)
        return inner, self._choice.of(inner.arguments), settings


class Gradient(_Derivative):
    def __init__(
        self, inner: Function, choice: Choice, budget: int | None, with_value: bool, has_aux: bool
    ) -> None:
        verb = "value_and_grad" if with_value else "grad"
        super().__init__(verb, inner, (choice, budget, with_value, has_aux))
        self._budget, self._with_value, self._has_aux = budget, with_value, has_aux

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        inner, wrt, settings = self._parts(types, settings, said)
        return kernels.derivatives.gradient(inner, wrt, self._with_value, self._has_aux, settings)


class Tangent(_Derivative):
    """Its last argument has a tangent for each of the chosen ones."""

    def __init__(self, inner: Function, choice: Choice) -> None:
        super().__init__("jvp", inner, (choice,), ["the tangents"])

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        inner, wrt, settings = self._parts(types, settings, said)
        return kernels.derivatives.tangent(inner, wrt, types[-1], settings)


class Cotangent(_Derivative):
    """Its last argument is the cotangent of the result."""

    def __init__(self, inner: Function, choice: Choice, budget: int | None) -> None:
        super().__init__("vjp", inner, (choice, budget), ["the cotangent"])
        self._budget = budget

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        inner, wrt, settings = self._parts(types, settings, said)
        return kernels.derivatives.cotangent(inner, wrt, types[-1], settings)


class Jacobian(_Derivative):
    def __init__(
        self, inner: Function, choice: Choice, budget: int | None, mode: str | None, has_aux: bool
    ) -> None:
        super().__init__("jacobian", inner, (choice, budget, mode, has_aux))
        self._budget, self._mode, self._has_aux = budget, mode, has_aux

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        inner, wrt, settings = self._parts(types, settings, said)
        return kernels.jacobians.jacobian(inner, wrt, self._mode, self._has_aux, settings)


class Mapped(Derived):
    def __init__(
        self, inner: Function, in_axes: tuple[int | None, ...], lenient: bool, out_axis: int
    ) -> None:
        """If `lenient`, a number where an array should be mapped is shared by all rows."""
        super().__init__("vmap", inner, (in_axes, lenient, out_axis))
        self._in_axes, self._lenient, self._out_axis = in_axes, lenient, out_axis

    def _axes(self, types: Types) -> dict[str, int]:
        axes = {}
        for tree, axis in zip(types, self._in_axes, strict=True):
            for leaf in leaves(tree) if axis is not None else ():
                rank = len(leaf.shape)
                if axis is not None and -rank <= axis < rank:
                    axes[leaf.name] = axis % rank
                elif rank or not self._lenient:
                    raise ValueError(
                        f"`{leaf.name}` is {leaf.kind}, so it has no axis {axis} to map"
                    )
        if not axes:
            raise ValueError(f"{self._heading()} has no array to map over")
        return axes

    def _own(self, types: Types) -> Types:
        axes = self._axes(types)

        def row(leaf: Leaf) -> Leaf:
            if (axis := axes.get(leaf.name)) is None:
                return leaf
            return replace(leaf, shape=(*leaf.shape[:axis], *leaf.shape[axis + 1 :]))

        return tuple(mapped(row, tree) for tree in types)

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        try:
            rows = self._inner._accept(self._own(given), wanted)
        except TypeError as error:
            raise TypeError(f"{error} (in each row of {self.__name__}; see in_axes)") from None
        dtypes = {leaf.name: leaf.dtype for leaf in leaves(*rows)}
        return tuple(mapped(lambda leaf: leaf.fixed(dtypes[leaf.name]), tree) for tree in given)

    def _kernel(self, types: Types, settings: Settings, said: list[str]) -> Kernel:
        axes = self._axes(types)
        inner = self._inner._kernel(self._own(types), replace(settings, nested=True), said)
        rows = next(leaf.shape[axes[leaf.name]] for leaf in leaves(*types) if leaf.name in axes)
        return kernels.rows.over_rows(inner, axes, self._out_axis, rows, settings)
