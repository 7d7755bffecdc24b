"""Reads the path of a Rust item from its symbol, in the legacy mangling or in v0.

A path has no generic arguments, and a method stands under the last name of its type, as in
`alloc::string::String::push`. So both manglings give the same for most items."""

import re
from functools import lru_cache

Names = tuple[str, ...]

_LEGACY = re.compile(r"_ZN(\d.*)17h[0-9a-f]{16}E(?:\.|$)")
_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_STANDARD = ("std", "core", "alloc")
_PRIMITIVES = {
    "a": "i8", "b": "bool", "c": "char", "d": "f64", "e": "str", "f": "f32", "h": "u8",
    "i": "isize", "j": "usize", "l": "i32", "m": "u32", "n": "i128", "o": "u128", "p": "_",
    "s": "i16", "t": "u16", "u": "()", "v": "...", "x": "i64", "y": "u64", "z": "!",
}  # fmt: skip
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


class _V0:
    """Raises ValueError where the text leaves the grammar."""

    def __init__(self, text: str, at: int = 0) -> None:
        self._text, self._at = text, at

    def _take(self, pattern: str) -> str:
        if not (found := re.compile(pattern).match(self._text, self._at)):
            raise ValueError(self._text)
        self._at = found.end()
        return found[0]

    def _name(self) -> str:
        self._take(r"(?:s[0-9a-zA-Z]*_)?u?")
        length = int(self._take(r"(?:0|[1-9]\d*)_?").rstrip("_"))
        return self._take(f".{{{length}}}")

    def _earlier(self) -> "_V0":
        start, digits = self._at - 1, self._take(r"[0-9a-zA-Z]*_")[:-1]
        place = sum(_DIGITS.index(digit) * 62**i for i, digit in enumerate(reversed(digits)))
        return _V0(self._text[:start], place + bool(digits))

    def _skip_list(self) -> None:
        while not self._take("E?"):
            self.item()

    def item(self) -> Names:
        """A path, a type or a generic argument. One that has no name gives none."""
        match tag := self._take("."):
            case "C":
                return (self._name(),)
            case "N":
                space, parent, name = self._take("."), self.item(), self._name()
                return (*parent, "{{closure}}" if space == "C" else name)
            case "M" | "X":
                self._take(r"(?:s[0-9a-zA-Z]*_)?")
                module, type_ = self.item(), self.item()
                if tag == "X":
                    self.item()
                return (*module, *type_[-1:])
            case "Y":
                self.item()
                return self.item()
            case "I":
                path = self.item()
                self._skip_list()
                return path
            case "B":
                return self._earlier().item()
            case "R" | "Q" | "P" | "O":
                self._take(r"(?:L[0-9a-zA-Z]*_)?")
                return self.item()
            case "S":
                self.item()
            case "A":
                self.item()
                self._constant()
            case "K":
                self._constant()
            case "L":
                self._take(r"[0-9a-zA-Z]*_")
            case "T":
                self._skip_list()
            case "F":
                self._take(r"(?:G[0-9a-zA-Z]*_)?U?")
                if self._take("K?") and not self._take("C?"):
                    self._name()
                self._skip_list()
                self.item()
            case "D":
                self._take(r"(?:G[0-9a-zA-Z]*_)?")
                while not self._take("E?"):
                    if self._take("p?"):
                        self._name()
                    self.item()
                self.item()
            case _ if tag in _PRIMITIVES:
                return (_PRIMITIVES[tag],)
            case _:
                raise ValueError(self._text)
        return ()

    def _constant(self) -> None:
        self._take(r"p|B[0-9a-zA-Z]*_|[a-z]n?[0-9a-f]*_")


def _unescaped(part: str) -> str:
    def sign(found: re.Match[str]) -> str:
        return _ESCAPES.get(found[1]) or chr(int(found[1][1:], 16))

    text = re.sub(r"^_(?=\$)", "", part).replace("..", "::")
    return re.sub(rf"\$({'|'.join(_ESCAPES)}|u[0-9a-f]{{2,5}})\$", sign, text)


def _named(type_: str) -> Names:
    found = re.fullmatch(r"(?:&|mut |dyn )*(\w+(?:::\w+)*)\S*", type_)
    return tuple(found[1].split("::")) if found else ()


def _legacy_part(part: str) -> Names:
    """`<Type as Trait>` stands for its type, unless only the trait tells whose method it is."""
    text, count = _unescaped(part).replace("->", ""), 1
    while count:
        text, count = re.subn(r"(?<=.)<[^<>]*>", "", text)
    if not text.startswith("<"):
        return (text,)
    if text.startswith("<impl "):
        return _named(text[6:-1].rpartition(" for ")[2])[-1:]
    type_, _, trait = map(_named, text[1:-1].partition(" as "))
    is_foreign = len(type_) < 2 or (type_[0] in _STANDARD and not set(trait[:1]) <= {*_STANDARD})
    return trait if is_foreign and trait else type_


def _legacy(text: str) -> Names:
    path: list[str] = []
    while found := re.match(r"\d+", text):
        end = found.end() + int(found[0])
        path += _legacy_part(text[found.end() : end])
        text = text[end:]
    return () if text else tuple(path)


@lru_cache(maxsize=1 << 14)
def rust_path(symbol: str) -> Names:
    """Empty for the symbol of another language."""
    if found := _LEGACY.match(symbol):
        return _legacy(found[1])
    try:
        return _V0(symbol[2:]).item() if symbol.startswith(("_RN", "_RI")) else ()
    except (ValueError, OverflowError, RecursionError):
        return ()
