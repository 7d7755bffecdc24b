"""Applies the rows that name jitted functions: those that they describe, and their helpers."""

import ctypes
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from gradalog.base.errors import Refusal
from gradalog.engine import Row
from gradalog.extract.frontends.source_names import Names, naming_columns
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.root_finders import ROOT_RELATIONS
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import Array
from gradalog.ir.module import Module
from gradalog.ir.values import spell
from gradalog.kernels.linking import user_rows
from gradalog.numba.bindings import is_inline, known_as, names_called, python_function
from gradalog.numba.conventions import (
    Prototype,
    add_detour,
    add_entry,
)
from gradalog.numba.roles import ROLES, Service, contradicts, define_helper
from gradalog.numba.roots import JittedFinder

if TYPE_CHECKING:
    from gradalog.numba.lowering import Twins

_OPAQUE = {"inactive_function", "partial", "function_like", "only_reads", "has_effects"}
_OPAQUE |= {"only_touches_arguments", *ROOT_RELATIONS}
"""Their rows hold however the function gets its arguments."""


def _full_name(compiled: Any) -> str:
    function = python_function(compiled)
    return f"{function.__module__}.{function.__qualname__}"


def _own_names(compiled: Any) -> set[str]:
    function = python_function(compiled)
    short = {function.__name__, function.__qualname__}
    return short | {f"{function.__module__}.{name}" for name in short}


