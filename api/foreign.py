"""The code of a loaded library, its functions, and which arguments fit their parameters."""

import ctypes
import hashlib
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from gradalog.base.errors import InputError
from gradalog.calls import Call, InPlaceCall
from gradalog.driver.builds import kept
from gradalog.driver.program import Program
from gradalog.extract.frontends.prototypes import Formal, Prototype
from gradalog.extract.frontends.source_names import Names
from gradalog.extract.passes.marking import mark_fixed_points
from gradalog.extract.rule_set import Rules
from gradalog.functions import AddedRules, Function, Origin, Types, compiling
from gradalog.ir.module import Module
from gradalog.ir.values import affixed, symbol
from gradalog.kernels.bounds import check_divisions
from gradalog.kernels.finishing import state_code
from gradalog.kernels.interface import Build, Linkage, Settings, State, load_build, load_code
from gradalog.kernels.kernel import Kernel
from gradalog.kernels.linking import Host, Part, combined
from gradalog.kernels.passing import Shapes, named, plain_call
from gradalog.kernels.trees import FLOATS, Leaf, Node, Static, Tree, leaves, returned_and_set
from gradalog.sources import Contents
from gradalog.variables import Variable, view_of


def _described(tree: Tree) -> str:
    if isinstance(tree, Static):
        return f"a {type(tree.value).__name__}"
    if isinstance(tree, Node):
        return "a dict" if tree.kind == "dict" else "a tuple"
    return tree.kind if tree else "None"


def _dtype(formal: Formal, leaf: Leaf, wanted: bool) -> str:
    if formal.dtype is None:
        return "float64" if leaf.weak or (wanted and not leaf.is_float) else leaf.dtype
    if not leaf.fits(formal.dtype):
        what = f"has the dtype {leaf.dtype}" if leaf.shape else "is a float"
        raise TypeError(f"`{leaf.name}` {what}, and must be of type {formal.dtype}")
    return formal.dtype


def _ranks(formal: Formal) -> tuple[int, ...] | None:
    """Those that an argument may have. None stands for any but 0."""
    rank = len(formal.extents)
    if formal.passing == "pointer":
        return (1, rank) if rank > 1 else None
    fixed = {"value": (0,), "reference": (0, 1), "vector": (1,), "slice": (rank or 1,)}
    return fixed.get(formal.passing, (rank,))


def _fitted(formal: Formal, tree: Tree, name: str, shapes: Shapes, wanted: bool) -> Tree:
    """Its leaves are named after the source's members."""
    if members := {member.name: member for member in formal.members}:
        is_whole = isinstance(tree, Node) and len(tree.children) == len(members)
        if not isinstance(tree, Node) or not is_whole or set(tree.keys) - set(members):
            names = ", ".join(members)
            raise TypeError(f"`{name}` is a struct, so pass a dict or a tuple of {names}")
        children = (
            _fitted(members[key], child, f"{name}.{key}", shapes, wanted)
            for key, child in zip(tree.keys or members, tree.children, strict=True)
        )
        return replace(tree, children=tuple(children))
    ranks = (len(shapes[name]),) if name in shapes else _ranks(formal)
    if not isinstance(tree, Leaf) or not (len(tree.shape) in ranks if ranks else tree.shape):
        expected = "a NumPy array or a list"
        if ranks:
            expected = f"an array with {ranks[-1]} dimension(s)" if ranks[0] else "a number"
        raise TypeError(f"`{name}` must be {expected}, and is {_described(tree)}")
    return replace(tree.fixed(_dtype(formal, tree, wanted)), name=name)


def _has_floats(formal: Formal) -> bool:
    return any(x.dtype in (*FLOATS, None) for _, x in named([formal]) if not x.members)


