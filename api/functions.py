"""What all of gradalog's callables share: binding arguments, and compiling once for their types."""

import inspect
import keyword
import threading
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from gradalog.base.errors import Refusal
from gradalog.calls import Call, flatten, type_of
from gradalog.driver.builds import kept
from gradalog.kernels.interface import Build, RuleText, Settings
from gradalog.kernels.trees import Tree, leaves

if TYPE_CHECKING:
    from gradalog.derived import Choice
    from gradalog.kernels.kernel import Kernel
    from gradalog.kernels.linking import Part

Types = tuple[Tree, ...]

compiling = threading.RLock()
"""LLVM's options hold for the whole process, so one thread compiles at a time."""


class GradalogWarning(UserWarning):
    """A derivative was compiled, but not quite as it was asked for."""


class Origin(ABC):
    """The user's code, at the bottom of all transformations."""

    lock: AbstractContextManager[object] = nullcontext()
    """To be taken before `compiling`."""
    digest = ""
    """Of all that its `part` depends on."""

    @abstractmethod
    def load(self, build: Build) -> Call: ...

    def edition(self) -> object:
        """Another object once the kernels made so far no longer do what the code would."""
        return None

    def advice(self, refusal: str) -> str:
        """In the terms of the user's language."""
        return ""

    def part(self, warn: Callable[[str], None]) -> "Part | None":
        """For linking with other code, if that can be done."""
        return None


@dataclass(frozen=True)
class AddedRules:
    """What transformations have been given as `rules`."""

    texts: tuple[RuleText, ...] = ()
    libraries: tuple[Origin, ...] = ()
    """They hold functions that the rows name."""
    jitted: tuple[Any, ...] = ()
    """So do these."""

    def __or__(self, other: "AddedRules") -> "AddedRules":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return AddedRules(*(tuple(dict.fromkeys(ours + theirs)) for ours, theirs in pairs))

    def parts(self, warn: Callable[[str], None]) -> "list[Part]":
        return list(filter(None, (each.part(warn) for each in self.libraries)))

    @property
    def key(self) -> object:
        """Of all but the jitted functions."""
        return self.texts, [each.digest for each in self.libraries]


class Function(ABC):
    """A function of numbers and arrays that runs as native code.

    `load` gives one for each function of a library, and `grad`, `jacobian`, `vmap` and their kin
    give one for another. It is compiled at its first call with each mix of types and ranks. It can
    be pickled, called from several threads, and called inside `@njit` code.

    >>> import gradalog
    >>> lib = gradalog.load("double cube(double x) { return x * x * x; }")
    >>> isinstance(gradalog.grad(lib.cube), gradalog.Function)
    True
    """

    _works_in_place = False
    """The caller's arrays get what it writes."""

    def __init__(self, name: str, names: Sequence[str], origin: Origin) -> None:
        self.__name__, self._names, self._origin = name, tuple(names), origin
        self._defaults: dict[str, Any] = {}
        self._floats: dict[int, bool] = {}
        """Whether the parameter at a position holds floats, unless only the argument can tell."""
        self._plans: dict[Hashable, Callable[[list[Any]], Any]] = {}
        self._calls: dict[Hashable, Call] = {}
        self._derived: dict[Hashable, Any] = {}
        self._choices: dict[object, Choice] = {}

    @abstractmethod
    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        """The types that it is compiled for. The arguments `wanted` are to have derivatives."""

    @abstractmethod
    def _kernel(self, types: Types, settings: Settings) -> "Kernel": ...

    @abstractmethod
    def _key(self, types: Types) -> object | None:
        """Its `repr` determines the kernel. None if nothing does, so that it is not kept."""

    @abstractmethod
    def _with_rules(self, added: AddedRules) -> "Function":
        """The same function, whose derivatives follow these rules too."""

    def _remembered(self, added: AddedRules, make: Callable[[], "Function"]) -> "Function":
        """The same object each time, so that its compiled code is found."""
        found: Function = self._derived.get(added) or self._derived.setdefault(added, make())
        return found

    def _digest(self) -> object | None:
        """As `_key`, for all types."""
        return None

    def _bind(self, arguments: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
        names, rest = self._names, self._names[len(arguments) :]
        for name in named:
            if name not in rest:
                problem = "is given twice" if name in names else "is no parameter"
                raise TypeError(f"{self._heading()}: `{name}` {problem}")
        if len(arguments) > len(names):
            raise TypeError(f"{self._heading()} takes {len(names)} arguments, not {len(arguments)}")
        values = self._defaults | dict(named)
        try:
            return (*arguments, *[values[name] for name in rest])
        except KeyError as missing:
            raise TypeError(f"{self._heading()}: `{missing.args[0]}` is missing") from None

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != len(self._names):
            arguments = self._bind(arguments, named)
        values: list[Any] = []
        key = self._origin.edition(), flatten(arguments, values)
        if (plan := self._plans.get(key)) is None:
            plan = self._plans[key] = self._plan(tuple(map(type_of, arguments, self._names)))
        return plan(values)

    def _plan(self, given: Types) -> Callable[[list[Any]], Any]:
        return self._compiled(given)

    def _build(self, types: Types) -> Build:
        from gradalog.kernels.finishing import finish

        said: list[str] = []
        try:
            kernel = self._kernel(types, Settings(said.append))
        except Refusal as refusal:
            if advice := self._origin.advice(str(refusal)):
                raise Refusal(f"{refusal}\n{advice}", refusal.file, refusal.line) from None
            raise
        return finish(kernel, said)

    def _compiled(self, given: Types) -> Call:
        for name, count in Counter(leaf.name for leaf in leaves(*given)).items():
            if count > 1:  # kernels know their inputs by name
                raise ValueError(f"two arguments are called `{name}`; rename a key")
        with (origin := self._origin).lock, compiling:
            edition, types = origin.edition(), self._accept(given, frozenset())
            if (edition, types) not in self._calls:
                key, make = self._key(types), partial(self._build, types)
                build = kept((key, types), make) if key else make()
                for text in build.warnings:
                    warnings.warn(text, GradalogWarning, stacklevel=4)
                self._calls[edition, types] = origin.load(build)
            return self._calls[edition, types]

    def _heading(self) -> str:
        return f"{self.__name__}({', '.join(self._names)})"

    def __repr__(self) -> str:
        return f"<gradalog function {self._heading()}>"

    @property
    def __signature__(self) -> inspect.Signature:
        def parameter(name: str) -> inspect.Parameter:
            usable = name.isidentifier() and not keyword.iskeyword(name)
            default = self._defaults.get(name, inspect.Parameter.empty)
            own = name if usable else f"arg{self._names.index(name)}"
            return inspect.Parameter(own, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)

        return inspect.Signature([*map(parameter, self._names)], __validate_parameters__=False)

    @property
    def _numba_type_(self) -> object:
        """Numba asks for this of a value that it does not know."""
        from gradalog.numba.callers import numba_type

        return numba_type(self)
