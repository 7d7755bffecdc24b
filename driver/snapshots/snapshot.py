"""A snapshot: a folder with a prepared module, its facts, and what the rules derived from them."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.driver.pipeline import Analysis, print_warning
from gradalog.driver.rule_names import Names, with_symbols
from gradalog.driver.snapshots.edits import read_extracted, with_stored_edits, write_extracted
from gradalog.driver.snapshots.manifest import (
    FORMAT,
    MANIFEST,
    built_in_digest,
    changed_files,
    digests,
    is_snapshot,
    origin_digest,
    read_manifest,
    section,
    stored_request,
)
from gradalog.driver.snapshots.replacing import (
    edited_derived,
    facts_changed,
    replacing,
    write_derived_digests,
)
from gradalog.driver.snapshots.row_files import as_lines, read_counted, write_counted
from gradalog.engine.language.sources import self_contained
from gradalog.extract.prepare import Prepared
from gradalog.extract.rule_set import Rules
from gradalog.extract.tuning import Tuning
from gradalog.ir.code import IRError
from gradalog.ir.llvm import checked_text
from gradalog.ir.module import Module


def is_current(folder: Path) -> bool:
    """Its rows were made by this gradalog, from its module and rule files as they are now."""
    return (
        read_manifest(folder).get("built_in_rules") == built_in_digest()
        and not changed_files(section(folder, "rule_digests"), folder)
        and read_extracted(folder)[1] in ("", origin_digest(folder))
    )


def changed_sources(folder: Path, compiled_in: Path) -> list[str]:
    return changed_files(section(folder, "source_digests"), compiled_in)


def _fill(folder: Path, analysis: Analysis, rules: Rules, earlier: dict[str, object]) -> None:
    """The folder has its module already. `earlier` has what lasts of the manifest."""
    prepared, seen = analysis.prepared, set[Path]()
    stored = [
        f"rules/{n}-{re.sub(r'^[0-9]+-', '', path.name)}" for n, path in enumerate(rules.files, 1)
    ]
    for name, path in zip(stored, rules.files, strict=True):
        (folder / "rules").mkdir(exist_ok=True)
        write_file(folder / name, self_contained(path, seen))
    copies = earlier.get("first_digests")
    manifest = earlier | {
        "gradalog_format": FORMAT,
        "built_in_rules": built_in_digest(),
        "request": asdict(analysis.request),
        "place": analysis.place,
        "rule_files": stored,
        "shielded": sorted(rules.shielded),
        "root": prepared.root,
        "clones": prepared.origins,
        "shared": sorted(prepared.shared),
        "seen_through": sorted(prepared.seen_through),
        "rule_digests": digests(stored, folder),
        "first_digests": digests(["module.ll", *stored], folder)
        | (copies if isinstance(copies, dict) else {}),
    }
    write_file(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")
    write_counted(folder, "facts", analysis.facts)
    write_extracted(folder, analysis.unedited or analysis.facts, origin_digest(folder))
    if analysis.derived is not None:
        write_counted(folder, "derived", analysis.derived)
        write_derived_digests(folder)


def refuse_replacing(folder: Path) -> None:
    if os.path.lexists(folder) and not (
        folder.is_dir() and (is_snapshot(folder) or not any(folder.iterdir()))
    ):
        raise InputError(f"{folder} exists and is not a snapshot; choose another folder")


def write_snapshot(
    folder: Path, analysis: Analysis, rules: Rules, sources: Sequence[Path] = ()
) -> None:
    """A new one, in the place of any that is there."""
    refuse_replacing(folder)
    with replacing(folder, is_update=False) as new:
        write_file(new / "module.ll", analysis.prepared.text)
        _fill(new, analysis, rules, {"source_digests": digests(map(str, sources), Path())})


def update_snapshot(folder: Path, analysis: Analysis, rules: Rules) -> None:
    """With an analysis that was read from it."""
    manifest = read_manifest(folder)
    manifest.setdefault("first_digests", section(folder, "rule_digests"))
    with replacing(folder, is_update=True) as new:
        write_file(new / "module.ll", (folder / "module.ll").read_bytes())
        _fill(new, analysis, rules, manifest)


def read_snapshot(
    folder: Path,
    more_rules: Sequence[Path],
    engine: str,
    tuning: Tuning | None = None,
    to_update: bool = False,
) -> tuple[Analysis, Rules]:
    """`tuning` is added to the snapshot's own. Where the stored facts may not be those that would
    be extracted now, they are extracted again, and get the user's edits."""
    manifest = read_manifest(folder)
    try:
        text = checked_text((folder / "module.ll").read_text("utf-8-sig", "replace"))
        shared, seen_through = frozenset(manifest["shared"]), frozenset(manifest["seen_through"])
        prepared = Prepared(text, manifest["root"], dict(manifest["clones"]), shared, seen_through)
        request, place = stored_request(manifest["request"]), str(manifest["place"])
        stored = [folder / name for name in manifest["rule_files"]]
        if not all(map((module := Module(text)).has_body, [prepared.root, *prepared.origins])):
            raise IRError("it lacks a function that the manifest names")
        if len(module.header(prepared.root).parameters) != len(request.arguments):
            raise ValueError("the number of arguments")
    except (IRError, OSError) as error:
        cause = str(error).partition("\n")[0].replace("<string>:", "line ")
        raise InputError(f"{folder / 'module.ll'}: {cause}; write the snapshot again") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{folder / MANIFEST} is damaged ({error}); write the snapshot again"
        ) from None
    known = {self_contained(path, set()) for path in stored if path.is_file()}
    added = [path for path in more_rules if not path.is_file() or _text_or_none(path) not in known]
    rules = Rules([*stored, *added], engine)
    if added or changed_files(section(folder, "rule_digests"), folder):
        rules = with_symbols(rules, Names(module, seen_through))
    if late := sorted(rules.in_mode(request.mode).shielded & seen_through):
        raise InputError(
            f"{folder}: `{late[0]}` was already optimised into its callers, so a rule for it comes "
            "too late; run `gradalog facts` again with --rules"
        )
    own, request = request, replace(request, tuning=request.tuning | (tuning or Tuning()))
    is_whole = not added and request == own and (folder / "facts").is_dir() and is_current(folder)
    if is_whole:
        facts = read_counted(folder, "facts", rules.program, rules.program.inputs)
        if not to_update or as_lines(facts) == read_extracted(folder)[0]:
            return Analysis(prepared, request, place, facts), rules
    fresh = Analysis.extract(prepared, request, place, rules)
    facts = with_stored_edits(folder, fresh.facts, rules.program)
    return replace(fresh, facts=facts, unedited=fresh.facts), rules


def _text_or_none(path: Path) -> str | None:
    try:
        return self_contained(path, set())
    except (OSError, ValueError):
        return None


def read_derived(folder: Path, analysis: Analysis, rules: Rules, as_stored: bool = True) -> None:
    """Rows that are out of date are derived again, but never in the place of the user's own."""
    if as_stored and not (folder / "derived").is_dir():
        raise InputError(f"{folder} has no derived relations; run `gradalog derive` on it first")
    edited = edited_derived(folder)
    if as_stored and is_current(folder) and (edited or not facts_changed(folder)):
        analysis.rules = rules
        names = rules.outputs(analysis.facts)
        analysis.derived = read_counted(folder, "derived", rules.program, names)
    elif edited and as_stored:
        raise InputError(
            f"{folder / edited[0]}: you edited it, and it was derived by other rules; "
            "run `gradalog derive`, which keeps a copy of it, and edit the new rows"
        )
    else:
        for name in edited:
            print_warning(f"your edits of {folder / name} do not hold with other rules or options")
        analysis.derive(rules)
