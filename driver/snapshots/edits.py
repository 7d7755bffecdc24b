"""A user's edits of a snapshot's facts, and how they carry over to facts extracted anew."""

import json
from collections.abc import Iterable
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.driver.snapshots.row_files import (
    Lines,
    as_line,
    as_lines,
    counts,
    read_counted,
    stored_lines,
)
from gradalog.engine import Database, Program, Row
from gradalog.extract.facts import formulas as formula_facts

EXTRACTED = "facts/extracted.json"
"""The facts before any edit."""

_CHOSEN_BY_TABLES = {*formula_facts.RELATIONS, "lane_input", "lane_output"}
"""The library tables decide which values of the first column have rows."""
_LATER_WORDS = {
    "flag": {"oeq", "une", "one", "ueq", "unaligned"},
    "global_trait": {"thread_local"},
}
"""A snapshot that lacks `EXTRACTED` may have been written without rows that end in these."""


def write_extracted(folder: Path, facts: Database, origin: str) -> None:
    """`origin` is a digest of what they were extracted from."""
    rows = {name: sorted(lines) for name, lines in sorted(as_lines(facts).items())}
    text = json.dumps({"origin": origin, "rows": rows}, indent=0)
    write_file(folder / EXTRACTED, text + "\n")


def read_extracted(folder: Path) -> tuple[Lines | None, str]:
    """The rows and their origin, if the snapshot has them."""
    path = folder / EXTRACTED
    if not path.exists():
        return None, ""
    try:
        stored = json.loads(path.read_text("utf-8-sig"))
        return {name: set(lines) for name, lines in stored["rows"].items()}, str(stored["origin"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}); remove it") from None


def _subject(line: str) -> str:
    return line.partition("\t")[0]


def _inferred(path: Path, stored: set[str], fresh: set[str], count: int | None) -> set[str]:
    """The rows before any edit, where the snapshot has at most their number."""
    if path.stem in _CHOSEN_BY_TABLES:
        then, now = set(map(_subject, stored)), set(map(_subject, fresh))
        retired = {line for line in stored if _subject(line) not in now}
        lasting = {line for line in fresh if _subject(line) in then}
        return lasting | (retired if count in (None, len(stored)) else set())
    later = _LATER_WORDS.get(path.stem, set())
    fresh = {line for line in fresh if line in stored or line.rpartition("\t")[2] not in later}
    if count in (None, len(fresh)):
        return fresh
    if count == len(stored & fresh):
        return stored & fresh
    raise _conflict(path, "it differs from what gradalog now extracts, perhaps by your edits")


def _relabelled(stored: list[Row], fresh: list[Row], program: Program) -> list[Row]:
    """Rows of `external` whose stems may be a table's label without its brackets."""
    labels = {label for label, _ in program.facts["stem_pattern"]}
    now = {row[0]: row[1] for row in fresh}

    def current(function: str | int, stem: str | int) -> str | int:
        is_label = f"<{stem}>" in labels
        if stem == function or (now.get(function, function) != function and is_label):
            return now.get(function, stem)
        return f"<{stem}>" if is_label else stem

    return [(function, current(function, stem)) for function, stem in stored]


def _conflict(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: {cause}. The snapshot is unchanged; move this file away, "
        "run `gradalog derive`, and make your edits in the new one"
    )


def _merged(path: Path, before: set[str], edited: Iterable[Row], fresh: list[Row]) -> list[Row]:
    mine, now = {as_line(row): row for row in edited}, {as_line(row): row for row in fresh}
    removed = before - mine.keys()
    news = set(map(_subject, now.keys() - before - mine.keys()))
    for line in sorted(removed - now.keys()):
        if _subject(line) in news:
            row = line.replace("\t", "  ")
            raise _conflict(path, f"you changed the row `{row}`, and so has gradalog")
    kept = {row for line, row in now.items() if line not in removed}
    return sorted(kept | {row for line, row in mine.items() if line not in before})


def with_stored_edits(folder: Path, fresh: Database, program: Program) -> Database:
    """`fresh`, less the rows that the user has removed, and with those that were added."""
    extracted, written = read_extracted(folder)[0], counts(folder, "facts")
    facts = dict(fresh)
    for name, stored in stored_lines(sorted((folder / "facts").glob("*.facts"))).items():
        path = folder / "facts" / f"{name}.facts"
        if extracted is not None and stored == extracted.get(name, set()):
            continue
        if name not in fresh:  # The file stays, whoever made it.
            if extracted is not None and name in extracted:
                raise _conflict(path, f"you edited it, and `{name}` is no longer a fact")
            continue
        edited = read_counted(folder, "facts", program, [name])[name]
        if extracted is not None:
            before = extracted.get(name, set())
        else:
            edited = _relabelled(edited, fresh[name], program) if name == "external" else edited
            stored = set(map(as_line, edited))
            count = None if written is None else written.get(name, 0)
            before = _inferred(path, stored, set(map(as_line, fresh[name])), count)
        facts[name] = _merged(path, before, edited, fresh[name])
    return facts
