"""A snapshot: a folder with a prepared module, its facts, and what the rules derived from them."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gradalog.driver.pipeline import Analysis
from gradalog.engine import read_relations, write_relations
from gradalog.extract.declared import DeclaredLayout, Source
from gradalog.extract.errors import InputError
from gradalog.extract.prepare import Prepared
from gradalog.extract.request import MODES, Argument, Request
from gradalog.extract.tables import RULES_FOLDER, Rules
from gradalog.extract.tuning import Tuning
from gradalog.ir.code import IRError
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module

FORMAT = 1
_MANIFEST = "manifest.json"
_OWN = {_MANIFEST, "module.ll", "facts", "derived", "rules"}
_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*"([^"]+)"')


def is_snapshot(folder: Path) -> bool:
    try:
        return "gradalog_format" in json.loads((folder / _MANIFEST).read_text("utf-8-sig"))
    except (OSError, ValueError, TypeError):
        return False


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


def _rules_digest() -> str:
    """Stored rows are good only for the rules that they were made for."""
    digest = hashlib.sha256()
    for path in sorted(RULES_FOLDER.rglob("*.dl")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def is_current(folder: Path) -> bool:
    return _manifest(folder).get("built_in_rules") == _rules_digest()


def _fill(folder: Path, analysis: Analysis, rules: Rules) -> None:
    prepared, seen = analysis.prepared, set[Path]()
    stored = [
        f"rules/{n}-{re.sub(r'^[0-9]+-', '', path.name)}" for n, path in enumerate(rules.files, 1)
    ]
    for name, path in zip(stored, rules.files, strict=True):
        (folder / "rules").mkdir(exist_ok=True)
        (folder / name).write_text(self_contained(path, seen), encoding="utf-8")
    manifest = {
        "gradalog_format": FORMAT,
        "built_in_rules": _rules_digest(),
        "request": asdict(analysis.request),
        "place": analysis.place,
        "rule_files": stored,
        "shielded": sorted(rules.shielded),
        "root": prepared.root,
        "clones": prepared.origins,
        "shared": sorted(prepared.shared),
        "seen_through": sorted(prepared.seen_through),
    }
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    (folder / "module.ll").write_text(prepared.text, encoding="utf-8")
    write_relations(folder / "facts", analysis.facts, ".facts")
    if analysis.derived is not None:
        write_relations(folder / "derived", analysis.derived, ".csv")


def refuse_replacing(folder: Path) -> None:
    if folder.exists() and not (
        folder.is_dir() and (is_snapshot(folder) or not any(folder.iterdir()))
    ):
        raise InputError(f"{folder} exists and is not a snapshot; choose another folder")


def write_snapshot(folder: Path, analysis: Analysis, rules: Rules) -> None:
    """Replaces a snapshot's own files together, and leaves any others in its folder alone."""
    refuse_replacing(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gradalog-", dir=folder.parent) as holder:
        new, old = Path(holder, "new"), Path(holder, "old")
        new.mkdir()
        _fill(new, analysis, rules)
        if not folder.exists():
            return os.replace(new, folder)
        _keep_foreign_rules(folder, new)
        old.mkdir()
        moves = [(folder / n, old / n) for n in sorted(_OWN) if (folder / n).exists()]
        moves += [(new / n, folder / n) for n in sorted(_OWN) if (new / n).exists()]
        done = []
        try:
            for source, target in moves:
                os.replace(source, target)
                done.append((target, source))
        except BaseException:
            for source, target in reversed(done):
                os.replace(source, target)
            raise


def _keep_foreign_rules(folder: Path, new: Path) -> None:
    """Rule files that a user put in the snapshot are theirs."""
    for path in (folder / "rules").glob("*"):
        if path.is_file() and not re.match(r"[0-9]+-", path.name):
            (new / "rules").mkdir(exist_ok=True)
            shutil.copy2(path, new / "rules")


def _request(stored: dict[str, Any]) -> Request:
    if stored["mode"] not in (*MODES, "batch"):
        raise ValueError(f"the mode {stored['mode']!r}")
    arguments = tuple(
        Argument(**each | {"source": Source(**each["source"])}) for each in stored["arguments"]
    )
    layouts = {
        name: DeclaredLayout([*map(tuple, each["fields"])], [*map(tuple, each["pointers"])])
        for name, each in stored["layouts"].items()
    }
    return Request(
        stored["function"],
        stored["mode"],
        arguments,
        stored["result"],
        layouts,
        stored["nested"],
        stored.get("runtime_activity", False),
        result_used=stored.get("result_used", True),
        tuning=Tuning.from_json(stored.get("tuning", {})),
        width=stored.get("width", 1),
        discards_on_failure=stored.get("discards_on_failure", False),
    )


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        raise InputError(f"{folder} is not a snapshot; write one with `gradalog facts`") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}; write the snapshot again") from None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("gradalog_format"), int):
        raise InputError(f"{folder} is not a snapshot; write one with `gradalog facts`")
    if manifest["gradalog_format"] > FORMAT:
        line = path.read_text("utf-8-sig").partition('"gradalog_format"')[0].count("\n") + 1
        raise InputError(
            f"{path}: format {manifest['gradalog_format']} is too new; upgrade gradalog "
            f"(see line {line})"
        )
    return manifest


