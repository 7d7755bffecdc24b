"""Compiles a jitted helper for the types that follow from the function which it serves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numba.core import errors, types
from numba.core.ccallback import CFunc

from gradalog.base.errors import Refusal
from gradalog.extract.summaries import Array
from gradalog.numba.bindings import python_function
from gradalog.numba.conventions import Prototype, Slot, add_entry, add_helper, is_address, is_array

ROLES = {
    ("forward_rule", 1): "forward rule",
    ("reverse_rule", 1): "augment rule",
    ("reverse_rule", 2): "reverse rule",
    ("tangent_body", 1): "body",
    ("adjoint_body", 1): "body",
    ("substitute", 1): "substitute",
}
"""By the relation and the column that name the helper."""
_ELEMENTS = {
    "double": types.float64,
    "float": types.float32,
    "integer": types.int32,
    "long": types.int64,
}


def _floats(kinds: Sequence[Any]) -> list[Any]:
    return [each for each in kinds if isinstance(each, types.Float)]


def _writable(type_: Any) -> Any:
    return type_.copy(readonly=False) if is_array(type_) else type_


def contradicts(array: Array, type_: Any) -> bool:
    """The row gives the argument other elements than its type does."""
    stated, own = _ELEMENTS.get(array.kind), getattr(type_, "dtype", None)
    if not (stated and isinstance(own, types.Number)):
        return False
    return (type(stated), stated.bitwidth) != (type(own), own.bitwidth)


def _of_body(subject: Prototype, arrays: Mapping[int, Array]) -> list[Slot]:
    slots = []
    for index, type_ in enumerate(subject.parameters):
        array = arrays.get(index, Array("", ""))
        if array.kind in _ELEMENTS and isinstance(type_, types.RawPointer):
            type_ = types.CPointer(_ELEMENTS[array.kind])
        slots.append(Slot(type_, index))
        if array.has_derivative or isinstance(type_, types.Float):
            own = _writable(type_) if is_address(type_) else types.CPointer(type_)
            slots.append(Slot(own, index, is_shadow=True))
    result = _floats(subject.results) if len(subject.results) == 1 else []
    return slots + [Slot(kind) for each in result for kind in (each, types.CPointer(each))]


@dataclass(frozen=True)
class Service:
    """What a helper is to do for a function."""

    role: str
    subject: Prototype
    arrays: Mapping[int, Array]
    """Those of the subject's summary."""
    tape: list[Any]
    """An augment rule leaves here the types of what it keeps for the reverse rule."""

    def slots(self) -> list[Slot]:
        role, subject, slots = self.role, self.subject, []
        if role == "body":
            return _of_body(subject, self.arrays)
        for index, type_ in enumerate(subject.parameters):
            slots.append(Slot(type_, index))
            has_tangent = role == "forward rule" and isinstance(type_, types.Float)
            if has_tangent or (is_address(type_) and role != "substitute"):
                slots.append(Slot(_writable(type_), index, is_shadow=True))
        last = [*_floats(subject.results), *self.tape] if role == "reverse rule" else []
        return slots + list(map(Slot, last))

    def results(self, found: list[Any]) -> list[Any]:
        """What the numbers `found` become. If their count is wrong, the rules will say so."""
        own = list(self.subject.results)
        self.tape[:] = found[: max(len(found) - len(own), 0)]
        wanted = {
            "forward rule": own * 2,
            "augment rule": self.tape + own,
            "reverse rule": _floats(self.subject.parameters),
            "substitute": own,
        }.get(self.role, found)
        return wanted if len(wanted) == len(found) else found


def _compiled(twin: Any, helper: Any, service: Service | None) -> Any:
    """For its own signature if it declares one."""
    name = python_function(helper).__name__
    if isinstance(helper, CFunc) or not helper._can_compile:
        return next(iter(twin.overloads.values()))
    if not service:
        raise Refusal(f"nothing tells the types that `{name}` takes; give it a signature")
    kinds = tuple(slot.type for slot in service.slots())
    taken = ", ".join(map(str, kinds))
    if len(kinds) != len(twin._compiler.pysig.parameters):
        raise Refusal(f"`{name}` does not fit as the {service.role}; it must take ({taken})")
    try:
        twin.compile(kinds)
    except errors.NumbaError as error:
        raise TypeError(f"Numba cannot compile `{name}` for ({taken}):\n{error}") from None
    return twin.overloads[kinds]


def define_helper(
    context: Any, module: Any, name: str, helper: Any, service: Service | None
) -> Any:
    """Defines `name` in C's convention, and gives the result of compiling the helper."""
    compiled = _compiled(context.twins.of(helper), helper, service)
    context.add_linking_libs([compiled.library])
    found = list(Prototype.of(compiled.signature).results)
    if not all(isinstance(each, types.Number | types.Boolean) for each in found):
        raise Refusal(f"`{name}` returns {compiled.signature.return_type}; return numbers")
    if service and len(slots := service.slots()) == len(compiled.signature.args):
        add_helper(context, module, name, compiled, service.subject, slots, service.results(found))
    else:
        add_entry(context, module, name, compiled)
    return compiled
