"""A snapshot: a folder with a prepared module, its facts, and what the rules derived from them."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gradalog.driver.digests import changed_files, digests
from gradalog.driver.pipeline import Analysis
from gradalog.engine import Database, read_relations, write_relations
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
_OWN = {_MANIFEST, "module.ll", "facts", "facts.json", "derived", "derived.json", "rules"}
_SUFFIXES = {"facts": ".facts", "derived": ".csv"}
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
    """Its rows were made by today's built-in rules, and by its rule files as they are now."""
    manifest = _manifest(folder)
    is_ours = manifest.get("built_in_rules") == _rules_digest()
    return is_ours and not changed_files(_section(folder, "rule_digests"), folder)


def _section(folder: Path, key: str) -> dict[str, Any]:
    found = _manifest(folder).get(key, {})
    if not isinstance(found, dict):
        raise InputError(f"{folder / _MANIFEST} is damaged (`{key}`); write the snapshot again")
    return found


def changed_sources(folder: Path, compiled_in: Path) -> list[str]:
    return changed_files(_section(folder, "source_digests"), compiled_in)


def _read_rows(folder: Path, kind: str, rules: Rules, names: Iterable[str]) -> Database:
    """A file that was cut short between two rows would still give a derivative: a wrong one."""
    found = read_relations(folder / kind, rules.program, names, _SUFFIXES[kind])
    path = folder / f"{kind}.json"
    try:
        written = dict(json.loads(path.read_text("utf-8-sig"))) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}; write the snapshot again") from None
    for name, rows in found.items():
        if isinstance(count := written.get(name), int) and len(rows) < count:
            raise InputError(
                f"{folder / kind / name}{_SUFFIXES[kind]}:{len(rows) + 1}: it has {len(rows)} of "
                f"the {count} rows written; write the snapshot again, or if that is meant, "
                f"remove {path}"
            )
    return found


def _fill(folder: Path, analysis: Analysis, rules: Rules, sources: dict[str, str]) -> None:
    prepared, seen = analysis.prepared, set[Path]()
    stored = [
        f"rules/{n}-{re.sub(r'^[0-9]+-', '', path.name)}" for n, path in enumerate(rules.files, 1)
    ]
    for name, path in zip(stored, rules.files, strict=True):
        (folder / "rules").mkdir(exist_ok=True)
        (folder / name).write_text(self_contained(path, seen), encoding="utf-8")
    stages = {"facts": analysis.facts}
    stages |= {} if analysis.derived is None else {"derived": analysis.derived}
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
        "rule_digests": digests(stored, folder),
        "source_digests": sources,
    }
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    (folder / "module.ll").write_text(prepared.text, encoding="utf-8")
    for kind, relations in stages.items():
        write_relations(folder / kind, relations, _SUFFIXES[kind])
        counts = {name: len(set(rows)) for name, rows in sorted(relations.items()) if rows}
        (folder / f"{kind}.json").write_text(json.dumps(counts, indent=2) + "\n", encoding="utf-8")


def refuse_replacing(folder: Path) -> None:
    if folder.exists() and not (
        folder.is_dir() and (is_snapshot(folder) or not any(folder.iterdir()))
    ):
        raise InputError(f"{folder} exists and is not a snapshot; choose another folder")


def write_snapshot(
    folder: Path, analysis: Analysis, rules: Rules, sources: Sequence[Path] = ()
) -> None:
    """Replaces a snapshot's own files together, and leaves any others in its folder alone.
    Without `sources`, it keeps what it knows of them."""
    refuse_replacing(folder)
    known = digests(map(str, sources), Path())
    if not sources and is_snapshot(folder):
        known = _section(folder, "source_digests")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gradalog-", dir=folder.parent) as holder:
        new, old = Path(holder, "new"), Path(holder, "old")
        new.mkdir()
        _fill(new, analysis, rules, known)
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
    facts = _read_rows(folder, "facts", rules, rules.program.inputs)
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
    analysis.derived = _read_rows(folder, "derived", rules, rules.outputs(analysis.facts))
