"""Loses nothing of a user's: edits carry over to facts extracted anew, and files are kept."""

import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import drafting, move_together
from gradalog.driver.pipeline import print_warning
from gradalog.driver.snapshots.folder import MANIFEST, SUFFIXES, Folder, as_line
from gradalog.engine import Database, DatalogError, Program, Row
from gradalog.extract.facts.contents import FORMULA_RELATIONS

_OWN = sorted([MANIFEST, "module.ll", "facts", "facts.json", "derived", "derived.json", "rules"])
_CHOSEN_BY_TABLES = {*FORMULA_RELATIONS, "lane_input", "lane_output"}
"""The library tables decide which values of the first column have rows."""
_LATER_WORDS = {
    "flag": {"oeq", "une", "one", "ueq", "unaligned"},
    "global_trait": {"thread_local"},
}
"""A snapshot of 0.1.0 may have been written without rows that end in these."""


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


def with_stored_edits(folder: Folder, fresh: Database, program: Program) -> Database:
    """`fresh`, less the rows that the user has removed, and with those that were added."""
    extracted, written, facts = folder.extracted, folder.counts("facts"), dict(fresh)
    for name, stored in folder.lines("facts").items():
        path = folder.path / "facts" / f"{name}.facts"
        before = extracted.rows.get(name, set()) if extracted else None
        if stored == before:
            continue
        if name not in fresh:  # The file stays, whoever made it.
            if extracted and name in extracted.rows:
                raise _conflict(path, f"you edited it, and `{name}` is no longer a fact")
            continue
        edited = folder.read("facts", program, [name])[name]
        if before is None:
            edited = _relabelled(edited, fresh[name], program) if name == "external" else edited
            stored, count = set(map(as_line, edited)), written.get(name, 0) if written else None
            before = _inferred(path, stored, set(map(as_line, fresh[name])), count)
        facts[name] = _merged(path, before, edited, fresh[name])
    return facts


@contextmanager
def blaming_edits(folder: Folder) -> Iterator[None]:
    """Rows that contradict the module can make any later stage fail."""
    try:
        yield
    except (InputError, DatalogError, OSError):
        raise
    except Exception as error:
        edited = {name for kind in SUFFIXES for name in folder.row_files(kind)} - folder.untouched()
        if not (edited and folder.is_recorded):
            raise
        raise InputError(
            f"{folder.path / min(edited)}: your edits do not fit module.ll or the other rows "
            f"({type(error).__name__}: {error}); undo them, or write the snapshot again"
        ) from None


def _save_users_files(folder: Folder, new: Path, copies: Path, is_update: bool) -> list[str]:
    """Those that have no successor are copied into `new`, and those that would be lost into
    `copies`. Gives the latter. An update has the edits of all but the derived rows already."""
    tops = [folder.path / name for name in ("module.ll", *SUFFIXES, "rules")]
    paths = [*filter(Path.is_file, tops), *(path for top in tops for path in top.rglob("*"))]
    names = {path.relative_to(folder.path).as_posix() for path in paths}
    ours, lost = folder.as_derived("derived"), []
    with suppress(InputError):
        ours |= folder.section("rule_digests")
    for name in sorted(names - folder.untouched()):
        old, kind = folder.path / name, name.partition("/")[0]
        is_rows = old.suffix == SUFFIXES.get(kind) and old.parent.name == kind
        if (old.is_dir() and not old.is_symlink()) or (is_rows and not old.stat().st_size):
            continue
        is_doubtful = is_rows and not folder.is_recorded
        if (new / name).is_file():
            is_carried = is_update and kind != "derived" and not is_doubtful
            if is_carried or (old.is_file() and old.read_bytes() == (new / name).read_bytes()):
                continue
        is_lost = (new / name).exists() or name in ours or is_doubtful
        lost += [name] * is_lost
        copy = (copies if is_lost else new) / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old, copy, follow_symlinks=is_lost and old.is_file())
    return lost


@contextmanager
def replacing(path: Path, is_update: bool) -> Iterator[Path]:
    """An empty folder, whose files take the place of the snapshot's own if all goes well."""
    final = Path(os.path.realpath(path))
    final.parent.mkdir(parents=True, exist_ok=True)
    with drafting(path, final if final.exists() else final.parent, "new") as new:
        new.mkdir()
        yield new
        if not final.exists():
            return os.replace(new, final)
        earlier, copies = Folder(final), new.with_name("replaced")
        lost = _save_users_files(earlier, new, copies, is_update)
        kept = next(p for n in itertools.count(1) if not (p := path / f"replaced-{n}").exists())
        moves = [(copies, kept), *((final / name, new.with_name(name)) for name in _OWN)]
        moves += [(new / name, final / name) for name in _OWN]
        move_together([move for move in moves if os.path.lexists(move[0])])
    for name in lost if earlier.is_recorded else ():
        print_warning(f"{path / name} is replaced; your edited version is {kept / name}")
    if lost and not earlier.is_recorded:
        print(f"gradalog: the snapshot's earlier files are kept in {kept}", file=sys.stderr)
