"""Replaces a snapshot's own files together, and loses nothing that a user put there."""

import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.files import drafting, move_together
from gradalog.base.scratch import write_file
from gradalog.driver.pipeline import print_warning
from gradalog.driver.snapshots.edits import EXTRACTED, read_extracted
from gradalog.driver.snapshots.manifest import MANIFEST, changed_files, digests, section
from gradalog.driver.snapshots.row_files import SUFFIXES, counts, stored_lines
from gradalog.engine import DatalogError

_OWN = sorted([MANIFEST, "module.ll", "facts", "facts.json", "derived", "derived.json", "rules"])
_DIGESTS = "derived/digests.json"
_KEPT = "replaced"


def _row_files(folder: Path, kind: str) -> list[str]:
    return sorted(f"{kind}/{path.name}" for path in (folder / kind).glob(f"*{SUFFIXES[kind]}"))


def write_derived_digests(folder: Path) -> None:
    found = {kind: digests(_row_files(folder, kind), folder) for kind in SUFFIXES}
    write_file(folder / _DIGESTS, json.dumps(found, indent=2) + "\n")


def _derived_digests(folder: Path, kind: str) -> dict[str, str]:
    """Of the files as `derive` left them."""
    try:
        return {**json.loads((folder / _DIGESTS).read_text("utf-8-sig"))[kind]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def facts_changed(folder: Path) -> bool:
    """Since the derived rows were written."""
    return bool(changed_files(_derived_digests(folder, "facts"), folder))


def edited_derived(folder: Path) -> list[str]:
    """As far as the snapshot can tell: without digests, it has just the numbers of rows."""
    if known := _derived_digests(folder, "derived"):
        return changed_files(known, folder)
    written = counts(folder, "derived")
    found = stored_lines(folder / name for name in _row_files(folder, "derived") if written)
    return [f"derived/{n}.csv" for n, x in found.items() if len(x) != (written or {}).get(n, 0)]


def _untouched(folder: Path) -> set[str]:
    """The files that are known to be as gradalog wrote them."""
    found = {EXTRACTED, _DIGESTS}
    with suppress(InputError, DatalogError):  # What cannot be read is not known to be ours.
        known = _derived_digests(folder, "derived") | section(folder, "first_digests")
        found |= known.keys() - changed_files(known, folder)
        extracted = read_extracted(folder)[0] or {}
        stored = stored_lines(folder / name for name in _row_files(folder, "facts"))
        found |= {f"facts/{n}.facts" for n, lines in stored.items() if lines == extracted.get(n)}
    return found


@contextmanager
def blaming_edits(folder: Path) -> Iterator[None]:
    """Rows that contradict the module can make any later stage fail."""
    try:
        yield
    except (InputError, DatalogError, OSError):
        raise
    except Exception as error:
        rows = {name for kind in SUFFIXES for name in _row_files(folder, kind)}
        edited = sorted(rows - _untouched(folder)) if (folder / EXTRACTED).exists() else []
        if not edited:
            raise
        raise InputError(
            f"{folder / edited[0]}: your edits do not fit module.ll or the other rows "
            f"({type(error).__name__}: {error}); undo them, or write the snapshot again"
        ) from None


def _save_users_files(folder: Path, new: Path, is_update: bool) -> list[str]:
    """Copies into `new` those that have no successor there, and gives those that would be lost.
    An update has the edits of all but the derived rows already."""
    paths = [path for kind in (*SUFFIXES, "rules") for path in (folder / kind).rglob("*")]
    paths += [folder / name for name in (*SUFFIXES, "rules") if (folder / name).is_file()]
    names = {path.relative_to(folder).as_posix() for path in (*paths, folder / "module.ll")}
    is_recorded = (folder / EXTRACTED).exists()
    ours = set(_derived_digests(folder, "derived"))
    with suppress(InputError):
        ours.update(section(folder, "rule_digests"))
    lost = []
    for name in sorted(names - _untouched(folder)):
        old, kind = folder / name, name.partition("/")[0]
        is_rows = old.suffix == SUFFIXES.get(kind) and old.parent.name == kind
        if (old.is_dir() and not old.is_symlink()) or (is_rows and not old.stat().st_size):
            continue
        if (new / name).is_dir():
            lost.append(name)
        elif (new / name).exists():
            is_carried = is_update and kind != "derived" and (is_recorded or not is_rows)
            is_same = old.is_file() and old.read_bytes() == (new / name).read_bytes()
            lost += [name] * (not is_same and not is_carried)
        elif name in ours or (is_rows and not is_recorded):
            lost.append(name)
        else:
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old, new / name, follow_symlinks=False)
    return [name for name in lost if (folder / name).exists()]


@contextmanager
def replacing(folder: Path, is_update: bool) -> Iterator[Path]:
    """An empty folder, whose files take the place of those in `folder` if all goes well."""
    final = Path(os.path.realpath(folder))
    final.parent.mkdir(parents=True, exist_ok=True)
    with drafting(folder, final if final.exists() else final.parent, "new") as new:
        holder, old = new.parent, new.with_name("old")
        new.mkdir()
        yield new
        if not final.exists():
            return os.replace(new, final)
        is_recorded = (final / EXTRACTED).exists()
        lost = _save_users_files(final, new, is_update) if (final / MANIFEST).exists() else []
        old.mkdir()
        moves = [(final / n, old / n) for n in _OWN if os.path.lexists(final / n)]
        moves += [(new / n, final / n) for n in _OWN if (new / n).exists()]
        kept = next(p for n in itertools.count(1) if not (p := folder / f"{_KEPT}-{n}").exists())
        for name in lost:
            (holder / _KEPT / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(final / name, holder / _KEPT / name)
        told = lost if is_recorded else []
        move_together([(holder / _KEPT, kept)] * bool(lost) + moves)
    for name in told:
        print_warning(f"{folder / name} is replaced; your edited version is {kept / name}")
    if lost and not told:
        print(f"gradalog: the snapshot's earlier files are kept in {kept}", file=sys.stderr)
