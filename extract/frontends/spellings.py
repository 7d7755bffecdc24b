"""Puts the attributes that Enzyme's plugin adds to clang into words that plain clang keeps."""

import re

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

DECLARED_INACTIVE = "enzyme_inactive."
"""The start of a section's name. It marks a variable that is only declared, on which clang drops
an annotation."""


def mentions_attributes(text: bytes) -> bool:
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
            written += b', %bsection("%b%b")' % (gnu, DECLARED_INACTIVE.encode(), variable)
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