class Code(Origin):
    """A library's IR and options. Pickles carry it whole, so a worker needs no source file."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        options = contents.rules, contents.engine, contents.tuning, contents.linker_flags
        self.digest = hashlib.sha256(contents.ir + ascii(options).encode()).hexdigest()
        self._suffix = f".{hashlib.sha256(contents.ir).hexdigest()[:16]}"
        self.linkage = Linkage({name: affixed(name, self._suffix) for name in contents.shared})
        self._functions: dict[str, Foreign] = {}
        self._touched: dict[Variable, np.ndarray[Any, Any]] = {}

    def function(self, name: str) -> Function:
        if name not in self._functions:
            prototype = next(each for each in self.contents.prototypes if each.symbol == name)
            if prototype.obstacle:
                raise TypeError(
                    f"`{prototype.name}` cannot be called from Python: {prototype.obstacle}; "
                    "wrap it in a function that can"
                )
            shapes = {p: extents for owner, p, extents in self.contents.shapes if owner == name}
            self._functions.setdefault(name, Foreign(self, prototype, shapes))
        return self._functions[name]

    def program(self, below: str | None, warn: Callable[[str], None]) -> Program:
        """With the requests resolved that the function `below` reaches, or all."""
        rules = reduce(Rules.with_text, self.contents.rules, Rules((), self.contents.engine))
        module = Module(zlib.decompress(self.contents.ir).decode())
        program = Program(module, rules, self.contents.tuning, for_host=True)
        program.warn = warn
        program.resolve(below)
        return program

    def part(self, warn: Callable[[str], None]) -> Part:
        program, flags = self.program(None, warn), self.contents.linker_flags
        check_divisions(program.module)
        states = (self._state_code(),) if self.contents.has_state else ()
        return Part(self.digest, program, replace(self.linkage, states=states, flags=flags))

    def _state_code(self) -> State:
        key = "state", self._suffix
        code = kept(key, lambda: state_code(self.program(None, lambda _: None), self.linkage))
        return code, self.contents.linker_flags

    def _state(self) -> ctypes.CDLL:
        with compiling:
            return load_code(*self._state_code(), is_state=True)

    def load(self, build: Build) -> Call:
        if self.contents.has_state:
            self._state()
        return Call(build, load_build(build, self.contents.linker_flags))

    def memory(self, variable: Variable) -> np.ndarray[Any, Any]:
        """The variable itself, and no copy."""
        if variable.obstacle:
            raise AttributeError(
                f"`{variable.name}` {variable.obstacle}; use it through a function of the library"
            )
        if variable not in self._touched or variable.is_per_thread:
            name = symbol(variable.symbol) + self._suffix
            self._touched[variable] = view_of(variable, self._state(), name)
        return self._touched[variable]

    def __reduce__(self) -> tuple[Any, ...]:
        """With the variables that Python has had its hands on."""
        values = {each: self.memory(each).copy() for each in self._touched}
        return code_of, (self.contents,), values or None

    def __setstate__(self, values: Mapping[Variable, np.ndarray[Any, Any]]) -> None:
        for variable, value in values.items():
            self.memory(variable)[...] = value


class Foreign(Function):
    _works_in_place = True

    def __init__(
        self, code: Code, prototype: Prototype, shapes: Shapes, added: AddedRules | None = None
    ) -> None:
        super().__init__(prototype.name, [formal.name for formal in prototype.parameters], code)
        self._floats = dict(enumerate(map(_has_floats, prototype.parameters)))
        self._code, self._prototype, self._shapes, self._added = code, prototype, shapes, added

    def _accept(self, given: Types, wanted: frozenset[int]) -> Types:
        return tuple(
            _fitted(formal, given[position], formal.name, self._shapes, position in wanted)
            for position, formal in enumerate(self._prototype.parameters)
        )

    def _key(self, types: Types) -> object:
        return self._digest()

    def _digest(self) -> object:
        added = self._added and self._added.key
        return self._code.digest, self._prototype, sorted(self._shapes.items()), added

    def _with_rules(self, added: AddedRules) -> Function:
        if added.jitted:
            raise TypeError(
                f"`{self.__name__}` is no Numba function, so its rules cannot have jitted helpers; "
                "give their source in its own language"
            )
        whole = (self._added or AddedRules()) | added
        make = partial(Foreign, self._code, self._prototype, self._shapes, whole)
        return self._remembered(added, make)

    def _host(self, added: AddedRules, settings: Settings) -> Host:
        if settings.host:
            raise InputError(
                f"`{self.__name__}` has rules from a transformation, and is called in code that is "
                "transformed again; give them to the outer transformation, or to `load`"
            )
        host = Host([self._code.part(settings.warn)], added.parts(settings.warn))
        rules = combined(each.file() for each in added.texts)
        mark_fixed_points(host.program.module, rules, settings.warn)
        host.adopt(rules, Names(host.program.module))
        host.program.warn = settings.warn
        return host

    def _kernel(self, types: Types, settings: Settings) -> Kernel:
        prototype, linkage = self._prototype, self._code.linkage
        if host := self._host(self._added, settings) if self._added else settings.host:
            prototype = replace(prototype, symbol=host.symbol(self._code.digest, prototype.symbol))
            program, linkage = host.program, host.linkage
        else:
            program = self._code.program(prototype.symbol, settings.warn)
            check_divisions(program.module)
        result = Leaf("?result", prototype.result) if prototype.result else None
        outline = Kernel(program, prototype.name, types, result, linkage=linkage)
        return plain_call(outline, prototype, self._shapes, settings.nested)

    def _plan(self, given: Types) -> Callable[[list[Any]], Any]:
        call = self._compiled(given)
        writes = any(leaf.is_stored_to for leaf in call.build.inputs)
        if not (writes or returned_and_set(call.build.result)[1]):
            return call
        return InPlaceCall(call, self._prototype.may_alias, [x.weak for x in leaves(*given)])

    def __reduce__(self) -> tuple[Any, ...]:
        if self._added:
            return self._code.function(self._prototype.symbol)._with_rules, (self._added,)
        return self._code.function, (self._prototype.symbol,)


@lru_cache(maxsize=64)
def code_of(contents: Contents) -> Code:
    """A worker that unpickles a function for each task thus finds it compiled."""
    return Code(contents)