def read_snapshot(folder: Path, more_rules: Sequence[Path], engine: str) -> tuple[Analysis, Rules]:
    """Facts are extracted again if they are absent or were made for other rules."""
    manifest = _manifest(folder)
    try:
        text = str(Native((folder / "module.ll").read_text(encoding="utf-8-sig")))
        shared, seen_through = frozenset(manifest["shared"]), frozenset(manifest["seen_through"])
        prepared = Prepared(text, manifest["root"], dict(manifest["clones"]), shared, seen_through)
        request, place = _request(manifest["request"]), str(manifest["place"])
        stored = [folder / name for name in manifest["rule_files"]]
        if not all(map(Module(text).has_body, [prepared.root, *prepared.origins])):
            raise IRError("it lacks a function that the manifest names")
    except (IRError, OSError) as error:
        cause = str(error).partition("\n")[0].replace("<string>:", "line ")
        raise InputError(f"{folder / 'module.ll'}: {cause}; write the snapshot again") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{folder / _MANIFEST} is damaged ({error}); write the snapshot again"
        ) from None
    known = {self_contained(path, set()) for path in stored if path.is_file()}
    added = [path for path in more_rules if not path.is_file() or _text_or_none(path) not in known]
    rules = Rules([*stored, *added], engine)
    if late := sorted(rules.in_mode(request.mode).shielded & seen_through):
        raise InputError(
            f"{folder}: `{late[0]}` was already optimised into its callers, so a rule for it comes "
            "too late; run `gradalog facts` again with --rules"
        )
    if added or not (is_current(folder) and (folder / "facts").is_dir()):
        return Analysis.extract(prepared, request, place, rules), rules
    facts = read_relations(folder / "facts", rules.program, rules.program.inputs, ".facts")
    return Analysis(prepared, request, place, facts), rules


def retuned(analysis: Analysis, tuning: Tuning, rules: Rules) -> Analysis:
    """With these choices added to the snapshot's own."""
    request = replace(analysis.request, tuning=analysis.request.tuning | tuning)
    if request == analysis.request:
        return analysis
    return Analysis.extract(analysis.prepared, request, analysis.place, rules)


def _text_or_none(path: Path) -> str | None:
    try:
        return self_contained(path, set())
    except (OSError, ValueError):
        return None


def read_derived(folder: Path, analysis: Analysis, rules: Rules) -> None:
    if not (folder / "derived").is_dir():
        raise InputError(f"{folder} has no derived relations; run `gradalog derive` on it first")
    if not is_current(folder):
        analysis.derive(rules)
        return
    analysis.rules = rules
    analysis.derived = read_relations(
        folder / "derived", rules.program, rules.outputs(analysis.facts), ".csv"
    )
