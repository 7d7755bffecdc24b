"""A snapshot: a folder with a prepared module, its facts, and what the rules derived from them."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.driver.pipeline import Analysis, print_warning
from gradalog.driver.snapshots.edits import replacing, with_stored_edits
from gradalog.driver.snapshots.folder import MANIFEST, Folder, as_lines, damaged, restored
from gradalog.engine.language.sources import self_contained
from gradalog.extract.frontends.source_names import Names, with_symbols
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.request import MODES, MOST_LANES, Request
from gradalog.extract.rule_set import Rules
from gradalog.extract.tuning import Tuning
from gradalog.ir.code import IRError
from gradalog.ir.llvm import checked_text
from gradalog.ir.module import Module


def _fill(files: Folder, analysis: Analysis, rules: Rules, earlier: dict[str, Any]) -> None:
    """The folder has its module already. `earlier` has what lasts of the manifest."""
    prepared, seen, stored = analysis.prepared, set[Path](), []
    for number, path in enumerate(rules.files, 1):
        stored.append(f"rules/{number}-{re.sub(r'^[0-9]+-', '', path.name)}")
        (files.path / "rules").mkdir(exist_ok=True)
        write_file(files.path / stored[-1], self_contained(path, seen))
    manifest = earlier | {
        "request": asdict(analysis.request),
        "place": analysis.place,
        "rule_files": stored,
        "shielded": sorted(rules.shielded),
        "root": prepared.root,
        "clones": prepared.origins,
        "shared": sorted(prepared.shared),
        "seen_through": sorted(prepared.seen_through),
        "rule_digests": files.digests(stored),
        "first_digests": files.digests(["module.ll", *stored]) | earlier.get("first_digests", {}),
    }
    files.write(manifest, analysis)


def refuse_replacing(folder: Path) -> None:
    with suppress(OSError, TypeError, ValueError):
        is_free = not os.path.lexists(folder) or not any(folder.iterdir())
        if is_free or "gradalog_format" in json.loads((folder / MANIFEST).read_text("utf-8-sig")):
            return
    raise InputError(f"{folder} exists and is not a snapshot; choose another folder")


def write_snapshot(
    folder: Path, analysis: Analysis, rules: Rules, sources: Sequence[Path] = ()
) -> None:
    """A new one, in the place of any that is there."""
    refuse_replacing(folder)
    earlier = {"source_digests": Folder(Path()).digests(map(str, sources))}
    with replacing(folder, is_update=False) as new:
        write_file(new / "module.ll", analysis.prepared.text)
        _fill(Folder(new), analysis, rules, earlier)


def update_snapshot(folder: Folder, analysis: Analysis, rules: Rules) -> None:
    """With an analysis that was read from it."""
    first = folder.section("first_digests") or folder.section("rule_digests")
    with replacing(folder.path, is_update=True) as new:
        write_file(new / "module.ll", (folder.path / "module.ll").read_bytes())
        _fill(Folder(new), analysis, rules, folder.manifest | {"first_digests": first})


def read_snapshot(
    folder: Path, more_rules: Sequence[Path], engine: str, tuning: Tuning | None = None
) -> tuple[Analysis, Rules]:
    """`tuning` is added to the snapshot's own. Where the stored facts may not be those that would
    be extracted now, they are extracted again, and get the user's edits."""
    files = Folder(folder)
    manifest = files.manifest
    try:
        text = checked_text((folder / "module.ll").read_text("utf-8-sig", "replace"))
        shared, seen_through = frozenset(manifest["shared"]), frozenset(manifest["seen_through"])
        prepared = Prepared(text, manifest["root"], dict(manifest["clones"]), shared, seen_through)
        request, place = restored(Request, manifest["request"]), str(manifest["place"])
        if request.mode not in (*MODES, "batch") or not 1 <= request.width <= MOST_LANES:
            raise ValueError(f"the mode {request.mode!r} at the width {request.width}")
        stored = [folder / name for name in manifest["rule_files"]]
        if not all(map((module := Module(text)).has_body, [prepared.root, *prepared.origins])):
            raise IRError("it lacks a function that the manifest names")
        if len(module.header(prepared.root).parameters) != len(request.arguments):
            raise ValueError("the number of arguments")
    except (IRError, OSError) as error:
        cause = str(error).partition("\n")[0].replace("<string>:", "line ")
        raise InputError(f"{folder / 'module.ll'}: {cause}; write the snapshot again") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder / MANIFEST, error) from None
    known = set(map(_rule_text, stored)) - {None}
    added = [path for path in more_rules if _rule_text(path) not in known]
    rules = Rules([*stored, *added], engine)
    if added or files.changed(files.section("rule_digests")):
        rules = with_symbols(rules, Names(module, seen_through))
    if late := sorted(rules.in_mode(request.mode).shielded & seen_through):
        raise InputError(
            f"{folder}: `{late[0]}` was already optimised into its callers, so a rule for it comes "
            "too late; run `gradalog facts` again with --rules"
        )
    own, request = request, replace(request, tuning=request.tuning | (tuning or Tuning()))
    facts = None
    if not added and request == own and files.is_current() and (folder / "facts").is_dir():
        facts = files.read("facts", rules.program, rules.program.inputs)
        if files.extracted and as_lines(facts) == files.extracted.rows:
            return Analysis(prepared, request, place, facts), rules
    fresh = Analysis.extract(prepared, request, place, rules)
    if facts is None or files.extracted:
        facts = with_stored_edits(files, fresh.facts, rules.program)
    return replace(fresh, facts=facts, unedited=fresh.facts), rules


def _rule_text(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        return self_contained(path, set()) if path.is_file() else None
    return None


def read_derived(folder: Path, analysis: Analysis, rules: Rules, as_stored: bool = True) -> None:
    """Rows that are out of date are derived again, but never in the place of the user's own."""
    if as_stored and not (folder / "derived").is_dir():
        raise InputError(f"{folder} has no derived relations; run `gradalog derive` on it first")
    edited = (files := Folder(folder)).edited_derived()
    is_in_step = edited or not files.changed(files.as_derived("facts"))
    if as_stored and files.is_current() and is_in_step:
        analysis.rules = rules
        analysis.derived = files.read("derived", rules.program, rules.outputs(analysis.facts))
    elif edited and as_stored:
        raise InputError(
            f"{folder / edited[0]}: you edited it, and it was derived by other rules; "
            "run `gradalog derive`, which keeps a copy of it, and edit the new rows"
        )
    else:
        for name in edited:
            print_warning(f"your edits of {folder / name} do not hold with other rules or options")
        analysis.derive(rules)
