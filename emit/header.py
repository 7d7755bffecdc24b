"""The C header for a derivative's or a batch's entries."""

import re
from collections.abc import Sequence

from gradalog.emit.entries import Entry, Slot
from gradalog.extract.declared import Source
from gradalog.ir.layout import Layout
from gradalog.ir.types import VOID, Array, Float, Integer, Pointer, Struct, Type, Vector

_FLOATS = {"half": "_Float16", "bfloat": "__bf16", "x86_fp80": "long double", "fp128": "_Float128"}
_NOTES = {
    "shadow": "the shadow of {0}",
    "adjoint": "the adjoint of {0} is added here",
    "seed": "the adjoint of the result; 1 gives the gradient",
    "result": "the result is stored here",
    "result_shadow": "the result's tangent or shadow is stored here",
    "lanes": "one for each lane",
    "results": "each lane's result is stored here",
    "tape": "from the forward half; it is released",
}
# Fine as names in C, but the header must also pass as C++.
_RESERVED = {
    "and", "bool", "catch", "class", "delete", "explicit", "export", "false", "friend", "mutable",
    "namespace", "new", "not", "operator", "or", "private", "protected", "public", "template",
    "this", "throw", "true", "try", "typename", "using", "virtual", "xor",
}  # fmt: skip


def c_identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text)
    return f"_{name}" if name[:1].isdigit() else name


class _Header:
    def __init__(self, stem: str, layout: Layout, parameters: Sequence[Source]) -> None:
        self.stem, self.layout, self.parameters = stem, layout, parameters
        self.typedefs: dict[Type, tuple[str, str]] = {}

    def type(self, type_: Type) -> str:
        match type_ := self.layout.resolve(type_):
            case Float(name):
                return _FLOATS.get(name, name)
            case Integer(bits):
                size = self.layout.size(type_)
                return "bool" if bits == 1 else "__int128" if size > 8 else f"int{8 * size}_t"
            case Pointer():
                return "void *"
            case Vector() | Struct() | Array() if type_ not in self.typedefs:
                members = [self.type(member) for _, member in self.layout.members(type_)]
                body = "struct { " + " ".join(f"{m} f{i};" for i, m in enumerate(members)) + " }"
                if isinstance(type_, Vector):
                    body = f"{members[0]} __attribute__((vector_size({self.layout.size(type_)})))"
                name = f"{self.stem}_type{len(self.typedefs)}"
                self.typedefs[type_] = name, f"typedef {body} {name};"
        return "void" if type_ == VOID else self.typedefs[type_][0]

    def _slot_type(self, slot: Slot) -> str:
        if slot.role in ("lanes", "shadow") and slot.pointee is not None:
            role = "value" if slot.role == "lanes" else slot.role
            one = self._slot_type(Slot(role, slot.pointee, slot.index))
            return f"{one}const *" if one.endswith("*") else f"const {one} *"
        if slot.pointee is not None:
            return f"{self.type(slot.pointee)} *".replace("* *", "**")
        known = self.parameters[slot.index] if slot.index >= 0 else Source("")
        if not isinstance(slot.type, Pointer):
            return known.scalar or self.type(slot.type)
        constant = "const " if known.read_only and slot.role == "value" else ""
        return f"{constant}{known.scalar or 'void'} *"

    def prototype(self, entry: Entry) -> str:
        lines, taken = [], set(_RESERVED)
        for position, slot in enumerate(entry.slots, 1):
            owner = c_identifier(self.parameters[slot.index].name) if slot.index >= 0 else slot.role
            name = f"d_{owner}" if slot.role in ("shadow", "adjoint") else owner
            while name in taken:
                name += "_"
            taken.add(name)
            line = f"    {self._slot_type(slot)} {name}".replace("* ", "*")
            each = f", for each of {slot.lanes} lanes" * (slot.lanes > 1)
            note = f" /* {_NOTES[slot.role].format(owner)}{each} */" if slot.role in _NOTES else ""
            lines.append(f"{line}{',' * (position < len(entry.slots))}{note}\n")
        start = f"{self.type(entry.result)} {c_identifier(entry.symbol)}(".replace("* ", "*")
        return f"{start}\n{''.join(lines)});" if lines else f"{start}void);"


def c_header(entries: Sequence[Entry], layout: Layout, parameters: Sequence[Source]) -> str:
    stem = c_identifier(entries[0].symbol)
    header = _Header(stem, layout, parameters)
    prototypes = [header.prototype(entry) for entry in entries]
    sections = [
        f"/* Written by gradalog. */\n#ifndef GRADALOG_{stem}_H\n#define GRADALOG_{stem}_H",
        "#include <stdbool.h>\n#include <stdint.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *(text for _, text in header.typedefs.values()),
        *prototypes,
        "#ifdef __cplusplus\n}\n#endif\n#endif\n",
    ]
    return "\n\n".join(sections)