class Described:
    """To be made while Numba lowers for us. It adds to the llvmlite `module`."""

    def __init__(
        self, context: Any, twins: "Twins", module: Any, rules: Rules, helpers: Sequence[Any]
    ) -> None:
        self.rows: list[str] = []
        """With symbols for Python's names."""
        self.symbols: list[str] = []
        self._detours: dict[str, tuple[str, str]] = {}
        """By a function's symbol in Numba's convention: those of its entry and its detour."""
        self._written: set[str] = set()
        self._others: set[str] = set()
        """The rows' names that the code uses too, but not for a compiled function."""
        self._root_rows: dict[str, str] = {}
        """By the entry of a root finder."""
        self._made: dict[tuple[Any, str | None, Prototype | None], str] = {}
        self._context, self._twins, self._rules, self._helpers = context, twins, rules, helpers
        if not (rows := user_rows(rules)):
            return
        self._all, self._present = rows, {function.name for function in module.functions}
        library = context.codegen().create_library("rules")
        self._module, count = library.create_ir_module("rules"), 0
        with context.push_code_library(library):
            while count < (count := len(self._present)):  # Helpers may call described functions.
                self._known = known_as([*twins.originals, *helpers])
                found = [(x, new) for x, row in rows for new in self._respelt(x, row)]
        self.rows = [
            row_text(relation, *row) for relation, row in found if (relation, row) not in rows
        ]
        self.rows += self._root_rows.values()
        compiled = (aliases | _own_names(each) for each, aliases in self._known.items())
        subjects = {str(row[0]) for relation, row in rows if naming_columns(rules, relation)}
        self._others = (subjects & names_called(self._known)).difference(*compiled)
        library.add_ir_module(self._module)
        library.finalize()
        module.link_in(library._final_module)

    def _builds(self, original: Any) -> list[Any]:
        """The results of compiling it that the code calls."""
        twin = self._twins.users.get(original)
        results = twin.overloads.values() if twin else ()
        return [each for each in results if each.fndesc.mangled_name in self._present]

    def _arrays(self, written: object) -> dict[int, Array]:
        rows = (row for relation, row in self._all if relation == "array_argument")
        return {int(row[1]): Array(str(row[2]), str(row[3])) for row in rows if row[0] == written}

    def _called(self, written: object) -> list[Any]:
        """The functions of this name that the code calls."""
        found = [
            each
            for each, aliases in self._known.items()
            if written in aliases | _own_names(each)
            and (self._builds(each) or (aliases and is_inline(each)))
        ]
        if len(names := sorted(set(map(_full_name, found)))) > 1:
            choices = " or ".join(f"`{name}`" for name in names)
            raise Refusal(f"in the rules, `{written}` is ambiguous; write {choices}")
        return found

    def _entries(self, written: object) -> list[tuple[str, Prototype]]:
        """One for each mix of types that the function is called with."""
        found = []
        for original in self._called(written):
            if is_inline(original):
                raise Refusal(
                    f"rules describe `{written}`, which Numba puts into its callers; "
                    "leave out its option `inline`"
                )
            self._written.add(str(written))
            relations = {relation for relation, row in self._all if written in row}
            for compiled in self._builds(original):
                prototype = Prototype.of(compiled.signature)
                prototype.require_fit(str(written), relations.issubset(_OPAQUE))
                found.append((self._entry(str(written), original, compiled), prototype))
        return found

    def _entry(self, written: str, original: Any, compiled: Any) -> str:
        if (own := compiled.fndesc.mangled_name) not in self._detours:
            name = self._new_symbol(written, original)
            entry = add_entry(self._context, self._module, name, compiled)
            add_detour(self._context, self._module, f"{name}.detour", compiled, entry)
            self._detours[own] = name, f"{name}.detour"
        return self._detours[own][0]

    def _new_symbol(self, written: str, original: Any) -> str:
        """The name as it is written if that is free, since each new row costs time."""
        is_taken = written in self.symbols or hasattr(ctypes.pythonapi, written)
        if any(relation == "root_finder" and row[0] == written for relation, row in self._all):
            written = f"jitted.{written}"  # Its rows as they are written do not fit its entry.
        is_free = not (is_taken or written in Rules().tables["known_function"])
        name: str = self._module.get_unique_name(written if is_free else _full_name(original))
        if name in self.symbols:  # chosen, but not yet defined
            name = f"{name}.of.{len(self.symbols)}"
        self.symbols.append(name)
        return name

    def _with_helpers(
        self, relation: str, row: Row, symbol: str, subject: Prototype | None
    ) -> Iterator[Row]:
        cells: list[list[str | int]] = [[symbol], *([cell] for cell in row[1:])]
        arrays, tape = self._arrays(row[0]), list[Any]()
        for index, type_ in enumerate(subject.parameters if subject else ()):
            if index in arrays and contradicts(arrays[index], type_):
                place = self._rules.place_of_row("array_argument", row[0], index)
                text = f"argument {index} of `{row[0]}` is a {type_}; give its own kind of element"
                raise Refusal(f"{place}: {text}")
        for index in naming_columns(self._rules, relation)[1:]:
            role, written = ROLES.get((relation, index)), str(row[index]).replace("*", str(row[0]))
            given = [x for x in self._helpers if written in _own_names(x)]
            if len(given) > 1:
                raise Refusal(f"rules has several functions that are called `{written}`; keep one")
            if not given or (not role and self._builds(given[0])):
                cells[index] = [name for name, _ in self._entries(written)] or [written]
                continue
            if (key := (given[0], role, subject)) not in self._made:
                self._made[key] = name = self._new_symbol(written, given[0])
                service = Service(role, subject, arrays, tape) if role and subject else None
                compiled = define_helper(self._context, self._module, name, given[0], service)
                self._present |= {each.name for each in compiled.library._final_module.functions}
            cells[index] = [self._made[key]]
            if symbol == row[0] and self._made[key] != written:  # The row holds as it is written.
                raise Refusal(
                    f"`{written}` cannot be a helper of `{symbol}`, since that name stands for "
                    "another function, or for this one with other types; give it a name of its own"
                )
        is_as_written = symbol == row[0] and any("*" in str(cell) for cell in row[1:])
        return iter([row]) if is_as_written else product(*cells)

    def _add_root_finder(self, solver: str, written: str) -> None:
        """Gives each of its entries a residual and rows that fit it."""
        found = [x for x, aliases in self._known.items() if written in aliases | _own_names(x)]
        own = [(r, cells) for r, cells in self._all if r in ROOT_RELATIONS and cells[0] == solver]
        finder = JittedFinder(self._context, self._rules, own, self._called(solver)[0], found)
        builds = [each for original in self._called(solver) for each in self._builds(original)]
        for (entry, _), build in zip(self._entries(solver), builds, strict=True):
            if entry not in self._root_rows:
                compiled = finder.compile_residual(build.signature)
                self._present |= {each.name for each in compiled.library._final_module.functions}
                names = [self._new_symbol(x, found[0]) for x in (written, f"{written}.length")]
                rows = finder.define(self._module, entry, build.signature, compiled, *names)
                self._root_rows[entry] = finder.placed(rows)

    def _respelt(self, relation: str, row: Row) -> Iterator[Row]:
        if relation in ROOT_RELATIONS and self._called(row[0]):
            if relation == "root_finder":
                self._add_root_finder(*map(str, row))
            return
        if not naming_columns(self._rules, relation):  # Lines know a function by this name.
            names = {python_function(each).__qualname__ for each in self._called(row[0])}
            yield from ((name, *row[1:]) for name in sorted(names))
            return
        entries: Sequence[tuple[str, Prototype | None]] = self._entries(row[0])
        if not entries:
            signature = self._twins.foreign.get(str(row[0]))
            if signature is None and not self._twins.linked:
                return
            entries = [(str(row[0]), signature and Prototype.of(signature))]
        for symbol, prototype in entries:
            yield from self._with_helpers(relation, row, symbol, prototype)

    def divert(self, module: Module) -> None:
        """Has each call of a described function go through its entry."""
        for own, (entry, detour) in self._detours.items():
            callers = [name for name in module if name not in (spell(own), spell(entry))]
            module.rename_in(callers, {spell(own): spell(detour)})

    def require_one_meaning(self, module: Module, names: Names) -> None:
        """`names` are those of the code that is not Python's."""
        for written in sorted(self._others):
            if not (names.meanings(written) or Rules().intrinsics.get(written, "") in module):
                raise Refusal(
                    f"rules describe `{written}`, which here is neither a jitted function nor a "
                    "symbol; call it in a function with @njit, and describe that"
                )
        for written in sorted(self._written):
            if names.meanings(written) or written in Rules().formulas:
                whole = _full_name(self._called(written)[0])
                raise Refusal(
                    f"in the rules, `{written}` fits a jitted function and a library's; "
                    f"write `{whole}` for the first, or rename it to reach the second"
                )
