"""`load`: compiled code whose functions Python can call and transform."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from gradalog.base.errors import InputError
from gradalog.extract.frontends.prototypes import Prototype
from gradalog.extract.tuning import suggestion
from gradalog.foreign import Code, code_of
from gradalog.functions import Function, compiling
from gradalog.ir.values import symbol
from gradalog.sources import Shape, declared_shapes, read_contents
from gradalog.variables import Variable, assign

Path = str | os.PathLike[str]
Named = TypeVar("Named", Prototype, Variable)


def _called(name: str, known: Sequence[Named]) -> list[Named]:
    by_symbol = [each for each in known if symbol(each.symbol) == name]
    return by_symbol or [each for each in known if each.name == name]


class Library:
    """The functions and global variables of some compiled sources, as attributes. `load` makes one.

    An overloaded function of C++ is reached by its symbol, as in `lib["_Z4normPKdi"]`.

    >>> import gradalog
    >>> lib = gradalog.load("int twice(int n) { return 2 * n; }")
    >>> lib.twice(n=21), dir(lib)
    (42, ['twice'])
    """

    def __init__(self, code: Code) -> None:
        self._code: Code
        vars(self)["_code"] = code

    def _variable(self, name: str) -> Variable | None:
        found = _called(name, self._code.contents.variables)
        if found[1:]:
            symbols = ", ".join(f"`{symbol(each.symbol)}`" for each in found)
            raise AttributeError(f"there are several variables `{name}`; choose one of {symbols}")
        return found[0] if found else None

    def __getitem__(self, name: str) -> Function:
        found = _called(name, self._code.contents.prototypes)
        if len(found) == 1:
            return self._code.function(found[0].symbol)
        if found:
            symbols = ", ".join(f'lib["{symbol(each.symbol)}"]' for each in found)
            raise KeyError(f"there are several functions `{name}`; choose one of {symbols}")
        hidden = "it must not be static or inline, and in Rust it needs #[no_mangle]"
        raise KeyError(f"there is no function `{name}`; {suggestion(name, dir(self), hidden)}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_code":
            raise AttributeError(name)
        try:
            self.__dict__[name] = function = self[name]
        except KeyError as error:
            if variable := self._variable(name):
                memory = self._code.memory(variable)
                return memory if memory.ndim else memory.item()
            raise AttributeError(error.args[0]) from None
        return function

    def __setattr__(self, name: str, value: Any) -> None:
        if not (variable := self._variable(name)):
            known = [each.name for each in self._code.contents.variables]
            remedy = suggestion(name, known, "only those can be set")
            raise AttributeError(f"`{name}` is no global variable of the library; {remedy}")
        assign(variable, self._code.memory(variable), value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"`{name}` cannot be deleted from a library")

    def __dir__(self) -> list[str]:
        contents = self._code.contents
        known: list[Prototype | Variable] = [*contents.prototypes, *contents.variables]
        return sorted({each.name for each in known if not each.obstacle})

    def __repr__(self) -> str:
        return f"<gradalog library of {', '.join(dir(self)) or 'no functions'}>"

    def _digest(self) -> object:
        return self._code.digest, self._code.contents.shapes

    @property
    def _numba_type_(self) -> object:
        """Numba asks for this of a value that it does not know."""
        from gradalog.numba.callers import library_type

        return library_type(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self._code,)


def load(
    *sources: Path | Sequence[Path],
    flags: str | Sequence[str] = (),
    rules: Path | Sequence[Path] = (),
    shapes: Mapping[str, Shape | Mapping[str, Shape]] | None = None,
    language: str | None = None,
) -> Library:
    """Compiles C, C++, Rust, Fortran or LLVM IR, and gives its functions.

    Args:
        sources: files, or source text. A string that holds a newline or a brace is text.
        flags: for the compilers and the linker, as on the command line: "-I include -lgsl".
        rules: rule files, or their text.
        shapes: the shapes of array parameters, which each call then checks. An entry is for a
            parameter in all functions, as `{"x": "n"}`, or for one function, as
            `{"solve": {"a": ("n", "n + 1")}}`. A length is a number, an expression in integer
            parameters, a new name that several arrays share, or None for any.
        language: of source text: "c" (the default), "c++", "rust", "fortran" or "ir".

    Raises:
        InputError: a file is missing, or does not compile.

    >>> import gradalog
    >>> lib = gradalog.load(
    ...     "double last(const double *x, int n) { return x[n - 1]; }", shapes={"x": "n"}
    ... )
    >>> print(lib.last([1, 2, 3], n=3))
    3.0
    >>> lib.last([1, 2, 3], n=4)
    Traceback (most recent call last):
    ValueError: `x` has 3 element(s), and must have n = 4
    """
    inputs = [path for each in sources for path in _listed(each)]
    if not inputs:
        raise InputError("there is no input; give source files or source text")
    words = shlex.split(flags) if isinstance(flags, str) else list(map(os.fspath, flags))
    with compiling:
        contents = read_contents(inputs, words, _listed(rules), language)
    declared = declared_shapes({} if shapes is None else shapes, contents.prototypes)
    return Library(code_of(replace(contents, shapes=declared)))


def _listed(paths: Path | Sequence[Path]) -> list[Path]:
    found = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not all(isinstance(each, str | os.PathLike) for each in found):
        raise TypeError(f"a source or a rule file is a path or text, and not {paths!r}")
    return found
