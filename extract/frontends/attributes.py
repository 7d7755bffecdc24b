"""Turns the attributes that Enzyme's plugin adds to clang into annotations, which plain clang keeps
and which survive a link: first in a source's text, and then in a file's IR."""

import re
import sys
from dataclasses import replace
from itertools import chain

from gradalog.base.errors import InputError
from gradalog.ir.annotations import Marks, annotate
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of
from gradalog.ir.values import Local, symbol

_NAMES = rb"(?:inactive|function_like|nofree|shouldrecompute|sparse_accumulate)\b"
_REGISTRATION = rb"__enzyme_(?:inactive|function_like|allocation_like|register_)"
_MENTION = re.compile(
    rb"enzyme(?:_|\s*::\s*)%b|(?:\[\[|__attribute__\s*\(\(|using)\s*enzyme[_:\s]|%b"
    % (_NAMES, _REGISTRATION)
)
_PROBE = re.compile(rb"__has_(?:c_|cpp_)?attribute\s*\(\s*enzyme(?:_|::)%b\s*\)" % _NAMES)

# Literals come first in each alternation, so that what they hold is passed over.
_LITERAL = rb"""R"(?P<end>[^(\s]*)\((?s:.*?)\)(?P=end)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
_ARGUMENTS = rb"""\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"""
_SPECIFIER = rb"\[\s*\[[^][;{}]*\]\s*\]|__attribute(?:__)?\s*\(\s*%b\s*\)" % _ARGUMENTS
_DECLARATOR = rb"\w*%b\w*\s*(?:\[[^]]*\]\s*)*(?:\)\s*%b\s*)?" % (_REGISTRATION, _ARGUMENTS)
_DEFINED = rb"[\w*&>}]\s*(?<!\w)%b(?==[^=]|\{)" % _DECLARATOR
_OURS = rb"""(?<![\w:])%b(?P<name>\w+)(?:\s*\(\s*(?P<text>(?:"[^"]*"\s*)*)\))?"""
_OTHER = rb"\b(?!__attribute)\w+\s*" + _ARGUMENTS

_INACTIVE = "enzyme_inactive"
"""As the start of a section's name, it marks a variable that is only declared, on which clang drops
an annotation."""
_HINTS = {
    "enzyme_active", "enzyme_LocalReadOnlyOrThrow", "enzyme_mustcache", "enzyme_nocache",
    "enzyme_no_escaping_allocation", "enzyme_preserve_primal", "enzyme_ReadOnlyOrThrow",
    "enzyme_shouldrecompute", "enzyme_ta_norecur", "enzyme_type",
}  # fmt: skip
"""Help for Enzyme's analyses, which changes no derivative."""
MARKS = Marks("enzyme_", section=_INACTIVE)
_IMMOVABLE = {"alloca", "phi", "landingpad", "br", "switch", "ret", "resume", "unreachable"}


def are_mentioned(text: bytes) -> bool:
    return b"enzyme" in text and bool(_MENTION.search(text))


def with_probes_answered(text: bytes) -> bytes:
    """`__has_attribute` and its kin are true of these."""
    return _PROBE.sub(b"1", text)


def _extern_variable(specifier: re.Match[bytes]) -> bytes | None:
    """The name of the one that the specifier belongs to."""
    text = specifier.string
    start = max(text.rfind(sign, 0, specifier.start()) for sign in (b";", b"{", b"}"))
    declaration = text[start + 1 : text.find(b";", specifier.end())]
    bare = re.sub(rb"(?m)^#.*|%b|\[[^]]*\]" % _SPECIFIER, b" ", declaration)
    found = re.fullmatch(rb"[^(){}=]*\bextern\b[^(){}=]*?(\w+)\s*", bare)
    return found[1] if found else None


def _specifier(found: re.Match[bytes]) -> bytes:
    text = found[0]
    if b"enzyme" not in text or not text.startswith((b"[", b"__attribute")):
        return text
    clang, gnu = (b"clang::", b"gnu::") if text.startswith(b"[") else (b"", b"")
    prefix = rb"enzyme(?:_|\s*::\s*)"
    if using := re.match(rb"\[\s*\[\s*using\s+enzyme\s*:", text):
        text, prefix = b"[[" + text[using.end() :], b""

    def annotation(attribute: re.Match[bytes]) -> bytes:
        if (name := attribute["name"]) is None:
            return attribute[0]
        words = b'"enzyme_%b=" %b' % (name, attribute["text"]) if attribute["text"] else b""
        written = b"%bannotate(%b)" % (clang, words or b'"enzyme_%b"' % name)
        if name == b"inactive" and (variable := _extern_variable(found)):
            written += b', %bsection("%b.%b")' % (gnu, _INACTIVE.encode(), variable)
        return written

    return re.sub(b"|".join([_LITERAL, _OURS % prefix, _OTHER]), annotation, text)


def respelled(preprocessed: bytes) -> bytes:
    """Attributes become annotations, and registrations are kept although nothing uses them."""

    def kept(found: re.Match[bytes]) -> bytes:
        return found[0] + b" __attribute__((used)) " * bool(found["defined"])

    text = re.sub(rb"%b|%b" % (_LITERAL, _SPECIFIER), _specifier, preprocessed)
    lines = re.compile(rb"(?m)^.*%b.*\n?.*" % _REGISTRATION)
    definitions = re.compile(rb"%b|(?P<defined>%b)" % (_LITERAL, _DEFINED))
    return lines.sub(lambda line: definitions.sub(kept, line[0]), text)


class _Translation:
    def __init__(self, module: Module, file: str) -> None:
        self.module, self.file = module, file
        self.annotations: list[tuple[str, str]] = []
        self.hints: set[str] = set()

    def fault(self, mark: str, where: str, remedy: str = "") -> InputError:
        remedy = remedy or "say what it means in a rule, and remove it"
        return InputError(f"{self.file}: `{mark}` on {where} is not supported; {remedy}")

    def meant(self, marks: dict[str, str]) -> dict[str, str]:
        """Less the hints, which are noted."""
        self.hints |= _HINTS & marks.keys()
        return {k: v for k, v in marks.items() if k != "enzyme_nofree" and k not in _HINTS}

    def entity(self, name: str) -> None:
        module, where = self.module, f"`{symbol(name)}`"
        if name in module.functions:
            header = module.header(name)
            parts = [*header.prefix, *(word for p in header.parameters for word in p.attributes)]
            for mark in self.meant(MARKS.among(module, *parts)):
                remedy = "pass the value through a function that is inactive"
                raise self.fault(mark, f"a parameter or the result of {where}", remedy)
        for mark, value in self.meant(MARKS.on_global(module, name)).items():
            if not (mark == _INACTIVE or (mark == "enzyme_math" and name in module.functions)):
                raise self.fault(mark, where)
            self.annotate(name, mark, value)
        if name in module.variables:
            MARKS.drop_section(module, name)
        elif self.meant(MARKS.in_body(module, name)):
            self.body(name)

    def body(self, name: str) -> None:
        for block in self.module.function(name).blocks:
            for index, each in enumerate(block.instructions):
                where = f"an instruction `{each.opcode}` in `{symbol(name)}`"
                for mark in self.meant(MARKS.among(self.module, *chain(*each.attributes))):
                    raise self.fault(mark, f"an argument of {where}")
                for mark, value in self.meant(MARKS.on_instruction(self.module, each)).items():
                    is_movable = mark == _INACTIVE and each.opcode not in _IMMOVABLE
                    if not (is_movable or (mark == "enzyme_math" and each.callee)):
                        raise self.fault(mark, where)
                    self.annotate(marked := self.module.fresh_name("marked"), mark, value)
                    block.instructions[index] = self.outlined(each, marked)

    def annotate(self, name: str, mark: str, value: str) -> None:
        text = mark if mark == _INACTIVE else f"enzyme_function_like={value}"
        self.annotations.append((name, text))

    def outlined(self, instruction: Instruction, name: str) -> Instruction:
        """A call of a new function that holds just this instruction."""
        callee, opcode = instruction.callee, instruction.opcode
        takes_constants = callee and not (instruction.callee_name or "").startswith("llvm.")
        given = [v for v in instruction.operands if takes_constants or isinstance(v, Local)]
        given += [callee] if isinstance(callee, Local) else []
        builder, own = Builder.define(self.module, name, instruction.type, [v.type for v in given])
        inner = instruction.renamed(dict(zip(given, own, strict=True)), {})
        inner = replace(inner, opcode="call" if callee else opcode, name="", labels=(), metadata=())
        builder.ret(builder.add(inner))
        return replace(
            call_of(builder.function, given),
            opcode="invoke" if opcode == "invoke" else "call",
            name=instruction.name,
            labels=instruction.labels,
            metadata=tuple(each for each in instruction.metadata if each[0] == "dbg"),
        )


def with_annotations(ir: str, file: str) -> str:
    """`ir` is as LLVM prints it, and has a name for each value."""
    translation = _Translation(module := Module(ir), file)
    for name in module:
        translation.entity(name)
    if translation.annotations:
        annotate(module, translation.annotations)
    for hint in sorted(translation.hints):
        note = f"{file}: `{hint}` is not used, since the rules find that out for themselves"
        print(f"gradalog: warning: {note}", file=sys.stderr)
    return str(module)
