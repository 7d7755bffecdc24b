"""Reads a linker's own command line, and its scripts."""

import re
from collections.abc import Iterator, Sequence

from gradalog.driver.flags import expanded
from gradalog.driver.native.bindings import Bindings

_SHORT = {"l": "library", "L": "library-path", "u": "undefined", "T": "script", "e": "undefined"}
_WITH_VALUE = {
    *_SHORT.values(), "wrap", "defsym", "entry", "require-defined", "o", "output", "h", "soname",
    "dynamic-linker", "plugin", "R", "just-symbols", "Map", "dependency-file", "version-script",
    "dynamic-list", "exclude-libs", "retain-symbols-file", "rpath", "rpath-link", "z", "m",
}  # fmt: skip
"""Those that matter here, and those whose value could be taken for an input."""
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_LIST = re.compile(r"\b(INPUT|GROUP|STARTUP)\s*\(((?:[^()]|\([^()]*\))*)\)")
_NAME = re.compile(r'"([^"]*)"|([^\s,()"]+)')
_INCLUDED = re.compile(r'\bINCLUDE\s+(?:"([^"]*)"|([^\s;]+))')
_ASSIGNED = re.compile(r"(?:^|(?<=[;{})]))\s*([A-Za-z_][\w.$]*)\s*=\s*([^;=]*?)\s*;", re.MULTILINE)


def options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option's long name, without dashes, and its value. An input has the empty name."""
    rest = expanded(words)
    for word in rest:
        name, is_joined, value = word.lstrip("-").partition("=")
        if not word.startswith("-"):
            yield "", word
        elif name in _WITH_VALUE or name in _SHORT:
            yield _SHORT.get(name, name), value if is_joined else next(rest, "")
        elif word[1:2] in ("l", "L", "u", "T") and not word.startswith(("-Tt", "-Td", "-Tb")):
            yield _SHORT[word[1]], word[2:]
        else:
            yield name, value


def bindings_in(words: Sequence[str]) -> Bindings:
    found = [(name, value.replace(" ", "")) for name, value in options(words)]
    assigned = (value.partition("=")[::2] for name, value in found if name == "defsym")
    return Bindings(tuple(value for name, value in found if name == "wrap"), dict(assigned))


class Script:
    def __init__(self, text: str) -> None:
        self._text = _COMMENT.sub(" ", text)

    def _words(self, command: str) -> list[str]:
        held = re.findall(rf"\b{command}\s*\(([^()]*)\)", self._text)
        return [quoted or bare for each in held for quoted, bare in _NAME.findall(each)]

    @property
    def folders(self) -> list[str]:
        return [folder.removeprefix("=") for folder in self._words("SEARCH_DIR")]

    @property
    def needed(self) -> list[str]:
        return self._words("EXTERN") + self._words("ENTRY")

    @property
    def assigned(self) -> dict[str, str]:
        return dict(_ASSIGNED.findall(self._text))

    def lists(self) -> Iterator[tuple[bool, list[str]]]:
        """The files and `-l` words that it names, list by list, and whether those are a group."""
        yield False, [quoted or bare for quoted, bare in _INCLUDED.findall(self._text)]
        for command, held in _LIST.findall(self._text):
            names = [quoted or bare for quoted, bare in _NAME.findall(held)]
            yield command == "GROUP", [name for name in names if name != "AS_NEEDED"]

    def naming(self, files: dict[str, list[str]]) -> str:
        """Its text, with these files in place of each of these names."""

        def named(found: re.Match[str]) -> str:
            paths = files.get(found[1] or found[2])
            return found[0] if paths is None else " ".join(f'"{path}"' for path in paths)

        text = _LIST.sub(lambda found: f"{found[1]}({_NAME.sub(named, found[2])})", self._text)
        return _INCLUDED.sub(lambda found: f"INCLUDE {named(found).removeprefix('INCLUDE')}", text)
