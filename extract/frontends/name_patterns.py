"""Shell patterns in the names that rows give. In a name of C++, some of their signs are plain text:
those of an operator, of a list of parameters and of a template's arguments."""

import glob
import re
from fnmatch import fnmatchcase
from functools import cache

_PLAIN = re.compile(
    r"(\boperator\s*(?:\(\)|\[\]|->\*|\*=?|[-<>=]+|(?<=\s)\w[^(]*)|\(.*\)|<.*>|\[abi:\w+\])"
)
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


def is_pattern(written: str) -> bool:
    rest = _PLAIN.sub("", written)
    return bool(re.search(r"[*?]|\[.+\]", rest) or _CHOICE.search(rest))


def with_star(helper: str, symbol: str) -> str:
    """In a helper's name, `*` stands for the symbol of the function that it serves."""
    pieces = _PLAIN.split(helper)
    pieces[::2] = [piece.replace("*", symbol) for piece in pieces[::2]]
    return "".join(pieces)


def has_star(helper: str) -> bool:
    return with_star(helper, "") != helper


def _choices(pattern: str) -> list[str]:
    if not (found := _CHOICE.search(pattern)):
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return [each for choice in found[1].split(",") for each in _choices(before + choice + after)]


@cache
def _globs(written: str) -> list[str]:
    pieces = _PLAIN.split(written.removeprefix("::"))
    pieces[1::2] = map(glob.escape, pieces[1::2])
    return _choices("".join("".join(pieces).split()))


def fits_pattern(name: str, written: str) -> bool:
    """The whole name must fit. Spaces do not count."""
    return any(fnmatchcase("".join(name.split()), each) for each in _globs(written))
