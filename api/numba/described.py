"""Applies the rows that name jitted functions: those that they describe, and their helpers."""

import ctypes
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from numba.core import errors, types
from numba.core.ccallback import CFunc

from gradalog.base.errors import Refusal
from gradalog.engine import Row
from gradalog.extract.frontends.source_names import Names, naming_columns
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import Rules
from gradalog.ir.module import Module
from gradalog.ir.values import spell
from gradalog.kernels.linking import user_rows
from gradalog.numba.bindings import is_inline, known_as, names_called, python_function
from gradalog.numba.conventions import (
    Prototype,
    Slot,
    add_detour,
    add_entry,
    add_helper,
    is_address,
    is_array,
)

if TYPE_CHECKING:
    from gradalog.numba.lowering import Twins

_OPAQUE = ("inactive_function", "partial", "function_like", "only_reads", "has_effects")
"""Their rows hold however the function gets its arguments."""
_ROLES = ("Forward", "Augment", "Reverse")
"""The columns of helpers whose parameters follow from those of the function that they serve."""


def _full_name(compiled: Any) -> str:
    function = python_function(compiled)
    return f"{function.__module__}.{function.__qualname__}"


def _own_names(compiled: Any) -> set[str]:
    function = python_function(compiled)
    short = {function.__name__, function.__qualname__}
    return short | {f"{function.__module__}.{name}" for name in short}


def _slots(role: str, subject: Prototype, tape: Sequence[Any]) -> list[Slot] | None:
    """What a helper takes, by the name of its column. None if that does not say."""
    if role not in _ROLES:
        return None
    slots = []
    for index, type_ in enumerate(subject.parameters):
        slots.append(Slot(type_, index))
        if is_address(type_) or (role == "Forward" and isinstance(type_, types.Float)):
            slots.append(
                Slot(type_.copy(readonly=False) if is_array(type_) else type_, index, True)
            )
    seeds = [each for each in subject.results if isinstance(each, types.Float)]
    return slots + [Slot(each) for each in (*seeds, *tape) if role == "Reverse"]


def _results(role: str, subject: Prototype, found: list[Any]) -> list[Any]:
    """The types of what a helper returns. If their number is wrong, the rules will say so."""
    wanted = {
        "Forward": [*subject.results] * 2,
        "Augment": [*found[: len(found) - len(subject.results)], *subject.results],
        "Reverse": [each for each in subject.parameters if isinstance(each, types.Float)],
    }.get(role, found)
    return wanted if len(wanted) == len(found) else found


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
        self._made: dict[tuple[Any, str, Prototype | None], str] = {}
        self._context, self._twins, self._rules, self._helpers = context, twins, rules, helpers
        if not (rows := user_rows(rules)):
            return
        self._all, self._known = rows, known_as([*twins.originals, *helpers])
        compiled = (aliases | _own_names(each) for each, aliases in self._known.items())
        subjects = {str(row[0]) for relation, row in rows if naming_columns(rules, relation)}
        self._others = (subjects & names_called(self._known)).difference(*compiled)
        present = {function.name for function in module.functions}
        self._builds = {
            original: [x for x in twin.overloads.values() if x.fndesc.mangled_name in present]
            for original, twin in twins.users.items()
        }
        library = context.codegen().create_library("rules")
        self._module = library.create_ir_module("rules")
        with context.push_code_library(library):
            for relation, row in rows:
                found = self._respelt(relation, row)
                self.rows += [row_text(relation, *new) for new in found if new != row]
        library.add_ir_module(self._module)
        library.finalize()
        module.link_in(library._final_module)

    def _called(self, written: object) -> list[Any]:
        """The functions of this name that the code calls."""
        found = [
            each
            for each, aliases in self._known.items()
            if written in aliases | _own_names(each)
            and (self._builds.get(each) or (aliases and is_inline(each)))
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
            for compiled in self._builds[original]:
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
        is_free = not (is_taken or written in Rules().tables["known_function"])
        name: str = self._module.get_unique_name(written if is_free else _full_name(original))
        self.symbols.append(name)
        return name

    def _compiled(self, helper: Any, kinds: Sequence[Any] | None, role: str) -> Any:
        """For its own signature if it declares one, and else for these types."""
        name, twin = python_function(helper).__name__, self._twins.of(helper)
        if isinstance(helper, CFunc) or not helper._can_compile:
            compiled = next(iter(twin.overloads.values()))
        elif kinds is None:
            raise Refusal(f"nothing tells the types that `{name}` takes; give it a signature")
        elif len(kinds) != len(twin._compiler.pysig.parameters):
            taken = ", ".join(map(str, kinds))
            raise Refusal(
                f"`{name}` does not fit as the {role.lower()} rule; it must take ({taken})"
            )
        else:
            try:
                twin.compile(tuple(kinds))
            except errors.NumbaError as error:
                taken = ", ".join(map(str, kinds))
                raise TypeError(f"Numba cannot compile `{name}` for ({taken}):\n{error}") from None
            compiled = twin.overloads[tuple(kinds)]
        self._context.add_linking_libs([compiled.library])
        return compiled

    def _helper(
        self, helper: Any, name: str, role: str, subject: Prototype | None, tape: list[Any]
    ) -> None:
        """Defines `name`. An augmented function leaves the types of its `tape`."""
        slots = _slots(role, subject, tape) if subject else None
        compiled = self._compiled(helper, slots and [slot.type for slot in slots], role)
        own = Prototype.of(compiled.signature)
        if not (subject and slots and len(slots) == len(compiled.signature.args)):
            add_entry(self._context, self._module, name, compiled)
            return
        if not all(isinstance(each, types.Number | types.Boolean) for each in own.results):
            returned = compiled.signature.return_type
            raise Refusal(
                f"`{python_function(helper).__name__}` returns {returned}; return numbers"
            )
        results = _results(role, subject, list(own.results))
        tape[:] = results[: max(len(results) - len(subject.results), 0)]
        add_helper(self._context, self._module, name, compiled, subject, slots, results)

    def _with_helpers(
        self, relation: str, row: Row, symbol: str, subject: Prototype | None
    ) -> Iterator[Row]:
        columns, tape = self._rules.program.declaration(relation).columns, list[Any]()
        cells: list[list[str | int]] = [[symbol], *([cell] for cell in row[1:])]
        for index in naming_columns(self._rules, relation)[1:]:
            role, written = columns[index].name, str(row[index])
            given = [x for x in self._helpers if written in _own_names(x)]
            if len(given) > 1:
                raise Refusal(f"rules has several functions that are called `{written}`; keep one")
            if not given or (role not in _ROLES and self._builds.get(given[0])):
                cells[index] = [name for name, _ in self._entries(written)] or [written]
                continue
            if (key := (given[0], role, subject)) not in self._made:
                self._made[key] = self._new_symbol(written, given[0])
                self._helper(given[0], self._made[key], role, subject, tape)
            cells[index] = [self._made[key]]
            if symbol == row[0] and self._made[key] != written:  # The row holds as it is written.
                raise Refusal(
                    f"`{written}` cannot be a helper of `{symbol}`, since that name stands for "
                    "another function, or for this one with other types; give it a name of its own"
                )
        return product(*cells)

    def _respelt(self, relation: str, row: Row) -> Iterator[Row]:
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
