"""A reversible escape that turns any text into a symbol that both engines keep intact.

The escape character is the backtick. It means nothing to Soufflé, clingo or the C preprocessor,
so an escaped symbol is spelled the same in a fact file and in a string literal.
"""

import re

_UNSAFE = re.compile('[\x00-\x1f\x7f"\\\\`\ud800-\udfff\ufeff]')
_ESCAPED = re.compile("`([0-9A-F]{2})|`u([0-9A-F]{4})")
# A blank line in a fact file is not a row, so the empty text needs a visible spelling.
_EMPTY = "`"


def escape_symbol(text: str) -> str:
    """Escape control characters, quotes, backslashes, backticks and the empty text."""
    return _UNSAFE.sub(_escape_character, text) or _EMPTY


def unescape_symbol(symbol: str) -> str:
    """The inverse of `escape_symbol`."""
    if symbol == _EMPTY:
        return ""
    return _ESCAPED.sub(lambda match: chr(int(match[1] or match[2], 16)), symbol)


def _escape_character(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"`{code:02X}" if code < 0x100 else f"`u{code:04X}"
