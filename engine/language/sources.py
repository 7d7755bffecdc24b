"""Read rule files and follow their `#include` lines, without parsing them."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gradalog.engine.language.errors import DatalogError, Location, Problems

COMMENT_OR_STRING = r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"'
"""A pattern starts with these, so that what it seeks is passed over inside them."""
_DIRECTIVE = re.compile(rf'{COMMENT_OR_STRING}|#[ \t]*(\w*)[ \t]*(?:"([^"\n]*)")?')
_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*"([^"]+)"')
_ORIGIN = re.compile(r'//line ([1-9][0-9]{0,5}) ("(?:[ !#-\[\]-~]|\\["\\bfnrt]|\\u[0-9a-f]{4})+")')
_Identity = tuple[int, int]
"""Of a file, under whatever name: its device and inode."""


class Source(NamedTuple):
    """A stretch of a file between its `#include` lines, padded so that positions stay right."""

    file: str
    text: str


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without a byte-order mark and with plain line ends."""
    try:
        return path.read_bytes().decode().removeprefix("\ufeff").replace("\r\n", "\n")
    except OSError as error:
        raise DatalogError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DatalogError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8") from None


def _read_unless_seen(paths: Sequence[Path], seen: set[_Identity]) -> tuple[Source, ...]:
    problems = Problems()
    sources = tuple(source for path in paths for source in _expand(Path(path), seen, problems))
    problems.raise_if_any()
    return sources


def read_sources(paths: Sequence[Path]) -> tuple[Source, ...]:
    """The files and all that they include, each once, in the order of their text."""
    return _read_unless_seen(paths, set())


class Library:
    """A rule file with all that it includes, to be read once for all the files that follow it."""

    def __init__(self, path: Path) -> None:
        self._seen = set[_Identity]()
        self.sources = _read_unless_seen([path], self._seen)

    def following(self, paths: Sequence[Path]) -> tuple[Source, ...]:
        """What these files add."""
        return _read_unless_seen(paths, set(self._seen))


def self_contained(path: Path, seen: set[Path]) -> str:
    """A rule file with what it includes in place."""
    if path.resolve() in seen:
        return ""
    seen.add(path.resolve())
    text = path.read_text(encoding="utf-8-sig")

    def included(line: re.Match[str]) -> str:
        other = path.parent / line[1]
        return self_contained(other, seen) if other.is_file() else line[0]

    return _INCLUDE.sub(included, text)


def from_line(text: str, file: str, line: int = 1) -> str:
    """For a file that is made from others: the text counts as standing at this line of `file`."""
    return f"//line {line} {json.dumps(file)}\n{text}\n"


def with_origins(paths: Sequence[Path]) -> str:
    """One text for the files and all that they include, in which each line keeps its place."""
    return "".join(from_line(text, file) for file, text in read_sources(paths))


def location_at(source: Source, offset: int) -> Location:
    line = source.text.count("\n", 0, offset) + 1
    return Location(source.file, line, offset - source.text.rfind("\n", 0, offset))


def _expand(path: Path, seen: set[_Identity], problems: Problems) -> Iterator[Source]:
    text, status = read_text(path), path.stat()
    if (identity := (status.st_dev, status.st_ino)) in seen:
        return
    seen.add(identity)
    for part in _parts(Source(str(path), text)):
        yield from _with_includes(part, path, seen, problems)


def _parts(whole: Source) -> Iterator[Source]:
    """Cut at the comments of `from_line`."""
    file, padding, start = whole.file, "", 0
    for comment in re.finditer(COMMENT_OR_STRING, whole.text) if "//line " in whole.text else ():
        if origin := _ORIGIN.fullmatch(comment[0]):
            yield Source(file, padding + whole.text[start : comment.start()])
            file, padding = json.loads(origin[2]), "\n" * (int(origin[1]) - 1)
            start = comment.end() + 1
    yield Source(file, padding + whole.text[start:])


def _with_includes(
    whole: Source, path: Path, seen: set[_Identity], problems: Problems
) -> Iterator[Source]:
    start = 0
    for match in _DIRECTIVE.finditer(whole.text) if "#" in whole.text else ():
        directive, included = match.groups()
        if directive is None:
            continue
        yield _stretch(whole, start, match.start())
        start = match.end()
        at = location_at(whole, match.start())
        if directive != "include":
            problems.add(at, f"`#{directive}` is unsupported; the only directive is `#include`")
        elif included is None:
            problems.add(at, '`#include` needs a path in quotes; write `#include "file.dl"`')
        elif not os.path.isfile(path.parent / included):
            problems.add(at, f'cannot find "{included}"; give its path relative to this file')
        else:
            yield from _expand(path.parent / included, seen, problems)
    yield _stretch(whole, start, len(whole.text))


def _stretch(whole: Source, start: int, end: int) -> Source:
    _, line, column = location_at(whole, start)
    return Source(whole.file, "\n" * (line - 1) + " " * (column - 1) + whole.text[start:end])
